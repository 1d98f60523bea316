//! CSV as tools and people save it.
//!
//! A [`Sheet`] is the header and the rows as text, without the titles, padding and footers around
//! them.

mod header;
mod notation;
mod records;

use std::collections::HashSet;
use std::sync::LazyLock;

use header::Header;
pub use notation::{DateOrder, DecimalMark, Notation};
use records::{Record, records};
use regex::Regex;

const SEPARATORS: [u8; 4] = *b",;\t|";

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
        let header = Header::with_highest(text, score);
        header.map(|header| Self::under(header, text)).transpose()
    }

    /// As [`Self::read`], for columns that are not known beforehand. `None` if no row near the top
    /// holds only names.
    pub fn read_unknown(text: &str, is_name: fn(&str) -> bool) -> Result<Option<Self>, RowError> {
        let header = Header::by_shape(text, is_name);
        header.map(|header| Self::under(header, text)).transpose()
    }

    fn under(header: Header, text: &str) -> Result<Self, RowError> {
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

        Ok(Self {
            header: header.names,
            rows,
            separator: header.separator,
        })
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

impl Header {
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

/// An empty row, SQL Server's row of dashes, or a footer that is alone in its row.
fn is_decoration(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| cell.chars().any(|c| c != '-'));
    match (filled.next(), filled.next()) {
        (None, _) => true,
        (Some(only), None) => is_footer(only),
        _ => false,
    }
}

/// What database tools print below a result, or the end of a Markdown code block.
fn is_footer(text: &str) -> bool {
    static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
        let count = r"[0-9] rows? (affected|selected)|^\(?[Nn]o rows selected[.)]*$";
        Regex::new(&format!("{count}|^Completion time:|^```")).expect("the pattern is valid")
    });
    FOOTER.is_match(text)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Sheet, RowError> {
        Sheet::read_unknown(text, |_| true).map(Option::unwrap)
    }

    fn first_cells(text: &str) -> Vec<String> {
        let rows = read(text).unwrap().rows;
        rows.iter().map(|row| row.cell(0).into()).collect()
    }

    #[test]
    fn a_long_row_is_an_error_wherever_it_stands() {
        for (text, line) in [
            ("ID,NAME\nK1,Ann\nK2,Bo\nK3,Smith,John\nK4,Di", 4),
            ("ID,NAME\nK1,Smith,John\nK2,Bo", 2),
            ("ID,NAME\nK1,Smith,John", 2),
            ("ID,NAME\nK1,Ann\nK2,Smith,John\nK3,Jones,Al", 3),
            ("Staff\n\nID,NAME\nK1,Ann\nK2,Smith,John", 5),
            ("NAME\nAnn\nSmith,John\nDi", 3),
            ("NAME\nAnn\nSmith;John", 3),
        ] {
            assert_eq!(read(text).err().map(|it| it.line), Some(line), "{text}");
        }
    }

    #[test]
    fn titles_above_the_header_are_passed_over() {
        for titles in [
            "Staff",
            "Staff\nAll campuses\nSpring\n",
            "Staff,,\n,,",
            "Staff, by name",
            "Staff,,Confidential",
            "Report:,Staff\nRun by:,Ann",
        ] {
            let text = format!("{titles}\nID,NAME,DEPT\nK1,Ann,D1\nK2,Bo,");
            assert_eq!(first_cells(&text), ["K1", "K2"], "{titles}");
        }
    }

    #[test]
    fn labels_may_outnumber_the_rows_below_them() {
        let text = "Report:,Staff\nRun by:,Ann\nOn:,Monday\nID,NAME,DEPT\nK1,Ann,D1";
        assert_eq!(first_cells(text), ["K1"]);
    }

    #[test]
    fn a_value_beside_a_padded_table_does_not_make_its_row_the_header() {
        let text = "ID,NAME,\nK1,Ann,\nK2,Bo,left\nK3,Di,";
        assert_eq!(first_cells(text), ["K1", "K2", "K3"]);
    }

    #[test]
    fn a_title_may_stand_above_a_header_with_no_rows() {
        assert_eq!(read("Staff\nID,NAME").unwrap().header, ["ID", "NAME"]);
    }

    #[test]
    fn a_row_with_the_words_of_a_footer_is_kept() {
        let text = "NOTE,ID\nNo rows selected in report,\n3 rows affected,K2\n```,K3";
        assert_eq!(first_cells(text).len(), 3);
    }

    #[test]
    fn footers_are_passed_over() {
        let footers = "(1 row affected)\n3 rows selected.\nno rows selected\n\
                       1 row selected in 0.02 seconds\nQuery OK: 1 rows affected\n\
                       2 rows selected (0.1 seconds)\nCompletion time: 2021-03-08\n```";
        assert_eq!(first_cells(&format!("ID,NAME\nK1,A\n{footers}")), ["K1"]);
    }
}
