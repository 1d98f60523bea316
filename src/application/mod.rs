//! The services that PeopleSoft delivers over its records: queries, component interfaces and the
//! process scheduler.
//!
//! An [`Application`] is what a config defines, and an [`Instance`] is what one space has made of
//! it. Calls block, and do no I/O of their own.

mod component;
mod offer;
mod process;
mod query;
mod request;
mod sync;
mod xsd;

use std::collections::HashMap;
use std::sync::Arc;

pub use component::{Component, ComponentSpec, Publication};
use offer::Offer;
use parking_lot::Mutex;
pub use process::{Process, RunStatus};
pub use query::{Query, query_ignores};
pub use request::Call;
pub use sync::{Sync, message_name};

use crate::body::Payload;
use crate::catalog::{Definitions, Named};
use crate::model::{Reason, Refusal, clip, did_you_mean, list};
use crate::records::{Records, Workspace};

/// Publishes a message of an operation, and returns once it is safe.
pub type Publisher<'a> = &'a mut dyn FnMut(&str, String) -> Result<(), Refusal>;

/// The records, queries, components and processes of one config.
#[derive(Default)]
pub struct Application {
    pub records: Arc<Records>,
    queries: Named<Query>,
    processes: Named<Arc<Process>>,
    /// By the name of the operation in the catalog.
    services: HashMap<String, Service>,
    /// How many transactions the config has, before those that the services add.
    written_routings: usize,
}

/// What answers one operation.
#[derive(Clone)]
enum Service {
    Query(query::Operation),
    Component(Arc<Component>, component::Method),
    Process(process::Operation),
}

/// An application's rows, polled results and process runs in one space.
pub struct Instance {
    pub application: Arc<Application>,
    pub rows: Workspace,
    polled: Mutex<query::PolledResults>,
    runs: Mutex<process::Runs>,
}

impl Application {
    pub fn new(records: Records, definitions: &Definitions) -> Self {
        Self {
            records: records.into(),
            written_routings: definitions.transactions.len(),
            ..Self::default()
        }
    }

    /// Like the two below, it adds the operations that it brings to `definitions`.
    pub fn add_queries(
        &mut self,
        queries: Named<Query>,
        definitions: &mut Definitions,
    ) -> Result<(), String> {
        self.queries = queries;
        self.install(query::offers()?, definitions)
    }

    pub fn add_component(
        &mut self,
        component: Component,
        definitions: &mut Definitions,
    ) -> Result<(), String> {
        self.install(Arc::new(component).offers(), definitions)
    }

    pub fn add_processes(
        &mut self,
        processes: Named<Arc<Process>>,
        definitions: &mut Definitions,
    ) -> Result<(), String> {
        self.processes = processes;
        self.install(process::offers()?, definitions)
    }

    /// The name of the component that answers an operation, if one does.
    pub fn component_behind(&self, operation: &str) -> Option<&str> {
        match self.services.get(operation)? {
            Service::Component(component, _) => Some(&component.name),
            _ => None,
        }
    }

    fn install(&mut self, offers: Vec<Offer>, definitions: &mut Definitions) -> Result<(), String> {
        for offer in offers {
            for operation in offer.install(definitions, self.written_routings)? {
                self.services.insert(operation, offer.service.clone());
            }
        }
        Ok(())
    }
}

impl Instance {
    pub fn new(application: Arc<Application>) -> Self {
        Self {
            rows: Workspace::new(application.records.clone()),
            polled: Mutex::default(),
            runs: Mutex::default(),
            application,
        }
    }

    pub fn answer(&self, call: &mut Call, publisher: Publisher) -> Result<Payload, Refusal> {
        match self.application.services.get(call.operation) {
            Some(Service::Query(operation)) => operation.answer(self, call),
            Some(Service::Component(component, method)) => {
                component.answer(*method, &self.rows, call, publisher)
            }
            Some(Service::Process(operation)) => operation.answer(self, call),
            None => Err(Refusal::new(
                Reason::NoHandler,
                format!("A reload has just removed {}.", call.operation),
            )),
        }
    }
}

/// The error of an application, as PeopleCode would raise it.
fn failure(explanation: impl AsRef<str>) -> Refusal {
    Refusal::new(Reason::HandlerError, explanation)
}

/// `owner` has no `kind` of this name, but has those that are `known`.
fn unknown<'a>(
    owner: &str,
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Refusal {
    let hint = did_you_mean(name, known.clone()).unwrap_or_else(|| match list(known) {
        names if names.is_empty() => "It has none.".into(),
        names => format!("It has {names}."),
    });
    failure(format!("{owner} has no {kind} \"{}\".", clip(name, 60))).with_hint(hint)
}

fn xml_reply(content: &str) -> Payload {
    Payload::from_text(format!("<?xml version=\"1.0\"?>{content}"), None)
}
