//! Collects what is found while one config is checked.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::file::At;
use super::{Problem, Problems, read_bytes, read_text};

/// A config's mistakes and warnings so far, and the files that it has named.
///
/// It never quotes a line, which could hold a password.
pub(super) struct Diagnostics {
    pub warnings: Vec<Problem>,
    pub files: Vec<PathBuf>,
    /// If not, a secret whose environment variable is not set is left out, and is no mistake.
    pub needs_secrets: bool,
    errors: Vec<Problem>,
    config_path: PathBuf,
    line_ends: Vec<usize>,
}

impl Diagnostics {
    pub fn new(text: &str, config_path: &Path) -> Self {
        Self {
            warnings: Vec::new(),
            files: Vec::new(),
            needs_secrets: true,
            errors: Vec::new(),
            config_path: config_path.into(),
            line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(),
        }
    }

    pub fn error(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.errors.push(self.problem(span, message.into()));
    }

    /// A mistake in a file that the config names.
    pub fn error_in(&mut self, path: &Path, line: usize, message: String) {
        let place = Some((self.resolve(path), line));
        self.errors.push(Problem { place, message });
    }

    pub fn warn(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.warnings.push(self.problem(span, message.into()));
    }

    /// The value, or else `None` with the error on record.
    pub fn ok<T>(&mut self, span: Range<usize>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.error(span, message)).ok()
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The mistakes, in the order of their lines.
    pub fn into_errors(mut self) -> Problems {
        self.errors.sort_by(|a, b| a.place.cmp(&b.place));
        Problems(self.errors)
    }

    /// The number of the line on which `span` starts.
    pub fn line(&self, span: &Range<usize>) -> usize {
        self.line_ends.partition_point(|end| *end < span.start) + 1
    }

    /// Paths in a config are relative to it.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let folder = self.config_path.parent().unwrap_or(Path::new(""));
        folder.join(path)
    }

    /// Reads a file that the config names, and has it watched.
    pub fn read(&mut self, path: &At<PathBuf>) -> Option<Vec<u8>> {
        let resolved = self.resolve(path);
        let bytes = read_bytes(&resolved);
        self.files.push(resolved);
        self.ok(path.span(), bytes)
    }

    /// As [`Self::read`], for a text that the config names at `span`.
    pub fn read_text(&mut self, path: &Path, span: Range<usize>) -> Option<String> {
        let resolved = self.resolve(path);
        let text = read_text(&resolved);
        self.files.push(resolved);
        self.ok(span, text)
    }

    fn problem(&self, span: Range<usize>, message: String) -> Problem {
        Problem {
            place: Some((self.config_path.clone(), self.line(&span))),
            message,
        }
    }
}
