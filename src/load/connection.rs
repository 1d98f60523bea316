//! One HTTP/1.1 connection that sends ready-made bytes.
//!
//! A load generator must cost less than the server that it measures, and a general client's
//! channels and header maps cost about as much.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, Uri, header};
use httparse::Status::Complete;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

const MAX_REPLY_BYTES: usize = 256 << 20;
const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 100;
const MIN_READ_BYTES: usize = 4096;

/// A connection to the server, plain or TLS, that carries one request at a time.
pub struct Http1Connection {
    stream: Box<dyn Stream>,
    /// What has been read, and not yet taken as part of a reply.
    buffer: BytesMut,
    /// The server said that it will close, or did.
    is_closing: bool,
    has_reply_started: bool,
}

/// Given a reply's header and its value, returns its name if it is to be kept.
pub type HeaderFilter = fn(&str, &[u8]) -> Option<HeaderName>;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// How the end of a reply's body is known.
enum Framing {
    Length(usize),
    Chunked,
    UntilClose,
}

/// How far `take_chunks` got.
pub struct TakenChunks {
    /// The bytes of the input that were used.
    pub length: usize,
    /// The last chunk and the trailers were among them.
    pub is_complete: bool,
}

impl Http1Connection {
    pub async fn connect(url: &Uri, tls: &Arc<rustls::ClientConfig>) -> io::Result<Self> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_tls = url.scheme_str() == Some("https");
        let port = url.port_u16().unwrap_or(if is_tls { 443 } else { 80 });

        let tcp = TcpStream::connect((host, port)).await?;
        tcp.set_nodelay(true)?;

        let stream: Box<dyn Stream> = if is_tls {
            let name = host.to_owned().try_into().map_err(io::Error::other)?;
            Box::new(TlsConnector::from(tls.clone()).connect(name, tcp).await?)
        } else {
            Box::new(tcp)
        };
        Ok(Self {
            stream,
            buffer: BytesMut::new(),
            is_closing: false,
            has_reply_started: false,
        })
    }

    /// Sends a request and reads its reply, which has only the headers that `keep` names.
    pub async fn send(
        &mut self,
        request: &[u8],
        keep: HeaderFilter,
    ) -> io::Result<Response<Bytes>> {
        self.has_reply_started = false;
        self.stream.write_all(request).await?;
        self.stream.flush().await?;

        let (reply, framing) = loop {
            match self.take_head(keep)? {
                Some((reply, _)) if reply.status().is_informational() => {}
                Some(head) => break head,
                None if self.buffer.len() > MAX_HEAD_BYTES => {
                    return Err(not_http("its head does not end"));
                }
                None => self.need_more().await?,
            }
        };

        let has_no_body =
            request.starts_with(b"HEAD ") || matches!(reply.status().as_u16(), 204 | 304);
        let body = if has_no_body {
            Bytes::new()
        } else {
            self.read_body(framing).await?
        };
        Ok(reply.map(|()| body))
    }

    pub fn is_reusable(&self) -> bool {
        !self.is_closing
    }

    /// Whether any byte has come since the last request was sent.
    pub fn has_reply_started(&self) -> bool {
        self.has_reply_started
    }

    /// Takes a reply's head out of the buffer, if all of it is there.
    fn take_head(&mut self, keep: HeaderFilter) -> io::Result<Option<(Response<()>, Framing)>> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut []);
        let parsed = httparse::ParserConfig::default()
            .parse_response_with_uninit_headers(&mut head, &self.buffer, &mut headers)
            .map_err(not_http)?;
        let Complete(head_length) = parsed else {
            return Ok(None);
        };

        let mut reply = Response::new(());
        let code = head.code.unwrap_or_default();
        *reply.status_mut() = StatusCode::from_u16(code).map_err(not_http)?;

        // HTTP/1.0 closes unless it says otherwise.
        self.is_closing = head.version == Some(0);
        let mut framing = Framing::UntilClose;
        for httparse::Header { name, value } in head.headers.iter() {
            let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
            if is("content-length") && !matches!(framing, Framing::Chunked) {
                let length = String::from_utf8_lossy(value).trim().parse();
                framing = Framing::Length(length.map_err(not_http)?);
            } else if is("transfer-encoding") {
                framing = Framing::Chunked;
            } else if is("connection") {
                self.is_closing = !value.eq_ignore_ascii_case(b"keep-alive");
            } else if let Some(name) = keep(name, value) {
                let value = HeaderValue::from_bytes(value).map_err(not_http)?;
                reply.headers_mut().insert(name, value);
            }
        }

        self.buffer.advance(head_length);
        Ok(Some((reply, framing)))
    }

    async fn read_body(&mut self, framing: Framing) -> io::Result<Bytes> {
        match framing {
            Framing::Length(length) => {
                while self.buffer.len() < length {
                    self.need_more().await?;
                }
                Ok(self.buffer.split_to(length).freeze())
            }
            Framing::Chunked => self.read_chunks().await,
            Framing::UntilClose => {
                while self.read_more().await? {}
                Ok(self.buffer.split().freeze())
            }
        }
    }

    async fn read_chunks(&mut self) -> io::Result<Bytes> {
        let mut body = Vec::new();
        loop {
            let taken = take_chunks(&self.buffer, &mut body)?;
            self.buffer.advance(taken.length);
            if taken.is_complete {
                return Ok(body.into());
            }
            if body.len() > MAX_REPLY_BYTES {
                return Err(too_large());
            }
            self.need_more().await?;
        }
    }

    async fn need_more(&mut self) -> io::Result<()> {
        if self.read_more().await? {
            return Ok(());
        }
        Err(io::Error::new(
            ErrorKind::UnexpectedEof,
            "the connection closed before a whole reply",
        ))
    }

    /// Returns whether the connection is still open.
    async fn read_more(&mut self) -> io::Result<bool> {
        if self.buffer.len() > MAX_REPLY_BYTES {
            return Err(too_large());
        }

        self.buffer.reserve(MIN_READ_BYTES);
        let is_open = self.stream.read_buf(&mut self.buffer).await? > 0;
        if is_open {
            self.has_reply_started = true;
        } else {
            self.is_closing = true;
        }
        Ok(is_open)
    }
}

/// A request as it goes on the wire. `spellings` gives header names their letter case.
pub fn serialize(request: &Request<Bytes>, spellings: &[&str]) -> Bytes {
    let url = request.uri();
    let body = request.body();
    let target = url.path_and_query().map_or("/", |target| target.as_str());

    let mut wire = Vec::with_capacity(body.len() + 512);
    wire.extend(format!("{} {target} HTTP/1.1\r\n", request.method()).bytes());
    write_header(&mut wire, "Content-Length", body.len().to_string());
    for (name, value) in request.headers() {
        let name = name.as_str();
        let spelling = spellings
            .iter()
            .find(|spelling| spelling.eq_ignore_ascii_case(name));
        write_header(&mut wire, spelling.unwrap_or(&name), value);
    }
    if let Some(host) = url.authority()
        && !request.headers().contains_key(header::HOST)
    {
        write_header(&mut wire, "Host", host.as_str());
    }

    wire.extend_from_slice(b"\r\n");
    wire.extend_from_slice(body);
    wire.into()
}

/// Copies the content of the whole chunks at the start of `input` into `body`.
pub fn take_chunks(input: &[u8], body: &mut Vec<u8>) -> io::Result<TakenChunks> {
    let mut taken = TakenChunks {
        length: 0,
        is_complete: false,
    };
    loop {
        let rest = &input[taken.length..];
        let size_line = httparse::parse_chunk_size(rest)
            .map_err(|_| not_http("a chunk's size is not a number"))?;
        let Complete((start, size)) = size_line else {
            return Ok(taken);
        };

        if size == 0 {
            // An empty line ends the trailers. With none, the size's own line break precedes it.
            if let Some(end) = memchr::memmem::find(&rest[start - 2..], b"\r\n\r\n") {
                taken.length += start + end + 2;
                taken.is_complete = true;
            }
            return Ok(taken);
        }

        if size > MAX_REPLY_BYTES as u64 {
            return Err(not_http("a chunk is too large"));
        }
        let end = start + size as usize;
        let end_of_line = end + 2;
        if rest.len() < end_of_line {
            return Ok(taken);
        }
        body.extend_from_slice(&rest[start..end]);
        taken.length += end_of_line;
    }
}

fn write_header(wire: &mut Vec<u8>, name: &str, value: impl AsRef<[u8]>) {
    for part in [name.as_bytes(), b": ", value.as_ref(), b"\r\n"] {
        wire.extend_from_slice(part);
    }
}

fn not_http(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("the reply is not HTTP: {cause}"),
    )
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "the reply is larger than {} MiB",
        MAX_REPLY_BYTES >> 20
    ))
}
