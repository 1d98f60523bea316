//! Past a limit, a refusal that names it; and other senders are still served.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::connectors::{PAY, catalog};
use crate::rig::*;

fn limited(limits: &str) -> Gateway {
    Gateway::start(&format!("{}[limits]\n{limits}\n", catalog()), Store::None)
}

/// A request that has declared `length` bytes, and sent `start`.
fn begin(gateway: &Gateway, length: usize, start: &[u8]) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    write!(
        stream,
        "POST {HTTP}?From=PAY&Operation=PERSON HTTP/1.1\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    stream.write_all(start).unwrap();
    BufReader::new(stream)
}

fn wait_for_memory(gateway: &Gateway, bytes: usize) {
    wait_for("the bytes are charged", || {
        call(gateway.admin, "GET /metrics", "", "")
            .unwrap()
            .text()
            .contains(&format!("psigw_body_memory_bytes {bytes}\n"))
    });
}

#[test]
fn each_limit_is_named() {
    let gateway = limited(
        "body = '64KiB'\ndecoded = '100KiB'\nheaders = '2KiB'\nmime_parts = 4\nxml_depth = 8\nslow_sender = '300ms'",
    );
    let sized = |size: usize| format!("<a>{}</a>", " ".repeat(size - 7));
    let info = "<MessageName>PERSON</MessageName><From><RequestingNode>PAY</RequestingNode></From>";
    gateway.post(PAY, sized(65536)).accepted();
    gateway.post(PAY, packed(sized(102_400))).accepted();
    let chunked = format!(
        "POST {HTTP} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n{}\r\n0\r\n\r\n",
        sized(65537)
    );
    let cases = [
        (gateway.post(PAY, sized(8 << 20)), "limits.body"),
        (
            exchange(gateway.port, chunked.as_bytes()).unwrap(),
            "limits.body",
        ),
        (
            Message::read(&mut begin(&gateway, 1 << 50, b"")).unwrap(),
            "limits.body",
        ),
        (gateway.post(PAY, packed(sized(102_401))), "limits.decoded"),
        (
            gateway.post_to(
                PEOPLESOFT,
                "",
                mime(info, &[&sized(60_000), &sized(60_000)]),
            ),
            "limits.decoded",
        ),
        (
            gateway.post(&format!("{PAY} | Cookie: {}", "x".repeat(3000)), ""),
            "limits.headers",
        ),
        (
            gateway.post_to(PEOPLESOFT, "", mime(info, &["<a/>"; 4])),
            "limits.mime_parts",
        ),
        (gateway.post(PAY, "<a>".repeat(20_000)), "limits.xml_depth"),
        (
            gateway.post(
                &format!("{PAY} | ExternalMessageID: {}", "x".repeat(71)),
                "",
            ),
            "70 characters",
        ),
        (
            Message::read(&mut begin(&gateway, 100, b"<a>")).unwrap(),
            "limits.slow_sender",
        ),
    ];
    cases
        .iter()
        .for_each(|(reply, limit)| assert_has(&reply.refused("too-large"), &[limit]));
}

#[test]
fn memory_is_charged_for_bytes_that_arrive_and_never_for_a_declared_length() {
    let gateway = limited("memory = '1MiB'");
    let _boasters: Vec<_> = (0..20).map(|_| begin(&gateway, 60 << 20, b"<")).collect();
    wait_for_memory(&gateway, 20);
    let large = format!("<a>{}</a>", " ".repeat(600_000));
    gateway.post(PAY, &large).accepted();
    let holder = begin(&gateway, 900_000, &[b' '; 800_000]);
    wait_for_memory(&gateway, 800_020);
    let busy = gateway.post(PAY, &large);
    assert_has(
        &(busy.refused("busy") + &busy.text()),
        &["limits.memory", "<StatusCode>10</StatusCode>"],
    );
    gateway.post(PAY, packed(&large)).refused("busy");
    gateway.post(PAY, "<small/>").accepted();
    drop(holder);
    wait_for_memory(&gateway, 20);
    gateway.post(PAY, &large).accepted();
}

#[test]
fn many_zip_bombs_at_once_are_all_refused_while_others_are_served() {
    let gateway = limited("decoded = '8MiB'\nmemory = '16MiB'");
    let bomb = packed(vec![b' '; 40 << 20]);
    std::thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| {
                assert_has(
                    &gateway.post(PAY, &bomb).refused("too-large"),
                    &["limits.decoded"],
                )
            });
            gateway.post(PAY, "<a/>").accepted();
        }
    });
}

#[test]
fn idle_connections_make_room_and_busy_ones_are_told_of_the_limit() {
    let gateway = limited("connections = 50");
    rlimit::increase_nofile_limit(4096).unwrap();
    let mut idle: Vec<_> = (0..1000)
        .map(|_| TcpStream::connect(("127.0.0.1", gateway.port)).unwrap())
        .collect();
    gateway.post(PAY, "<a/>").accepted();
    assert_eq!(idle[0].read(&mut [0]).unwrap_or(0), 0);
    let _busy: Vec<_> = (1..=50)
        .map(|count| (begin(&gateway, 9, b"<"), wait_for_memory(&gateway, count)))
        .collect();
    assert_has(
        &gateway.post(PAY, "<a/>").refused("busy"),
        &["limits.connections"],
    );
}

#[test]
fn a_connection_that_never_finishes_its_head_is_closed() {
    let gateway = limited("idle = '200ms'");
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(30)))
        .unwrap();
    stream.write_all(b"POST /PSIGW").unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_tree_is_charged_by_its_nodes_and_a_stub_or_verify_that_cannot_have_one_says_so() {
    let gateway = limited("memory = '8MiB'");
    gateway.api(
        "/api/stubs",
        json!({ "operation": "BALANCE", "when": { "xpath": "/r/b" }, "body": "<has-b/>" }),
    );
    gateway.api(
        "/api/stubs",
        json!({ "operation": "BALANCE", "when": { "json": { "b": 1 } }, "body": "<json/>" }),
    );
    let ask = |body: &str| gateway.post("From: PAY | OperationName: BALANCE", body);
    assert_eq!(
        ask(&format!("<r><b>{}</b></r>", "x".repeat(400_000))).text(),
        "<has-b/>"
    );
    let crowded = [
        format!("<r>{}<b/></r>", "<a/>".repeat(100_000)),
        format!(
            "<r xmlns='{}'>{}<b/></r>",
            "u".repeat(500),
            "<a/>".repeat(20_000)
        ),
        format!(
            "<data PsNonXml='Yes'>{{\"a\": [{}0], \"b\": 1}}</data>",
            "{},".repeat(100_000)
        ),
    ];
    crowded
        .iter()
        .for_each(|body| assert_has(&ask(body).refused("too-large"), &["limits.memory"]));
    gateway.post(PAY, &crowded[0]).accepted();
    let verdict = gateway.api(
        "/api/verify",
        json!({ "operation": "PERSON", "xpath": "//b", "count": 0 }),
    );
    assert_has(
        verdict["explanation"].as_str().unwrap(),
        &["was not read", "limits.memory"],
    );
}

#[test]
fn small_requests_that_unzip_to_costly_envelopes_are_refused_within_a_cap_on_memory() {
    let gateway = Gateway::with(
        &catalog(),
        Store::None,
        &[],
        "ulimit -d 1000000; exec psigw",
    );
    let zipped =
        |path: &str, body: String| gateway.post_to(path, "Content-Encoding: gzip", gzip(body));
    let part = format!("--B\r\n{}\r\n\r\n", "a:b\n".repeat(16_000));
    let crowd_of_headers = format!(
        "Content-Type: multipart/related; boundary=B\r\n\r\n{}--B--",
        part.repeat(100)
    );
    assert_has(
        &zipped(PEOPLESOFT, crowd_of_headers).refused("bad-envelope"),
        &["IBInfo"],
    );
    let long_namespace = format!(
        "<IBRequest xmlns='&amp;{}'>{}</IBRequest>",
        "u".repeat(60_000),
        "<a/>".repeat(1 << 18)
    );
    assert_has(
        &zipped(HTTP, long_namespace).refused("too-large"),
        &["512 bytes"],
    );
    let long_trail = format!(
        "<IBRequest><VisitedNodes>{}</VisitedNodes></IBRequest>",
        "<n>A</n>".repeat(100_000)
    );
    assert_has(
        &zipped(HTTP, long_trail).refused("too-large"),
        &["VisitedNodes"],
    );
    let prefixes: String = (1..250)
        .map(|length| format!(" xmlns:{}='u'", "p".repeat(length)))
        .collect();
    let envelope = crate::services::envelope("", &format!("<a>{}</a>", "p".repeat(2 << 20)));
    zipped(
        SOAP,
        envelope.replace("<e:Body>", &format!("<e:Body{prefixes}>")),
    )
    .refused("missing-node");
    let half_sent: Vec<_> = (0..20)
        .map(|_| begin(&gateway, 60 << 20, &vec![b' '; 4 << 20]))
        .collect();
    wait_for_memory(&gateway, half_sent.len() * (4 << 20));
    gateway.post(PAY, "<a/>").accepted();
}

#[test]
fn a_verify_waits_out_a_passing_shortage_of_memory() {
    let gateway = limited("memory = '4MiB'");
    gateway
        .post(PAY, format!("<r>{}</r>", "<a/>".repeat(10_000)))
        .accepted();
    let holder = begin(&gateway, 4_000_000, &vec![b' '; 3_000_000]);
    wait_for_memory(&gateway, 3_000_000);
    let verify = |within| {
        gateway.api(
            "/api/verify",
            json!({ "operation": "PERSON", "xpath": "/r/a", "count": 1, "within": within }),
        )
    };
    assert_has(&verify("0s").to_string(), &["was not read"]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| verify("60s"));
        assert_eq!(verify("300ms")["ok"], false);
        drop(holder);
        assert_eq!(waiting.join().unwrap()["ok"], true);
    });
}
