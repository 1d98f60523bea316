//! Records from CSV files, and the services over them.

mod components;
mod processes;
mod publishing;
mod queries;
mod records;

use serde_json::Value;

use crate::rig::*;
use crate::services::envelope;

const PEOPLE: &str = "EMPLID,NAME,DEPTID,FTE,HIRE_DT\n\
                      0042,A & <B>,D10,0.5,2021-03-08\n\
                      0007,Ñu,D10,1,\n\
                      0100,C,D20,0.75,2020-07-14\n";
const PHONES: &str = "EMPLID,KIND,NUMBER\n0042,WORK,555-0101\n0042,HOME,555-0100\n";

/// PERSON with its collection PHONE, the query PEOPLE and the component STAFFER.
fn config() -> Config {
    let person = named("PERSON")
        .set("csv", "people.csv")
        .set("types.FTE", "number")
        .set("types.HIRE_DT", "date");
    let phone = named("PHONE").set("rows", PHONES).set("parent", "PERSON");
    let staffer = named("STAFFER").set("record", "PERSON");

    Config::new()
        .with("record", person)
        .with("record", phone)
        .with("query", named("PEOPLE").set("record", "PERSON"))
        .with("component", staffer.set("find", vec!["NAME", "FTE"]))
}

/// With 200 more fields in PHONE, and little memory.
fn with_wide_phones() -> Config {
    let more: String = (0..200).map(|number| format!(",F{number}")).collect();
    config()
        .set_in(
            "record",
            named("PHONE"),
            "rows",
            format!("EMPLID,KIND{more}"),
        )
        .set("limits.memory", "4MiB")
}

fn start(config: &Config) -> Gateway {
    Gateway::with_files(config, Store::Memory, &[("people.csv", PEOPLE.as_bytes())])
}

/// What `check` says, on both streams, with `people` as PERSON's file.
fn check(config: &Config, people: &str) -> Output {
    let text = config.to_string();
    let folder = folder_with(&[
        ("psigw.toml", text.as_bytes()),
        ("people.csv", people.as_bytes()),
    ]);
    psigw(folder.path(), "check --config psigw.toml", "")
}

/// The values of one field, as the admin API lists them. `space` is empty or `/s/NAME`.
fn column(gateway: &Gateway, space: &str, record: &str, field: &str) -> Vec<Value> {
    let reply = gateway.api(&format!("{space}/api/records/{record}"), None);
    let rows = reply["rows"].as_array().unwrap();
    rows.iter().map(|row| row[field].clone()).collect()
}

/// Calls a method of STAFFER.
fn staffer(gateway: &Gateway, method: &str, content: &str) -> Message {
    staffer_in(gateway, "", method, content)
}

fn staffer_in(gateway: &Gateway, space: &str, method: &str, content: &str) -> Message {
    let suffix = match method {
        "Update" => "UP",
        "Updatedata" => "UD",
        _ => &method[..1],
    };
    let root = format!("{method}__CompIntfc__STAFFER");
    let body = envelope("", &format!("<{root}>{content}</{root}>"));
    let action = format!("SOAPAction: CI_STAFFER_{suffix}.V1");
    gateway.post_to(&format!("{space}{SOAP}"), &action, body)
}

/// The text of each element whose path of local names ends in `path`.
fn texts(document: &str, path: &str) -> Vec<String> {
    let tree = roxmltree::Document::parse(document).unwrap();
    let is_match = |node: &roxmltree::Node| {
        let mut names = node.ancestors().map(|it| it.tag_name().name());
        path.rsplit('/').all(|step| names.next() == Some(step))
    };
    let found = tree.descendants().filter(is_match);
    found
        .map(|it| it.text().unwrap_or_default().into())
        .collect()
}
