//! What every command reads and writes, and how it ends.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::body::text;
use crate::model::printable;

/// `Ok(false)` is a failure that has been reported already.
pub(super) type CommandResult = Result<bool, Failure>;

/// Why a command ended early. It decides the exit status.
pub(super) enum Failure {
    /// A mistake in the arguments that the parser could not see.
    Usage(String),
    Other(String),
}

impl Failure {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }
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

/// Reads a file, or standard input for none or `-`.
pub(super) fn read_input(path: Option<&Path>) -> Result<Vec<u8>, String> {
    if let Some(path) = path
        && path != Path::new("-")
    {
        return std::fs::read(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()));
    }

    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| format!("cannot read standard input: {error}"))?;
    Ok(bytes)
}

/// Reads the same as `read_input`, as text in its declared character set.
pub(super) fn read_input_text(path: Option<&Path>) -> Result<String, String> {
    let bytes = read_input(path)?;
    let decoded = text::read(&bytes, None).map_err(|refusal| refusal.explanation)?;
    Ok(text::declare_utf8(decoded).into_owned())
}

/// Reads the file of a flag, if the flag was given.
pub(super) fn read_if_given(path: Option<&Path>) -> Result<Option<Vec<u8>>, String> {
    path.map(|path| read_input(Some(path))).transpose()
}

/// Text with its lines, and no other control characters.
pub(super) fn plain_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Rows in aligned columns, each line ended.
pub(super) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();

    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let mut text = String::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(width - cell.chars().count() + 2);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// The same, set in by two spaces.
pub(super) fn indented_table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines = table(rows);
    lines.lines().map(|line| format!("  {line}\n")).collect()
}
