//! What is allowed in a config, but is probably not meant.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use http::Method;

use super::Limits;
use super::diagnostics::Diagnostics;
use super::file::{At, File, TransactionTable};
use super::problem::MAX_NAMES_COMPARED;
use crate::application::Application;
use crate::catalog::{Catalog, Node, RoutingQuery, Target, today};
use crate::model::{ANY_NODE, Reason, Routing, RoutingType, did_you_mean, list};
use crate::stub::{Stub, When};

/// Looks over a config that has no mistakes. So `catalog` has a routing for each of the file's
/// transactions, and `stubs` has each of its stubs, in the file's order.
pub(super) fn collect(
    file: &File,
    catalog: &Catalog,
    stubs: &[Arc<Stub>],
    report: &mut Diagnostics,
) {
    let mut review = Review {
        file,
        catalog,
        versions: versions_by_operation(catalog),
        report,
    };

    review.repeated_versions();
    review.ambiguous_names();
    review.unreachable_targets();
    review.operations();
    review.unenforced_schemas();
    review.faults();
    review.unused_queues();
    review.unused_targets();
    review.open_source_nodes();
    for (table, stub) in file.stub.iter().zip(stubs) {
        review.unused_operation(&stub.spec.operation, table.span());
        review.stub_bodies(stub, table.span());
        review.stub_media_types(stub, table.span());
    }
}

/// `psigw import` writes a stub for each operation, which would answer before a component.
pub(super) fn hidden_components(file: &File, application: &Application, report: &mut Diagnostics) {
    for stub in &file.stub {
        let any_version = When {
            version: None,
            ..stub.when.clone()
        };
        let answers_all = any_version == When::default() && stub.times.is_none();

        if answers_all && let Some(component) = application.component_behind(&stub.operation) {
            let message = format!(
                "this stub answers every call of {}, so the component {component} gets none. \
                 Remove it, or give it a when.",
                stub.operation
            );
            report.warn(stub.span(), message);
        }
    }
}

/// One pass over a config, with a method for each kind of warning.
struct Review<'a> {
    file: &'a File,
    catalog: &'a Catalog,
    /// The versions that transactions have, by operation.
    versions: HashMap<&'a str, BTreeSet<&'a str>>,
    report: &'a mut Diagnostics,
}

impl<'a> Review<'a> {
    fn transactions(
        &self,
    ) -> impl Iterator<Item = (&'a TransactionTable, &'a Arc<Routing>)> + use<'a> {
        let routings = &self.catalog.definitions().transactions;
        self.file.transaction.iter().zip(routings)
    }

    fn repeated_versions(&mut self) {
        for (table, routing) in self.transactions() {
            let suffix = format!(".{}", routing.version);
            if let Some(name) = routing.operation.strip_suffix(&suffix) {
                let message = format!(
                    "the operation has the version in it, which version gives already. Write operation = \"{name}\"."
                );
                self.report.warn(table.operation.span(), message);
            }
        }
    }

    fn ambiguous_names(&mut self) {
        let mut seen = HashSet::new();
        for (table, routing) in self.transactions() {
            if !routing.kind.is_inbound() {
                continue;
            }

            let node = &routing.node;
            for name in routing.external_name.iter().chain([&routing.operation]) {
                if seen.insert((node, name))
                    && let Some(candidates) = self.ambiguity(node, name)
                {
                    let message = format!(
                        "{name} from the node {node} is ambiguous without a type or version. \
                         {candidates} Have senders name one, or set the operation's \
                         default_version."
                    );
                    self.report.warn(table.node.span(), message);
                }
            }
        }
    }

    /// A sentence that lists the candidates, if a request with this name alone has several.
    fn ambiguity(&self, node: &str, name: &str) -> Option<String> {
        let query = RoutingQuery::new(node, name, today());
        let candidates = self.catalog.candidates(query);

        // A REST call always has a method, which picks among the operations of one name.
        let rest_methods: Option<Vec<_>> = candidates
            .iter()
            .map(|routing| self.rest_method(&routing.operation))
            .collect();
        let methods = match rest_methods {
            Some(methods) => methods.into_iter().map(Some).collect(),
            None => vec![None],
        };

        methods
            .into_iter()
            .filter_map(|method| self.catalog.resolve(RoutingQuery { method, ..query }).err())
            .find(|refusal| refusal.reason == Reason::AmbiguousTransaction)?
            .hint
    }

    fn rest_method(&self, operation: &str) -> Option<&'a Method> {
        let rest = self.catalog.operation(operation)?.rest.as_ref()?;
        Some(&rest.method)
    }

    fn unreachable_targets(&mut self) {
        let mut nodes_without_url = HashSet::new();
        for (table, routing) in self.transactions() {
            if routing.kind.is_inbound() {
                continue;
            }

            let name = &routing.node;
            let target = self
                .catalog
                .node(name)
                .and_then(|node| node.target.as_ref());
            let message = match target {
                None if routing.active && nodes_without_url.insert(name) => {
                    format!("the node {name} has no url, so what is sent to it will fail. Add one.")
                }
                Some(Target::Folder(_)) if routing.kind == RoutingType::OutboundSync => {
                    format!("the node {name} is a folder, so its synchronous answers are empty.")
                }
                Some(Target::Sftp(_) | Target::Kafka(_))
                    if routing.kind == RoutingType::OutboundSync =>
                {
                    format!(
                        "the node {name} only takes messages, so its synchronous answers are empty."
                    )
                }
                _ => continue,
            };
            self.report.warn(table.node.span(), message);
        }
    }

    fn operations(&mut self) {
        for table in &self.file.operation {
            let name = table.name.trim();
            self.unused_operation(name, table.name.span());

            let described = table.version.iter().map(|version| &version.name);
            for version in table.default_version.iter().chain(described) {
                self.unused_version(name, version);
            }
            if let Some(queue) = &table.queue {
                self.mistyped_queue(queue);
            }
        }
    }

    fn unused_operation(&mut self, name: &str, span: Range<usize>) {
        if self.versions.contains_key(name) {
            return;
        }

        let known = self.versions.keys().copied().take(MAX_NAMES_COMPARED);
        let fix = did_you_mean(name, known).unwrap_or_else(|| "Add a [[transaction]].".into());
        let message =
            format!("no transaction has the operation {name}, so this is never used. {fix}");
        self.report.warn(span, message);
    }

    fn unused_version(&mut self, operation: &str, version: &At<String>) {
        if let Some(known) = self.versions.get(operation)
            && !known.contains(version.trim())
        {
            let message = format!(
                "no transaction of {operation} has the version {version}. They have {}.",
                list(known)
            );
            self.report.warn(version.span(), message);
        }
    }

    /// A queue needs no table, so only a name that is close to a defined one is suspect.
    fn mistyped_queue(&mut self, queue: &At<String>) {
        let defined = &self.catalog.definitions().queues;
        if !defined.contains_key(queue.trim())
            && let Some(fix) = did_you_mean(queue, defined.keys().map(String::as_str))
        {
            let message =
                format!("no [[queue]] is named {queue}, so it is a new, ordered queue. {fix}");
            self.report.warn(queue.span(), message);
        }
    }

    /// What a request may break and still be accepted. Each set of schemas is spoken of once.
    fn unenforced_schemas(&mut self) {
        let mut seen = HashSet::new();
        for operation in &self.file.operation {
            for version in &operation.version {
                let messages = self
                    .catalog
                    .messages(operation.name.trim(), version.name.trim());
                if let Some(table) = &version.request
                    && let Some(schema) = messages.and_then(|messages| messages.request.as_ref())
                    && seen.insert(Arc::as_ptr(&schema.set))
                {
                    for sentence in schema.set.unenforced() {
                        self.report.warn(table.schema.span(), sentence);
                    }
                }
            }
        }
    }

    fn faults(&mut self) {
        for fault in &self.file.fault {
            let operation = fault.operation.as_deref();
            if let Some(message) = self.catalog.check_names(operation, fault.node.as_deref()) {
                self.report.warn(fault.span(), message);
            }
        }
    }

    fn unused_queues(&mut self) {
        let used: HashSet<_> = self
            .transactions()
            .map(|(_, routing)| self.catalog.queue_name(&routing.operation))
            .collect();

        for table in &self.file.queue {
            let name = &table.name;
            if !used.contains(name.trim()) {
                let message = format!(
                    "no operation uses the queue {name}. Give an [[operation]] queue = \"{name}\"."
                );
                self.report.warn(name.span(), message);
            }
        }
    }

    fn unused_targets(&mut self) {
        let used: HashSet<_> = self
            .transactions()
            .filter(|(_, routing)| !routing.kind.is_inbound())
            .map(|(_, routing)| routing.node.as_str())
            .collect();
        // Replies to asynchronous requests need no transaction.
        let has_replies = self.file.operation.iter().any(|table| table.async_reply);

        for table in &self.file.node {
            let name = &table.name;
            let needs_transaction = table.folder.is_some() || (table.url.is_some() && !has_replies);
            if needs_transaction && !used.contains(name.trim()) {
                let message = format!(
                    "nothing is sent to the node {name}. Add a [[transaction]] of type OA or OS \
                     for it."
                );
                self.report.warn(name.span(), message);
            }
        }
    }

    /// A source works without its node's password, so it is easy to give that node none.
    fn open_source_nodes(&mut self) {
        let senders: HashSet<_> = self
            .transactions()
            .filter(|(_, routing)| routing.kind.is_inbound())
            .map(|(_, routing)| routing.node.as_str())
            .collect();
        let sends =
            |node: &Node| senders.contains(node.name.as_str()) || senders.contains(ANY_NODE);
        let is_open = |node: &Node| node.password.is_none() && node.certificates.is_empty();

        let mut nodes = self.catalog.definitions().nodes.values();
        if !nodes.any(|node| sends(node) && !is_open(node)) {
            return;
        }

        for table in &self.file.source {
            let name = table.node.trim();
            if self.catalog.node(name).is_some_and(|node| is_open(node)) {
                let message = format!(
                    "the node {name} has no password, so anybody who reaches the gateway can send \
                     as {name} too. Give it a password_env, which its files do not need."
                );
                self.report.warn(table.node.span(), message);
            }
        }
    }

    /// A test that counts on another media type would pass here, and fail against PeopleSoft.
    fn stub_media_types(&mut self, stub: &Stub, span: Range<usize>) {
        let name = &stub.spec.operation;
        if self.rest_method(name).is_some() {
            return;
        }

        let steps = stub.spec.sequence.iter().map(|step| &step.content_type);
        let mut content_types = steps.chain([&stub.spec.content_type]).flatten();
        if let Some(content_type) = content_types.find(|given| !is_sent_by_peoplesoft(given)) {
            let message = format!(
                "this stub answers {name} as {content_type}, but outside REST a real gateway is \
                 reported to answer as text/xml, whatever the handler sets. Remove content_type, \
                 or give the operation a rest table."
            );
            self.report.warn(span, message);
        }
    }

    /// Holds a stub's fixed bodies against the response schema of each version that it answers.
    fn stub_bodies(&mut self, stub: &Stub, span: Range<usize>) {
        let name = &stub.spec.operation;
        let Some(operation) = self.catalog.operation(name) else {
            return;
        };
        let only_version = stub.spec.when.version.as_ref();
        let max_depth = Limits::default().xml_depth;

        for (version, messages) in &operation.versions {
            if only_version.is_some_and(|only| only != version) {
                continue;
            }
            let Some(schema) = &messages.response else {
                continue;
            };

            let mut bodies = stub.fixed_bodies();
            if let Some(breach) = bodies.find_map(|body| schema.check(body, max_depth).err()) {
                let message = format!(
                    "this stub's body breaks the response schema of {name}.{version}: {breach}"
                );
                self.report.warn(span.clone(), message);
            }
        }
    }
}

/// The media types of replies outside REST: XML, and SOAP 1.2's own.
fn is_sent_by_peoplesoft(content_type: &str) -> bool {
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    ["text/xml", "application/soap+xml"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(media_type))
}

fn versions_by_operation(catalog: &Catalog) -> HashMap<&str, BTreeSet<&str>> {
    let mut versions: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for routing in &catalog.definitions().transactions {
        let of_operation = versions.entry(&routing.operation).or_default();
        of_operation.insert(&routing.version);
    }
    versions
}
