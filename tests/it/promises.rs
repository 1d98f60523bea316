//! What a released psigw stored or read, every later one must open whole. The fixtures never change.

use std::sync::Arc;

use serde_json::Value;

use crate::engine::assert_books_balance;
use crate::rig::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/format-1").join(name)).unwrap()
}

/// The store has the domain paused, and contracts in all ten statuses.
fn assert_opens_whole(gateway: &Gateway, receiver: &Receiver) {
    let expected: Vec<Value> = serde_json::from_slice(&fixture("contents.json")).unwrap();
    for item in &expected {
        let id = item["id"].as_str().unwrap();
        let message = gateway.api(&format!("/api/messages/{id}"), None);
        let found = message["contracts"]
            .as_array()
            .unwrap()
            .iter()
            .chain([&message["instance"]])
            .find(|found| found["id"] == id)
            .unwrap();
        // Work that was in progress at the crash is freed.
        let is_freed = found["status"] == "retry"
            && (item["status"] == "started" || item["status"] == "working");
        assert!(found["status"] == item["status"] || is_freed, "{found}");
        assert_eq!(
            gateway.api(&format!("/api/messages/{id}/body"), None)["text"],
            item["body"]
        );
        assert_eq!(
            [&found["errors"], &found["actions"]].map(|list| list.as_array().unwrap().len()),
            [&item["errors"], &item["actions"]].map(|count| count.as_u64().unwrap() as usize)
        );
    }
    assert_eq!(
        expected
            .iter()
            .map(|item| item["status"].as_str())
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        10
    );
    assert_eq!(
        gateway.api("/api/calls", None)["calls"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_books_balance(gateway);
    gateway
        .post(
            "From: SRC | OperationName: JOB.v1 | ExternalMessageID: error",
            "other",
        )
        .refused("duplicate");
    for action in ["resume domain", "resubmit --all", "release --all"] {
        gateway.monitor(action).ok();
    }
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSIGW_LANE", &["0"]);
    assert_has(
        &receiver.bodies().join("\n"),
        &[
            "error é",
            "edited, after",
            "working",
            "started",
            "segment 1",
        ],
    );
}

fn start(store: Store, receiver: &Receiver) -> Gateway {
    let config = String::from_utf8(fixture("psigw.toml"))
        .unwrap()
        .replace("http://127.0.0.1:9000/", &receiver.url);
    Gateway::with(
        &config,
        store,
        &[("psigw.db", &fixture("store.sqlite"))],
        "exec psigw",
    )
}

#[test]
fn format_1_opens_on_sqlite() {
    let receiver = Receiver::new();
    assert_opens_whole(&start(Store::Sqlite, &receiver), &receiver);
}

#[test]
fn format_1_opens_on_postgres() {
    let (Some(server), receiver) = (Postgres::start().map(Arc::new), Receiver::new()) else {
        return;
    };
    server.sql(&String::from_utf8(fixture("store.postgres.sql")).unwrap());
    assert_opens_whole(&start(Store::Postgres(server), &receiver), &receiver);
}

#[test]
fn a_sqlite_store_is_copied_whole_and_only_once() {
    let (Some(server), receiver) = (Postgres::start().map(Arc::new), Receiver::new()) else {
        return;
    };
    let folder = folder_with(&[("old.db", &fixture("store.sqlite"))]);
    let copy = || {
        psigw(
            folder.path(),
            &format!("copy-store old.db {}", server.url),
            "",
        )
    };
    assert_has(
        &copy().ok(),
        &["PSAPMSGPUBHDR", "PSAPMSGARCHPD", "PSIBLOGDATA"],
    );
    assert_has(&copy().failed(), &["already holds messages"]);
    assert_opens_whole(
        &start(Store::Postgres(server.clone()), &receiver),
        &receiver,
    );
}

#[test]
fn a_config_with_every_key_loads() {
    let (certificate, key) = identity();
    let orders = |name| std::fs::read(repository("tests/fixtures/orders").join(name)).unwrap();
    let folder = folder_with(&[
        ("psigw.toml", &fixture("every-key.toml")),
        ("a.pem", certificate.as_bytes()),
        ("a.key", key.as_bytes()),
        ("ORDERS.1.wsdl", &orders("ORDERS.1.wsdl")),
        ("COMMON.V1.xsd", &orders("COMMON.V1.xsd")),
    ]);
    let check = |text: String| {
        std::fs::write(folder.path().join("psigw.toml"), text).unwrap();
        assert_has(
            &psigw(folder.path(), "check --config psigw.toml", "").ok(),
            &["is valid"],
        );
    };
    // A token is given in place or by a variable, and the file has one pair commented out.
    let text = String::from_utf8(fixture("every-key.toml")).unwrap();
    check(
        text.replace("\ntoken =", "\n# token =")
            .replace("\nread_token =", "\n# read_token =")
            .replace("# token_env", "token_env")
            .replace("# read_token_env", "read_token_env"),
    );
    check(text);
}
