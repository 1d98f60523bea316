//! Credentials, resolving and replies, on the HTTP, PeopleSoft and 8.1x connectors.

use std::io::Write;
use std::net::TcpStream;

use crate::rig::*;

pub const PAY: &str = "From: PAY | OperationName: PERSON.v1";
const PASSWORD: &str = "p@ss-w0rd";
const PS81: &str = "/PSIGW/PS81ListeningConnector";

/// PAY is a third party, FIN is a PeopleSoft system with a password, and OLD is inactive.
pub fn config() -> Config {
    let fin = named("FIN").set("kind", "peoplesoft");
    let far_future: toml::value::Datetime = "2999-01-01".parse().unwrap();
    Config::new()
        .node(named("PAY"))
        .node(fin.set("password", PASSWORD))
        .node(named("OLD").set("active", false))
        .transaction(transaction("PAY PERSON.v1 IA").set("external_name", "PersonUpdate"))
        .transaction(transaction("PAY LATER.v1 IA").set("effective", far_future))
        .transactions(&["FIN PERSON.v1 IA", "PAY ORDER.v1 IA", "PAY ORDER.v2 IA"])
        .transactions(&["* BALANCE.v1 IS"])
        .stub(for_operation("BALANCE").set("body", "<B>12</B>"))
}

pub fn gateway() -> Gateway {
    Gateway::start(&config(), Store::None)
}

/// An IBRequest that holds `fields` and one body.
pub fn wrapper(fields: &str, body: &str) -> String {
    format!(
        "<IBRequest>{fields}<ContentSections><ContentSection><Data><![CDATA[{body}]]></Data>\
         </ContentSection></ContentSections></IBRequest>"
    )
}

fn success(id: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?><IBResponse type=\"success\">\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>0</StatusCode>\
         <TransactionID>{id}</TransactionID></IBResponse>"
    )
}

#[test]
fn an_acknowledgement_is_peoplesofts_byte_for_byte() {
    let reply = gateway().post(PAY, "<a/>");

    assert_eq!(reply.text(), success(&reply.accepted()));
    assert_valid("IBResponse.xsd", &reply.text());
    let content_type = "\r\nContent-Type: text/xml; charset=UTF-8\r\n";
    assert_has(&reply.head, &["\r\nTransactionID: ", content_type]);
}

#[test]
fn a_ping_is_acknowledged_with_no_transaction() {
    let reply = gateway().post("From: PAY | OperationType: PING", "");

    assert_eq!(reply.text(), success("null"));
    assert_valid("IBResponse.xsd", &reply.text());
}

#[test]
fn an_error_is_peoplesofts_byte_for_byte() {
    let reply = gateway().post("From: PAY | OperationName: NO]]>PE<", "");

    assert_eq!(reply.status(), 200);
    assert_eq!(
        reply.text(),
        "<?xml version=\"1.0\"?><IBResponse type=\"error\">\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>20</StatusCode>\
         <MessageSet>158</MessageSet><MessageID>505</MessageID><DefaultMessage><![CDATA[\
         Unable to find a Routing corresponding to the incoming request message. (158,505)]]>\
         </DefaultMessage><MessageParameters><Parameter><![CDATA[NO]]]]><![CDATA[>PE<]]>\
         </Parameter></MessageParameters></IBResponse>"
    );
    assert_valid("IBResponse.xsd", &reply.text());
}

#[test]
fn a_synchronous_answer_is_the_bare_document() {
    let reply = gateway().post("From: PAY | OperationName: BALANCE", "");
    assert_eq!(reply.text(), "<B>12</B>");
}

const INDENTED_WRAPPER: &str = r#"<?xml version="1.0"?>
<IBRequest>
  <MessageName>ORDER</MessageName>
  <From><RequestingNode/></From>
  <ContentSections><ContentSection><Data>
    <![CDATA[<?xml version="1.0" encoding="ISO-8859-1"?><a>é]]><![CDATA[ ]]>&lt;/a></Data>
  </ContentSection></ContentSections>
</IBRequest>"#;

#[test]
fn the_wrapper_wins_over_headers_and_headers_over_the_query_field_by_field() {
    let gateway = gateway();
    let path = format!("/proxy{HTTP}/x?&from=OLD&MESSAGEVERSION=v2&Operation=PERSON");
    let headers = "FROM: PAY | Operation: LATER | Cookie: stale=1";
    gateway.post_to(&path, headers, INDENTED_WRAPPER).accepted();

    let seen = gateway.api("/api/requests/1", None);
    let fields = seen["credentials"].as_array().unwrap().iter();
    let sources: Vec<_> = fields
        .map(|given| format!("{} {}", given["value"], given["source"]).replace('"', ""))
        .collect();
    assert_eq!(sources, ["ORDER wrapper", "PAY header", "v2 query"]);
}

#[test]
fn a_wrapped_body_is_joined_from_its_pieces_and_is_utf8() {
    let gateway = gateway();
    assert_valid("IBRequest.xsd", INDENTED_WRAPPER);
    let headers = "From: PAY | MessageVersion: v2";
    gateway.post(headers, INDENTED_WRAPPER).accepted();

    let expected = "<?xml version=\"1.0\" encoding=\"UTF-8\"?><a>é </a>";
    assert_eq!(gateway.last()["body"], expected);
}

#[test]
fn the_stronger_source_gives_the_version() {
    let gateway = gateway();
    for (query, headers) in [
        ("MessageVersion=v1", "OperationName: ORDER.v2"),
        ("Operation=ORDER.v1", "MessageVersion: v2"),
    ] {
        let path = format!("{HTTP}?From=PAY&{query}");
        let body = "<Envelope>not SOAP</Envelope>";
        gateway.post_to(&path, headers, body).accepted();
        assert_eq!(gateway.last()["version"], "v2");
    }
}

#[test]
fn a_form_counts_only_if_nothing_else_names_the_operation() {
    let gateway = gateway();
    let form = "Operation=PERSON.v1&From=FIN&To=PSFT_HR&UserName=PS&Password=p@ss-w0rd";

    gateway.post("", form).accepted();
    assert_eq!(gateway.last()["body"], "");
    gateway.post(PAY, form).refused("bad-xml");
}

#[test]
fn only_get_and_post_publish() {
    let gateway = gateway();
    let path = format!("{HTTP}?From=PAY&Operation=PersonUpdate");
    gateway.request(&format!("GET {path}"), "", "").accepted();

    let mut head = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    write!(head, "HEAD {path} HTTP/1.0\r\n\r\n").unwrap();
    std::io::read_to_string(head).unwrap();
    let put = gateway.request(&format!("PUT {HTTP}"), PAY, "");

    assert_eq!(put.status(), 405);
    assert_eq!(gateway.last()["number"], 1);
}

#[test]
fn each_refusal_names_its_fix_and_the_first_in_the_table_wins() {
    let gateway = gateway();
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
}

#[test]
fn a_request_to_the_wrong_connector_is_told_the_right_one() {
    let reply = gateway().post_to(PEOPLESOFT, PAY, "<a/>");
    assert_has(&reply.refused("bad-envelope"), &["wrong connector", HTTP]);
}

#[test]
fn a_misspelt_connector_is_told_its_name() {
    let reply = gateway().post_to("/PSIGW/httplisteningconnector", PAY, "");
    assert_has(&reply.text(), &["Only the case differs"]);
}

#[test]
fn the_admin_api_is_not_on_the_senders_port() {
    assert_eq!(gateway().request("GET /api/health", "", "").status(), 404);
}

#[test]
fn a_request_with_no_node_is_anonymous_only_if_it_then_resolves() {
    let gateway = Gateway::start(&config().node(named("ANONYMOUS")), Store::None);

    let open = gateway.post("OperationName: BALANCE", "");
    assert_eq!(open.text(), "<B>12</B>");
    let closed = gateway.post("OperationName: PERSON", "");
    closed.refused("missing-node");
}

/// A MIME request from FIN, with an element that psigw does not know.
fn mime_from_fin(operation: &str, bodies: &[&str]) -> String {
    let info = format!(
        "<ExternalOperationName>{operation}</ExternalOperationName><From>\
         <RequestingNode><![CDATA[FIN]]></RequestingNode><NodePassword>{PASSWORD}</NodePassword>\
         </From><New/>"
    );
    mime(&info, bodies)
}

#[track_caller]
fn assert_valid_mime_reply(reply: &Message, parts: &[&str]) {
    let text = reply.text();
    assert_has(&text, parts);
    let info = text.lines().find(|line| line.contains("<IBInfo>"));
    assert_valid("IBInfo.xsd", info.unwrap());
}

#[test]
fn mime_segments_are_read_with_either_line_end_and_with_the_outer_headers_anywhere() {
    let gateway = gateway();
    let document = mime_from_fin("PERSON.v1", &["<a>1</a>", "<a>2</a>"]);
    let (_, parts) = document.split_once("\r\n\r\n").unwrap();

    for (headers, body) in [
        ("", document.clone()),
        ("", document.replace("\r\n", "\n")),
        ("Content-Type: multipart/related; boundary=B", parts.into()),
    ] {
        gateway.post_to(PEOPLESOFT, headers, body).accepted();
        assert_eq!(gateway.last()["body"], "<a>1</a><a>2</a>");
        assert_eq!(gateway.last()["segments"], 2);
    }
}

#[test]
fn mime_is_acknowledged_in_mime() {
    let reply = gateway().post_to(PEOPLESOFT, "", mime_from_fin("PERSON.v1", &["<a/>"]));
    assert_valid_mime_reply(
        &reply,
        &[
            "Content-Type: multipart/related; \r\n\tboundary=",
            "Content-ID: PeopleSoft-Integration-Broker-Internal-Mime-Message",
            "<MsgID>10000</MsgID>",
        ],
    );
}

#[test]
fn a_synchronous_answer_is_a_mime_part() {
    let reply = gateway().post_to(PEOPLESOFT, "", mime_from_fin("BALANCE.v1", &[]));
    let part = "Content-ID: ContentSection0\r\n\r\n<B>12</B>\r\n";
    assert_valid_mime_reply(&reply, &[part]);
}

#[test]
fn a_refusal_is_a_mime_status() {
    let reply = gateway().post_to(PEOPLESOFT, "", mime_from_fin("NONE.v1", &[]));
    assert_valid_mime_reply(&reply, &["<MsgID>505</MsgID>"]);
}

#[test]
fn a_mime_document_that_is_cut_off_is_refused() {
    let document = mime_from_fin("PERSON.v1", &["<a/>"]);
    let reply = gateway().post_to(PEOPLESOFT, "", &document[..document.len() - 12]);

    assert_has(&reply.refused("bad-envelope"), &["cut off"]);
    let status = "<StatusCode>20</StatusCode><MsgSet>158</MsgSet><MsgID>10408</MsgID>\
                  <DefaultTitle>Integration Gateway Error";
    assert_valid_mime_reply(&reply, &[status]);
}

#[test]
fn a_get_of_the_peoplesoft_connector_shows_its_status() {
    let page = gateway().request(&format!("GET {PEOPLESOFT}"), "", "");
    assert_has(&page.text(), &["Status: ACTIVE"]);
}

/// Posts a MIME document whose IBInfo is in BASE64, and whose body is in `encoding`.
fn post_in_transfer_encoding(gateway: &Gateway, encoding: &str, content: &str) -> Message {
    let info = base64(
        b"<IBInfo><MessageName>PERSON</MessageName>\
          <From><RequestingNode>PAY</RequestingNode></From></IBInfo>",
    );
    let document = format!(
        "--B\r\nContent-ID: IBInfo\r\nContent-Transfer-Encoding: base64\r\n\r\n{info}\r\n\
         --B\r\nX-App.Id: 1\r\n folded\r\nContent-Type: text/xml; charset=utf-8 (a comment)\r\n\
         Content-Transfer-Encoding: {encoding}\r\n\r\n{content}\r\n--B--\r\n"
    );
    let headers = "Content-Type: multipart/related; boundary=B";
    gateway.post_to(PEOPLESOFT, headers, document)
}

#[test]
fn a_mime_part_is_taken_out_of_its_transfer_encoding() {
    let gateway = gateway();
    for (encoding, content) in [
        ("Quoted-Printable", "<a>Jos=C3=\r\n=A9</a>"),
        ("base64", &base64("<a>José</a>".as_bytes())),
        ("8bit", "<a>José</a>"),
    ] {
        post_in_transfer_encoding(&gateway, encoding, content).accepted();
        assert_eq!(gateway.last()["body"], "<a>José</a>");
    }
}

#[test]
fn an_unknown_transfer_encoding_is_refused() {
    let reply = post_in_transfer_encoding(&gateway(), "x-uuencode", "<a/>");
    assert_has(&reply.refused("bad-envelope"), &["x-uuencode"]);
}

fn request_81(version: &str) -> String {
    format!(
        "<request><from node='PAY'/><to node='PSFT_HR'/><operations><invoke><variable>\
         <publication><subject>ORDER</subject><dataversions><publicationdataversion>\
         <version>{version}</version><data encoding='base64(deflate)'>{}</data>\
         </publicationdataversion></dataversions></publication>\
         </variable></invoke></operations></request>",
        packed("<o/>")
    )
}

#[test]
fn the_81_form_is_read_and_acknowledged() {
    let gateway = gateway();
    let reply = gateway.post_to(PS81, "", request_81("v2"));

    let success = "<reply><operations><invoke><return>0</return>";
    assert_has(&reply.text(), &[success]);
    assert_eq!(gateway.last()["version"], "v2");
    assert_eq!(gateway.last()["body"], "<o/>");
}

#[test]
fn the_81_form_is_refused_by_its_return_code() {
    let reply = gateway().post_to(PS81, "", request_81("v3"));
    assert_has(&reply.text(), &["<return>20</return>"]);
}

#[test]
fn a_compressed_envelope_or_body_of_any_size_is_told_from_its_start() {
    let gateway = gateway();
    for size in [300, 7000, 9000, 400_000] {
        let body = psigw::internals::rowset(size, 1);
        let wrapper = wrapper("<MessageVersion>v2</MessageVersion>", &body);

        for (name, sent) in [
            ("PERSON", packed(&body)),
            ("ORDER", packed(&wrapper)),
            ("ORDER", base64(&zip_of(&["a.xml"], &wrapper))),
        ] {
            let headers =
                format!("From: PAY | Operation: {name} | Content-Encoding: base64(deflate)");
            gateway.post(&headers, sent).accepted();
            assert_eq!(gateway.last()["body"], body);
        }
    }
}

const PAST_64_KIB: usize = 70_000;

#[test]
fn a_form_past_its_limit_is_too_large() {
    let gateway = gateway();
    let padding = "x".repeat(PAST_64_KIB);
    for form in [
        format!("From=PAY&Operation=PERSON&note={padding}"),
        format!("note={padding}&From=PAY"),
    ] {
        let reply = gateway.post("", form);
        assert_has(&reply.refused("too-large"), &["form", "limit of 64 KiB"]);
    }
}

#[test]
fn an_envelope_that_starts_past_its_limit_is_too_large() {
    let gateway = gateway();
    let soap = crate::services::envelope("", "");
    let comment = format!("<!--{}-->", "x".repeat(PAST_64_KIB));

    for before in [comment, " ".repeat(PAST_64_KIB)] {
        for (path, headers, envelope) in [
            (HTTP, "", &wrapper("", "<a/>")),
            (HTTP, PAY, &wrapper("", "<a/>")),
            (HTTP, "", &soap),
            (SOAP, "", &soap),
            (PS81, "", &request_81("v2")),
        ] {
            let reply = gateway.post_to(path, headers, format!("{before}{envelope}"));
            assert_has(&reply.refused("too-large"), &["limit of 64 KiB"]);
        }
    }
}

#[test]
fn a_bare_document_may_start_with_a_long_comment() {
    let document = format!("<!--{}--><a/>", "x".repeat(PAST_64_KIB));
    gateway().post(PAY, document).accepted();
}

#[test]
fn mime_headers_past_their_limit_are_too_large() {
    let gateway = gateway();
    let document = mime_from_fin("PERSON.v1", &["<a/>"]);
    let many = "X-Note: padding\r\n".repeat(PAST_64_KIB / 16);
    let one = format!("X-Note: {}\r\n", "x".repeat(PAST_64_KIB));

    for padding in [many, one] {
        for header in ["Mime-Version", "Content-ID: IBInfo", "Content-ID: Content"] {
            let (before, after) = document.split_at(document.find(header).unwrap());
            let reply = gateway.post_to(PEOPLESOFT, "", [before, &padding, after].concat());
            assert_has(&reply.refused("too-large"), &["MIME headers", "64 KiB"]);
        }
    }
}

/// Runs `send`, and then looks for the password in the journal, the catalog, the log and the store.
/// Returns all that was kept.
#[track_caller]
fn assert_no_password_is_kept(send: impl Fn(&Gateway)) -> String {
    let config = config()
        .set_in("transaction", for_operation("BALANCE"), "log", "detail")
        .stub(for_operation("PERSON"))
        .with("user", named("PS").set("password", PASSWORD));
    let mut gateway = Gateway::start(&config, Store::Sqlite);
    send(&gateway);

    let mut kept = gateway.api("/api/catalog", None).to_string();
    for number in 1..=gateway.last()["number"].as_u64().unwrap() {
        let request = gateway.api(&format!("/api/requests/{number}"), None);
        kept += &request.to_string();
    }
    assert_eq!(gateway.stop("TERM"), Some(0));
    kept += &gateway.log();
    kept += &String::from_utf8_lossy(&std::fs::read(gateway.folder().join("psigw.db")).unwrap());

    assert!(!kept.contains("w0rd"));
    kept
}

/// An asynchronous one, a synchronous one that is logged, and one that is refused.
const OPERATIONS: [&str; 3] = ["PERSON", "BALANCE", "NONE"];

fn wrapper_with_password(operation: &str, password: &str) -> String {
    format!(
        "<IBRequest><MessageName>{operation}</MessageName><From>\
         <RequestingNode>FIN</RequestingNode><Password>{password}</Password></From></IBRequest>"
    )
}

fn envelope_with_password(password: &str) -> String {
    format!(
        "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Header><UsernameToken>\
         <Username>PS</Username><Password>{password}</Password></UsernameToken></Header>\
         <Body/></Envelope>"
    )
}

#[test]
fn a_password_in_a_header_a_query_or_a_form_is_not_kept() {
    let basic = base64(format!("PS:{PASSWORD}").as_bytes());
    let kept = assert_no_password_is_kept(|gateway| {
        for operation in OPERATIONS {
            let names = format!("From: FIN | OperationName: {operation}");
            let headers = format!(
                "{names} | Password: {PASSWORD} | Authorization: Basic {basic} | \
                 Referer: http://x/?Password={PASSWORD}"
            );
            gateway.post(&headers, "<a/>");

            let path = format!("{HTTP}?Pass%77ord=p%40ss-w0rd&password={PASSWORD}");
            gateway.post_to(&path, &names, "<a/>");
            gateway.post(
                "",
                format!("Operation={operation}&From=FIN&Password={PASSWORD}"),
            );
        }
    });
    assert!(kept.contains("***") && !kept.contains(&basic));
}

#[test]
fn a_password_in_an_envelope_is_not_kept_whichever_connector_gets_it() {
    assert_no_password_is_kept(|gateway| {
        for operation in OPERATIONS {
            let action = format!("http://peoplesoft.com/{operation}/FIN/{PASSWORD}/PSFT_HR");
            let headers = format!("SOAPAction: \"{action}\"");
            for path in [HTTP, SOAP, PEOPLESOFT] {
                gateway.post_to(path, &headers, envelope_with_password(PASSWORD));
                gateway.post_to(path, "", wrapper_with_password(operation, PASSWORD));
                gateway.post_to(path, "", mime_from_fin(operation, &["<a/>"]));
            }
        }
    });
}

#[test]
fn a_password_in_a_soap_action_is_not_kept() {
    assert_no_password_is_kept(|gateway| {
        let with_hashes = format!("SOAPAction: #PERSON#FIN#{PASSWORD}#PSFT_HR");
        gateway.post(&with_hashes, "<a/>").accepted();

        for operation in ["PERSON", "BALANCE"] {
            let action = format!("http://peoplesoft.com/{operation}/FIN/{PASSWORD}/PSFT_HR");
            gateway.post(
                &format!("Content-Type: text/xml; action=\"{action}\""),
                "<a/>",
            );
            let path = format!("{HTTP}?From=PAY&Operation={operation}&SOAPAction={action}");
            gateway.post_to(&path, "", "<a/>");
        }
    });
}

#[test]
fn a_password_in_a_broken_body_is_not_kept() {
    assert_no_password_is_kept(|gateway| {
        let wrapper = wrapper_with_password("PERSON", PASSWORD);
        for whole in [wrapper, envelope_with_password(PASSWORD)] {
            gateway.post("", &whole[..whole.len() - 4]);
        }
        gateway.post("", format!("From=FIN&Password={PASSWORD}"));
        gateway.post(
            "",
            format!("<request><from password='{PASSWORD}'/></request>"),
        );

        for unescaped in ["p&ss-w0rd;", "p<ss-w0rd>", "p<ss-w0rd:x/>"] {
            gateway.post("", wrapper_with_password("PERSON", unescaped));
            gateway.post_to(SOAP, "", envelope_with_password(unescaped));
        }
    });
}

#[test]
fn a_password_in_a_mistyped_url_is_not_kept() {
    assert_no_password_is_kept(|gateway| {
        for mistyped in [
            "?Operation=PERSON;From=FIN;Password=p@ss-w0rd",
            "&From=FIN&Password=p@ss-w0rd",
            "/&Password=p@ss-w0rd",
            "?From%3DFIN%26Password%3Dp%40ss-w0rd",
        ] {
            gateway.post_to(&format!("{HTTP}{mistyped}"), "", "<a/>");
        }
    });
}

#[test]
fn an_envelope_that_was_packed_unannounced_is_not_kept() {
    let sent = packed(wrapper_with_password("PERSON", PASSWORD));
    let kept = assert_no_password_is_kept(|gateway| drop(gateway.post("", &sent)));
    assert!(!kept.contains(&sent[..40]));
}
