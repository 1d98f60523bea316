//! The rows that a query gave.

use bytesize::ByteSize;

use crate::application::unknown;
use crate::body::rowset::FieldType;
use crate::model::{MemoryReservation, Reason, Refusal};
use crate::records::{Cell, Field, Row, without_alias};

/// What a value takes besides its text and its column's name: its place in a row, and its tags.
const CELL_OVERHEAD: usize = 96;

/// A column of a query.
#[derive(Clone)]
pub(super) struct Column {
    /// With its record's alias, if the query has one: A.EMPLID.
    pub name: String,
    /// An expression has none, and takes that of its values.
    pub kind: Option<FieldType>,
}

/// What a query gave.
pub(super) struct QueryResult {
    pub query: String,
    pub fields: Vec<Field>,
    pub rows: Vec<Row>,
}

/// Gathers a result, and charges for it and for the reply that will be written from it.
pub(super) struct Collector<'m> {
    query: String,
    columns: Vec<Column>,
    is_wanted: Vec<bool>,
    rows: Vec<Vec<Cell>>,
    memory: &'m mut MemoryReservation,
}

impl Column {
    pub fn of_field(field: &Field) -> Self {
        Self {
            name: field.name.clone(),
            kind: Some(field.kind),
        }
    }

    /// Its alias may be left out.
    pub fn goes_by(&self, name: &str) -> bool {
        self.name == name || without_alias(&self.name) == name
    }
}

impl<'m> Collector<'m> {
    /// `wanted` names the columns to keep, and none is all.
    pub fn new(
        query: &str,
        mut columns: Vec<Column>,
        wanted: &[String],
        memory: &'m mut MemoryReservation,
    ) -> Result<Self, Refusal> {
        let mut is_wanted = vec![wanted.is_empty(); columns.len()];
        for name in wanted {
            // A client names the first record A, even where the query is a plain record.
            let exact = columns.iter().position(|column| column.goes_by(name));
            let plain = || columns.iter().position(|it| it.name == without_alias(name));
            let Some(position) = exact.or_else(plain) else {
                let known = columns.iter().map(|column| column.name.as_str());
                return Err(unknown(&format!("The query {query}"), "field", name, known));
            };
            is_wanted[position] = true;
        }

        keep(&mut columns, &is_wanted);
        Ok(Self {
            query: query.into(),
            columns,
            is_wanted,
            rows: Vec::new(),
            memory,
        })
    }

    pub fn add(&mut self, mut row: Vec<Cell>) -> Result<(), Refusal> {
        keep(&mut row, &self.is_wanted);

        let size = |(column, cell): (&Column, &Cell)| {
            2 * (column.name.len() + cell.text().len()) + CELL_OVERHEAD
        };
        let size = self.columns.iter().zip(&row).map(size).sum();
        self.memory
            .grow(size)
            .map_err(|refusal| self.shortage(refusal))?;

        self.rows.push(row);
        Ok(())
    }

    pub fn finish(self) -> QueryResult {
        let fields: Vec<_> = (self.columns.iter().enumerate())
            .map(|(index, column)| Field {
                name: column.name.clone(),
                kind: self.type_of(index),
            })
            .collect();

        let value = |(field, cell): (&Field, Cell)| match cell {
            Cell::Null => field.blank(),
            _ => cell.into_text(),
        };
        let rows = self.rows.into_iter();
        let rows = rows.map(|row| fields.iter().zip(row).map(value).collect());

        QueryResult {
            query: self.query,
            rows: rows.collect(),
            fields,
        }
    }

    /// SQLite lets any column hold any value, and a column with a text in it is not of numbers.
    fn type_of(&self, index: usize) -> FieldType {
        let cells = || self.rows.iter().map(|row| &row[index]);
        let has_text = cells().any(|cell| matches!(cell, Cell::Text(_)));
        let has_number = cells().any(|cell| matches!(cell, Cell::Number(_)));

        match self.columns[index].kind {
            Some(FieldType::Number) if has_text => FieldType::Char,
            Some(kind) => kind,
            None if has_number && !has_text => FieldType::Number,
            None => FieldType::Char,
        }
    }

    fn shortage(&self, refusal: Refusal) -> Refusal {
        if refusal.reason == Reason::Busy {
            return refusal;
        }
        let explanation = format!(
            "The result of {} needs more than the {} that all bodies in flight share \
             (limits.memory). Narrow it by its prompts or by maxrows, or raise the limit.",
            self.query,
            ByteSize(self.memory.budget().limit() as u64)
        );
        Refusal::new(Reason::TooLarge, explanation)
    }
}

impl QueryResult {
    /// About the memory that one of its rows takes.
    pub fn row_size(row: &Row) -> usize {
        row.iter()
            .map(|value| value.len() + CELL_OVERHEAD / 2)
            .sum()
    }
}

fn keep<T>(items: &mut Vec<T>, is_wanted: &[bool]) {
    let mut is_wanted = is_wanted.iter();
    items.retain(|_| is_wanted.next() == Some(&true));
}
