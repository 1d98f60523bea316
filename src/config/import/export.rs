//! A CSV export of one PeopleTools table, and the values in its rows.

use std::path::{Path, PathBuf};

use crate::config::sheet::{DecimalMark, Row, Sheet, evident_mark, read_number};
use crate::model::{ANY_NODE, list};

/// How PeopleSoft stores "any node".
pub(super) const STORED_ANY_NODE: &str = "~~ANY~~";

/// The tables that can be imported, in the order in which they must be read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    /// PSMSGNODEDEFN.
    Nodes,
    /// PSNODETRX.
    Transactions,
    /// PSIBRTNGDEFN.
    Routings,
}

/// A file that has all the columns which its table needs.
pub(super) struct Export {
    pub path: PathBuf,
    pub table: Table,
    sheet: Sheet,
}

/// One row of an export. Its errors name the file and the line.
pub(super) struct ExportRow<'a> {
    export: &'a Export,
    row: &'a Row,
}

impl Table {
    const ALL: [Self; 3] = [Self::Nodes, Self::Transactions, Self::Routings];

    fn required_columns(self) -> &'static [&'static str] {
        match self {
            Self::Nodes => &["MSGNODENAME"],
            Self::Transactions => &["MSGNODENAME", "TRXTYPE", "RQSTMSGNAME", "RQSTMSGVER"],
            Self::Routings => &[
                "SENDERNODENAME",
                "RECEIVERNODENAME",
                "RTNGTYPE",
                "IB_OPERATIONNAME",
                "VERSIONNAME",
            ],
        }
    }

    /// One column that only this table has is enough, so that a missing one can be named.
    fn of(sheet: &Sheet) -> Self {
        let has_own_column = |table: &Self| {
            let mut columns = table.required_columns().iter();
            columns.any(|name| *name != "MSGNODENAME" && sheet.column(name).is_some())
        };
        [Self::Routings, Self::Transactions]
            .into_iter()
            .find(has_own_column)
            .unwrap_or(Self::Nodes)
    }
}

impl Export {
    pub fn read(path: &Path, text: &str) -> Result<Self, String> {
        let file = path.display();
        let sheet =
            Sheet::read(text, count_known_columns).map_err(|error| format!("{file}:{error}"))?;
        let Some(sheet) = sheet else {
            return Err(format!(
                "{file} is neither a WSDL, OpenAPI or WADL document, nor a CSV export of PSNODETRX, \
                 PSIBRTNGDEFN or PSMSGNODEDEFN: no row names columns such as MSGNODENAME. Save an \
                 export as CSV, with its column headers."
            ));
        };

        let table = Table::of(&sheet);
        let required = table.required_columns().iter();
        let missing = list(required.filter(|name| sheet.column(name).is_none()));
        if !missing.is_empty() {
            return Err(format!("{file} lacks the column {missing}. Export it too."));
        }

        Ok(Self {
            path: path.into(),
            table,
            sheet,
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = ExportRow<'_>> {
        let rows = self.sheet.rows().iter();
        rows.map(|row| ExportRow { export: self, row })
    }
}

impl<'a> ExportRow<'a> {
    /// `None` if the cell is empty, or the export has no such column.
    pub fn get(&self, column: &str) -> Option<&'a str> {
        let cell = self.row.cell(self.export.sheet.column(column)?);
        (!cell.is_empty()).then_some(cell)
    }

    /// A cell that must hold a name or a code.
    pub fn require(&self, column: &str) -> Result<&'a str, String> {
        let problem = match self.get(column) {
            None => "is empty. Fill it in, or remove the row",
            Some(cell) if cell.contains(char::REPLACEMENT_CHARACTER) => {
                "is not UTF-8. Save the file as CSV UTF-8"
            }
            Some(cell) if cell.contains(char::is_control) => {
                "has a control character in it. Remove it"
            }
            Some(STORED_ANY_NODE) => return Ok(ANY_NODE),
            Some(cell) => return Ok(cell),
        };
        Err(self.locate(&format!("{column} {problem}")))
    }

    /// The meaning of a code, in any letter case. An empty cell means the first.
    pub fn decode<T: Copy>(&self, column: &str, meanings: &[(&str, T)]) -> Result<T, String> {
        let given = self.get(column).unwrap_or(meanings[0].0);
        let plain = whole_number(given);

        for (code, meaning) in meanings {
            if code.eq_ignore_ascii_case(plain.as_deref().unwrap_or(given)) {
                return Ok(*meaning);
            }
        }
        let codes = list(meanings.iter().map(|(code, _)| code));
        Err(self.locate(&format!("{column} is \"{given}\", not one of {codes}")))
    }

    /// `message` as a sentence that starts with the row's file and line.
    pub fn locate(&self, message: &str) -> String {
        let file = self.export.path.display();
        format!("{file}:{}: {message}.", self.row.line())
    }
}

/// "1" for a number that a tool has saved as 1.0, 1,00 or 1E+00.
fn whole_number(text: &str) -> Option<String> {
    let mark = evident_mark(text).unwrap_or(DecimalMark::Point);
    let number = read_number(text, mark).ok()?;
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    fraction.trim_matches('0').is_empty().then(|| whole.into())
}

fn count_known_columns(names: &[String]) -> usize {
    let is_known = |name: &&String| {
        let mut tables = Table::ALL.into_iter();
        tables.any(|table| table.required_columns().contains(&name.as_str()))
    };
    names.iter().filter(is_known).count()
}
