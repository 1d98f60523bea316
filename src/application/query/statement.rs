//! A query's own SQL, with its prompts and the names of its columns.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use regex::bytes::RegexBuilder;

use super::result::Column;
use crate::application::failure;
use crate::body::rowset::{FieldType, check_name};
use crate::model::{Refusal, did_you_mean, list};
use crate::records::{Argument, Field, Records, field_name};

/// A SELECT that has passed its checks.
pub(super) struct Statement {
    pub sql: String,
    pub columns: Vec<Column>,
    prompts: Vec<Prompt>,
    /// For each of the statement's parameters, an index into `prompts`.
    bindings: Vec<usize>,
}

struct Prompt {
    name: String,
    kind: PromptType,
}

/// SQLite converts a value to the type of the field that it is compared with. An expression has no
/// type, so beside one it matters whether a value is bound as a text or as a number.
#[derive(Clone, Copy)]
enum PromptType {
    Declared(FieldType),
    /// It stands beside an operator such as `>` or `+`, so digits are a number.
    Quantity,
    Text,
}

impl Statement {
    pub fn new(
        records: &Records,
        sql: &str,
        names: &[String],
        types: &IndexMap<String, FieldType>,
    ) -> Result<Self, String> {
        let signature = records
            .inspect(sql)
            .map_err(|cause| explain(&cause, records))?;
        let bindings = bindings(&signature.parameters, names)?;

        let mut prompts = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let mut parameters = signature.parameters.iter().zip(&bindings);
            let is_quantity =
                parameters.any(|(written, bound)| *bound == index && is_quantity(sql, written));
            let kind = match types.get(name) {
                Some(kind) => PromptType::Declared(*kind),
                None if is_quantity => PromptType::Quantity,
                None => PromptType::Text,
            };
            let name = name.clone();
            prompts.push(Prompt { name, kind });
        }

        let columns = columns(signature.columns, types)?;
        check_typed_names(types, names, &columns)?;
        Ok(Self {
            sql: sql.into(),
            columns,
            prompts,
            bindings,
        })
    }

    pub fn prompt_names(&self) -> impl Iterator<Item = &str> {
        self.prompts.iter().map(|prompt| prompt.name.as_str())
    }

    pub fn arguments(
        &self,
        query: &str,
        values: &HashMap<String, String>,
    ) -> Result<Vec<Argument>, Refusal> {
        let argument = |index: &usize| {
            let Prompt { name, kind } = &self.prompts[*index];
            let Some(text) = values.get(name) else {
                let explanation = format!("The query {query} needs the prompt {name}.");
                let hint = format!("Its prompts are {}.", list(self.prompt_names()));
                return Err(failure(explanation).with_hint(hint));
            };
            let argument = kind.argument(text);
            argument.map_err(|cause| failure(format!("In the prompt {name}, {cause}.")))
        };
        self.bindings.iter().map(argument).collect()
    }
}

impl PromptType {
    fn argument(self, text: &str) -> Result<Argument, String> {
        let kind = match self {
            Self::Text => return Ok(Argument::Text(text.into())),
            Self::Quantity => return Ok(as_number(text)),
            Self::Declared(kind) => kind,
        };

        let name = String::new();
        let value = Field { name, kind }.read(text)?;
        Ok(match kind {
            FieldType::Char => Argument::Text(value),
            FieldType::Number => as_number(&value),
            _ if value.is_empty() => Argument::Null,
            _ => Argument::Text(value),
        })
    }
}

/// A text such as 0042, which a number would spell otherwise, stays a text.
fn as_number(text: &str) -> Argument {
    match (text.parse::<i64>(), text.parse::<f64>()) {
        (Ok(number), _) if number.to_string() == text => Argument::Integer(number),
        (Err(_), Ok(number)) if FieldType::Number.takes(text) && text.contains('.') => {
            Argument::Real(number)
        }
        _ => Argument::Text(text.into()),
    }
}

fn is_quantity(sql: &str, parameter: &str) -> bool {
    let parameter = regex::escape(parameter);
    let after_operator = r"(<=?|[^<]>=?|[-+*/]|\bBETWEEN|\bBETWEEN\s+\S+\s+AND)\s*";
    let pattern = format!(r"{after_operator}{parameter}\b|{parameter}\s*(<[^>]|[>+*/-])");

    let mut builder = RegexBuilder::new(&pattern);
    let regex = builder.unicode(false).case_insensitive(true).build();
    regex.is_ok_and(|regex| regex.is_match(sql.as_bytes()))
}

/// A parameter names its prompt by number, as `:1`, or by name, as `:DEPT`.
fn bindings(parameters: &[String], prompts: &[String]) -> Result<Vec<usize>, String> {
    let mut bindings = Vec::new();
    for parameter in parameters {
        let name = &parameter[1..];
        let index = match name.parse::<usize>() {
            Ok(number) => number.checked_sub(1).filter(|at| *at < prompts.len()),
            Err(_) => prompts.iter().position(|it| it.eq_ignore_ascii_case(name)),
        };
        bindings.push(index.ok_or_else(|| {
            format!("the sql has {parameter}, and prompts has no name for it. Add one.")
        })?);
    }

    match (0..prompts.len()).find(|index| !bindings.contains(index)) {
        None => Ok(bindings),
        Some(index) => Err(format!(
            "the sql does not use the prompt {}. Write :{} where its value goes, or remove it.",
            prompts[index],
            index + 1
        )),
    }
}

fn columns(
    written: Vec<(String, Option<FieldType>)>,
    types: &IndexMap<String, FieldType>,
) -> Result<Vec<Column>, String> {
    let mut columns = Vec::new();
    let mut names = HashSet::new();
    for (number, (text, declared)) in (1..).zip(written) {
        let name = column_name(&text, number);
        if !names.insert(name.clone()) {
            return Err(format!(
                "two columns are named {name}. Give one another name with AS."
            ));
        }

        let mut column = Column {
            name,
            kind: declared,
        };
        let given = types.iter().find(|(name, _)| column.goes_by(name));
        column.kind = given.map(|(_, kind)| *kind).or(declared);
        columns.push(column);
    }
    Ok(columns)
}

/// An expression that has no name gets one as in PeopleSoft.
fn column_name(written: &str, number: usize) -> String {
    let unquoted = written.replace('"', "");
    let is_name = |c: char| c.is_alphanumeric() || "_. ".contains(c);
    let name = field_name(&unquoted);

    if unquoted.chars().all(is_name) && check_name(&name).is_ok() {
        return name;
    }
    format!("EXPR{number}_{number}")
}

fn check_typed_names(
    types: &IndexMap<String, FieldType>,
    prompts: &[String],
    columns: &[Column],
) -> Result<(), String> {
    let is_known = |name: &&String| {
        prompts.contains(name) || columns.iter().any(|column| column.goes_by(name))
    };
    let Some(name) = types.keys().find(|name| !is_known(name)) else {
        return Ok(());
    };

    let known = || {
        let columns = columns.iter().map(|column| column.name.as_str());
        prompts.iter().map(String::as_str).chain(columns)
    };
    let fix = did_you_mean(name, known()).unwrap_or_else(|| format!("It has {}.", list(known())));
    Err(format!("the query has no prompt or column {name}. {fix}"))
}

/// SQLite's complaint, with the near misses of a table or a column that it does not know.
fn explain(cause: &str, records: &Records) -> String {
    let tables: Vec<_> = records.all().map(|it| format!("PS_{}", it.name)).collect();
    let fix = if let Some(table) = cause.strip_prefix("no such table: ") {
        did_you_mean(table, tables.iter().map(String::as_str))
            .or_else(|| Some(format!("The tables are {}.", list(&tables))))
    } else if let Some(column) = cause.strip_prefix("no such column: ") {
        let fields = records.all().flat_map(|record| record.field_names());
        did_you_mean(column.rsplit('.').next().unwrap_or(column), fields)
    } else if cause.starts_with("no such function: ") {
        Some("The SQL is SQLite's: write ifnull for NVL, and date('now') for SYSDATE.".into())
    } else {
        None
    };

    let fix = fix.map(|fix| format!(" {fix}")).unwrap_or_default();
    format!("the sql cannot be run: {cause}.{fix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_beside_an_ordering_or_a_sum_is_a_quantity() {
        for sql in [
            "N > :1",
            "N<=:1",
            ":1 < N",
            "N between :2 and :1",
            "N = :1 + 1",
        ] {
            assert!(is_quantity(sql, ":1"), "{sql}");
        }
        for sql in [
            "N = :1",
            "N <> :1",
            ":1 <> ''",
            "N > :10",
            "A > 1 AND :1 = B",
        ] {
            assert!(!is_quantity(sql, ":1"), "{sql}");
        }
    }
}
