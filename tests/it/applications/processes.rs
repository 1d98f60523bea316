//! PROCESSREQUEST.

use super::*;
use crate::services::token;

/// QUICK ends at once, in Error, and SLOW stays queued.
fn gateway() -> Gateway {
    let quick = named("QUICK").set("duration", "0s").set("ends", "error");
    let config = Config::new()
        .with("process", quick)
        .with("process", named("SLOW").set("duration", "1d"));
    Gateway::start(&config, Store::None)
}

fn call(gateway: &Gateway, action: &str, root: &str, content: &str) -> Message {
    let body = envelope(&token("APP", "any"), &format!("<{root}>{content}</{root}>"));
    gateway.post_to(SOAP, &format!("SOAPAction: PRQ_{action}.v1"), body)
}

fn schedule(gateway: &Gateway, name: &str, more: &str) -> Message {
    let content = format!(
        "<RunControlId>R&amp;1</RunControlId><ProcessType>SQR Report</ProcessType>\
         <ProcessName>{name}</ProcessName>{more}"
    );
    call(gateway, "SCHEDULE", "Schedule", &content)
}

/// One element of the first run's item.
fn of_first(gateway: &Gateway, element: &str) -> String {
    let reply = call(
        gateway,
        "GET_REQUEST",
        "GetRequest",
        "<ProcessInstance>1</ProcessInstance>",
    );
    texts(&reply.text(), &format!("ProcessRequestItem/{element}")).concat()
}

fn update_first(gateway: &Gateway, status: &str) -> String {
    let content = format!("<ProcessInstance>1</ProcessInstance><RunStatus>{status}</RunStatus>");
    let reply = call(gateway, "UPDATEREQUEST", "UpdateProcessRequest", &content);
    texts(&reply.text(), "RequestStatus").concat()
}

#[test]
fn a_finished_run_has_its_end_its_caller_and_its_report() {
    let gateway = gateway();
    let reply = schedule(&gateway, "QUICK", "").text();
    assert_has(
        &reply,
        &["PRQ_SCHEDULE_RES.VERSION_1\"><ProcessInstance>1</ProcessInstance>"],
    );

    let elements = [
        "RunStatus",
        "DistributionStatus",
        "OperatorId",
        "RunControlId",
        "ContentId",
    ];
    let item = elements.map(|element| of_first(&gateway, element));
    assert_eq!(item, ["Error", "Posted", "APP", "R&1", "1"]);
}

#[test]
fn a_run_waits_for_its_time() {
    let gateway = gateway();
    schedule(
        &gateway,
        "QUICK",
        "<RunDateTime>2999-01-01T00:00:00-0800</RunDateTime>",
    );
    assert_eq!(of_first(&gateway, "RunStatus"), "Queued");
    assert_eq!(
        of_first(&gateway, "RunDateTime"),
        "2999-01-01T08:00:00.000000+0000"
    );
}

#[test]
fn a_run_is_held_restarted_and_cancelled_only_from_the_right_status() {
    let gateway = gateway();
    schedule(&gateway, "SLOW", "");
    for (update, result, status) in [
        ("Restart", "Failure", "Queued"),
        ("Hold", "Success", "Hold"),
        ("Restart", "Success", "Queued"),
        ("Cancelled", "Success", "Cancelled"),
        ("Hold", "Failure", "Cancelled"),
        ("Deleted", "Success", ""),
    ] {
        assert_eq!(update_first(&gateway, update), result, "{update}");
        assert_eq!(of_first(&gateway, "RunStatus"), status, "{update}");
    }
}

#[test]
fn find_gives_the_newest_matches_first() {
    let gateway = gateway();
    for name in ["QUICK", "QUICK", "SLOW", "QUICK"] {
        schedule(&gateway, name, "");
    }

    let conditions = "<RunStatus>Error</RunStatus><ProcessRequestCount>2</ProcessRequestCount>";
    let reply = call(&gateway, "FINDREQUESTS", "FindRequests", conditions).text();
    assert_eq!(
        texts(&reply, "ProcessRequestItem/ProcessInstance"),
        ["4", "2"]
    );
}

#[test]
fn an_unknown_process_is_explained_with_its_near_miss() {
    let said = schedule(&gateway(), "Quick", "").refused("handler-error");
    assert_has(&said, &["write QUICK"]);
}

#[test]
fn a_caller_must_name_a_user() {
    let body = envelope("", "<FindRequests/>");
    let reply = gateway().post_to(SOAP, "SOAPAction: PRQ_FINDREQUESTS.v1", body);
    assert_has(&reply.refused("not-authorized"), &["UsernameToken"]);
}
