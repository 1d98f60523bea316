//! A site's own numbers, texts and statuses, and those that a test chooses.

use super::*;

const UNKNOWN_NODE: &str = "[refusal.unknown-node]
    number = '158,497'
    text = 'Unknown node {node}, for {operation}.'
    parameters = ['{node}']
    soap_status = 200
    soap.number = '158,498'";
const STRANGER: &str = "From: WHO | OperationName: ASK.v1";

fn token(user: &str, password: &str) -> String {
    format!(
        "<Security><UsernameToken><Username>{user}</Username>{password}</UsernameToken></Security>"
    )
}

fn failing(reason: &str) -> Table {
    for_operation("ASK").set("error", reason)
}

fn mistake_in(profile: &str) -> String {
    let config = catalog().set("gateway.profile", "site.toml").to_string();
    let files = [
        ("psigw.toml", config.as_bytes()),
        ("site.toml", profile.as_bytes()),
    ];
    psigw(folder_with(&files).path(), "check --config psigw.toml", "").failed()
}

#[test]
fn a_profile_gives_the_number_the_text_and_the_parameters() {
    let reply = site(catalog(), UNKNOWN_NODE).post(STRANGER, "<a/>");

    reply.refused("unknown-node");
    let error = "<MessageSet>158</MessageSet><MessageID>497</MessageID><DefaultMessage>\
        <![CDATA[Unknown node WHO, for ASK.v1. (158,497)]]></DefaultMessage>\
        <MessageParameters><Parameter><![CDATA[WHO]]></Parameter></MessageParameters>";
    assert_has(&reply.text(), &[error]);
}

#[test]
fn a_connectors_own_keys_come_first() {
    let gateway = site(catalog(), UNKNOWN_NODE);

    let reply = gateway.post_to(SOAP, STRANGER, envelope("", "<a/>"));

    assert_eq!(reply.status(), 200);
    assert_has(&reply.text(), &["Unknown node WHO, for ASK.v1. (158,498)"]);
}

#[test]
fn a_senders_text_stays_text_in_a_profiles() {
    let gateway = site(catalog(), "refusal.no-transaction.text = 'No {operation}.'");

    let reply = gateway.request(&format!("GET {REST}/%3Cb%3E%7Bnode%7D.v1/"), "", "");

    assert_has(&reply.text(), &["<BODY>No &lt;b&gt;{node}.v1.</BODY>"]);
}

#[test]
fn a_rest_error_in_a_200_is_still_an_error_to_send() {
    let gateway = site(catalog(), "refusal.no-transaction.rest_status = 200");

    let reply = gateway.request(&format!("GET {REST}/PSFT_HR/ABSENT.v1/list"), "", "");
    let line = format!(
        "send {} --connector rest --operation ABSENT.v1",
        gateway.url()
    );

    assert_eq!(reply.status(), 200);
    assert_has(
        &psigw(gateway.folder(), &line, "").failed(),
        &["refused as no-transaction"],
    );
}

#[test]
fn the_three_faults_of_a_user_can_each_have_a_number() {
    let profile = "[refusal]\nbad-user.number = '158,1'\nno-user-password.number = '158,535'";
    let gateway = site(catalog(), profile);

    for (token, ending) in [
        (
            token("ANN", "<Password>wrong</Password>"),
            "failed. (158,1)",
        ),
        (token("ANN", ""), "failed. (158,535)"),
        (token("BOB", ""), "database. (158,55)"),
    ] {
        assert_has(&ask_by_soap(&gateway, &token).text(), &[ending]);
    }
}

#[test]
fn a_handlers_words_can_be_quoted() {
    let config = catalog().stub(failing("handler-error").set("body", "No key."));
    let gateway = site(config, "refusal.handler-error.text = 'Fehler: {detail}'");

    assert_has(
        &gateway.post(ASK, "<a/>").text(),
        &["Fehler: No key. (158,10001)"],
    );
}

#[test]
fn a_changed_profile_is_reloaded() {
    let gateway = site(catalog(), "");

    std::fs::write(gateway.folder().join("site.toml"), UNKNOWN_NODE).unwrap();

    wait_for("the profile is read again", || {
        gateway.post(STRANGER, "<a/>").text().contains("(158,497)")
    });
}

#[test]
fn a_mistake_in_a_profile_is_named_with_its_line() {
    for (line, words) in [
        ("unknown-nod.number = '1,2'", "Did you mean unknown-node?"),
        ("busy.number = '497'", "Write it like \"158,505\""),
        ("busy.text = 'No {nod}.'", "{nod} is not a placeholder"),
        ("busy.rest_status = 101", "from 200 to 599"),
        ("busy.sop.text = ''", "Did you mean soap?"),
    ] {
        assert_has(
            &mistake_in(&format!("[refusal]\n{line}")),
            &["site.toml:2: ", words],
        );
    }
}

#[test]
fn the_kept_config_loads() {
    let folder = repository("tests/fixtures/proof");
    psigw(&folder, "check --config every-key.toml", "").ok();
}

#[test]
fn a_stubs_number_wins_over_the_profiles() {
    let stub = failing("handler-error")
        .set("body", "No key.")
        .set("number", "158,16017");
    let gateway = site(catalog().stub(stub), "refusal.handler-error.number = '1,2'");

    let reply = ask_by_soap(&gateway, "").text();

    assert_has(&reply, &["<MessageID>16017<", "[No key. (158,16017)]]"]);
}

#[test]
fn a_number_that_ends_a_stubs_text_is_its_number_once() {
    let stub = failing("handler-error").set("body", "No key. (158,16017)");
    let gateway = Gateway::start(&catalog().stub(stub), Store::None);

    let reply = ask_by_soap(&gateway, "").text();

    assert_has(
        &reply,
        &[
            "<MessageID>16017<",
            "[No key. (158,16017)]]></DefaultMessage>",
        ],
    );
}

#[test]
fn a_fault_can_stage_a_default_user_who_is_not_defined() {
    let gateway = Gateway::start(&catalog(), Store::None);

    gateway
        .command("fault --error bad-user --number 158,55", "")
        .ok();

    let reply = ask_by_soap(&gateway, "").text();
    assert_has(&reply, &["UserName not defined in database. (158,55)"]);
}

#[test]
fn a_failed_subscription_keeps_its_stubs_number() {
    let stub = for_operation("PERSON")
        .set("error", "handler-error")
        .set("number", "20000,7");
    let gateway = Gateway::start(&payroll_config().stub(stub), Store::Sqlite);

    gateway.post(PAY, "<a/>").accepted();

    gateway.wait_for_rows(
        "SELECT MESSAGE_SET_NBR, MESSAGE_NBR FROM PSIBERR",
        &["20000|7"],
    );
}

#[test]
fn a_number_with_no_error_is_refused() {
    let gateway = Gateway::start(&catalog(), Store::None);

    let reply = gateway.ask_admin(
        "POST /api/stubs",
        "",
        r#"{"operation": "ASK", "number": "1,2"}"#,
    );

    assert_has(&reply.text(), &["a number belongs to an error"]);
}
