//! The text of headers and URLs.

use std::borrow::Cow;

use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderName, Method};

/// Senders write it in UTF-8 or, as HTTP first had it, in Latin-1.
pub fn utf8_or_latin1(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::mem::decode_latin1(bytes),
    }
}

pub fn percent_decoded(text: &str) -> String {
    let bytes: Cow<[u8]> = percent_encoding::percent_decode_str(text).into();
    utf8_or_latin1(&bytes).into()
}

/// The names and values of a query or a form.
pub fn form_pairs(form: &[u8]) -> impl Iterator<Item = (String, String)> {
    let decode = |part: &str| percent_decoded(&part.replace('+', " "));

    let pairs = form
        .split(|byte| *byte == b'&')
        .filter(|pair| !pair.is_empty());
    pairs.map(move |pair| {
        let pair = utf8_or_latin1(pair);
        let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
        (decode(name), decode(value))
    })
}

/// One of the methods that a REST operation or a routing's request may have, in any letter case.
pub fn rest_method(name: &str) -> Option<Method> {
    let methods = [
        Method::GET,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::HEAD,
    ];
    methods
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(name.trim()))
}

/// The name of a header that a config adds to requests. `None` for what HTTP forbids, and for the
/// headers that frame a body, which the client sets.
pub fn extra_header_name(name: &str) -> Option<HeaderName> {
    let name = HeaderName::try_from(name).ok()?;
    (name != CONTENT_LENGTH && name != TRANSFER_ENCODING).then_some(name)
}
