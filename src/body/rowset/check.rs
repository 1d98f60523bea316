//! Checking a body against a rowset's definition.

use std::collections::HashSet;

use super::{AUDIT_ACTION_FIELD, AuditAction, Definition, FieldType, Fields};
use crate::body::Warning;
use crate::body::xml::{self, Element};
use crate::model::{clip, did_you_mean};

/// A value is quoted up to this length.
const MAX_QUOTED_CHARS: usize = 60;

impl Definition {
    /// Takes the shapes that real senders use, with a warning where PeopleSoft writes another. The
    /// error is the first thing that breaks the definition: its path, its value and the rule.
    pub fn validate(&self, text: &str, max_depth: u32) -> Result<Vec<Warning>, String> {
        let mut checker = Checker::new(self);
        let mut breach = None;

        let walked = xml::walk(text, max_depth, |element| {
            if breach.is_some() {
                return;
            }
            let transaction = checker.transactions + 1;
            if let Err(rule) = checker.element(&element) {
                breach = Some(format!("{}: {rule}", path_of(&element, transaction)));
            }
        });

        walked.map_err(|error| format!("it {}.", error.naming_the_setting()))?;
        match breach {
            Some(breach) => Err(breach),
            None => Ok(checker.warnings()),
        }
    }
}

/// Is shown each element as it ends, so children come before their parent.
struct Checker<'d> {
    definition: &'d Definition,
    has_field_types: bool,
    /// The records and fields that FieldTypes lists.
    declared: HashSet<(&'d str, &'d str)>,
    /// How many have ended.
    transactions: usize,
    pscama: Pscama,
    /// The first flaw of each kind.
    field_types_flaw: Option<String>,
    pscama_flaw: Option<String>,
}

/// Where the current Transaction's own PSCAMA stands, so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pscama {
    Missing,
    Last,
    NotLast,
}

/// A field of the definition.
struct Field<'d> {
    record: &'d str,
    name: &'d str,
    kind: FieldType,
}

impl<'d> Checker<'d> {
    fn new(definition: &'d Definition) -> Self {
        Self {
            definition,
            has_field_types: false,
            declared: HashSet::new(),
            transactions: 0,
            pscama: Pscama::Missing,
            field_types_flaw: None,
            pscama_flaw: None,
        }
    }

    /// The error is the rule that the element breaks.
    fn element(&mut self, element: &Element) -> Result<(), String> {
        let message = &self.definition.message;
        match *element.path {
            [root, ..] if root != message => Err(format!(
                "the root of this rowset is its message name, {message}."
            )),
            [_] if self.transactions == 0 => {
                Err("a rowset needs MsgData with at least one Transaction.".into())
            }
            [_] | [_, "MsgData"] | [_, "FieldTypes", "PSCAMA", ..] => Ok(()),
            [_, "FieldTypes"] => {
                self.has_field_types = true;
                Ok(())
            }
            [_, "FieldTypes", record] => self.record(record, element),
            [_, "FieldTypes", record, field] => self.declaration(record, field, element),
            [_, "MsgData", "Transaction"] => {
                self.end_transaction();
                Ok(())
            }
            [_, "MsgData", "Transaction", ref inside @ ..] => self.data(inside, element),
            _ => Err("a rowset holds FieldTypes and then MsgData, \
                      which holds Transaction elements."
                .into()),
        }
    }

    fn declaration(&mut self, record: &str, name: &str, element: &Element) -> Result<(), String> {
        let field = self.field(record, name)?;
        self.declared.insert((field.record, field.name));

        let kind = field.kind;
        let flaw = match element.attribute("type") {
            Some(given) if given.parse() == Ok(kind) => return Ok(()),
            Some(given) => format!(
                "FieldTypes declares {record}.{name} as \"{}\", but the field is {kind}.",
                clip(given, MAX_QUOTED_CHARS)
            ),
            None => format!("FieldTypes gives no type for {record}.{name}, which is {kind}."),
        };
        self.field_types_flaw.get_or_insert(flaw);
        Ok(())
    }

    fn end_transaction(&mut self) {
        self.transactions += 1;

        let flaw = match std::mem::replace(&mut self.pscama, Pscama::Missing) {
            Pscama::Last => return,
            Pscama::Missing => "has no PSCAMA record",
            Pscama::NotLast => "has a record after its PSCAMA",
        };
        let number = self.transactions;
        self.pscama_flaw
            .get_or_insert_with(|| format!("Transaction {number} {flaw}."));
    }

    /// `path` starts inside the Transaction.
    fn data(&mut self, path: &[&str], element: &Element) -> Result<(), String> {
        match path {
            ["PSCAMA"] => self.pscama = Pscama::Last,
            [_] if self.pscama == Pscama::Last => self.pscama = Pscama::NotLast,
            _ => {}
        }

        let value = element.text.trim();
        match *path {
            [.., "PSCAMA", AUDIT_ACTION_FIELD] => check_audit_action(value),
            [] | [.., "PSCAMA"] | [.., "PSCAMA", _] => Ok(()),
            [.., record, field] if element.attribute("class").is_none() => {
                self.value(record, field, value)
            }
            [.., record] => self.record(record, element),
        }
    }

    /// A value is held to the definition's type, whatever FieldTypes says.
    fn value(&mut self, record: &str, name: &str, value: &str) -> Result<(), String> {
        let field = self.field(record, name)?;
        if self.field_types_flaw.is_none() && !self.declared.contains(&(field.record, field.name)) {
            self.field_types_flaw = Some(if self.has_field_types {
                format!("FieldTypes does not list {record}.{name}.")
            } else {
                "The rowset has no FieldTypes before its MsgData.".into()
            });
        }

        let kind = field.kind;
        if !kind.takes(value) {
            let value = clip(value, MAX_QUOTED_CHARS);
            let rule = kind.rule();
            return Err(format!("\"{value}\" is not a {kind}, which is {rule}."));
        }
        Ok(())
    }

    fn record(&self, name: &str, element: &Element) -> Result<(), String> {
        self.fields_of(name)?;
        if element.attribute("class") != Some("R") {
            return Err("a record has class=\"R\".".into());
        }
        Ok(())
    }

    fn fields_of(&self, record: &str) -> Result<(&'d String, &'d Fields), String> {
        let records = &self.definition.records;
        records
            .get_key_value(record)
            .ok_or_else(|| unknown("the message has no record", record, records.keys()))
    }

    fn field(&self, record: &str, name: &str) -> Result<Field<'d>, String> {
        let (record, fields) = self.fields_of(record)?;
        let (name, &kind) = fields
            .get_key_value(name)
            .ok_or_else(|| unknown(&format!("{record} has no field"), name, fields.keys()))?;
        Ok(Field { record, name, kind })
    }

    fn warnings(self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if let Some(flaw) = self.field_types_flaw {
            warnings.push(Warning {
                rule: "rowset-field-types",
                explanation: format!(
                    "{flaw} PeopleSoft lists every field there with its type, \
                     and a real gateway may insist on that."
                ),
            });
        }
        if let Some(flaw) = self.pscama_flaw {
            warnings.push(Warning {
                rule: "rowset-pscama",
                explanation: format!(
                    "{flaw} PeopleSoft ends each Transaction with one, \
                     and handlers read the audit action from it."
                ),
            });
        }
        warnings
    }
}

fn check_audit_action(value: &str) -> Result<(), String> {
    if value.is_empty() || AuditAction::ALL.iter().any(|action| action.word() == value) {
        return Ok(());
    }
    Err(format!(
        "\"{}\" is not an audit action: A, C, D, K, N, O or empty.",
        clip(value, MAX_QUOTED_CHARS)
    ))
}

fn path_of(element: &Element, transaction: usize) -> String {
    let numbered = format!("/Transaction[{transaction}]");
    let path = element
        .path
        .join("/")
        .replacen("/Transaction", &numbered, 1);
    format!("/{path}")
}

fn unknown<'a>(problem: &str, name: &str, known: impl Iterator<Item = &'a String>) -> String {
    match did_you_mean(name, known.map(String::as_str)) {
        Some(near) => format!("{problem} {name}. {near}"),
        None => format!("{problem} {name}."),
    }
}
