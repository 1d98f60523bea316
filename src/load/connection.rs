//! One HTTP/1.1 connection that sends ready-made bytes. A load generator must cost less than the server that it
//! measures, and a general client's channels and header maps cost about as much.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, Uri, header};
use httparse::Status::{Complete, Partial};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

const LARGEST_REPLY: usize = 256 << 20;
const LONGEST_HEAD: usize = 256 * 1024;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Http1Connection {
    stream: Box<dyn Stream>,
    buffer: BytesMut,
    /// The server said that it will close, or did.
    pub is_spent: bool,
    /// Some of the current reply has come.
    pub has_heard: bool,
}

enum Framing {
    Length(usize),
    Chunked,
    UntilClose,
}

/// A request as it goes on the wire. `spellings` gives header names their letter case.
pub fn serialize(request: &Request<Bytes>, spellings: &[&str]) -> Bytes {
    let (url, body) = (request.uri(), request.body());
    let target = url.path_and_query().map_or("/", |target| target.as_str());
    let mut wire = format!(
        "{} {target} HTTP/1.1\r\nContent-Length: {}\r\n",
        request.method(),
        body.len()
    )
    .into_bytes();
    let host = url
        .authority()
        .filter(|_| !request.headers().contains_key(header::HOST))
        .map(|host| ("Host", host.as_str().as_bytes()));
    for (name, value) in request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_bytes()))
        .chain(host)
    {
        let name = spellings
            .iter()
            .find(|spelling| spelling.eq_ignore_ascii_case(name))
            .map_or(name, |spelling| spelling);
        wire.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
    }
    [&wire, b"\r\n".as_slice(), body].concat().into()
}

/// Moves the whole chunks at the start of `input` into `body`. Returns how many bytes that took, and whether it was the last.
pub fn take_chunks(input: &[u8], body: &mut Vec<u8>) -> io::Result<(usize, bool)> {
    let mut taken = 0;
    loop {
        let rest = &input[taken..];
        let Complete((start, size)) = httparse::parse_chunk_size(rest)
            .map_err(|_| invalid("a chunk's size is not a number"))?
        else {
            return Ok((taken, false));
        };
        if size == 0 {
            let end = memchr::memmem::find(&rest[start - 2..], b"\r\n\r\n");
            return Ok(end.map_or((taken, false), |end| (taken + start + end + 2, true)));
        }
        let size = usize::try_from(size)
            .ok()
            .filter(|size| *size <= LARGEST_REPLY)
            .ok_or_else(|| invalid("a chunk is too large"))?;
        let Some(chunk) = rest.get(start..start + size + 2) else {
            return Ok((taken, false));
        };
        body.extend_from_slice(&chunk[..size]);
        taken += start + size + 2;
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("the reply is not HTTP: {}", cause.to_string()),
    )
}

impl Http1Connection {
    pub async fn connect(url: &Uri, tls: &Arc<rustls::ClientConfig>) -> io::Result<Self> {
        let (host, is_tls) = (
            url.host().unwrap_or_default().trim_matches(['[', ']']),
            url.scheme_str() == Some("https"),
        );
        let tcp = TcpStream::connect((
            host,
            url.port_u16().unwrap_or(if is_tls { 443 } else { 80 }),
        ))
        .await?;
        tcp.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match is_tls {
            true => Box::new(
                tokio_rustls::TlsConnector::from(tls.clone())
                    .connect(host.to_owned().try_into().map_err(io::Error::other)?, tcp)
                    .await?,
            ),
            false => Box::new(tcp),
        };
        Ok(Self {
            stream,
            buffer: BytesMut::new(),
            is_spent: false,
            has_heard: false,
        })
    }

    /// The reply has only those of its headers that are in `kept`.
    pub async fn send(
        &mut self,
        request: &[u8],
        kept: &[HeaderName],
    ) -> io::Result<Response<Bytes>> {
        self.has_heard = false;
        self.stream.write_all(request).await?;
        self.stream.flush().await?;
        let (reply, framing) = loop {
            match self.take_head(kept)? {
                Some((reply, _)) if reply.status().is_informational() => {}
                Some(head) => break head,
                None if self.buffer.len() > LONGEST_HEAD => {
                    return Err(invalid("its head does not end"));
                }
                None => self.need_more().await?,
            }
        };
        let body = match framing {
            _ if request.starts_with(b"HEAD ") || matches!(reply.status().as_u16(), 204 | 304) => {
                Bytes::new()
            }
            Framing::Length(length) => {
                while self.buffer.len() < length {
                    self.need_more().await?;
                }
                self.buffer.split_to(length).freeze()
            }
            Framing::Chunked => self.read_chunks().await?.into(),
            Framing::UntilClose => {
                while self.read_more().await? {}
                self.buffer.split().freeze()
            }
        };
        Ok(reply.map(|()| body))
    }

    fn take_head(&mut self, kept: &[HeaderName]) -> io::Result<Option<(Response<()>, Framing)>> {
        let mut room = [const { std::mem::MaybeUninit::uninit() }; 100];
        let mut head = httparse::Response::new(&mut []);
        let length = match httparse::ParserConfig::default()
            .parse_response_with_uninit_headers(&mut head, &self.buffer, &mut room)
            .map_err(invalid)?
        {
            Complete(length) => length,
            Partial => return Ok(None),
        };
        let (mut reply, mut framing) = (Response::new(()), Framing::UntilClose);
        *reply.status_mut() =
            StatusCode::from_u16(head.code.unwrap_or_default()).map_err(invalid)?;
        self.is_spent = head.version == Some(0);
        for httparse::Header { name, value } in head.headers.iter() {
            if name.eq_ignore_ascii_case("content-length") && !matches!(framing, Framing::Chunked) {
                framing = Framing::Length(
                    String::from_utf8_lossy(value)
                        .trim()
                        .parse()
                        .map_err(invalid)?,
                );
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                framing = Framing::Chunked;
            } else if name.eq_ignore_ascii_case("connection") {
                self.is_spent = !value.eq_ignore_ascii_case(b"keep-alive");
            } else if let Some(name) = kept
                .iter()
                .find(|kept| kept.as_str().eq_ignore_ascii_case(name))
            {
                reply
                    .headers_mut()
                    .insert(name, HeaderValue::from_bytes(value).map_err(invalid)?);
            }
        }
        self.buffer.advance(length);
        Ok(Some((reply, framing)))
    }

    async fn read_chunks(&mut self) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let (taken, is_last) = take_chunks(&self.buffer, &mut body)?;
            self.buffer.advance(taken);
            match is_last {
                true => return Ok(body),
                false if body.len() > LARGEST_REPLY => return Err(too_large()),
                false => self.need_more().await?,
            }
        }
    }

    async fn need_more(&mut self) -> io::Result<()> {
        if self.read_more().await? {
            Ok(())
        } else {
            Err(io::Error::new(
                ErrorKind::UnexpectedEof,
                "the connection closed before a whole reply",
            ))
        }
    }

    async fn read_more(&mut self) -> io::Result<bool> {
        if self.buffer.len() > LARGEST_REPLY {
            return Err(too_large());
        }
        self.buffer.reserve(4096);
        let is_open = self.stream.read_buf(&mut self.buffer).await? > 0;
        (self.has_heard, self.is_spent) = (self.has_heard || is_open, self.is_spent || !is_open);
        Ok(is_open)
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "the reply is larger than {} MiB",
        LARGEST_REPLY >> 20
    ))
}
