//! What works today, and will hurt.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use serde::Serialize;

use super::Entry;
use crate::model::{Field, FieldSource, Mode};

#[derive(Serialize)]
pub struct Warning {
    pub rule: &'static str,
    pub explanation: String,
}

/// Knows which requests of a journal were sent before.
pub struct Linter {
    /// By a request's number, the number of the first that had its sender, transaction and body.
    resent: HashMap<u64, u64>,
}

impl Linter {
    pub fn new(entries: &[(u64, Arc<Entry>)]) -> Self {
        let hasher = foldhash::quality::RandomState::default();
        let (mut first, mut resent) = (HashMap::new(), HashMap::new());
        for (number, entry) in entries
            .iter()
            .filter(|(_, entry)| entry.ib_info.duplicate_key().is_none() && !entry.is_clipped)
        {
            if let Some(row) = entry
                .transaction
                .as_ref()
                .filter(|row| row.kind.mode() == Mode::Async)
            {
                let bodies: Vec<_> = entry.bodies.iter().map(|body| body.held()).collect();
                let earlier = *first
                    .entry(hasher.hash_one((entry.node(), &row.operation, &row.version, bodies)))
                    .or_insert(*number);
                resent.extend((earlier != *number).then_some((*number, earlier)));
            }
        }
        Self { resent }
    }

    pub fn warnings(&self, number: u64, entry: &Entry) -> Vec<Warning> {
        let rules = [
            ("password-in-url", password_in_url(entry)),
            ("no-version", no_version(entry)),
            (
                "resent-without-id",
                self.resent.get(&number).map(|first| {
                    format!("This body was sent before, in request {first}, and has no ExternalMessageID, so PeopleSoft would queue it again. Send the same id with every try.")
                }),
            ),
            ("wrong-media-type", wrong_media_type(entry)),
("no-partition-key", entry.lacks_subqueue.then(|| "No partition_by field of its queue could be read from the body, so it is not kept in order with the messages that have one. Check the field's name, and that the body is sound XML or a JSON object.".into())),
        ];
        rules
            .into_iter()
            .filter_map(|(rule, explanation)| {
                Some(Warning {
                    rule,
                    explanation: explanation?,
                })
            })
            .collect()
    }
}

fn password_in_url(entry: &Entry) -> Option<String> {
    let is_there = entry.head.query().iter().any(|(name, value)| {
        Field::of_parameter(name) == Some(Field::Password) && !value.is_empty()
    });
    is_there.then(|| {
        "The password is in the URL, which proxies and web servers log. Send it in the Password header.".into()
    })
}

fn no_version(entry: &Entry) -> Option<String> {
    let row = entry.transaction.as_ref()?;
    let is_bare = entry.ib_info.get(Field::Version).is_none()
        && entry.ib_info.get(Field::Operation) == Some(&row.operation);
    is_bare.then(|| {
        format!(
            "The request gives no version, and becomes ambiguous the day that {} gets another. Send {}.",
            row.operation,
            row.versioned_name()
        )
    })
}

fn wrong_media_type(entry: &Entry) -> Option<String> {
    let (_, declared) = entry
        .head
        .headers()
        .into_iter()
        .find(|(name, _)| name == "content-type")?;
    let declared = declared.split(';').next()?.trim().to_ascii_lowercase();
    let is_wrapped = entry
        .ib_info
        .iter()
        .any(|given| given.source == FieldSource::Wrapper);
    let (actual, right) = match entry
        .bodies
        .first()?
        .start(64)
        .0
        .trim_start()
        .chars()
        .next()?
    {
        _ if is_wrapped => ("xml", "text/xml"),
        '<' => ("xml", "text/xml"),
        '{' | '[' => ("json", "application/json"),
        _ => return None,
    };
    let contradicts = ["xml", "json", "form"]
        .iter()
        .any(|kind| declared.contains(kind))
        && !declared.contains(actual);
    contradicts.then(|| {
        format!(
            "Content-Type says {declared}, and the body is {}. A web server in front may act on that. Send {right}.",
            actual.to_uppercase()
        )
    })
}
