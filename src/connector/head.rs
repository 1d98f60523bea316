//! Copies of a request's line and headers that are safe to keep, because they hold no secret.

use std::borrow::Cow;

use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Connector, soap, split_at_byte};
use crate::body::redact;
use crate::model::{Field, Pairs, RequestContext, form_pairs, percent_decoded, utf8_or_latin1};

const NOT_IN_A_PAIR: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&');
const STARS: &str = "***";
/// A header or a parameter whose name ends so holds a secret.
const SECRET_ENDINGS: [&str; 8] = [
    "password",
    "authorization",
    "secret",
    "api-key",
    "api_key",
    "apikey",
    "access_token",
    "auth-token",
];

/// A request's line and headers with stars for every secret, in one allocation that shares nothing
/// with the connection.
#[derive(Clone, Debug, Default)]
pub struct Head(String);

impl Head {
    pub fn new(method: &Method, uri: &Uri, headers: &HeaderMap) -> Self {
        let mut text = String::with_capacity(256);
        text.extend([method.as_str(), " ", &without_stray_password(uri.path())]);
        if let Some(query) = uri.query() {
            text.extend(["?", &safe_query(query)]);
        }

        for (name, value) in headers {
            text.extend(["\n", name.as_str(), ":", &safe_value(name, value)]);
        }
        Self(text)
    }

    /// The memory that it holds.
    pub fn footprint(&self) -> usize {
        self.0.capacity()
    }

    /// The method, and the path with its query.
    pub fn line(&self) -> (&str, &str) {
        let line = self.0.lines().next().unwrap_or_default();
        line.split_once(' ').unwrap_or_default()
    }

    pub fn headers(&self) -> Pairs {
        let pairs = self
            .0
            .lines()
            .skip(1)
            .filter_map(|line| line.split_once(':'));
        pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub fn query(&self) -> Pairs {
        let (_, url) = self.line();
        let (_, query) = url.split_once('?').unwrap_or_default();
        form_pairs(query.as_bytes()).collect()
    }
}

/// What a handler may know of a request's head: its cookies, and no other secret. The space and
/// the variables are the caller's to add.
pub fn request_context(head: &Parts, connector: Connector) -> RequestContext {
    // On REST, names such as From and To are the operation's own.
    let is_for_handler =
        |name: &str| connector == Connector::Rest || Field::of_parameter(name).is_none();
    let query = form_pairs(safe_query(head.uri.query().unwrap_or_default()).as_bytes())
        .filter(|(name, value)| is_for_handler(name) && value != STARS)
        .collect();

    let mut headers = Pairs::new();
    for (name, value) in &head.headers {
        let value = match *name {
            header::COOKIE => utf8_or_latin1(value.as_bytes()),
            _ => safe_value(name, value),
        };
        headers.push((name.as_str().into(), value.into()));
    }

    RequestContext {
        query,
        headers,
        ..RequestContext::default()
    }
}

/// After a mistyped separator, or in a SOAP action, a password stands inside another part of the
/// URL.
pub fn without_stray_password(part: &str) -> Cow<'_, str> {
    if memchr::memchr2(b'=', b'%', part.as_bytes()).is_none() {
        return part.into();
    }

    let decoded = percent_decoded(part);
    let redacted = redact(&decoded);
    let hidden = soap::without_password(&redacted);
    if hidden == decoded {
        return part.into();
    }
    utf8_percent_encode(&hidden, NOT_IN_A_PAIR)
        .to_string()
        .into()
}

pub fn is_secret(name: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| {
        let start = name.len().saturating_sub(ending.len());
        name.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

fn safe_value<'a>(name: &HeaderName, value: &'a HeaderValue) -> Cow<'a, str> {
    if name == header::COOKIE || is_secret(name.as_str()) {
        return STARS.into();
    }

    let value = utf8_or_latin1(value.as_bytes());
    if matches!(name.as_str(), "soapaction" | "content-type") {
        return match soap::without_password(&value) {
            Cow::Owned(hidden) => hidden.into(),
            Cow::Borrowed(_) => value,
        };
    }

    // Proxies copy the URL into headers.
    match split_at_byte(&value, b'?') {
        Some((path, query)) => format!("{path}?{}", safe_query(query)).into(),
        None => value,
    }
}

fn safe_query(query: &str) -> String {
    let pairs: Vec<_> = query.split('&').map(safe_pair).collect();
    pairs.join("&")
}

fn safe_pair(pair: &str) -> Cow<'_, str> {
    let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
    let decoded_name = percent_decoded(name).replace('+', " ");
    if is_secret(decoded_name.trim()) && !value.is_empty() {
        return format!("{name}={STARS}").into();
    }
    without_stray_password(pair)
}
