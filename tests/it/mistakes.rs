//! What people mistype, and the names that must mean the same everywhere.

use serde_json::json;

use crate::connectors::{PAY, catalog};
use crate::rig::*;

#[test]
fn a_mistake_in_the_arguments_exits_2_and_names_the_fix() {
    let gateway = Gateway::start(&catalog(), Store::Memory);
    let asked = [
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
    ];
    // These name no host. Should one be taken all the same, the flag that follows stops it before it connects.
    let alone = [
        (
            "verify --operation PERSON --admin 8001 --count x",
            "127.0.0.1:8001",
        ),
        ("send 8000 --type x", "127.0.0.1:8000"),
        (
            "load http://:8000 --operation A --count x",
            "127.0.0.1:8000",
        ),
        ("serve --listen 9000 --admin x", "127.0.0.1:9000"),
        (
            &format!("load {} --operation A --rate 0", gateway.url()),
            "leave --rate out",
        ),
        (
            &format!("load {} --operation A --max-errors 0.01", gateway.url()),
            "0.5%",
        ),
        (
            &format!(
                "load {} --operation A --body a.xml --csv a.csv",
                gateway.url()
            ),
            "cannot be used with",
        ),
    ];
    let results = asked.map(|(line, fix)| (gateway.command(line, ""), fix));
    for (output, fix) in results
        .into_iter()
        .chain(alone.map(|(line, fix)| (psigw(gateway.folder(), line, ""), fix)))
    {
        assert_has(
            &format!("exit {}: {}", output.code, output.err),
            &["exit 2:", fix],
        );
    }
}

#[test]
fn an_operation_is_named_with_or_without_its_version_everywhere() {
    let gateway = Gateway::start(
        &(catalog() + "[[stub]]\noperation = 'BALANCE.v1'\nbody = '<V1/>'\n"),
        Store::Memory,
    );
    assert_eq!(
        gateway
            .post("From: PAY | OperationName: BALANCE", "")
            .text(),
        "<V1/>"
    );
    assert!(
        gateway.api(
            "/api/stubs",
            json!({ "operation": "BALANCE.v1", "body": "<NEW/>" })
        )["warning"]
            .is_null()
    );
    assert_eq!(
        gateway
            .post("From: PAY | OperationName: BALANCE", "")
            .text(),
        "<NEW/>"
    );
    gateway
        .command("fault --error busy --operation ORDER.v2", "")
        .ok();
    let order =
        |version: &str| gateway.post(&format!("From: PAY | OperationName: ORDER.{version}"), "");
    order("v1").accepted();
    order("v2").refused("busy");
    gateway.command("reset", "").ok();
    ["v2", "v2", "v1"]
        .iter()
        .for_each(|version| drop(order(version).accepted()));
    let count = |path: &str, key: &str| gateway.api(path, None)[key].as_array().unwrap().len();
    assert_eq!(
        ["ORDER", "ORDER.v2"]
            .map(|name| count(&format!("/api/requests?operation={name}"), "requests")),
        [3, 2]
    );
    assert_eq!(
        ["ORDER", "ORDER.v2"].map(|name| count(
            &format!("/api/messages?kind=instance&operation={name}"),
            "items"
        )),
        [4, 2]
    );
    assert_eq!(
        gateway.api("/api/requests?after=0&limit=1", None)["requests"][0]["version"],
        "v2"
    );
}

#[test]
fn a_name_that_can_match_nothing_does_not_pass_in_silence() {
    let gateway = Gateway::start(&catalog(), Store::Memory);
    gateway.monitor("pause domain").ok();
    gateway.post(PAY, "<a/>").accepted();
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
    for (filter, fix) in [
        ("--node PAX", "Did you mean PAY"),
        ("--operation PERSNO", "Did you mean PERSON"),
        ("--queue X", "PERSON"),
    ] {
        assert_has(
            &gateway.monitor(&format!("cancel {filter}")).failed(),
            &[fix],
        );
    }
    let unfiltered = call(
        gateway.admin,
        "POST /api/actions",
        "",
        r#"{"action": "cancel", "filter": {}}"#,
    )
    .unwrap();
    assert_eq!(
        (
            unfiltered.status(),
            &gateway.api("/api/messages", None)["items"][0]["status"]
        ),
        (400, &"new".into())
    );
    assert_has(&gateway.monitor("cancel --all").ok(), &["is now Cancelled"]);
    assert_eq!(
        gateway.monitor("resume queue PERSON").ok(),
        "queue PERSON was not paused\n"
    );
}

#[test]
fn check_warns_of_what_nothing_uses() {
    let config = "node = [{ name = 'A', url = 'http://127.0.0.1:9/' }]\nqueue = [{ name = 'Q' }]\nfault = [{ node = 'B', error = 'busy' }]\n";
    let folder = folder_with(&[(
        "psigw.toml",
        (config.to_owned() + &transactions(&["A OP.v1 IA"]).replace("'OP'", "'OP.v1'")).as_bytes(),
    )]);
    assert_has(
        &psigw(folder.path(), "check --config psigw.toml", "").err,
        &[
            ":1: nothing is sent to the node A",
            ":2: no operation uses the queue Q",
            ":3: The catalog has no node B",
            "version stands twice",
        ],
    );
}

#[test]
fn a_failed_order_names_its_step() {
    let gateway = Gateway::start(&catalog(), Store::None);
    gateway.post("From: PAY | OperationName: BALANCE", "");
    gateway.post(PAY, "").accepted();
    assert_has(
        &gateway
            .command("verify --order PERSON,BALANCE", "")
            .failed(),
        &[
            "step 2 of the order (BALANCE)",
            "BALANCE.v1 from PAY): it matches, but came too early",
        ],
    );
}
