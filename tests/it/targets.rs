//! Routing, and what reaches a target or a handler.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use crate::rig::*;

const ENVELOPE: &str =
    "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Body><a/><b/></Body></Envelope>";
const ASK: &str = "From: SRC | OperationName: ASK";

fn hub_to(receiver: &Receiver) -> Config {
    hub_config(&[("A", &receiver.url)])
}

fn hub_to_folder() -> Config {
    hub_config(&[])
        .node(named("DISK").set("folder", "out"))
        .transactions(&["DISK JOB.v1 OA"])
}

fn hub_with_handler(name: &str, url: &str) -> Config {
    Config::new()
        .node(named("SRC"))
        .transactions(&["SRC JOB.v1 IA"])
        .operation(named("JOB").handler(name, url))
}

/// A gateway that forwards SRC's calls of ASK to `url`.
fn forwarding_to(url: &str) -> Gateway {
    let config = Config::new()
        .set("delivery.timeout", "2s")
        .set("limits.body", "100KiB")
        .node(named("SRC"))
        .target("A", url)
        .transactions(&["SRC ASK.v1 IS", "A ASK.v1 OS"]);
    Gateway::start(&config, Store::None)
}

/// Sends only the second of three segments, and releases the message as it is.
fn release_a_lone_segment(gateway: &Gateway) -> String {
    let headers = format!("{JOB} | ExternalMessageID: k | DataChunk: 2 | DataChunkCount: 3");
    let id = gateway.post(&headers, "<two/>").accepted();
    gateway.monitor(&format!("release {id}")).ok();
    id
}

#[test]
fn any_text_passes_between_external_systems_unchanged() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_to(&receiver), Store::Memory);
    let cases: [(&str, Vec<u8>); 6] = [
        ("text/csv; charset=ISO-8859-1", b"Mu\xF1oz;1\r\n".into()),
        ("text/plain", utf16("wide")),
        ("text/xml", "\u{FEFF}<!DOCTYPE a><a>&".into()),
        ("text/plain", packed("the sender's business").into()),
        ("text/xml", ENVELOPE.into()),
        ("application/json", Vec::new()),
    ];

    for (media_type, body) in &cases {
        gateway
            .post(&format!("{JOB} | Content-Type: {media_type}"), body)
            .accepted();
    }

    for (request, (media_type, body)) in receiver.wait_for(6).iter().zip(&cases) {
        assert_eq!(request.header("Content-Type"), Some(*media_type));
        assert_eq!(&request.body, body);
    }
}

#[test]
fn a_target_gets_peoplesofts_headers_and_its_own() {
    let receiver = Receiver::new();
    let config = hub_to(&receiver)
        .set_in("node", named("A"), "headers.X-Key", "k")
        .set_in("node", named("A"), "basic.user", "u")
        .set_in("node", named("A"), "basic.password", "p");
    let gateway = Gateway::start(&config, Store::Memory);

    let id = gateway.post(JOB, "<a/>").accepted();

    let lines = [
        "ExternalOperationName: JOB.v1",
        "OperationType: async",
        "From: PSFT_HR",
        "To: A",
        "NonRepudiation: N",
        "X-Key: k",
        "Authorization: Basic dTpw",
        "Content-Length: 4",
        "User-Agent: psigw/",
        "Accept-Encoding: identity",
        &format!("TransactionID: {id}"),
        "+0000\r\n",
    ];
    assert_has(&receiver.wait_for(1)[0].head, &lines);
}

#[test]
fn a_message_goes_where_its_sender_says_or_else_everywhere_that_it_has_not_been() {
    let a = Receiver::new();
    let b = Receiver::new();
    let config = hub_config(&[("A", &a.url), ("B", &b.url)]).transactions(&["A JOB.v1 IA"]);
    let gateway = Gateway::start(&config, Store::Sqlite);

    let cases = [
        ("To: PSFT_HR", "both"),
        ("To: A | FinalDestination: B", "only B"),
        ("VisitedNodes: B", "only A"),
    ];
    for (headers, body) in cases {
        gateway.post(&format!("{JOB} | {headers}"), body).accepted();
    }
    gateway
        .post("From: A | OperationName: JOB", "not back to A")
        .accepted();

    gateway.wait_for_rows(CONTRACTS, &["DONE"; 5]);
    assert_eq!(a.bodies(), ["both", "only A"]);
    assert_eq!(b.bodies(), ["both", "only B", "not back to A"]);
}

#[test]
fn a_destination_that_cannot_take_the_message_is_refused() {
    let config = hub_to(&Receiver::new()).transactions(&["A JOB.v1 IA"]);
    let gateway = Gateway::start(&config, Store::Memory);
    let send_to = |node| gateway.post(&format!("From: A | OperationName: JOB | To: {node}"), "x");

    send_to("A").refused("loop");
    assert_has(
        &send_to("SRC").refused("wrong-destination"),
        &["no active outbound transaction"],
    );
}

#[test]
fn a_peoplesoft_node_gets_a_packed_mime_document_of_sound_xml() {
    let receiver = Receiver::new();
    let config = hub_to(&receiver)
        .set_in("node", named("A"), "kind", "peoplesoft")
        .set_in("node", named("A"), "password", "pw");
    let gateway = Gateway::start(&config, Store::Memory);

    gateway.post(JOB, "not XML").refused("bad-xml");
    gateway.post(JOB, packed("<a>é</a>")).accepted();

    let document = receiver.wait_for(1)[0].text();
    let body = packed("<a>é</a>");
    let parts = [
        "Content-ID: PeopleSoft-Internal-Mime-Message",
        "<NodePassword>pw</NodePassword>",
        "<VisitedNodes>SRC|PSFT_HR<",
        body.trim(),
    ];
    assert_has(&document, &parts);
    assert_valid(
        "IBInfo.xsd",
        document
            .lines()
            .find(|line| line.contains("<IBInfo>"))
            .unwrap(),
    );
}

#[test]
fn a_packed_body_is_unpacked_for_an_external_system() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_to(&receiver), Store::Memory);

    let info = "<MessageName>JOB</MessageName><From><RequestingNode>SRC</RequestingNode></From>";
    gateway
        .post_to(PEOPLESOFT, "", mime(info, &["<a>é</a>"]))
        .accepted();

    let request = &receiver.wait_for(1)[0];
    assert_eq!(request.text(), "<a>é</a>");
    assert_eq!(
        request.header("Content-Type"),
        Some("text/xml; charset=UTF-8")
    );
}

#[test]
fn a_backup_takes_over_from_a_url_that_cannot_be_reached() {
    let backup = Receiver::new();
    let config = hub_config(&[("A", &format!("http://127.0.0.1:{}/", free_port()))]).set_in(
        "node",
        named("A"),
        "backup_urls",
        vec![backup.url.as_str()],
    );
    let gateway = Gateway::start(&config, Store::Memory);

    gateway.post(JOB, "<a/>").accepted();

    assert_eq!(backup.wait_for(1)[0].text(), "<a/>");
}

#[test]
fn a_target_that_never_ends_its_handshake_is_unreachable() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let backup = Receiver::new();
    let config = hub_config(&[("A", &format!("https://{}/", silent.local_addr().unwrap()))])
        .set("delivery.timeout", "3s")
        .set_in("node", named("A"), "backup_urls", vec![backup.url.as_str()]);
    let gateway = Gateway::start(&config, Store::Sqlite);

    gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows(
        "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON",
        &["DONE|0"],
    );
    assert_eq!(backup.bodies(), ["<a/>"]);
}

#[test]
fn a_reply_with_a_folded_header_is_read() {
    let receiver = Receiver::always(Answer::status(200).header("X-Long", "a\r\n b"));
    let gateway = Gateway::start(&hub_to(&receiver), Store::Sqlite);

    gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows(
        "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON",
        &["DONE|0"],
    );
}

#[test]
fn a_folder_gets_a_file_that_only_its_owner_can_read() {
    let gateway = Gateway::start(&hub_to_folder(), Store::Sqlite);

    let id = gateway.post(JOB, "<a>é</a>").accepted();

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
    let path = gateway.folder().join(format!("out/JOB.v1.{id}.xml"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "<a>é</a>");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_setgid_folder_lets_its_group_read() {
    let shell = "umask 022; mkdir out; chmod g+s out; exec psigw";
    let gateway = Gateway::with(&hub_to_folder(), Store::Sqlite, &[], shell);

    let id = gateway.post(JOB, "<a/>").accepted();

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
    let path = gateway.folder().join(format!("out/JOB.v1.{id}.xml"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_handler_gets_the_query_the_cookies_and_the_real_sender() {
    let handler = Receiver::new();
    let gateway = Gateway::start(&hub_with_handler("APPLY", &handler.url), Store::Memory);

    let url = format!("{HTTP}?term=a%26b&From=SRC&Password=x");
    gateway
        .post_to(&url, &format!("{JOB} | Cookie: k=v | Cookie: l=w"), "<a/>")
        .accepted();

    let lines = [
        "POST /in?term=a%26b HTTP",
        "Cookie: k=v; l=w\r\n",
        "From: SRC",
    ];
    assert_has(&handler.wait_for(1)[0].head, &lines);
}

#[test]
fn each_handler_has_its_own_contract_and_its_own_error() {
    let audit = Receiver::new();
    let apply = Receiver::always(Answer::status(422).body("row 3 is wrong"));
    let operation = named("JOB")
        .handler("AUDIT", &audit.url)
        .handler("APPLY", &apply.url);
    let config = Config::new()
        .node(named("SRC"))
        .transactions(&["SRC JOB.v1 IA"])
        .operation(operation);
    let gateway = Gateway::start(&config, Store::Sqlite);

    let id = gateway.post(JOB, "<a/>").accepted();

    let contracts = "SELECT ACTIONNAME, STATUSSTRING FROM PSAPMSGSUBCON ORDER BY 1";
    gateway.wait_for_rows(contracts, &["APPLY|ERROR", "AUDIT|DONE"]);
    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["row 3 is wrong", "Edit the body"],
    );
}

#[test]
fn a_handler_may_have_a_name_that_the_tables_use() {
    for name in ["NONE", "STUB"] {
        let handler = Receiver::new();
        let config = hub_with_handler(name, &handler.url).stub(for_operation("JOB"));
        let gateway = Gateway::start(&config, Store::Sqlite);

        gateway.post(JOB, "<a/>").accepted();

        gateway.wait_for_rows("SELECT DISTINCT STATUSSTRING FROM PSAPMSGSUBCON", &["DONE"]);
        assert_eq!(handler.bodies(), ["<a/>"], "{name}");
    }
}

#[test]
fn a_routing_may_have_the_name_of_an_asynchronous_reply() {
    let receiver = Receiver::new();
    let outbound = transaction("A JOB.v1 OA")
        .set("routing", "ASYNC_REPLY")
        .set("external_name", "Theirs");
    let config = hub_config(&[])
        .target("A", &receiver.url)
        .transaction(outbound);
    let gateway = Gateway::start(&config, Store::Memory);

    gateway.post(JOB, "<a/>").accepted();

    assert_eq!(
        receiver.wait_for(1)[0].header("ExternalOperationName"),
        Some("Theirs")
    );
}

#[test]
fn a_forwarded_envelope_and_nothing_else_gets_a_soap_action() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_to(&receiver), Store::Memory);

    gateway
        .post("SOAPAction: #JOB.v1#SRC#secret#", ENVELOPE)
        .accepted();
    gateway.post(JOB, "<Envelope/>").accepted();

    let requests = receiver.wait_for(2);
    assert_eq!(requests[0].header("SOAPAction"), Some("\"JOB.v1\""));
    assert_eq!(requests[1].header("SOAPAction"), None);
}

#[test]
fn an_envelope_behind_a_long_comment_gets_a_soap_action() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_to(&receiver), Store::Memory);

    gateway
        .post(JOB, format!("<!--{}-->{ENVELOPE}", " ".repeat(9000)))
        .accepted();

    assert_eq!(
        receiver.wait_for(1)[0].header("SOAPAction"),
        Some("\"JOB.v1\"")
    );
}

#[test]
fn a_call_gets_its_targets_answer() {
    let receiver =
        Receiver::replying(|request| Answer::status(200).body(request.text().to_uppercase()));

    assert_eq!(
        forwarding_to(&receiver.url).post(ASK, "hello").text(),
        "HELLO"
    );
}

#[test]
fn a_compressed_answer_is_unzipped() {
    let answer = Answer::status(200)
        .header("Content-Encoding", "gzip")
        .body(gzip("<ok/>"));
    let receiver = Receiver::always(answer);

    assert_eq!(forwarding_to(&receiver.url).post(ASK, "").text(), "<ok/>");
}

#[test]
fn an_answer_in_latin_1_is_not_labelled_utf_8() {
    let body = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9</a>";
    let receiver = Receiver::always(Answer::status(200).body(body));

    let reply = forwarding_to(&receiver.url).post(ASK, "");

    assert_eq!(reply.body, body);
    assert_eq!(reply.header("Content-Type"), Some("text/xml"));
}

#[test]
fn a_call_with_several_targets_must_name_one() {
    let config = Config::new()
        .node(named("SRC"))
        .target("A", "http://127.0.0.1:9/")
        .target("B", "http://127.0.0.1:9/")
        .transactions(&["SRC ASK.v1 IS", "A ASK.v1 OS", "B ASK.v1 OS"]);
    let gateway = Gateway::start(&config, Store::None);

    assert_has(
        &gateway.post(ASK, "").refused("ambiguous-transaction"),
        &["A, B"],
    );
}

#[test]
fn a_call_quotes_its_targets_error() {
    let answers = [
        (
            Answer::status(404).body("no such employee"),
            "HTTP 404: no such employee",
        ),
        (
            Answer::status(500)
                .header("Content-Encoding", "gzip")
                .body(gzip("it broke")),
            "HTTP 500: it broke",
        ),
        (
            Answer::status(308).header("Location", "https://new.example/in?key=k"),
            "HTTP 308: it has moved to https://new.example/in. ",
        ),
    ];

    for (answer, quoted) in answers {
        let receiver = Receiver::always(answer);
        assert_has(
            &forwarding_to(&receiver.url)
                .post(ASK, "")
                .refused("target-error"),
            &[quoted],
        );
    }
}

#[test]
fn a_call_to_a_target_that_is_gone_gets_peoplesofts_contact_error() {
    let gateway = forwarding_to(&format!("http://127.0.0.1:{}", free_port()));

    assert_has(
        &gateway.post(ASK, "").text(),
        &["<MessageID>10721</MessageID>"],
    );
}

#[test]
fn a_call_to_a_slow_target_times_out() {
    let receiver = Receiver::replying(|_| {
        std::thread::sleep(Duration::from_secs(20));
        Answer::status(200)
    });

    forwarding_to(&receiver.url)
        .post(ASK, "")
        .refused("target-timeout");
}

#[test]
fn an_endless_answer_is_cut_off_at_the_limit() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let gateway = forwarding_to(&format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        Message::read(&mut BufReader::new(&stream)).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while stream.write_all(&[b'x'; 4096]).is_ok() {}
    });

    assert_has(
        &gateway.post(ASK, "").refused("target-error"),
        &["limits.body"],
    );
}

#[test]
fn a_ping_tells_whether_a_node_answers() {
    let receiver = Receiver::new();
    let gone = format!("http://127.0.0.1:{}", free_port());
    let gateway = Gateway::start(
        &hub_config(&[("A", &receiver.url), ("GONE", &gone)]),
        Store::Memory,
    );
    let ping = |node| gateway.api("/api/ping", json!({ "node": node }));

    assert_eq!(ping("A")["ok"], true);
    assert_eq!(ping("GONE")["ok"], false);
}

#[test]
fn a_ping_that_is_turned_down_says_that_the_node_can_be_reached() {
    let api = Receiver::always(Answer::status(415));
    let gateway = Gateway::start(&hub_config(&[("A", &api.url)]), Store::Memory);

    let said = gateway.monitor("ping A").failed();

    assert_has(&said, &["A can be reached", "empty POST", "HTTP 415"]);
}

#[test]
fn a_ping_says_that_a_file_is_in_a_folders_place() {
    let config = hub_config(&[]).node(named("A").set("folder", "out"));
    let gateway = Gateway::with_files(&config, Store::Memory, &[("out", b"")]);

    assert_has(&gateway.monitor("ping A").failed(), &["out is a file"]);
}

#[test]
fn why_names_the_limit_behind_a_timeout() {
    let busy = Receiver::always(Answer::status(503));
    let gateway = Gateway::start(&hub_config(&[("A", &busy.url)]), Store::Sqlite);
    let id = gateway.post(JOB, "<a/>").accepted();
    gateway.wait_for_rows(CONTRACTS, &["TIME"]);

    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["delivery.max_retries"],
    );
}

#[test]
fn why_names_the_routing_of_a_message_that_went_nowhere() {
    let config = hub_config(&[])
        .target("A", "http://127.0.0.1:9/")
        .transaction(transaction("A JOB.v1 OA").set("active", false));
    let gateway = Gateway::start(&config, Store::Memory);

    let id = gateway.post(JOB, "<a/>").accepted();

    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["went nowhere", "JOB.v1 to A is inactive"],
    );
}

#[test]
fn health_names_a_handler_that_is_down() {
    let config = hub_with_handler("APPLY", &format!("http://127.0.0.1:{}", free_port()));
    let gateway = Gateway::start(&config, Store::Memory);

    gateway.post(JOB, "<a/>").accepted();

    wait_for("health names the handler", || {
        gateway.monitor("health").out.contains("APPLY is down")
    });
}

#[test]
fn an_edit_keeps_the_text_and_cannot_save_a_hidden_password() {
    let receiver = Receiver::always(Answer::status(500));
    let gateway = Gateway::start(&hub_to(&receiver), Store::Sqlite);
    let body = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9<Password>theirs</Password></a>";
    let instance = gateway.post(JOB, body).accepted();
    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    let id = gateway.contract(&instance, "A");

    let shown = gateway.monitor(&format!("body {id}")).ok();
    let edit = format!("monitor edit {id} --body -");
    assert_has(&gateway.command(&edit, &shown).failed(), &["stars"]);

    gateway.command(&edit, &shown.replace("***", "new")).ok();
    gateway.monitor(&format!("resubmit {id}")).ok();
    let edited = "<?xml version='1.0' encoding='UTF-8'?><a>é<Password>new</Password></a>";
    assert_eq!(receiver.wait_for(2)[1].text(), edited);
}

#[test]
fn a_message_that_lacks_segments_is_released_only_by_its_id() {
    let gateway = Gateway::start(&hub_to(&Receiver::new()), Store::Sqlite);
    let headers = format!("{JOB} | ExternalMessageID: k | DataChunk: 2 | DataChunkCount: 3");
    let id = gateway.post(&headers, "two").accepted();

    gateway.monitor("release --all");
    assert_eq!(
        gateway.sql("SELECT STATUSSTRING FROM PSAPMSGPUBHDR"),
        ["HOLD"]
    );

    gateway.monitor(&format!("cancel {id}")).ok();
    assert_has(
        &gateway.monitor(&format!("resubmit {id}")).ok(),
        &["is now Hold"],
    );
}

#[test]
fn a_lone_segment_keeps_its_number_in_headers() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub_to(&receiver), Store::Memory);

    release_a_lone_segment(&gateway);

    assert_has(
        &receiver.wait_for(1)[0].head,
        &["DataChunk: 2", "DataChunkCount: 3"],
    );
}

#[test]
fn a_lone_segment_keeps_its_number_in_a_files_name() {
    let gateway = Gateway::start(&hub_to_folder(), Store::Sqlite);

    let id = release_a_lone_segment(&gateway);

    gateway.wait_for_rows(CONTRACTS, &["DONE"]);
    assert!(
        gateway
            .folder()
            .join(format!("out/JOB.v1.{id}.00002.xml"))
            .exists()
    );
}

#[test]
fn a_lone_segment_is_not_sent_to_a_peoplesoft_node_as_if_it_were_whole() {
    let receiver = Receiver::new();
    let config = hub_to(&receiver).set_in("node", named("A"), "kind", "peoplesoft");
    let gateway = Gateway::start(&config, Store::Sqlite);

    let id = release_a_lone_segment(&gateway);

    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["1 of this message's 3 segments"],
    );
    assert_eq!(receiver.bodies(), [""; 0]);
}

fn partitioned() -> Gateway {
    let config =
        hub_to(&Receiver::new()).set_in("queue", named("WORK"), "partition_by", vec!["id", "n"]);
    Gateway::start(&config, Store::Sqlite)
}

#[test]
fn a_partition_key_is_read_as_far_as_it_can_be() {
    let gateway = partitioned();
    let cases = [
        (r#"{"in": {"id": 1}, "n": 7, "id": "K\u00dc"}"#, "KÜ/7"),
        (r#"{"id": "K1", "n": null, "x": NaN}"#, "K1/"),
        (r#"<data PsNonXml="Yes">{"id": "K2"}</data>"#, "K2/"),
        ("<p><name>a & b</name><id>K3</id></p>", "K3/"),
        (r#"[{"id": "K4"}]"#, " "),
    ];

    for (body, subqueue) in cases {
        let id = gateway.post(JOB, body).accepted();
        let stored = gateway.sql(&format!(
            "SELECT SUBQUEUE FROM PSAPMSGPUBHDR WHERE IBTRANSACTIONID = '{id}'"
        ));
        assert_eq!(stored, [subqueue]);
    }
}

#[test]
fn a_body_with_no_partition_key_or_with_several_is_warned_of() {
    let gateway = partitioned();
    let cases = [
        ("<p><id>K1</id><job><id>K1</id></job></p>", None),
        ("<p/>", Some("no-partition-key")),
        (
            "<p><id>K1</id><id>K2</id></p>",
            Some("several-partition-keys"),
        ),
    ];

    for (body, rule) in cases {
        gateway.post(JOB, body).accepted();
        assert_eq!(gateway.last()["lint"][0]["rule"].as_str(), rule, "{body}");
    }
}
