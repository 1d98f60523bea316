//! What becomes of the messages that a test leaves undelivered in its space.

use serde_json::json;

use crate::rig::*;

const STATUSES: &str = "SELECT STATUSSTRING FROM PSAPMSGPUBCON ORDER BY QUEUESEQID";

on_both_stores! {
    a_reset_can_cancel_its_own_spaces_messages_and_no_others
    so_can_a_removal_in_an_unordered_queue
    a_plain_reset_cancels_nothing
    the_default_spaces_messages_are_never_cancelled
}

/// A paused hub, with one message waiting from each of these path prefixes.
fn hub_with_messages(store: Store, more_config: &str, prefixes: &[&str]) -> Gateway {
    let receiver = Receiver::new();
    let config = format!("{}\n{more_config}", hub_config(&[("A", &receiver.url)]));
    let gateway = Gateway::start(&config, store);
    gateway.monitor("pause node A").ok();

    for prefix in prefixes {
        gateway
            .post_to(&format!("{prefix}{HTTP}"), JOB, "x")
            .accepted();
    }
    gateway.wait_for_rows(STATUSES, &vec!["NEW"; prefixes.len()]);
    gateway
}

fn a_reset_can_cancel_its_own_spaces_messages_and_no_others(store: Store) {
    let gateway = hub_with_messages(store, "", &["/s/a", "/s/a", "/s/ab", ""]);

    gateway.api("/s/a/api/reset?cancel=true", json!({}));

    assert_eq!(gateway.sql(STATUSES), ["CNCLD", "CNCLD", "NEW", "NEW"]);
}

fn so_can_a_removal_in_an_unordered_queue(store: Store) {
    let unordered = "[[queue]]\nname = 'JOB'\nordered = false";
    let gateway = hub_with_messages(store, unordered, &["/s/a", "/s/b"]);

    gateway.ask_admin("DELETE /s/a/api/space?cancel=true", "", "");

    assert_eq!(gateway.sql(STATUSES), ["CNCLD", "NEW"]);
}

fn a_plain_reset_cancels_nothing(store: Store) {
    let gateway = hub_with_messages(store, "", &["/s/a"]);

    gateway.api("/s/a/api/reset?unknown=1", json!({}));

    assert_eq!(gateway.sql(STATUSES), ["NEW"]);
}

fn the_default_spaces_messages_are_never_cancelled(store: Store) {
    let gateway = hub_with_messages(store, "", &[""]);

    gateway.api("/api/reset?cancel=true", json!({}));

    assert_eq!(gateway.sql(STATUSES), ["NEW"]);
}
