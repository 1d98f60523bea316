//! `when` on an outbound routing.

use super::*;

const ALL_CONTRACTS: &str = "SELECT SUBNODE FROM PSAPMSGPUBCON \
                             UNION ALL SELECT ACTIONNAME FROM PSAPMSGSUBCON";

#[test]
fn only_the_routings_whose_conditions_hold_get_contracts() {
    let receiver = Receiver::new();
    let gateway = Hub::of(hub_config(&[("A", &receiver.url), ("B", &receiver.url)]))
        .outbound("when.xpath", "/yes")
        .start();

    deliver(&gateway, "<no/>");
    assert_eq!(gateway.sql(ALL_CONTRACTS), ["B"]);

    gateway.post(JOB, "<yes/>").accepted();
    gateway.wait_for_rows(STATUSES, &["DONE"; 3]);
}

#[test]
fn a_message_that_all_turn_away_is_done_with_no_contract() {
    let gateway = Hub::to(&Receiver::new())
        .outbound("when.xpath", "/yes")
        .start();

    gateway.post(JOB, "<no/>").accepted();

    gateway.wait_for_rows("SELECT STATUSSTRING FROM PSAPMSGPUBHDR", &["DONE"]);
    assert_eq!(gateway.sql(ALL_CONTRACTS), [""; 0]);
    gateway.assert_books_balance();
}

#[test]
fn a_message_with_no_contract_is_archived() {
    let gateway = Hub::to(&Receiver::new())
        .outbound("when.xpath", "/yes")
        .start();
    let id = gateway.post(JOB, "<no/>").accepted();

    gateway.monitor("archive").ok();

    assert_eq!(gateway.sql("SELECT COUNT(*) FROM PSAPMSGPUBHDR"), ["0"]);
    assert_has(&why(&gateway, &id), &["the XPath /yes is false"]);
}

#[test]
fn a_message_need_be_xml_only_if_peoplesoft_takes_it() {
    let gateway = Hub::to(&Receiver::new())
        .node("kind", "peoplesoft")
        .outbound("when.headers.X-Kind", "person")
        .start();

    gateway.post(JOB, "plain words").accepted();

    let wanted = format!("{JOB} | X-Kind: person");
    gateway.post(&wanted, "plain words").refused("bad-xml");
}

#[test]
fn conditions_read_json_and_the_sender() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver)
        .outbound("when.json.active", true)
        .outbound("when.node", "SRC")
        .start();

    gateway.post(JOB, r#"{"active": false}"#).accepted();
    deliver(&gateway, r#"{"active": true}"#);

    assert_eq!(receiver.bodies(), [r#"{"active": true}"#]);
}

#[test]
fn a_compressed_body_is_judged_by_its_text() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver).outbound("when.xpath", "/yes").start();

    let headers = format!("{JOB} | Content-Encoding: base64(deflate)");
    gateway.post(&headers, packed("<yes/>")).accepted();

    assert_eq!(receiver.wait_for(1)[0].text(), "<yes/>");
}

#[test]
fn a_header_that_fails_a_condition_is_not_stored() {
    let gateway = Hub::to(&Receiver::new())
        .outbound("when.headers.X-Key", "right-key")
        .start();

    let headers = format!("{JOB} | X-Key: wrong-key");
    let id = gateway.post(&headers, "<a/>").accepted();

    assert_has(&why(&gateway, &id), &["the header X-Key"]);
    let row = gateway.sql("SELECT * FROM PSAPMSGPUBHDR").remove(0);
    assert!(!row.contains("-key"), "{row}");
}

#[test]
fn a_body_too_large_to_judge_is_refused_and_not_turned_away() {
    let gateway = Hub::to(&Receiver::new())
        .setting("limits.memory", "2MiB")
        .outbound("when.xpath", "/yes")
        .start();

    let body = format!("<yes>{}</yes>", "<a/>".repeat(20_000));

    assert_has(
        &gateway.post(JOB, body).refused("too-large"),
        &["limits.memory"],
    );
}

#[test]
fn segments_that_come_one_by_one_are_judged_together() {
    let receiver = Receiver::new();
    let gateway = Hub::to(&receiver).outbound("when.xpath", "/yes").start();
    let send = |key: &str, bodies: [&str; 2]| {
        let ids = [1, 2].map(|number| {
            let headers = format!(
                "{JOB} | ExternalMessageID: {key} | DataChunk: {number} | DataChunkCount: 2"
            );
            gateway.post(&headers, bodies[number - 1]).accepted()
        });
        wait_until(&gateway, &ids[0], "DONE");
        why(&gateway, &ids[0])
    };

    assert_has(&send("1", ["<no/>", "<no/>"]), &["the XPath /yes is false"]);
    send("2", ["<no/>", "<yes/>"]);

    assert_eq!(receiver.bodies(), ["<no/>", "<yes/>"]);
}

#[test]
fn a_published_message_meets_the_conditions_too() {
    let gateway = Hub::to(&Receiver::new())
        .outbound("when.xpath", "/yes")
        .start();
    let publish = |body| {
        let request = serde_json::json!({ "operation": "JOB.v1", "body": body });
        gateway.api("/api/publish", request)["targets"].to_string()
    };

    assert_eq!([publish("<no/>"), publish("<yes/>")], ["[]", "[\"A\"]"]);
}

#[test]
fn a_body_too_deep_to_judge_is_refused_and_not_turned_away() {
    let gateway = Hub::to(&Receiver::new())
        .outbound("when.json.active", true)
        .start();

    let deep = "[".repeat(127) + &"]".repeat(127);
    let body = format!(r#"{{"active": true, "more": {deep}}}"#);

    assert_has(
        &gateway.post(JOB, body).refused("too-large"),
        &["127 levels"],
    );
}
