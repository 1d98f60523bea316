//! What an administrator sees and does with `psigw monitor`.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::rig::*;

on_both_stores! {
    an_error_blocks_only_its_own_lane
    why_names_the_error_at_the_head_of_the_lane
    why_blames_a_routing_that_was_switched_off
    health_lists_the_blocker_and_the_backlog
    a_csv_listing_has_no_cell_that_runs_as_a_formula

    an_action_that_the_status_does_not_allow_is_refused
    an_edited_and_resubmitted_message_frees_its_lane
    an_edit_keeps_the_original_and_leaves_other_contracts_alone
    a_held_contract_stays_while_its_lane_moves
    a_cancelled_contract_needs_nobody_and_can_be_resubmitted

    why_names_the_outage_behind_a_head_that_is_new
    why_names_a_handler_that_is_down
    a_bulk_cancel_waits_for_an_attempt_and_takes_its_item
    a_bulk_action_says_what_it_matched_and_left

    a_paused_domain_survives_a_crash
    a_paused_queue_survives_a_crash
    a_paused_broker_dispatcher_survives_a_crash
    a_paused_publication_dispatcher_survives_a_crash
    a_paused_node_survives_a_crash
}

/// A hub with the targets A and B, and four messages. A has refused the first, which holds up the
/// second and the fourth. The third has a lane of its own.
struct BlockedLane {
    gateway: Gateway,
    config: Config,
    a: Receiver,
    instances: [String; 4],
    /// The contracts to A.
    contracts: [String; 4],
}

const BODIES: [&str; 4] = [
    "<j><ID>=1</ID>bad</j>",
    "<j><ID>=1</ID>next</j>",
    "<j><ID>2</ID></j>",
    "<j><ID>=1</ID>held</j>",
];

impl BlockedLane {
    fn new(store: Store) -> Self {
        let a = Receiver::replying(|request| {
            if request.text().contains("bad") {
                Answer::status(400).body("=no such\0 employee")
            } else {
                Answer::status(200)
            }
        });
        let b = Receiver::new();
        let config = by_id(hub_config(&[("A", &a.url), ("B", &b.url)]));
        let gateway = Gateway::start(&config, store);

        let instances = BODIES.map(|body| gateway.post(JOB, body).accepted());
        let contracts = instances.each_ref().map(|id| gateway.contract(id, "A"));
        let hub = Self {
            gateway,
            config,
            a,
            instances,
            contracts,
        };
        hub.wait_for_contracts_to_a(["ERROR", "NEW", "DONE", "NEW"]);
        hub
    }

    /// B's contracts must all be Done as well.
    #[track_caller]
    fn wait_for_contracts_to_a(&self, statuses: [&str; 4]) {
        let all = [statuses, ["DONE"; 4]].concat();
        self.gateway.wait_for_rows(CONTRACTS, &all);
    }

    fn monitor(&self, verb: &str, id: &str) -> Output {
        self.gateway.monitor(&format!("{verb} {id}"))
    }

    fn mend_the_first(&self) {
        let first = &self.contracts[0];
        let edit = format!("monitor edit {first} --body - --by OPERATOR1");
        self.gateway.command(&edit, "<j>good</j>").ok();
        self.gateway
            .monitor("resubmit --status Edited --node A")
            .ok();
    }
}

/// Gives each ID a lane of its own.
fn by_id(config: Config) -> Config {
    config.set_in("queue", named("WORK"), "partition_by", vec!["ID"])
}

fn an_error_blocks_only_its_own_lane(store: Store) {
    let hub = BlockedLane::new(store);

    let mut bodies = hub.a.bodies();
    bodies.sort();
    assert_eq!(bodies, [BODIES[2], BODIES[0]]);
    hub.gateway.assert_books_balance();
}

fn why_names_the_error_at_the_head_of_the_lane(store: Store) {
    let hub = BlockedLane::new(store);
    let first = &hub.contracts[0];

    let why = hub.monitor("why", &hub.instances[1]).ok();

    let fix = format!("psigw monitor resubmit {first}");
    assert_has(&why, &[first, "no such employee", "Edit the body", &fix]);
}

fn why_blames_a_routing_that_was_switched_off(store: Store) {
    let hub = BlockedLane::new(store);
    let config = hub.config.clone();
    let config = config.set_in("transaction", transaction("A JOB.v1 OA"), "active", false);
    hub.gateway.reload(&config);

    hub.monitor("resubmit", &hub.contracts[0]).ok();

    let blame = "to A is inactive. Set active = true on its transaction. Mend the config";
    wait_for("the routing is blamed", || {
        hub.monitor("why", &hub.contracts[0]).ok().contains(blame)
    });
}

fn health_lists_the_blocker_and_the_backlog(store: Store) {
    let hub = BlockedLane::new(store);
    let health = hub.gateway.monitor("health").failed();
    assert_has(
        &health,
        &[&hub.contracts[0], "JOB        to A  1       0        2"],
    );
}

fn a_csv_listing_has_no_cell_that_runs_as_a_formula(store: Store) {
    let hub = BlockedLane::new(store);
    let listing = hub.gateway.monitor("list --status Error --csv").ok();
    assert_has(&listing, &["\"id\",\"kind\"", "\"'=1\""]);
}

fn an_action_that_the_status_does_not_allow_is_refused(store: Store) {
    let hub = BlockedLane::new(store);

    let of_instance = hub.monitor("resubmit", &hub.instances[0]).failed();
    assert_has(&of_instance, &["is Done", &hub.contracts[0]]);

    let of_waiting = hub.monitor("resubmit", &hub.contracts[1]).failed();
    assert_has(
        &of_waiting,
        &["is New", "Error, Timeout, Edited, Cancelled"],
    );
    hub.gateway.assert_books_balance();
}

fn an_edited_and_resubmitted_message_frees_its_lane(store: Store) {
    let hub = BlockedLane::new(store);

    hub.mend_the_first();

    hub.wait_for_contracts_to_a(["DONE"; 4]);
    assert_eq!(hub.a.bodies()[2..], ["<j>good</j>", BODIES[1], BODIES[3]]);
    hub.gateway.assert_books_balance();
}

fn an_edit_keeps_the_original_and_leaves_other_contracts_alone(store: Store) {
    let hub = BlockedLane::new(store);
    let to_a = &hub.contracts[0];
    let to_b = hub.gateway.contract(&hub.instances[0], "B");

    hub.mend_the_first();

    assert_eq!(hub.monitor("body", to_a).ok(), "<j>good</j>");
    assert_eq!(hub.monitor("body --original", to_a).ok(), BODIES[0]);
    assert_eq!(hub.monitor("body", &to_b).ok(), BODIES[0]);
}

fn a_held_contract_stays_while_its_lane_moves(store: Store) {
    let hub = BlockedLane::new(store);

    hub.monitor("hold --by ANA", &hub.contracts[3]).ok();
    hub.mend_the_first();

    hub.wait_for_contracts_to_a(["DONE", "DONE", "DONE", "HOLD"]);
    assert_eq!(hub.a.bodies()[2..], ["<j>good</j>", BODIES[1]]);
    let why = hub.monitor("why", &hub.contracts[3]).ok();
    assert_has(&why, &["Hold by ANA", "monitor release"]);
}

fn a_cancelled_contract_needs_nobody_and_can_be_resubmitted(store: Store) {
    let hub = BlockedLane::new(store);
    let gateway = &hub.gateway;
    hub.monitor("hold", &hub.contracts[3]).ok();
    hub.mend_the_first();
    hub.wait_for_contracts_to_a(["DONE", "DONE", "DONE", "HOLD"]);

    hub.monitor("cancel", &hub.contracts[3]).ok();
    assert_has(&gateway.monitor("health").ok(), &["Nothing needs a person"]);

    hub.monitor("resubmit", &hub.contracts[3]).ok();
    hub.wait_for_contracts_to_a(["DONE"; 4]);
    assert_eq!(
        gateway.sql("SELECT ACTION FROM PSIGW_ACTION WHERE ACTION <> 'reload' AND ITEMS = 0 ORDER BY ACTIONID"),
        ["hold", "edit", "resubmit", "cancel", "resubmit"]
    );
    gateway.assert_books_balance();
}

/// Checks that a pause holds messages across a crash, that `sql` shows it as `row`, and that
/// resuming sends them on with no resubmit.
fn assert_pause_survives_a_crash(store: Store, pause: &str, sql: &str, row: &str) {
    let receiver = Receiver::new();
    let mut gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), store);
    let bodies = ["1", "2", "3"];

    gateway.monitor(&format!("pause {pause}")).ok();
    let ids = bodies.map(|body| gateway.post(JOB, body).accepted());
    gateway.crash_and_restart();

    gateway.wait_for_rows(sql, &[row]);
    let why = gateway.monitor(&format!("why {}", ids[0])).ok();
    assert_has(&why, &["is New", &format!("psigw monitor resume {pause}")]);
    gateway.monitor("health").failed();
    assert!(receiver.bodies().is_empty());

    gateway.monitor(&format!("resume {pause}")).ok();
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 3]);
    assert_eq!(receiver.bodies(), bodies);
    gateway.assert_books_balance();
}

const STOPPED_DISPATCHERS: &str =
    "SELECT DISTINCT DISPATCHERNAME FROM PSAPMSGDSPSTAT WHERE STATUSSTRING = 'INACT'";

fn a_paused_domain_survives_a_crash(store: Store) {
    let sql = "SELECT DISTINCT DOMAIN_STATUS FROM PSAPMSGDOMSTAT";
    assert_pause_survives_a_crash(store, "domain", sql, "I");
}

fn a_paused_queue_survives_a_crash(store: Store) {
    let sql = "SELECT QUEUESTATUS FROM PSQUEUEDEFN";
    assert_pause_survives_a_crash(store, "queue WORK", sql, "2");
}

fn a_paused_broker_dispatcher_survives_a_crash(store: Store) {
    let pause = "dispatcher PSBRKDSP";
    assert_pause_survives_a_crash(store, pause, STOPPED_DISPATCHERS, "PSBRKDSP");
}

fn a_paused_publication_dispatcher_survives_a_crash(store: Store) {
    let pause = "dispatcher PSPUBDSP";
    assert_pause_survives_a_crash(store, pause, STOPPED_DISPATCHERS, "PSPUBDSP");
}

fn a_paused_node_survives_a_crash(store: Store) {
    let sql = "SELECT COUNT(*) FROM PSAPMSGPUBCON WHERE STATUSSTRING = 'NEW'";
    assert_pause_survives_a_crash(store, "node A", sql, "3");
}

#[test]
fn a_pause_of_a_misspelt_name_gives_the_right_one() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    let error = gateway.monitor("pause queue work").failed();
    assert_has(&error, &["write WORK"]);
}

fn url_of_nothing() -> String {
    format!("http://127.0.0.1:{}/", free_port())
}

/// Sends one message that meets an outage, and then two into another lane, where both stay New.
/// Returns the ids of those two.
fn send_into_outage(gateway: &Gateway, contracts: &str) -> [String; 2] {
    let statuses = format!("SELECT STATUSSTRING FROM {contracts} ORDER BY SUBQUEUE");
    gateway.post(JOB, "<j><ID>1</ID></j>").accepted();
    gateway.wait_for_rows(&statuses, &["RETRY"]);

    let ids = [(); 2].map(|()| gateway.post(JOB, "<j><ID>2</ID></j>").accepted());
    gateway.wait_for_rows(&statuses, &["RETRY", "NEW", "NEW"]);
    ids
}

#[track_caller]
fn assert_why_blames(gateway: &Gateway, ids: &[String], cause: &str) {
    for id in ids {
        let why = gateway.monitor(&format!("why {id}")).ok();
        assert_has(&why, &[cause]);
        assert!(!why.contains("as soon as a worker is free"), "{why}");
    }
}

fn why_names_the_outage_behind_a_head_that_is_new(store: Store) {
    let config = by_id(hub_config(&[("A", &url_of_nothing())]));
    let gateway = Gateway::start(&config.set("delivery.retry_delay", "1m"), store);

    let ids = send_into_outage(&gateway, "PSAPMSGPUBCON");

    assert_why_blames(&gateway, &ids, "the node A is down");
}

fn why_names_a_handler_that_is_down(store: Store) {
    let handler = named("APPLY").set("url", url_of_nothing());
    let config = by_id(hub_config(&[]))
        .set_in("operation", named("JOB"), "handler", vec![handler])
        .set("delivery.retry_delay", "1m");
    let gateway = Gateway::start(&config, store);

    let ids = send_into_outage(&gateway, "PSAPMSGSUBCON");

    assert_why_blames(&gateway, &ids, "the handler APPLY is down");
}

/// A hub whose node A is paused, and has so many contracts waiting. Returns their instances' ids.
fn paused_hub(messages: usize) -> (Gateway, Vec<String>) {
    let gateway = Gateway::start(&hub_config(&[("A", &url_of_nothing())]), Store::Sqlite);
    gateway.monitor("pause node A").ok();

    let ids = (0..messages).map(|_| gateway.post(JOB, "<a/>").accepted());
    let ids = ids.collect();
    gateway.wait_for_rows(CONTRACTS, &vec!["NEW"; messages]);
    (gateway, ids)
}

#[test]
fn why_names_the_pause_behind_a_head_that_is_new() {
    let (gateway, ids) = paused_hub(2);
    assert_why_blames(&gateway, &ids, "the node A is paused");
}

fn a_bulk_cancel_waits_for_an_attempt_and_takes_its_item(store: Store) {
    let gate = Arc::new(Barrier::new(2));
    let own_gate = gate.clone();
    let receiver = Receiver::replying(move |_| {
        own_gate.wait();
        Answer::status(503)
    });
    let config = hub_config(&[("A", &receiver.url)]).set("delivery.retry_delay", "1m");
    let gateway = Gateway::start(&config, store);
    for body in ["in flight", "waiting"] {
        gateway.post(JOB, body).accepted();
    }
    gateway.wait_for_rows(CONTRACTS, &["WRKNG", "NEW"]);

    std::thread::scope(|scope| {
        let cancel = scope.spawn(|| gateway.monitor("cancel --node A --kind publication"));
        gateway.wait_for_rows(CONTRACTS, &["WRKNG", "CNCLD"]);
        gate.wait();
        cancel.join().unwrap().ok();
    });

    assert_eq!(gateway.sql(CONTRACTS), ["CNCLD"; 2]);
    gateway.assert_books_balance();
}

#[test]
fn a_bulk_cancel_leaves_no_probes_of_a_node_that_is_down() {
    let config = by_id(hub_config(&[("A", &url_of_nothing())])).set("delivery.retry_delay", "1ms");
    let gateway = Gateway::start(&config, Store::Sqlite);
    for id in 0..300 {
        gateway
            .post(JOB, format!("<j><ID>{id}</ID></j>"))
            .accepted();
    }
    gateway.wait_for_rows("SELECT COUNT(*) FROM PSAPMSGPUBCON", &["300"]);

    gateway.monitor("cancel --node A --kind publication").ok();

    assert_eq!(gateway.sql(CONTRACTS), ["CNCLD"; 300]);
}

#[test]
fn a_bulk_cancel_fails_on_an_attempt_that_outlasts_its_wait() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = hub_config(&[("A", &format!("http://{}/", silent.local_addr().unwrap()))]);
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["WRKNG"]);
    // The wait follows the new timeout, and the attempt keeps its old one.
    gateway.reload(&config.set("delivery.timeout", "100ms"));

    let output = gateway.monitor("cancel --node A").failed();

    assert_has(&output, &["is still Working", "cancel it again"]);
}

fn a_bulk_action_says_what_it_matched_and_left(store: Store) {
    let hub = BlockedLane::new(store);

    let output = hub.gateway.monitor("hold --node A").ok();

    assert_eq!(output.matches("is now Hold").count(), 2);
    let left = [
        "1 is Error, and cannot be held",
        "1 is Done, and cannot be held",
    ];
    assert_has(&output, &left);
}

#[test]
fn a_bulk_action_that_matches_only_what_it_cannot_change_fails() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_config(&[("A", &receiver.url)]), Store::Sqlite);
    gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["DONE"]);

    let output = gateway.monitor("resubmit --node A --since 1d").failed();

    assert_eq!(
        output,
        "1 is Done, and cannot be resubmitted. For Done there is replay\n"
    );
}

#[test]
fn a_bulk_action_that_matches_nothing_succeeds() {
    let (gateway, _) = paused_hub(1);
    let output = gateway.monitor("resubmit --status Error").ok();
    assert_eq!(output, "Nothing matches.\n");
}

#[test]
fn a_bulk_resubmit_says_how_to_reach_what_was_cancelled() {
    let (gateway, _) = paused_hub(2);
    gateway.monitor("cancel --node A").ok();

    let output = gateway.monitor("resubmit --node A").failed();

    assert_has(&output, &["2 are Cancelled", "--status Cancelled"]);
}

#[test]
fn a_bulk_release_says_that_it_leaves_a_message_with_missing_segments() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    let headers = format!("{JOB} | ExternalMessageID: big | DataChunk: 1 | DataChunkCount: 2");
    gateway.post(&headers, "<a/>").accepted();

    let output = gateway.monitor("release --queue WORK").failed();

    assert_has(&output, &["1 is on Hold for missing segments"]);
}

#[test]
fn a_listing_that_is_cut_short_says_so() {
    let (gateway, _) = paused_hub(3);

    let cut = gateway.monitor("list --kind instance --limit 2").ok();
    let whole = gateway.monitor("list --kind instance").ok();

    assert_eq!(cut.matches("JOB").count(), 2);
    assert_has(&cut, &["There may be more"]);
    assert_eq!(whole.matches("JOB").count(), 3);
    assert!(!whole.contains("There may be more"));
}

#[test]
fn with_json_a_command_prints_what_the_api_gives() {
    let (gateway, _) = paused_hub(2);
    for (verb, path) in [
        ("health", "/api/health"),
        ("list", "/api/messages"),
        ("actions", "/api/actions"),
    ] {
        let printed = gateway.monitor(&format!("{verb} --json")).out;
        let printed: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(printed, gateway.api(path, None), "{verb}");
    }
}

#[test]
fn a_refused_reload_needs_a_person_until_a_good_one() {
    for store in [Store::None, Store::Memory] {
        let gateway = Gateway::start(&hub_config(&[]), store);

        gateway.reload(&hub_config(&[]).set("bogus", 1));
        let health = gateway.monitor("health").failed();
        assert_has(&health, &["refused", "psigw.toml:1: unknown key \"bogus\""]);

        gateway.reload(&hub_config(&[]));
        gateway.monitor("health").ok();
    }
}

#[test]
fn reloads_are_among_the_actions() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    gateway.reload(&hub_config(&[]).set("bogus", 1));
    gateway.reload(&hub_config(&[]));

    let actions = &gateway.api("/api/actions", None)["actions"];

    assert_eq!(
        [&actions[0]["action"], &actions[1]["action"]],
        ["reload"; 2]
    );
    assert_eq!(actions[0]["detail"], json!("taken"));
    assert_has(
        actions[1]["detail"].as_str().unwrap(),
        &["refused", "bogus"],
    );
}

#[test]
fn a_refused_reload_shows_no_value_from_the_config() {
    let gateway = Gateway::start(&hub_config(&[]), Store::Memory);
    let unquoted_password = 987_654_321;

    gateway.reload(&hub_config(&[]).set_in("node", named("SRC"), "password", unquoted_password));

    let shown = gateway.monitor("health").failed() + &gateway.monitor("actions").ok();
    assert_has(&shown, &["There is a mistake at psigw.toml:"]);
    assert!(!shown.contains("987654321"), "{shown}");
}

/// Runs a verb against something that answers every request alike.
fn against(admin: &Receiver, verb: &str) -> Output {
    let line = format!("monitor {verb} --admin {}", admin.url);
    psigw(&repository(""), &line, "")
}

#[test]
fn a_gateway_that_lacks_a_key_or_a_route_is_called_older() {
    for (status, error) in [
        (400, "unknown key \"to\""),
        (404, "there is no route GET /api/x"),
    ] {
        let body = serde_json::json!({ "error": error }).to_string();
        let older = Receiver::always(Answer::status(status).body(body));

        assert_has(&against(&older, "list").failed(), &["seems older", error]);
    }
}

#[test]
fn a_plain_list_sends_no_key_that_an_older_gateway_lacks() {
    let older = Receiver::always(Answer::status(200).body(r#"{"items": []}"#));

    against(&older, "list").ok();

    assert_has(&older.requests()[0].head, &["?limit=50&format=json "]);
}
