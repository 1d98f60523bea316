//! Search, replay, alerts and named operators.

mod actions;
mod alerts;
mod operators;
mod replay;
mod requests;
mod search;

use serde_json::Value;

use crate::rig::*;

/// A hub whose JOB can be found by EMPLID.
fn indexed(targets: &[(&str, &str)]) -> Config {
    hub_config(targets).set_in("operation", named("JOB"), "search_by", vec!["EMPLID"])
}

/// Refuses a body that has the word "bad", and quotes it.
fn picky() -> Receiver {
    Receiver::replying(|request| match request.text() {
        text if text.contains("bad") => Answer::status(400).body(format!("cannot take {text}")),
        _ => Answer::status(200),
    })
}

fn publish(gateway: &Gateway, body: &str) -> String {
    gateway.post(JOB, body).accepted()
}

fn wait_until_delivered(gateway: &Gateway) {
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSIGW_LANE", &["0"]);
}

/// The text under `key` in each of a list's objects.
fn each(list: &Value, key: &str) -> Vec<String> {
    let text = |row: &Value| row[key].as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

/// Every page of a list of items. On a busy machine even a short scan may take several.
fn pages(gateway: &Gateway, query: &str) -> Vec<Value> {
    let mut pages = vec![gateway.api(&format!("/api/messages?{query}"), None)];
    while let Some(next) = pages.last().unwrap()["next"].as_str() {
        pages.push(gateway.api(&format!("/api/messages?{query}&after={next}"), None));
    }
    pages
}

fn ids_in(pages: &[Value]) -> Vec<String> {
    pages
        .iter()
        .flat_map(|page| each(&page["items"], "id"))
        .collect()
}

/// The ids of the instances that a query finds.
fn found(gateway: &Gateway, query: &str) -> Vec<String> {
    ids_in(&pages(gateway, &format!("kind=instance&{query}")))
}

#[test]
fn the_kept_config_still_loads() {
    let folder = repository("tests/fixtures/operations");
    psigw(&folder, "check --config every-key.toml", "").ok();
}
