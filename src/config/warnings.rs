//! What is allowed in a config, but is probably not meant.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::file::File;
use super::problem::Diagnostics;
use crate::catalog::{Catalog, RoutingQuery, Target, today};
use crate::model::{Reason, RoutingType, did_you_mean, list};
use crate::stub::Stub;

pub(super) fn collect(file: &File, catalog: &Catalog, stubs: &[Stub], report: &mut Diagnostics) {
    transactions(file, catalog, report);
    let mut versions: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for row in &catalog.definitions().transactions {
        versions
            .entry(&row.operation)
            .or_default()
            .insert(&row.version);
    }
    let operations = file
        .operation
        .iter()
        .map(|table| (table.name.span(), table.name.trim()));
    let handled = file
        .stub
        .iter()
        .zip(stubs)
        .map(|(spec, stub)| (spec.span(), stub.spec.operation.as_str()));
    for (span, name) in operations
        .chain(handled)
        .filter(|(_, name)| !versions.contains_key(name))
    {
        let fix = did_you_mean(name, versions.keys().copied().take(2000))
            .unwrap_or_else(|| "Add a [[transaction]].".into());
        report.warn(
            span,
            format!("no transaction has the operation {name}, so this is never used. {fix}"),
        );
    }
    for table in &file.operation {
        let Some(known) = versions.get(table.name.trim()) else {
            continue;
        };
        let named = table
            .default_version
            .iter()
            .chain(table.version.iter().map(|version| &version.name));
        for version in named.filter(|version| !known.contains(version.trim())) {
            let message = format!(
                "no transaction of {} has the version {}. They have {}.",
                *table.name,
                **version,
                list(known)
            );
            report.warn(version.span(), message);
        }
        let queues = &catalog.definitions().queues;
        let undefined = table
            .queue
            .as_ref()
            .filter(|queue| !queues.contains_key(queue.trim()));
        if let Some((queue, near)) = undefined.and_then(|queue| {
            Some((
                queue,
                did_you_mean(queue, queues.keys().map(String::as_str))?,
            ))
        }) {
            report.warn(
                queue.span(),
                format!(
                    "no [[queue]] is named {}, so it is a new, ordered queue. {near}",
                    **queue
                ),
            );
        }
    }
    for fault in &file.fault {
        catalog
            .check_names(fault.operation.as_deref(), fault.node.as_deref())
            .into_iter()
            .for_each(|check_names| report.warn(fault.span(), check_names));
    }
    unused(file, catalog, report);
    for (span, stub) in file.stub.iter().map(|spec| spec.span()).zip(stubs) {
        let spec = &stub.spec;
        let all = catalog
            .operation(&spec.operation)
            .into_iter()
            .flat_map(|operation| &operation.versions);
        for (version, messages) in all.filter(|(version, _)| {
            spec.when
                .version
                .as_ref()
                .is_none_or(|only| only == *version)
        }) {
            let Some(schema) = &messages.response else {
                continue;
            };
            if let Some(breach) = stub
                .fixed_bodies()
                .find_map(|body| schema.check(body, 256).err())
            {
                report.warn(
                    span.clone(),
                    format!(
                        "this stub's body breaks the response schema of {}.{version}: {breach}",
                        spec.operation
                    ),
                );
            }
        }
    }
}

fn transactions(file: &File, catalog: &Catalog, report: &mut Diagnostics) {
    let mut seen = HashSet::new();
    for (table, row) in file
        .transaction
        .iter()
        .zip(&catalog.definitions().transactions)
    {
        if let Some(name) = row
            .operation
            .strip_suffix(&row.version)
            .and_then(|name| name.strip_suffix('.'))
        {
            report.warn(
                table.operation.span(),
                format!("the version stands twice. Write operation = \"{name}\"."),
            );
        }
        if row.kind.is_inbound() {
            for name in row
                .external_name
                .iter()
                .chain([&row.operation])
                .filter(|name| seen.insert((&row.node, Some(*name))))
            {
                let ask = RoutingQuery {
                    node: &row.node,
                    name,
                    mode: None,
                    version: None,
                    today: today(),
                };
                if let Some(refusal) = catalog
                    .resolve(ask)
                    .err()
                    .filter(|refusal| refusal.reason == Reason::AmbiguousTransaction)
                {
                    let candidates = refusal.hint.unwrap_or_default();
                    let message = format!(
                        "{name} from the node {} is ambiguous without a type or version. {candidates} Have senders name one, or set the operation's default_version.",
                        row.node
                    );
                    report.warn(table.node.span(), message);
                }
            }
            continue;
        }
        match catalog
            .node(&row.node)
            .and_then(|node| node.target.as_ref())
        {
            None if row.active && seen.insert((&row.node, None)) => {
                report.warn(
                    table.node.span(),
                    format!(
                        "the node {} has no url, so what is sent to it will fail. Add one.",
                        row.node
                    ),
                );
            }
            Some(Target::Folder(_)) if row.kind == RoutingType::OutboundSync => {
                report.warn(
                    table.node.span(),
                    format!(
                        "the node {} is a folder, so its synchronous answers are empty.",
                        row.node
                    ),
                );
            }
            _ => {}
        }
    }
}

fn unused(file: &File, catalog: &Catalog, report: &mut Diagnostics) {
    let rows = &catalog.definitions().transactions;
    let queues: HashSet<_> = rows
        .iter()
        .map(|row| catalog.queue_name(&row.operation))
        .collect();
    for table in file
        .queue
        .iter()
        .filter(|table| !queues.contains(table.name.trim()))
    {
        report.warn(
            table.name.span(),
            format!(
                "no operation uses the queue {0}. Give an [[operation]] queue = \"{0}\".",
                *table.name
            ),
        );
    }
    let targets: HashSet<_> = rows
        .iter()
        .filter(|row| !row.kind.is_inbound())
        .map(|row| row.node.as_str())
        .collect();
    // Replies to asynchronous requests need no transaction.
    let has_replies = file.operation.iter().any(|table| table.async_reply);
    for table in file
        .node
        .iter()
        .filter(|table| (table.url.is_some() && !has_replies) || table.folder.is_some())
    {
        if !targets.contains(table.name.trim()) {
            report.warn(
                table.name.span(),
                format!("nothing is sent to the node {}. Add a [[transaction]] of type OA or OS for it.", *table.name),
            );
        }
    }
}
