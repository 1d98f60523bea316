//! A store and a config of format 1.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::rig::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/format-1").join(name)).unwrap()
}

fn text_fixture(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

/// Serves the kept config on a store that holds the kept messages. The store has the domain
/// paused, and contracts in all ten statuses.
fn assert_opens_whole(store: Store) {
    let receiver = Receiver::new();
    let config = text_fixture("psigw.toml").replace("http://127.0.0.1:9000/", &receiver.url);
    let files = [("psigw.db", &fixture("store.sqlite")[..])];
    let gateway = Gateway::with(&config, store, &files, "exec psigw");

    let items: Vec<Value> = serde_json::from_slice(&fixture("contents.json")).unwrap();
    let statuses: BTreeSet<_> = items.iter().map(|item| item["status"].as_str()).collect();
    assert_eq!(statuses.len(), 10);
    for item in &items {
        assert_has_item(&gateway, item);
    }

    let calls = gateway.api("/api/calls", None);
    assert_eq!(calls["calls"].as_array().unwrap().len(), 1);
    gateway.assert_books_balance();

    let known_key = "From: SRC | OperationName: JOB.v1 | ExternalMessageID: error";
    gateway.post(known_key, "other").refused("duplicate");
    assert_delivers_its_backlog(&gateway, &receiver);
}

fn assert_has_item(gateway: &Gateway, expected: &Value) {
    let id = expected["id"].as_str().unwrap();
    let message = gateway.api(&format!("/api/messages/{id}"), None);
    let contracts = message["contracts"].as_array().unwrap();
    let found = contracts
        .iter()
        .chain([&message["instance"]])
        .find(|item| item["id"] == id)
        .unwrap();

    // Work that was in progress at the crash is freed.
    let was_in_progress = expected["status"] == "started" || expected["status"] == "working";
    let is_freed = was_in_progress && found["status"] == "retry";
    assert!(found["status"] == expected["status"] || is_freed, "{found}");

    let body = gateway.api(&format!("/api/messages/{id}/body"), None);
    assert_eq!(body["text"], expected["body"]);
    for list in ["errors", "actions"] {
        assert_eq!(found[list].as_array().unwrap().len(), expected[list]);
    }
}

fn assert_delivers_its_backlog(gateway: &Gateway, receiver: &Receiver) {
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

fn copy_into(database: &Database) -> Output {
    let folder = folder_with(&[("old.db", &fixture("store.sqlite"))]);
    let line = format!("copy-store old.db {}", database.url);
    psigw(folder.path(), &line, "")
}

fn assert_loads(config: &str) {
    let (certificate, key) = identity();
    let orders = |name| std::fs::read(repository("tests/fixtures/orders").join(name)).unwrap();
    let folder = folder_with(&[
        ("psigw.toml", config.as_bytes()),
        ("a.pem", certificate.as_bytes()),
        ("a.key", key.as_bytes()),
        ("ORDERS.1.wsdl", &orders("ORDERS.1.wsdl")),
        ("COMMON.V1.xsd", &orders("COMMON.V1.xsd")),
    ]);

    let output = psigw(folder.path(), "check --config psigw.toml", "");
    assert_has(&output.ok(), &["is valid"]);
}

#[test]
fn format_1_opens_on_sqlite() {
    assert_opens_whole(Store::Sqlite);
}

#[test]
fn format_1_opens_on_postgres() {
    let Some(server) = Postgres::start() else {
        return;
    };
    server.sql(&text_fixture("store.postgres.sql"));
    assert_opens_whole(Store::Postgres(server.into()));
}

#[test]
fn a_sqlite_store_is_copied_whole() {
    let Some(database) = Database::create() else {
        return;
    };
    let tables = ["PSAPMSGPUBHDR", "PSAPMSGARCHPD", "PSIBLOGDATA"];
    assert_has(&copy_into(&database).ok(), &tables);
    assert_opens_whole(Store::Database(database));
}

#[test]
fn a_second_copy_is_refused_and_harms_nothing() {
    let Some(database) = Database::create() else {
        return;
    };
    copy_into(&database).ok();

    assert_has(&copy_into(&database).failed(), &["already holds messages"]);
    assert_opens_whole(Store::Database(database));
}

#[test]
fn a_config_with_every_key_loads() {
    assert_loads(&text_fixture("every-key.toml"));
}

#[test]
fn a_config_with_its_tokens_in_variables_loads() {
    // A token is given in place or by a variable, and the file has the latter commented out.
    let config = text_fixture("every-key.toml")
        .replace("\ntoken =", "\n# token =")
        .replace("\nread_token =", "\n# read_token =")
        .replace("# token_env", "token_env")
        .replace("# read_token_env", "read_token_env");
    assert_loads(&config);
}
