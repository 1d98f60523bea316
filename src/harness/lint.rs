//! What works today, and will hurt.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::Entry;
use crate::application::query_ignores;
use crate::body::Warning;
use crate::connector::Connector;
use crate::model::{Field, FieldSource, Mode, clip};

/// Knows which requests of a journal were sent before.
pub struct Linter {
    /// By a request's number, the number of the first that had its sender, routing and body.
    resent: HashMap<u64, u64>,
}

impl Linter {
    pub fn new(entries: &[(u64, Arc<Entry>)]) -> Self {
        let hasher = foldhash::quality::RandomState::default();
        let mut first_numbers = HashMap::new();
        let mut resent = HashMap::new();

        for (number, entry) in entries {
            let Some(routing) = &entry.routing else {
                continue;
            };
            let has_key = entry.ib_info.duplicate_key().is_some();
            if has_key || entry.is_clipped || routing.kind.mode() != Mode::Async {
                continue;
            }

            let bodies: Vec<_> = entry.bodies.iter().map(|body| body.held()).collect();
            let hash =
                hasher.hash_one((entry.node(), &routing.operation, &routing.version, bodies));
            let first = *first_numbers.entry(hash).or_insert(*number);
            if first != *number {
                resent.insert(*number, first);
            }
        }
        Self { resent }
    }

    /// What the request's head and its place in the journal show. Unlike [`Entry::warnings`], none
    /// of it quotes a body.
    pub fn warnings(&self, number: u64, entry: &Entry) -> Vec<Warning> {
        let rules = [
            ("password-in-url", password_in_url(entry)),
            ("soap-password-header", soap_password_header(entry)),
            ("no-version", no_version(entry)),
            ("resent-without-id", self.resent_without_id(number)),
            ("wrong-media-type", wrong_media_type(entry)),
            ("ignored-parameter", ignored_parameter(entry)),
        ];

        let broken = rules.into_iter().filter_map(|(rule, explanation)| {
            Some(Warning {
                rule,
                explanation: explanation?,
            })
        });
        broken.collect()
    }

    fn resent_without_id(&self, number: u64) -> Option<String> {
        let first = self.resent.get(&number)?;
        Some(format!(
            "This body was sent before, in request {first}, and has no ExternalMessageID, so \
             PeopleSoft would queue it again. Send the same id with every try."
        ))
    }
}

fn password_in_url(entry: &Entry) -> Option<String> {
    let is_password = |(name, value): &(String, String)| {
        Field::of_parameter(name) == Some(Field::Password) && !value.is_empty()
    };
    if !entry.head.query().iter().any(is_password) {
        return None;
    }

    let place = match entry.connector {
        Connector::Soap => "the long form of the SOAPAction",
        _ => "the Password header",
    };
    Some(format!(
        "The password is in the URL, which proxies and web servers log. Send it in {place}."
    ))
}

fn soap_password_header(entry: &Entry) -> Option<String> {
    let password = entry.ib_info.given(Field::Password)?;
    if entry.connector != Connector::Soap || password.source != FieldSource::Header {
        return None;
    }

    let explanation = "The node's password is in a Password header, which the real SOAP connector \
                       is reported to ignore. Send it in the long form of the SOAPAction, or sign \
                       in as a user with a UsernameToken.";
    Some(explanation.into())
}

fn no_version(entry: &Entry) -> Option<String> {
    let routing = entry.routing.as_ref()?;
    let operation = &routing.operation;
    if entry.ib_info.get(Field::Version).is_some()
        || entry.ib_info.get(Field::Operation) != Some(operation)
    {
        return None;
    }

    Some(format!(
        "The request gives no version, and becomes ambiguous the day that {operation} gets \
         another. Send {}.",
        routing.name()
    ))
}

fn ignored_parameter(entry: &Entry) -> Option<String> {
    let operation = &entry.routing.as_ref()?.operation;
    let query = entry.head.query();
    let mut names = query.iter().map(|(name, _)| name);
    let name =
        names.find(|it| query_ignores(operation, it) && Field::of_parameter(it).is_none())?;

    let name = clip(name, 60);
    Some(format!(
        "{operation} has no parameter {name}, so it filters nothing. If it is a prompt, send \
         prompt_uniquepromptname={name}&prompt_fieldvalue=VALUE."
    ))
}

fn wrong_media_type(entry: &Entry) -> Option<String> {
    let headers = entry.head.headers();
    let (_, content_type) = headers.iter().find(|(name, _)| name == "content-type")?;
    let declared = content_type.split(';').next()?.trim().to_ascii_lowercase();

    let is_wrapped = entry
        .ib_info
        .iter()
        .any(|given| given.source == FieldSource::Wrapper);
    let (start, _) = entry.bodies.first()?.start(64);
    let (actual, right) = match start.trim_start().chars().next()? {
        _ if is_wrapped => ("xml", "text/xml"),
        '<' => ("xml", "text/xml"),
        '{' | '[' => ("json", "application/json"),
        _ => return None,
    };

    let names_a_format = ["xml", "json", "form"]
        .iter()
        .any(|format| declared.contains(format));
    if !names_a_format || declared.contains(actual) {
        return None;
    }
    Some(format!(
        "Content-Type says {declared}, and the body is {}. A web server in front may act on that. \
         Send {right}.",
        actual.to_uppercase()
    ))
}
