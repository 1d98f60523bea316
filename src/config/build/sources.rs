//! The folders whose files become messages.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;

use crate::catalog::{Catalog, RoutingQuery, Target, today};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, File};
use crate::config::transport_tables::SourceTable;
use crate::model::{Mode, Routing, RoutingType, did_you_mean};

const DEFAULT_SETTLE: Duration = Duration::from_secs(2);

/// A folder whose files count as messages from one node.
#[derive(Clone)]
pub struct FolderSource {
    pub folder: PathBuf,
    pub node: String,
    pub operation: String,
    pub settle: Duration,
    pub charset: Option<&'static Encoding>,
}

pub(super) fn sources(
    file: &File,
    catalog: &Catalog,
    report: &mut Diagnostics,
) -> Vec<FolderSource> {
    let mut sources: Vec<FolderSource> = Vec::new();
    for table in &file.source {
        let source = FolderSource {
            folder: report.resolve(&table.folder),
            node: table.node.trim().into(),
            operation: table.operation.trim().into(),
            settle: table.settle.map_or(DEFAULT_SETTLE, |settle| settle.0),
            charset: table
                .charset
                .as_ref()
                .and_then(|name| charset(name, report)),
        };

        if sources.iter().any(|other| other.folder == source.folder) {
            let message = "another source has this folder. Give each its own.";
            report.error(table.folder.span(), message);
        }
        check_routing(table, &source, catalog, report);
        warn_of_loop(table, &source, catalog, report);
        sources.push(source);
    }
    sources
}

fn charset(name: &At<String>, report: &mut Diagnostics) -> Option<&'static Encoding> {
    let encoding = Encoding::for_label(name.as_bytes())
        .ok_or_else(|| format!("{name} is no character set. Write it like \"windows-1252\"."));
    report.ok(name.span(), encoding)
}

/// A mistake here would set every file aside.
fn check_routing(
    table: &SourceTable,
    source: &FolderSource,
    catalog: &Catalog,
    report: &mut Diagnostics,
) {
    let FolderSource {
        node, operation, ..
    } = source;
    if catalog.node(node).is_none() {
        let known = catalog.definitions().nodes.keys().map(String::as_str);
        let fix = did_you_mean(node, known).unwrap_or_else(|| "Add a [[node]].".into());
        return report.error(table.node.span(), format!("there is no node {node}. {fix}"));
    }

    let query = RoutingQuery {
        node,
        name: operation,
        mode: Some(Mode::Async),
        version: None,
        method: None,
        today: today(),
    };
    if let Err(refusal) = catalog.resolve(query) {
        let message = format!(
            "a source needs a transaction of type IA. {}",
            refusal.full_explanation()
        );
        let is_own = |routing: &Arc<Routing>| routing.node == *node && routing.goes_by(operation);
        let mut own = catalog
            .definitions()
            .transactions
            .iter()
            .filter(|it| is_own(it));
        // One that is inactive, or not yet effective, may be so on purpose.
        if own.any(|routing| routing.kind == RoutingType::InboundAsync) {
            report.warn(table.operation.span(), message);
        } else {
            report.error(table.operation.span(), message);
        }
    }
}

fn warn_of_loop(
    table: &SourceTable,
    source: &FolderSource,
    catalog: &Catalog,
    report: &mut Diagnostics,
) {
    let target = Some(Target::Folder(source.folder.clone()));
    let mut nodes = catalog.definitions().nodes.values();
    if let Some(node) = nodes.find(|node| node.target == target) {
        let message = format!(
            "what is delivered to the node {} lands in this folder, and is taken in again.",
            node.name
        );
        report.warn(table.folder.span(), message);
    }
}
