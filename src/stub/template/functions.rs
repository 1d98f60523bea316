//! The functions by which a template reads a call's body.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use minijinja::value::{Rest, Serde};
use minijinja::{Error, ErrorKind, State, Value};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::BYTES_PER_STEP;
use crate::body::sheet::{self, Sheet, column_name};
use crate::body::xml::{Counted, StepLimit, XPath};
use crate::stub::Call;
use crate::stub::json_path::JsonPath;

/// Enough to search the whole body for each of a few thousand rows, which takes seconds.
const BASE_XPATH_STEPS: usize = 400_000_000;
const XPATH_STEPS_PER_BODY_BYTE: usize = 16;

/// A function that reads a call's body, given a path into it and any further arguments.
type BodyFunction = fn(&mut Reader, &State, &str, &[String]) -> Result<Value, String>;

pub(super) const BODY_FUNCTIONS: [(&str, BodyFunction); 6] = [
    ("xpath", |reader, _, path, _| reader.xpath(path)),
    ("xpath_all", |reader, state, path, _| {
        reader.xpath_all(state, path)
    }),
    ("xpath_rows", Reader::xpath_rows),
    ("json", |reader, _, path, _| reader.json(path)),
    ("json_all", |reader, _, path, _| reader.json_all(path)),
    ("csv_rows", |reader, _, first, more| {
        csv_rows(&reader.call, first, more)
    }),
];

/// What ends a rendering that reads the body again and again.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    /// All its XPaths share one limit, which grows with the body.
    XPathSteps,
    Deadline(Option<Instant>),
}

/// What the body functions of one rendering share.
pub(super) struct Reader {
    call: Call,
    bound: Bound,
    xpath_steps: usize,
    json_copies: JsonCopies,
}

/// The parts of a JSON body as a template's values, by their address. So each is copied once,
/// however often it is selected, and however many selected parts hold it.
#[derive(Default)]
struct JsonCopies(HashMap<usize, Value>);

/// The [`BODY_FUNCTIONS`], for one rendering.
pub(super) fn bound_to(call: &Call, bound: Bound) -> [Value; 6] {
    let reader = Arc::new(Mutex::new(Reader {
        call: call.clone(),
        bound,
        xpath_steps: 0,
        json_copies: JsonCopies::default(),
    }));

    BODY_FUNCTIONS.map(|(_, function)| {
        let reader = reader.clone();
        Value::from_function(move |state: &State, path: String, more: Rest<String>| {
            if bound.is_overdue() {
                return Err(Error::new(ErrorKind::InvalidOperation, "its time is up"));
            }
            let result = function(&mut reader.lock(), state, &path, &more);

            // Steps that ran out on the way are reported as the engine's own limit.
            state.consume_fuel(0)?;
            result.map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))
        })
    })
}

impl Bound {
    pub fn is_overdue(self) -> bool {
        matches!(self, Self::Deadline(Some(deadline)) if Instant::now() >= deadline)
    }
}

impl Reader {
    fn xpath(&mut self, expression: &str) -> Result<Value, String> {
        let text = XPath::new(expression)?.string(self.call.tree()?);
        self.count(text).map(Value::from)
    }

    fn xpath_all(&mut self, state: &State, expression: &str) -> Result<Value, String> {
        let (xpath, call) = (XPath::new(expression)?, self.call.clone());
        let texts = self.count(xpath.strings(call.tree()?))?;

        self.charge_copy(state, texts.iter())?;
        Ok(list_of(&texts))
    }

    fn xpath_rows(
        &mut self,
        state: &State,
        expression: &str,
        columns: &[String],
    ) -> Result<Value, String> {
        let columns = columns.iter().map(|column| XPath::new(column));
        let columns: Vec<_> = columns.collect::<Result<_, _>>()?;

        let (xpath, call) = (XPath::new(expression)?, self.call.clone());
        let rows = self.count(xpath.rows(&columns, call.tree()?))?;

        self.charge_copy(state, rows.iter().flatten())?;
        Ok(rows.iter().map(|row| list_of(row)).collect())
    }

    fn json(&mut self, path: &str) -> Result<Value, String> {
        let selected = self.call.json(&JsonPath::new(path)?)?;
        let first = selected.first();
        Ok(first.map_or(Value::UNDEFINED, |part| self.json_copies.of(part)))
    }

    fn json_all(&mut self, path: &str) -> Result<Value, String> {
        let selected = self.call.json(&JsonPath::new(path)?)?;
        Ok(selected
            .iter()
            .map(|part| self.json_copies.of(part))
            .collect())
    }

    /// Adds an evaluation's steps to those of the rendering.
    fn count<T>(&mut self, evaluated: Result<Counted<T>, StepLimit>) -> Result<T, String> {
        let Counted { result, steps } = evaluated.map_err(|limit| limit.to_string())?;
        self.xpath_steps = self.xpath_steps.saturating_add(steps);

        let limit = BASE_XPATH_STEPS + self.call.body_size() * XPATH_STEPS_PER_BODY_BYTE;
        if matches!(self.bound, Bound::XPathSteps) && self.xpath_steps > limit {
            return Err(format!(
                "its XPaths together pass their limit of {limit} steps on this body. \
                 Use xpath_rows() in place of a search for each row"
            ));
        }
        Ok(result)
    }

    /// The engine counts a list's length, but not the texts in it.
    fn charge_copy<'a>(
        &self,
        state: &State,
        texts: impl Iterator<Item = &'a Cow<'a, str>>,
    ) -> Result<(), String> {
        let bytes: usize = texts.map(|text| text.len()).sum();
        let charged = state.consume_fuel((bytes / BYTES_PER_STEP) as u64);
        charged.map_err(|error| error.to_string())?;
        self.call.reserve_for_copy(bytes)
    }
}

impl JsonCopies {
    fn of(&mut self, part: &Json) -> Value {
        let address = std::ptr::from_ref(part).addr();
        if let Some(known) = self.0.get(&address) {
            return known.clone();
        }

        let copy = match part {
            Json::Array(items) => items.iter().map(|item| self.of(item)).collect(),
            Json::Object(members) => {
                Value::from_pairs(members.iter().map(|(key, it)| (key.as_str(), self.of(it))))
            }
            Json::String(text) if text.len() > size_of::<Value>() => text.as_str().into(),
            // Remembering it would take more than another copy.
            _ => return Serde(part).into(),
        };
        self.0.insert(address, copy.clone());
        copy
    }
}

fn list_of(texts: &[Cow<str>]) -> Value {
    texts.iter().map(|text| Value::from(&**text)).collect()
}

/// The columns that a template names show which row is the header.
fn csv_rows(call: &Call, first: &str, more: &[String]) -> Result<Value, String> {
    let given = more.iter().map(String::as_str);
    let wanted: Vec<_> = [first].into_iter().chain(given).map(column_name).collect();
    let score = |names: &[String]| wanted.iter().filter(|name| names.contains(name)).count();

    let sheet = Sheet::read(call.text_to_parse(sheet::size_in_memory)?, score);
    let sheet = sheet.map_err(|error| format!("the CSV, at line {error}"))?;
    let mut columns = Vec::new();
    for name in &wanted {
        let header = sheet.as_ref().map_or(&[][..], Sheet::header);
        let mut places = (0..header.len()).filter(|index| header[*index] == *name);
        match (places.next(), places.next()) {
            (Some(index), None) => columns.push(index),
            (None, _) => return Err(format!("the CSV has no column {name}")),
            _ => return Err(format!("the CSV has two columns named {name}")),
        }
    }

    let cells = |row: &sheet::Row| Value::from_iter(columns.iter().map(|index| row.cell(*index)));
    Ok(sheet.iter().flat_map(Sheet::rows).map(cells).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_json_is_copied_once_however_it_is_reached() {
        let body = serde_json::json!({ "a": [1, 2] });
        let mut copies = JsonCopies::default();

        let inside_the_whole = copies.of(&body).get_attr("a").unwrap();
        let by_itself = copies.of(&body["a"]);

        let list = |value: &Value| value.downcast_object::<Vec<Value>>().unwrap();
        assert!(Arc::ptr_eq(&list(&inside_the_whole), &list(&by_itself)));
    }
}
