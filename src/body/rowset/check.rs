use std::collections::HashSet;

use super::{Definition, FieldType};
use crate::body::xml::{self, Element};
use crate::model::{clip, did_you_mean};

const AUDIT_ACTIONS: [&str; 7] = ["", "A", "C", "D", "K", "N", "O"];

impl Definition {
    /// The first thing in `text` that breaks the definition: its path, its value and the rule.
    pub fn check(&self, text: &str, max_depth: u32) -> Result<(), String> {
        let mut checker = Checker {
            definition: self,
            declared: HashSet::new(),
            transactions: 0,
            after_pscama: false,
        };
        let mut verdict = Ok(());
        xml::walk(text, max_depth, |element| {
            if verdict.is_ok() {
                let number = checker.transactions + 1;
                verdict = checker.element(&element).map_err(|rule| {
                    let path = element.path.join("/").replacen(
                        "/Transaction",
                        &format!("/Transaction[{number}]"),
                        1,
                    );
                    format!("/{path}: {rule}")
                });
            }
        })
        .map_err(|fault| format!("it {fault}."))?;
        verdict
    }
}

struct Checker<'d> {
    definition: &'d Definition,
    /// The fields that FieldTypes lists.
    declared: HashSet<(&'d str, &'d str)>,
    transactions: usize,
    after_pscama: bool,
}

impl<'d> Checker<'d> {
    fn element(&mut self, element: &Element) -> Result<(), String> {
        let message = &self.definition.message;
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
        match *element.path {
            [root, ..] if root != message => Err(format!(
                "the root of this rowset is its message name, {message}."
            )),
            [_] => require(
                self.transactions > 0 && !self.declared.is_empty(),
                "a rowset needs FieldTypes, and MsgData with at least one Transaction.",
            ),
            [_, "FieldTypes" | "MsgData"] | [_, "FieldTypes", "PSCAMA", ..] => Ok(()),
            [_, "FieldTypes", record] => self.record(record, element),
            [_, "FieldTypes", record, field] => {
                let (key, expected) = self.field(record, field)?;
                self.declared.insert(key);
                let given = element.attribute("type").unwrap_or_default();
                require(
                    given.parse() == Ok(expected),
                    &format!("its type is \"{given}\", but the field is {expected}."),
                )
            }
            [_, "MsgData", "Transaction"] => {
                self.transactions += 1;
                require(
                    std::mem::take(&mut self.after_pscama),
                    "each Transaction ends in a PSCAMA record.",
                )
            }
            [_, "MsgData", "Transaction", ref rest @ ..] => {
                self.after_pscama = rest == ["PSCAMA"];
                self.data(rest, element)
            }
            _ => Err(
                "a rowset holds FieldTypes and then MsgData, which holds Transaction elements."
                    .into(),
            ),
        }
    }

    fn data(&self, path: &[&str], element: &Element) -> Result<(), String> {
        let value = element.text.trim();
        match *path {
            [.., "PSCAMA", "AUDIT_ACTN"] if !AUDIT_ACTIONS.contains(&value) => Err(format!(
                "\"{}\" is not an audit action: A, C, D, K, N, O or empty.",
                clip(value, 60)
            )),
            [.., "PSCAMA"] | [.., "PSCAMA", _] => Ok(()),
            [.., record, field] if element.attribute("class").is_none() => {
                let (key, kind) = self.field(record, field)?;
                if !self.declared.contains(&key) {
                    return Err(format!(
                        "FieldTypes, which comes first, does not list {record}.{field}."
                    ));
                }
                kind.takes(value).then_some(()).ok_or_else(|| {
                    format!(
                        "\"{}\" is not a {kind}, which is {}.",
                        clip(value, 60),
                        kind.rule()
                    )
                })
            }
            [.., record] => self.record(record, element),
            [] => Ok(()),
        }
    }

    fn record(&self, name: &str, element: &Element) -> Result<(), String> {
        self.fields_of(name)?;
        (element.attribute("class") == Some("R"))
            .then_some(())
            .ok_or_else(|| "a record has class=\"R\".".into())
    }

    fn fields_of(
        &self,
        record: &str,
    ) -> Result<(&'d String, &'d indexmap::IndexMap<String, FieldType>), String> {
        let records = &self.definition.records;
        records
            .get_key_value(record)
            .ok_or_else(|| unknown("the message has no record", record, records.keys()))
    }

    fn field(&self, record: &str, field: &str) -> Result<((&'d str, &'d str), FieldType), String> {
        let (record, fields) = self.fields_of(record)?;
        let (field, kind) = fields
            .get_key_value(field)
            .ok_or_else(|| unknown(&format!("{record} has no field"), field, fields.keys()))?;
        Ok(((record, field), *kind))
    }
}

fn unknown<'a>(problem: &str, name: &str, known: impl Iterator<Item = &'a String>) -> String {
    let near = did_you_mean(name, known.map(String::as_str)).unwrap_or_default();
    format!("{problem} {name}. {near}").trim_end().to_owned()
}
