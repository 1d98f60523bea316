//! What every command writes, and how it ends.

use std::io::{self, Write};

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

/// A warning may have come from a gateway, so it is made printable.
pub(super) fn warn(warnings: impl IntoIterator<Item = impl AsRef<str>>) {
    for warning in warnings {
        eprintln!("warning: {}", printable(warning.as_ref()));
    }
}

/// "1 node", "2 nodes".
pub(super) fn count_of(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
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
