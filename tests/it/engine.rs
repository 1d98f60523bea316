//! One suite for the store and the dispatchers, run on SQLite and on PostgreSQL.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier};

use serde_json::json;

use crate::rig::*;

on_both_stores! {
    an_outage_uses_up_no_retries
    a_passing_failure_is_retried_until_timeout
    a_final_answer_is_not_retried
    an_unordered_queue_and_other_targets_pass_a_slow_delivery
    a_slow_delivery_keeps_its_lease

    repeats_that_arrive_together_are_one_message
    a_repeat_is_known_across_a_restart
    a_repeat_with_another_body_is_refused
    an_archived_messages_key_is_forgotten

    a_message_waits_on_hold_for_its_missing_segments
    segments_go_out_in_order_before_later_messages

    archiving_leaves_what_is_too_young
    archiving_takes_only_what_is_finished
    a_queue_with_archiving_off_is_deleted_instead
    an_archived_message_can_still_be_shown
    the_schedule_archives_and_purges

    synchronous_calls_are_logged_at_their_level
    a_call_logged_in_detail_shows_its_bodies
    logged_calls_are_purged_with_their_bodies

    the_definitions_are_tables
    the_definition_tables_follow_a_reload
    the_manuals_sql_runs
}

fn an_outage_uses_up_no_retries(store: Store) {
    let port = free_port();
    let url = format!("http://127.0.0.1:{port}/");
    let gateway = Gateway::start(&hub_config(&[("A", &url)]), store);

    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(
        "SELECT MSGNODENAME, STATUSSTRING, RETRYCOUNT FROM PSNODESDOWN, PSAPMSGPUBCON",
        &["A|RETRY|0"],
    );
    assert_has(&gateway.monitor("health").failed(), &["the node A is down"]);

    let receiver = Receiver::replying_on(port, |_| Answer::status(503));
    gateway.wait_for_rows(
        "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON",
        &["TIME|2"],
    );
    assert_eq!(receiver.requests().len(), 3);
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSNODESDOWN"), ["0"]);
    gateway.assert_books_balance();
}

/// A target whose answer is named by the body that it gets.
fn obliging_receiver() -> Receiver {
    Receiver::replying(|request| match request.text().split_once(' ').unwrap() {
        ("HTTP", status) => Answer::status(status.parse().unwrap()),
        ("StatusCode", code) => Answer::status(200).body(format!(
            "<IBResponse><StatusCode>{code}</StatusCode>\
             <DefaultMessage>their text</DefaultMessage></IBResponse>"
        )),
        _ => Answer::hang_up(),
    })
}

/// Sends a message for each answer, and checks its status and retry count, and how often it went.
fn assert_deliveries_end(store: Store, tries: usize, cases: &[(&str, &str)]) {
    let receiver = obliging_receiver();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store);

    for (answer, status_and_retries) in cases {
        let id = gateway.post(JOB, answer).accepted();
        let sql = format!(
            "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON WHERE IBPUBTRANSACTID = '{id}'"
        );
        gateway.wait_for_rows(&sql, &[status_and_retries]);

        let mut requests = receiver.requests();
        requests.retain(|request| request.text() == *answer);
        assert_eq!(requests.len(), tries, "{answer}");
        for request in requests {
            assert_eq!(request.header("TransactionID"), Some(id.as_str()));
        }

        // It must not hold up the next.
        gateway.monitor("cancel --status Error,Timeout");
    }
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSNODESDOWN"), ["0"]);
    gateway.assert_books_balance();
}

fn a_passing_failure_is_retried_until_timeout(store: Store) {
    let cases = [
        ("HTTP 503", "TIME|2"),
        ("hang up", "TIME|2"),
        ("StatusCode 10", "TIME|2"),
    ];
    assert_deliveries_end(store, 3, &cases);
}

fn a_final_answer_is_not_retried(store: Store) {
    let cases = [
        ("StatusCode 20", "ERROR|0"),
        ("HTTP 302", "ERROR|0"),
        ("StatusCode 0", "DONE|0"),
    ];
    assert_deliveries_end(store, 1, &cases);
}

/// A target that answers the body "slow" only once the test has reached the barrier.
fn gated_receiver() -> (Receiver, Arc<Barrier>) {
    let gate = Arc::new(Barrier::new(2));
    let own_gate = gate.clone();
    let receiver = Receiver::replying(move |request| {
        if request.text() == "slow" {
            own_gate.wait();
        }
        Answer::status(204)
    });
    (receiver, gate)
}

fn an_unordered_queue_and_other_targets_pass_a_slow_delivery(store: Store) {
    let (a, gate) = gated_receiver();
    let b = Receiver::new();
    let config = hub_config(&[("A", &a.url), ("B", &b.url)]);
    let config = config.set_in("queue", named("WORK"), "ordered", false);
    let gateway = Gateway::start(&config, store);

    gateway.post(JOB, "slow").accepted();
    gateway.post(JOB, "quick").accepted();
    gateway.wait_for_rows(CONTRACTS, &["WRKNG", "DONE", "DONE", "DONE"]);

    gate.wait();
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 4]);
    assert_eq!(a.bodies().len(), 2);
}

fn a_slow_delivery_keeps_its_lease(store: Store) {
    let (receiver, gate) = gated_receiver();
    let config = hub_config(&[("A", &receiver.url)]).set("delivery.lease", "600ms");
    let gateway = Gateway::start(&config, store);
    let id = gateway.post(JOB, "slow").accepted();
    gateway.wait_for_rows(CONTRACTS, &["WRKNG"]);

    let contract = gateway.contract(&id, "A");
    gateway.monitor(&format!("cancel {contract}")).failed();
    let mut lease_ends = BTreeSet::new();
    wait_for("five renewals", || {
        lease_ends.extend(gateway.sql("SELECT DUE FROM PSIGW_LANE"));
        lease_ends.len() > 5
    });

    gate.wait();
    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
    assert_eq!(receiver.bodies(), ["slow"]);
}

fn send_with_key(gateway: &Gateway, body: &str) -> Message {
    gateway.post(&format!("{JOB} | ExternalMessageID: batch-7"), body)
}

const INSTANCES_AND_SUBSCRIPTIONS: &str =
    "SELECT H.STATUSSTRING, S.STATUSSTRING FROM PSAPMSGPUBHDR H, PSAPMSGSUBCON S";

fn repeats_that_arrive_together_are_one_message(store: Store) {
    let gateway = Gateway::start(&hub_config(&[]), store);

    let ids = std::thread::scope(|scope| {
        let senders = [(); 8].map(|()| scope.spawn(|| send_with_key(&gateway, "<a/>").accepted()));
        senders.map(|sender| sender.join().unwrap())
    });

    assert_eq!(ids, [ids[0].as_str(); 8]);
    gateway.wait_for_rows(INSTANCES_AND_SUBSCRIPTIONS, &["DONE|DONE"]);
}

fn a_repeat_is_known_across_a_restart(store: Store) {
    let mut gateway = Gateway::start(&hub_config(&[]), store);
    let first = send_with_key(&gateway, "<a/>").accepted();

    gateway.crash_and_restart();

    assert_eq!(send_with_key(&gateway, &packed("<a/>")).accepted(), first);
    gateway.wait_for_rows(INSTANCES_AND_SUBSCRIPTIONS, &["DONE|DONE"]);
}

fn a_repeat_with_another_body_is_refused(store: Store) {
    let mut gateway = Gateway::start(&hub_config(&[]), store);
    let first = send_with_key(&gateway, "<a/>").accepted();

    gateway.crash_and_restart();

    let explanation = send_with_key(&gateway, "<b/>").refused("duplicate");
    assert_has(&explanation, &[&first, "body is different"]);
    gateway.wait_for_rows(INSTANCES_AND_SUBSCRIPTIONS, &["DONE|DONE"]);
}

fn an_archived_messages_key_is_forgotten(store: Store) {
    let gateway = Gateway::start(&hub_config(&[]), store);
    let first = send_with_key(&gateway, "<a/>").accepted();
    gateway.wait_for_rows(INSTANCES_AND_SUBSCRIPTIONS, &["DONE|DONE"]);

    gateway.monitor("archive").ok();

    assert_ne!(send_with_key(&gateway, "<b/>").accepted(), first);
}

/// Sends one of the three segments of a message, and returns its id.
fn send_segment(gateway: &Gateway, number: u8) -> String {
    let headers =
        format!("{JOB} | ExternalMessageID: big | DataChunk: {number} | DataChunkCount: 3");
    gateway.post(&headers, format!("part {number}")).accepted()
}

fn a_message_waits_on_hold_for_its_missing_segments(store: Store) {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store);

    let id = send_segment(&gateway, 3);
    assert_eq!(send_segment(&gateway, 1), id);
    assert_eq!(send_segment(&gateway, 1), id);

    let why = gateway.monitor(&format!("why {id}")).ok();
    assert_has(&why, &["Hold with 2 of its 3 segments"]);
}

fn segments_go_out_in_order_before_later_messages(store: Store) {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store);

    send_segment(&gateway, 3);
    gateway.post(JOB, "later").accepted();
    for number in [1, 1, 2] {
        send_segment(&gateway, number);
    }

    let requests = receiver.wait_for(4);
    let header = |name| Vec::from_iter(requests.iter().map(|request| request.header(name)));
    assert_eq!(receiver.bodies(), ["part 1", "part 2", "part 3", "later"]);
    assert_eq!(header("DataChunk"), [Some("1"), Some("2"), Some("3"), None]);
    assert_eq!(
        header("DataChunkCount"),
        [Some("3"), Some("3"), Some("3"), None]
    );
}

#[test]
fn a_segment_needs_an_external_message_id() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    let headers = format!("{JOB} | DataChunk: 1 | DataChunkCount: 2");
    gateway.post(&headers, "x").refused("bad-envelope");
}

/// How many rows the live tables, or the archive's, have.
#[derive(Debug, Default, PartialEq)]
struct Rows {
    instances: usize,
    bodies: usize,
    publications: usize,
    subscriptions: usize,
}

const ONE_PUBLISHED_MESSAGE: Rows = Rows {
    instances: 1,
    bodies: 1,
    publications: 1,
    subscriptions: 0,
};

impl Rows {
    fn live(gateway: &Gateway) -> Self {
        Self::of(gateway, ["PUBHDR", "PUBDATA", "PUBCON", "SUBCON"])
    }

    fn archived(gateway: &Gateway) -> Self {
        Self::of(gateway, ["ARCHPH", "ARCHPD", "ARCHPC", "ARCHSC"])
    }

    fn of(gateway: &Gateway, tables: [&str; 4]) -> Self {
        let [instances, bodies, publications, subscriptions] =
            tables.map(|table| gateway.sql(&format!("SELECT 1 FROM PSAPMSG{table}")).len());
        Self {
            instances,
            bodies,
            publications,
            subscriptions,
        }
    }
}

/// A hub with one message Done, whose id it returns, and one in Error.
fn hub_with_done_and_error(store: Store) -> (Gateway, Config, String) {
    let receiver = obliging_receiver();
    let config = hub_config(&[("A", &receiver.url)]);
    let gateway = Gateway::start(&config, store);

    let done = gateway.post(JOB, "HTTP 200").accepted();
    gateway.post(JOB, "HTTP 500").accepted();
    gateway.wait_for_rows(CONTRACTS, &["DONE", "ERROR"]);
    (gateway, config, done)
}

fn archiving_leaves_what_is_too_young(store: Store) {
    let (gateway, ..) = hub_with_done_and_error(store);

    assert_has(&gateway.monitor("archive --after 1h").ok(), &["false: 0\n"]);

    assert_eq!(Rows::archived(&gateway), Rows::default());
}

fn archiving_takes_only_what_is_finished(store: Store) {
    let (gateway, ..) = hub_with_done_and_error(store);

    assert_has(&gateway.monitor("archive").ok(), &["archived: 1\n"]);

    assert_eq!(gateway.sql(CONTRACTS), ["ERROR"]);
    assert_eq!(Rows::live(&gateway), ONE_PUBLISHED_MESSAGE);
    assert_eq!(Rows::archived(&gateway), ONE_PUBLISHED_MESSAGE);
    gateway.assert_books_balance();
}

fn a_queue_with_archiving_off_is_deleted_instead(store: Store) {
    let config = hub_config(&[]).set_in("queue", named("WORK"), "archive", false);
    let gateway = Gateway::start(&config, store);
    // More than are archived in one commit.
    for _ in 0..120 {
        gateway.post(JOB, "<a/>").accepted();
    }
    gateway.wait_for_rows("SELECT STATUSSTRING FROM PSAPMSGSUBCON", &["DONE"; 120]);

    assert_has(&gateway.monitor("archive").ok(), &["false: 120\n"]);

    assert_eq!(Rows::live(&gateway), Rows::default());
    assert_eq!(Rows::archived(&gateway), Rows::default());
    gateway.assert_books_balance();
}

fn an_archived_message_can_still_be_shown(store: Store) {
    let (gateway, _, done) = hub_with_done_and_error(store);
    gateway.monitor("archive").ok();

    let shown = gateway.monitor(&format!("show {done}")).ok();

    assert_has(&shown, &["(archived)", "HTTP 200"]);
}

fn the_schedule_archives_and_purges(store: Store) {
    let (gateway, config, _) = hub_with_done_and_error(store);
    gateway.monitor("cancel --all").ok();

    let config = config
        .set("archive.every", "50ms")
        .set("archive.after", "0s")
        .set("archive.purge_after", "0s");
    gateway.reload(&config);

    wait_for("every table is empty", || {
        Rows::live(&gateway) == Rows::default() && Rows::archived(&gateway) == Rows::default()
    });
    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSIBERR"), ["0"]);
}

/// Each logged call's operation, status, number of bodies and error number.
const LOGGED_CALLS: &str = "SELECT IB_OPERATIONNAME, STATUSSTRING, \
    (SELECT COUNT(*) FROM PSIBLOGDATA D WHERE D.GUID = H.GUID), \
    (SELECT MAX(MESSAGE_NBR) FROM PSIBLOGERR E WHERE E.GUID = H.GUID) \
    FROM PSIBLOGHDR H ORDER BY GUID";

/// Makes a call at each level of logging. Returns the id of the one that is logged in detail.
fn gateway_after_three_calls(store: Store) -> (Gateway, String) {
    let config = hub_config(&[])
        .transaction(transaction("SRC QUIET.v1 IS"))
        .transaction(transaction("SRC BRIEF.v1 IS").set("log", "header"))
        .transaction(transaction("SRC FULL.v1 IS").set("log", "detail"))
        .stub(for_operation("FULL").set("body", "<answer/>"));
    let gateway = Gateway::start(&config, store);

    let [_, _, full] = ["QUIET", "BRIEF", "FULL"]
        .map(|name| gateway.post(&format!("From: SRC | OperationName: {name}"), "<question/>"));
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSIBLOGHDR", &["2"]);
    (gateway, full.header("TransactionID").unwrap().into())
}

fn synchronous_calls_are_logged_at_their_level(store: Store) {
    let (gateway, _) = gateway_after_three_calls(store);
    assert_eq!(
        gateway.sql(LOGGED_CALLS),
        ["BRIEF|ERROR|0|10001", "FULL|DONE|2|"]
    );
}

fn a_call_logged_in_detail_shows_its_bodies(store: Store) {
    let (gateway, full) = gateway_after_three_calls(store);
    let shown = gateway.monitor(&format!("calls {full}")).ok();
    assert_has(&shown, &["<question/>", "<answer/>"]);
}

fn logged_calls_are_purged_with_their_bodies(store: Store) {
    let (gateway, _) = gateway_after_three_calls(store);

    let done = gateway.api("/api/archive", json!({ "log_retention": "0s" }));

    assert_eq!(done["calls_purged"], 2);
    assert!(gateway.sql(LOGGED_CALLS).is_empty());
    assert!(gateway.sql("SELECT GUID FROM PSIBLOGDATA").is_empty());
}

fn the_definitions_are_tables(store: Store) {
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url)])
        .transaction(transaction("* ASK.v2 IS").set("effective", date("2020-02-03")));
    let gateway = Gateway::start(&config, store);

    let transactions = gateway.sql("SELECT * FROM PSNODETRX WHERE TRXTYPE = 'IS'");
    assert_eq!(transactions, ["~~ANY~~|2020-02-03|A|IS|ASK|v2"]);

    let routings = gateway.sql(
        "SELECT SENDERNODENAME, RECEIVERNODENAME, RTNGTYPE, LOGMSGDTLFLG FROM PSIBRTNGDEFN \
         WHERE ROUTINGDEFNNAME = 'A_JOB_v1_OA'",
    );
    assert_eq!(routings, ["PSFT_HR|A|A|2"]);

    let local = gateway.sql("SELECT MSGNODENAME FROM PSMSGNODEDEFN WHERE LOCALDEFAULTFLG = 'Y'");
    assert_eq!(local, ["PSFT_HR"]);
}

fn the_definition_tables_follow_a_reload(store: Store) {
    let receiver = Receiver::new();
    let config = hub_config(&[("A", &receiver.url), ("B", &receiver.url)]);
    let gateway = Gateway::start(&config, store);

    gateway.reload(&config.set_in("transaction", transaction("A JOB.v1 OA"), "active", false));

    gateway.wait_for_rows(
        "SELECT MSGNODENAME FROM PSNODETRX WHERE EFF_STATUS = 'I'",
        &["A"],
    );
}

fn the_manuals_sql_runs(store: Store) {
    let refusing = Receiver::always(Answer::status(500).body("no such employee"));
    let gone = format!("http://127.0.0.1:{}/", free_port());
    let gateway = Gateway::start(&hub_config(&[("A", &refusing.url), ("B", &gone)]), store);
    let ids = ["1", "2"].map(|body| gateway.post(JOB, body).accepted());
    gateway.wait_for_rows(
        "SELECT STATUSSTRING FROM PSAPMSGPUBCON WHERE SUBNODE = 'A' ORDER BY QUEUESEQID",
        &["ERROR", "NEW"],
    );

    let page = std::fs::read_to_string(repository("docs/stores.md")).unwrap();
    let (_, manual) = page.split_once("## Tables").unwrap();
    let mut results = Vec::new();
    for block in manual.split("```sql\n").skip(1) {
        let (sql, _) = block.split_once("```").unwrap();
        results.push(gateway.sql(sql).join("\n"));
    }

    let failed = gateway.contract(&ids[0], "A");
    assert_has(&results[0], &["JOB|A|1|0|1|"]);
    assert_has(&results[1], &[&failed, "Error", "no such employee"]);
    assert_has(&results[2], &["PSPUBDSP|ACT"]);
}
