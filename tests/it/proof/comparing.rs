//! `psigw compare`.

use serde_json::{Value, json};

use super::*;

const SAVED: &str = "POST https://elsewhere.invalid/proxy/PSIGW/HttpListeningConnector HTTP/1.1\n\
    Host: elsewhere.invalid\nFrom: PAY\nOperationName: ASK.v1\nContent-Length: 999\n\n<a/>";

fn answering(body: &str) -> Answer {
    Answer::status(200)
        .header("Content-Type", "text/xml;charset=utf-8")
        .header("TransactionID", "1")
        .header("X-Oracle-DMS-ECID", "2")
        .body(body)
}

fn compare(upstream: &Receiver, stub: Table, saved: &str, flags: &str) -> Output {
    let config = catalog().stub(stub).to_string();
    let folder = folder_with(&[
        ("psigw.toml", config.as_bytes()),
        ("a.http", saved.as_bytes()),
    ]);
    let line = format!(
        "compare --upstream {} --config psigw.toml a.http{flags}",
        address(upstream)
    );
    psigw(folder.path(), &line, "")
}

/// Each as "aspect: the gateway's, psigw's".
fn differences(answer: Answer, body: &str, flags: &str) -> Vec<String> {
    let stub = for_operation("ASK").set("body", body);
    let output = compare(
        &Receiver::always(answer),
        stub,
        SAVED,
        &format!(" --json{flags}"),
    );

    let listed: Value = serde_json::from_str(&output.out).unwrap();
    let all = listed[0]["differences"].as_array().unwrap();
    assert_eq!(output.code, i32::from(!all.is_empty()));
    let text = |it: &Value| format!("{}: {}, {}", it["aspect"], it["gateway"], it["psigw"]);
    all.iter().map(|it| text(it).replace('"', "")).collect()
}

#[test]
fn replies_that_differ_only_in_ids_times_and_data_are_alike() {
    let theirs = answering("<p:R xmlns:p='u'>\n<p:ROW at='9:00'>1</p:ROW><p:ROW at='9:01'/></p:R>");
    assert_eq!(
        differences(theirs, "<R xmlns='u'><ROW at='x'>7</ROW></R>", ""),
        [""; 0]
    );
}

#[test]
fn the_outermost_element_that_differs_is_named() {
    let theirs = answering("<R><A><B/></A><C xmlns='u'/></R>");
    assert_eq!(
        differences(theirs, "<R><C/><D/></R>", ""),
        [
            "body /R/A: present, absent",
            "body /R/C: in u, present",
            "body /R/D: absent, present"
        ]
    );
}

#[test]
fn another_order_of_elements_differs() {
    assert_eq!(
        differences(answering("<R><A/><B/></R>"), "<R><B/><A/></R>", ""),
        ["body, what comes first: /R/A, /R/B"]
    );
}

#[test]
fn a_json_field_of_another_type_differs_and_a_null_does_not() {
    let theirs = answering(&json!({ "rows": [{ "id": 1, "name": null }] }).to_string());
    assert_eq!(
        differences(theirs, r#"{"rows": [{"name": "A", "id": "1"}]}"#, ""),
        ["body /$/rows[]/id: a number, a string"]
    );
}

#[test]
fn ignored_headers_and_elements_are_left_out() {
    let theirs = || answering("<R><A/></R>").header("X-Site", "7");

    assert_eq!(
        differences(theirs(), "<R><A/></R>", ""),
        ["header x-site: 7, absent"]
    );
    assert_eq!(differences(theirs(), "<R/>", " --ignore x-site,a"), [""; 0]);
}

#[test]
fn another_status_and_error_number_are_shown_with_both_texts() {
    let error = "<IBResponse type='error'><StatusCode>20</StatusCode><MessageSet>91</MessageSet>\
        <MessageID>50</MessageID><DefaultMessage>No rows.</DefaultMessage></IBResponse>";
    let upstream = Receiver::always(Answer::status(500).body(error));
    let stub = for_operation("ASK")
        .set("error", "handler-error")
        .set("body", "Oh.");

    let output = compare(&upstream, stub, SAVED, "").failed();

    assert_has(
        &output,
        &[
            "status\n    gateway: 500\n    psigw:   200",
            "error\n    gateway: 91,50\n    psigw:   158,10001",
            "The gateway said: No rows.",
            "1 of 1 request got different replies.",
        ],
    );
}

#[test]
fn a_saved_request_goes_to_the_upstream_whatever_host_it_names() {
    let upstream = Receiver::always(answering("<R/>"));

    compare(
        &upstream,
        for_operation("ASK").set("body", "<R/>"),
        SAVED,
        "",
    )
    .ok();

    let sent = &upstream.requests()[0];
    assert!(sent.head.starts_with(&format!("POST {HTTP} ")) && !sent.head.contains("elsewhere"));
    assert_eq!(sent.text(), "<a/>");
}

#[test]
fn nothing_is_sent_if_any_file_is_unfit() {
    let upstream = Receiver::new();

    let output = compare(
        &upstream,
        for_operation("ASK"),
        SAVED,
        " psigw.toml absent.http",
    )
    .failed();

    assert_has(&output, &["cannot read absent.http"]);
    assert!(upstream.requests().is_empty());
}
