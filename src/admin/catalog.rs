//! The definitions, without their secrets.

use axum::extract::State;
use serde::Deserialize;
use serde_json::json;

use super::AdminState;
use super::http::{Answer, Parameters, answer};
use crate::catalog::{Endpoint, MessageOrigin, Route, RouteRequest, RoutingQuery, Target, today};
use crate::model::{ANONYMOUS, Mode};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Page {
    /// Part of a transaction's node, operation or external name, in any case.
    search: Option<String>,
    offset: Option<usize>,
    limit: Option<usize>,
}

/// A query may hold a key.
fn urls(endpoint: &Endpoint) -> Vec<String> {
    endpoint
        .urls
        .iter()
        .map(|url| {
            url.to_string()
                .split('?')
                .next()
                .unwrap_or_default()
                .to_owned()
        })
        .collect()
}

pub(super) async fn show(
    State(app): State<AdminState>,
    Parameters(page): Parameters<Page>,
) -> Answer {
    let setup = app.broker.snapshot();
    let (catalog, search) = (
        &setup.config.catalog,
        page.search.unwrap_or_default().to_lowercase(),
    );
    let definitions = catalog.definitions();
    let nodes = definitions.nodes.values().map(|node| {
        let authentication = [(node.password.is_some(), "password"), (!node.certificates.is_empty(), "certificate")];
        let targets = match &node.target {
            Some(Target::Http(endpoint)) => urls(endpoint),
            Some(Target::Folder(path)) => vec![path.display().to_string()],
            None => Vec::new(),
        };
        let authentication: Vec<_> = authentication.into_iter().filter_map(|(has, name)| has.then_some(name)).collect();
        json!({ "name": node.name, "kind": node.kind, "active": node.active, "authentication": authentication, "targets": targets })
    });
    let operations = definitions.operations.iter().map(|(name, operation)| {
        let rest = operation.rest.as_ref().map(|rest| json!({ "method": rest.method.as_str(), "templates": rest.templates.iter().map(|template| template.text()).collect::<Vec<_>>() }));
        let handlers: Vec<_> = operation.handlers.iter().map(|(name, endpoint)| json!({ "name": name, "targets": urls(endpoint) })).collect();
        json!({
            "name": name,
            "default_version": operation.default_version,
            "queue": catalog.queue_name(name),
            "service": catalog.service_name(name),
            "users": operation.users,
            "rest": rest,
            "handlers": handlers,
        })
    });
    let queues = catalog.queue_names().into_iter().map(|name| {
        let queue = catalog.queue(name);
        json!({ "name": name, "ordered": queue.ordered, "partition_by": queue.partition_by, "archive": queue.archive })
    });
    let names = |row: &'_ crate::model::Routing| {
        [&row.node, &row.operation]
            .into_iter()
            .chain(&row.external_name)
            .any(|name| name.to_lowercase().contains(&search))
    };
    let found: Vec<_> = definitions
        .transactions
        .iter()
        .filter(|row| names(row))
        .collect();
    answer(json!({
        "local_node": catalog.local_node(),
        "nodes": nodes.collect::<Vec<_>>(),
        "operations": operations.collect::<Vec<_>>(),
        "queues": queues.collect::<Vec<_>>(),
        "transactions": found.iter().skip(page.offset.unwrap_or(0)).take(page.limit.unwrap_or(usize::MAX)).collect::<Vec<_>>(),
        "total": found.len(),
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    node: Option<String>,
    operation: String,
    #[serde(rename = "type")]
    mode: Option<Mode>,
    version: Option<String>,
}

pub(super) async fn resolve(
    State(app): State<AdminState>,
    Parameters(question): Parameters<Question>,
) -> Answer {
    let setup = app.broker.snapshot();
    let (catalog, node) = (
        &setup.config.catalog,
        question.node.as_deref().unwrap_or(ANONYMOUS),
    );
    let ask = RoutingQuery {
        node,
        name: &question.operation,
        mode: question.mode,
        version: question.version.as_deref(),
        method: None,
        today: today(),
    };
    let resolved = crate::broker::known_node(catalog, node).and_then(|_| catalog.resolve(ask));
    let route = resolved.as_ref().ok().and_then(|inbound| {
        let request = RouteRequest {
            inbound: inbound.clone(),
            sender: node,
            ib_info: &Default::default(),
            origin: MessageOrigin::Sender,
            is_stubbed: false,
            today: today(),
        };
        catalog.route(request).ok()
    });
    answer(json!({
        "transaction": resolved.as_ref().ok(),
        "targets": route.iter().flat_map(Route::nodes).collect::<Vec<_>>(),
        "candidates": catalog.candidates_of_name(ask),
        "reason": resolved.as_ref().err().map(|refusal| refusal.reason),
        "explanation": resolved.as_ref().err().map(|refusal| refusal.full_explanation()),
    }))
}
