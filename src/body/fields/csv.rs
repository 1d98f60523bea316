//! The cells of a text of several lines. Each goes by the cells above it that could be its header.

use super::{Edits, Walk};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// A title or a `sep=` line may stand above the header.
const MAX_LINES_TO_HEADER: usize = 10;

/// A quote that is never closed makes a text its own only cell, which is no table.
pub(super) fn is_csv(text: &str) -> bool {
    let is_own_cell = || {
        text.starts_with('"')
            && !text.ends_with('"')
            && length_of_cell(text, separator_of(text)) == text.len()
    };
    text.contains(['\n', '\r']) && !is_own_cell()
}

/// The first row that has as many cells as most rows is the header. Any text is such a table, if
/// only of one column.
pub(super) fn rewrite(text: &str, walk: &mut Walk) -> Option<String> {
    let separator = separator_of(text);
    let start = rows(text, separator).take(2 * MAX_LINES_TO_HEADER);
    let widths: Vec<_> = start.map(|row| row.len()).collect();
    let count = |width: usize| widths.iter().filter(|other| **other == width).count();
    let usual_width = widths
        .iter()
        .max_by_key(|width| (**width > 1, count(**width), **width));

    let mut header: Option<Vec<String>> = None;
    let mut edits = Edits::new(text);
    for row in rows(text, separator) {
        let names = header.as_deref().unwrap_or_default();
        for (column, (start, cell)) in row.iter().enumerate() {
            let changed = match names.get(column) {
                Some(name) => walk.value_named(name, &unquoted(cell)),
                None => walk.value(&unquoted(cell)),
            };
            let written = changed.map(|new| quoted(new, cell.starts_with('"'), separator));
            edits.replace(*start..start + cell.len(), written);
        }

        let cells = || row.iter().map(|(_, cell)| unquoted(cell).trim().to_owned());
        let is_wide_enough = usual_width.is_some_and(|width| row.len() >= *width);
        let filled = || cells().filter(|cell| !cell.is_empty()).count();
        if header.is_none() && is_wide_enough && (filled() > 1 || filled() == row.len()) {
            header = Some(cells().collect());
        }
    }
    edits.changed()
}

/// The one that the most lines have, and then the most frequent.
fn separator_of(text: &str) -> char {
    let lines = || text.split(['\n', '\r']).take(4 * MAX_LINES_TO_HEADER);
    let score = |separator: &char| {
        let counts = || lines().map(|line| line.matches(*separator).count());
        (
            counts().filter(|count| *count > 0).count(),
            counts().sum::<usize>(),
        )
    };
    SEPARATORS
        .into_iter()
        .rev()
        .max_by_key(score)
        .unwrap_or(',')
}

/// Each row's cells as they are written, with their offsets.
fn rows(text: &str, separator: char) -> impl Iterator<Item = Vec<(usize, &str)>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        at = text.len() - text[at..].trim_start_matches(['\n', '\r']).len();
        if at == text.len() {
            return None;
        }

        let mut row = Vec::new();
        loop {
            let length = length_of_cell(&text[at..], separator);
            row.push((at, &text[at..at + length]));
            at += length;
            if !text[at..].starts_with(separator) {
                return Some(row);
            }
            at += 1;
        }
    })
}

fn length_of_cell(text: &str, separator: char) -> usize {
    let has_quotes = text.trim_start_matches(' ').starts_with('"');
    let mut is_in_quotes = false;
    let end = text.find(|c| {
        is_in_quotes ^= has_quotes && c == '"';
        !is_in_quotes && (c == separator || c == '\n' || c == '\r')
    });
    end.unwrap_or(text.len())
}

fn unquoted(cell: &str) -> String {
    match cell
        .trim()
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inside) => inside.replace("\"\"", "\""),
        None => cell.into(),
    }
}

fn quoted(value: String, had_quotes: bool, separator: char) -> String {
    let needs_quotes = value.contains([separator, '\n', '\r']);
    if needs_quotes || (had_quotes && !value.is_empty()) {
        format!("\"{}\"", value.replace('"', "\"\""))
    } else {
        value
    }
}
