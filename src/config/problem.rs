use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::model::did_you_mean;

/// A mistake or a warning, with its fix.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The file and line.
    pub place: Option<(PathBuf, usize)>,
    pub message: String,
}

#[derive(Debug)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(out, "{}:{line}: ", file.display())?;
        }
        out.write_str(&self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(
            &self
                .0
                .iter()
                .map(Problem::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl std::error::Error for Problems {}

/// Collects what is wrong with one config. It never quotes a line, which could hold a password.
pub(super) struct Diagnostics {
    file: PathBuf,
    line_ends: Vec<usize>,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    pub files: Vec<PathBuf>,
}

impl Diagnostics {
    pub fn new(text: &str, file: &Path) -> Self {
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self {
            file: file.into(),
            line_ends,
            errors: Vec::new(),
            warnings: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn line(&self, span: &Range<usize>) -> usize {
        self.line_ends.partition_point(|end| *end < span.start) + 1
    }

    pub fn error(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.errors.push(self.problem(span, message.into()));
    }

    pub fn warn(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.warnings.push(self.problem(span, message.into()));
    }

    /// The value, or else its error on record.
    pub fn take<T>(&mut self, span: Range<usize>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.error(span, message)).ok()
    }

    /// Paths in a config are relative to it.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn read(&mut self, path: &super::file::At<PathBuf>) -> Option<Vec<u8>> {
        let whole = self.path(path);
        let bytes = std::fs::read(&whole)
            .map_err(|error| format!("cannot read {}: {error}", whole.display()));
        self.files.push(whole);
        self.take(path.span(), bytes)
    }

    fn problem(&self, span: Range<usize>, message: String) -> Problem {
        Problem {
            place: Some((self.file.clone(), self.line(&span))),
            message,
        }
    }
}

/// Turns serde's and TOML's messages into ones with a fix.
pub fn friendlier(message: &str) -> String {
    let message = message.trim();
    if let Some((_, rest)) = message.split_once("unknown field `") {
        let mut names = rest.split('`').step_by(2);
        let given = names.next().unwrap_or_default();
        let known: Vec<_> = names
            .filter(|name| !name.is_empty() && !name.contains(' '))
            .collect();
        let fix = did_you_mean(given, known.iter().copied())
            .unwrap_or_else(|| format!("The keys here are {}.", known.join(", ")));
        return format!("unknown key \"{given}\". {fix}");
    }
    let fixes = [
        ("missing field", "Add it."),
        (
            "expected a string",
            "Put the value in straight double quotes.",
        ),
        ("must be quoted", "Put the value in straight double quotes."),
        ("expected a boolean", "Write true or false, without quotes."),
        (
            "map, expected a sequence",
            "Write the table's name in double brackets, as in [[node]].",
        ),
        ("expected a sequence", "Write a list, as in [\"A\", \"B\"]."),
        ("escape", "Write a Windows path in 'single quotes'."),
        ("unicode", "Write a Windows path in 'single quotes'."),
    ];
    match fixes.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, fix)) => format!("{message}. {fix}"),
        None => message.into(),
    }
}
