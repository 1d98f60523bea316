//! Query Access Service.

mod definition;
mod polling;
mod request;
mod result;
mod statement;
mod text;
mod write;

pub use definition::Query;
use http::{Method, StatusCode};
pub(super) use polling::PolledResults;
use request::{Format, QueryRequest};
use serde_json::json;

use super::offer::Offer;
use super::request::{Element, whole_number};
use super::{Call, Instance, Service, unknown, xml_reply};
use crate::body::Payload;
use crate::catalog::{Rest, UriTemplate};
use crate::model::{ErrorForm, MemoryReservation, Refusal};
use result::QueryResult;

const EXECUTE_BY_URL: &str = "ExecuteQuery";
const EXECUTE_TEMPLATE: &str = "{owner}/{query}/{type}/{format}{?isconnectedquery,maxrows,\
                                prompt_uniquepromptname,prompt_fieldvalue,filterfields,json_resp}";
const LIST_TEMPLATES: [&str; 2] = [
    "{owner}/{resource}{?search,maxrows}",
    "{owner}{?search,maxrows}",
];

/// The ways to call the service.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    ExecuteByUrl,
    ExecuteByBody,
    StartPolling,
    GetResults,
    List,
}

pub(super) fn offers() -> Result<Vec<Offer>, String> {
    let rest = |operation, name, method, templates: &[&str]| {
        let templates = templates.iter().map(|text| UriTemplate::parse(text));
        let rest = Rest {
            method,
            templates: templates.collect::<Result<_, _>>()?,
            status: StatusCode::OK,
            gzip: false,
        };
        Ok::<_, String>(Offer {
            rest: Some(rest),
            ..Offer::new(Service::Query(operation), name, "v1")
        })
    };
    let soap = |operation, name, version| Offer {
        wsdl: Some("QAS_QRY_SERVICE".into()),
        ..Offer::new(Service::Query(operation), name, version)
    };

    Ok(vec![
        rest(
            Operation::ExecuteByUrl,
            EXECUTE_BY_URL,
            Method::GET,
            &[EXECUTE_TEMPLATE],
        )?,
        rest(
            Operation::ExecuteByBody,
            "ExecuteAdhocQuery",
            Method::POST,
            &["{resource}", ""],
        )?,
        rest(Operation::List, "ListQuery", Method::GET, &LIST_TEMPLATES)?,
        soap(
            Operation::ExecuteByBody,
            "QAS_EXECUTEQRYSYNC_OPER",
            "VERSION_1",
        ),
        soap(
            Operation::StartPolling,
            "QAS_EXECUTEQRYSYNCPOLL_OPER",
            "VERSION_1",
        ),
        soap(
            Operation::GetResults,
            "QAS_GETQUERYRESULTS_OPER",
            "VERSION_2",
        ),
    ])
}

/// Whether `operation` runs a query by its URL, and has no parameter of this name.
pub fn query_ignores(operation: &str, parameter: &str) -> bool {
    let (_, names) = EXECUTE_TEMPLATE.split_once('?').unwrap_or_default();
    let mut names = names.split([',', '}']);
    operation == EXECUTE_BY_URL && !names.any(|name| name.eq_ignore_ascii_case(parameter))
}

impl Operation {
    pub(super) fn answer(self, instance: &Instance, call: &mut Call) -> Result<Payload, Refusal> {
        match self {
            Self::ExecuteByUrl => {
                let request = QueryRequest::of_url(call.context);
                execute(instance, &request, &mut call.memory)
            }
            Self::ExecuteByBody => {
                let document = call.document("QAS_EXEQRY_SYNC_REQ_MSG")?;
                let request = QueryRequest::of_body(Element::root(&document));
                execute(instance, &request, &mut call.memory)
            }
            Self::StartPolling => polling::start(instance, call),
            Self::GetResults => polling::block(instance, call),
            Self::List => list(instance, call),
        }
    }
}

fn execute(
    instance: &Instance,
    request: &QueryRequest,
    memory: &mut MemoryReservation,
) -> Result<Payload, Refusal> {
    let format = request.format()?;
    let result = run(instance, request, memory);

    let Format::Xml(layout) = format else {
        let json = result.map_err(with_json_form)?.to_json();
        return Ok(Payload::from_text(json, Some("application/json".into())));
    };
    let result = result?;
    let rows = result.to_xml(layout, 0..result.rows.len());
    Ok(xml_reply(&write::results_message("VERSION_1", &rows)))
}

fn run(
    instance: &Instance,
    request: &QueryRequest,
    memory: &mut MemoryReservation,
) -> Result<QueryResult, Refusal> {
    request.check()?;

    let queries = &instance.application.queries;
    let Some(query) = queries.get(&request.query) else {
        let known = queries.keys().map(String::as_str);
        return Err(unknown("This gateway", "query", &request.query, known));
    };
    instance
        .rows
        .read(|tables| query.run(tables, request, memory))
}

fn with_json_form(refusal: Refusal) -> Refusal {
    let body = json!({ "status": "fail", "data": refusal.text() });
    refusal.with_form(ErrorForm::Json(body.to_string()))
}

/// Every query is public, and is listed for either owner.
fn list(instance: &Instance, call: &Call) -> Result<Payload, Refusal> {
    let parameter = |name| request::parameters(call.context, name).next();
    let prefix = parameter("search").unwrap_or_default().to_uppercase();
    let max_rows = match whole_number("maxrows", parameter("maxrows").unwrap_or_default())? {
        0 => usize::MAX,
        count => count,
    };

    let mut queries: Vec<_> = instance.application.queries.values().collect();
    queries.retain(|query| query.name.to_uppercase().starts_with(&prefix));
    queries.sort_by_key(|query| &query.name);

    let items = queries.into_iter().take(max_rows).map(|query| {
        vec![
            ("QueryName", query.name.as_str()),
            ("Description", &query.description),
            ("OwnerType", "PUBLIC"),
        ]
    });
    Ok(xml_reply(&write::small_message(
        "QAS_LISTQUERY_RESP",
        items,
    )))
}
