//! The request line and headers: the credentials in them, and a copy that is safe to keep.

use std::borrow::Cow;

use http::{HeaderMap, HeaderValue, Method, Uri, header};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Wire, soap, split_at_byte};
use crate::body::{base64, redact};
use crate::model::{Field, FieldSource, IbInfo, Pairs};

const NOT_IN_A_PAIR: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&');

/// Offers the headers, then the query.
pub(super) fn offer_parameters(ib_info: &mut IbInfo, wire: &Wire) {
    for (name, value) in wire.headers {
        if let Some(field) = Field::of_lower_case(name.as_str()) {
            ib_info.set_if_absent(field, &text_of(value), FieldSource::Header);
        }
    }
    offer_form(ib_info, wire.query.as_bytes(), FieldSource::Query);
    offer_basic(ib_info, wire);
}

pub(super) fn offer_form(ib_info: &mut IbInfo, form: &[u8], source: FieldSource) {
    for (name, value) in form_urlencoded::parse(form) {
        if let Some(field) = Field::of_parameter(name.trim()) {
            ib_info.set_if_absent(field, &value, source);
        }
    }
}

pub(super) fn offer_basic(ib_info: &mut IbInfo, wire: &Wire) {
    let encoded = wire
        .header(header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '));
    let Some((_, encoded)) = encoded.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Basic"))
    else {
        return;
    };
    let decoded = base64::decode(encoded.as_bytes()).unwrap_or_default();
    if let Some((user, password)) = String::from_utf8_lossy(&decoded).split_once(':') {
        ib_info.set_if_absent(Field::User, user, FieldSource::Header);
        ib_info.set_if_absent(Field::UserPassword, password, FieldSource::Header);
    }
}

pub(super) fn names_the_operation(wire: &Wire) -> bool {
    let is_it =
        |field, value: &[u8]| field == Some(Field::Operation) && !value.trim_ascii().is_empty();
    wire.headers
        .iter()
        .any(|(name, value)| is_it(Field::of_lower_case(name.as_str()), value.as_bytes()))
        || form_urlencoded::parse(wire.query.as_bytes())
            .any(|(name, value)| is_it(Field::of_parameter(name.trim()), value.as_bytes()))
}

fn text_of(value: &HeaderValue) -> Cow<'_, str> {
    encoding_rs::UTF_8
        .decode_without_bom_handling(value.as_bytes())
        .0
}

/// A request's line and headers with stars for every secret, in one allocation that shares nothing with the connection.
#[derive(Clone, Debug, Default)]
pub struct Head(String);

impl Head {
    pub fn new(method: &Method, uri: &Uri, headers: &HeaderMap) -> Self {
        let mut text = String::with_capacity(256);
        text.extend([method.as_str(), " ", &without_stray_password(uri.path())]);
        if let Some(query) = uri.query() {
            text.extend(["?", &without_passwords(query)]);
        }
        for (name, value) in headers {
            text.extend(["\n", name.as_str(), ":"]);
            if name == header::COOKIE || is_secret(name.as_str()) {
                text += "***";
                continue;
            }
            let value = text_of(value);
            match (name.as_str(), split_at_byte(&value, b'?')) {
                ("soapaction" | "content-type", _) => text += &soap::without_password(&value),
                // Proxies copy the URL into headers.
                (_, Some((path, query))) => text.extend([path, "?", &without_passwords(query)]),
                (_, None) => text += &value,
            }
        }
        Self(text)
    }

    pub fn footprint(&self) -> usize {
        self.0.capacity()
    }

    /// The method, and the path with its query.
    pub fn line(&self) -> (&str, &str) {
        self.0
            .lines()
            .next()
            .and_then(|line| line.split_once(' '))
            .unwrap_or_default()
    }

    pub fn headers(&self) -> Pairs {
        self.0
            .lines()
            .skip(1)
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub fn query(&self) -> Pairs {
        form_urlencoded::parse(
            self.line()
                .1
                .split_once('?')
                .unwrap_or_default()
                .1
                .as_bytes(),
        )
        .into_owned()
        .collect()
    }
}

fn is_secret(name: &str) -> bool {
    let ends_with = |ending: &str| {
        name.len()
            .checked_sub(ending.len())
            .is_some_and(|at| name.as_bytes()[at..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    [
        "password",
        "authorization",
        "secret",
        "api-key",
        "api_key",
        "apikey",
        "access_token",
        "auth-token",
    ]
    .into_iter()
    .any(ends_with)
}

fn without_passwords(query: &str) -> String {
    let pairs = query.split('&').map(|pair| {
        match (
            form_urlencoded::parse(pair.as_bytes()).next(),
            pair.split_once('='),
        ) {
            (Some((name, value)), Some((raw_name, _)))
                if is_secret(name.trim()) && !value.is_empty() =>
            {
                format!("{raw_name}=***").into()
            }
            _ => without_stray_password(pair),
        }
    });
    pairs.collect::<Vec<_>>().join("&")
}

/// After a mistyped separator, or in a SOAP action, a password stands inside another part of the URL.
pub fn without_stray_password(part: &str) -> Cow<'_, str> {
    if memchr::memchr2(b'=', b'%', part.as_bytes()).is_none() {
        return part.into();
    }
    let decoded = percent_decode_str(part).decode_utf8_lossy();
    match soap::without_password(&redact(&decoded)) {
        hidden if hidden != decoded => utf8_percent_encode(&hidden, NOT_IN_A_PAIR)
            .to_string()
            .into(),
        _ => part.into(),
    }
}
