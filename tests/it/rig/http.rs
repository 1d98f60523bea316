//! HTTP/1.1 as literal bytes.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

/// A request or a reply, as it was on the wire.
#[derive(Clone, Debug)]
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }

        let mut message = Self {
            // Bytes that are not UTF-8 are Latin-1, as a gateway reads them.
            head: String::from_utf8(head)
                .unwrap_or_else(|it| it.into_bytes().into_iter().map(char::from).collect()),
            body: Vec::new(),
        };
        if let Some(length) = message.header("content-length") {
            message.body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut message.body)?;
        }
        Ok(message)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .find(|(given, _)| given.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    }

    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("not JSON: {}{}", self.head, self.text()))
    }

    /// Returns the TransactionID.
    #[track_caller]
    pub fn accepted(&self) -> String {
        assert!(
            self.status() == 200
                && self.header("x-psigw-reason").is_none()
                && self.text().contains(super::ACK),
            "{}{}",
            self.head,
            self.text()
        );
        self.header("TransactionID").unwrap().into()
    }

    /// Returns the explanation.
    #[track_caller]
    pub fn refused(&self, reason: &str) -> String {
        assert_eq!(
            self.header("x-psigw-reason"),
            Some(reason),
            "{}{}",
            self.head,
            self.text()
        );
        self.header("x-psigw-explanation").unwrap().into()
    }
}

/// Sends bytes on a new connection, and reads one reply.
pub fn exchange(port: u16, request: &[u8]) -> io::Result<Message> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(90)))?;
    stream.write_all(request)?;
    Message::read(&mut BufReader::new(stream))
}

/// `line` is a method and a path. `headers` are separated by " | ".
pub fn call(port: u16, line: &str, headers: &str, body: impl AsRef<[u8]>) -> io::Result<Message> {
    let mut head = format!("{line} HTTP/1.1\r\n");
    if !headers.contains("Host:") {
        head += &format!("Host: 127.0.0.1:{port}\r\n");
    }
    for header in headers.split(" | ").filter(|header| !header.is_empty()) {
        head += &format!("{header}\r\n");
    }
    head += &format!("Content-Length: {}\r\n\r\n", body.as_ref().len());

    exchange(port, &[head.as_bytes(), body.as_ref()].concat())
}

/// A port from below the range that the system hands out, so that no other test is given it.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
