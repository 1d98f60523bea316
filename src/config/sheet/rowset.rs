//! A rowset message from the rows of a sheet.

use super::{DateError, DateOrder, Sheet, evident_order, read_date};
use crate::body::rowset::{Definition, FieldType, Writer};
use crate::model::did_you_mean;

/// A column's type is the narrowest that takes all of its cells.
pub fn guess_rowset(message: &str, record: &str, sheet: &Sheet) -> Definition {
    let columns = sheet
        .header
        .iter()
        .enumerate()
        .filter(|(_, name)| !name.is_empty())
        .map(|(column, name)| {
            let cells = || {
                sheet
                    .rows()
                    .iter()
                    .map(|row| row.cell(column))
                    .filter(|cell| !cell.is_empty())
            };
            // A leading zero makes a number a key.
            let is_number = |cell: &str| {
                FieldType::Number.takes(cell)
                    && !(cell.starts_with('0')
                        && cell[1..].starts_with(|c: char| c.is_ascii_digit()))
            };
            let is_date = |cell: &str| {
                !FieldType::Number.takes(cell)
                    && DateOrder::ALL
                        .iter()
                        .any(|order| read_date(cell, Some(*order)).is_ok())
            };
            let has_time = |cell: &str| cell.contains(':') && !cell.contains("00:00:00");
            let kind = match cells().next() {
                Some(_) if cells().all(is_number) && !name.ends_with("ID") => FieldType::Number,
                Some(_) if cells().all(is_date) && !cells().any(has_time) => FieldType::Date,
                _ => FieldType::Char,
            };
            (name.clone(), kind)
        });
    Definition {
        message: message.into(),
        records: [(record.to_owned(), columns.collect())].into(),
    }
}

pub fn rowset_from(
    definition: &Definition,
    sheet: &Sheet,
    order: Option<DateOrder>,
) -> Result<String, String> {
    let fields = || definition.records.values().flat_map(|fields| fields.keys());
    if let Some(column) = sheet.header.iter().find(|column| {
        !column.is_empty() && !fields().any(|field| field.eq_ignore_ascii_case(column))
    }) {
        return Err(format!(
            "the rowset has no field {column}. {}",
            did_you_mean(column, fields().map(String::as_str)).unwrap_or_default()
        ));
    }
    let orders: Vec<_> = (0..sheet.header.len())
        .map(|column| {
            order.or_else(|| evident_order(sheet.rows().iter().map(|row| row.cell(column))))
        })
        .collect();
    let (mut writer, mut problem) = (Writer::new(definition), None);
    for super::Row(line, cells) in &sheet.rows {
        writer.transaction(|field, kind| {
            let Some((cell, order)) = sheet
                .column(&field.to_uppercase())
                .and_then(|column| Some((cells.get(column)?, orders[column])))
            else {
                return String::new();
            };
            let value = match kind {
                FieldType::Date if !cell.is_empty() => read_date(cell, order)
                    .map_err(|error| match error {
                        DateError::Ambiguous { .. } => format!("{error}. --dates sets the order"),
                        _ => error.to_string(),
                    })
                    .map(|date| date.to_string()),
                _ => kind
                    .takes(cell)
                    .then(|| cell.clone())
                    .ok_or_else(|| format!("\"{cell}\" is not a {kind}, which is {}", kind.rule())),
            };
            value
                .map_err(|cause| {
                    problem.get_or_insert(format!("on line {line}, in {field}, {cause}."))
                })
                .unwrap_or_default()
        });
    }
    problem.map_or_else(|| Ok(writer.finish()), Err)
}
