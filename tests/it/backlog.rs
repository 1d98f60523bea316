//! A backlog's bounds, what is said of one that grows, and who waits for whom.

use std::sync::{Arc, RwLock};

use crate::rig::*;
use crate::store::noise;

const WAITING: &str = "SELECT COUNT(*) FROM PSAPMSGPUBCON WHERE PUBCONSTATUS <> 4";

/// A hub whose one target is paused.
fn paused_hub(receiver: &Receiver, store: Store, key: &str, limit: toml::Value) -> Gateway {
    let config = hub_config(&[("A", &receiver.url)]).set(key, limit);
    let gateway = Gateway::start(&config, store);
    gateway.monitor("pause node A").ok();
    gateway
}

fn hub_with_room_for_three(receiver: &Receiver, store: Store) -> Gateway {
    paused_hub(receiver, store, "limits.backlog", 3.into())
}

fn fill(gateway: &Gateway) {
    for number in 0..3 {
        let headers = format!("{JOB} | ExternalMessageID: {number}");
        gateway.post(&headers, "<a/>").accepted();
    }
}

fn wait_until_accepted(gateway: &Gateway, body: &str) {
    wait_for("a message is accepted", || {
        gateway.post(JOB, body).text().contains(ACK)
    });
}

on_both_stores! {
    a_full_backlog_answers_busy_until_it_has_drained
    a_backlog_is_bounded_by_the_size_of_its_bodies
    a_repeat_is_acknowledged_though_the_backlog_is_full
    a_target_that_hangs_keeps_no_sender_out
}

fn a_full_backlog_answers_busy_until_it_has_drained(store: Store) {
    let receiver = Receiver::new();
    let gateway = hub_with_room_for_three(&receiver, store);
    fill(&gateway);

    let explanation = gateway.post(JOB, "<refused/>").refused("busy");
    assert_has(&explanation, &["3 items (limits.backlog)"]);
    assert_has(&gateway.monitor("health").failed(), &["limits.backlog"]);

    gateway.monitor("resume node A").ok();
    wait_until_accepted(&gateway, "<later/>");
    receiver.wait_for(4);
    assert_eq!(receiver.bodies(), ["<a/>", "<a/>", "<a/>", "<later/>"]);
}

fn a_backlog_is_bounded_by_the_size_of_its_bodies(store: Store) {
    let receiver = Receiver::new();
    let gateway = paused_hub(&receiver, store, "limits.backlog_size", "100KB".into());

    // Each takes about 60 KB, compressed.
    for _ in 0..2 {
        gateway
            .post(JOB, noise(80_000, &mut fastrand::Rng::with_seed(1)))
            .accepted();
    }
    let explanation = gateway.post(JOB, "<refused/>").refused("busy");
    assert_has(&explanation, &["limits.backlog_size"]);

    gateway.monitor("resume node A").ok();
    wait_until_accepted(&gateway, "<later/>");
}

fn a_repeat_is_acknowledged_though_the_backlog_is_full(store: Store) {
    let gateway = hub_with_room_for_three(&Receiver::new(), store);
    fill(&gateway);

    let repeat = format!("{JOB} | ExternalMessageID: 1");
    gateway.post(&repeat, "<a/>").accepted();
    assert_eq!(gateway.sql(WAITING), ["3"]);
}

fn a_target_that_hangs_keeps_no_sender_out(store: Store) {
    let gate = Arc::new(RwLock::new(()));
    let passage = gate.clone();
    let receiver = Receiver::replying(move |_| {
        drop(passage.read());
        Answer::status(200)
    });
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store);
    let send = |count| {
        for lane in 0..count {
            let headers = format!("{JOB} | SubQueue: {lane}");
            gateway.post(&headers, "<a/>").accepted();
        }
    };
    send(20);
    gateway.wait_for_rows(WAITING, &["0"]);

    let closed = gate.write().unwrap();
    send(100);
    assert_eq!(gateway.sql(WAITING), ["100"]);

    drop(closed);
    gateway.wait_for_rows(WAITING, &["0"]);
    gateway.assert_books_balance();
}

#[test]
fn a_message_that_has_begun_gets_its_other_segments_into_a_full_backlog() {
    let gateway = paused_hub(&Receiver::new(), Store::Sqlite, "limits.backlog", 1.into());
    let segment =
        |number| format!("{JOB} | ExternalMessageID: K | DataChunk: {number} | DataChunkCount: 2");

    gateway.post(&segment(1), "<a/>").accepted();
    gateway.post(JOB, "<other/>").refused("busy");
    gateway.post(&segment(2), "<b/>").accepted();
}

#[test]
fn health_reports_a_backlog_that_grows_with_its_age() {
    let receiver = Receiver::replying(|_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        Answer::status(200)
    });
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Memory);

    let mut problems = String::new();
    wait_for("health has a problem", || {
        for _ in 0..10 {
            gateway.post(JOB, "<a/>").accepted();
        }
        problems = gateway.api("/api/health", None)["problems"].to_string();
        problems != "[]"
    });
    assert_has(
        &problems,
        &["The backlog for A is growing", "The oldest has waited"],
    );
}

#[test]
fn on_postgres_only_a_dispatchers_commit_skips_the_sync() {
    let Some(database) = Database::create() else {
        return;
    };
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url)]);
    let gateway = Gateway::start(&config, Store::Database(database));
    gateway.sql(
        "CREATE TABLE SYNCS (CHANGE TEXT, SETTING TEXT);
         CREATE FUNCTION note_sync() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO SYNCS VALUES (TG_OP, current_setting('synchronous_commit'));
             RETURN NULL;
         END $$;
         CREATE TRIGGER note_sync AFTER INSERT OR UPDATE ON PSAPMSGPUBCON
             FOR EACH ROW EXECUTE FUNCTION note_sync()",
    );

    for _ in 0..20 {
        gateway.post(JOB, "<a/>").accepted();
    }
    gateway.wait_for_rows(WAITING, &["0"]);

    let settings = gateway.sql("SELECT DISTINCT CHANGE, SETTING FROM SYNCS ORDER BY 1");
    assert_eq!(settings, ["INSERT|on", "UPDATE|off"]);
}
