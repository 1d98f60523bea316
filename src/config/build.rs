//! Checks a parsed file and turns it into a [`Config`], reporting every mistake at once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::endpoint::{endpoint, identity, pinned, secret, url};
use super::file::{At, File, NodeTable, TransactionTable};
use super::problem::{Diagnostics, friendlier};
use super::schemas::Library;
use super::{Access, Config, Problems, Settings, operation, warnings};
use crate::catalog::{Catalog, Definitions, Endpoint, Named, Node, Queue, Target};
use crate::model::{ANY_NODE, Routing, did_you_mean};
use crate::stub::Stub;

const DEFAULT_LOCAL_NODE: &str = "PSFT_LOCAL";
const LONGEST_NAME: usize = 200;

pub(super) fn build(text: &str, path: &Path) -> Result<Config, Problems> {
    let report = &mut Diagnostics::new(text, path);
    let file: File = toml::from_str(text).map_err(|error| {
        report.error(
            error.span().unwrap_or_default(),
            friendlier(error.message()),
        );
        Problems(std::mem::take(&mut report.errors))
    })?;
    let settings = settings(&file, report);
    let catalog = Catalog::new(definitions(&file, report));
    let stubs: Vec<_> = file
        .stub
        .iter()
        .filter_map(|spec| {
            report.take(
                spec.span(),
                Stub::new((**spec).clone().with_version_apart(&catalog)),
            )
        })
        .collect();
    for fault in &file.fault {
        report.take(fault.span(), fault.check());
    }
    if !report.errors.is_empty() {
        report.errors.sort_by_key(|problem| problem.place.clone());
        return Err(Problems(std::mem::take(&mut report.errors)));
    }
    warnings::collect(&file, &catalog, &stubs, report);
    Ok(Config {
        settings,
        catalog: catalog.into(),
        stubs: stubs.into_iter().map(Arc::new).collect(),
        faults: file.fault.iter().map(|fault| (**fault).clone()).collect(),
        warnings: std::mem::take(&mut report.warnings),
        files: std::mem::take(&mut report.files),
    })
}

fn settings(file: &File, report: &mut Diagnostics) -> Settings {
    fn checked<T: Clone + Default>(
        table: &Option<At<T>>,
        report: &mut Diagnostics,
        zeros: impl Fn(&T) -> Vec<(&str, bool)>,
    ) -> T {
        let Some(table) = table else {
            return T::default();
        };
        for (key, _) in zeros(table).into_iter().filter(|(_, is_zero)| *is_zero) {
            report.error(
                table.span(),
                format!("{key} must be more than zero. Raise it, or leave it out for the default."),
            );
        }
        (**table).clone()
    }
    let limits = checked(&file.limits, report, |limits| {
        vec![
            ("body", limits.body.0 == 0),
            ("decoded", limits.decoded.0 == 0),
            ("memory", limits.memory.0 == 0),
            ("headers", limits.headers.0 == 0),
            ("mime_parts", limits.mime_parts == 0),
            ("xml_depth", limits.xml_depth == 0),
            ("connections", limits.connections == 0),
            ("idle", limits.idle.0.is_zero()),
            ("slow_sender", limits.slow_sender.0.is_zero()),
            ("handlers", limits.handlers == Some(0)),
        ]
    });
    let delivery = checked(&file.delivery, report, |delivery| {
        vec![
            ("timeout", delivery.timeout.0.is_zero()),
            ("retry_delay", delivery.retry_delay.0.is_zero()),
            ("workers", delivery.workers == 0),
            ("lease", delivery.lease.0.is_zero()),
        ]
    });
    let archive = checked(&file.archive, report, |archive| {
        vec![("every", archive.every.0.is_zero())]
    });
    let access = file.admin.as_ref().map_or_else(Access::default, |admin| {
        let token = secret(&admin.token, &admin.token_env, report);
        let read_token = secret(&admin.read_token, &admin.read_token_env, report);
        if read_token.is_some() && token.is_none() {
            report.error(
                admin.span(),
                "read_token restricts nothing while there is no token. Set token too.",
            );
        }
        if admin.tls && file.tls.is_none() {
            report.error(
                admin.span(),
                "tls = true uses the certificate of [tls]. Add that table.",
            );
        }
        Access {
            token,
            read_token,
            hosts: admin.hosts.clone(),
            tls: admin.tls,
        }
    });
    let tls = file.tls.as_ref().and_then(|tls| identity(tls, report));
    Settings {
        limits,
        delivery,
        archive,
        access,
        tls,
        full_explanations: file.gateway.full_explanations,
    }
}

fn definitions(file: &File, report: &mut Diagnostics) -> Definitions {
    let library = &mut Library::default();
    let local_node = file
        .gateway
        .local_node
        .as_ref()
        .map_or(DEFAULT_LOCAL_NODE.into(), |local| name(local, report));
    let nodes = named(
        "node",
        &file.node,
        |table| &table.name,
        report,
        |table, report| Some(node(table, file, report).into()),
    );
    let users = named(
        "user",
        &file.user,
        |table| &table.name,
        report,
        |table, report| {
            if table.password.is_none() && table.password_env.is_none() {
                report.error(
                    table.name.span(),
                    "a user needs a password or a password_env.",
                );
            }
            secret(&table.password, &table.password_env, report)
        },
    );
    let queues = named(
        "queue",
        &file.queue,
        |table| &table.name,
        report,
        |table, _| {
            Some(Queue {
                ordered: table.ordered,
                partition_by: table.partition_by.clone(),
                archive: table.archive,
            })
        },
    );
    let services = named(
        "service",
        &file.service,
        |table| &table.name,
        report,
        |table, report| library.load(&table.wsdl, report),
    );
    let operations = named(
        "operation",
        &file.operation,
        |table| &table.name,
        report,
        |table, report| Some(operation::build(table, file, library, report).into()),
    );
    let mut lines = HashMap::new();
    let transactions = file.transaction.iter().map(|table| {
        let row = transaction(table, &nodes, report);
        let key = (&*table.node, &*table.operation, &*table.version, row.kind, row.effective);
        if let Some(first) = lines.insert(key, report.line(&table.node.span())) {
            let message =
                format!("this repeats the transaction on line {first}. Remove one, or give it another effective date.");
            report.error(table.node.span(), message);
        }
        Arc::new(row)
    });
    let transactions = transactions.collect();
    Definitions {
        local_node,
        nodes,
        transactions,
        operations,
        users,
        queues,
        services,
    }
}

/// Builds the entries of one kind, whose names must differ.
pub(super) fn named<Table, Entry>(
    kind: &str,
    tables: &[Table],
    name_of: impl Fn(&Table) -> &At<String>,
    report: &mut Diagnostics,
    mut build: impl FnMut(&Table, &mut Diagnostics) -> Option<Entry>,
) -> Named<Entry> {
    let mut entries = Named::default();
    for table in tables {
        let given = name_of(table);
        let key = name(given, report);
        if build(table, report)
            .and_then(|entry| entries.insert(key, entry))
            .is_some()
        {
            report.error(
                given.span(),
                format!("the {kind} {} is defined twice. Remove one.", **given),
            );
        }
    }
    entries
}

/// Names go into headers, logs and tables, and requests are compared with them exactly.
pub(super) fn name(given: &At<String>, report: &mut Diagnostics) -> String {
    let name = given.trim();
    if name.is_empty()
        || name.len() > LONGEST_NAME
        || name.contains(|c: char| c.is_control() || c == '|')
    {
        report.error(
            given.span(),
            format!(
                "a name has 1 to {LONGEST_NAME} characters, none of them | or a control character."
            ),
        );
    }
    name.to_owned()
}

fn node(table: &NodeTable, file: &File, report: &mut Diagnostics) -> Node {
    if *table.name == ANY_NODE {
        report.error(
            table.name.span(),
            "\"*\" stands for any node in a transaction, and needs no [[node]]. Remove this one.",
        );
    }
    if let Some(certificate) = table.certificate.as_ref().filter(|_| file.tls.is_none()) {
        report.error(
            certificate.span(),
            "a node can present a certificate only over TLS. Add a [tls] table.",
        );
    }
    let http = endpoint(table.endpoint(), report);
    let reply_to = match &table.reply_url {
        Some(given) => Some(Endpoint {
            urls: url(given, report).into_iter().collect(),
            ..http.clone()
        }),
        None => table.url.is_some().then(|| http.clone()),
    };
    let target = match (&table.url, &table.folder) {
        (Some(_), Some(folder)) => report.take(
            folder.span(),
            Err("a node has a url or a folder, but not both.".into()),
        ),
        (Some(_), None) => Some(Target::Http(http.into())),
        (None, folder) => folder
            .as_ref()
            .map(|folder| Target::Folder(report.path(folder))),
    };
    Node {
        name: table.name.trim().into(),
        kind: table.kind,
        active: table.active,
        password: secret(&table.password, &table.password_env, report),
        certificates: table
            .certificate
            .as_ref()
            .and_then(|path| pinned(path, report))
            .unwrap_or_default(),
        target,
        reply_to: reply_to.map(Arc::new),
    }
}

fn transaction(
    table: &TransactionTable,
    nodes: &Named<Arc<Node>>,
    report: &mut Diagnostics,
) -> Routing {
    let node = name(&table.node, report);
    if node == ANY_NODE && !table.kind.is_inbound() {
        report.error(
            table.node.span(),
            "an outbound transaction needs the node that it goes to. Name it in place of \"*\".",
        );
    } else if node != ANY_NODE && !nodes.contains_key(&node) {
        let fix = did_you_mean(&node, nodes.keys().take(2000).map(String::as_str));
        let fix = fix.unwrap_or_else(|| format!("Add a [[node]] with name = \"{node}\"."));
        report.error(table.node.span(), format!("there is no node {node}. {fix}"));
    }
    Routing {
        node,
        operation: name(&table.operation, report),
        version: name(&table.version, report),
        kind: table.kind,
        external_name: table
            .external_name
            .as_ref()
            .map(|given| name(given, report)),
        effective: table.effective.unwrap_or(Routing::ALWAYS),
        active: table.active,
        log: table.log,
        routing: table.routing.as_ref().map(|given| name(given, report)),
    }
}
