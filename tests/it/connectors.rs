//! Credentials, resolving and replies.

use crate::rig::*;

pub const PAY: &str = "From: PAY | OperationName: PERSON.v1";

pub fn catalog() -> String {
    let nodes = "node = [{ name = 'PAY' }, { name = 'FIN', kind = 'peoplesoft', password = 'p@ss-w0rd' }, { name = 'OLD', active = false }]\n";
    let rows = [
        "PAY PERSON.v1 IA external_name = 'PersonUpdate'",
        "FIN PERSON.v1 IA",
        "PAY ORDER.v1 IA",
        "PAY ORDER.v2 IA",
        "* BALANCE.v1 IS",
        "PAY LATER.v1 IA effective = 2999-01-01",
    ];
    format!(
        "{nodes}{}[[stub]]\noperation = 'BALANCE'\nbody = '<B>12</B>'\n",
        transactions(&rows)
    )
}

fn info_part(reply: &Message) -> String {
    reply
        .text()
        .lines()
        .find(|line| line.contains("<IBInfo>"))
        .unwrap()
        .into()
}

#[test]
fn replies_are_byte_for_byte_and_keep_to_their_schemas() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let ack = gateway.post(PAY, "<a/>");
    let start = "<?xml version=\"1.0\"?><IBResponse type=\"success\"><DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>0</StatusCode>";
    assert_eq!(
        ack.text(),
        format!(
            "{start}<TransactionID>{}</TransactionID></IBResponse>",
            ack.accepted()
        )
    );
    assert_has(
        &ack.head,
        &[
            "\r\nTransactionID: ",
            "\r\nContent-Type: text/xml; charset=UTF-8\r\n",
        ],
    );
    let ping = gateway.post("From: PAY | OperationType: PING", "");
    assert_eq!(
        ping.text(),
        format!("{start}<TransactionID>null</TransactionID></IBResponse>")
    );
    let error = gateway.post("From: PAY | OperationName: NO]]>PE<", "");
    assert_eq!(
        (error.status(), error.text().as_str()),
        (
            200,
            "<?xml version=\"1.0\"?><IBResponse type=\"error\"><DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>20</StatusCode>\
         <MessageSet>158</MessageSet><MessageID>505</MessageID><DefaultMessage><![CDATA[Unable to find a Routing corresponding to the incoming request message. (158,505)]]>\
         </DefaultMessage><MessageParameters><Parameter><![CDATA[NO]]]]><![CDATA[>PE<]]></Parameter></MessageParameters></IBResponse>"
        )
    );
    [ack, ping, error]
        .iter()
        .for_each(|reply| assert_valid("IBResponse.xsd", &reply.text()));
    assert_eq!(
        gateway
            .post("From: PAY | OperationName: BALANCE", "")
            .text(),
        "<B>12</B>"
    );
}

#[test]
fn the_wrapper_wins_over_headers_and_headers_over_the_query_field_by_field() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let wrapper = "<?xml version=\"1.0\"?>\n<IBRequest>\n  <MessageName>ORDER</MessageName>\n  <From><RequestingNode/></From>\n  <ContentSections><ContentSection><Data>\n    \
                   <![CDATA[<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><a>é]]><![CDATA[ ]]>&lt;/a></Data></ContentSection></ContentSections>\n</IBRequest>";
    assert_valid("IBRequest.xsd", wrapper);
    gateway
        .post_to(
            &format!("/proxy{HTTP}/x?&from=OLD&MESSAGEVERSION=v2&Operation=PERSON"),
            "FROM: PAY | Operation: LATER | Cookie: stale=1",
            wrapper,
        )
        .accepted();
    let seen = gateway.api("/api/requests/1", None);
    let sources: Vec<_> = seen["credentials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|given| format!("{} {}", given["value"], given["source"]).replace('"', ""))
        .collect();
    assert_eq!(sources, ["ORDER wrapper", "PAY header", "v2 query"]);
    assert_eq!(
        seen["body"],
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><a>é </a>"
    );
}

#[test]
fn a_form_counts_only_if_nothing_else_names_the_operation() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let form = "Operation=PERSON.v1&From=FIN&To=PSFT_HR&UserName=PS&Password=p@ss-w0rd";
    gateway.post("", form).accepted();
    assert_eq!(gateway.last()["body"], "");
    gateway.post(PAY, form).refused("bad-xml");
    gateway
        .request(
            &format!("GET {HTTP}?From=PAY&Operation=PersonUpdate"),
            "",
            "",
        )
        .accepted();
}

#[test]
fn each_refusal_names_its_fix_and_the_first_in_the_table_wins() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let cases = [
        ("OperationType: later", "bad-envelope", "sync, async, ping"),
        ("", "missing-node", "From/RequestingNode"),
        ("From: NOBODY", "missing-operation", "OperationName"),
        (
            "From: pay | OperationName: X",
            "unknown-node",
            "Only the case differs: write PAY",
        ),
        (
            "From: OLD | OperationName: X | To: X",
            "inactive-node",
            "active = true",
        ),
        (
            "From: FIN | OperationName: X | To: X | Password: p@ss",
            "bad-password",
            "wrong password in the header",
        ),
        (
            "From: FIN | OperationType: ping",
            "bad-password",
            "gives none",
        ),
        (
            "From: PAY | OperationName: X | To: PSFT_HT",
            "wrong-destination",
            "Did you mean PSFT_HR",
        ),
        (
            "From: PAY | OperationName: PERSNO.v1",
            "no-transaction",
            "Did you mean PERSON.v1",
        ),
        (
            "From: PAY | OperationName: LATER",
            "no-transaction",
            "not effective until 2999-01-01",
        ),
        (
            "From: PAY | OperationName: PERSON | OperationType: sync",
            "no-transaction",
            "the request says sync, and it is async",
        ),
        (
            "From: PAY | OperationName: ORDER",
            "ambiguous-transaction",
            "ORDER.v1 (IA), ORDER.v2 (IA)",
        ),
        (
            "From: PAY | OperationName: PERSON | VisitedNodes: A|PSFT_HR",
            "loop",
            "already been at PSFT_HR",
        ),
    ];
    for (headers, reason, fix) in cases {
        assert_has(&gateway.post(headers, "<broken").refused(reason), &[fix]);
        assert_has(gateway.log().lines().last().unwrap(), &[reason, fix]);
    }
    assert_has(
        &gateway
            .post_to(PEOPLESOFT, PAY, "<a/>")
            .refused("bad-envelope"),
        &["wrong connector", HTTP],
    );
    assert_has(
        &gateway
            .post_to("/PSIGW/httplisteningconnector", PAY, "")
            .text(),
        &["Only the case differs"],
    );
    assert_eq!(gateway.request("GET /api/health", "", "").status(), 404);
}

#[test]
fn a_request_with_no_node_is_anonymous_only_if_it_then_resolves() {
    let gateway = Gateway::start(
        &catalog().replacen("node = [", "node = [{ name = 'ANONYMOUS' }, ", 1),
        Store::None,
    );
    assert_eq!(
        gateway.post("OperationName: BALANCE", "").text(),
        "<B>12</B>"
    );
    gateway
        .post("OperationName: PERSON", "")
        .refused("missing-node");
}

#[test]
fn mime_has_segments_and_is_answered_in_mime() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let info = |name| {
        format!(
            "<ExternalOperationName>{name}</ExternalOperationName><From><RequestingNode><![CDATA[FIN]]></RequestingNode><NodePassword>p@ss-w0rd</NodePassword></From><New/>"
        )
    };
    let document = mime(&info("PERSON.v1"), &["<a>1</a>", "<a>2</a>"]);
    let (_, parts) = document.split_once("\r\n\r\n").unwrap();
    for (headers, body) in [
        ("", document.clone()),
        ("", document.replace("\r\n", "\n")),
        ("Content-Type: multipart/related; boundary=B", parts.into()),
    ] {
        let reply = gateway.post_to(PEOPLESOFT, headers, body);
        reply.accepted();
        assert_has(
            &reply.text(),
            &[
                "Content-Type: multipart/related; \r\n\tboundary=",
                "Content-ID: PeopleSoft-Integration-Broker-Internal-Mime-Message",
                "<MsgID>10000</MsgID>",
            ],
        );
        assert_valid("IBInfo.xsd", &info_part(&reply));
        assert_eq!(
            (&gateway.last()["body"], &gateway.last()["segments"]),
            (&"<a>1</a><a>2</a>".into(), &2.into())
        );
    }
    let answer = gateway.post_to(PEOPLESOFT, "", mime(&info("BALANCE.v1"), &[]));
    assert_has(
        &answer.text(),
        &["Content-ID: ContentSection0\r\n\r\n<B>12</B>\r\n"],
    );
    let cut_off = gateway.post_to(PEOPLESOFT, "", &document[..document.len() - 12]);
    assert_has(&cut_off.refused("bad-envelope"), &["cut off"]);
    assert_has(
        &cut_off.text(),
        &[
            "<StatusCode>20</StatusCode><MsgSet>158</MsgSet><MsgID>10408</MsgID><DefaultTitle>Integration Gateway Error",
        ],
    );
    let unknown = gateway.post_to(PEOPLESOFT, "", mime(&info("NONE.v1"), &[]));
    [answer, cut_off, unknown]
        .iter()
        .for_each(|reply| assert_valid("IBInfo.xsd", &info_part(reply)));
    assert_has(
        &gateway.request(&format!("GET {PEOPLESOFT}"), "", "").text(),
        &["Status: ACTIVE"],
    );
}

#[test]
fn the_81_form_is_read_and_answered() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let request = format!(
        "<request><from node='PAY'/><to node='PSFT_HR'/><operations><invoke><variable><publication><subject>ORDER</subject><dataversions><publicationdataversion>\
         <version>v2</version><data encoding='base64(deflate)'>{}</data></publicationdataversion></dataversions></publication></variable></invoke></operations></request>",
        packed("<o/>")
    );
    assert_has(
        &gateway
            .post_to("/PSIGW/PS81ListeningConnector", "", &request)
            .text(),
        &["<reply><operations><invoke><return>0</return>"],
    );
    assert_eq!(
        (&gateway.last()["version"], &gateway.last()["body"]),
        (&"v2".into(), &"<o/>".into())
    );
    assert_has(
        &gateway
            .post_to(
                "/PSIGW/PS81ListeningConnector",
                "",
                request.replace("v2", "v3"),
            )
            .text(),
        &["<return>20</return>"],
    );
}

#[test]
fn a_password_reaches_no_journal_log_or_table_however_it_came() {
    let config = catalog().replace("type = 'IS'", "type = 'IS'\nlog = 'detail'")
        + "[[stub]]\noperation = 'PERSON'\n[[user]]\nname = 'PS'\npassword = 'p@ss-w0rd'\n";
    let mut gateway = Gateway::start(&config, Store::Sqlite);
    let wrapper = "<IBRequest><MessageName>PERSON</MessageName><From><RequestingNode>FIN</RequestingNode><Password>p@ss-w0rd</Password></From></IBRequest>";
    let envelope = "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Header><UsernameToken><Username>PS</Username><Password>p@ss-w0rd</Password></UsernameToken></Header><Body/></Envelope>";
    let basic = format!(
        "Authorization: Basic {} | Referer: http://x/?Password=p@ss-w0rd",
        base64(b"PS:p@ss-w0rd")
    );
    for operation in ["PERSON", "BALANCE", "NONE"] {
        let names = format!("From: FIN | OperationName: {operation}");
        gateway.post(&format!("{names} | Password: p@ss-w0rd | {basic}"), "<a/>");
        gateway.post_to(
            &format!("{HTTP}?Pass%77ord=p%40ss-w0rd&password=p@ss-w0rd"),
            &names,
            "<a/>",
        );
        gateway.post(
            "",
            format!("Operation={operation}&From=FIN&Password=p@ss-w0rd"),
        );
        for path in [HTTP, SOAP, PEOPLESOFT] {
            gateway.post_to(
                path,
                &format!("SOAPAction: \"http://peoplesoft.com/{operation}/FIN/p@ss-w0rd/PSFT_HR\""),
                envelope,
            );
            gateway.post_to(path, "", wrapper.replace("PERSON", operation));
            gateway.post_to(path, "", mime(&format!("<MessageName>{operation}</MessageName><From><RequestingNode>FIN</RequestingNode><NodePassword>p@ss-w0rd</NodePassword></From>"), &["<a/>"]));
        }
    }
    for broken in [
        &wrapper[..wrapper.len() - 4],
        &envelope[..envelope.len() - 4],
        "From=FIN&Password=p@ss-w0rd",
    ] {
        gateway.post("", broken);
    }
    gateway
        .post("SOAPAction: #PERSON#FIN#p@ss-w0rd#PSFT_HR", "<a/>")
        .accepted();
    gateway.post_to(
        &format!("{HTTP}?Operation=PERSON;From=FIN;Password=p@ss-w0rd"),
        "",
        "<request><from password='p@ss-w0rd'/></request>",
    );
    for operation in ["PERSON", "BALANCE"] {
        let action = format!("http://peoplesoft.com/{operation}/FIN/p@ss-w0rd/PSFT_HR");
        gateway.post(
            &format!("Content-Type: text/xml; action=\"{action}\""),
            "<a/>",
        );
        gateway.post_to(
            &format!("{HTTP}?From=PAY&Operation={operation}&SOAPAction={action}"),
            "",
            "<a/>",
        );
    }
    for mistyped in [
        "&From=FIN&Password=p@ss-w0rd",
        "/&Password=p@ss-w0rd",
        "?From%3DFIN%26Password%3Dp%40ss-w0rd",
    ] {
        gateway.post_to(&format!("{HTTP}{mistyped}"), "", "<a/>");
    }
    for unescaped in ["p&ss-w0rd;", "p<ss-w0rd>", "p<ss-w0rd:x/>"] {
        gateway.post("", wrapper.replace("p@ss-w0rd", unescaped));
        gateway.post_to(SOAP, "", envelope.replace("p@ss-w0rd", unescaped));
    }
    gateway.post("", packed(wrapper));
    let count = gateway.last()["number"].as_u64().unwrap();
    let mut kept: String = (1..=count)
        .map(|number| {
            gateway
                .api(&format!("/api/requests/{number}"), None)
                .to_string()
        })
        .collect();
    kept += &gateway.api("/api/catalog", None).to_string();
    assert_eq!(gateway.stop("TERM"), Some(0));
    kept += &(gateway.log()
        + &String::from_utf8_lossy(&std::fs::read(gateway.folder().join("psigw.db")).unwrap()));
    assert!(
        kept.contains("***")
            && !kept.contains("w0rd")
            && !kept.contains(&packed(wrapper)[..40])
            && !kept.contains(&base64(b"PS:p@ss-w0rd"))
    );
}

#[test]
fn the_stronger_source_gives_the_version_and_only_get_and_post_publish() {
    let gateway = Gateway::start(&catalog(), Store::None);
    for (query, headers) in [
        ("MessageVersion=v1", "OperationName: ORDER.v2"),
        ("Operation=ORDER.v1", "MessageVersion: v2"),
    ] {
        gateway
            .post_to(
                &format!("{HTTP}?From=PAY&{query}"),
                headers,
                "<Envelope>not SOAP</Envelope>",
            )
            .accepted();
        assert_eq!(gateway.last()["version"], "v2");
    }
    let mut head = std::net::TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    std::io::Write::write_all(
        &mut head,
        format!("HEAD {HTTP}?From=PAY&Operation=PERSON HTTP/1.0\r\n\r\n").as_bytes(),
    )
    .unwrap();
    std::io::read_to_string(head).unwrap();
    assert_eq!(
        (
            gateway.request(&format!("PUT {HTTP}"), PAY, "").status(),
            &gateway.last()["number"]
        ),
        (405, &2.into())
    );
}

#[test]
fn a_mime_part_is_taken_out_of_its_transfer_encoding_or_refused() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let info =
        base64(b"<IBInfo><MessageName>PERSON</MessageName><From><RequestingNode>PAY</RequestingNode></From></IBInfo>");
    let post = |encoding: &str, content: &str| {
        let document = format!(
            "--B\r\nContent-ID: IBInfo\r\nContent-Transfer-Encoding: base64\r\n\r\n{info}\r\n--B\r\nX-App.Id: 1\r\n folded\r\n\
             Content-Type: text/xml; charset=utf-8 (a comment)\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{content}\r\n--B--\r\n"
        );
        gateway.post_to(
            PEOPLESOFT,
            "Content-Type: multipart/related; boundary=B",
            document,
        )
    };
    for (encoding, content) in [
        ("Quoted-Printable", "<a>Jos=C3=\r\n=A9</a>"),
        ("base64", &base64("<a>José</a>".as_bytes())),
        ("8bit", "<a>José</a>"),
    ] {
        post(encoding, content).accepted();
        assert_eq!(gateway.last()["body"], "<a>José</a>");
    }
    assert_has(
        &post("x-uuencode", "<a/>").refused("bad-envelope"),
        &["x-uuencode"],
    );
}

#[test]
fn a_compressed_envelope_or_body_of_any_size_is_told_from_its_start() {
    let gateway = Gateway::start(&catalog(), Store::None);
    for size in [300, 7000, 9000, 400_000] {
        let body = psigw::internals::rowset(size, 1);
        let wrapper = format!(
            "<IBRequest><MessageVersion>v2</MessageVersion><ContentSections><ContentSection><Data><![CDATA[{body}]]></Data></ContentSection></ContentSections></IBRequest>"
        );
        let archive = base64(&zip_of(&["a.xml"], &wrapper));
        for (name, sent) in [
            ("PERSON", packed(&body)),
            ("ORDER", packed(&wrapper)),
            ("ORDER", archive),
        ] {
            gateway
                .post(
                    &format!(
                        "From: PAY | OperationName: {name} | Content-Encoding: base64(deflate)"
                    ),
                    sent,
                )
                .accepted();
            assert_eq!(gateway.last()["body"], body);
        }
    }
}
