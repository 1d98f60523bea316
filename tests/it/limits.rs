//! Past a limit, a refusal that names it; and other senders are still served.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use crate::connectors::{PAY, catalog};
use crate::rig::*;

fn limited(limits: &str) -> Gateway {
    Gateway::start(&format!("{}[limits]\n{limits}\n", catalog()), Store::None)
}

/// A request that has declared `length` bytes, and sent `start`.
fn begin(gateway: &Gateway, length: usize, start: &[u8]) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    write!(stream, "POST {HTTP}?From=PAY&Operation=PERSON HTTP/1.1\r\nContent-Length: {length}\r\n\r\n").unwrap();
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
    let chunked =
        format!("POST {HTTP} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n{}\r\n0\r\n\r\n", sized(65537));
    let cases = [
        (gateway.post(PAY, sized(8 << 20)), "limits.body"),
        (exchange(gateway.port, chunked.as_bytes()).unwrap(), "limits.body"),
        (Message::read(&mut begin(&gateway, 1 << 50, b"")).unwrap(), "limits.body"),
        (gateway.post(PAY, packed(sized(102_401))), "limits.decoded"),
        (gateway.post_to(PEOPLESOFT, "", mime(info, &[&sized(60_000), &sized(60_000)])), "limits.decoded"),
        (gateway.post(&format!("{PAY} | Cookie: {}", "x".repeat(3000)), ""), "limits.headers"),
        (gateway.post_to(PEOPLESOFT, "", mime(info, &["<a/>"; 4])), "limits.mime_parts"),
        (gateway.post(PAY, "<a>".repeat(20_000)), "limits.xml_depth"),
        (gateway.post(&format!("{PAY} | ExternalMessageID: {}", "x".repeat(71)), ""), "70 characters"),
        (Message::read(&mut begin(&gateway, 100, b"<a>")).unwrap(), "limits.slow_sender"),
    ];
    cases.iter().for_each(|(reply, limit)| assert_has(&reply.refused("too-large"), &[limit]));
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
    assert_has(&(busy.refused("busy") + &busy.text()), &["limits.memory", "<StatusCode>10</StatusCode>"]);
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
            scope.spawn(|| assert_has(&gateway.post(PAY, &bomb).refused("too-large"), &["limits.decoded"]));
            gateway.post(PAY, "<a/>").accepted();
        }
    });
}

#[test]
fn idle_connections_make_room_and_busy_ones_are_told_of_the_limit() {
    let gateway = limited("connections = 50");
    rlimit::increase_nofile_limit(4096).unwrap();
    let mut idle: Vec<_> = (0..1000).map(|_| TcpStream::connect(("127.0.0.1", gateway.port)).unwrap()).collect();
    gateway.post(PAY, "<a/>").accepted();
    assert_eq!(idle[0].read(&mut [0]).unwrap_or(0), 0);
    let _busy: Vec<_> = (1..=50).map(|count| (begin(&gateway, 9, b"<"), wait_for_memory(&gateway, count))).collect();
    assert_has(&gateway.post(PAY, "<a/>").refused("busy"), &["limits.connections"]);
}

#[test]
fn a_connection_that_never_finishes_its_head_is_closed() {
    let gateway = limited("idle = '200ms'");
    let mut stream = TcpStream::connect(("127.0.0.1", gateway.port)).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    stream.write_all(b"POST /PSIGW").unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}
