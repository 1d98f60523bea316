//! An HTTP request, or only its body, as a tool or an editor saved it.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

use crate::connector::Connector;

pub struct Saved {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub fn read_saved(bytes: Vec<u8>) -> Result<Saved, String> {
    // An editor's BOM stands for the whole file.
    let bytes = match encoding_rs::Encoding::for_bom(&bytes) {
        Some(_) => crate::body::text::read(&bytes, None)
            .map_err(|refusal| refusal.explanation)?
            .into_owned()
            .into_bytes(),
        None => bytes,
    };
    let has_line_feeds = bytes.contains(&b'\n');
    let bytes: Vec<_> = bytes
        .into_iter()
        .map(|byte| {
            if byte == b'\r' && !has_line_feeds {
                b'\n'
            } else {
                byte
            }
        })
        .collect();
    let bytes = bytes.trim_ascii_start();
    let first_line = String::from_utf8_lossy(
        bytes
            .split(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default(),
    );
    let words: Vec<_> = first_line.split_whitespace().collect();
    let method = words
        .first()
        .filter(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()))
        .and_then(|word| word.parse::<Method>().ok());
    let Some((method, url)) = method.zip(words.get(1).filter(|url| url.contains('/'))) else {
        let is_mime =
            memchr::memmem::find(bytes, b"multipart/related").is_some() && !bytes.starts_with(b"<");
        let connector = if is_mime {
            Connector::PeopleSoft
        } else {
            Connector::Http
        };
        return Ok(Saved {
            method: Method::POST,
            url: format!("/PSIGW/{}", connector.name()),
            headers: HeaderMap::new(),
            body: bytes.to_vec().into(),
        });
    };
    // A file with no body may lack the empty line that ends a head.
    let rest = [
        bytes
            .splitn(2, |byte| *byte == b'\n')
            .nth(1)
            .unwrap_or_default(),
        b"\n\n",
    ]
    .concat();
    let mut room = [httparse::EMPTY_HEADER; 200];
    let parsed = httparse::parse_headers(&rest, &mut room).map_err(|error| {
        format!("the request's headers cannot be read: {error}. An empty line ends them.")
    })?;
    let httparse::Status::Complete((length, found)) = parsed else {
        return Err("the request's headers do not end".into());
    };
    let headers: HeaderMap = found
        .iter()
        .filter_map(|found| {
            HeaderName::try_from(found.name)
                .ok()
                .zip(HeaderValue::from_bytes(found.value).ok())
        })
        .collect();
    let body = rest.get(length..rest.len() - 2).unwrap_or_default();
    let is_chunked = headers
        .get(header::TRANSFER_ENCODING)
        .is_some_and(|coding| coding.as_bytes().eq_ignore_ascii_case(b"chunked"));
    // Tools save a chunked body either as it travelled or joined.
    let mut joined = Vec::new();
    let is_joined = is_chunked
        && matches!(
            crate::load::take_chunks(&[body, b"\r\n\r\n"].concat(), &mut joined),
            Ok((_, true))
        );
    let body = if is_joined { joined } else { body.to_vec() };
    Ok(Saved {
        method,
        url: (*url).to_owned(),
        headers,
        body: body.into(),
    })
}
