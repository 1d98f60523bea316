//! What an administrator sees and does with `psigw monitor`.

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
    assert_has(&why, &[first, "no such employee", "outward", &fix]);
}

fn why_blames_a_routing_that_was_switched_off(store: Store) {
    let hub = BlockedLane::new(store);
    let config = hub.config.clone();
    let config = config.set_in("transaction", transaction("A JOB.v1 OA"), "active", false);
    hub.gateway.reload(&config);

    hub.monitor("resubmit", &hub.contracts[0]).ok();

    let blame = "to A is inactive. Set active = true on its transaction. The fault lies inward";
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
        gateway.sql("SELECT ACTION FROM PSIGW_ACTION WHERE ACTION <> 'reload' ORDER BY ACTIONID"),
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
