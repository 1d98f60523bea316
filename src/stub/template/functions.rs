//! The functions by which a template reads a call's body.

use std::time::Instant;

use minijinja::value::{Rest, Serde};
use minijinja::{Error, ErrorKind, Value};

use crate::body::sheet::{self, Sheet, column_name};
use crate::body::xml::XPath;
use crate::stub::Call;
use crate::stub::json_path::JsonPath;

/// A function that reads a call's body, given a path into it and any further arguments.
type BodyFunction = fn(&Call, &str, &[String]) -> Result<Value, String>;

pub(super) const BODY_FUNCTIONS: [(&str, BodyFunction); 6] = [
    ("xpath", |call, path, _| xpath(call, path)),
    ("xpath_all", |call, path, _| xpath_all(call, path)),
    ("xpath_rows", xpath_rows),
    ("json", |call, path, _| json(call, path)),
    ("json_all", |call, path, _| json_all(call, path)),
    ("csv_rows", csv_rows),
];

pub(super) fn bound_to(call: &Call, function: BodyFunction, deadline: Option<Instant>) -> Value {
    let call = call.clone();
    Value::from_function(move |path: String, more: Rest<String>| {
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Error::new(ErrorKind::InvalidOperation, "its time is up"));
        }
        function(&call, &path, &more)
            .map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))
    })
}

fn xpath(call: &Call, expression: &str) -> Result<Value, String> {
    let text = XPath::new(expression)?.string(call.tree()?);
    text.map(Value::from).map_err(|limit| limit.to_string())
}

fn xpath_all(call: &Call, expression: &str) -> Result<Value, String> {
    let texts = XPath::new(expression)?.strings(call.tree()?);
    texts.map(Value::from).map_err(|limit| limit.to_string())
}

fn xpath_rows(call: &Call, expression: &str, columns: &[String]) -> Result<Value, String> {
    let columns = columns.iter().map(|column| XPath::new(column));
    let columns: Vec<_> = columns.collect::<Result<_, _>>()?;

    let rows = XPath::new(expression)?.rows(&columns, call.tree()?);
    rows.map(Value::from).map_err(|limit| limit.to_string())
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

fn json(call: &Call, path: &str) -> Result<Value, String> {
    let selected = call.json(&JsonPath::new(path)?)?;
    let first = selected.first();
    Ok(first.map_or(Value::UNDEFINED, |value| Serde(value).into()))
}

fn json_all(call: &Call, path: &str) -> Result<Value, String> {
    Ok(Serde(call.json(&JsonPath::new(path)?)?).into())
}
