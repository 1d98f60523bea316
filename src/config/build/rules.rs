//! The keys of a transaction that filter, split, transform and address its messages.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Definitions, Target};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, File, StepEntry, TransactionTable};
use crate::config::{Limits, read_text};
use crate::model::RoutingType;
use crate::transform::{
    Filter, Program, RequestSpec, RequestTemplate, RuleBook, Rules, Split, Step, Steps, Stylesheet,
    TransformLimits,
};

/// Reads each step's file once, however many transactions name it.
struct StepLoader<'a> {
    report: &'a mut Diagnostics,
    /// The config's own, as an absolute path.
    folder: PathBuf,
    /// `None` for a file whose mistake has been reported.
    loaded: HashMap<PathBuf, Option<Step>>,
}

/// The rules of the file's transactions. Each routing in `definitions` is pointed to its own.
pub(super) fn rule_book(
    file: &File,
    definitions: &mut Definitions,
    limits: &Limits,
    report: &mut Diagnostics,
) -> RuleBook {
    let mut book = RuleBook::new(TransformLimits {
        time: limits.transform_time,
        processes: limits.transform_processes,
        bodies: limits.for_bodies(),
    });
    let folder = report.resolve(Path::new("."));
    let mut loader = StepLoader {
        folder: std::path::absolute(&folder).unwrap_or(folder),
        loaded: HashMap::new(),
        report,
    };

    for (table, routing) in file.transaction.iter().zip(&mut definitions.transactions) {
        if !has_rules(table) {
            continue;
        }

        let node = definitions.nodes.get(&routing.node);
        let target = node.and_then(|node| node.target.as_ref());
        check_places(table, target, loader.report);
        Arc::make_mut(routing).rules = Some(book.add(rules(table, &mut loader)));
    }
    book
}

fn has_rules(table: &TransactionTable) -> bool {
    table.when.is_some()
        || table.split.is_some()
        || table.request.is_some()
        || !table.transform.is_empty()
        || !table.response_transform.is_empty()
}

fn rules(table: &TransactionTable, loader: &mut StepLoader) -> Rules {
    Rules {
        filter: compiled(&table.when, Filter::new, loader.report),
        split: compiled(&table.split, |source| Split::new(source), loader.report),
        request: compiled(&table.request, RequestTemplate::new, loader.report),
        steps: loader.steps(&table.transform),
        response_steps: loader.steps(&table.response_transform),
    }
}

fn compiled<Given, Compiled>(
    given: &Option<At<Given>>,
    compile: impl Fn(&Given) -> Result<Compiled, String>,
    report: &mut Diagnostics,
) -> Option<Compiled> {
    let given = given.as_ref()?;
    report.ok(given.span(), compile(given).map_err(|cause| cause + "."))
}

/// A key that could have no effect on its transaction is a mistake.
fn check_places(table: &TransactionTable, target: Option<&Target>, report: &mut Diagnostics) {
    use RoutingType::{InboundAsync, OutboundAsync};

    if let Some(split) = table.split.as_ref().filter(|_| table.kind != OutboundAsync) {
        let message = "only a transaction of type OA can split, since a sender gets one answer. \
                       Move split to the outbound one.";
        report.error(split.span(), message);
    }
    if let (Some(step), InboundAsync | OutboundAsync) =
        (table.response_transform.first(), table.kind)
    {
        let message = "an asynchronous message has no response. Put response_transform on a \
                       transaction of type IS or OS.";
        report.error(step.span(), message);
    }
    if let Some(request) = &table.request
        && let Some(message) = misplaced_request(request, table.kind, target)
    {
        report.error(request.span(), message);
    }
}

fn misplaced_request(
    request: &RequestSpec,
    kind: RoutingType,
    target: Option<&Target>,
) -> Option<&'static str> {
    let is_for_http =
        request.method.is_some() || request.path.is_some() || !request.headers.is_empty();

    match target {
        _ if kind.is_inbound() => {
            Some("request describes what psigw sends. Put it on a transaction of type OA or OS.")
        }
        Some(Target::Http(_)) if request.file_name.is_some() => {
            Some("the node has a url, and takes no files. Use path in place of file_name.")
        }
        Some(Target::Kafka(_))
            if request.method.is_some()
                || request.path.is_some()
                || request.file_name.is_some() =>
        {
            Some("a Kafka record has no method, path or file_name. It can have headers.")
        }
        Some(Target::Folder(_) | Target::Sftp(_)) if is_for_http => {
            Some("the node takes files, which have no method, path or headers. Use file_name.")
        }
        _ => None,
    }
}

impl StepLoader<'_> {
    fn steps(&mut self, entries: &[At<StepEntry>]) -> Steps {
        let mut steps = Vec::new();
        for entry in entries {
            steps.extend(match &**entry {
                StepEntry::File(path) => self.file(path, entry.span()),
                StepEntry::Command { command } => self.command(command, entry.span()),
            });
        }
        Steps(steps)
    }

    fn file(&mut self, path: &Path, span: Range<usize>) -> Option<Step> {
        if let Some(step) = self.loaded.get(path) {
            return step.clone();
        }

        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let step = match extension.to_str() {
            Some("xsl" | "xslt") => self.stylesheet(path, &span),
            Some("jinja") => self.template(path),
            _ => Err(format!(
                "{} is no step. Name a .xsl, .xslt or .jinja file, or write \
                 {{ command = [\"program\", \"argument\"] }}.",
                path.display()
            )),
        };
        let step = self.report.ok(span, step);
        self.loaded.insert(path.into(), step.clone());
        step
    }

    fn stylesheet(&mut self, path: &Path, span: &Range<usize>) -> Result<Step, String> {
        let (stylesheet, findings) = Stylesheet::load(&self.folder.join(path), &self.folder);
        self.report.files.extend(findings.files);
        for warning in findings.warnings {
            self.report.warn(span.clone(), warning);
        }
        Ok(Step::stylesheet(path, stylesheet?))
    }

    fn template(&mut self, path: &Path) -> Result<Step, String> {
        let resolved = self.report.resolve(path);
        let source = read_text(&resolved);
        self.report.files.push(resolved);
        Step::template(path, &source?).map_err(|cause| format!("{}: {cause}.", path.display()))
    }

    fn command(&mut self, words: &[String], span: Range<usize>) -> Option<Step> {
        let Some((name, arguments)) = words.split_first() else {
            let message = "the command is empty. Give its program, and then each argument.";
            self.report.error(span, message);
            return None;
        };

        let program = Program {
            name: name.clone(),
            arguments: arguments.iter().map(Into::into).collect(),
            folder: self.folder.clone(),
        };
        if let Err(cause) = program.locate() {
            self.report.warn(span, cause + ".");
        }
        Some(Step::command(program))
    }
}
