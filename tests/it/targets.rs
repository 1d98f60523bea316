//! Routing, and what reaches a target or a handler.

use std::io::Write;

use serde_json::json;

use crate::engine::{CONTRACTS, JOB, hub};
use crate::rig::*;

#[test]
fn any_text_passes_between_external_systems_unchanged() {
    let receiver = Receiver::new();
    let config = hub(&[("A", &receiver.url)], "").replace(
        "name = 'A'\n",
        "name = 'A'\nheaders = { X-Key = 'k' }\nbasic = { user = 'u', password = 'p' }\n",
    );
    let gateway = Gateway::start(&config, Store::Memory);
    let envelope = "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Body><a/><b/></Body></Envelope>";
    let cases: [(&str, Vec<u8>); 6] = [
        ("text/csv; charset=ISO-8859-1", b"Mu\xF1oz;1\r\n".into()),
        ("text/plain", utf16("wide")),
        ("text/xml", "\u{FEFF}<!DOCTYPE a><a>&".into()),
        ("text/plain", packed("the sender's business").into()),
        ("text/xml", envelope.into()),
        ("application/json", Vec::new()),
    ];
    let ids = cases.each_ref().map(|(kind, body)| {
        gateway
            .post(&format!("{JOB} | Content-Type: {kind}"), body)
            .accepted()
    });
    for ((request, (kind, body)), id) in receiver.wait_for(6).iter().zip(&cases).zip(ids) {
        assert_eq!(
            (request.header("Content-Type"), &request.body),
            (Some(*kind), body)
        );
        let fixed = [
            "ExternalOperationName: JOB.v1",
            "OperationType: async",
            "From: PSFT_HR",
            "To: A",
            "NonRepudiation: N",
            "X-Key: k",
            "Authorization: Basic dTpw",
            "Content-Length: ",
        ];
        assert_has(
            &request.head,
            &[&fixed[..], &[&format!("TransactionID: {id}"), "+0000\r\n"]].concat(),
        );
    }
}

#[test]
fn routing_is_generic_or_as_the_sender_says_and_never_loops() {
    let (a, b) = (Receiver::new(), Receiver::new());
    let gateway = Gateway::start(
        &hub(
            &[("A", &a.url), ("B", &b.url)],
            &transactions(&["A JOB.v1 IA"]),
        ),
        Store::Sqlite,
    );
    for (headers, body) in [
        ("To: PSFT_HR", "both"),
        ("To: A | FinalDestination: B", "only B"),
        ("VisitedNodes: B", "only A"),
    ] {
        gateway.post(&format!("{JOB} | {headers}"), body).accepted();
    }
    gateway
        .post("From: A | OperationName: JOB", "not back to A")
        .accepted();
    gateway
        .post("From: A | OperationName: JOB | To: A", "x")
        .refused("loop");
    assert_has(
        &gateway
            .post("From: A | OperationName: JOB | To: SRC", "x")
            .refused("wrong-destination"),
        &["no active outbound transaction"],
    );
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 5]);
    assert_eq!(
        (a.bodies(), b.bodies()),
        (
            vec!["both".into(), "only A".into()],
            vec!["both".into(), "only B".into(), "not back to A".into()]
        )
    );
}

#[test]
fn bodies_are_packed_for_peoplesoft_and_unpacked_for_others_and_a_backup_or_a_folder_takes_them() {
    let (peoplesoft, backup) = (Receiver::new(), Receiver::new());
    let config = hub(
        &[
            ("PS", &peoplesoft.url),
            ("X", &format!("http://127.0.0.1:{}/", free_port())),
            ("DISK", "-"),
        ],
        "",
    )
    .replace(
        "name = 'PS'\n",
        "name = 'PS'\nkind = 'peoplesoft'\npassword = 'pw'\n",
    )
    .replace(
        "name = 'X'\n",
        &format!("name = 'X'\nbackup_urls = ['{}']\n", backup.url),
    )
    .replace("url = '-'", "folder = 'out'");
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.post(JOB, "not XML").refused("bad-xml");
    let id = gateway
        .post_to(
            PEOPLESOFT,
            "",
            mime(
                "<MessageName>JOB</MessageName><From><RequestingNode>SRC</RequestingNode></From>",
                &["<a>é</a>"],
            ),
        )
        .accepted();
    gateway.wait_for_rows(CONTRACTS, &["DONE"; 3]);
    assert_eq!(
        (backup.bodies(), backup.requests()[0].header("Content-Type")),
        (vec!["<a>é</a>".into()], Some("text/xml; charset=UTF-8"))
    );
    assert_eq!(
        std::fs::read_to_string(gateway.folder().join(format!("out/JOB.v1.{id}.xml"))).unwrap(),
        "<a>é</a>"
    );
    let document = &peoplesoft.bodies()[0];
    assert_has(
        document,
        &[
            "Content-ID: PeopleSoft-Internal-Mime-Message",
            "<NodePassword>pw</NodePassword>",
            "<VisitedNodes>SRC|PSFT_HR<",
            packed("<a>é</a>").trim(),
        ],
    );
    assert_valid(
        "IBInfo.xsd",
        document
            .lines()
            .find(|line| line.contains("<IBInfo>"))
            .unwrap(),
    );
}

#[test]
fn handlers_get_the_query_and_cookies_and_their_errors_lie_inward() {
    let (audit, apply) = (
        Receiver::new(),
        Receiver::answering(|_| (422, "row 3 is wrong".into())),
    );
    let handlers = format!(
        "queue = 'WORK'\nhandler = [{{ name = 'AUDIT', url = '{}' }}, {{ name = 'APPLY', url = '{}' }}]",
        audit.url, apply.url
    );
    let gateway = Gateway::start(
        &hub(&[], "").replace("queue = 'WORK'", &handlers),
        Store::Sqlite,
    );
    let id = gateway
        .post_to(
            &format!("{HTTP}?term=a%26b&From=SRC&Password=x"),
            &format!("{JOB} | Cookie: k=v"),
            "<a/>",
        )
        .accepted();
    gateway.wait_for_rows(
        "SELECT ACTIONNAME, STATUSSTRING FROM PSAPMSGSUBCON ORDER BY 1",
        &["APPLY|ERROR", "AUDIT|DONE"],
    );
    assert_has(
        &audit.requests()[0].head,
        &["POST /in?term=a%26b HTTP", "Cookie: k=v", "From: SRC"],
    );
    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["row 3 is wrong", "inward"],
    );
}

#[test]
fn a_forwarded_call_names_each_way_that_its_target_fails() {
    let receiver = Receiver::answering(|body| match body {
        "slow" => {
            (
                std::thread::sleep(std::time::Duration::from_secs(20)),
                (200, String::new()),
            )
                .1
        }
        "bad" => (404, "no such employee".into()),
        _ => (200, body.to_uppercase()),
    });
    let endless = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let nodes = format!(
        "node = [{{ name = 'SRC' }}, {{ name = 'A', url = '{}' }}, {{ name = 'GONE', url = 'http://127.0.0.1:{}' }}, {{ name = 'ENDLESS', url = 'http://{}' }}]\n",
        receiver.url,
        free_port(),
        endless.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        let (mut stream, _) = endless.accept().unwrap();
        Message::read(&mut std::io::BufReader::new(&stream)).unwrap();
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        (0..100_000)
            .try_for_each(|_| stream.write_all(&[b'x'; 4096]))
            .ok();
    });
    let rows = transactions(&[
        "SRC ASK.v1 IS",
        "A ASK.v1 OS",
        "GONE ASK.v1 OS",
        "ENDLESS ASK.v1 OS",
    ]);
    let gateway = Gateway::start(
        &format!("{nodes}{rows}[delivery]\ntimeout = '2s'\n[limits]\nbody = '100KiB'\n"),
        Store::None,
    );
    let ask = |to: &str, body: &str| {
        gateway.post(&format!("From: SRC | OperationName: ASK | To: {to}"), body)
    };
    assert_eq!(ask("A", "hello").text(), "HELLO");
    assert_has(
        &ask("", "").refused("ambiguous-transaction"),
        &["A, GONE, ENDLESS"],
    );
    assert_has(
        &ask("A", "bad").refused("target-error"),
        &["HTTP 404: no such employee"],
    );
    assert_has(
        &ask("ENDLESS", "").refused("target-error"),
        &["limits.body"],
    );
    assert_has(&ask("GONE", "").text(), &["<MessageID>10721</MessageID>"]);
    ask("A", "slow").refused("target-timeout");
    assert_eq!(
        ["A", "GONE"].map(|node| gateway.api("/api/ping", json!({ "node": node }))["ok"].as_bool()),
        [Some(true), Some(false)]
    );
}

#[test]
fn health_and_why_name_a_handler_that_is_down_and_a_message_that_went_nowhere() {
    let more = format!(
        "[[operation]]\nname = 'LOCAL'\nhandler = [{{ name = 'APPLY', url = 'http://127.0.0.1:{}' }}]\n{}",
        free_port(),
        transactions(&["SRC LOCAL.v1 IA"])
    );
    let gateway = Gateway::start(
        &hub(&[("A", "http://127.0.0.1:9/")], &more)
            .replace("type = 'OA'", "type = 'OA'\nactive = false"),
        Store::Memory,
    );
    let id = gateway.post(JOB, "<a/>").accepted();
    assert_has(
        &gateway.monitor(&format!("why {id}")).ok(),
        &["went nowhere", "JOB.v1 to A is inactive"],
    );
    gateway
        .post("From: SRC | OperationName: LOCAL", "<a/>")
        .accepted();
    wait_for("health names the handler", || {
        gateway.monitor("health").out.contains("APPLY is down")
    });
}

#[test]
fn an_edit_keeps_the_text_and_cannot_save_a_hidden_password() {
    let receiver = Receiver::answering(|_| (500, String::new()));
    let gateway = Gateway::start(&hub(&[("A", &receiver.url)], ""), Store::Sqlite);
    gateway
        .post(
            JOB,
            b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9<Password>theirs</Password></a>",
        )
        .accepted();
    gateway.wait_for_rows(CONTRACTS, &["ERROR"]);
    let id = gateway
        .sql("SELECT IBTRANSACTIONID FROM PSAPMSGPUBCON")
        .concat();
    let (shown, edit) = (
        gateway.monitor(&format!("body {id}")).ok(),
        format!("monitor edit {id} --body -"),
    );
    assert_has(&gateway.command(&edit, &shown).failed(), &["stars"]);
    gateway.command(&edit, &shown.replace("***", "new")).ok();
    gateway.monitor(&format!("resubmit {id}")).ok();
    assert_eq!(
        receiver.wait_for(2)[1].text(),
        "<?xml version='1.0' encoding='UTF-8'?><a>é<Password>new</Password></a>"
    );
}

#[test]
fn a_message_that_lacks_segments_goes_out_only_by_id_and_under_its_own_numbers() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(&hub(&[("A", &receiver.url)], ""), Store::Memory);
    let id = gateway
        .post(
            &format!("{JOB} | ExternalMessageID: k | DataChunk: 2 | DataChunkCount: 3"),
            "two",
        )
        .accepted();
    assert_has(&gateway.monitor("release --all").ok(), &["Nothing matches"]);
    gateway.monitor(&format!("cancel {id}")).ok();
    assert_has(
        &gateway.monitor(&format!("resubmit {id}")).ok(),
        &["is now Hold"],
    );
    gateway.monitor(&format!("release {id}")).ok();
    assert_has(
        &receiver.wait_for(1)[0].head,
        &["DataChunk: 2", "DataChunkCount: 3"],
    );
}

#[test]
fn a_target_that_never_ends_its_handshake_is_unreachable_and_a_folded_header_is_read() {
    let [silent, backup] = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let config = hub(
        &[("A", &format!("https://{}/", silent.local_addr().unwrap()))],
        "",
    )
    .replace(
        "name = 'A'\n",
        &format!(
            "name = 'A'\nbackup_urls = ['http://{}/']\n",
            backup.local_addr().unwrap()
        ),
    )
    .replace("[delivery]", "[delivery]\ntimeout = '3s'");
    let gateway = Gateway::start(&config, Store::Sqlite);
    gateway.post(JOB, "<a/>").accepted();
    let mut stream = std::io::BufReader::new(backup.accept().unwrap().0);
    assert_eq!(Message::read(&mut stream).unwrap().text(), "<a/>");
    stream
        .get_mut()
        .write_all(b"HTTP/1.1 200 OK\r\nX-Long: a\r\n b\r\nContent-Length: 0\r\n\r\n")
        .unwrap();
    gateway.wait_for_rows(
        "SELECT STATUSSTRING, RETRYCOUNT FROM PSAPMSGPUBCON",
        &["DONE|0"],
    );
}

#[test]
fn a_partition_key_is_read_as_far_as_it_can_be_and_a_missing_one_is_warned_of() {
    let gateway = Gateway::start(
        &hub(&[("A", &Receiver::new().url)], "partition_by = ['id', 'n']"),
        Store::Sqlite,
    );
    let cases = [
        (r#"{"in": {"id": 1}, "n": 7, "id": "K\u00dc"}"#, "KÜ/7"),
        (r#"{"id": "K1", "n": null, "x": NaN}"#, "K1/"),
        (r#"<data PsNonXml="Yes">{"id": "K2"}</data>"#, "K2/"),
        ("<p><name>a & b</name><id>K3</id></p>", "K3/"),
        (r#"[{"id": "K4"}]"#, " "),
    ];
    for (body, subqueue) in cases {
        let id = gateway.post(JOB, body).accepted();
        assert_eq!(
            gateway.sql(&format!(
                "SELECT SUBQUEUE FROM PSAPMSGPUBHDR WHERE IBTRANSACTIONID = '{id}'"
            )),
            [subqueue]
        );
        assert_eq!(
            gateway.last()["lint"]
                .to_string()
                .contains("no-partition-key"),
            subqueue == " "
        );
    }
}
