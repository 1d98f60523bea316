//! A CSV file as tools and people save it: any usual separator, titles above the header, padding and footers.

use std::cmp::Reverse;
use std::collections::HashSet;

use csv::{ReaderBuilder, StringRecord};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles may stand above the header.
const TITLE_ROWS: usize = 30;

pub struct Sheet {
    /// In upper case.
    pub header: Vec<String>,
    /// Each with its line number.
    pub rows: Vec<(usize, Vec<String>)>,
}

impl Sheet {
    /// Takes as the header the row near the top, under any separator, with the highest `score` above zero.
    /// The error starts with a line number.
    pub fn read(text: &str, score: impl Fn(&[String]) -> usize) -> Result<Option<Self>, String> {
        let top = |separator| {
            rows(text, separator)
                .take(TITLE_ROWS)
                .enumerate()
                .map(move |(index, row)| (separator, index, column_names(&row.cells)))
        };
        let candidates = SEPARATORS
            .into_iter()
            .flat_map(top)
            .filter(|(.., names)| score(names) > 0);
        let best = candidates
            .min_by_key(|(_, index, names)| (Reverse(score(names)), *index, Reverse(names.len())));
        let Some((separator, index, header)) = best else {
            return Ok(None);
        };
        let is_data = |row: &Row| !is_decoration(&row.cells) && column_names(&row.cells) != header;
        let checked = |Row {
                           line,
                           cells,
                           has_open_quote,
                       }| match cells
            .iter()
            .rposition(|cell| !cell.is_empty())
        {
            _ if has_open_quote => Err(format!(
                "{line}: a quote opens a value, and does not close it. Close it, and double any quote inside."
            )),
            Some(last) if last >= header.len() => Err(format!(
                "{line}: the row has {} values, and the header {}. Put quotes around a value that has a '{}' in it.",
                last + 1,
                header.len(),
                separator.escape_ascii()
            )),
            _ => Ok((line, cells)),
        };
        let mut rows = rows(text, separator)
            .skip(index + 1)
            .filter(is_data)
            .map(checked)
            .collect::<Result<Vec<_>, _>>()?;
        rows.pop_if(|(_, cells)| header.len() > 1 && is_total(cells));
        Ok(Some(Self { header, rows }))
    }

    /// A file whose columns are not known beforehand, and which has rows.
    pub fn open(path: &std::path::Path) -> Result<Self, String> {
        let file = path.display();
        let sheet = Self::read_any(&crate::config::read_text(path)?)
            .map_err(|problem| format!("{file}:{problem}"))?;
        let sheet = sheet
            .filter(|sheet| !sheet.rows.is_empty())
            .ok_or_else(|| format!("{file} needs a header of field names, and at least one row"))?;
        let mut names = HashSet::new();
        match sheet
            .header
            .iter()
            .find(|name| !name.is_empty() && !names.insert(*name))
        {
            Some(name) => Err(format!(
                "{file} has two columns named {name}. Rename or remove one."
            )),
            None => Ok(sheet),
        }
    }

    /// The header is the first of the widest rows in which no cell starts as a number does.
    fn read_any(text: &str) -> Result<Option<Self>, String> {
        let is_name = |cell: &String| {
            !cell.starts_with(|c: char| c.is_ascii_digit())
                && !cell.bytes().any(|byte| SEPARATORS.contains(&byte))
        };
        Self::read(text, |names| {
            if names.iter().all(is_name) {
                names.iter().filter(|name| !name.is_empty()).count()
            } else {
                0
            }
        })
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows
            .iter()
            .filter_map(move |(_, cells)| cells.get(column))
            .map(String::as_str)
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| column == name)
    }
}

struct Row {
    line: usize,
    cells: Vec<String>,
    /// The reader lets such a value run on, over the rows that follow.
    has_open_quote: bool,
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let (mut offset, mut line) = (0, 1);
    reader
        .into_records()
        .flatten()
        .map(move |record: StringRecord| {
            // The reader's own position is where the last record ended, before any blank lines.
            let end = record
                .position()
                .map_or(offset, |position| position.byte() as usize);
            let start = text.len() - text[end..].trim_start_matches(['\r', '\n']).len();
            line += text[offset..start].matches('\n').count();
            offset = start;
            let raw = &text[start
                ..text.ceil_char_boundary(start + 2 * record.as_slice().len() + 3 * record.len())];
            let is_open = |value: &str| {
                value.contains(['\r', '\n'])
                    && !raw.contains(&format!("\"{}\"", value.replace('"', "\"\"")))
            };
            Row {
                line,
                has_open_quote: record.iter().any(is_open),
                cells: record.iter().map(cell).collect(),
            }
        })
}

fn cell(raw: &str) -> String {
    let text = raw.trim();
    // Quotes that follow padding are not quotes to the CSV reader.
    let text = text
        .strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'))
        .map_or(text, str::trim);
    if text == "NULL" || text == "(null)" {
        String::new()
    } else {
        text.into()
    }
}

fn column_names(cells: &[String]) -> Vec<String> {
    cells
        .iter()
        .map(|cell| cell.to_uppercase().replace([' ', '-'], "_"))
        .collect()
}

/// An empty row, SQL Server's row of dashes, or a footer such as "(3 rows affected)".
fn is_decoration(cells: &[String]) -> bool {
    let filled: Vec<_> = cells
        .iter()
        .filter(|cell| !cell.chars().all(|c| c == '-'))
        .collect();
    let is_footer = |cell: &str| {
        [
            "rows affected",
            "row affected",
            "rows selected",
            "row selected",
            "Completion time",
        ]
        .iter()
        .any(|footer| cell.contains(footer))
    };
    filled.is_empty() || is_footer(filled[0]) || filled[0].starts_with("```")
}

/// A spreadsheet's last row: its label, and otherwise only sums.
fn is_total(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    let label = filled
        .next()
        .map(|label| label.trim_end_matches(':').to_lowercase());
    matches!(label.as_deref(), Some("total" | "totals" | "grand total"))
        && filled.all(|cell| !cell.contains(char::is_alphabetic))
}
