//! What people mistype, and the names that must mean the same everywhere.

use serde_json::json;

use crate::rig::*;

const PERSON: &str = "From: PAY | OperationName: PERSON.v1";
const BALANCE: &str = "From: PAY | OperationName: BALANCE";

fn catalog() -> Config {
    Config::new()
        .node(named("PAY"))
        .transactions(&[
            "PAY PERSON.v1 IA",
            "PAY ORDER.v1 IA",
            "PAY ORDER.v2 IA",
            "* BALANCE.v1 IS",
        ])
        .stub(for_operation("BALANCE").set("body", "<B>12</B>"))
}

fn gateway() -> Gateway {
    Gateway::start(&catalog(), Store::Memory)
}

fn order(gateway: &Gateway, version: &str) -> Message {
    gateway.post(&format!("From: PAY | OperationName: ORDER.{version}"), "")
}

/// A gateway that holds one message, which waits.
fn gateway_with_backlog() -> Gateway {
    let gateway = gateway();
    gateway.monitor("pause domain").ok();
    gateway.post(PERSON, "<a/>").accepted();
    gateway
}

fn check(config: &str) -> Output {
    let folder = folder_with(&[("psigw.toml", config.as_bytes())]);
    psigw(folder.path(), "check --config psigw.toml", "")
}

#[track_caller]
fn assert_usage_error(output: Output, fix: &str) {
    assert_eq!(output.code, 2, "{}", output.err);
    assert_has(&output.err, &[fix]);
}

#[test]
fn a_mistake_in_the_arguments_exits_2_and_names_the_fix() {
    let gateway = gateway();
    for (line, fix) in [
        ("monitor list --status Eror", "timeout, edited, cancelled"),
        ("monitor list --since yesterday", "is not a time"),
        ("monitor list --csv --json", "not both"),
        ("monitor calls --queue PERSON", "unexpected argument"),
        ("monitor pause queue", "name the queue"),
        ("fault", "--break"),
        ("reset --space a/b", "cannot name a space"),
        ("fault --delay 5", "\"30d\"\n"),
        ("fault --error busy --share 10", "from 0 to 1"),
        ("verify --operation PERSON --xpath //A[", "not XPath"),
    ] {
        assert_usage_error(gateway.command(line, ""), fix);
    }
}

#[test]
fn a_mistake_in_a_load_test_exits_2_and_names_the_fix() {
    let gateway = gateway();
    for (flags, fix) in [
        ("--rate 0", "leave --rate out"),
        ("--max-errors 0.01", "0.5%"),
        ("--body a.xml --csv a.csv", "cannot be used with"),
    ] {
        let line = format!("load {} --operation A {flags}", gateway.url());
        assert_usage_error(psigw(gateway.folder(), &line, ""), fix);
    }
}

#[test]
fn an_address_without_a_host_is_shown_with_one() {
    let folder = folder_with(&[]);
    // Should an address be taken all the same, the flag that follows stops it before it connects.
    for (line, port) in [
        ("verify --operation PERSON --admin 8001 --count x", 8001),
        ("send 8000 --type x", 8000),
        ("load http://:8000 --operation A --count x", 8000),
        ("serve --listen 9000 --admin x", 9000),
    ] {
        assert_usage_error(psigw(folder.path(), line, ""), &format!("127.0.0.1:{port}"));
    }
}

#[test]
fn a_stub_in_the_config_may_name_a_version() {
    let config = catalog().stub(for_operation("BALANCE.v1").set("body", "<V1/>"));
    let gateway = Gateway::start(&config, Store::Memory);

    assert_eq!(gateway.post(BALANCE, "").text(), "<V1/>");
}

#[test]
fn a_stub_from_the_api_may_name_a_version() {
    let gateway = gateway();
    let stub = json!({ "operation": "BALANCE.v1", "body": "<NEW/>" });

    assert!(gateway.api("/api/stubs", stub)["warning"].is_null());
    assert_eq!(gateway.post(BALANCE, "").text(), "<NEW/>");
}

#[test]
fn a_fault_may_name_a_version() {
    let gateway = gateway();
    let fault = "fault --error busy --operation ORDER.v2";
    gateway.command(fault, "").ok();

    order(&gateway, "v1").accepted();
    order(&gateway, "v2").refused("busy");
}

#[test]
fn a_listing_may_name_a_version() {
    let gateway = gateway();
    for version in ["v2", "v2", "v1"] {
        order(&gateway, version).accepted();
    }

    let count = |path: String, key: &str| gateway.api(&path, None)[key].as_array().unwrap().len();
    for (name, expected) in [("ORDER", 3), ("ORDER.v2", 2)] {
        let requests = count(format!("/api/requests?operation={name}"), "requests");
        let path = format!("/api/messages?kind=instance&operation={name}");
        assert_eq!([requests, count(path, "items")], [expected; 2], "{name}");
    }
}

#[test]
fn requests_after_0_start_with_the_oldest() {
    let gateway = gateway();
    order(&gateway, "v2").accepted();
    order(&gateway, "v1").accepted();

    let page = gateway.api("/api/requests?after=0&limit=1", None);
    assert_eq!(page["requests"][0]["version"], "v2");
}

#[test]
fn a_name_that_can_match_nothing_is_a_warning() {
    let gateway = gateway_with_backlog();
    for (line, warning) in [
        (
            "verify --operation PERSON --node PAX --count 0",
            "Did you mean PAY",
        ),
        (
            "verify --no-refusals --space typo",
            "No request has arrived",
        ),
        ("fault --error busy --node NOBODY", "no node NOBODY"),
    ] {
        assert_has(&gateway.command(line, "").err, &[warning]);
    }
}

#[test]
fn an_action_on_an_unknown_name_fails() {
    let gateway = gateway_with_backlog();
    for (filter, fix) in [
        ("--node PAX", "Did you mean PAY"),
        ("--operation PERSNO", "Did you mean PERSON"),
        ("--queue X", "PERSON"),
    ] {
        let output = gateway.monitor(&format!("cancel {filter}"));
        assert_has(&output.failed(), &[fix]);
    }
}

#[test]
fn an_action_on_everything_must_say_so() {
    let gateway = gateway_with_backlog();
    let unfiltered = r#"{"action": "cancel", "filter": {}}"#;

    let reply = call(gateway.admin, "POST /api/actions", "", unfiltered).unwrap();
    assert_eq!(reply.status(), 400);
    let listing = gateway.api("/api/messages", None);
    assert_eq!(listing["items"][0]["status"], "new");

    assert_has(&gateway.monitor("cancel --all").ok(), &["is now Cancelled"]);
}

#[test]
fn resuming_what_is_not_paused_says_so() {
    let output = gateway_with_backlog().monitor("resume queue PERSON");
    assert_eq!(output.ok(), "queue PERSON was not paused\n");
}

#[test]
fn check_warns_of_what_nothing_uses() {
    let config = "node = [{ name = 'A', url = 'http://127.0.0.1:9/' }]
        queue = [{ name = 'Q' }]
        fault = [{ node = 'B', error = 'busy' }]";
    assert_has(
        &check(config).err,
        &[
            ":1: nothing is sent to the node A",
            ":2: no operation uses the queue Q",
            ":3: The catalog has no node B",
        ],
    );
}

#[test]
fn check_warns_of_a_version_in_an_operations_name() {
    let config = Config::new().transaction(transaction("* OP.v1 IA").set("operation", "OP.v1"));
    assert_has(&check(&config.to_string()).err, &["has the version in it"]);
}

#[test]
fn check_warns_of_an_empty_config() {
    for config in ["", "# To do\n", "[gateway]\nlocal_node = 'HR'\n"] {
        let output = check(config);
        assert_has(&output.err, &["warning: psigw.toml is empty"]);
        assert_has(&output.ok(), &["1 warning"]);
    }
}

#[test]
fn a_failed_order_names_its_step() {
    let gateway = Gateway::start(&catalog(), Store::None);
    gateway.post(BALANCE, "");
    gateway.post(PERSON, "").accepted();

    let output = gateway.command("verify --order PERSON,BALANCE", "");
    assert_has(
        &output.failed(),
        &[
            "step 2 of the order (BALANCE)",
            "BALANCE.v1 from PAY): it matches, but came too early",
        ],
    );
}

/// The container's entry point has a `--listen` and an `--admin` of its own.
#[test]
fn a_later_address_replaces_an_earlier_one() {
    let port = free_port();
    let shell = format!("exec psigw --listen 127.0.0.1:{port} --admin 127.0.0.1:0");
    let gateway = Gateway::with(&catalog(), Store::Memory, &[], &shell);
    assert_eq!(gateway.port, port);
}

#[test]
fn a_text_where_a_table_belongs_is_not_quoted() {
    for line in ["basic = 'ana:s3cret'", "headers = 'Authorization: s3cret'"] {
        let config = format!("[[node]]\nname = 'A'\n{line}");
        let folder = folder_with(&[("psigw.toml", config.as_bytes())]);
        let said = psigw(folder.path(), "check --config psigw.toml", "").failed();
        assert!(
            said.contains("takes a table") && !said.contains("s3cret"),
            "{said}"
        );
    }
}
