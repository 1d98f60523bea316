//! `psigw transform`, `explain`, `why`, and what the web monitor is given.

use serde_json::json;

use super::*;

const PEOPLE: &str = "<M><P>1</P><P>2</P><P>3</P></M>";
/// It filters out the second person.
const BADGE: &str = r#"{% if xpath('/P') != '2' %}{"id": {{ xpath('/P') }}}{% endif %}"#;

fn badges(receiver: &Receiver) -> Hub {
    Hub::to(receiver)
        .outbound("split", "//P")
        .step("t.json.jinja", BADGE)
        .outbound("request.method", "PUT")
        .outbound("request.path", "people/{{ xpath('/P') }}")
        .outbound("request.headers.X-Api-Key", "hidden")
}

#[test]
fn transform_prints_each_body_and_sends_nothing() {
    let receiver = Receiver::new();

    let output = badges(&receiver).transform(PEOPLE);

    assert_has(
        &output.err,
        &[
            "PUT people/3",
            "x-api-key: ***",
            "Of its 3 pieces, 1 was not sent",
        ],
    );
    assert_eq!(output.ok(), "{\"id\": 1}\n{\"id\": 3}\n");
    assert_eq!(receiver.requests().len(), 0);
}

#[test]
fn transform_says_that_a_condition_turns_the_body_away() {
    let output = Hub::to_folder()
        .outbound("when.xpath", "/yes")
        .transform("<no/>");

    assert_has(&output.err, &["the XPath /yes is false"]);
    assert_eq!(output.ok(), "");
}

#[test]
fn transform_shows_an_inbound_routing_and_a_response() {
    let folder = Hub::to_folder()
        .change(|config| config.transactions(&["SRC JOB.v1 IS"]))
        .inbound("transform", vec![command(&["tr", "a", "b"])])
        .routing(
            "SRC JOB.v1 IS",
            "response_transform",
            vec![command(&["tr", "a", "c"])],
        )
        .folder();
    let line = "transform --config psigw.toml --node SRC --operation JOB";

    assert_eq!(psigw(folder.path(), line, "<a/>").ok(), "<b/>\n");
    let response = format!("{line} --response");
    assert_eq!(psigw(folder.path(), &response, "<a/>").ok(), "<c/>\n");
}

#[test]
fn transform_names_the_transactions_that_a_node_has() {
    let line = "transform --config psigw.toml --node A --operation JBO";

    let output = psigw(Hub::to_folder().folder().path(), line, "");

    assert_has(&output.failed(), &["JOB.v1 (OA)"]);
}

#[test]
fn explain_says_which_routing_turns_a_body_away() {
    let hub = Hub::to_folder().outbound("when.xpath", "/yes");
    let folder = hub.file("no.xml", "<no/>").folder();

    let line = "explain --config psigw.toml --from SRC --operation JOB.v1 no.xml";
    let output = psigw(folder.path(), line, "").ok();

    assert_has(&output, &["to A filtered it out"]);
    assert!(!output.contains("routed to"), "{output}");
}

on_both_stores!(why_says_what_was_filtered_out_and_by_what);
fn why_says_what_was_filtered_out_and_by_what(store: Store) {
    let receiver = Receiver::new();
    let gateway = badges(&receiver)
        .change(|config| {
            config
                .target("B", &receiver.url)
                .transactions(&["B JOB.v1 OA"])
        })
        .routing("B JOB.v1 OA", "when.xpath", "//COMPANY = 'UNI'")
        .start_with(store, "exec psigw");

    let id = deliver(&gateway, PEOPLE);

    assert_has(
        &why(&gateway, &id),
        &[
            "Of its 3 pieces, 1 was not sent",
            "t.json.jinja gave nothing",
            "to B filtered it out: the XPath //COMPANY = 'UNI' is false",
        ],
    );
    let message = gateway.api(&format!("/api/messages/{id}"), None);
    assert_eq!(message["turned_away"][0]["node"], "B");
    assert_eq!(message["contracts"][0]["errors"], json!([]));
    assert!(message["contracts"][0]["filtered"].is_string());
}

#[test]
fn the_api_previews_what_a_contract_sends() {
    let receiver = Receiver::new();
    let gateway = badges(&receiver).start();
    let contract = gateway.contract(&deliver(&gateway, PEOPLE), "A");

    let preview = gateway.api(&format!("/api/messages/{contract}/preview"), None);

    assert_eq!(preview["requests"][1]["address"], "PUT people/3");
    assert_eq!(preview["requests"][1]["body"]["text"], "{\"id\": 3}");
    assert!(!preview.to_string().contains("hidden"), "{preview}");
    assert_eq!(receiver.requests().len(), 2);
}

#[test]
fn a_preview_shows_the_pieces_before_a_failure_and_the_failure() {
    let gateway = Hub::to_folder()
        .outbound("split", "/M/*")
        .outbound("transform", vec![command(&["cat"])])
        .start();
    let id = gateway
        .post(JOB, "<M><P/><Error>no dept</Error></M>")
        .accepted();

    let contract = gateway.contract(&id, "A");
    let preview = gateway.api(&format!("/api/messages/{contract}/preview"), None);

    assert_eq!(preview["requests"][0]["body"]["text"], "<P/>");
    assert_has(preview["error"].as_str().unwrap(), &["Piece 2", "no dept"]);
}

#[test]
fn a_read_only_token_gets_no_preview() {
    let gateway = badges(&Receiver::new())
        .setting("admin.token", "all")
        .setting("admin.read_token", "look")
        .start();
    let contract = gateway.contract(&deliver(&gateway, PEOPLE), "A");

    let line = format!("GET /api/messages/{contract}/preview");
    let reply = gateway.ask_admin(&line, "Authorization: Bearer look", "");

    assert_eq!(reply.status(), 403);
}

#[test]
fn transform_makes_up_a_body_if_it_is_given_none() {
    let version = vec![named("v1").set("rowset.PERSON.EMPLID", "CHAR")];
    let hub = Hub::to_folder()
        .change(|config| config.set_in("operation", named("JOB"), "version", version))
        .outbound("split", "//Transaction/PERSON");

    assert_has(&hub.transform("").ok(), &["<PERSON", "<EMPLID"]);
}

#[test]
fn transform_needs_no_secrets() {
    let oauth2 = Table::default()
        .set("token_url", "http://127.0.0.1:9/token")
        .set("client_id", "hub")
        .set("client_secret_env", "NOT_SET");
    let config = hub_config(&[("A", "http://127.0.0.1:9/")])
        .set_in("node", named("SRC"), "password_env", "NOT_SET")
        .set_in("node", named("A"), "oauth2", oauth2)
        .set("admin.token_env", "NOT_SET")
        .set("admin.read_token", "read");
    let folder = folder_with(&[("psigw.toml", config.to_string().as_bytes())]);

    let line = "transform --config psigw.toml --node A --operation JOB.v1";
    assert_eq!(psigw(folder.path(), line, "<a/>").ok(), "<a/>\n");
}

#[test]
fn show_says_that_a_contract_was_filtered() {
    let receiver = Receiver::new();
    let gateway = badges(&receiver).start();
    let id = deliver(&gateway, PEOPLE);

    let shown = gateway.monitor(&format!("show {id}")).ok();

    assert_has(
        &shown,
        &["Done, filtered", "Of its 3 pieces, 1 was not sent"],
    );
}
