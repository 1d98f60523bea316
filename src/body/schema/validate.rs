//! Runs the validator, and works around three of its faults: it counts a length in bytes, counts zeros that do not
//! matter as digits, and finds each error's line by reading the document again.

use std::borrow::Cow;

use uppsala::{Document, NodeKind, Parser, PullEvent, ValidationError, XsdValidator};

use crate::body::xml;
use crate::model::clip;

/// Errors times bytes. Past this, an error is reported without its path.
const AFFORDABLE: usize = 500_000_000;

/// The errors that start with this text are judged on a copy whose values went through the function.
type Correction = (&'static str, fn(&str) -> Option<String>);

const CORRECTIONS: [Correction; 2] = [
    ("Value length", one_byte_each),
    ("Total digits", without_idle_zeros),
];

fn one_byte_each(value: &str) -> Option<String> {
    (!value.is_ascii()).then(|| value.replace(|c: char| !c.is_ascii(), "x"))
}

fn without_idle_zeros(value: &str) -> Option<String> {
    let number = value.trim().trim_start_matches(['+', '-']);
    let short = if number.contains('.') {
        number.trim_matches('0')
    } else {
        number.trim_start_matches('0')
    };
    (short != number
        && number
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.'))
    .then(|| short.into())
}

/// The first breach in a well-formed `text`: its path, its value and the rule.
pub(super) fn first_breach(validator: &XsdValidator, text: &str, max_depth: u32) -> Option<String> {
    let parse = || {
        Parser::new()
            .with_max_depth(max_depth.saturating_add(2))
            .with_forbid_dtd(true)
            .parse(text)
            .ok()
    };
    // Cut off from its text, a document has no lines to count.
    let (first, found) = first_error(validator, parse()?.into_static());
    let placed = (first.is_some() && found * text.len() <= AFFORDABLE)
        .then(|| first_error(validator, parse()?).0);
    let rule =
        |error: &ValidationError| clip(error.message.trim_end_matches('.'), 400).into_owned();
    match placed.flatten() {
        Some(error) => Some(format!(
            "{}: {}.",
            path_and_value(&error, text, max_depth),
            rule(&error)
        )),
        None => first.map(|error| {
            format!(
                "{}. That is the first of about {found} errors.",
                rule(&error)
            )
        }),
    }
}

/// Also returns how many errors the validator made in all.
fn first_error(
    validator: &XsdValidator,
    mut document: Document,
) -> (Option<ValidationError>, usize) {
    let mut errors = validator.validate(&document);
    let mut found = errors.len();
    for (topic, correct) in CORRECTIONS {
        let is_about = |error: &ValidationError| error.message.starts_with(topic);
        // Counting bytes can also hide an error. Counting zeros can only invent one.
        if (topic == CORRECTIONS[0].0 || errors.iter().any(is_about))
            && rewrite_values(&mut document, correct)
        {
            let corrected = validator.validate(&document);
            found += corrected.len();
            errors.retain(|error| !is_about(error));
            errors.extend(corrected.into_iter().filter(is_about));
        }
    }
    (
        errors
            .into_iter()
            .min_by_key(|error| (error.line, error.column)),
        found,
    )
}

/// Returns whether anything changed.
fn rewrite_values(document: &mut Document, correct: fn(&str) -> Option<String>) -> bool {
    let mut changed = false;
    let mut rewrite = |value: &mut Cow<str>| {
        if let Some(corrected) = correct(value) {
            (*value, changed) = (corrected.into(), true);
        }
    };
    for node in document.descendants(document.root()) {
        match document.node_kind_mut(node) {
            Some(NodeKind::Text(value) | NodeKind::CData(value)) => rewrite(value),
            Some(NodeKind::Element(element)) => element
                .attributes
                .iter_mut()
                .for_each(|given| rewrite(&mut given.value)),
            _ => {}
        }
    }
    changed
}

/// The validator gives a line and a column; people want a path and a value.
fn path_and_value(error: &ValidationError, text: &str, max_depth: u32) -> String {
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line.unwrap_or(1).saturating_sub(1))
        .map(str::len)
        .sum();
    let offset = line_start + error.column.unwrap_or(1).saturating_sub(1);
    let (mut path, mut value, mut reached, mut done) = (Vec::new(), String::new(), false, false);
    let _ = xml::parse(text, max_depth, |event| match event {
        _ if done => {}
        PullEvent::StartElement { name, byte_end, .. } if !reached => {
            path.push(name.local_name);
            reached = byte_end > offset;
        }
        PullEvent::EndElement { .. } if !reached => drop(path.pop()),
        PullEvent::Text { content, .. } | PullEvent::CData { content, .. } if reached => {
            value += &content
        }
        PullEvent::StartElement { .. } | PullEvent::EndElement { .. } => done = true,
        _ => {}
    });
    let value = if value.trim().is_empty() {
        String::new()
    } else {
        format!(" is \"{}\"", clip(&value, 80))
    };
    format!("/{}{value}", path.join("/"))
}
