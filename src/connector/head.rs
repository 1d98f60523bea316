//! The request line and headers: the IBInfo fields in them, and copies that are safe to keep.

use std::borrow::Cow;

use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Connector, Wire, soap, split_at_byte};
use crate::body::{base64, redact};
use crate::model::{
    Field, FieldSource, IbInfo, Pairs, RequestContext, form_pairs, percent_decoded, utf8_or_latin1,
};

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

/// The headers, with those in Latin-1 converted.
pub(super) fn in_utf8(headers: &HeaderMap) -> Cow<'_, HeaderMap> {
    if headers.values().all(|value| value.as_bytes().is_ascii()) {
        return Cow::Borrowed(headers);
    }

    let mut converted = headers.clone();
    for value in converted.values_mut() {
        if let Ok(text) = HeaderValue::from_bytes(utf8_or_latin1(value.as_bytes()).as_bytes()) {
            *value = text;
        }
    }
    Cow::Owned(converted)
}

/// Reads the fields in the headers, and then those in the query.
pub(super) fn read_parameters(ib_info: &mut IbInfo, wire: &Wire) {
    for (name, value) in wire.headers {
        if let Some(field) = Field::of_lower_case(name.as_str()) {
            ib_info.set_if_absent(
                field,
                &utf8_or_latin1(value.as_bytes()),
                FieldSource::Header,
            );
        }
    }
    read_form(ib_info, wire.query.as_bytes(), FieldSource::Query);
    read_basic(ib_info, wire);
}

pub(super) fn read_form(ib_info: &mut IbInfo, form: &[u8], source: FieldSource) {
    for (name, value) in form_pairs(form) {
        if let Some(field) = Field::of_parameter(name.trim()) {
            ib_info.set_if_absent(field, &value, source);
        }
    }
}

pub(super) fn read_basic(ib_info: &mut IbInfo, wire: &Wire) {
    let authorization = wire.header(header::AUTHORIZATION).unwrap_or_default();
    let (scheme, encoded) = authorization.split_once(' ').unwrap_or_default();
    if !scheme.eq_ignore_ascii_case("Basic") {
        return;
    }

    let decoded = base64::decode(encoded.as_bytes()).unwrap_or_default();
    if let Some((user, password)) = utf8_or_latin1(&decoded).split_once(':') {
        ib_info.set_if_absent(Field::User, user, FieldSource::Header);
        ib_info.set_if_absent(Field::UserPassword, password, FieldSource::Header);
    }
}

/// Whether a header or the query gives the operation.
pub(super) fn names_the_operation(wire: &Wire) -> bool {
    let is_operation =
        |field, value: &[u8]| field == Some(Field::Operation) && !value.trim_ascii().is_empty();

    let mut headers = wire.headers.iter();
    headers.any(|(name, value)| is_operation(Field::of_lower_case(name.as_str()), value.as_bytes()))
        || form_pairs(wire.query.as_bytes())
            .any(|(name, value)| is_operation(Field::of_parameter(name.trim()), value.as_bytes()))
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
