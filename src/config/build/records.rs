//! `[[record]]`: its definition, and the rows of its file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::name::UniqueEntries;
use crate::body::rowset::{FieldType, check_name};
use crate::catalog::Named;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, RecordTable};
use crate::config::sheet::{Column, MissingField, Notation, Sheet};
use crate::model::{did_you_mean, list};
use crate::records::{
    Field, InputRow, Key, Parent, Record, Records, Row, RowProblem, check_keys, field_name,
};

/// Below the top. PeopleSoft has three.
const MAX_LEVELS: usize = 8;

/// A record that has been read, and does not know its children yet.
struct Loaded {
    record: Record,
    rows: Vec<InputRow>,
}

/// `None` if any of them has a mistake.
pub(super) fn records(
    tables: &[RecordTable],
    limit: usize,
    report: &mut Diagnostics,
) -> Option<Records> {
    let mut loaded = Named::default();
    for table in parents_first(tables, report)? {
        let parent = match &table.parent {
            Some(name) => loaded.get(&field_name(name)).map(Some),
            None => Some(None),
        };
        if let Some(record) = parent.and_then(|parent| load(table, parent, report)) {
            loaded.insert(record.record.name.clone(), record);
        }
    }
    if loaded.len() < tables.len() {
        return None;
    }

    let records = Records::load(with_children(loaded), limit);
    let span = tables.first().map(|it| it.name.span()).unwrap_or_default();
    let records = records.map_err(|error| format!("the records cannot be loaded: {error}."));
    report.ok(span, records)
}

fn parents_first<'t>(
    tables: &'t [RecordTable],
    report: &mut Diagnostics,
) -> Option<Vec<&'t RecordTable>> {
    let mut entries = UniqueEntries::new("record");
    for table in tables {
        entries.add_as(field_name(&table.name), &table.name, table, report);
    }
    let by_name = entries.finish();

    let mut by_level = Vec::new();
    for table in by_name.values() {
        let span = table.parent.as_ref().unwrap_or(&table.name).span();
        by_level.push((report.ok(span, level(table, &by_name))?, *table));
    }
    by_level.sort_by_key(|(level, _)| *level);
    Some(by_level.into_iter().map(|(_, table)| table).collect())
}

fn level(table: &RecordTable, all: &Named<&RecordTable>) -> Result<usize, String> {
    let mut table = table;
    for level in 0..=MAX_LEVELS {
        let Some(name) = table.parent.as_deref().map(|name| field_name(name)) else {
            return Ok(level);
        };
        table = all.get(&name).ok_or_else(|| {
            let fix = did_you_mean(&name, all.keys().map(String::as_str));
            let fix = fix.unwrap_or_else(|| "Add a [[record]] of that name.".into());
            format!("there is no record {name}. {fix}")
        })?;
    }
    Err(format!(
        "these parents go in a circle, or more than {MAX_LEVELS} levels up."
    ))
}

fn load(table: &RecordTable, parent: Option<&Loaded>, report: &mut Diagnostics) -> Option<Loaded> {
    let sheet = sheet(table, report)?;
    let columns = sheet.columns(Notation {
        date_order: table.dates,
        decimal_mark: table.decimal,
    });

    let mut record = define(table, &columns, parent.map(|it| &it.record), report)?;
    let rows = sheet.record_rows(&columns, &record, MissingField::IsRefused);
    let rows = rows.map_err(|problems| blame_rows(table, problems, report));
    let rows = rows.ok()?;
    if table.guess && table.keys.is_empty() {
        widen_keys(&mut record, &rows, table, report);
    }

    let parent_keys: HashSet<Key> = parent
        .iter()
        .flat_map(|it| it.rows.iter().map(|row| it.record.key_of(&row.values)))
        .collect();
    let checked = check_keys(&record, &rows, |key| parent_keys.contains(key));
    checked.map_err(|it| blame_rows(table, it, report)).ok()?;
    Some(Loaded { record, rows })
}

fn sheet(table: &RecordTable, report: &mut Diagnostics) -> Option<Sheet> {
    let text = match (&table.csv, &table.rows) {
        (Some(path), None) => report.read_text(path, path.span())?,
        (None, Some(rows)) => String::clone(rows),
        _ => {
            report.error(table.name.span(), "a record needs either a csv or rows.");
            return None;
        }
    };

    let keys = table.keys.iter().map(|key| field_name(key));
    let known: Vec<_> = keys
        .chain(table.types.keys().map(|it| field_name(it)))
        .collect();
    let sheet = Sheet::of_record(&text, &known);
    let sheet = sheet
        .map_err(|it| blame_rows(table, vec![it], report))
        .ok()?;

    if let Some(number) = sheet.nameless_column() {
        let name = &table.name;
        let message = format!("column {number} of {name} has no name, and is left out.");
        report.warn(name.span(), message);
    }
    Some(sheet)
}

fn define(
    table: &RecordTable,
    columns: &[Column],
    parent: Option<&Record>,
    report: &mut Diagnostics,
) -> Option<Record> {
    let name = field_name(&table.name);
    report.ok(table.name.span(), check_name(&name))?;

    let field = |column: &Column| Field {
        name: column.name().into(),
        kind: default_type(column, table, report),
    };
    let mut record = Record {
        name,
        fields: columns.iter().map(field).collect(),
        notations: columns.iter().map(Column::notation).collect(),
        keys: Vec::new(),
        parent: parent.map(|parent| Parent {
            name: parent.name.clone(),
            key_count: parent.keys.len(),
        }),
        children: Vec::new(),
    };

    for (name, kind) in &table.types {
        let index = report.ok(kind.span(), record.position(&field_name(name)))?;
        record.fields[index].kind = (**kind).into();
    }
    let inherited = match (parent, &table.parent) {
        (Some(parent), Some(given)) => {
            report.ok(given.span(), inherit_keys(&mut record, parent))?
        }
        _ => Vec::new(),
    };
    record.keys = keys(&table.keys, &record, inherited, report)?;
    Some(record)
}

/// The type of a column unless `types` gives one.
fn default_type(column: &Column, table: &RecordTable, report: &mut Diagnostics) -> FieldType {
    let name = column.name();
    if !table.guess || table.types.keys().any(|typed| field_name(typed) == name) {
        return FieldType::Char;
    }

    let guess = column.guess();
    if let Some(doubt) = guess.doubt {
        let message = format!(
            "{}.{name} is taken as {}, {}. To make it {}, give the types in a [[record]].",
            table.name, guess.kind, doubt.reason, doubt.alternative
        );
        report.warn(table.name.span(), message);
    }
    guess.kind
}

/// The indexes of the parent's keys in `record`, where they take the parent's types.
fn inherit_keys(record: &mut Record, parent: &Record) -> Result<Vec<usize>, String> {
    let mut inherited = Vec::new();
    for key in parent.keys.iter().map(|index| &parent.fields[*index]) {
        let index = record.position(&key.name);
        let index = index.map_err(|cause| format!("a child has its parent's keys, and {cause}"))?;
        record.fields[index].kind = key.kind;
        inherited.push(index);
    }
    Ok(inherited)
}

fn keys(
    given: &[At<String>],
    record: &Record,
    mut inherited: Vec<usize>,
    report: &mut Diagnostics,
) -> Option<Vec<usize>> {
    let Some(first) = given.first() else {
        let own = (0..record.fields.len()).find(|index| !inherited.contains(index));
        inherited.extend(own);
        return Some(inherited);
    };

    let mut keys = Vec::new();
    for key in given {
        let index = report.ok(key.span(), record.position(&field_name(key)))?;
        if keys.contains(&index) {
            report.error(key.span(), format!("the key {key} stands twice."));
            return None;
        }
        keys.push(index);
    }

    if !keys.starts_with(&inherited) {
        let names = list(inherited.iter().map(|index| &record.fields[*index].name));
        let message = format!("a child's keys begin with its parent's. Put {names} first.");
        report.error(first.span(), message);
        return None;
    }
    Some(keys)
}

/// Adds column after column to the keys, until they tell the rows apart.
fn widen_keys(
    record: &mut Record,
    rows: &[InputRow],
    table: &RecordTable,
    report: &mut Diagnostics,
) {
    let first_guess = record.keys.clone();
    let mut alike = vec![rows.iter().map(|row| &row.values).collect()];
    for index in &first_guess {
        alike = still_alike(alike, *index);
    }

    let mut others = (0..record.fields.len()).filter(|index| !first_guess.contains(index));
    while !alike.is_empty() {
        let Some(index) = others.next() else {
            return;
        };
        record.keys.push(index);
        alike = still_alike(alike, index);
    }

    if record.keys != first_guess {
        let names = list(record.keys.iter().map(|index| &record.fields[*index].name));
        let name = &record.name;
        let message = format!("the first column of {name} repeats, so its keys are {names}.");
        report.warn(table.name.span(), message);
    }
}

/// Splits each group by one more field, and drops the rows that are then alone.
fn still_alike(groups: Vec<Vec<&Row>>, field: usize) -> Vec<Vec<&Row>> {
    let mut parts: HashMap<_, Vec<_>> = HashMap::new();
    for (number, group) in groups.into_iter().enumerate() {
        for row in group {
            parts.entry((number, &row[field])).or_default().push(row);
        }
    }
    parts.into_values().filter(|part| part.len() > 1).collect()
}

fn blame_rows(table: &RecordTable, problems: Vec<RowProblem>, report: &mut Diagnostics) {
    for RowProblem { line, message } in problems {
        match (&table.csv, &table.rows) {
            (Some(path), _) => report.error_in(path, line, message),
            (None, rows) => {
                let span = rows.as_ref().unwrap_or(&table.name).span();
                report.error(span, format!("on line {line} of these rows, {message}"));
            }
        }
    }
}

/// Parents come before their children in `loaded`, so from the end each is whole when it is met.
fn with_children(mut loaded: Named<Loaded>) -> Vec<(Arc<Record>, Vec<InputRow>)> {
    let mut tables = Vec::new();
    while let Some((_, Loaded { record, rows })) = loaded.pop() {
        let record = Arc::new(record);
        if let Some(parent) = &record.parent {
            let siblings = &mut loaded[&parent.name].record.children;
            siblings.insert(0, record.clone());
        }
        tables.push((record, rows));
    }

    tables.reverse();
    tables
}
