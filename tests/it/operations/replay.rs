//! Sending one node again what it was sent.

use serde_json::json;

use super::*;

on_both_stores! {
    one_node_gets_its_messages_again_in_order_with_their_origin_and_new_ids
    what_is_replayed_is_what_was_delivered
    a_message_that_was_replayed_before_goes_only_once
}

fn one_node_gets_its_messages_again_in_order_with_their_origin_and_new_ids(store: Store) {
    let (a, b) = (Receiver::new(), Receiver::new());
    let gateway = Gateway::start(&indexed(&[("A", &a.url), ("B", &b.url)]), store);
    let bodies: Vec<_> = (0..4)
        .map(|number| format!("<EMPLID>{number}</EMPLID>"))
        .collect();
    for (number, body) in bodies.iter().enumerate() {
        gateway
            .post(
                &format!("{JOB} | OrigNode: FIRST | ExternalMessageID: k{number}"),
                body,
            )
            .accepted();
        wait_until_delivered(&gateway);
        if number == 1 {
            gateway.monitor("archive").ok();
        }
    }

    assert_has(
        &gateway.monitor("replay --node A --since 1h").ok(),
        &["4 messages are queued"],
    );

    let requests = a.wait_for(8);
    assert_eq!(a.bodies()[4..], bodies);
    for (first, again) in requests.iter().zip(&requests[4..]) {
        assert_eq!(again.header("OrigNode"), Some("FIRST"));
        for name in ["TransactionID", "ExternalMessageID"] {
            assert_ne!(first.header(name).unwrap(), again.header(name).unwrap());
        }
    }
    wait_until_delivered(&gateway);
    assert_eq!(b.bodies(), bodies);
    for value in ["0", "k0", requests[0].header("TransactionID").unwrap()] {
        assert_eq!(
            found(&gateway, &format!("search={value}")).len(),
            2,
            "{value}"
        );
    }
    gateway.assert_books_balance();
}

fn what_is_replayed_is_what_was_delivered(store: Store) {
    let target = picky();
    let gateway = Gateway::start(&hub_config(&[("A", &target.url)]), store);
    let edited = gateway.contract(&publish(&gateway, "<a>bad</a>"), "A");
    let cancelled = gateway.contract(&publish(&gateway, "<a>never</a>"), "A");
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "NEW"]);
    gateway.monitor(&format!("cancel {cancelled}")).ok();
    gateway
        .command(&format!("monitor edit {edited} --body -"), "<a>mended</a>")
        .ok();
    gateway.monitor(&format!("resubmit {edited}")).ok();
    wait_until_delivered(&gateway);

    gateway.monitor("replay --node A --since 1h").ok();

    wait_until_delivered(&gateway);
    assert_eq!(
        target.bodies(),
        ["<a>bad</a>", "<a>mended</a>", "<a>mended</a>"]
    );
}

fn a_message_that_was_replayed_before_goes_only_once(store: Store) {
    let target = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &target.url)]), store);
    publish(&gateway, "<a/>");

    for _ in 0..3 {
        wait_until_delivered(&gateway);
        assert_has(
            &gateway.monitor("replay --node A --since 1h").ok(),
            &["1 message is queued"],
        );
    }
}

/// A hub that has delivered one message to A.
fn after_one_delivery() -> (Gateway, Receiver) {
    let target = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &target.url)]), Store::Sqlite);
    publish(&gateway, "<a>1</a>");
    wait_until_delivered(&gateway);
    (gateway, target)
}

#[test]
fn a_dry_run_counts_and_queues_nothing() {
    let (gateway, _target) = after_one_delivery();

    let text = gateway.monitor("replay --node A --since 1h --dry-run").ok();

    assert_has(&text, &["1 message would be sent to A again", "JOB.v1"]);
    assert_eq!(gateway.sql(CONTRACTS), ["DONE"]);
}

#[test]
fn a_plan_replays_just_what_was_counted_and_only_once() {
    let (gateway, target) = after_one_delivery();
    let planned = gateway.api(
        "/api/replay",
        json!({"node": "A", "since": "1h", "dry_run": true}),
    );
    publish(&gateway, "<a>2</a>");
    wait_until_delivered(&gateway);

    let request = json!({"plan": planned["plan"]});
    gateway.api("/api/replay", request.clone());
    let again = gateway.ask_admin("POST /api/replay", "", request.to_string());

    assert_eq!(again.status(), 409);
    wait_until_delivered(&gateway);
    assert_eq!(target.bodies(), ["<a>1</a>", "<a>2</a>", "<a>1</a>"]);
}

#[test]
fn the_period_is_that_of_the_deliveries() {
    let (gateway, target) = after_one_delivery();
    gateway.monitor("pause node A").ok();
    publish(&gateway, "<a>late</a>");
    let backup = jiff::Timestamp::now();
    gateway.monitor("resume node A").ok();
    wait_until_delivered(&gateway);

    gateway
        .monitor(&format!("replay --node A --since {backup}"))
        .ok();

    wait_until_delivered(&gateway);
    assert_eq!(target.bodies(), ["<a>1</a>", "<a>late</a>", "<a>late</a>"]);
}

#[test]
fn a_period_that_ends_before_later_deliveries_gets_a_warning() {
    let (gateway, _target) = after_one_delivery();
    let end = jiff::Timestamp::now();
    publish(&gateway, "<a>2</a>");
    wait_until_delivered(&gateway);

    let output = gateway.monitor(&format!(
        "replay --node A --since 1h --until {end} --dry-run"
    ));

    assert_has(&output.err, &["older data may replace newer"]);
    assert_has(&output.ok(), &["1 message would"]);
}

#[test]
fn a_replay_that_could_not_be_delivered_is_refused() {
    let (gateway, target) = after_one_delivery();
    gateway.reload(&hub_config(&[]).target("A", &target.url));

    assert_has(
        &gateway.monitor("replay --node A --since 1h").failed(),
        &["nothing was replayed", "is missing"],
    );
    assert_has(
        &gateway.monitor("replay --node a --since 1h").failed(),
        &["write A"],
    );
}

/// A hub that has delivered two messages to A and B, with A and the ids of the instances.
fn after_two_deliveries() -> (Gateway, Receiver, [String; 2]) {
    let (a, b) = (Receiver::new(), Receiver::new());
    let gateway = Gateway::start(&hub_config(&[("A", &a.url), ("B", &b.url)]), Store::Sqlite);
    let ids = ["<a>1</a>", "<a>2</a>"].map(|body| publish(&gateway, body));
    wait_until_delivered(&gateway);
    (gateway, a, ids)
}

#[test]
fn a_contract_is_replayed_by_its_id() {
    let (gateway, a, [_, second]) = after_two_deliveries();

    let output = gateway.monitor(&format!("replay {}", gateway.contract(&second, "A")));

    assert_eq!(output.err, "");
    assert_has(&output.ok(), &["1 message is queued for A again"]);
    wait_until_delivered(&gateway);
    assert_eq!(a.bodies()[2..], ["<a>2</a>"]);
}

#[test]
fn archived_instances_are_replayed_to_the_named_node_in_their_first_order() {
    let (gateway, a, [first, second]) = after_two_deliveries();
    gateway.monitor("archive").ok();

    gateway
        .monitor(&format!("replay {second} {first} --to A"))
        .ok();

    gateway.wait_for_rows(CONTRACTS, &["DONE", "DONE"]);
    assert_eq!(a.bodies()[2..], ["<a>1</a>", "<a>2</a>"]);
}

#[test]
fn replaying_an_older_message_of_a_lane_gets_a_warning() {
    let (gateway, _a, [first, _]) = after_two_deliveries();

    let output = gateway.monitor(&format!("replay {first} --node A --dry-run"));

    assert_has(&output.err, &["older data may replace newer"]);
}

#[test]
fn ids_that_do_not_name_one_node_replay_nothing() {
    let (gateway, _a, [first, _]) = after_two_deliveries();
    let [to_a, to_b] = ["A", "B"].map(|node| gateway.contract(&first, node));

    for (ids, expected) in [
        (first, "went to: A, B"),
        (format!("{to_a} --node B"), "went to: A."),
        (format!("{to_a} {to_b}"), "is for one node"),
    ] {
        assert_has(
            &gateway.monitor(&format!("replay {ids}")).failed(),
            &[expected],
        );
    }
    assert_eq!(gateway.sql(CONTRACTS).len(), 4);
}

#[test]
fn ids_and_a_period_together_are_refused() {
    let (gateway, _a, ids) = after_two_deliveries();

    let request = json!({"ids": ids, "node": "A", "since": "1h"});
    let reply = gateway.ask_admin("POST /api/replay", "", request.to_string());

    assert_eq!(reply.status(), 400);
}

#[test]
fn resubmitting_what_is_done_names_replay() {
    let (gateway, _a, [first, _]) = after_two_deliveries();
    let contract = gateway.contract(&first, "A");

    let said = gateway.monitor(&format!("resubmit {contract}")).failed();

    assert_has(&said, &[&format!("psigw monitor replay {contract}")]);
}

/// A hub with one contract in Error, and the id of that.
fn after_an_error() -> (Gateway, String) {
    let gateway = Gateway::start(&hub_config(&[("A", &picky().url)]), Store::Sqlite);
    let contract = gateway.contract(&publish(&gateway, "<a>bad</a>"), "A");
    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    (gateway, contract)
}

#[test]
fn what_is_not_done_is_not_replayed() {
    let (gateway, contract) = after_an_error();

    let said = gateway.monitor(&format!("replay {contract}")).failed();

    assert_has(&said, &["is Error, and replay applies only to Done"]);
}

#[test]
fn retrying_an_error_names_resubmit() {
    let (gateway, contract) = after_an_error();

    for chosen in [&contract, "--status Error", "--to A"] {
        assert_has(
            &gateway.monitor(&format!("retry {chosen}")).failed(),
            &["resubmit"],
        );
    }
}
