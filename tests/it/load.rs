//! What the generator sends and counts. How fast it is belongs to the benchmarks.

mod baseline;
mod capacity;
mod rows;
mod scenario;
mod stages;

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::rig::*;

/// How a run's requests ended, or those of one operation.
#[derive(Debug, Default, PartialEq, serde::Deserialize)]
struct Counts {
    accepted: u64,
    refused: u64,
    failed: u64,
}

impl Counts {
    fn of(figures: &Value) -> Self {
        let counts: Self = serde_json::from_value(figures.clone()).unwrap();
        if let Some(sent) = figures.get("sent") {
            assert_eq!(*sent, counts.accepted + counts.refused + counts.failed);
        }
        counts
    }

    fn answered(accepted: u64, refused: u64) -> Self {
        Self {
            accepted,
            refused,
            failed: 0,
        }
    }
}

fn payroll() -> Gateway {
    Gateway::start(&payroll_config(), Store::None)
}

fn load(gateway: &Gateway, flags: &str) -> Output {
    let line = format!("load {} {flags}", gateway.url());
    psigw(gateway.folder(), &line, "")
}

/// The JSON report of a run that must pass.
#[track_caller]
fn report(gateway: &Gateway, flags: &str) -> Value {
    serde_json::from_str(&load(gateway, &format!("{flags} --json")).ok()).unwrap()
}

fn read_page(gateway: &Gateway) -> String {
    std::fs::read_to_string(gateway.folder().join("page.html")).unwrap()
}

#[track_caller]
fn assert_usage_error(output: Output, fix: &str) {
    assert_eq!(output.code, 2, "{}{}", output.out, output.err);
    assert_has(&output.err, &[fix]);
}

/// The first line of each request, without its protocol.
fn request_lines(receiver: &Receiver) -> Vec<String> {
    let line = |request: &Message| request.head.split(" HTTP/").next().unwrap().to_owned();
    receiver.requests().iter().map(line).collect()
}

/// As `host:port`.
fn address_of(receiver: &Receiver) -> &str {
    receiver.url.split('/').nth(2).unwrap()
}

#[test]
fn errors_inside_200_are_counted_by_number_on_every_connector() {
    let gateway = payroll();
    let mix = "--from PAY --operation PERSON.v1=3 --operation BALANCE=1 --operation NONE=1";
    let connectors = [
        "http",
        "http --compress",
        "http --wrapper",
        "peoplesoft",
        "ps81",
        "soap",
    ];

    for connector in connectors {
        let flags = format!("{mix} --count 50 --connections 3 --connector {connector}");
        let report = report(&gateway, &flags);
        assert_eq!(Counts::of(&report), Counts::answered(40, 10), "{connector}");
        assert_eq!(report["refusals"][0]["cause"], "158,505", "{connector}");
    }
}

#[test]
fn a_rest_error_is_a_refusal() {
    let report = report(&payroll(), "--operation NONE.v1 --connector rest --count 5");
    assert_eq!(Counts::of(&report), Counts::answered(0, 5));
}

#[test]
fn a_json_query_that_fails_is_a_refusal_with_its_text() {
    let config = std::fs::read_to_string(repository("examples/demo.toml")).unwrap();
    let gateway = Gateway::start(&config, Store::None);
    let flags = "--connector rest --operation ExecuteQuery.v1 --path public/STAF/JSON/NONFILE";

    let summary = load(&gateway, &format!("{flags} --count 2")).ok();

    assert_has(&summary, &["Refused   2", "Did you mean STAFF?"]);
}

#[test]
fn a_reply_that_is_cut_off_is_a_failure() {
    let gateway = payroll();
    gateway.api("/api/faults", json!({ "break": "cut-off", "times": 4 }));

    let flags = "--from PAY --operation PERSON --count 20 --connections 1";
    let counts = Counts::of(&report(&gateway, flags));

    assert_eq!((counts.accepted, counts.refused, counts.failed), (16, 0, 4));
}

#[test]
fn each_operation_of_a_mix_gets_its_weight_and_its_own_figures() {
    let flags = "--from PAY --operation PERSON=3 --operation NONE --count 8";
    let operations = &report(&payroll(), flags)["operations"];

    assert_eq!(Counts::of(&operations[0]), Counts::answered(6, 0));
    assert_eq!(Counts::of(&operations[1]), Counts::answered(0, 2));
}

#[test]
fn only_errors_above_the_allowance_fail_a_run() {
    let gateway = payroll();
    let flags = "--from PAY --count 8 --operation NONE --operation PERSON";

    load(&gateway, &format!("{flags}=3 --max-errors 25%")).ok();
    let summary = load(&gateway, &format!("{flags} --max-errors 3")).failed();

    assert_has(&summary, &["4 of 8 were refused"]);
}

#[test]
fn with_json_a_broken_threshold_is_named_on_standard_error() {
    let flags = "--from PAY --count 2 --operation NONE --max-errors 0 --json";
    assert_has(&load(&payroll(), flags).err, &["above --max-errors 0"]);
}

#[test]
fn a_run_with_a_threshold_fails_if_nothing_was_accepted() {
    let flags = "--from PAY --count 8 --operation NONE --max-p99 1m";
    assert_has(&load(&payroll(), flags).failed(), &["nothing was accepted"]);
}

/// Ten calls of 50 ms are due within 10 ms, and one connection takes them in turn, so the last
/// cannot end before 500 ms.
fn load_past_capacity(more_flags: &str) -> Output {
    let gateway = Gateway::start(&slow_payroll_config("50ms"), Store::None);
    let flags = "--from PAY --operation BALANCE --rate 1000 --count 10 --connections 1";
    load(&gateway, &format!("{flags} {more_flags}"))
}

#[test]
fn latency_counts_from_the_schedule() {
    let report: Value = serde_json::from_str(&load_past_capacity("--json").ok()).unwrap();

    let longest = report["latency_ms"]["max"].as_f64().unwrap();
    assert!(longest > 480.0, "{report}");
    assert_has(report["bottleneck"].as_str().unwrap(), &["--connections"]);
}

#[test]
fn a_p99_above_its_threshold_fails_a_run() {
    let summary = load_past_capacity("--max-p99 100ms").failed();
    assert_has(&summary, &["above --max-p99 100ms"]);
}

#[test]
fn the_page_of_a_failed_run_has_its_five_lines_and_loads_nothing() {
    let gateway = payroll();
    let flags = "--from PAY --operation NONE --count 10 --max-errors 0 --html page.html";
    load(&gateway, flags).failed();

    let page = read_page(&gateway);
    assert_eq!(page.matches("<polyline").count(), 5);
    assert_has(&page, &["class=\"bad\"", "threshold on errors was broken"]);
    assert!(!page.contains("src=") && !page.contains("NaN"), "{page}");
}

#[test]
fn errors_are_on_the_timeline_and_in_its_chart_by_catalogue_number() {
    let gateway = payroll();
    let flags = "--from PAY --operation NONE --operation PERSON --count 10 --html page.html";
    let report = report(&gateway, flags);

    let points = report["timeline"].as_array().unwrap().iter();
    let counts = points.filter_map(|point| point["errors"]["158,505"].as_u64());
    assert_eq!(counts.sum::<u64>(), 5);
    let parts = [
        "Errors over time",
        "</i>158,505</li>",
        "<rect class=\"red\"",
    ];
    assert_has(&read_page(&gateway), &parts);
}

#[test]
fn a_password_in_the_url_reaches_no_report() {
    let gateway = payroll();
    let url = format!("me:s3cret@127.0.0.1:{}{HTTP}?Password=s3cret", gateway.port);
    let line = format!("load {url} --operation PERSON --count 1 --json --html page.html");

    let json = psigw(gateway.folder(), &line, "").ok();

    assert!(!(json + &read_page(&gateway)).contains("s3cret"));
}

#[test]
fn a_ramp_schedules_the_area_under_its_rate() {
    let flags = "--from PAY --operation PERSON --ramp-to 100 --duration 1s";
    let report = report(&payroll(), flags);

    let [sent, unsent] = ["sent", "unsent"].map(|key| report[key].as_u64().unwrap());
    assert_eq!(sent + unsent, 50);
}

fn payroll_with_template(template: &str) -> Gateway {
    let files = [
        ("t.xml", template.as_bytes()),
        ("rows.csv", b"Name (*);Dept\nA & B;1\nC;2\n"),
    ];
    Gateway::with_files(&payroll_config(), Store::None, &files)
}

const FROM_TEMPLATE: &str =
    "--from PAY --operation PERSON --template t.xml --csv rows.csv --count 3 --connections 1";

#[test]
fn a_template_takes_the_rows_in_turn_and_escapes_them() {
    let gateway = payroll_with_template("<p n='{{ n }}'>{{ name }}</p>");

    load(&gateway, FROM_TEMPLATE).ok();

    let journal = gateway.api("/api/requests", None);
    assert_eq!(
        [0, 1, 2].map(|index| &journal["requests"][index]["body"]),
        [
            "<p n='1'>A &amp; B</p>",
            "<p n='2'>C</p>",
            "<p n='3'>A &amp; B</p>"
        ]
    );
}

#[test]
fn a_missing_column_is_named_with_its_template_and_a_near_miss() {
    let gateway = payroll_with_template("<p>{{ dept }}{{ nmae ~ uuid() }}</p>");
    let error = "t.xml uses nmae, which is not a column of rows.csv. Did you mean NAME?";
    assert_has(&load(&gateway, FROM_TEMPLATE).failed(), &[error]);
}

#[test]
fn a_template_that_does_not_parse_is_named() {
    let gateway = payroll_with_template("<p>{{ name </p>");
    let error = load(&gateway, FROM_TEMPLATE).failed();
    assert_has(&error, &["t.xml is not a valid template"]);
}

/// A hub that compresses what it delivers, and the flags that make the generator its target.
fn hub_and_receiving_flags() -> (Gateway, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let config = hub_config(&[("A", &format!("http://{address}/"))]);
    let config = config.set_in("node", named("A"), "compress", true);
    let flags = format!(
        "--from SRC --operation JOB --count 60 --connections 4 --receive {address} --max-lost 0"
    );
    (Gateway::start(&config, Store::Memory), flags)
}

#[test]
fn as_the_receiver_it_counts_what_a_hub_delivers() {
    let (gateway, flags) = hub_and_receiving_flags();

    let delivery = &report(&gateway, &flags)["delivery"];

    assert_eq!(delivery["delivered"], 60);
    for fault in ["lost", "repeated", "out_of_order"] {
        assert_eq!(delivery[fault], 0, "{fault}");
    }
}

#[test]
fn as_the_receiver_it_counts_what_never_comes_as_lost() {
    let (gateway, flags) = hub_and_receiving_flags();
    gateway.monitor("pause node A").ok();

    let summary = load(&gateway, &format!("{flags} --drain 100ms")).failed();

    assert_has(&summary, &["60 were lost"]);
}

#[test]
fn as_the_receiver_it_says_where_to_look_if_nothing_comes() {
    let (gateway, flags) = hub_and_receiving_flags();
    gateway.monitor("pause node A").ok();

    let summary = load(&gateway, &format!("{flags} --drain 100ms")).failed();

    assert_has(&summary, &["Nothing reached 127.0.0.1:", "raise --drain"]);
}

#[test]
fn as_the_receiver_it_fails_if_every_call_was_answered_and_none_delivered() {
    let flags = "--from PAY --operation BALANCE --count 3 --receive 127.0.0.1:0 --max-lost 0";

    let summary = load(&payroll(), flags).failed();

    assert_has(&summary, &["nothing was delivered"]);
}

#[test]
fn as_the_receiver_it_waits_for_what_was_acknowledged_and_not_for_what_was_answered() {
    let gateway = payroll();
    for connector in ["http", "peoplesoft", "ps81", "soap"] {
        let flags = format!(
            "--from PAY --operation PERSON --operation BALANCE=2 --count 6 --connections 1 \
             --connector {connector} --receive 127.0.0.1:{} --drain 1ms",
            free_port()
        );

        let report = report(&gateway, &flags);

        assert_eq!(report["accepted"], 6, "{connector}");
        assert_eq!(report["delivery"]["lost"], 2, "{connector}");
    }
}

#[test]
fn ctrl_c_still_prints_the_report() {
    let gateway = payroll();
    let generator = Command::new(BINARY)
        .args(["load", &gateway.url()])
        .args("--from PAY --operation PERSON --rate 100 --duration 80s --json".split(' '))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("it has begun", || {
        gateway.last()["number"].as_u64() > Some(5)
    });

    signal(generator.id(), "INT");

    let output = generator.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["interrupted"], true);
    assert!(Counts::of(&report).accepted > 0);
}

const ERROR_45: &str =
    "<IBResponse><StatusCode>20</StatusCode><MessageID>45</MessageID></IBResponse>";

/// Sends a request for each reply, on one connection. The server writes them a byte at a time.
fn summary_after(replies: Vec<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let count = replies.len();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        for reply in replies {
            Message::read(&mut stream).unwrap();
            for byte in reply.bytes() {
                stream.get_mut().write_all(&[byte]).unwrap();
            }
        }
    });

    let line = format!("load {address} --operation A --count {count} --connections 1");
    psigw(&repository(""), &line, "").ok()
}

#[test]
fn chunked_replies_are_read_past_interim_replies_extensions_and_trailers() {
    let (start, rest) = ERROR_45.split_at(5);
    let reply = format!(
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n\
         5\r\n{start}\r\n{:x};x\r\n{rest}\r\n0\r\nT: v\r\n\r\n",
        rest.len()
    );
    assert_has(&summary_after(vec![reply; 3]), &["3 x 45"]);
}

#[test]
fn a_reply_with_no_length_is_read_until_the_connection_closes() {
    let reply = format!("HTTP/1.0 200 OK\r\n\r\n{ERROR_45}");
    assert_has(&summary_after(vec![reply]), &["1 x 45"]);
}

fn load_receiver(receiver: &Receiver, flags: &str) -> String {
    let line = format!(
        "load {} --operation A --connections 1 {flags}",
        receiver.url
    );
    psigw(&repository(""), &line, "").ok()
}

#[test]
fn a_services_own_json_that_says_fail_is_an_answer() {
    let receiver = Receiver::always(Answer::status(200).body(r#"{"status":"fail","data":"no"}"#));
    assert_has(&load_receiver(&receiver, "--count 2"), &["Accepted  2"]);
}

#[test]
fn a_compressed_error_inside_200_is_a_refusal() {
    for (coding, body) in [("gzip", gzip(ERROR_45)), ("deflate", zlib(ERROR_45))] {
        let answer = Answer::status(200).header("Content-Encoding", coding);
        let receiver = Receiver::always(answer.body(body));

        assert_has(&load_receiver(&receiver, "--count 5"), &["5 x 45"]);
    }
}

#[test]
fn an_error_in_the_character_set_that_its_header_names_is_a_refusal() {
    let without_bom = &utf16(ERROR_45)[2..];
    let answer = Answer::status(200).header("Content-Type", "text/xml; charset=UTF-16LE");
    let receiver = Receiver::always(answer.body(without_bom));

    assert_has(&load_receiver(&receiver, "--count 5"), &["5 x 45"]);
}

#[test]
fn requests_name_psigw_as_their_user_agent_unless_a_flag_names_another() {
    let receiver = Receiver::new();

    load_receiver(&receiver, "--count 1");
    load_receiver(&receiver, "--count 1 -H User-Agent:mine");

    let requests = receiver.requests();
    assert_has(requests[0].header("User-Agent").unwrap(), &["psigw/"]);
    assert_eq!(requests[1].header("User-Agent"), Some("mine"));
    assert!(!requests[1].head.contains("psigw/"));
}
