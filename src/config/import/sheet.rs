//! A CSV file as tools and people save it: any usual separator, titles above the header, padding and footers.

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
    /// Takes as the header the first row that `is_header` accepts, under the separator that gives it the most columns.
    pub fn read(text: &str, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let header_under = |separator| {
            let mut top = rows(text, separator).take(TITLE_ROWS).map(|(_, cells)| column_names(&cells)).enumerate();
            top.find(|(_, names)| is_header(names)).map(|(index, names)| (separator, index, names))
        };
        let candidates = SEPARATORS.into_iter().rev().filter_map(header_under);
        let (separator, index, header) = candidates.max_by_key(|(_, _, names)| names.len())?;
        let is_data = |(_, cells): &(usize, Vec<String>)| !is_decoration(cells) && column_names(cells) != header;
        let rows = rows(text, separator).skip(index + 1).filter(is_data).collect();
        Some(Self { header, rows })
    }

    /// A file whose columns are not known beforehand. Its header is the first row as wide as any near the top.
    pub fn read_any(text: &str) -> Option<Self> {
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let widths = SEPARATORS.into_iter().flat_map(|separator| rows(text, separator).take(TITLE_ROWS));
        let is_name = |cell: &String| cell.chars().all(|c| c.is_alphanumeric() || "_ -.".contains(c));
        let widest = widths.filter(|(_, cells)| cells.iter().all(is_name)).map(|(_, cells)| filled(&cells)).max()?;
        Self::read(text, |names| filled(names) == widest && names.iter().all(is_name))
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |(_, cells)| cells.get(column)).map(String::as_str)
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| column == name)
    }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = (usize, Vec<String>)> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut offset, mut line) = (0, 1);
    reader.into_records().flatten().map(move |record: StringRecord| {
        // The reader's own position is where the last record ended, before any blank lines.
        let end = record.position().map_or(offset, |position| position.byte() as usize);
        let start = text.len() - text[end..].trim_start_matches(['\r', '\n']).len();
        line += text[offset..start].matches('\n').count();
        offset = start;
        (line, record.iter().map(cell).collect())
    })
}

fn cell(raw: &str) -> String {
    let text = raw.trim();
    // Quotes that follow padding are not quotes to the CSV reader.
    let text = text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).map_or(text, str::trim);
    if text == "NULL" || text == "(null)" { String::new() } else { text.into() }
}

fn column_names(cells: &[String]) -> Vec<String> {
    cells.iter().map(|cell| cell.to_uppercase().replace([' ', '-'], "_")).collect()
}

/// An empty row, SQL Server's row of dashes, or a footer such as "(3 rows affected)".
fn is_decoration(cells: &[String]) -> bool {
    let filled: Vec<_> = cells.iter().filter(|cell| !cell.chars().all(|c| c == '-')).collect();
    let is_footer = |cell: &str| {
        ["rows affected", "row affected", "rows selected", "row selected", "Completion time"]
            .iter()
            .any(|footer| cell.contains(footer))
    };
    filled.is_empty() || is_footer(filled[0])
}
