//! A stub's step that is a whole HTTP reply, as recordings write them.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};

use super::Step;
use crate::body::{base64, text};
use crate::model::{RawReply, clip};

/// Headers that are about one connection, which the server writes itself.
pub const CONNECTION_HEADERS: [&str; 7] = [
    "connection",
    "content-length",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The reply with no body yet, unless that is given as bytes. `None` if the step is not raw.
pub(super) fn reply_of(step: &Step) -> Result<Option<RawReply>, String> {
    let Some(connector) = step.raw else {
        return Ok(None);
    };

    let content_type = step
        .content_type
        .iter()
        .map(|value| ("content-type", value));
    let given = step
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value));
    let mut headers = HeaderMap::new();
    for (name, value) in content_type.chain(given) {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            return Err(format!("\"{}\" is not a valid header.", clip(name, 60)));
        };
        if CONNECTION_HEADERS.contains(&name.as_str()) {
            return Err(format!("psigw writes the header {name} itself. Remove it."));
        }
        headers
            .try_insert(name, value)
            .map_err(|_| "a reply has too many headers.")?;
    }

    let body = base64::decode(step.body_base64.as_deref().unwrap_or_default().as_bytes())
        .map_err(|cause| format!("body_base64 is not BASE64: {cause}"))?;
    let status = step.status.and_then(|code| StatusCode::from_u16(code).ok());
    Ok(Some(RawReply {
        connector,
        status: status.unwrap_or_default(),
        headers,
        body: body.into(),
    }))
}

/// The bytes of a raw reply's text, in the character set that its headers or its declaration name.
pub fn raw_bytes(body: &str, headers: &HeaderMap) -> Bytes {
    let content_type = headers.get(header::CONTENT_TYPE);
    let charset = content_type.and_then(|value| text::charset_of(value.to_str().ok()?));
    let encoding = text::encoding_of(body.as_bytes(), charset).unwrap_or(encoding_rs::UTF_8);
    text::bytes_as(body, encoding).into()
}
