//! The values that fill the templates of one request.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;
use parking_lot::Mutex;

use crate::config::sheet::{Sheet, column_name};
use crate::model::{did_you_mean, list};
use crate::records::field_name;
use crate::stub::Template;

/// The engine looks for a function among the variables first, so these are not missing columns.
const FUNCTIONS: [&str; 4] = ["uuid", "now", "today", "range"];

/// A CSV file whose rows are used in turn.
pub struct Rows {
    path: PathBuf,
    sheet: Sheet,
    /// What a template calls each column.
    names: Vec<String>,
}

/// What a template can name: the columns of one row, `n` and `mark`.
#[derive(Clone)]
pub(super) struct Variables {
    pub rows: Option<Arc<Rows>>,
    /// Of the request among its operation's, counted from 0.
    pub number: u64,
    pub mark: Option<String>,
}

/// The variables of one rendering. The engine's error does not say which name was undefined.
struct Scope {
    variables: Variables,
    last_missing: Mutex<Option<String>>,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Arc<Self>, String> {
        let sheet = Sheet::open(path)?;
        Ok(Arc::new(Self {
            path: path.into(),
            names: variable_names(sheet.header()),
            sheet,
        }))
    }

    pub(super) fn count(&self) -> u64 {
        self.sheet.rows().len() as u64
    }

    fn cell(&self, number: u64, name: &str) -> Option<&str> {
        let name = column_name(name);
        let column = self.names.iter().position(|it| *it == name)?;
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
        let scope = Arc::new(Scope {
            variables: self.clone(),
            last_missing: Mutex::default(),
        });

        let filled = template.render_values(Value::from_dyn_object(scope.clone()));
        filled.map_err(|cause| match scope.last_missing.lock().take() {
            Some(name) if cause.contains("undefined") => self.explain_missing(&name, what),
            _ => self.locate(format!("{what} failed: {cause}")),
        })
    }

    /// Puts the row's file and line before a problem.
    pub fn locate(&self, problem: String) -> String {
        match &self.rows {
            Some(rows) => format!("{}: {problem}", rows.place(self.number)),
            None => problem,
        }
    }

    fn explain_missing(&self, name: &str, what: &str) -> String {
        let Some(rows) = &self.rows else {
            return format!(
                "{what} uses {name}, which is not defined. It can use n and mark, and with --csv \
                 the file's columns."
            );
        };

        let columns = || {
            rows.names
                .iter()
                .map(String::as_str)
                .filter(|it| !it.is_empty())
        };
        let fix = did_you_mean(name, columns())
            .unwrap_or_else(|| format!("It can use n, mark and the columns {}.", list(columns())));
        let file = rows.path.display();
        format!("{what} uses {name}, which is not a column of {file}. {fix}")
    }

    fn get(&self, name: &str) -> Option<Value> {
        let cell = self.rows.as_ref().and_then(|it| it.cell(self.number, name));
        match (cell, name) {
            (Some(cell), _) => Some(cell.into()),
            (None, "n") => Some((self.number + 1).into()),
            (None, "mark") => Some(self.mark.as_deref().unwrap_or_default().into()),
            (None, _) => None,
        }
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        let value = self.variables.get(name);
        if value.is_none() && !FUNCTIONS.contains(&name) {
            *self.last_missing.lock() = Some(name.into());
        }
        value
    }
}

/// Shows no cell, since one may be a password.
impl std::fmt::Debug for Scope {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "request {}", self.variables.number + 1)
    }
}

/// As a record names its fields, but with no dot, which a template cannot have in a name. Columns
/// that would then share a name keep their own.
fn variable_names(header: &[String]) -> Vec<String> {
    let plain = |column: &str| field_name(&column.replace('.', " "));
    let mut uses: HashMap<String, usize> = HashMap::new();
    for column in header {
        *uses.entry(plain(column)).or_default() += 1;
    }

    let name = |column: &String| match plain(column) {
        name if uses[&name] == 1 => name,
        _ => column.clone(),
    };
    header.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_named_as_a_record_names_them() {
        let header = ["Pay rate ($)", "Emp #", "Dept. No."].map(column_name);
        assert_eq!(variable_names(&header), ["PAY_RATE", "EMP", "DEPT_NO"]);
    }

    #[test]
    fn no_column_takes_the_name_of_another() {
        let header = ["Pay ($)", "Pay"].map(column_name);
        assert_eq!(variable_names(&header), ["PAY_($)", "PAY"]);
    }
}
