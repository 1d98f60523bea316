//! CSV as tools and people save it.
//!
//! A [`Sheet`] is the header and the rows as text, without the titles, padding and footers around
//! them.

mod records;

use std::cmp::Reverse;
use std::collections::HashSet;

use records::{Record, records};

pub const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles may stand above the header.
const MAX_TITLE_ROWS: usize = 30;
/// What database tools print below a result.
const FOOTERS: [&str; 5] = [
    "rows affected",
    "row affected",
    "rows selected",
    "row selected",
    "Completion time",
];

/// The table in a CSV file.
pub struct Sheet {
    header: Vec<String>,
    rows: Vec<Row>,
    separator: u8,
}

/// One row of data, its cells without their padding.
pub struct Row {
    line: usize,
    cells: Vec<String>,
}

/// A row that cannot be split into cells. It is shown as `LINE: cause`, to follow a file's name.
#[derive(Debug, thiserror::Error)]
#[error("{line}: {cause}")]
pub struct RowError {
    pub line: usize,
    pub cause: String,
}

impl Sheet {
    /// Takes as the header the row near the top, under any separator, with the highest `score`.
    /// `None` if no row scores above zero.
    pub fn read(text: &str, score: impl Fn(&[String]) -> usize) -> Result<Option<Self>, RowError> {
        let Some(header) = Header::find(text, score) else {
            return Ok(None);
        };

        let mut rows = Vec::new();
        for record in records(text, header.separator).skip(header.index + 1) {
            // Some tools repeat the header on each page.
            if !is_decoration(&record.cells) && column_names(&record.cells) != header.names {
                rows.push(header.check(record)?);
            }
        }
        if header.names.len() > 1 {
            rows.pop_if(|last| is_total(&last.cells));
        }

        Ok(Some(Self {
            header: header.names,
            rows,
            separator: header.separator,
        }))
    }

    /// The columns' names, in upper case and with underscores. A column may have an empty one.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The index of the column that has this name in the [header](Self::header).
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| column == name)
    }

    pub fn separator(&self) -> u8 {
        self.separator
    }

    pub fn repeated_name(&self) -> Option<&String> {
        let mut seen = HashSet::new();
        let mut names = self.header.iter().filter(|name| !name.is_empty());
        names.find(|name| !seen.insert(*name))
    }
}

impl Row {
    pub fn line(&self) -> usize {
        self.line
    }

    /// A row may end early, and then its last cells are empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The row that names the columns, and the separator under which it does.
struct Header {
    separator: u8,
    /// How many records stand above it.
    index: usize,
    names: Vec<String>,
}

impl Header {
    fn find(text: &str, score: impl Fn(&[String]) -> usize) -> Option<Self> {
        let mut candidates = Vec::new();
        for separator in SEPARATORS {
            for (index, record) in records(text, separator).take(MAX_TITLE_ROWS).enumerate() {
                let names = column_names(&record.cells);
                if score(&names) > 0 {
                    candidates.push(Self {
                        separator,
                        index,
                        names,
                    });
                }
            }
        }

        // Of equal scores the first row wins, and then the separator that splits it most.
        candidates.into_iter().min_by_key(|header| {
            let width = header.names.len();
            (Reverse(score(&header.names)), header.index, Reverse(width))
        })
    }

    /// The record as a row, if it fits under this header.
    fn check(&self, record: Record) -> Result<Row, RowError> {
        let Record { line, cells, .. } = record;
        if record.has_open_quote {
            let cause = "a quote opens a value, and does not close it. Close it, and double any \
                         quote inside."
                .into();
            return Err(RowError { line, cause });
        }

        let last_filled = cells.iter().rposition(|cell| !cell.is_empty());
        let width = last_filled.map_or(0, |last| last + 1);
        if width > self.names.len() {
            let cause = format!(
                "the row has {width} values, and the header {}. Put quotes around a value that \
                 has a '{}' in it.",
                self.names.len(),
                self.separator.escape_ascii()
            );
            return Err(RowError { line, cause });
        }
        Ok(Row { line, cells })
    }
}

/// Scores a row as the header of unknown columns: by its width, unless a cell starts as a number
/// does, or shows that the separator is another.
pub fn count_plausible_names(names: &[String]) -> usize {
    let is_implausible = |name: &String| {
        name.starts_with(|c: char| c.is_ascii_digit())
            || name.bytes().any(|byte| SEPARATORS.contains(&byte))
    };
    if names.iter().any(is_implausible) {
        return 0;
    }
    names.iter().filter(|name| !name.is_empty()).count()
}

/// Roughly what a sheet of this text takes, together with a copy of its cells.
pub fn size_in_memory(text: &str) -> usize {
    const CELL_BYTES: usize = 96;
    let ends_cell = |byte: &u8| *byte == b'\n' || *byte == b'\r' || SEPARATORS.contains(byte);
    2 * text.len() + CELL_BYTES * text.bytes().filter(ends_cell).count()
}

fn column_names(cells: &[String]) -> Vec<String> {
    cells.iter().map(|cell| column_name(cell)).collect()
}

/// The name in a header of a column that was written as `written`: HIRE_DT for "Hire Dt".
pub fn column_name(written: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || c == '-';
    written.to_uppercase().replace(is_gap, "_")
}

/// An empty row, SQL Server's row of dashes, a footer such as "(3 rows affected)", or the end of
/// a Markdown code block.
fn is_decoration(cells: &[String]) -> bool {
    let is_blank = |cell: &&String| cell.chars().all(|c| c == '-');
    let Some(first) = cells.iter().find(|cell| !is_blank(cell)) else {
        return true;
    };
    first.starts_with("```") || FOOTERS.iter().any(|footer| first.contains(footer))
}

/// A spreadsheet's last row: its label, and otherwise only sums.
fn is_total(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    let Some(label) = filled.next() else {
        return false;
    };

    let label = label.trim_end_matches(':').to_lowercase();
    matches!(label.as_str(), "total" | "totals" | "grand total")
        && filled.all(|cell| !cell.contains(char::is_alphabetic))
}
