//! A store of format 2. It is paused, and has an archived message, its replay, an edit, a bulk
//! action, values to search for, and an alert that was not yet sent.

use serde_json::{Map, Value};

use crate::rig::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/format-2").join(name)).unwrap()
}

/// A later psigw may say more.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, part)| includes(&whole[key], part)),
        (Value::Array(wholes), Value::Array(parts)) => {
            wholes.len() == parts.len() && wholes.iter().zip(parts).all(|(a, b)| includes(a, b))
        }
        _ => whole == part,
    }
}

fn assert_opens_whole(store: Store) {
    let (receiver, webhook) = (Receiver::new(), Receiver::new());
    let config = String::from_utf8(fixture("psigw.toml")).unwrap();
    let config = config
        .replace("http://127.0.0.1:9000/", &receiver.url)
        .replace("http://127.0.0.1:9001/", &webhook.url);
    let files = [("psigw.db", &fixture("store.sqlite")[..])];
    let gateway = Gateway::with(&config, store, &files, "exec psigw");

    let replies: Map<_, _> = serde_json::from_slice(&fixture("replies.json")).unwrap();
    for (route, kept) in replies {
        let reply = gateway.api(&route, None);
        assert!(includes(&reply, &kept), "{route} gives {reply}");
    }
    gateway.assert_books_balance();

    for action in ["resume domain", "resubmit --all", "release --all"] {
        gateway.monitor(action).ok();
    }
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSIGW_LANE", &["0"]);
    let delivered = receiver.bodies().join("\n");
    assert_has(&delivered, &["archived é", "edited", "behind"]);
}

#[test]
fn it_opens_on_sqlite() {
    assert_opens_whole(Store::Sqlite);
}

#[test]
fn it_opens_on_postgres() {
    let Some(server) = Postgres::start() else {
        return;
    };
    server.sql(str::from_utf8(&fixture("store.postgres.sql")).unwrap());
    assert_opens_whole(Store::Postgres(server.into()));
}
