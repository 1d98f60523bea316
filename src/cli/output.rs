use std::io::{self, Read, Write};
use std::path::Path;

use serde_json::Value;

use crate::model::printable;

/// `Ok(false)` is a failure that has been reported already.
pub(super) type CommandResult = Result<bool, Failure>;

pub(super) enum Failure {
    /// A mistake in the arguments that the parser could not see.
    Usage(String),
    Other(String),
}

impl<T: Into<String>> From<T> for Failure {
    fn from(message: T) -> Self {
        Self::Other(message.into())
    }
}

/// A reader that has seen enough, as `head` does, is no error.
pub(super) fn write_out(bytes: impl AsRef<[u8]>) -> CommandResult {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(true),
    }
}

pub(super) fn write_line(line: impl std::fmt::Display) -> CommandResult {
    write_out(format!("{line}\n"))
}

pub(super) fn write_json(value: &impl serde::Serialize) -> CommandResult {
    write_line(serde_json::to_string_pretty(value).map_err(|error| error.to_string())?)
}

/// A file, or standard input for none or `-`.
pub(super) fn read_input(path: Option<&Path>) -> Result<Vec<u8>, String> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        let mut bytes = Vec::new();
        return io::stdin()
            .read_to_end(&mut bytes)
            .map(|_| bytes)
            .map_err(|error| format!("cannot read standard input: {error}"));
    };
    std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// The same, as text in its declared character set.
pub(super) fn read_input_text(path: Option<&Path>) -> Result<String, String> {
    let bytes = read_input(path)?;
    let text = crate::body::text::read(&bytes, None).map_err(|refusal| refusal.explanation)?;
    Ok(crate::body::text::declare_utf8(text).into_owned())
}

/// A JSON value as a terminal may show it.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into(),
        other => other.to_string(),
    }
}

/// Text with its lines, and no other control characters.
pub(super) fn plain_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Rows in aligned columns, each line ended.
pub(super) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(width)
        .collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}
