//! Past a limit, a refusal that names it; and other senders are still served.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::rig::*;

const INFO: &str =
    "<MessageName>PERSON</MessageName><From><RequestingNode>PAY</RequestingNode></From>";

/// A gateway with these keys under `[limits]`. A value that is all digits is a number.
pub fn limited(limits: &[(&str, &str)]) -> Gateway {
    let mut config = payroll_config();
    for (key, value) in limits {
        let value = value
            .parse::<i64>()
            .map_or(toml::Value::from(*value), Into::into);
        config = config.set(&format!("limits.{key}"), value);
    }
    Gateway::start(&config, Store::None)
}

/// A request that has declared `length` bytes, and sent `start`.
pub fn begin(gateway: &Gateway, length: usize, start: &[u8]) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    let head = format!(
        "POST {HTTP}?From=PAY&Operation=PERSON HTTP/1.1\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream.write_all(start).unwrap();
    BufReader::new(stream)
}

pub fn memory_in_use(gateway: &Gateway) -> usize {
    let metrics = gateway.ask_admin("GET /metrics", "", "").text();
    let value = metrics
        .lines()
        .find_map(|line| line.strip_prefix("psigw_body_memory_bytes "));
    value.unwrap().parse().unwrap()
}

#[track_caller]
pub fn wait_for_memory(gateway: &Gateway, bytes: usize) {
    wait_for(&format!("{bytes} bytes are charged"), || {
        memory_in_use(gateway) == bytes
    });
}

pub fn xml_of_size(size: usize) -> String {
    format!("<a>{}</a>", " ".repeat(size - 7))
}

#[test]
fn a_body_is_bounded_whether_or_not_it_declares_its_length() {
    let gateway = limited(&[("body", "64KiB")]);
    let chunked = format!(
        "POST {HTTP} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n{}\r\n0\r\n\r\n",
        xml_of_size(65_537)
    );

    gateway.post(PAY, xml_of_size(65_536)).accepted();
    let replies = [
        gateway.post(PAY, xml_of_size(8 << 20)),
        exchange(gateway.port, chunked.as_bytes()).unwrap(),
        Message::read(&mut begin(&gateway, 1 << 50, b"")).unwrap(),
    ];
    for reply in replies {
        assert_has(&reply.refused("too-large"), &["limits.body"]);
    }
}

#[test]
fn all_segments_together_are_bounded_unzipped() {
    let gateway = limited(&[("decoded", "100KiB")]);
    let segment = xml_of_size(60_000);

    gateway.post(PAY, packed(xml_of_size(102_400))).accepted();
    let replies = [
        gateway.post(PAY, packed(xml_of_size(102_401))),
        gateway.post_to(PEOPLESOFT, "", mime(INFO, &[&segment, &segment])),
    ];
    for reply in replies {
        assert_has(&reply.refused("too-large"), &["limits.decoded"]);
    }
}

#[test]
fn each_other_limit_is_named() {
    let gateway = limited(&[
        ("headers", "2KiB"),
        ("mime_parts", "4"),
        ("xml_depth", "8"),
        ("slow_sender", "300ms"),
    ]);
    let with_header =
        |name, length| gateway.post(&format!("{PAY} | {name}: {}", "x".repeat(length)), "");

    let cases = [
        (with_header("Cookie", 3000), "limits.headers"),
        (with_header("ExternalMessageID", 71), "70 characters"),
        (
            gateway.post_to(PEOPLESOFT, "", mime(INFO, &["<a/>"; 4])),
            "limits.mime_parts",
        ),
        (gateway.post(PAY, "<a>".repeat(20_000)), "limits.xml_depth"),
        (
            Message::read(&mut begin(&gateway, 100, b"<a>")).unwrap(),
            "limits.slow_sender",
        ),
    ];
    for (reply, limit) in cases {
        assert_has(&reply.refused("too-large"), &[limit]);
    }
}

#[test]
fn many_zip_bombs_at_once_are_all_refused_while_others_are_served() {
    let gateway = limited(&[("decoded", "8MiB"), ("memory", "16MiB")]);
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
fn the_longest_idle_connection_makes_room() {
    let gateway = limited(&[("connections", "50"), ("idle", "1h")]);
    rlimit::increase_nofile_limit(4096).unwrap();
    let connect = |_| TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    let mut idle: Vec<_> = (0..1000).map(connect).collect();

    gateway.post(PAY, "<a/>").accepted();

    idle[0]
        .set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();
    assert_eq!(idle[0].read(&mut [0]).expect("it was closed"), 0);
}

#[test]
fn with_every_connection_busy_a_new_one_is_told_of_the_limit() {
    let gateway = limited(&[("connections", "50")]);
    let mut busy = Vec::new();
    for count in 1..=50 {
        busy.push(begin(&gateway, 9, b"<"));
        wait_for_memory(&gateway, count);
    }

    assert_has(
        &gateway.post(PAY, "<a/>").refused("busy"),
        &["limits.connections"],
    );
}

#[test]
fn a_connection_that_never_finishes_its_head_is_closed() {
    let gateway = limited(&[("idle", "200ms")]);
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();

    stream.write_all(b"POST /PSIGW").unwrap();

    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

fn under_a_cap_on_memory() -> Gateway {
    Gateway::with(
        &payroll_config(),
        Store::None,
        &[],
        "ulimit -d 1000000; exec psigw",
    )
}

#[test]
fn small_requests_that_unzip_to_costly_envelopes_are_refused_within_a_cap_on_memory() {
    let gateway = under_a_cap_on_memory();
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
    let many_prefixes = format!(
        "<e:Envelope xmlns:e='http://schemas.xmlsoap.org/soap/envelope/'>\
         <e:Body{prefixes}><a>{}</a></e:Body></e:Envelope>",
        "p".repeat(2 << 20)
    );
    zipped(SOAP, many_prefixes).refused("missing-node");
}

#[test]
fn half_sent_bodies_take_only_what_they_have_sent() {
    let gateway = under_a_cap_on_memory();
    let start = vec![b' '; 4 << 20];

    let half_sent: Vec<_> = (0..20).map(|_| begin(&gateway, 60 << 20, &start)).collect();

    wait_for_memory(&gateway, half_sent.len() * start.len());
    gateway.post(PAY, "<a/>").accepted();
}
