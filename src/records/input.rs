//! Rows that a user gives, and what can be wrong with their keys.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{Record, RecordsError, Row, charge, field_name};
use crate::model::MemoryReservation;

/// More would bury the first, which often explains the others.
const MAX_PROBLEMS: usize = 20;

/// A row, and where it stands in its file or its list.
pub struct InputRow {
    pub line: usize,
    pub values: Row,
}

/// A mistake in one row.
#[derive(Debug, thiserror::Error)]
#[error("row {line}: {message}")]
pub struct RowProblem {
    pub line: usize,
    pub message: String,
}

impl RowProblem {
    /// Keeps the first few of `problems`. `Ok` if there are none.
    pub fn gather(problems: impl IntoIterator<Item = Self>) -> Result<(), Vec<Self>> {
        let first: Vec<_> = problems.into_iter().take(MAX_PROBLEMS).collect();
        if first.is_empty() { Ok(()) } else { Err(first) }
    }
}

/// Finds empty and repeated keys, and orphans. `has_parent` is asked about the parent's key.
pub fn check_keys(
    record: &Record,
    rows: &[InputRow],
    has_parent: impl Fn(&[String]) -> bool,
) -> Result<(), Vec<RowProblem>> {
    let mut lines_by_key = HashMap::with_capacity(rows.len());
    let mut problem_with = |row: &InputRow| {
        let key = record.key_of(&row.values);
        if key.iter().all(String::is_empty) {
            return Some(format!("the key {} is empty.", record.describe(&key)));
        }

        if let Some(parent) = &record.parent
            && !has_parent(&key[..parent.key_count])
        {
            return Some(format!(
                "the row is an orphan, because {} has no row with {}.",
                parent.name,
                record.describe(&key[..parent.key_count])
            ));
        }

        let fix = if record.keys.len() < record.fields.len() {
            "Remove one, or add a field to the record's keys."
        } else {
            "Remove one."
        };
        let first = *lines_by_key.entry(key).or_insert(row.line);
        (first != row.line).then(|| {
            format!(
                "the key {} repeats that of row {first}. {fix}",
                record.describe(&record.key_of(&row.values))
            )
        })
    };

    RowProblem::gather(rows.iter().filter_map(|row| {
        let line = row.line;
        problem_with(row).map(|message| RowProblem { line, message })
    }))
}

/// A field that an object leaves out is blank.
pub fn rows_from_json(
    record: &Record,
    objects: &[Map<String, Value>],
    memory: &mut MemoryReservation,
) -> Result<Vec<InputRow>, RecordsError> {
    charge(memory, objects.len().saturating_mul(record.row_size(&[])))?;

    let mut rows = Vec::with_capacity(objects.len());
    RowProblem::gather((1..).zip(objects).filter_map(|(line, object)| {
        let row = row_from_json(record, object).map(|values| rows.push(InputRow { line, values }));
        row.err().map(|message| RowProblem { line, message })
    }))
    .map_err(RecordsError::Rows)?;
    Ok(rows)
}

fn row_from_json(record: &Record, object: &Map<String, Value>) -> Result<Row, String> {
    let mut row = record.blank_row(&[]);
    for (name, value) in object {
        let text = match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            // Unlike JSON's, a float's own text has no exponent.
            Value::Number(number) if number.is_f64() => {
                number.as_f64().unwrap_or_default().to_string()
            }
            Value::Number(number) => number.to_string(),
            _ => return Err(format!("{name} must be a string, a number or null.")),
        };

        let index = record.position(&field_name(name))?;
        let value = record.fields[index].read(&text);
        row[index] = value.map_err(|cause| format!("in {name}, {cause}."))?;
    }
    Ok(row)
}
