//! The values that fill the templates of one request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;

use crate::config::sheet::{Sheet, column_name};
use crate::model::list;
use crate::stub::Template;

/// A CSV file whose rows are used in turn.
pub struct Rows {
    path: PathBuf,
    sheet: Sheet,
}

/// What a template can name: the columns of one row, `n` and `mark`.
#[derive(Clone)]
pub(super) struct Variables {
    pub rows: Option<Arc<Rows>>,
    /// Of the request among its operation's, counted from 0.
    pub number: u64,
    pub mark: Option<String>,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Arc<Self>, String> {
        let sheet = Sheet::open(path)?;
        let path = path.into();
        Ok(Arc::new(Self { path, sheet }))
    }

    pub(super) fn count(&self) -> u64 {
        self.sheet.rows().len() as u64
    }

    fn cell(&self, number: u64, name: &str) -> Option<&str> {
        let column = self.sheet.column(&column_name(name))?;
        Some(self.sheet.rows()[(number % self.count()) as usize].cell(column))
    }

    /// `FILE:LINE` of the row that a request takes.
    fn place(&self, number: u64) -> String {
        let row = &self.sheet.rows()[(number % self.count()) as usize];
        format!("{}:{}", self.path.display(), row.line())
    }
}

impl Variables {
    /// `what` names the template in an error.
    pub fn fill(&self, template: &Template, what: &str) -> Result<String, String> {
        let filled = template.render_values(Value::from_object(self.clone()));
        filled.map_err(|cause| {
            let names = match &self.rows {
                Some(rows) => format!("n, mark and the columns {}", list(rows.sheet.header())),
                None => "n and mark, and with --csv the file's columns".into(),
            };
            self.locate(format!("{what} failed: {cause}. It can use {names}."))
        })
    }

    /// Puts the row's file and line before a problem.
    pub fn locate(&self, problem: String) -> String {
        match &self.rows {
            Some(rows) => format!("{}: {problem}", rows.place(self.number)),
            None => problem,
        }
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        let cell = self.rows.as_ref().and_then(|it| it.cell(self.number, name));
        match (cell, name) {
            (Some(cell), _) => Some(cell.into()),
            (None, "n") => Some((self.number + 1).into()),
            (None, "mark") => Some(self.mark.as_deref().unwrap_or_default().into()),
            (None, _) => None,
        }
    }
}

/// Shows no cell, since one may be a password.
impl std::fmt::Debug for Variables {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "request {}", self.number + 1)
    }
}
