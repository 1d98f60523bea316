//! An action says what it will touch, touches just that, and happens once.

use serde_json::json;

use super::*;

on_both_stores! {
    from_and_to_tell_the_ends_apart
    a_plan_takes_just_the_items_that_were_counted_and_only_once
    a_bulk_action_is_one_record_that_leads_to_its_items
    a_resubmit_out_of_order_gets_a_warning
    the_second_of_two_edits_is_refused
    an_item_in_retry_can_be_tried_now
    a_dry_run_of_archiving_has_the_counts_of_the_run
    metrics_have_the_backlog_by_node_and_queue
}

/// A hub in which these bodies for A wait behind one that has failed.
fn blocked(store: Store, bodies: &[&str]) -> (Gateway, Receiver, String) {
    let target = picky();
    let gateway = Gateway::start(&hub_config(&[("A", &target.url)]), store);
    let blocker = gateway.contract(&publish(&gateway, bodies[0]), "A");
    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    for body in &bodies[1..] {
        publish(&gateway, body);
    }
    (gateway, target, blocker)
}

fn from_and_to_tell_the_ends_apart(store: Store) {
    let target = picky();
    let config = hub_config(&[("A", &target.url), ("B", &target.url)])
        .transactions(&["A JOB.v1 IA", "B JOB.v1 IA"]);
    let gateway = Gateway::start(&config, store);
    for sender in ["A", "A", "B"] {
        gateway
            .post(&format!("From: {sender} | OperationName: JOB.v1"), "bad")
            .accepted();
    }
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "ERROR", "NEW"]);

    assert_has(
        &gateway.monitor("cancel --node A --dry-run").ok(),
        &["1 to A, 2 to B"],
    );
    let from_a = gateway.api(
        "/api/messages?kind=publication&from=a&any_case=true&count=true",
        None,
    );
    assert_eq!(each(&from_a["items"], "target"), ["B", "B"]);
    assert_eq!(from_a["total"], json!({"count": 2, "exact": true}));

    gateway.monitor("cancel --to A").ok();
    assert_eq!(gateway.sql(CONTRACTS), ["CNCLD", "ERROR", "NEW"]);
}

fn a_plan_takes_just_the_items_that_were_counted_and_only_once(store: Store) {
    let (gateway, _target, _) = blocked(store, &["bad", "waits"]);
    let planned = gateway.api(
        "/api/actions",
        json!({"action": "hold", "filter": {"to": "A"}, "dry_run": true}),
    );
    assert_eq!(planned["count"], 1);
    publish(&gateway, "came later");

    let request = json!({"action": "hold", "plan": planned["plan"]});
    gateway.api("/api/actions", request.clone());

    assert_eq!(gateway.sql(CONTRACTS), ["ERROR", "HOLD", "NEW"]);
    assert_eq!(
        gateway
            .ask_admin("POST /api/actions", "", request.to_string())
            .status(),
        409
    );
}

fn a_bulk_action_is_one_record_that_leads_to_its_items(store: Store) {
    let (gateway, _target, _) = blocked(store, &["bad", "1", "2"]);
    gateway.monitor("pause node A --by 100%").ok();
    gateway.monitor("cancel --to A --by OPERATOR1").ok();

    let page = gateway.api(
        "/api/actions?grouped=true&search=operator1&since=1h&count=true",
        None,
    );

    assert_eq!(each(&page["actions"], "subject"), ["to A"]);
    assert_eq!(
        (&page["actions"][0]["items"], &page["total"]["count"]),
        (&3.into(), &1.into())
    );
    let items = gateway.api(
        &format!("/api/actions?bulk={}", each(&page["actions"], "id")[0]),
        None,
    );
    assert_eq!(each(&items["actions"], "action"), ["cancel"; 3]);
    let literal = gateway.api("/api/actions?search=%25", None);
    assert_eq!(each(&literal["actions"], "action"), ["pause"]);
}

fn a_resubmit_out_of_order_gets_a_warning(store: Store) {
    let target = picky();
    let gateway = Gateway::start(&hub_config(&[("A", &target.url)]), store);
    let send = |headers: &str, body| {
        let instance = gateway.post(&format!("{JOB} | {headers}"), body).accepted();
        gateway.contract(&instance, "A")
    };
    let passed = [send("", "bad"), send("SubQueue: 1", "bad")];
    let last_of_its_lane = send("SubQueue: 2", "bad");
    send("", "later");
    send("SubQueue: 1", "later");
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "ERROR", "ERROR", "NEW", "NEW"]);
    gateway.monitor("cancel --status Error").ok();
    wait_until_delivered(&gateway);

    let warning = |what: &str| gateway.monitor(&format!("resubmit {what} --dry-run")).err;

    for id in passed {
        assert_has(&warning(&id), &["1 item is out of order"]);
    }
    assert_eq!(warning(&last_of_its_lane), "");
    assert_has(
        &warning("--status Cancelled"),
        &["2 items are out of order"],
    );
}

fn the_second_of_two_edits_is_refused(store: Store) {
    let (gateway, _target, id) = blocked(store, &["bad"]);
    let save = |by: &str| {
        let edit = json!({"body": by, "by": by, "edits": 0});
        gateway.ask_admin(
            &format!("POST /api/messages/{id}/edit"),
            "",
            edit.to_string(),
        )
    };

    assert_eq!(save("FIRST").status(), 200);
    assert_has(
        &save("SECOND").text(),
        &["FIRST edited this body", "Nothing was saved"],
    );
    assert_eq!(gateway.monitor(&format!("body {id}")).ok(), "FIRST");
}

#[test]
fn an_edit_over_somebody_elses_gets_a_warning() {
    let (gateway, _target, id) = blocked(Store::Sqlite, &["bad"]);
    let warning = |by: &str| {
        let line = format!("monitor edit {id} --body - --by {by}");
        let output = gateway.command(&line, by);
        assert_eq!(output.code, 0, "{}", output.err);
        output.err
    };

    assert_eq!(warning("FIRST"), "");
    assert_eq!(warning("FIRST"), "");
    assert_has(&warning("SECOND"), &["FIRST edited this item too"]);
}

fn an_item_in_retry_can_be_tried_now(store: Store) {
    let busy = Receiver::always(Answer::status(503).header("Retry-After", "3600"));
    let port = free_port();
    let config = hub_config(&[
        ("BUSY", &busy.url),
        ("DOWN", &format!("http://127.0.0.1:{port}/")),
    ]);
    let gateway = Gateway::start(&config.set("delivery.retry_delay", "1h"), store);
    let instance = publish(&gateway, "<a/>");
    gateway.wait_for_rows(CONTRACTS, &["RETRY", "RETRY"]);
    let back = Receiver::replying_on(port, |_| Answer::status(200));

    for (node, receiver, tries) in [("BUSY", &busy, 2), ("DOWN", &back, 1)] {
        let text = gateway
            .monitor(&format!("retry {}", gateway.contract(&instance, node)))
            .ok();
        assert_has(&text, &["is due now"]);
        receiver.wait_for(tries);
    }
}

fn a_dry_run_of_archiving_has_the_counts_of_the_run(store: Store) {
    let target = picky();
    let config = hub_config(&[("A", &target.url)])
        .transactions(&["SRC NOTE.v1 IA"])
        .queue(named("NOTE").set("archive", false));
    let gateway = Gateway::start(&config, store);
    gateway
        .post("From: SRC | OperationName: NOTE.v1", "<a/>")
        .accepted();
    for body in ["1", "2", "bad"] {
        publish(&gateway, body);
    }
    gateway.wait_for_rows(CONTRACTS, &["DONE", "DONE", "ERROR"]);
    let counts = json!({"archived": 3, "deleted": 1, "purged": 2, "calls_purged": 0});

    for dry_run in [true, false] {
        let request = json!({"after": "0s", "purge_after": "0s", "dry_run": dry_run});
        assert_eq!(gateway.api("/api/archive", request), counts);
    }
}

fn metrics_have_the_backlog_by_node_and_queue(store: Store) {
    let target = picky();
    let down = format!("http://127.0.0.1:{}/", free_port());
    let gateway = Gateway::start(&hub_config(&[("A", &target.url), ("B", &down)]), store);
    publish(&gateway, "bad");
    publish(&gateway, "waits");
    gateway.wait_for_rows(CONTRACTS, &["ERROR", "NEW", "RETRY", "NEW"]);
    gateway.monitor("pause queue WORK").ok();
    let scrape = || gateway.ask_admin("GET /metrics", "", "").text();
    let labels = r#"{kind="publication",node="A",queue="WORK"}"#;

    let age = format!("psigw_backlog_age_seconds{labels} ");
    wait_for("the backlog is a second old", || {
        scrape().lines().any(|line| {
            line.strip_prefix(&age)
                .is_some_and(|seconds| seconds != "0")
        })
    });
    let text = scrape();
    assert_has(
        &text,
        &[
            &format!("psigw_backlog{labels} 2"),
            &format!("psigw_blocked{labels} 1"),
        ],
    );
    assert_has(
        &text,
        &[
            r#"node_up{node="A"} 1"#,
            r#"node_up{node="B"} 0"#,
            r#"queue_up{queue="WORK"} 0"#,
        ],
    );

    let rules = std::fs::read_to_string(repository("examples/prometheus/alerts.yml")).unwrap();
    let words = rules.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    for name in words.filter(|word| word.starts_with("psigw_")) {
        assert_has(&text, &[&format!("# TYPE {name} ")]);
    }
}

#[test]
fn an_edit_is_refused_while_any_password_is_stars() {
    let body = "<a>bad<Password>one</Password><b><password>two</password></b></a>";
    let (gateway, _target, id) = blocked(Store::Sqlite, &[body]);

    let output = gateway.command(
        &format!("monitor edit {id} --body -"),
        &body.replace("two", "***"),
    );

    assert_has(&output.failed(), &["still has the stars"]);
}

#[test]
fn an_edit_that_breaks_a_body_gets_a_warning() {
    for (body, broken, warning) in [
        ("<a>bad</a>", "<a>", "The original is well-formed XML"),
        (r#"{"a": "bad"}"#, "{", "The original is JSON"),
        ("bad", " ", "is empty"),
    ] {
        let (gateway, _target, id) = blocked(Store::Sqlite, &[body]);
        assert_has(
            &gateway
                .command(&format!("monitor edit {id} --body -"), broken)
                .err,
            &[warning],
        );
    }
}

#[test]
fn old_failures_hide_no_new_one() {
    let target = picky();
    let config = hub_config(&[("A", &target.url)]).set_in("queue", named("WORK"), "ordered", false);
    let gateway = Gateway::start(&config, Store::Sqlite);
    let instances: Vec<_> = (0..60).map(|_| publish(&gateway, "bad")).collect();
    gateway.wait_for_rows(CONTRACTS, &["ERROR"; 60]);

    let ids = each(&gateway.api("/api/health", None)["problems"], "id");

    assert_eq!(ids.len(), 50);
    assert_eq!(ids[0], gateway.contract(&instances[0], "A"));
    assert_eq!(ids[49], gateway.contract(&instances[59], "A"));
}

#[test]
fn a_ping_that_is_answered_ends_an_outage() {
    let port = free_port();
    let config = hub_config(&[("A", &format!("http://127.0.0.1:{port}/"))])
        .set("delivery.retry_delay", "1h");
    let gateway = Gateway::start(&config, Store::Sqlite);
    publish(&gateway, "<a/>");
    gateway.wait_for_rows("SELECT MSGNODENAME FROM PSNODESDOWN", &["A"]);
    gateway.monitor("pause node A").ok();
    let _target = Receiver::replying_on(port, |_| Answer::status(200));

    gateway.monitor("ping A").ok();

    assert_eq!(gateway.api("/api/health", None)["nodes_down"], json!([]));
}

#[test]
fn a_logged_call_that_is_refused_is_in_the_log() {
    let config = payroll_config().set_in("transaction", for_operation("BALANCE"), "log", "detail");
    let gateway = Gateway::start(&config, Store::Sqlite);

    gateway.post(BALANCE, "<open>").refused("bad-xml");

    gateway.wait_for_rows("SELECT STATUSSTRING FROM PSIBLOGHDR", &["ERROR"]);
    let id = &gateway.sql("SELECT GUID FROM PSIBLOGHDR")[0];
    assert_has(&gateway.monitor(&format!("calls {id}")).ok(), &["<open>"]);
}

#[test]
fn a_call_with_two_targets_does_not_resolve() {
    let config = hub_config(&[("A", "http://127.0.0.1:1/"), ("B", "http://127.0.0.1:1/")])
        .transactions(&["SRC ASK.v1 IS", "A ASK.v1 OS", "B ASK.v1 OS"]);
    let gateway = Gateway::start(&config, Store::Memory);

    let resolution = gateway.api("/api/resolve?node=SRC&operation=ASK", None);

    assert_eq!(resolution["reason"], "ambiguous-transaction");
}
