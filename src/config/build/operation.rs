//! `[[operation]]` and the tables inside it.

use std::cmp::Reverse;
use std::sync::Arc;

use http::StatusCode;

use super::endpoint::endpoint;
use super::name::{UniqueEntries, name, optional_name};
use crate::body::rowset::Definition;
use crate::body::schema::Schema;
use crate::catalog::{Endpoint, Messages, Named, Operation, Rest, UriTemplate};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, File, OperationTable, RestTable, SchemaTable, VersionTable};
use crate::config::schemas::Library;
use crate::model::{did_you_mean, rest_method};

pub(super) fn operations(
    file: &File,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Named<Arc<Operation>> {
    let mut operations = UniqueEntries::new("operation");
    for table in &file.operation {
        let operation = operation(table, file, library, report);
        operations.add(&table.name, Arc::new(operation), report);
    }
    operations.finish()
}

fn operation(
    table: &OperationTable,
    file: &File,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Operation {
    let users = table.users.as_ref().map(|given| users(given, file, report));
    let rest = match &table.rest {
        Some(given) => report.ok(given.span(), rest(given)),
        None => None,
    };

    Operation {
        built_in: None,
        default_version: optional_name(&table.default_version, report),
        queue: optional_name(&table.queue, report),
        service: optional_name(&table.service, report),
        users,
        rest,
        search_by: search_fields(&table.search_by, report),
        handlers: handlers(table, report),
        async_reply: table.async_reply,
        versions: versions(table, library, report),
    }
}

/// The names of those who may call an operation, each of whom must be a `[[user]]`.
fn users(given: &[At<String>], file: &File, report: &mut Diagnostics) -> Vec<String> {
    let known = || file.user.iter().map(|user| user.name.trim());

    let mut users = Vec::new();
    for user in given {
        if !known().any(|known| known == user.trim()) {
            let fix = did_you_mean(user, known())
                .unwrap_or_else(|| "Add a [[user]] of that name.".into());
            report.error(user.span(), format!("there is no user {user}. {fix}"));
        }
        users.push(name(user, report));
    }
    users
}

fn search_fields(given: &[At<String>], report: &mut Diagnostics) -> Vec<String> {
    for field in given {
        if field.trim().is_empty() || field.contains(['/', '<', '[']) {
            let message =
                "search_by takes plain names such as \"EMPLID\", and finds them at any depth.";
            report.error(field.span(), message);
        } else if field.trim().to_lowercase().ends_with("password") {
            let message = "search_by would copy this password into a table. Leave it out.";
            report.error(field.span(), message);
        }
    }
    given.iter().map(|field| field.trim().into()).collect()
}

fn handlers(operation: &OperationTable, report: &mut Diagnostics) -> Named<Arc<Endpoint>> {
    let mut handlers = UniqueEntries::new("handler");
    for table in &operation.handler {
        if table.url.is_none() {
            report.error(
                table.name.span(),
                "a handler needs a url. For a canned answer, write a [[stub]].",
            );
        }
        let endpoint = endpoint(table.endpoint(), report);
        handlers.add(&table.name, Arc::new(endpoint), report);
    }
    handlers.finish()
}

fn rest(table: &RestTable) -> Result<Rest, String> {
    let method = rest_method(&table.method)
        .ok_or("method is one of GET, POST, PUT, PATCH, DELETE and HEAD.")?;
    let templates = uri_templates(&table.templates)?;
    let status = StatusCode::from_u16(table.status.unwrap_or(200))
        .ok()
        .filter(|status| status.is_success() || status.is_redirection())
        .ok_or("status is an HTTP status from 200 to 399.")?;

    Ok(Rest {
        method,
        templates,
        status,
        gzip: table.gzip,
    })
}

/// The most specific comes first, which is how refusals and the OpenAPI document list them.
fn uri_templates(texts: &[String]) -> Result<Vec<UriTemplate>, String> {
    if texts.is_empty() {
        return Ok(vec![UriTemplate::parse("")?]);
    }

    let mut templates = Vec::new();
    for text in texts {
        templates.push(UriTemplate::parse(text)?);
    }
    templates.sort_by_key(|template| Reverse(template.fixed_length()));
    Ok(templates)
}

fn versions(
    operation: &OperationTable,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Named<Messages> {
    let mut versions = UniqueEntries::new("version");
    for table in &operation.version {
        let messages = Messages {
            request: schema(table.request.as_ref(), library, report),
            response: schema(table.response.as_ref(), library, report),
            rowset: rowset(table, &operation.name, report),
            is_described_only: false,
        };
        versions.add(&table.name, messages, report);
    }
    versions.finish()
}

fn schema(
    table: Option<&SchemaTable>,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Option<Schema> {
    let table = table?;
    let loaded = library.load(&table.schema, report)?;
    let element = loaded.element(table.element.as_deref());
    report.ok(table.schema.span(), element)
}

fn rowset(table: &VersionTable, operation: &str, report: &mut Diagnostics) -> Option<Definition> {
    let definition = Definition {
        records: table.rowset.clone()?,
        message: table.message.as_deref().unwrap_or(operation).into(),
    };

    if let Err(message) = definition.check_names() {
        report.error(table.name.span(), message);
    }
    if table.request.is_some() {
        report.error(
            table.name.span(),
            "a version has a request schema or a rowset, but not both.",
        );
    }
    Some(definition)
}
