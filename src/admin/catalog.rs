//! The definitions, without their secrets.

use axum::Json;
use axum::extract::State;

use super::extract::Parameters;
use super::{AdminState, api};
use crate::broker::known_node;
use crate::catalog::{
    Candidate, Catalog, Endpoint, MessageOrigin, Node, Operation, RouteRequest, RoutingQuery,
    Target, today,
};
use crate::model::{ANONYMOUS, IbInfo, Reason, Routing};

pub(super) async fn show(
    State(state): State<AdminState>,
    Parameters(query): Parameters<api::CatalogQuery>,
) -> Json<api::Catalog> {
    let catalog = &state.broker.catalog();
    let definitions = catalog.definitions();

    let search = query.search.unwrap_or_default().to_lowercase();
    let mut found: Vec<&Routing> = definitions.transactions.iter().map(|one| &**one).collect();
    found.retain(|routing| has_in_a_name(routing, &search));
    match query.sort {
        Some(api::TransactionOrder::Node) => found.sort_by_key(|it| &it.node),
        Some(api::TransactionOrder::Operation) => {
            found.sort_by_key(|it| (&it.operation, &it.version))
        }
        Some(api::TransactionOrder::Type) => found.sort_by_key(|it| it.kind.word()),
        None => {}
    }
    if query.descending {
        found.reverse();
    }
    let page = found
        .iter()
        .skip(query.offset.unwrap_or(0))
        .take(query.limit.unwrap_or(usize::MAX));

    let operations = definitions.operations.iter();
    let queue_names = catalog.queue_names().into_iter();
    Json(api::Catalog {
        local_node: catalog.local_node().into(),
        nodes: definitions
            .nodes
            .values()
            .map(|node| describe_node(node))
            .collect(),
        operations: operations
            .map(|(name, operation)| describe_operation(catalog, name, operation))
            .collect(),
        queues: queue_names
            .map(|name| describe_queue(catalog, name))
            .collect(),
        transactions: page.map(|routing| Routing::clone(routing)).collect(),
        total: found.len(),
    })
}

pub(super) async fn resolve(
    State(state): State<AdminState>,
    Parameters(asked): Parameters<api::ResolveQuery>,
) -> Json<api::Resolution> {
    let catalog = &state.broker.catalog();
    let sender = asked.node.as_deref().unwrap_or(ANONYMOUS);
    let query = RoutingQuery {
        node: sender,
        name: &asked.operation,
        mode: asked.mode,
        version: asked.version.as_deref(),
        method: None,
        today: today(),
    };

    let mut resolution = api::Resolution {
        transaction: None,
        targets: Vec::new(),
        candidates: catalog.candidates_of_name(query),
        reason: None,
        explanation: None,
    };
    let routed = known_node(catalog, sender)
        .and_then(|_| catalog.resolve(query))
        .and_then(|inbound| {
            resolution.transaction = Some(Routing::clone(&inbound));
            catalog.route(RouteRequest {
                inbound,
                sender,
                ib_info: &IbInfo::default(),
                origin: MessageOrigin::Sender,
                is_stubbed: false,
                today: query.today,
            })
        });

    match routed {
        Ok(route) => resolution.targets = route.nodes().map(Into::into).collect(),
        Err(refusal) => {
            if resolution.transaction.is_none() {
                object_to_all(&mut resolution.candidates, refusal.reason);
            }
            resolution.reason = Some(refusal.reason);
            resolution.explanation = Some(refusal.full_explanation());
        }
    }
    Json(resolution)
}

/// A request can be refused before its name is looked at. What fits is then not chosen either.
pub(super) fn object_to_all(candidates: &mut [Candidate], reason: Reason) {
    for candidate in candidates {
        let objection = || format!("it fits, but the request is refused first, as {reason}");
        candidate.objection.get_or_insert_with(objection);
    }
}

/// `search` is in lower case.
fn has_in_a_name(routing: &Routing, search: &str) -> bool {
    [&routing.node, &routing.name().to_string()]
        .into_iter()
        .chain(&routing.external_name)
        .any(|name| name.to_lowercase().contains(search))
}

fn describe_node(node: &Node) -> api::Node {
    let mut authentication = Vec::new();
    if node.password.is_some() {
        authentication.push(api::Authentication::Password);
    }
    if !node.certificates.is_empty() {
        authentication.push(api::Authentication::Certificate);
    }

    let targets = match &node.target {
        Some(Target::Http(endpoint)) => urls_without_queries(endpoint),
        Some(Target::Folder(path)) => vec![path.display().to_string()],
        Some(Target::Sftp(server)) => vec![server.to_string()],
        Some(Target::Kafka(topic)) => vec![topic.to_string()],
        None => Vec::new(),
    };
    api::Node {
        name: node.name.clone(),
        kind: node.kind,
        active: node.active,
        authentication,
        targets,
    }
}

fn describe_operation(catalog: &Catalog, name: &str, operation: &Operation) -> api::Operation {
    let rest = operation.rest.as_ref().map(|rest| api::Rest {
        method: rest.method.to_string(),
        templates: rest.templates.iter().map(|one| one.text().into()).collect(),
    });
    let handlers = operation
        .handlers
        .iter()
        .map(|(name, endpoint)| api::Handler {
            name: name.clone(),
            targets: urls_without_queries(endpoint),
        });

    api::Operation {
        name: name.into(),
        default_version: operation.default_version.clone(),
        queue: catalog.queue_name(name).into(),
        service: catalog.service_name(name).into(),
        users: operation.users.clone(),
        rest,
        handlers: handlers.collect(),
    }
}

fn describe_queue(catalog: &Catalog, name: &str) -> api::Queue {
    let queue = catalog.queue(name);
    api::Queue {
        name: name.into(),
        ordered: queue.ordered,
        partition_by: queue.partition_by.clone(),
        archive: queue.archive,
    }
}

/// A query may hold a key.
fn urls_without_queries(endpoint: &Endpoint) -> Vec<String> {
    let without_query = |url: &http::Uri| {
        let url = url.to_string();
        url.split('?').next().unwrap_or_default().to_owned()
    };
    endpoint.urls.iter().map(without_query).collect()
}
