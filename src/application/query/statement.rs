//! A query's own SQL, with its prompts and the names of its columns.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::result::Column;
use super::text::{Parameter, Reading, SqlText};
use crate::application::failure;
use crate::body::rowset::{FieldType, check_name};
use crate::model::{Refusal, did_you_mean, list};
use crate::records::{Field, Record, Records, field_name};

/// A SELECT that has passed its checks.
pub(super) struct Statement {
    pub columns: Vec<Column>,
    text: SqlText,
    prompts: Vec<Prompt>,
    /// The statement's parameters in the order of their binding, each with its index into `prompts`.
    bindings: IndexMap<String, usize>,
    /// The names of the records' fields, each with its type unless it has several.
    field_types: HashMap<String, Option<FieldType>>,
}

struct Prompt {
    name: String,
    /// As the config gives it, or else that of a field with which it is compared.
    kind: Option<FieldType>,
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
        let columns = columns(signature.columns, types)?;
        check_typed_names(types, names, &columns)?;

        let mut statement = Self {
            columns,
            text: SqlText::parse(sql),
            prompts: Vec::new(),
            bindings: signature.parameters.into_iter().zip(bindings).collect(),
            field_types: field_types(records),
        };
        for (index, name) in names.iter().enumerate() {
            let kind = types.get(name).copied().or(statement.evident_type(index));
            let name = name.clone();
            statement.prompts.push(Prompt { name, kind });
        }
        Ok(statement)
    }

    pub fn prompt_names(&self) -> impl Iterator<Item = &str> {
        self.prompts.iter().map(|prompt| prompt.name.as_str())
    }

    /// Whether a prompt is compared by order with a column of this name, in a statement that reads
    /// this record.
    pub fn orders_by(&self, record: &Record, field: &str) -> bool {
        let mut parameters = self.text.parameters.iter();
        parameters.any(|it| it.is_by_order && it.column.as_deref() == Some(field))
            && self.text.names_table(&format!("PS_{}", record.name))
    }

    /// The SQL for one run, and the values to bind.
    pub fn prepare(
        &self,
        query: &str,
        given: &HashMap<String, String>,
    ) -> Result<(String, Vec<String>), Refusal> {
        let mut values = Vec::new();
        for prompt in &self.prompts {
            let name = &prompt.name;
            let Some(text) = given.get(name) else {
                let explanation = format!("The query {query} needs the prompt {name}.");
                let hint = format!("Its prompts are {}.", list(self.prompt_names()));
                return Err(failure(explanation).with_hint(hint));
            };
            let value = prompt.read(text);
            values.push(value.map_err(|cause| failure(format!("In the prompt {name}, {cause}.")))?);
        }

        let sql = self.text.rewritten(|parameter| {
            let index = self.bindings.get(&parameter.name).copied();
            match index {
                _ if self.field_beside(parameter).is_some() => Reading::Field,
                Some(index) if self.prompts[index].is_number(&values[index]) => Reading::Number,
                _ => Reading::Text,
            }
        });
        let arguments = self.bindings.values().map(|index| values[*index].clone());
        Ok((sql, arguments.collect()))
    }

    fn field_beside(&self, parameter: &Parameter) -> Option<Option<FieldType>> {
        self.field_types.get(parameter.column.as_ref()?).copied()
    }

    fn evident_type(&self, prompt: usize) -> Option<FieldType> {
        let parameters = self.text.parameters.iter();
        let mut own = parameters.filter(|it| self.bindings.get(&it.name) == Some(&prompt));
        own.find_map(|parameter| self.field_beside(parameter)?)
    }
}

impl Prompt {
    /// An empty value stays empty whatever its type, so that the SQL can ask whether it is.
    fn read(&self, text: &str) -> Result<String, String> {
        match self.kind {
            None | Some(FieldType::Char) => Ok(text.into()),
            Some(_) if text.trim().is_empty() => Ok(String::new()),
            Some(kind) => {
                let name = self.name.clone();
                Field { name, kind }.read(text)
            }
        }
    }

    /// A code such as 0042, which a number would spell otherwise, is not one.
    fn is_number(&self, value: &str) -> bool {
        let is_code = matches!(value.as_bytes(), [] | [b'+', ..] | [b'0', b'0'..=b'9', ..]);
        let may_be = matches!(self.kind, None | Some(FieldType::Number));
        may_be && !is_code && FieldType::Number.takes(value)
    }
}

fn field_types(records: &Records) -> HashMap<String, Option<FieldType>> {
    let mut types = HashMap::new();
    for field in records.all().flat_map(|record| &record.fields) {
        let kind = types.entry(field.name.clone()).or_insert(Some(field.kind));
        kind.take_if(|kind| *kind != field.kind);
    }
    types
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
    } else if cause.starts_with("no such function: ") || cause.to_uppercase().ends_with("SYSDATE") {
        Some("The SQL is SQLite's: write ifnull for NVL, and date('now') for SYSDATE.".into())
    } else if let Some(column) = cause.strip_prefix("no such column: ") {
        let fields = records.all().flat_map(|record| record.field_names());
        did_you_mean(column.rsplit('.').next().unwrap_or(column), fields)
    } else {
        None
    };

    let fix = fix.map(|fix| format!(" {fix}")).unwrap_or_default();
    format!("the sql cannot be run: {cause}.{fix}")
}
