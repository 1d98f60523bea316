//! A query as the config defines it, and running one.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::request::QueryRequest;
use super::result::{Collector, Column, QueryResult};
use super::statement::Statement;
use crate::application::{failure, unknown};
use crate::body::rowset::FieldType;
use crate::model::{MemoryReservation, Refusal};
use crate::records::{Cell, Comparison, Filter, Record, Records, Selection, Tables, field_name};

/// A named question about the records.
pub struct Query {
    pub(super) name: String,
    pub(super) description: String,
    source: Source,
}

enum Source {
    /// All columns in key order, with the conditions that its prompts may set.
    Record(Arc<Record>, IndexMap<String, Condition>),
    Sql(Statement),
}

/// What the value of a prompt on a record is compared with.
struct Condition {
    field: usize,
    comparison: Comparison,
}

impl Query {
    /// Each prompt is `FIELD`, `FIELD >=` or `FIELD >= NAME`. By default every field is one.
    pub fn of_record(
        name: &str,
        record: Arc<Record>,
        prompts: Option<&[String]>,
    ) -> Result<Self, String> {
        let all_fields = 0..record.fields.len();
        let all_fields: Vec<_> = all_fields.map(|it| record.plain_name(it).into()).collect();
        let mut conditions = IndexMap::new();
        for prompt in prompts.unwrap_or(&all_fields) {
            let (name, condition) = Condition::parse(prompt, &record)?;
            if conditions.insert(name.clone(), condition).is_some() {
                return Err(format!(
                    "two prompts are named {name}. Give one a name of its own, as in \
                     \"{name} >= FROM\"."
                ));
            }
        }
        Ok(Self::new(name, Source::Record(record, conditions)))
    }

    /// `types` has those of prompts, and of columns that are expressions.
    pub fn of_sql(
        name: &str,
        records: &Records,
        sql: &str,
        prompts: &[String],
        types: &IndexMap<String, FieldType>,
    ) -> Result<Self, String> {
        let statement = Statement::new(records, sql, prompts, types)?;
        Ok(Self::new(name, Source::Sql(statement)))
    }

    pub fn with_description(self, description: &str) -> Self {
        Self {
            description: description.into(),
            ..self
        }
    }

    /// The fields that a prompt is compared with by `<`, `>` or the like.
    pub fn ordered_fields<'a>(&'a self, records: &'a Records) -> Vec<(&'a Record, usize)> {
        match &self.source {
            Source::Record(record, conditions) => {
                let ordered = conditions.values().filter(|it| it.comparison.is_by_order());
                ordered.map(|it| (&**record, it.field)).collect()
            }
            Source::Sql(statement) => (records.all())
                .flat_map(|record| (0..record.fields.len()).map(move |index| (&**record, index)))
                .filter(|(record, index)| statement.orders_by(record, &record.fields[*index].name))
                .collect(),
        }
    }

    pub(super) fn run(
        &self,
        tables: &Tables,
        request: &QueryRequest,
        memory: &mut MemoryReservation,
    ) -> Result<QueryResult, Refusal> {
        let values = self.prompt_values(request)?;
        let limit = request.max_rows()?;
        let mut result = Collector::new(&self.name, self.columns(), &request.fields, memory)?;

        match &self.source {
            Source::Record(record, conditions) => {
                let selection = Selection {
                    filters: filters(record, conditions, &values)?,
                    offset: 0,
                    limit,
                };
                tables.select(record, &selection, |row| result.add(cells(record, row)))?;
            }
            Source::Sql(statement) => {
                let (sql, arguments) = statement.prepare(&self.name, &values)?;
                let max_rows = limit.unwrap_or(usize::MAX);
                tables.query(&sql, &arguments, max_rows, |row| result.add(row))?;
            }
        }
        Ok(result.finish())
    }

    fn new(name: &str, source: Source) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            source,
        }
    }

    fn columns(&self) -> Vec<Column> {
        match &self.source {
            Source::Record(record, _) => record.fields.iter().map(Column::of_field).collect(),
            Source::Sql(statement) => statement.columns.clone(),
        }
    }

    fn prompt_values(&self, request: &QueryRequest) -> Result<HashMap<String, String>, Refusal> {
        let known: Vec<_> = match &self.source {
            Source::Record(_, conditions) => conditions.keys().map(String::as_str).collect(),
            Source::Sql(statement) => statement.prompt_names().collect(),
        };

        let mut values = HashMap::new();
        for (name, value) in request.prompts() {
            if !known.contains(&name.as_str()) {
                let owner = format!("The query {}", self.name);
                return Err(unknown(&owner, "prompt", &name, known.iter().copied()));
            }
            if values.insert(name.clone(), value).is_some() {
                return Err(failure(format!("The prompt {name} is given twice.")));
            }
        }
        Ok(values)
    }
}

impl Condition {
    /// Returns the prompt's name too.
    fn parse(text: &str, record: &Record) -> Result<(String, Self), String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let comparison = words
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at, word.parse::<Comparison>().ok()?)));
        let (at, comparison) = comparison.unwrap_or((words.len(), Comparison::Equal));

        let field = record.position(&field_name(&words[..at].join(" ")))?;
        let name = match words.get(at + 1..) {
            None | Some([]) => record.plain_name(field).into(),
            Some(name) => name.join(" "),
        };
        Ok((name, Self { field, comparison }))
    }
}

/// An empty value does not filter.
fn filters(
    record: &Record,
    conditions: &IndexMap<String, Condition>,
    values: &HashMap<String, String>,
) -> Result<Vec<Filter>, Refusal> {
    let mut filters = Vec::new();
    for (name, &Condition { field, comparison }) in conditions {
        let Some(text) = values.get(name).filter(|text| !text.trim().is_empty()) else {
            continue;
        };

        let value = match comparison {
            Comparison::Like => Ok(text.clone()),
            _ => record.fields[field].read(text),
        };
        filters.push(Filter {
            field,
            comparison,
            value: value.map_err(|cause| failure(format!("In the prompt {name}, {cause}.")))?,
        });
    }
    Ok(filters)
}

fn cells(record: &Record, row: Vec<String>) -> Vec<Cell> {
    let cells = record.fields.iter().zip(row);
    cells
        .map(|(field, value)| match field.kind {
            FieldType::Number => Cell::Number(value),
            _ => Cell::Text(value),
        })
        .collect()
}
