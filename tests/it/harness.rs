//! Stubs, faults, verify, spaces, lint, learning and recording.

use std::io::{ErrorKind, Read};

use serde_json::{Value, json};

use crate::connectors::{PAY, catalog};
use crate::rig::*;
use crate::services::envelope;

const BALANCE: &str = "From: PAY | OperationName: BALANCE";

fn harness(more: &str) -> Gateway {
    Gateway::start(&(catalog() + more), Store::Memory)
}

/// The explanation, or "ok".
fn verify(gateway: &Gateway, expected: Value) -> String {
    gateway.api("/api/verify", expected)["explanation"]
        .as_str()
        .unwrap_or("ok")
        .into()
}

#[test]
fn stubs_match_on_every_part_and_a_miss_shows_the_nearest() {
    let gateway = harness(&transactions(&["PAY ASK.v1 IS"]));
    let ask = |headers: &str, body: &str| {
        gateway.post(&format!("From: PAY | OperationName: ASK | {headers}"), body)
    };
    assert_has(&ask("", "").refused("no-handler"), &["has no stub"]);
    gateway.api(
        "/api/stubs",
        json!({ "operation": "ASK", "when": { "node": "FIN", "version": "v2", "xpath": "/other" } }),
    );
    gateway.api("/api/stubs", json!({ "operation": "ASK", "when": { "xpath": "//ID = 'KU9'", "headers": { "X-Term": "fall" } }, "body": "<a v=\"{{ xpath('//NOTE') }}\"/>" }));
    gateway.api("/api/stubs", json!({ "operation": "ASK", "when": { "json": { "lines.0.n": 7 }, "node": "PAY" }, "error": "handler-error", "body": "Row {{ json('lines.0.n') }} & co" }));
    let body = "<p:r xmlns:p='u'><p:ID>KU9</p:ID><NOTE>\"&lt;{{ node }}</NOTE></p:r>";
    assert_eq!(
        ask("x-term: fall", body).text(),
        "<a v=\"&quot;&lt;{{ node }}\"/>"
    );
    assert_has(
        &ask("X-Term: spring", body).refused("no-handler"),
        &["nearest of 3"],
    );
    assert_has(
        &ask("", r#"<data PsNonXml="Yes">{"lines": [{"n": 7}]}</data>"#).text(),
        &["<![CDATA[Row 7 & co (158,10001)]]>"],
    );
    gateway.api("/api/reset", json!({}));
    gateway.api(
        "/api/stubs",
        json!({ "operation": "ASK", "when": { "xpath": "//ID = 'KU7'" } }),
    );
    assert_has(
        &ask("", body).refused("no-handler"),
        &["the XPath //ID = 'KU7' is false (//ID is \"KU9\")"],
    );
    for (stub, problem) in [
        (
            json!({ "operation": "ASK", "bdy": "" }),
            "Did you mean body",
        ),
        (
            json!({ "operation": "ASK", "when": { "xpath": "//[" } }),
            "not XPath",
        ),
    ] {
        let reply = call(gateway.admin, "POST /api/stubs", "", stub.to_string()).unwrap();
        assert_has(
            &(reply.head.clone() + &reply.text()),
            &["HTTP/1.1 400", problem],
        );
    }
}

#[test]
fn times_is_exact_under_concurrency() {
    let gateway = harness("");
    gateway.api(
        "/api/stubs",
        json!({ "operation": "BALANCE", "body": "<N>{{ call }}</N>", "times": 25 }),
    );
    let ten = || [(); 10].map(|()| gateway.post(BALANCE, "").text());
    let replies: std::collections::BTreeSet<_> = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(ten))
            .map(|sender| sender.join().unwrap())
    })
    .concat()
    .into_iter()
    .collect();
    assert_eq!(
        replies,
        (1..=25)
            .map(|n| format!("<N>{n}</N>"))
            .chain(["<B>12</B>".into()])
            .collect()
    );
}

#[test]
fn sequences_and_state_cover_polling_and_create_then_get() {
    let stubs = r#"
        [[stub]]
        operation = 'POLL'
        sequence = [{ body = '<s>queued</s>' }, { error = 'busy' }, { body = '<s>done</s>' }]
        [[stub]]
        operation = 'CREATE'
        body = '<key>{{ call }}</key>'
        set = { 'person/{{ call }}' = "{{ xpath('/name') }}" }
        [[stub]]
        operation = 'GET'
        when.state = { "person/{{ xpath('/key') }}" = '*' }
        body = "<name>{{ state['person/' ~ xpath('/key')] }}</name>"
    "#;
    let gateway =
        harness(&(transactions(&["PAY POLL.v1 IS", "PAY CREATE.v1 IS", "PAY GET.v1 IS"]) + stubs));
    let send = |space: &str, name: &str, body: &str| {
        gateway.post(
            &format!("From: PAY | OperationName: {name} | X-Psigw-Space: {space}"),
            body,
        )
    };
    assert_eq!(send("a", "POLL", "").text(), "<s>queued</s>");
    send("a", "POLL", "").refused("busy");
    assert_eq!(
        ["a", "a", "b"].map(|space| send(space, "POLL", "").text()),
        ["<s>done</s>", "<s>done</s>", "<s>queued</s>"]
    );
    let key = send("a", "CREATE", "<name>A &amp; B</name>").text();
    assert_eq!(send("a", "GET", &key).text(), "<name>A &amp; B</name>");
    assert_has(
        &send("b", "GET", &key).refused("no-handler"),
        &["the state person/1 is absent"],
    );
}

#[test]
fn each_break_does_to_the_connection_what_it_says() {
    let gateway = harness("");
    let broken = |how: &str| {
        gateway
            .command(
                &format!("fault --break {how} --times 1 --operation PERSON"),
                "",
            )
            .ok();
        call(
            gateway.port,
            &format!("POST {HTTP}"),
            &format!("{PAY} | ExternalMessageID: {how}"),
            "<a/>",
        )
    };
    assert_eq!(
        broken("reset").unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
    assert_eq!(
        verify(&gateway, json!({ "operation": "PERSON", "count": 0 })),
        "ok"
    );
    assert_eq!(
        broken("cut-off").unwrap_err().kind(),
        ErrorKind::UnexpectedEof
    );
    assert!(!broken("garble").unwrap().text().contains("StatusCode"));
    assert_eq!(
        broken("lose-ack").unwrap_err().kind(),
        ErrorKind::UnexpectedEof
    );
    gateway
        .post(&format!("{PAY} | ExternalMessageID: lose-ack"), "<a/>")
        .accepted();
    assert_eq!(
        verify(
            &gateway,
            json!({ "operation": "PERSON", "count": 4, "messages": 3, "status": "Done" })
        ),
        "ok"
    );
}

#[test]
fn a_seeded_share_strikes_the_same_calls_and_any_reason_can_be_staged() {
    let gateway = harness("");
    let pattern = |space: &str, seed: u64| {
        gateway.api(
            &format!("/s/{space}/api/faults"),
            json!({ "error": "no-transaction", "share": 0.3, "seed": seed }),
        );
        [(); 200].map(|()| {
            gateway
                .post_to(&format!("/s/{space}{HTTP}"), PAY, "")
                .header("x-psigw-reason")
                .is_some()
        })
    };
    let first = pattern("a", 7);
    assert!(
        first == pattern("b", 7)
            && first != pattern("c", 8)
            && (40..80).contains(&first.iter().filter(|struck| **struck).count())
    );
    let reasons =
        gateway.api("/api/openapi.json", None)["components"]["schemas"]["Reason"]["enum"].take();
    let manual = std::fs::read_to_string(repository("docs/errors.md")).unwrap();
    for reason in reasons
        .as_array()
        .unwrap()
        .iter()
        .map(|reason| reason.as_str().unwrap())
    {
        gateway.api("/api/faults", json!({ "error": reason, "times": 1 }));
        let reply = gateway.post(PAY, "");
        reply.refused(reason);
        assert_valid("IBResponse.xsd", &reply.text());
        let number = reply
            .text()
            .split("MessageID>")
            .nth(1)
            .unwrap()
            .trim_end_matches("</")
            .to_owned();
        assert!(
            manual
                .lines()
                .any(|line| line.contains(&format!("`{reason}`"))
                    && line.contains(&format!(",{number} "))),
            "the manual lacks {reason} {number}"
        );
    }
}

#[test]
fn a_delayed_call_is_in_the_journal_at_once_and_holds_its_handler() {
    let gateway = harness("delay = '60s..61s'\n[limits]\nhandlers = 1\nhandler_wait = '50ms'\n");
    let port = gateway.port;
    std::thread::spawn(move || call(port, &format!("POST {HTTP}"), BALANCE, "").ok());
    assert_eq!(
        verify(&gateway, json!({ "operation": "BALANCE", "within": "30s" })),
        "ok"
    );
    assert_has(
        &gateway.post(BALANCE, "").refused("busy"),
        &["limits.handlers"],
    );
}

#[test]
fn verify_checks_counts_order_refusals_and_status_and_says_what_came() {
    let gateway = harness(
        "[[stub]]\noperation = 'ORDER'\nwhen = { version = 'v2' }\nerror = 'handler-error'\nbody = 'out of stock'\n",
    );
    for (name, body) in [
        ("ORDER.v1", "<n>1</n>"),
        ("PERSON.v1", "<n>2</n>"),
        ("ORDER.v2", "<n>3</n>"),
    ] {
        gateway
            .post(&format!("From: PAY | OperationName: {name}"), body)
            .accepted();
    }
    gateway
        .command("verify --order ORDER.v1,PERSON,ORDER --no-refusals", "")
        .ok();
    gateway.post("From: PAY | OperationName: Person.v1", "<n>4</n>");
    let cases = [
        (
            json!({ "operation": "ORDER", "version": "v1", "status": "done", "within": "60s" }),
            "ok",
        ),
        (
            json!({ "operation": "ORDER.v2", "status": "Error", "within": "60s" }),
            "ok",
        ),
        (
            json!({ "operation": "ORDER", "status": "Done" }),
            "out of stock",
        ),
        (
            json!({ "operation": "ORDER", "count": 1, "within": "60s" }),
            "exactly 1 accepted request of ORDER, and found 2",
        ),
        (
            json!({ "operation": "PERSON", "xpath": "/n = 4" }),
            "Only the case differs",
        ),
        (
            json!({ "operation": "ORDER", "order": [{ "xpath": "/n = 3" }, { "xpath": "/n = 1" }] }),
            "step 2 of the order",
        ),
        (
            json!({ "no_refusals": true }),
            "request 4 (Person.v1 from PAY) was refused",
        ),
    ];
    cases
        .into_iter()
        .for_each(|(expected, words)| assert_has(&verify(&gateway, expected), &[words]));
    assert_has(
        &gateway
            .command("verify --operation PERSON --node FIN", "")
            .failed(),
        &["the node is \"PAY\", not \"FIN\""],
    );
}

#[test]
fn a_verify_that_needs_evicted_entries_says_so_and_fails() {
    let gateway = harness("[limits]\njournal = '20KiB'\n");
    gateway.post("From: NOBODY", "");
    (0..40).for_each(|n| drop(gateway.post(PAY, format!("<n>{n}</n>"))));
    let kept = gateway.api("/api/requests", None);
    for expected in [
        json!({ "operation": "PERSON", "count": kept["total"] }),
        json!({ "operation": "PERSON", "xpath": "/n = 0", "count": 0 }),
        json!({ "no_refusals": true }),
    ] {
        assert_has(
            &verify(&gateway, expected),
            &[&format!("{} entries were evicted", kept["evicted"])],
        );
    }
    assert_eq!(
        [
            json!({ "operation": "PERSON", "xpath": "/n = 39" }),
            json!({ "operation": "ORDER", "count": 0 })
        ]
        .map(|expected| verify(&gateway, expected)),
        ["ok"; 2]
    );
}

#[test]
fn spaces_share_no_lanes_or_keys_and_are_bounded_and_expire() {
    let gateway = harness("[limits]\nspaces = 2\nspace_idle = '1h'\n");
    gateway.api(
        "/s/a/api/stubs",
        json!({ "operation": "PERSON", "error": "handler-error" }),
    );
    gateway.api("/s/b/api/stubs", json!({ "operation": "PERSON" }));
    let send = |space: &str| {
        gateway.post_to(
            &format!("/s/{space}{HTTP}"),
            &format!("{PAY} | ExternalMessageID: same"),
            "<a/>",
        )
    };
    assert_ne!(send("a").accepted(), send("b").accepted());
    for (space, status) in [("a", "Error"), ("b", "Done")] {
        gateway
            .command(&format!("verify --space {space} --operation PERSON --count 1 --status {status} --within 60s"), "")
            .ok();
    }
    let before_reset = send("a").accepted();
    gateway.api("/s/a/api/reset", json!({}));
    assert_ne!(send("a").accepted(), before_reset);
    gateway
        .command(
            "verify --space a --operation PERSON --status Done --within 60s",
            "",
        )
        .ok();
    assert_has(&send("c").refused("busy"), &["limits.spaces"]);
    call(gateway.admin, "DELETE /s/a/api/space", "", "").unwrap();
    send("c").accepted();
    gateway.reconfigure(|config| config.replace("'1h'", "'1ms'"));
    wait_for("the spaces expire", || {
        gateway.api("/api/spaces", None)["spaces"] == json!([])
    });
    assert_eq!(gateway.api("/s/b/api/requests", None)["total"], 0);
}

#[test]
fn lint_warns_of_what_will_hurt() {
    let gateway = harness("");
    let rules = |path: &str, headers: &str, body: &str| {
        gateway
            .post_to(&format!("{HTTP}{path}"), headers, body)
            .accepted();
        gateway.last()["lint"]
            .as_array()
            .unwrap()
            .iter()
            .map(|warning| warning["rule"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        rules("", &format!("{PAY} | Content-Type: text/xml"), "<a/>"),
        ""
    );
    assert_eq!(
        rules(
            "?Password=x",
            "From: PAY | OperationName: PERSON | Content-Type: application/json",
            "<a/>"
        ),
        "password-in-url no-version resent-without-id wrong-media-type"
    );
    assert_eq!(
        rules("", &format!("{PAY} | ExternalMessageID: 1"), "<a/>"),
        ""
    );
}

#[test]
fn publishing_reaches_a_receiver_as_peoplesoft_would() {
    let receiver = Receiver::new();
    let gateway = Gateway::start(
        &crate::engine::hub(&[("A", &receiver.url)], ""),
        Store::Memory,
    );
    assert_has(
        &gateway.command("publish --operation JOB --rows 3", "").ok(),
        &["to A"],
    );
    let request = &receiver.wait_for(1)[0];
    assert_eq!(
        (
            request.header("From"),
            request.text().matches("<Transaction>").count()
        ),
        (Some("PSFT_HR"), 3)
    );
    assert_has(
        &gateway.command("publish --operation JOBS", "").failed(),
        &["Did you mean JOB"],
    );
}

/// One request to each kind of connector, and the replies.
fn tour(gateway: &Gateway) -> [String; 5] {
    let replies = [
        gateway.post(
            "From: FIN | To: PSFT_HR | Password: p@ss-w0rd | OperationName: PERSON.v1",
            "<a/>",
        ),
        gateway.post_to(
            SOAP,
            "SOAPAction: BALANCE.v1",
            envelope(
                "<UsernameToken><Username>PS</Username><Password>t0ken</Password></UsernameToken>",
                "<id>1</id>",
            ),
        ),
        gateway.post(
            "From: PAY | OperationName: BALANCE | OperationType: sync",
            "<id>2</id>",
        ),
        gateway.post(
            "From: PAY | OperationName: BALANCE | OperationType: sync",
            "<id>2</id>",
        ),
        gateway.request(&format!("GET {REST}/EMP.v1/employee/7?full=yes"), "", ""),
    ];
    replies.map(|reply| {
        format!(
            "{} {}",
            reply.status(),
            reply
                .text()
                .replace(reply.header("TransactionID").unwrap(), "ID")
        )
    })
}

#[test]
fn what_learn_prints_is_a_catalog_that_takes_the_same_requests() {
    let mut learner = Gateway::with("[gateway]", Store::None, &[], "exec psigw --learn");
    let replies = tour(&learner);
    assert!(
        replies
            .iter()
            .all(|reply| reply.starts_with("200 ") && !reply.contains("error")),
        "{replies:?}"
    );
    learner.stop("INT");
    let mut config = String::new();
    learner.stdout.read_to_string(&mut config).unwrap();
    assert!(!config.contains("w0rd"));
    assert_eq!(tour(&Gateway::start(&config, Store::None)), replies);
}

#[test]
fn a_recording_replays_offline_and_holds_no_credentials() {
    let stubs = "[[stub]]\noperation = 'BALANCE'\nbody = \"<B>{{ xpath('/id') }} {{ call }} {{ '{{' }}</B>\"\n[[stub]]\noperation = 'EMP'\nstatus = 404\nbody = '[{{ path.id }}]'\n\
                 [[operation]]\nname = 'EMP'\nrest = { method = 'GET', templates = ['employee/{id}'] }\n";
    let real = Gateway::start(
        &(catalog().replacen("node = [", "node = [{ name = 'ANONYMOUS' }, ", 1)
            + &transactions(&["* EMP.v1 IS"])
            + stubs),
        Store::None,
    );
    let mut recorder = Gateway::with(
        "[gateway]",
        Store::None,
        &[],
        &format!("exec psigw --record tape.toml --upstream {}", real.url()),
    );
    let replies = tour(&recorder);
    assert_eq!([&replies[3], &replies[4]], ["200 <B>2 3 {{</B>", "404 [7]"]);
    recorder
        .post_to(&format!("{HTTP}/%2e%2e/admin"), PAY, "")
        .refused("bad-envelope");
    recorder.stop("TERM");
    drop(real);
    let tape = std::fs::read_to_string(recorder.folder().join("tape.toml")).unwrap();
    assert!(!tape.contains("w0rd") && !tape.contains("t0ken"));
    assert_eq!(tour(&Gateway::start(&tape, Store::None)), replies);
}

#[tokio::test]
async fn an_embedded_gateway_works_in_an_async_test_and_stops_when_dropped() {
    let gateway = psigw::Gateway::start(&catalog()).unwrap();
    let port = gateway.url().rsplit(':').next().unwrap().parse().unwrap();
    gateway
        .stub(json!({ "operation": "BALANCE", "body": "<own/>" }))
        .unwrap();
    assert_eq!(
        call(port, &format!("POST {HTTP}"), BALANCE, "<q/>")
            .unwrap()
            .text(),
        "<own/>"
    );
    assert_eq!(gateway.requests().unwrap()[0].body, "<q/>");
    assert_has(
        &gateway
            .verify(r#"{"operation": "PERSON"}"#)
            .unwrap_err()
            .to_string(),
        &["found none", "BALANCE"],
    );
    assert_has(
        &gateway
            .fault(r#"{"operation": "BALANCE.v9", "error": "busy"}"#)
            .unwrap_err()
            .to_string(),
        &["matches nothing"],
    );
    drop(gateway);
    assert_eq!(
        call(port, "GET /", "", "").unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
    assert_has(
        &psigw::Gateway::start("nodes = []").unwrap_err().to_string(),
        &["Did you mean node"],
    );
}

#[test]
fn a_call_that_is_still_with_its_target_is_listed_and_not_yet_counted() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let node = format!(
        "node = [{{ name = 'FAR', url = 'http://{}' }}, ",
        silent.local_addr().unwrap()
    );
    let gateway = Gateway::start(
        &(catalog().replacen("node = [", &node, 1)
            + &transactions(&["PAY ASK.v1 IS", "FAR ASK.v1 OS"])),
        Store::None,
    );
    let port = gateway.port;
    std::thread::spawn(move || {
        call(
            port,
            &format!("POST {HTTP}"),
            "From: PAY | OperationName: ASK",
            "",
        )
        .ok()
    });
    wait_for("it is in the journal", || gateway.last()["pending"] == true);
    assert_has(
        &verify(&gateway, json!({ "operation": "ASK" })),
        &["has not answered yet"],
    );
    assert_has(
        &verify(&gateway, json!({ "no_refusals": true })),
        &["may yet be"],
    );
}

#[test]
fn a_templates_own_markup_is_not_escaped() {
    let gateway = harness("");
    let body =
        "<r>{% macro item(v) %}<i>{{ v }}</i>{% endmacro %}{{ item(xpath('/q')) }}{{ 1 == 1 }}</r>";
    gateway.api(
        "/api/stubs",
        json!({ "operation": "BALANCE", "body": body }),
    );
    assert_eq!(
        gateway.post(BALANCE, "<q>&amp;</q>").text(),
        "<r><i>&amp;</i>true</r>"
    );
}
