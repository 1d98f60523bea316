//! A sheet as the rows of a record.

use std::collections::HashSet;

use super::{CellError, Column, DateError, Notation, Sheet, ValueError, field_of};
use crate::body::rowset::check_name;
use crate::body::sheet::size_in_memory;
use crate::model::MemoryReservation;
use crate::records::{
    InputRow, MAX_FIELDS, Record, RecordsError, Row, RowProblem, charge, field_name,
};

/// What a column that is known to be there counts for, against any other.
const KNOWN_NAME_SCORE: usize = 1000;

/// What becomes of a field, other than a key, that has no column.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingField {
    IsBlank,
    IsRefused,
}

impl Sheet {
    /// Reads a record's file, which may have no rows. `known` helps to find its header.
    pub fn of_record(text: &str, known: &[String]) -> Result<Self, RowProblem> {
        let sheet = match Self::read(text, |names| score(names, known)) {
            Ok(None) => Self::read_unknown(text, |name| name.contains(char::is_alphabetic)),
            found => found,
        };
        let sheet = sheet.map_err(|error| RowProblem {
            line: error.line,
            message: error.cause,
        })?;
        let sheet = sheet.ok_or_else(|| in_header("it needs a header of field names.".into()))?;

        let names = || sheet.header().iter().filter(|name| !name.is_empty());
        let count = names().count();
        if count > MAX_FIELDS {
            let message = format!("it has {count} columns, and a record's limit is {MAX_FIELDS}.");
            return Err(in_header(message));
        }

        let mut seen = HashSet::new();
        for written in names() {
            let name = field_of(written);
            check_name(&name).map_err(in_header)?;
            if !seen.insert(name.clone()) {
                let message = format!("two columns are named {name}. Rename or remove one.");
                return Err(in_header(message));
            }
        }
        Ok(sheet)
    }

    /// The number of the first column that has values, and no name under which to keep them.
    pub fn nameless_column(&self) -> Option<usize> {
        let is_filled = |index: &usize| self.rows().iter().any(|row| !row.cell(*index).is_empty());
        let nameless = (0..self.header().len()).filter(|index| self.header()[*index].is_empty());
        nameless.filter(is_filled).map(|index| index + 1).next()
    }

    /// `columns` are its own, and may stand in any order.
    pub fn record_rows(
        &self,
        columns: &[Column],
        record: &Record,
        missing: MissingField,
    ) -> Result<Vec<InputRow>, Vec<RowProblem>> {
        let positions = positions(columns, record, missing).map_err(|it| vec![in_header(it)])?;
        let read = |cells: &super::Row| -> Result<Row, String> {
            let mut values = record.blank_row(&[]);
            for (column, index) in columns.iter().zip(&positions) {
                let field = &record.fields[*index];
                let text = column.read(cells, field.kind).map_err(explain)?;
                let value = field.read(&text);
                values[*index] = value.map_err(|cause| format!("in {}, {cause}.", field.name))?;
            }
            Ok(values)
        };

        let mut rows = Vec::with_capacity(self.rows().len());
        RowProblem::gather(self.rows().iter().filter_map(|cells| {
            let line = cells.line();
            let row = read(cells).map(|values| rows.push(InputRow { line, values }));
            row.err().map(|message| RowProblem { line, message })
        }))?;
        Ok(rows)
    }
}

/// New rows for a record that is already defined. `memory` stays charged for them.
pub fn read_rows(
    text: &str,
    record: &Record,
    missing: MissingField,
    memory: &mut MemoryReservation,
) -> Result<Vec<InputRow>, RecordsError> {
    let sheet_size = size_in_memory(text);
    charge(memory, sheet_size)?;
    let known: Vec<_> = record.field_names().map(String::from).collect();
    let sheet = Sheet::of_record(text, &known).map_err(|it| RecordsError::Rows(vec![it]))?;

    // A row has a place for each field, however few columns the file has.
    charge(
        memory,
        sheet.rows().len().saturating_mul(record.row_size(&[])),
    )?;
    let mut columns = sheet.columns(Notation::default());
    for column in &mut columns {
        if let Some(index) = record.find(column.name()) {
            column.fall_back_on(record.notations[index]);
        }
    }
    let rows = sheet.record_rows(&columns, record, missing);

    // Of the sheet, only the text of its values lives on.
    memory.release(sheet_size - text.len());
    rows.map_err(RecordsError::Rows)
}

/// Nothing for a row that has no known name.
fn score(names: &[String], known: &[String]) -> usize {
    let filled = || names.iter().filter(|name| !name.is_empty());
    match filled()
        .filter(|it| known.contains(&field_name(it)))
        .count()
    {
        0 => 0,
        known_count => known_count * KNOWN_NAME_SCORE + filled().count(),
    }
}

/// For each column, the index of its field.
fn positions(
    columns: &[Column],
    record: &Record,
    missing: MissingField,
) -> Result<Vec<usize>, String> {
    let position = |column: &Column| record.position(column.name());
    let positions: Vec<_> = columns.iter().map(position).collect::<Result<_, _>>()?;

    let is_needed =
        |index: &usize| missing == MissingField::IsRefused || record.keys.contains(index);
    let mut needed = (0..record.fields.len()).filter(is_needed);
    match needed.find(|index| !positions.contains(index)) {
        Some(index) => Err(format!(
            "the column {} is missing.",
            record.fields[index].name
        )),
        None => Ok(positions),
    }
}

fn explain(error: CellError) -> String {
    let fix = match error.cause {
        ValueError::Date(DateError::Ambiguous { .. }) => {
            " Write it as YYYY-MM-DD, or give the [[record]] dates = \"mdy\" or \"dmy\"."
        }
        ValueError::AmbiguousNumber { .. } => {
            " Write it plainly, or give the [[record]] decimal = \"point\" or \"comma\"."
        }
        _ => "",
    };
    format!("in {}, {}.{fix}", error.column, error.cause)
}

fn in_header(message: String) -> RowProblem {
    RowProblem { line: 1, message }
}
