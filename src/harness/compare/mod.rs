//! How two replies to one request differ, apart from ids, times and data.

mod shape;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use http::{HeaderName, Response, StatusCode, header};
use serde::Serialize;
use shape::Shape;

use crate::body::DecodeLimits;
use crate::connector::{ErrorReply, is_secret, read_reply};
use crate::model::{clip, printable, utf8_or_latin1};
use crate::stub::CONNECTION_HEADERS;

/// How the names start of headers that a web server or a proxy adds, or psigw on purpose.
const NOT_THE_GATEWAYS: [&str; 16] = [
    "alt-svc",
    "content-security-policy",
    "date",
    "permissions-policy",
    "referrer-policy",
    "server",
    "set-cookie",
    "strict-transport-security",
    "via",
    "x-content-type-options",
    "x-frame-options",
    "x-oracle-dms-",
    "x-powered-by",
    "x-psigw-",
    "x-request-id",
    "x-xss-protection",
];
/// How the names end of headers whose value is new in each reply, or names a host.
const VARYING: [&str; 9] = [
    "id",
    "time",
    "timestamp",
    "date",
    "expires",
    "modified",
    "etag",
    "location",
    "token",
];
const PRESENT: &str = "present";
const ABSENT: &str = "absent";
/// Of a value in a difference.
const MAX_SHOWN_CHARS: usize = 300;

/// What is compared of a reply.
#[derive(Clone)]
pub struct Observation {
    pub status: StatusCode,
    pub error: Option<ErrorReply>,
    headers: BTreeMap<String, String>,
    shape: Shape,
}

/// One thing that two replies do not share.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Difference {
    /// Such as "status", "header content-type" or "body /PERSON/NAME".
    pub aspect: String,
    pub gateway: String,
    pub psigw: String,
}

impl Observation {
    pub fn of(reply: &Response<Bytes>) -> Self {
        let headers = reply.headers().iter().filter_map(|(name, value)| {
            let value = compared_value(name, &utf8_or_latin1(value.as_bytes()))?;
            Some((name.to_string(), value))
        });

        Self {
            status: reply.status(),
            error: read_reply(reply, DecodeLimits::GENEROUS).err(),
            headers: headers.collect(),
            shape: Shape::of(reply),
        }
    }

    /// Leaves out the headers, elements and JSON fields of these names.
    pub fn without(mut self, names: &[String]) -> Self {
        let is_named = |own: &str| {
            names
                .iter()
                .any(|name| name.trim().eq_ignore_ascii_case(own))
        };
        self.headers.retain(|name, _| !is_named(name));
        self.shape.remove(is_named);
        self
    }

    /// Keeps the value of no header but Content-Type, since any other could name the site.
    pub fn without_header_values(mut self) -> Self {
        for (name, value) in &mut self.headers {
            if name != header::CONTENT_TYPE.as_str() {
                *value = PRESENT.into();
            }
        }
        self
    }

    /// "none", a number, or the text of a REST page, which has no number.
    fn error_label(&self) -> String {
        self.error.as_ref().map_or("none".into(), |error| {
            error.catalogue_number().unwrap_or(error.text.clone())
        })
    }
}

impl Difference {
    /// `None` if the two are the same.
    pub fn between(aspect: &str, gateway: &str, psigw: &str) -> Option<Self> {
        let shown = |text: &str| printable(&clip(text, MAX_SHOWN_CHARS)).into_owned();
        (gateway != psigw).then(|| Self {
            aspect: shown(aspect),
            gateway: shown(gateway),
            psigw: shown(psigw),
        })
    }
}

pub fn differences(gateway: &Observation, psigw: &Observation) -> Vec<Difference> {
    let mut found = Vec::new();
    let statuses = (gateway.status.as_str(), psigw.status.as_str());
    found.extend(Difference::between("status", statuses.0, statuses.1));
    found.extend(Difference::between(
        "error",
        &gateway.error_label(),
        &psigw.error_label(),
    ));

    let names: BTreeSet<_> = gateway.headers.keys().chain(psigw.headers.keys()).collect();
    for name in names {
        let [theirs, ours] =
            [gateway, psigw].map(|side| side.headers.get(name).map_or(ABSENT, String::as_str));
        found.extend(Difference::between(&format!("header {name}"), theirs, ours));
    }

    // An error and an answer have nothing in common, which needs no list.
    if gateway.error.is_some() == psigw.error.is_some() {
        found.extend(gateway.shape.differences(&psigw.shape));
    }
    found
}

/// `None` for a header that is not compared at all.
fn compared_value(name: &HeaderName, value: &str) -> Option<String> {
    let text = name.as_str();
    if CONNECTION_HEADERS.contains(&text) || NOT_THE_GATEWAYS.iter().any(|it| text.starts_with(it))
    {
        return None;
    }

    Some(if *name == header::CONTENT_TYPE {
        let value = value.to_ascii_lowercase().replace([' ', '"'], "");
        let parts = value
            .split(';')
            .filter(|it| !it.is_empty() && !it.starts_with("boundary="));
        parts.collect::<Vec<_>>().join("; ")
    } else if is_secret(text) || VARYING.iter().any(|ending| text.ends_with(ending)) {
        PRESENT.into()
    } else {
        value.into()
    })
}
