//! `[[query]]`, `[[component]]` and `[[process]]`, and the operations that they bring.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::name::UniqueEntries;
use super::records::records;
use crate::application::{
    Application, Component, ComponentSpec, Process, Publication, Query, RunStatus, message_name,
};
use crate::body::rowset::{FieldType, check_name};
use crate::catalog::{Catalog, Definitions, Named};
use crate::config::Limits;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, ComponentTable, File, ProcessTable, QueryTable, RecordTable};
use crate::config::sheet::evident_type;
use crate::model::{RoutingType, did_you_mean, list};
use crate::records::{Record, Records, field_name};

const DEFAULT_DURATION: Duration = Duration::from_secs(1);
/// How many rows show what a field with no type holds.
const SAMPLE_ROWS: usize = 1000;

/// `None` if the records have mistakes, since all else builds on them.
pub(super) fn application(
    file: &File,
    limits: &Limits,
    definitions: &mut Definitions,
    report: &mut Diagnostics,
) -> Option<Application> {
    let records = records(&file.record, Limits::bytes(limits.records), report)?;
    let mut application = Application::new(records, definitions);

    if let Some(first) = file.query.first() {
        let queries = queries(file, &application.records, report);
        let added = application.add_queries(queries, definitions);
        report.ok(first.name.span(), added);
    }
    if !file.component.is_empty() {
        add_components(&file.component, &mut application, definitions, report);
    }
    if let Some(first) = file.process.first() {
        let added = application.add_processes(processes(&file.process, report), definitions);
        report.ok(first.name.span(), added);
    }
    Some(application)
}

fn queries(file: &File, records: &Records, report: &mut Diagnostics) -> Named<Query> {
    let mut queries = UniqueEntries::new("query");
    for table in &file.query {
        let place = table.sql.as_ref().or(table.record.as_ref());
        if let Some(query) = report.ok(place.unwrap_or(&table.name).span(), query(table, records)) {
            warn_of_text_order(&query, &table.name, &file.record, records, report);
            let query = query.with_description(&table.description);
            queries.add(&table.name, query, report);
        }
    }
    queries.finish()
}

fn query(table: &QueryTable, records: &Records) -> Result<Query, String> {
    let (name, prompts) = (table.name.trim(), table.prompts.as_deref());
    match (&table.sql, &table.record) {
        (Some(sql), None) => {
            let types = table.types.iter();
            let types = types.map(|(name, kind)| (name.clone(), (*kind).into()));
            let prompts = prompts.unwrap_or_default();
            Query::of_sql(name, records, sql, prompts, &types.collect())
        }
        (None, Some(_)) if !table.types.is_empty() => {
            Err("a query of a record has that record's types. Move them there.".into())
        }
        (None, Some(record)) => Query::of_record(name, records.get(record)?.clone(), prompts),
        _ => Err("a query needs either an sql or a record.".into()),
    }
}

/// As text, 9 comes after 10, and 3/5/2019 after 1/2/2020.
fn warn_of_text_order(
    query: &Query,
    name: &At<String>,
    tables: &[RecordTable],
    records: &Records,
    report: &mut Diagnostics,
) {
    let mut seen = HashSet::new();
    for (record, index) in query.ordered_fields(records) {
        if !seen.insert((&record.name, index)) || !is_text_by_default(record, index, tables) {
            continue;
        }
        let values = records
            .sample(record, index, SAMPLE_ROWS)
            .unwrap_or_default();
        let Some(kind) = evident_type(&Vec::from_iter(values.iter().map(String::as_str))) else {
            continue;
        };

        let (record, field) = (&record.name, &record.fields[index].name);
        let kind = kind.word().to_lowercase();
        let message = format!(
            "{name} compares {record}.{field} as text, though it holds {kind}s, and so may give \
             the wrong rows. Give that [[record]] types = {{ \"{field}\" = \"{kind}\" }}, or \
             guess = true."
        );
        report.warn(name.span(), message);
    }
}

fn is_text_by_default(record: &Record, field: usize, tables: &[RecordTable]) -> bool {
    let is_field = |name: &String| record.find(&field_name(name)) == Some(field);
    let table = tables.iter().find(|it| field_name(&it.name) == record.name);
    record.fields[field].kind == FieldType::Char
        && table.is_some_and(|table| !table.guess && !table.types.keys().any(is_field))
}

fn add_components(
    tables: &[ComponentTable],
    application: &mut Application,
    definitions: &mut Definitions,
    report: &mut Diagnostics,
) {
    // As the config wrote it, without what the components bring.
    let written = Catalog::new(definitions.clone());
    let mut names = UniqueEntries::new("component");

    for table in tables {
        names.add(&table.name, (), report);
        let spec = component_spec(table, &application.records, &written, report);
        let component = spec.map(|spec| Component::new(spec, written.definitions()));
        let Some(component) = component.and_then(|it| report.ok(table.name.span(), it)) else {
            continue;
        };

        if !component.unbacked_names().is_empty() {
            let message = format!(
                "the WSDL of {} has {}, for which {} has no field and no child record. Replies \
                 leave them out or empty, and saves drop them.",
                table.name,
                list(component.unbacked_names()),
                table.record
            );
            report.warn(table.record.span(), message);
        }
        let added = application.add_component(component, definitions);
        report.ok(table.name.span(), added);
    }
}

fn component_spec(
    table: &ComponentTable,
    records: &Records,
    catalog: &Catalog,
    report: &mut Diagnostics,
) -> Option<ComponentSpec> {
    let name = table.name.trim();
    report.ok(table.name.span(), check_name(name))?;
    let record = report.ok(table.record.span(), records.get(&table.record))?;

    let publication = table.publish.as_ref();
    let publication = publication.and_then(|it| report.ok(it.span(), publication_by(it, catalog)));
    Some(ComponentSpec {
        name: name.into(),
        record: record.clone(),
        find: (table.find.as_ref()).map(|names| find_fields(names, record, report)),
        publication,
    })
}

fn find_fields(names: &[At<String>], record: &Record, report: &mut Diagnostics) -> Vec<usize> {
    if names.iter().any(|name| name.as_str() == "*") {
        return (0..record.fields.len()).collect();
    }

    let index = |name: &At<String>| report.ok(name.span(), record.position(&field_name(name)));
    names.iter().filter_map(index).collect()
}

fn publication_by(operation: &str, catalog: &Catalog) -> Result<Publication, String> {
    let routings = catalog.definitions().transactions.iter();
    let outbound = routings.filter(|routing| routing.kind == RoutingType::OutboundAsync);
    if !outbound.clone().any(|it| it.name().is_named_by(operation)) {
        let known: Vec<_> = outbound.map(|routing| routing.versioned_name()).collect();
        let fix = did_you_mean(operation, known.iter().map(String::as_str))
            .unwrap_or_else(|| "Add one for each subscriber.".into());
        return Err(format!("{operation} has no transaction of type OA. {fix}"));
    }

    Ok(Publication {
        operation: operation.into(),
        message: message_name(catalog, operation)?,
    })
}

fn processes(tables: &[ProcessTable], report: &mut Diagnostics) -> Named<Arc<Process>> {
    let mut processes = UniqueEntries::new("process");
    for table in tables {
        if let Some(ends) = table.ends.as_ref().filter(|ends| !ends.is_end()) {
            let all = list(RunStatus::ALL.iter().filter(|status| status.is_end()));
            report.error(ends.span(), format!("a run ends as one of {all}."));
        }

        let process = Process {
            name: table.name.trim().into(),
            duration: table.duration.map_or(DEFAULT_DURATION, |it| it.0),
            ends: table.ends.as_deref().copied().unwrap_or(RunStatus::Success),
        };
        processes.add(&table.name, Arc::new(process), report);
    }
    processes.finish()
}
