//! A rowset message from the rows of a sheet.

use std::collections::{HashMap, HashSet};

use super::{CellError, Column, Row};
use crate::body::rowset::{AUDIT_ACTION_FIELD, AuditAction, Definition, Writer};
use crate::model::did_you_mean;

/// Why a sheet gives no rowset.
#[derive(Debug, thiserror::Error)]
pub enum RowsetError {
    #[error(transparent)]
    Cell(#[from] CellError),
    #[error("on line {line}, in {AUDIT_ACTION_FIELD}, {cause}.")]
    AuditAction { line: usize, cause: String },
    #[error("the rowset has no field {column}. {fix}")]
    UnknownColumn { column: String, fix: String },
    #[error("two columns are named {0}. Rename or remove one.")]
    RepeatedColumn(String),
}

/// A message with a Transaction for each row. A column fills every field of its name, and one
/// named AUDIT_ACTN fills that of PSCAMA.
pub fn write_rowset(
    definition: &Definition,
    columns: &[Column],
    rows: &[Row],
) -> Result<String, RowsetError> {
    let columns_by_field = match_fields(definition, columns)?;
    let actions = columns
        .iter()
        .find(|column| column.name() == AUDIT_ACTION_FIELD);

    let mut writer = Writer::new(definition);
    for row in rows {
        let action = match actions {
            Some(column) => audit_action(column, row)?,
            None => Some(AuditAction::Change),
        };

        let mut first_error = None;
        writer.transaction_with_action(action, |field, kind| {
            let Some(column) = columns_by_field.get(field) else {
                return String::new();
            };
            column.read(row, kind).unwrap_or_else(|error| {
                first_error.get_or_insert(error);
                String::new()
            })
        });
        if let Some(error) = first_error {
            return Err(error.into());
        }
    }
    Ok(writer.finish())
}

/// A column that fills no field is probably mistyped, and is an error.
fn match_fields<'a>(
    definition: &'a Definition,
    columns: &'a [Column<'a>],
) -> Result<HashMap<&'a str, &'a Column<'a>>, RowsetError> {
    let fields = || {
        let records = definition.records.values();
        records.flat_map(|fields| fields.keys().map(String::as_str))
    };
    let mut fields_by_column: HashMap<String, Vec<&str>> = HashMap::new();
    for field in fields() {
        let same_name = fields_by_column.entry(field.to_uppercase()).or_default();
        same_name.push(field);
    }

    let mut columns_by_field = HashMap::new();
    let mut seen = HashSet::new();
    for column in columns {
        let name = column.name();
        if !seen.insert(name) {
            return Err(RowsetError::RepeatedColumn(name.into()));
        }
        match fields_by_column.get(name) {
            Some(fields) => columns_by_field.extend(fields.iter().map(|field| (*field, column))),
            None if name == AUDIT_ACTION_FIELD => {}
            None => {
                return Err(RowsetError::UnknownColumn {
                    column: name.into(),
                    fix: did_you_mean(name, fields())
                        .unwrap_or_else(|| "Add it there, or remove the column.".into()),
                });
            }
        }
    }
    Ok(columns_by_field)
}

/// An empty action is PeopleSoft's for a row that has not changed.
fn audit_action(column: &Column, row: &Row) -> Result<Option<AuditAction>, RowsetError> {
    let cell = column.cell(row);
    if cell.is_empty() {
        return Ok(None);
    }

    let line = row.line();
    let action = cell
        .parse()
        .map_err(|cause| RowsetError::AuditAction { line, cause })?;
    Ok(Some(action))
}
