//! check, explain, send, encode and decode.

use crate::rig::*;

/// Runs a command beside a `psigw.toml` of these bytes.
fn with_config(config: impl AsRef<[u8]>, line: &str, input: &str) -> Output {
    let folder = folder_with(&[("psigw.toml", config.as_ref())]);
    psigw(folder.path(), &format!("{line} --config psigw.toml"), input)
}

#[test]
fn check_reads_a_config_however_it_was_saved() {
    let config = payroll_config().set_in("transaction", for_operation("ORDER"), "type", "ia");
    let on_windows = config.to_string().replace('\n', "\r\n");
    let with_bom = format!("\u{FEFF}{on_windows}").into_bytes();

    for saved in [with_bom, utf16(&on_windows)] {
        let checked = with_config(saved, "check", "");
        assert_has(&checked.err, &["ORDER from the node PAY is ambiguous"]);
        assert_has(&checked.ok(), &["3 nodes, 6 transactions"]);
    }
}

#[test]
fn check_names_the_line_of_a_mistake() {
    let config = payroll_config().set_in("transaction", for_operation("BALANCE"), "type", "IX");
    let text = config.to_string();
    let line = text.lines().position(|line| line.contains("IX")).unwrap() + 1;

    let error = with_config(text.replace('\n', "\r\n"), "check", "").failed();

    assert_has(&error, &[&format!("psigw.toml:{line}:"), "IA, IS, OA, OS"]);
}

fn explain(flags: &str, input: &str) -> Output {
    let config = payroll_config().to_string();
    with_config(config, &format!("explain {flags}"), input)
}

#[test]
fn explain_says_why_the_other_transactions_do_not_match() {
    let shown = explain("--from PAY --operation ORDER.v2", "").ok();
    let objection = "no: the request asks for version v2";
    assert_has(&shown, &["ORDER.v1 (IA)", objection, "MATCHES"]);
}

#[test]
fn explain_fails_with_the_fix_for_a_request_that_would_be_refused() {
    let shown = explain("--from PAY --operation order", "").failed();
    assert_has(&shown, &["Refused as no-transaction", "write ORDER"]);
}

const SAVED_REQUEST: &str = "POST /PSIGW/HttpListeningConnector?Password=p@ss-w0rd HTTP/1.1\n\
    From: FIN\nContent-Length: 3\n\n\
    <IBRequest><MessageName>PERSON</MessageName></IBRequest>\n";

#[test]
fn explain_shows_where_each_field_of_a_saved_request_came_from() {
    assert_has(
        &explain("-", SAVED_REQUEST).ok(),
        &[
            "PERSON  from the wrapper",
            "FIN     from the header",
            "***     from the query",
            "it belongs to the node PAY",
            "Accepted as PERSON.v1 (IA)",
        ],
    );
}

#[test]
fn explain_reads_a_request_whose_lines_end_in_carriage_returns() {
    let saved = SAVED_REQUEST.replace('\n', "\r");
    assert_eq!(explain("-", &saved).ok(), explain("-", SAVED_REQUEST).ok());
}

#[test]
fn explain_says_that_a_saved_request_is_empty() {
    assert_has(
        &explain("-", "\n").failed(),
        &["the saved request is empty"],
    );
}

const AWKWARD_BODY: &str = "<a>é &amp; ]]&gt;</a>";
const EVERY_CONNECTOR: [&str; 10] = [
    "http",
    "http --compress",
    "http --wrapper",
    "http --wrapper --compress",
    "peoplesoft",
    "peoplesoft --plain",
    "ps81",
    "ps81 --compress",
    "soap",
    "soap --compress",
];

fn send(gateway: &Gateway, connector: &str, operation: &str) -> Output {
    let line = format!(
        "send {} --from FIN --password p@ss-w0rd --body - --connector {connector} \
         --operation {operation}",
        gateway.url()
    );
    psigw(gateway.folder(), &line, AWKWARD_BODY)
}

#[test]
fn send_delivers_its_body_through_every_connector() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    for connector in EVERY_CONNECTOR {
        send(&gateway, connector, "PERSON.v1").ok();
        assert_eq!(gateway.last()["body"], AWKWARD_BODY, "{connector}");
    }
}

#[test]
fn send_prints_the_answer_from_every_connector() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    for connector in EVERY_CONNECTOR {
        assert_has(&send(&gateway, connector, "BALANCE").ok(), &["<B>12</B>"]);
    }
}

#[test]
fn send_fails_on_an_error_inside_200_from_every_connector() {
    let gateway = Gateway::start(&payroll_config(), Store::None);
    for connector in EVERY_CONNECTOR {
        let error = send(&gateway, connector, "PERSON.v7").failed();
        assert_has(&error, &["refused as no-transaction", "(158,505)"]);
    }
}

fn send_to(receiver: &Receiver, flags: &str) -> Output {
    let line = format!("send {} {flags}", receiver.url);
    psigw(&repository(""), &line, "")
}

#[test]
fn sends_wrapper_keeps_to_its_schema() {
    let receiver = Receiver::new();
    let flags = "--from A --password b --to C --operation D.v1 --wrapper --compress";

    send_to(&receiver, flags).ok();

    assert_valid("IBRequest.xsd", &receiver.bodies()[0]);
}

#[test]
fn send_names_psigw_as_its_user_agent() {
    let receiver = Receiver::new();
    send_to(&receiver, "--operation A").ok();
    let request = &receiver.requests()[0];
    assert_has(request.header("User-Agent").unwrap(), &["psigw/"]);
}

#[test]
fn send_prints_a_compressed_error_inside_200_and_fails() {
    let error = "<IBResponse><StatusCode>20</StatusCode><DefaultMessage>no</DefaultMessage>\
                 </IBResponse>";
    for (coding, body) in [("gzip", gzip(error)), ("deflate", zlib(error))] {
        let answer = Answer::status(200).header("Content-Encoding", coding);
        let receiver = Receiver::always(answer.body(body));

        let output = send_to(&receiver, "--operation A").failed();

        assert_has(&output, &[error, "refused: no"]);
    }
}

#[test]
fn send_quotes_a_compressed_error_page_as_text() {
    let answer = Answer::status(500).header("Content-Encoding", "gzip");
    let receiver = Receiver::always(answer.body(gzip("out of paper")));

    let output = send_to(&receiver, "--operation A").failed();

    assert_has(&output, &["HTTP 500 Internal Server Error: out of paper"]);
}

fn decode(input: impl AsRef<[u8]>) -> Output {
    psigw(&repository(""), "decode", input)
}

fn three_rowsets() -> [String; 3] {
    [0, 1, 2].map(|seed| psigw::internals::rowset(3000, seed))
}

#[track_caller]
fn assert_decodes_to_three_rowsets(input: impl AsRef<[u8]>) {
    let mut expected = String::new();
    for (body, number) in three_rowsets().iter().zip(1..) {
        expected += &format!("==> body {number} of 3 <==\n{body}\n");
    }
    assert_eq!(decode(input).ok(), expected);
}

/// The three rowsets, packed, with each line of BASE64 passed through `decorate`.
fn decorated_lines(decorate: impl Fn(&str) -> String) -> String {
    let packed = three_rowsets().map(packed).concat();
    packed.lines().map(decorate).collect()
}

#[test]
fn decode_undoes_encode() {
    let body = psigw::internals::rowset(3000, 0);
    let encoded = psigw(&repository(""), "encode", &body).ok();
    assert_eq!(decode(encoded).ok(), body);
}

#[test]
fn decode_finds_the_bodies_in_an_html_log() {
    let [first, second, third] = three_rowsets().map(packed);
    let log = format!(
        "<html><b>Request</b> hello there<pre>{}</pre><p>{}Response\
         <td>&lt;Data&gt;{}&lt;/Data&gt;</td>",
        first.replace('+', "&#43;"),
        second.replace("\r\n", "<BR>\n"),
        third.replace("\r\n", "")
    );

    assert_decodes_to_three_rowsets(&log);
    assert_decodes_to_three_rowsets(utf16(&log));
}

#[test]
fn decode_finds_the_bodies_in_a_mime_capture() {
    let [first, second, third] = three_rowsets();
    let request = mime("", &[&first, &second, &third]);
    assert_decodes_to_three_rowsets(format!("POST / HTTP/1.1\r\n\r\n{request}"));
}

#[test]
fn decode_finds_the_bodies_in_the_rows_of_a_table() {
    let table = decorated_lines(|line| format!("<tr><td class='x'>{line}</td></tr>"));
    assert_decodes_to_three_rowsets(table.replace('+', "&plus;"));
}

#[test]
fn decode_finds_the_bodies_behind_timestamps() {
    let log = decorated_lines(|line| format!("2026-03-25 10:00:01 > {line}\n"));
    assert_decodes_to_three_rowsets(log);
}

#[test]
fn decode_tells_bodies_apart_that_have_nothing_between_them() {
    // Some of so many end on a full line.
    let bodies = (0..150).map(|seed| packed(psigw::internals::rowset(900, seed)));

    let decoded = decode(bodies.collect::<String>()).ok();

    assert_eq!(decoded.matches("</PERSON_SYNC>").count(), 150);
}

#[test]
fn decode_says_that_a_body_is_cut_off() {
    let whole = packed(psigw::internals::rowset(3000, 0));
    assert_has(&decode(&whole[..156]).failed(), &["cut off"]);
}
