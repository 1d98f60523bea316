//! The examples, as a reader would run them. `tests/manual` runs the commands of the manual.

use std::process::Command;

use serde_json::json;

use crate::rig::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

/// A script that finds the `psigw` under test on its path.
fn shell(script: &str, folder: &std::path::Path) -> Command {
    let path = format!(
        "{}:{}",
        BINARY.trim_end_matches("/psigw"),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new("bash");
    command
        .args(["-euc", script])
        .current_dir(folder)
        .env("PATH", path)
        .env("no_proxy", "*");
    command
}

fn run_example(script: &str) -> String {
    run(&mut shell(script, &repository("examples")), b"").ok()
}

#[test]
fn the_readme_says_how_to_serve_and_how_to_test() {
    let commands = ["\ncargo run --release -- serve\n", "\ncargo test\n"];
    assert_has(&read("README.md"), &commands);
}

#[test]
fn the_example_senders_reach_every_connector() {
    let gateway = Gateway::start(&read("examples/demo.toml"), Store::None);

    let output = run_example(&format!("./senders.sh {}", gateway.url()));

    assert_has(
        &output,
        &[
            "<HOURS>120.5</HOURS></BALANCE></soapenv:Body>",
            "\"emplid\": \"KU0007\"",
            "Only the case differs",
        ],
    );
    let stats = gateway.api("/api/stats", None);
    assert_eq!(stats["accepted"], 6);
    assert_eq!(stats["refused"], json!({ "no-transaction": 1 }));
}

#[test]
fn the_example_hub_fans_out() {
    let badges = Receiver::new();
    let library = Receiver::new();
    let config = read("examples/hub.toml")
        .replace("http://127.0.0.1:9001/people", &badges.url)
        .replace("http://127.0.0.1:9002/people", &library.url);
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway
        .post(
            "From: HR | OperationName: PERSON_SYNC.v1",
            "<P><EMPLID>KU7</EMPLID></P>",
        )
        .accepted();
    gateway.wait_for_rows(
        "SELECT SUBNODE, SUBQUEUE, STATUSSTRING FROM PSAPMSGPUBCON ORDER BY 1",
        &["AUDIT|KU7|DONE", "BADGES|KU7|DONE", "LIBRARY|KU7|DONE"],
    );
}

#[test]
fn the_walk_through_frees_messages_that_are_stuck_in_new() {
    let output = run_example("./stuck-in-new.sh");
    assert_has(
        &output,
        &[
            "3 items wait because the domain is paused",
            "psigw monitor resume domain",
            "ok: 3 matched",
            "Nothing needs a person",
        ],
    );
}
