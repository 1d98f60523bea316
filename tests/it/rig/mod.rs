//! What the tests share: a running gateway, its config, its senders and its targets.

mod config;
mod database;
mod gateway;
mod http;
mod kafka;
mod postgres;
mod receiver;
mod sshd;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use base64::Engine;
pub use config::*;
pub use database::Database;
pub(crate) use database::on_both_stores;
pub use gateway::{CONTRACTS, Gateway, Store};
pub use http::{Message, call, exchange, free_port};
pub use kafka::Kafka;
pub use postgres::Postgres;
pub use receiver::{Answer, Receiver};
pub use sshd::Sshd;

pub const BINARY: &str = env!("CARGO_BIN_EXE_psigw");
pub const HTTP: &str = "/PSIGW/HttpListeningConnector";
pub const PEOPLESOFT: &str = "/PSIGW/PeopleSoftListeningConnector";
pub const SOAP: &str = "/PSIGW/PeopleSoftServiceListeningConnector";
pub const REST: &str = "/PSIGW/RESTListeningConnector";
pub const ACK: &str = "<StatusCode>0</StatusCode>";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn wait_for(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_true(holds), "it never happened: {what}");
}

/// The deadline only keeps a broken test from hanging.
fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(15));
    }
    true
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Says that this test does not run, for want of a program. In CI that is a failure.
pub fn report_left_out(program: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI needs {program}");

    // Written past the test runner's capture.
    let thread = std::thread::current();
    let test = thread.name().unwrap_or_default();
    let _ = writeln!(
        std::io::stderr(),
        "LEFT OUT, as {program} is not installed: {test}"
    );
}

/// How a command ended.
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    /// Both streams, of a command that exited 1.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, 1, "{}{}", self.out, self.err);
        self.out + &self.err
    }
}

pub fn run(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));

    // A command that does not read its input may have closed it.
    let _ = child.stdin.take().unwrap().write_all(input);

    let output = child.wait_with_output().unwrap();
    Output {
        code: output.status.code().unwrap_or(-1),
        out: String::from_utf8_lossy(&output.stdout).into(),
        err: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// `line` is split at spaces.
pub fn psigw(folder: &Path, line: &str, input: impl AsRef<[u8]>) -> Output {
    run(
        Command::new(BINARY)
            .current_dir(folder)
            .args(line.split(' ')),
        input.as_ref(),
    )
}

pub fn folder_with(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

pub fn signal(process: u32, name: &str) {
    run(
        Command::new("sh").args(["-c", &format!("kill -s {name} {process}")]),
        b"",
    )
    .ok();
}

pub fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

/// BASE64 of zlib, wrapped, by other libraries than psigw's.
pub fn packed(plain: impl AsRef<[u8]>) -> String {
    let text = base64(&zlib(plain));
    text.as_bytes()
        .chunks(76)
        .map(|line| String::from_utf8_lossy(line) + "\r\n")
        .collect()
}

/// What HTTP calls `deflate`.
pub fn zlib(plain: impl AsRef<[u8]>) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(plain.as_ref(), 6)
}

pub fn gzip(plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// An archive in which each of `files` holds `text`.
pub fn zip_of(files: &[&str], text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{FEFF}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// A PeopleSoft MIME request whose sections are packed.
pub fn mime(info: &str, sections: &[&str]) -> String {
    let mut listed = String::new();
    let mut parts = String::new();
    for (number, text) in sections.iter().enumerate() {
        let id = format!("ContentSection{number}");
        listed += &format!(
            "<ContentSection><ID>{id}</ID><Headers><encoding>base64(deflate)</encoding>\
             <length>9999999999</length></Headers></ContentSection>"
        );
        parts += &mime_part(&id, &packed(text));
    }

    let info = format!(
        "<?xml version=\"1.0\"?><IBInfo>{info}<ContentSections>{listed}</ContentSections></IBInfo>"
    );
    format!(
        "Mime-Version: 1.0\r\nContent-Type: multipart/related;\r\n\tboundary=\"B\"\r\n\r\n\
         {}{parts}--B--\r\n",
        mime_part("IBInfo", &info)
    )
}

fn mime_part(id: &str, content: &str) -> String {
    format!(
        "--B\r\nContent-Type: text/plain; charset=UTF-8\r\nContent-ID: {id}\r\n\r\n{content}\r\n"
    )
}

/// A self-signed certificate for localhost, and its key.
pub fn identity() -> (String, String) {
    let names = ["localhost".to_owned(), "127.0.0.1".to_owned()];
    let made = rcgen::generate_simple_self_signed(names).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

/// Checks a document against one of the repository's XSDs.
#[track_caller]
pub fn assert_valid(schema: &str, document: &str) {
    let schema = std::fs::read_to_string(repository("schemas").join(schema)).unwrap();
    let validator = uppsala::XsdValidator::from_schema(&uppsala::parse(&schema).unwrap()).unwrap();
    assert_eq!(
        validator.validate(&uppsala::parse(document).unwrap()),
        [],
        "{document}"
    );
}
