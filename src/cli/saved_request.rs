//! An HTTP request, or only its body, as a tool or an editor saved it.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

use crate::body::text;
use crate::connector::Connector;
use crate::load::take_chunks;

const MAX_HEADERS: usize = 200;

/// A request as the gateway would have got it.
pub struct Saved {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub fn read_saved(file: Vec<u8>) -> Result<Saved, String> {
    let file = undo_editing(file)?;
    let file = file.trim_ascii_start();

    let mut lines = without_comments(file).splitn(2, |byte| *byte == b'\n');
    let first_line = lines.next().unwrap_or_default();
    let rest = lines.next().unwrap_or_default();
    let Some((method, url)) = read_request_line(first_line) else {
        return Ok(request_around(file));
    };

    let (headers, body) = read_headers(rest)?;
    let body = joined_chunks(&headers, body).unwrap_or_else(|| body.to_vec());
    Ok(Saved {
        method,
        url,
        headers,
        body: body.into(),
    })
}

/// Undoes what an editor does to a whole file: its BOM's encoding, and lines that end in CR alone.
fn undo_editing(mut file: Vec<u8>) -> Result<Vec<u8>, String> {
    if encoding_rs::Encoding::for_bom(&file).is_some() {
        let decoded = text::read(&file, None).map_err(|refusal| refusal.explanation)?;
        file = decoded.into_owned().into_bytes();
    }

    if !file.contains(&b'\n') {
        for byte in file.iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
    }
    Ok(file)
}

/// An editor's `.http` file may have a title or comments above its request.
fn without_comments(mut file: &[u8]) -> &[u8] {
    while (file.starts_with(b"#") || file.starts_with(b"//"))
        && let Some(end) = memchr::memchr(b'\n', file)
    {
        file = file[end..].trim_ascii_start();
    }
    file
}

/// The method and the URL, if the line is like `POST /path`.
fn read_request_line(line: &[u8]) -> Option<(Method, String)> {
    let line = String::from_utf8_lossy(line);
    let mut words = line.split_whitespace();
    let method = words.next()?;
    let url = words.next()?;

    if !method.bytes().all(|byte| byte.is_ascii_uppercase()) || !url.contains('/') {
        return None;
    }
    Some((method.parse().ok()?, url.to_owned()))
}

/// A POST of a body that was saved alone, to the connector that takes such bodies.
fn request_around(body: &[u8]) -> Saved {
    let is_mime =
        !body.starts_with(b"<") && memchr::memmem::find(body, b"multipart/related").is_some();
    let connector = if is_mime {
        Connector::PeopleSoft
    } else {
        Connector::Http
    };

    Saved {
        method: Method::POST,
        url: format!("/PSIGW/{}", connector.name()),
        headers: HeaderMap::new(),
        body: Bytes::copy_from_slice(body),
    }
}

/// Returns the headers at the start of `input`, and the body after them.
fn read_headers(input: &[u8]) -> Result<(HeaderMap, &[u8]), String> {
    // A file with no body may lack the empty line that ends a head.
    let ended = [input, b"\n\n"].concat();
    let mut buffer = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let parsed = httparse::parse_headers(&ended, &mut buffer).map_err(|error| {
        format!("the request's headers cannot be read: {error}. An empty line ends them.")
    })?;
    let httparse::Status::Complete((length, found)) = parsed else {
        return Err("the request's headers do not end".into());
    };

    let mut headers = HeaderMap::new();
    for httparse::Header { name, value } in found {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(*name), HeaderValue::from_bytes(value))
        {
            headers.append(name, value);
        }
    }
    Ok((headers, input.get(length..).unwrap_or_default()))
}

/// Tools save a chunked body either as it travelled or joined. `None` if there is nothing to join.
fn joined_chunks(headers: &HeaderMap, body: &[u8]) -> Option<Vec<u8>> {
    let coding = headers.get(header::TRANSFER_ENCODING)?;
    if !coding.as_bytes().eq_ignore_ascii_case(b"chunked") {
        return None;
    }

    let mut joined = Vec::new();
    let taken = take_chunks(&[body, b"\r\n\r\n"].concat(), &mut joined).ok()?;
    taken.is_complete.then_some(joined)
}

#[cfg(test)]
mod tests {
    #[test]
    fn comments_above_a_request_are_passed_over() {
        let file = "### A person\r\n\r\n// v1\r\nPUT /in HTTP/1.1\r\nFrom: HR\r\n\r\n<a/>";

        let saved = super::read_saved(file.into()).unwrap();

        assert_eq!((saved.url.as_str(), &saved.body[..]), ("/in", &b"<a/>"[..]));
    }
}
