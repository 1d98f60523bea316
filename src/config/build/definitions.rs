//! The catalog's tables: nodes, transactions, users, queues and services.

use std::collections::HashMap;
use std::sync::Arc;

use super::access::with_access;
use super::certificate::pinned_certificates;
use super::endpoint::{endpoint, url};
use super::name::{UniqueEntries, name, optional_name};
use super::operation::operations;
use super::remote::{self, RemoteUrl};
use super::secret::secret;
use crate::catalog::{Definitions, Endpoint, Named, Node, Queue, Service, Target};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{File, NodeTable, TransactionTable};
use crate::config::problem::MAX_NAMES_COMPARED;
use crate::config::schemas::Library;
use crate::model::{ANY_NODE, Routing, Secret, did_you_mean};

const DEFAULT_LOCAL_NODE: &str = "PSFT_LOCAL";

pub(super) fn definitions(file: &File, report: &mut Diagnostics) -> Definitions {
    let mut library = Library::default();
    let local_node = optional_name(&file.gateway.local_node, report);
    let nodes = nodes(file, report);

    Definitions {
        local_node: local_node.unwrap_or_else(|| DEFAULT_LOCAL_NODE.into()),
        users: users(file, report),
        queues: queues(file, report),
        services: services(file, &mut library, report),
        operations: operations(file, &mut library, report),
        transactions: routings(file, &nodes, report),
        nodes,
    }
}

fn nodes(file: &File, report: &mut Diagnostics) -> Named<Arc<Node>> {
    let mut nodes = UniqueEntries::new("node");
    for table in &file.node {
        let node = node(table, file, report);
        nodes.add(&table.name, Arc::new(node), report);
    }
    nodes.finish()
}

fn node(table: &NodeTable, file: &File, report: &mut Diagnostics) -> Node {
    if *table.name == ANY_NODE {
        report.error(
            table.name.span(),
            "\"*\" stands for any node in a transaction, and needs no [[node]]. Remove this one.",
        );
    }

    let password = secret(&table.password, &table.password_env, report);
    let old_password = secret(&table.old_password, &table.old_password_env, report);
    if old_password.is_some() && password.is_none() && table.password_env.is_none() {
        let message = "old_password is accepted beside a password. Give the new one too.";
        report.error(table.name.span(), message);
    }

    let mut keys = table.endpoint();
    if RemoteUrl::of(table).is_some() {
        keys.url = None;
        keys.backup_urls = &[];
    }
    remote::check_tables(table, report);

    let endpoint = with_access(endpoint(keys, report), table, report);
    Node {
        name: table.name.trim().into(),
        kind: table.kind,
        active: table.active,
        password,
        old_password,
        certificates: client_certificates(table, file, report),
        reply_to: reply_endpoint(table, &endpoint, report).map(Arc::new),
        target: target(table, endpoint, report),
    }
}

fn client_certificates(table: &NodeTable, file: &File, report: &mut Diagnostics) -> Vec<Vec<u8>> {
    let Some(path) = &table.certificate else {
        return Vec::new();
    };

    if file.tls.is_none() {
        report.error(
            path.span(),
            "a node can present a certificate only over TLS. Add a [tls] table.",
        );
    }
    pinned_certificates(path, report).unwrap_or_default()
}

/// Replies go to `reply_url` with the node's other keys, or else where its messages go.
fn reply_endpoint(
    table: &NodeTable,
    endpoint: &Endpoint,
    report: &mut Diagnostics,
) -> Option<Endpoint> {
    match (&table.reply_url, &table.url) {
        (Some(reply_url), _) => Some(Endpoint {
            urls: url(reply_url, report).into_iter().collect(),
            ..endpoint.clone()
        }),
        (None, Some(_)) if RemoteUrl::of(table).is_none() => Some(endpoint.clone()),
        (None, _) => None,
    }
}

fn target(table: &NodeTable, endpoint: Endpoint, report: &mut Diagnostics) -> Option<Target> {
    match (&table.url, &table.folder) {
        (Some(_), None) => match RemoteUrl::of(table) {
            Some(url) => url.target(table, endpoint, report),
            None => Some(Target::Http(endpoint.into())),
        },
        (None, Some(folder)) => Some(Target::Folder(report.resolve(folder))),
        (None, None) => None,
        (Some(_), Some(folder)) => {
            report.error(folder.span(), "a node has a url or a folder, but not both.");
            None
        }
    }
}

fn users(file: &File, report: &mut Diagnostics) -> Named<Secret> {
    let mut users = UniqueEntries::new("user");
    for table in &file.user {
        if table.password.is_none() && table.password_env.is_none() {
            report.error(
                table.name.span(),
                "a user needs a password or a password_env.",
            );
        }
        if let Some(password) = secret(&table.password, &table.password_env, report) {
            users.add(&table.name, password, report);
        }
    }
    users.finish()
}

fn queues(file: &File, report: &mut Diagnostics) -> Named<Queue> {
    let mut queues = UniqueEntries::new("queue");
    for table in &file.queue {
        let queue = Queue {
            ordered: table.ordered,
            partition_by: table.partition_by.clone(),
            archive: table.archive,
        };
        queues.add(&table.name, queue, report);
    }
    queues.finish()
}

fn services(file: &File, library: &mut Library, report: &mut Diagnostics) -> Named<Service> {
    let mut services = UniqueEntries::new("service");
    for table in &file.service {
        if let Some(loaded) = library.load(&table.wsdl, report) {
            services.add(&table.name, loaded.service.clone(), report);
        }
    }
    services.finish()
}

/// One routing for each `[[transaction]]`, in the same order.
fn routings(file: &File, nodes: &Named<Arc<Node>>, report: &mut Diagnostics) -> Vec<Arc<Routing>> {
    let mut routings = Vec::new();
    let mut lines_by_key = HashMap::new();
    for table in &file.transaction {
        let routing = routing(table, report);
        check_routing_node(table, nodes, report);

        let key = (
            table.node.as_str(),
            table.operation.as_str(),
            table.version.as_str(),
            routing.kind,
            routing.effective,
        );
        if let Some(earlier) = lines_by_key.insert(key, report.line(&table.node.span())) {
            let message = format!(
                "this repeats the transaction on line {earlier}. Remove one, or give it another \
                 effective date."
            );
            report.error(table.node.span(), message);
        }
        routings.push(Arc::new(routing));
    }
    routings
}

fn routing(table: &TransactionTable, report: &mut Diagnostics) -> Routing {
    Routing {
        node: name(&table.node, report),
        operation: name(&table.operation, report),
        version: name(&table.version, report),
        kind: table.kind,
        external_name: optional_name(&table.external_name, report),
        effective: table.effective.unwrap_or(Routing::ALWAYS),
        active: table.active,
        log: table.log,
        routing: optional_name(&table.routing, report),
        rules: None,
    }
}

fn check_routing_node(
    table: &TransactionTable,
    nodes: &Named<Arc<Node>>,
    report: &mut Diagnostics,
) {
    let node = table.node.trim();
    if node == ANY_NODE && !table.kind.is_inbound() {
        report.error(
            table.node.span(),
            "an outbound transaction needs the node that it goes to. Name it in place of \"*\".",
        );
    } else if node != ANY_NODE && !nodes.contains_key(node) {
        let known = nodes.keys().take(MAX_NAMES_COMPARED).map(String::as_str);
        let fix = did_you_mean(node, known)
            .unwrap_or_else(|| format!("Add a [[node]] with name = \"{node}\"."));
        report.error(table.node.span(), format!("there is no node {node}. {fix}"));
    }
}
