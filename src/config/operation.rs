//! `[[operation]]` and the tables inside it.

use http::{Method, StatusCode};

use super::build::{name, named};
use super::endpoint::endpoint;
use super::file::{File, OperationTable, RestTable, SchemaTable, VersionTable};
use super::problem::Diagnostics;
use super::schemas::Library;
use crate::body::rowset::Definition;
use crate::catalog::{Messages, Operation, Rest, UriTemplate};
use crate::model::did_you_mean;

pub(super) fn build(
    table: &OperationTable,
    file: &File,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Operation {
    let known_users = || file.user.iter().map(|user| user.name.trim());
    for user in table
        .users
        .iter()
        .flatten()
        .filter(|user| !known_users().any(|known| known == user.trim()))
    {
        let fix = did_you_mean(user, known_users())
            .unwrap_or_else(|| "Add a [[user]] of that name.".into());
        report.error(user.span(), format!("there is no user {}. {fix}", **user));
    }
    let handlers = named(
        "handler",
        &table.handler,
        |handler| &handler.name,
        report,
        |handler, report| {
            if handler.url.is_none() {
                report.error(
                    handler.name.span(),
                    "a handler needs a url. For a canned answer, write a [[stub]].",
                );
            }
            Some(endpoint(handler.endpoint(), report).into())
        },
    );
    let versions = named(
        "version",
        &table.version,
        |version| &version.name,
        report,
        |version, report| Some(messages(version, &table.name, library, report)),
    );
    Operation {
        default_version: table
            .default_version
            .as_ref()
            .map(|given| name(given, report)),
        queue: table.queue.as_ref().map(|given| name(given, report)),
        service: table.service.as_ref().map(|given| name(given, report)),
        users: table
            .users
            .as_ref()
            .map(|users| users.iter().map(|user| name(user, report)).collect()),
        rest: table
            .rest
            .as_ref()
            .and_then(|table| report.take(table.span(), rest(table))),
        handlers,
        async_reply: table.async_reply,
        versions,
    }
}

fn rest(table: &RestTable) -> Result<Rest, String> {
    let methods = [
        Method::GET,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::HEAD,
    ];
    let method = methods
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(table.method.trim()));
    let method = method.ok_or("method is one of GET, POST, PUT, PATCH, DELETE and HEAD.")?;
    let status = StatusCode::from_u16(table.status.unwrap_or(200))
        .ok()
        .filter(|status| (200..400).contains(&status.as_u16()));
    let texts = table
        .templates
        .iter()
        .map(String::as_str)
        .chain(table.templates.is_empty().then_some(""));
    let mut templates = texts
        .map(UriTemplate::parse)
        .collect::<Result<Vec<_>, _>>()?;
    templates.sort_by_key(|template| std::cmp::Reverse(template.fixed_length()));
    Ok(Rest {
        method,
        templates,
        status: status.ok_or("status is an HTTP status from 200 to 399.")?,
        gzip: table.gzip,
    })
}

fn messages(
    table: &VersionTable,
    operation: &str,
    library: &mut Library,
    report: &mut Diagnostics,
) -> Messages {
    let mut schema = |table: &Option<SchemaTable>| {
        let table = table.as_ref()?;
        let set = library.load(&table.schema, report)?.schemas;
        report.take(table.schema.span(), set.element(table.element.as_deref()))
    };
    let (request, response) = (schema(&table.request), schema(&table.response));
    let rowset = table.rowset.clone().map(|records| Definition {
        message: table.message.clone().unwrap_or(operation.into()),
        records,
    });
    if let Some(Err(problem)) = rowset.as_ref().map(Definition::check_names) {
        report.error(table.name.span(), problem);
    }
    if table.request.is_some() && rowset.is_some() {
        report.error(
            table.name.span(),
            "a version has a request schema or a rowset, but not both.",
        );
    }
    Messages {
        request,
        response,
        rowset,
    }
}
