//! Full syncs, changes, and a message for each save.

use std::fs;

use serde_json::json;

use super::*;

const FULL: &str = "publish --operation SYNC.v1 --record PERSON --full";
const CHANGES: &str = "publish --operation SYNC.v1 --record PERSON --changes -";

fn with_subscriber(subscriber: &Receiver) -> Config {
    config()
        .target("LAKE", &subscriber.url)
        .transactions(&["LAKE SYNC.v1 OA"])
        .set_in("component", named("STAFFER"), "publish", "SYNC.v1")
}

/// For each message, its texts at `path`, joined by spaces.
fn in_each(bodies: &[String], path: &str) -> Vec<String> {
    bodies
        .iter()
        .map(|body| texts(body, path).join(" "))
        .collect()
}

#[test]
fn a_full_sync_is_a_header_chunks_and_a_trailer_even_in_a_partitioned_queue() {
    let subscriber = Receiver::new();
    let queue = named("SYNC")
        .set("partition_by", vec!["EMPLID"])
        .set("ordered", false);
    let gateway = start(&with_subscriber(&subscriber).queue(queue));
    gateway
        .command(&format!("{FULL} --chunk 1B --wait"), "")
        .ok();

    let bodies = subscriber.bodies();
    assert_eq!(
        in_each(&bodies, "Transaction/PSCAMA/MSG_SEQ_FLG"),
        ["H", "", "", "", "T"]
    );
    assert_eq!(
        in_each(&bodies, "Transaction/PERSON/EMPLID"),
        ["", "0007", "0042", "0100", ""]
    );
    let lanes = gateway.api("/api/messages?kind=publication", None);
    assert!(
        lanes["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|item| item["subqueue"] == "")
    );
}

#[test]
fn a_chunk_holds_many_rows_with_their_collections() {
    let subscriber = Receiver::new();
    let gateway = start(&with_subscriber(&subscriber));
    gateway
        .command(&format!("{FULL} --no-header --no-trailer --wait"), "")
        .ok();

    let bodies = subscriber.bodies();
    assert_eq!(in_each(&bodies, "Transaction/PSCAMA/AUDIT_ACTN"), ["A A A"]);
    assert_eq!(in_each(&bodies, "PERSON/PHONE/KIND"), ["HOME WORK"]);
    assert_has(
        &bodies[0],
        &[
            "<SYNC><FieldTypes>",
            "<FTE type=\"NUMBER\"/>",
            "<HIRE_DT></HIRE_DT>",
        ],
    );
}

#[test]
fn changes_are_a_message_each_and_become_the_rows_of_the_space() {
    let subscriber = Receiver::new();
    let gateway = start(&with_subscriber(&subscriber));
    let changed = PEOPLE
        .replace("Ñu,D10,1", ",D10,1.0")
        .replace("0042", "0200");
    gateway
        .command(&format!("{CHANGES} --space t1 --wait"), &changed)
        .ok();

    let bodies = subscriber.bodies();
    assert_eq!(
        in_each(&bodies, "Transaction/PERSON/EMPLID"),
        ["0007", "0042", "0200"]
    );
    assert_eq!(
        in_each(&bodies, "MsgData/Transaction/PSCAMA/AUDIT_ACTN"),
        ["C", "D", "A"]
    );
    assert_eq!(
        in_each(&bodies, "PERSON/PSCAMA/AUDIT_ACTN"),
        ["", "D D", ""]
    );
    assert_has(
        &bodies[0],
        &["<NAME IsChanged=\"Y\"></NAME><DEPTID>D10</DEPTID><FTE>1</FTE>"],
    );
    assert_eq!(
        column(&gateway, "/s/t1", "PERSON", "EMPLID"),
        ["0007", "0100", "0200"]
    );
    assert_eq!(
        column(&gateway, "", "PERSON", "EMPLID"),
        ["0007", "0042", "0100"]
    );
}

#[test]
fn changes_that_cannot_be_published_are_undone() {
    let gateway = start(&config());
    let said = gateway
        .command(CHANGES, "EMPLID,NAME,DEPTID,FTE,HIRE_DT\n")
        .failed();
    assert_has(&said, &["no outbound transaction"]);
    assert_eq!(column(&gateway, "", "PHONE", "KIND"), ["HOME", "WORK"]);
}

#[test]
fn a_file_of_changes_must_have_every_column() {
    let gateway = start(&with_subscriber(&Receiver::new()));
    let said = gateway.command(CHANGES, "EMPLID,NAME\n0007,A\n").err;
    assert_has(&said, &["-, row 1: the column DEPTID is missing"]);
}

#[test]
fn a_save_in_a_collection_has_an_unchanged_parent_and_only_the_changed_row() {
    let subscriber = Receiver::new();
    let gateway = start(&with_subscriber(&subscriber));
    let content = "<EMPLID>0042</EMPLID><PHONE><KIND>WORK</KIND><NUMBER>1</NUMBER></PHONE>";
    staffer(&gateway, "Update", content);

    let body = subscriber.wait_for(1)[0].text();
    let row = "</HIRE_DT><PHONE class=\"R\"><EMPLID>0042</EMPLID><KIND>WORK</KIND>\
               <NUMBER IsChanged=\"Y\">1</NUMBER></PHONE>\
               <PSCAMA class=\"R\"><AUDIT_ACTN>C</AUDIT_ACTN></PSCAMA></PERSON>";
    assert_has(&body, &[row]);
    assert_eq!(texts(&body, "Transaction/PSCAMA/AUDIT_ACTN"), [""]);
}

#[test]
fn a_save_that_changes_nothing_publishes_nothing() {
    let gateway = start(&with_subscriber(&Receiver::new()));
    let reply = staffer(&gateway, "Update", "<EMPLID>0042</EMPLID><FTE>0.50</FTE>");
    assert_eq!(texts(&reply.text(), "notification"), ["1"]);
    assert_eq!(gateway.api("/api/messages", None)["items"], json!([]));
}

#[test]
fn a_save_stands_though_its_subscriber_is_inactive() {
    let config = with_subscriber(&Receiver::new()).set_in("node", named("LAKE"), "active", false);
    assert_eq!(
        staffer(&start(&config), "Create", "<EMPLID>1</EMPLID>").status(),
        200
    );
}

#[test]
fn a_save_whose_message_is_refused_is_undone() {
    let version = named("v1").set("rowset.OTHER.ID", "CHAR");
    let config =
        with_subscriber(&Receiver::new()).operation(named("SYNC").with("version", version));
    let gateway = start(&config);

    let said = staffer(&gateway, "Create", "<EMPLID>1</EMPLID>").refused("handler-error");
    assert_has(&said, &["Nothing was saved"]);
    assert_eq!(column(&gateway, "", "PERSON", "EMPLID").len(), 3);
}

#[test]
fn check_refuses_a_publication_that_nobody_subscribes_to() {
    let config = with_subscriber(&Receiver::new());
    let config = config.set_in("component", named("STAFFER"), "publish", "SYNK.v1");
    assert_has(&check(&config, PEOPLE).failed(), &["Did you mean SYNC.v1?"]);
}

#[test]
fn waiting_fails_with_the_subscribers_error() {
    let subscriber = Receiver::always(Answer::status(400).body("no such department"));
    let gateway = start(&with_subscriber(&subscriber));
    let said = gateway
        .command("publish --operation SYNC.v1 --wait", "")
        .failed();
    assert_has(&said, &["is Error", "no such department"]);
}

#[test]
fn waiting_ends_in_time_and_says_what_holds_the_message() {
    let gateway = start(&with_subscriber(&Receiver::new()));
    gateway.api("/api/pause", json!({ "scope": "node", "name": "LAKE" }));
    assert_has(
        &gateway
            .command(&format!("{FULL} --wait 100ms"), "")
            .failed(),
        &["paused"],
    );
}

#[test]
fn a_failed_message_blocks_only_the_lane_of_its_space() {
    let subscriber = Receiver::replying(|request| {
        Answer::status(if request.text() == "<BAD/>" { 400 } else { 200 })
    });
    let gateway = start(&with_subscriber(&subscriber));
    let line = |space| format!("publish --operation SYNC.v1 --body - --wait --space {space}");

    gateway.command(&line("one"), "<BAD/>").failed();
    gateway.command(&line("two"), "<GOOD/>").ok();
}

#[test]
fn with_a_url_and_a_folder_it_needs_no_gateway() {
    let subscriber = Receiver::new();
    let folder = folder_with(&[("person.csv", PEOPLE.as_bytes())]);
    let said = psigw(
        folder.path(),
        &format!("{FULL} --data . {}", subscriber.url),
        "",
    )
    .ok();

    assert_eq!(said, "delivered 3 messages\n");
    let first = &subscriber.requests()[0];
    assert_eq!(first.header("ExternalOperationName"), Some("SYNC.v1"));
    assert_eq!(first.header("From"), Some("PSFT_HR"));
    assert_eq!(
        fs::read_to_string(folder.path().join("person.csv")).unwrap(),
        PEOPLE
    );
}

#[test]
fn with_a_url_it_posts_the_rows_of_a_running_gateways_space() {
    let subscriber = Receiver::new();
    let gateway = start(&config());
    staffer_in(&gateway, "/s/t1", "Create", "<EMPLID>9</EMPLID>");

    gateway
        .command(&format!("{FULL} --space t1 {}", subscriber.url), "")
        .ok();
    let ids = in_each(&subscriber.bodies(), "Transaction/PERSON/EMPLID");
    assert_eq!(ids, ["", "0007 0042 0100 9", ""]);
}

#[test]
fn with_a_url_it_stops_at_the_first_message_that_fails() {
    let subscriber = Receiver::always(Answer::status(500).body("out of order"));
    let folder = folder_with(&[("person.csv", PEOPLE.as_bytes())]);
    let said = psigw(
        folder.path(),
        &format!("{FULL} --data . {}", subscriber.url),
        "",
    )
    .failed();

    assert_has(&said, &["message 1 was not delivered", "out of order"]);
    assert_eq!(subscriber.requests().len(), 1);
}

#[test]
fn with_a_url_changes_become_the_rows_only_once_they_are_delivered() {
    let (broken, working) = (Receiver::always(Answer::status(500)), Receiver::new());
    let gateway = start(&config());
    let changed = PEOPLE.replace("0100", "0200");
    let publish = |to: &Receiver| gateway.command(&format!("{CHANGES} {}", to.url), &changed);

    publish(&broken).failed();
    assert_eq!(publish(&working).ok(), "delivered 2 messages\n");
    assert_eq!(
        column(&gateway, "", "PERSON", "EMPLID"),
        ["0007", "0042", "0200"]
    );
}

#[test]
fn the_api_takes_no_url() {
    let request = json!({ "operation": "SYNC.v1", "full": {}, "url": "http://127.0.0.1:9/" });
    let line = "POST /api/records/PERSON/publish";
    let reply = start(&config()).ask_admin(line, "", request.to_string());
    assert_eq!(reply.status(), 400);
    assert_has(&reply.text(), &["unknown key"]);
}

#[test]
fn a_file_of_changes_is_charged_to_the_memory() {
    let gateway = start(&with_subscriber(&Receiver::new()).set("limits.memory", "4MiB"));
    let rows: String = (0..20_000).map(|id| format!("{id}\n")).collect();
    let request = json!({ "operation": "SYNC.v1", "changes": format!("{PEOPLE}{rows}") });

    let reply = gateway.ask_admin("POST /api/records/PERSON/publish", "", request.to_string());
    assert_eq!(reply.status(), 413);
}
