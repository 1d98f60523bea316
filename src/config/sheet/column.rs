//! Reads the cells of a column as values of a type.

use super::date::{Moment, read_time};
use super::number::{NumberError, evident_mark, read_number};
use super::{DateError, DateOrder, DecimalMark, Notation, Row, Sheet, column_name, evident_order};
use crate::body::rowset::FieldType;
use crate::body::xml;
use crate::model::clip;
use crate::records::field_name;

/// A column that has a name, and the notation in which it is written.
pub struct Column<'a> {
    sheet: &'a Sheet,
    index: usize,
    name: String,
    notation: Notation,
}

/// A cell that is no value of its column's type.
#[derive(Debug, thiserror::Error)]
#[error("on line {line}, in {column}, {cause}.")]
pub struct CellError {
    pub line: usize,
    pub column: String,
    pub cause: ValueError,
}

/// Why a text is no value of a type. The caller knows the flag or the key that settles it.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error(transparent)]
    Date(#[from] DateError),
    #[error(
        "the number \"{}\" could be {with_point} or {with_comma}",
        clip(text, 60)
    )]
    AmbiguousNumber {
        text: String,
        with_point: String,
        with_comma: String,
    },
    #[error(
        "\"{0}\" is a long number whose last digits a spreadsheet has dropped. Format the column \
         as text there, and save it again"
    )]
    Rounded(String),
    #[error("XML cannot hold the control character U+{0:04X}. Remove it")]
    ControlCharacter(u32),
    #[error("\"{}\" is not a {kind}, which is {}", clip(text, 60), kind.rule())]
    WrongType { text: String, kind: FieldType },
}

impl Sheet {
    /// The columns that have names. Each is read in the `given` notation, or else in the one that
    /// its own cells show, or else in the one that the other columns agree on.
    pub fn columns(&self, given: Notation) -> Vec<Column<'_>> {
        let mut columns: Vec<_> = (0..self.header().len())
            .filter(|index| !self.header()[*index].is_empty())
            .map(|index| Column::new(self, index, given))
            .collect();

        let orders = columns.iter().filter_map(Column::proven_order);
        let marks = columns.iter().filter_map(Column::proven_mark);
        let shared = Notation {
            date_order: unanimous(orders),
            decimal_mark: unanimous(marks),
        };
        for column in &mut columns {
            column.fall_back_on(shared);
        }
        columns
    }
}

impl<'a> Column<'a> {
    /// The name of its field.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name in the header, which may have signs that a field's name drops.
    pub(super) fn heading(&self) -> &'a str {
        &self.sheet.header()[self.index]
    }

    pub fn notation(&self) -> Notation {
        self.notation
    }

    /// Settles what is still open about its notation.
    pub(super) fn fall_back_on(&mut self, notation: Notation) {
        self.notation = self.notation.or(notation);
    }

    /// This column's cell in `row`, as it was written.
    pub fn cell<'r>(&self, row: &'r Row) -> &'r str {
        row.cell(self.index)
    }

    /// This column's value in `row`, spelled as a rowset has it. An empty cell is empty.
    pub fn read(&self, row: &Row, kind: FieldType) -> Result<String, CellError> {
        self.value(self.cell(row), kind).map_err(|cause| CellError {
            line: row.line(),
            column: self.name().into(),
            cause,
        })
    }

    /// The rows in which this column is not empty.
    pub(super) fn filled_rows(&self) -> impl Iterator<Item = &'a Row> {
        let rows = self.sheet.rows().iter();
        rows.filter(|row| !self.cell(row).is_empty())
    }

    pub(super) fn filled_cells(&self) -> impl Iterator<Item = &'a str> {
        self.filled_rows().map(|row| self.cell(row))
    }

    /// Whether `text` is a number in this column's notation, even one that cannot be read.
    pub(super) fn is_number(&self, text: &str) -> bool {
        !matches!(self.number(text), Err(ValueError::WrongType { .. }))
    }

    fn new(sheet: &'a Sheet, index: usize, given: Notation) -> Self {
        let cells = || sheet.rows().iter().map(|row| row.cell(index));
        let evident = Notation {
            date_order: evident_order(cells()),
            decimal_mark: cells().find_map(evident_mark),
        };
        Self {
            sheet,
            index,
            name: field_of(&sheet.header()[index]),
            notation: given.or(evident),
        }
    }

    /// Only a column that holds nothing but dates speaks for the others.
    fn proven_order(&self) -> Option<DateOrder> {
        let order = self.notation.date_order?;
        let is_date = |cell| Moment::read(cell, Some(order)).is_ok();
        self.filled_cells().all(is_date).then_some(order)
    }

    /// Only a column that holds nothing but numbers speaks for the others.
    fn proven_mark(&self) -> Option<DecimalMark> {
        let mark = self.notation.decimal_mark?;
        let is_number = |cell| self.is_number(cell);
        self.filled_cells().all(is_number).then_some(mark)
    }

    fn value(&self, text: &str, kind: FieldType) -> Result<String, ValueError> {
        if text.is_empty() {
            return Ok(String::new());
        }

        let order = self.notation.date_order;
        match kind {
            FieldType::Number => self.number(text),
            FieldType::Date => Ok(Moment::read(text, order)?.date.to_string()),
            FieldType::Char => match text.chars().find(|c| xml::is_forbidden(*c)) {
                Some(c) => Err(ValueError::ControlCharacter(c.into())),
                None => Ok(text.into()),
            },
            FieldType::Time | FieldType::DateTime if kind.takes(text) => Ok(text.into()),
            FieldType::Time => match read_time(text) {
                Some(time) => Ok(time.to_string()),
                None => Err(ValueError::wrong_type(text, kind)),
            },
            FieldType::DateTime => {
                let moment = Moment::read(text, order)?;
                match moment.time {
                    // To drop the zone would change the instant.
                    Some(time) if !moment.has_zone => Ok(format!("{}T{time}", moment.date)),
                    _ => Err(ValueError::wrong_type(text, kind)),
                }
            }
        }
    }

    pub(super) fn number(&self, text: &str) -> Result<String, ValueError> {
        let read = |mark| {
            read_number(text, mark).map_err(|error| match error {
                NumberError::Rounded => ValueError::Rounded(text.into()),
                NumberError::NotANumber => ValueError::wrong_type(text, FieldType::Number),
            })
        };
        if let Some(mark) = self.notation.decimal_mark {
            return read(mark);
        }

        // No cell shows the mark, so a text is a number with both or with neither.
        let with_point = read(DecimalMark::Point)?;
        let with_comma = read(DecimalMark::Comma)?;
        // Spreadsheets that write a decimal comma separate by semicolons. Elsewhere 1.500 is plain.
        let is_plain = with_point == text && self.sheet.separator() != b';';
        if is_plain || with_point == with_comma {
            return Ok(with_point);
        }
        Err(ValueError::AmbiguousNumber {
            text: text.into(),
            with_point,
            with_comma,
        })
    }
}

impl ValueError {
    fn wrong_type(text: &str, kind: FieldType) -> Self {
        Self::WrongType {
            text: text.into(),
            kind,
        }
    }
}

/// The field that a column fills: PAY_RATE for "Pay rate ($)". A heading of nothing but signs stays
/// as it is, for an error to quote.
pub fn field_of(heading: &str) -> String {
    match field_name(&column_name(heading)) {
        name if name.is_empty() => heading.into(),
        name => name,
    }
}

/// The value that all of `votes` have, if there are any.
fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}
