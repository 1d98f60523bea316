//! What the generator sends and counts. How fast it is belongs to the benchmarks.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::connectors::catalog;
use crate::engine::hub;
use crate::rig::*;

fn load(gateway: &Gateway, flags: &str) -> Value {
    serde_json::from_str(
        &psigw(
            gateway.folder(),
            &format!("load {} --json {flags}", gateway.url()),
            "",
        )
        .ok(),
    )
    .unwrap()
}

fn counts(report: &Value) -> [u64; 4] {
    ["sent", "accepted", "refused", "failed"].map(|key| report[key].as_u64().unwrap())
}

#[test]
fn errors_inside_200_are_counted_by_number_on_every_connector() {
    let gateway = Gateway::start(&catalog(), Store::None);
    for connector in [
        "http",
        "http --compress",
        "http --wrapper",
        "peoplesoft",
        "ps81",
        "soap",
    ] {
        let report = load(
            &gateway,
            &format!(
                "--from PAY --operation PERSON.v1=3 --operation BALANCE=1 --operation NONE=1 --count 50 --connections 3 --connector {connector}"
            ),
        );
        assert_eq!(
            (counts(&report), &report["refusals"][0]["cause"]),
            ([50, 40, 10, 0], &json!("158,505")),
            "{connector}"
        );
    }
    let mix = load(
        &gateway,
        "--from PAY --operation PERSON=3 --operation NONE --count 8 --max-errors 25%",
    );
    assert_eq!(
        [0, 1].map(|index| ["accepted", "refused"]
            .map(|key| mix["operations"][index][key].as_u64().unwrap())),
        [[6, 0], [0, 2]]
    );
    for (flags, breach) in [
        (
            "PERSON --operation NONE --max-errors 3",
            "4 of 8 were refused",
        ),
        ("NONE --max-p99 1m", "nothing was accepted"),
    ] {
        let line = format!(
            "load {} --from PAY --count 8 --operation {flags}",
            gateway.url()
        );
        assert_has(&psigw(gateway.folder(), &line, "").failed(), &[breach]);
    }
    assert_eq!(
        counts(&load(
            &gateway,
            "--operation NONE.v1 --connector rest --count 5"
        )),
        [5, 0, 5, 0]
    );
    gateway.api("/api/faults", json!({ "break": "cut-off", "times": 4 }));
    assert_eq!(
        counts(&load(
            &gateway,
            "--from PAY --operation PERSON --count 20 --connections 1"
        )),
        [20, 16, 0, 4]
    );
}

#[test]
fn latency_counts_from_the_schedule_and_thresholds_set_the_exit_status() {
    let gateway = Gateway::start(&(catalog() + "delay = '50ms'\n"), Store::None);
    // Ten are due within 10 ms, and one connection takes them in turn, so the last cannot end before 500 ms.
    let flags = "--from PAY --operation BALANCE --rate 1000 --count 10 --connections 1";
    let report = load(&gateway, flags);
    assert!(
        report["latency_ms"]["max"].as_f64().unwrap() > 480.0,
        "{report}"
    );
    assert_has(report["bottleneck"].as_str().unwrap(), &["--connections"]);
    assert_has(
        &psigw(
            gateway.folder(),
            &format!(
                "load {} {flags} --max-p99 100ms --html page.html",
                gateway.url()
            ),
            "",
        )
        .failed(),
        &["above --max-p99 100ms"],
    );
    let page = std::fs::read_to_string(gateway.folder().join("page.html")).unwrap();
    assert!(
        page.matches("<polyline").count() == 5 && !page.contains("src=") && !page.contains("NaN")
    );
    let ramp = load(
        &gateway,
        "--from PAY --operation PERSON --ramp-to 100 --duration 1s",
    );
    assert_eq!(counts(&ramp)[0] + ramp["unsent"].as_u64().unwrap(), 50);
}

#[test]
fn a_template_takes_the_rows_in_turn_and_escapes_them() {
    let files = [
        ("t.xml", b"<p n='{{ n }}'>{{ name }}</p>".as_slice()),
        ("rows.csv", b"Name;Dept\nA & B;1\nC;2\n"),
        ("typo.xml", b"<p>{{ nmae }}</p>"),
    ];
    let gateway = Gateway::with(&catalog(), Store::None, &files, "exec psigw");
    load(
        &gateway,
        "--from PAY --operation PERSON --template t.xml --csv rows.csv --count 3 --connections 1",
    );
    let journal = gateway.api("/api/requests", None);
    assert_eq!(
        [0, 1, 2].map(|index| journal["requests"][index]["body"].as_str().unwrap()),
        [
            "<p n='1'>A &amp; B</p>",
            "<p n='2'>C</p>",
            "<p n='3'>A &amp; B</p>"
        ]
    );
    assert_has(
        &psigw(
            gateway.folder(),
            &format!(
                "load {} --operation PERSON --template typo.xml --csv rows.csv",
                gateway.url()
            ),
            "",
        )
        .failed(),
        &["undefined"],
    );
}

#[test]
fn as_the_receiver_it_sees_what_a_hub_delivers_and_what_it_does_not() {
    let address = format!("127.0.0.1:{}", free_port());
    let gateway = Gateway::start(
        &hub(&[("A", &format!("http://{address}/"))], "")
            .replace("name = 'A'\n", "name = 'A'\ncompress = true\n"),
        Store::Memory,
    );
    let flags = format!(
        "--from SRC --operation JOB --count 60 --connections 4 --receive {address} --max-lost 0"
    );
    let delivery = load(&gateway, &flags)["delivery"].take();
    assert_eq!(
        ["delivered", "lost", "repeated", "out_of_order"]
            .map(|key| delivery[key].as_u64().unwrap()),
        [60, 0, 0, 0]
    );
    gateway.monitor("pause node A").ok();
    assert_has(
        &psigw(
            gateway.folder(),
            &format!("load {} {flags} --drain 100ms", gateway.url()),
            "",
        )
        .failed(),
        &["60 were lost"],
    );
}

#[test]
fn ctrl_c_still_prints_the_report() {
    let gateway = Gateway::start(&catalog(), Store::None);
    let flags = "--from PAY --operation PERSON --rate 100 --duration 80s --json".split(' ');
    let generator = Command::new(BINARY)
        .args(["load", &gateway.url()])
        .args(flags)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for("it has begun", || {
        gateway.last()["number"].as_u64() > Some(5)
    });
    signal(generator.id(), "INT");
    let report: Value =
        serde_json::from_slice(&generator.wait_with_output().unwrap().stdout).unwrap();
    assert!(report["interrupted"] == true && counts(&report)[1] > 0);
}

#[test]
fn chunked_and_unframed_replies_are_read() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let error = "<IBResponse><StatusCode>20</StatusCode><MessageID>45</MessageID></IBResponse>";
    let chunked = format!(
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{}\r\n{:x};x\r\n{}\r\n0\r\nT: v\r\n\r\n",
        &error[..5],
        error.len() - 5,
        &error[5..]
    );
    std::thread::spawn(move || {
        let mut stream = std::io::BufReader::new(listener.accept().unwrap().0);
        for reply in [
            chunked.clone(),
            chunked,
            format!("HTTP/1.0 200 OK\r\n\r\n{error}"),
        ] {
            Message::read(&mut stream).unwrap();
            reply
                .bytes()
                .for_each(|byte| stream.get_mut().write_all(&[byte]).unwrap());
        }
    });
    let summary = psigw(
        &repository(""),
        &format!("load {address} --operation A --count 3 --connections 1"),
        "",
    )
    .ok();
    assert_has(&summary, &["3 x 45"]);
}
