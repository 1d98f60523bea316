//! Splits text into records, each with the line on which it starts.

use csv::{ReaderBuilder, StringRecord};

/// One line of a CSV, or several if a quoted value has line breaks.
pub(super) struct Record {
    pub line: usize,
    pub cells: Vec<String>,
    /// The reader lets such a value run on, over the rows that follow.
    pub has_open_quote: bool,
}

pub(super) fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());

    let mut line = 1;
    let mut counted = 0;
    reader.into_records().flatten().map(move |record| {
        // The reader's own position is where the last record ended, before any blank lines.
        let position = record.position().map_or(counted, |at| at.byte() as usize);
        let rest = text[position..].trim_start_matches(['\r', '\n']);
        let start = text.len() - rest.len();
        line += count_line_ends(&text[counted..start]);
        counted = start;

        Record {
            line,
            cells: record.iter().map(clean_cell).collect(),
            has_open_quote: has_open_quote(&record, rest),
        }
    })
}

/// A line may end in LF, CR LF, or CR alone.
fn count_line_ends(text: &str) -> usize {
    text.matches(['\r', '\n']).count() - text.matches("\r\n").count()
}

/// Whether some value spans lines without being properly quoted in `source`, which starts with
/// the record.
fn has_open_quote(record: &StringRecord, source: &str) -> bool {
    // At worst each character is a doubled quote, and each value has two quotes and a separator.
    let max_length = 2 * record.as_slice().len() + 3 * record.len();
    let mut rest = &source[..source.ceil_char_boundary(max_length)];

    // Each search goes on from the last, so that a record of many such values is read once.
    for value in record.iter().filter(|value| value.contains(['\r', '\n'])) {
        let quoted = format!("\"{}\"", value.replace('"', "\"\""));
        match rest.split_once(&quoted) {
            Some((_, after)) => rest = after,
            None => return true,
        }
    }
    false
}

fn clean_cell(raw: &str) -> String {
    let mut text = raw.trim();
    // Quotes that follow padding are not quotes to the CSV reader.
    if let Some(quoted) = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        text = quoted.trim();
    }

    match text {
        "NULL" | "(null)" => String::new(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::records;

    #[test]
    fn an_open_quote_is_found_among_very_many_values_with_line_breaks() {
        let closed: String = (0..200_000).map(|n| format!("\"{n}\n\",")).collect();
        let has_open_quote = |text: &str| records(text, b',').next().unwrap().has_open_quote;

        assert!(!has_open_quote(&closed));
        assert!(has_open_quote(&(closed + "\"open\n")));
    }
}
