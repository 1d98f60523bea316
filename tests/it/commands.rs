//! check, explain, send, encode, decode and generate.

use crate::connectors::catalog;
use crate::rig::*;

#[test]
fn check_reads_a_config_however_it_was_saved_and_names_the_line() {
    let config = catalog().replace("'IA'", "'ia'").replace('\n', "\r\n");
    let folder = folder_with(&[
        ("bom.toml", format!("\u{FEFF}{config}").as_bytes()),
        ("wide.toml", &utf16(&config)),
        ("bad.toml", config.replace("'IS'", "'IX'").as_bytes()),
    ]);
    for file in ["bom.toml", "wide.toml"] {
        let checked = psigw(folder.path(), &format!("check --config {file}"), "");
        assert_has(&checked.err, &["ORDER from the node PAY is ambiguous"]);
        assert_has(&checked.ok(), &["3 nodes, 6 transactions"]);
    }
    assert_has(
        &psigw(folder.path(), "check --config bad.toml", "").failed(),
        &["bad.toml:30:", "IA, IS, OA, OS"],
    );
}

#[test]
fn explain_shows_each_source_and_why_the_others_do_not_match() {
    let folder = folder_with(&[("psigw.toml", catalog().as_bytes())]);
    let explain = |flags: &str, input: &str| {
        psigw(
            folder.path(),
            &format!("explain --config psigw.toml {flags}"),
            input,
        )
    };
    assert_has(
        &explain("--from PAY --operation ORDER.v2", "").ok(),
        &[
            "ORDER.v1 (IA)",
            "no: the request asks for version v2",
            "MATCHES",
        ],
    );
    assert_has(
        &explain("--from PAY --operation order", "").failed(),
        &["Refused as no-transaction", "write ORDER"],
    );
    let saved = format!(
        "POST {HTTP}?Password=p@ss-w0rd HTTP/1.1\nFrom: FIN\nContent-Length: 3\n\n<IBRequest><MessageName>PERSON</MessageName></IBRequest>\n"
    );
    let shown = explain("-", &saved).ok();
    assert_eq!(explain("-", &saved.replace('\n', "\r")).ok(), shown);
    assert_has(
        &shown,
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
fn send_speaks_every_connector_and_fails_on_an_error_inside_200() {
    let gateway = Gateway::start(&catalog(), Store::None);
    for flags in [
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
    ] {
        let send = |more: &str| {
            psigw(
                gateway.folder(),
                &format!(
                    "send {} --from FIN --password p@ss-w0rd --body - --connector {flags} {more}",
                    gateway.url()
                ),
                "<a>é &amp; ]]&gt;</a>",
            )
        };
        send("--operation PERSON.v1").ok();
        assert_eq!(gateway.last()["body"], "<a>é &amp; ]]&gt;</a>", "{flags}");
        assert_has(&send("--operation BALANCE").ok(), &["<B>12</B>"]);
        assert_has(
            &send("--operation PERSON.v7").failed(),
            &["refused as no-transaction", "(158,505)"],
        );
    }
    let receiver = Receiver::new();
    psigw(
        gateway.folder(),
        &format!(
            "send {} --from A --password b --to C --operation D.v1 --wrapper --compress",
            receiver.url
        ),
        "",
    )
    .ok();
    assert_valid("IBRequest.xsd", &receiver.bodies()[0]);
}

#[test]
fn decode_finds_every_body_whatever_surrounds_it() {
    let folder = folder_with(&[]);
    let bodies: Vec<_> = (0..3)
        .map(|seed| psigw::internals::rowset(3000, seed))
        .collect();
    let encoded = psigw(folder.path(), "encode", &bodies[0]).ok();
    assert_eq!(psigw(folder.path(), "decode", encoded).ok(), bodies[0]);
    let log = format!(
        "<html><b>Request</b> hello there<pre>{}</pre><p>{}Response<td>&lt;Data&gt;{}&lt;/Data&gt;</td>",
        packed(&bodies[0]).replace('+', "&#43;"),
        packed(&bodies[1]).replace("\r\n", "<BR>\n"),
        packed(&bodies[2]).replace("\r\n", "")
    );
    let capture = format!(
        "POST / HTTP/1.1\r\n\r\n{}",
        mime("", &[&bodies[0], &bodies[1], &bodies[2]])
    );
    let expected: String = bodies
        .iter()
        .zip(1..)
        .map(|(body, number)| format!("==> body {number} of 3 <==\n{body}\n"))
        .collect();
    let each_line = |form: &str| {
        bodies
            .iter()
            .flat_map(|body| {
                packed(body)
                    .lines()
                    .map(|line| form.replace("{}", line))
                    .collect::<Vec<_>>()
            })
            .collect::<String>()
    };
    let (table, stamped) = (
        each_line("<tr><td class='x'>{}</td></tr>").replace('+', "&plus;"),
        each_line("2026-03-25 10:00:01 > {}\n"),
    );
    for input in [
        table.as_bytes(),
        stamped.as_bytes(),
        log.as_bytes(),
        capture.as_bytes(),
        &utf16(&log),
    ] {
        assert_eq!(psigw(folder.path(), "decode", input).ok(), expected);
    }
    // Some of these end on a full line, with nothing between them and the next.
    let many: Vec<_> = (0..150)
        .map(|seed| psigw::internals::rowset(900, seed))
        .collect();
    assert_eq!(
        psigw(
            folder.path(),
            "decode",
            many.iter().map(packed).collect::<String>()
        )
        .ok()
        .matches("</PERSON_SYNC>")
        .count(),
        150
    );
    assert_has(
        &psigw(folder.path(), "decode", &packed(&bodies[0])[..156]).failed(),
        &["cut off"],
    );
}

#[test]
fn generate_makes_a_rowset_that_the_gateway_takes() {
    let config = catalog()
        + "[[operation]]\nname = 'PERSON'\nversion = [{ name = 'v1', rowset.JOB = { EMPLID = 'CHAR', EFFDT = 'DATE', RATE = 'NUMBER' } }]\n";
    let csv =
        "New hires\n\nemplid;EffDt;rate\nA & B;25/03/2019;1.50\n007;04/03/2019;\nTotal;;1.50\n";
    let gateway = Gateway::with(
        &config,
        Store::None,
        &[("people.csv", &utf16(csv))],
        "exec psigw",
    );
    for flags in [
        "--config psigw.toml --rows 5",
        "--config psigw.toml --csv people.csv",
        "--csv people.csv --record JOB",
    ] {
        let rowset = psigw(
            gateway.folder(),
            &format!("generate --operation PERSON {flags}"),
            "",
        )
        .ok();
        gateway.post(crate::connectors::PAY, &rowset).accepted();
        assert!(
            !flags.contains("csv")
                || (!rowset.contains("Total")
                    && rowset.contains(">A &amp; B<")
                    && rowset.contains("<EFFDT>2019-03-04<")),
            "{rowset}"
        );
    }
}
