//! The folders whose files become messages.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::Encoding;

use crate::catalog::{Catalog, Node, RoutingQuery, Target, today};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, File, SourceTable};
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

        let checked = check_folder(&source.folder, &sources, report);
        report.ok(table.folder.span(), checked);
        check_routing(table, &source, catalog, report);
        warn_of_loop(table, &source, catalog, report);
        sources.push(source);
    }
    sources
}

/// Every file in the folder is sent away and moved.
fn check_folder(
    folder: &Path,
    others: &[FolderSource],
    report: &Diagnostics,
) -> Result<(), String> {
    let own_folder = report.resolve(Path::new("."));
    let named_files = report.files.iter().filter_map(|file| file.parent());
    let mut config_folders = named_files.chain([own_folder.as_path()]);

    if folder.is_file() {
        Err("this is a file. Name the folder in which files arrive.".into())
    } else if config_folders.any(|other| is_same_folder(folder, other)) {
        Err(
            "the config, or a file that it names, lies in this folder, and would be taken as a \
             message. Give the source a folder of its own."
                .into(),
        )
    } else if others
        .iter()
        .any(|other| is_same_folder(folder, &other.folder))
    {
        Err("another source has this folder. Give each its own.".into())
    } else {
        Ok(())
    }
}

/// Neither need exist yet.
fn is_same_folder(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| {
        let path = Path::new(".").join(path);
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()
    });
    one.is_some() && one == other
}

impl FolderSource {
    /// Whether it would take this file.
    pub fn holds(&self, file: &Path) -> bool {
        file.parent()
            .is_some_and(|folder| is_same_folder(&self.folder, folder))
    }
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
    let lands_here = |node: &&Arc<Node>| matches!(&node.target, Some(Target::Folder(folder)) if is_same_folder(folder, &source.folder));
    if let Some(node) = catalog.definitions().nodes.values().find(lands_here) {
        let message = format!(
            "what is delivered to the node {} lands in this folder, and is taken in again.",
            node.name
        );
        report.warn(table.folder.span(), message);
    }
}
