//! Finds the row that names the columns.

use std::cmp::Reverse;

use super::records::{Record, records};
use super::{SEPARATORS, column_names, is_decoration};

/// How many rows of titles may stand above the header.
const MAX_TITLE_ROWS: usize = 30;
/// How many rows show the shape of the table.
const SAMPLE_ROWS: usize = 100;

/// The row that names the columns, and the separator under which it does.
pub(super) struct Header {
    pub separator: u8,
    /// How many records stand above it.
    pub index: usize,
    pub names: Vec<String>,
}

/// The size of a row that is no decoration.
struct Shape {
    index: usize,
    cells: usize,
    filled: usize,
}

impl Header {
    /// Of equal scores the first row wins, and then the separator that splits it most.
    pub fn with_highest(text: &str, score: impl Fn(&[String]) -> usize) -> Option<Self> {
        let all = SEPARATORS.into_iter();
        let all = all.flat_map(|separator| Self::candidates(text, separator));
        all.filter(|it| score(&it.names) > 0).min_by_key(|header| {
            let width = header.names.len();
            (Reverse(score(&header.names)), header.index, Reverse(width))
        })
    }

    /// The widest row of names, unless that is only a long row in a table that starts above it.
    pub fn by_shape(text: &str, is_name: impl Fn(&str) -> bool) -> Option<Self> {
        let count_names = |names: &[String]| {
            let mut filled = names.iter().filter(|name| !name.is_empty());
            let count = filled.try_fold(0, |count, name| {
                let shows_other_separator = name.bytes().any(|it| SEPARATORS.contains(&it));
                (is_name(name) && !shows_other_separator).then_some(count + 1)
            });
            count.unwrap_or(0)
        };
        let widest = Self::with_highest(text, count_names)?;

        let sample = records(text, widest.separator)
            .take(SAMPLE_ROWS)
            .enumerate();
        let shapes: Vec<_> = sample
            .filter(|(_, record)| !is_decoration(&record.cells))
            .map(|(index, record)| Shape::of(index, &record.cells))
            .collect();
        let starts_table = |header: &Self| {
            let shape = Shape::of(header.index, &header.names);
            let is_label = header.names.first().is_some_and(|name| name.ends_with(':'));
            !is_label && count_names(&header.names) > 0 && shape.starts_table(&shapes, widest.index)
        };

        let mut above = Self::candidates(text, widest.separator).take(widest.index);
        Some(above.find(starts_table).unwrap_or(widest))
    }

    fn candidates(text: &str, separator: u8) -> impl Iterator<Item = Self> {
        let top = records(text, separator).take(MAX_TITLE_ROWS).enumerate();
        top.map(move |(index, Record { cells, .. })| Self {
            separator,
            index,
            names: column_names(&cells),
        })
    }
}

impl Shape {
    fn of(index: usize, cells: &[String]) -> Self {
        Self {
            index,
            cells: cells.len(),
            filled: cells.iter().filter(|cell| !cell.is_empty()).count(),
        }
    }

    /// Whether the rows below it, other than the `widest`, fit under it. Under a title they do not.
    fn starts_table(&self, rows: &[Self], widest: usize) -> bool {
        let between = || {
            rows.iter()
                .filter(|it| it.index > self.index && it.index < widest)
        };
        let after = || rows.iter().filter(|it| it.index > widest);
        let fits = |row: &Self| row.cells <= self.cells && row.filled <= self.filled;

        // A spreadsheet pads its titles, so a row with empty cells needs the most evidence.
        if self.filled < self.cells {
            return self.filled > 1 && between().count() > 0 && between().chain(after()).all(fits);
        }

        let evidence: Vec<_> = match (self.filled, between().count(), after().count()) {
            (1, 0, 0) => return false,
            // Titles of one cell fit under each other, so only the later rows tell.
            (1, _, 1..) => after().collect(),
            _ => between().chain(after()).collect(),
        };
        2 * evidence.iter().filter(|row| fits(row)).count() >= evidence.len()
    }
}
