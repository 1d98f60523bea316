//! `--learn`: accept whatever comes, and write the catalog that it implies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use http::{Method, StatusCode};
use parking_lot::Mutex;
use toml::{Table, Value};

use crate::broker::Admitted;
use crate::catalog::{Catalog, Definitions, Node, Operation, Rest, UriTemplate};
use crate::config::import::Draft;
use crate::connector::{Connector, Request, RestCall};
use crate::model::{
    ANONYMOUS, ANY_NODE, Field, Mode, OperationName, Reason, Routing, RoutingType, is_valid_name,
};
use crate::stub::StubSpec;

const MAX_LEARNED: usize = 10_000;

/// Builds a config from the requests that it is shown.
#[derive(Default)]
pub struct Learner(Mutex<Learned>);

#[derive(Default)]
struct Learned {
    draft: Draft,
    seen: HashSet<Sighting>,
    /// The operations that have a stub.
    answered: HashSet<String>,
    /// The method that each REST name was first called with. That one keeps the name.
    first_methods: HashMap<String, Method>,
}

/// All that one request can add to the draft.
#[derive(PartialEq, Eq, Hash)]
struct Sighting {
    node: String,
    operation: String,
    version: String,
    kind: RoutingType,
    templates: Vec<String>,
    destination: Option<String>,
}

impl Learner {
    /// The refusals that come only from not knowing the sender.
    pub fn overrules(reason: Reason) -> bool {
        matches!(
            reason,
            Reason::MissingNode
                | Reason::UnknownNode
                | Reason::WrongDestination
                | Reason::NoTransaction
        )
    }

    /// What a synchronous call gets when nothing was set up to answer it.
    pub fn placeholder(routing: &Routing, connector: Connector) -> String {
        if connector == Connector::Rest {
            return "{}".into();
        }

        let name = routing
            .operation
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let prefix = if name.starts_with(char::is_numeric) {
            "_"
        } else {
            ""
        };
        format!("<{prefix}{name}Response/>")
    }

    /// A catalog made for this one request.
    pub fn catalog_for(&self, request: &Request, local_node: &str) -> Catalog {
        let ib_info = &request.ib_info;
        let sender = ib_info.get(Field::Node).unwrap_or(ANONYMOUS);
        let mut definitions = Definitions {
            local_node: ib_info.destination().unwrap_or(local_node).into(),
            ..Definitions::default()
        };
        let node = Node {
            name: sender.into(),
            active: true,
            ..Node::default()
        };
        definitions.nodes.insert(sender.into(), node.into());

        if let Some(routing) = self.routing_for(request, sender) {
            let rest = request.rest.as_deref().map(rest_for);
            let operation = Arc::new(Operation {
                rest,
                ..Operation::default()
            });
            definitions
                .operations
                .insert(routing.operation.clone(), operation);
            definitions.transactions.push(routing.into());
        }
        Catalog::new(definitions)
    }

    /// Learns a request, and gives a synchronous one a stub.
    pub fn note(&self, request: &Request, admitted: &Admitted, local_node: &str) {
        let routing = &admitted.route.inbound;
        self.add(request, admitted, local_node, routing);

        let mut learned = self.0.lock();
        let needs_stub = routing.kind.mode() == Mode::Sync && learned.seen.len() < MAX_LEARNED;
        if needs_stub && learned.answered.insert(routing.operation.clone()) {
            learned.draft.add_stub(StubSpec {
                operation: routing.operation.clone(),
                body: Some(Self::placeholder(routing, request.connector)),
                template: true,
                ..StubSpec::default()
            });
        }
    }

    pub fn draft(&self) -> Draft {
        self.0.lock().draft.clone()
    }

    /// Adds the node, the routing and any REST template. It never keeps a password.
    pub(super) fn add(
        &self,
        request: &Request,
        admitted: &Admitted,
        local_node: &str,
        routing: &Routing,
    ) {
        let node = admitted.sender.as_str();
        let names = [node, &routing.operation, &routing.version];
        if names
            .iter()
            .any(|name| !is_valid_name(name) || *name == ANY_NODE)
        {
            return;
        }

        let route = &admitted.route;
        let rest = route
            .operation
            .as_ref()
            .and_then(|operation| operation.rest.as_ref());
        let rest = rest.filter(|_| request.rest.is_some());
        let templates = rest.iter().flat_map(|rest| &rest.templates);
        let destination = request
            .ib_info
            .destination()
            .filter(|_| route.is_for_local_node);
        let sighting = Sighting {
            node: node.into(),
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            kind: routing.kind,
            templates: templates.map(|template| template.text().into()).collect(),
            destination: destination.map(Into::into),
        };
        let mut learned = self.0.lock();
        if learned.seen.len() >= MAX_LEARNED || !learned.seen.insert(sighting) {
            return;
        }

        let draft = &mut learned.draft;
        let routing = Routing {
            node: node.into(),
            ..routing.clone()
        };
        add_local_node(draft, &routing, destination, local_node);
        if let Some(rest) = rest {
            add_rest(draft, &routing.operation, rest);
        }
        draft.add_transaction(routing);
        add_sender(draft, node, request);
    }

    fn routing_for(&self, request: &Request, sender: &str) -> Option<Routing> {
        let ib_info = &request.ib_info;
        let given = ib_info.get(Field::Operation)?;
        let version = ib_info.operation_name()?.version.unwrap_or("v1");
        let name = match OperationName::guess(given) {
            guessed if guessed.version == Some(version) => guessed.operation,
            _ => given,
        };

        // SOAP and REST clients expect an answer, unless they say otherwise.
        let is_sync = ib_info
            .mode()
            .map_or(request.is_service_call(), |mode| mode == Mode::Sync);
        let kind = if is_sync {
            RoutingType::InboundSync
        } else {
            RoutingType::InboundAsync
        };
        let mut routing = Routing::new(sender, name, version, kind);

        // An operation has one method, so each further one makes another under the same name.
        if let Some(method) = request.rest.as_deref().map(learned_method)
            && self.first_method(name, &method) != method
        {
            routing.operation = format!("{name}_{method}");
            routing.external_name = Some(name.into());
        }
        Some(routing)
    }

    fn first_method(&self, name: &str, method: &Method) -> Method {
        let first_methods = &mut self.0.lock().first_methods;
        if first_methods.len() < MAX_LEARNED && !first_methods.contains_key(name) {
            first_methods.insert(name.into(), method.clone());
        }
        first_methods.get(name).unwrap_or(method).clone()
    }
}

fn learned_method(call: &RestCall) -> Method {
    if call.method == Method::HEAD {
        Method::GET
    } else {
        call.method.clone()
    }
}

/// Each segment of the path becomes a variable.
fn rest_for(call: &RestCall) -> Rest {
    let count = call.path.split('/').filter(|part| !part.is_empty()).count();
    let variables: Vec<_> = (1..=count).map(|place| format!("{{p{place}}}")).collect();

    Rest {
        method: learned_method(call),
        templates: UriTemplate::parse(&variables.join("/"))
            .into_iter()
            .collect(),
        status: StatusCode::OK,
        gzip: false,
    }
}

/// The local node is the one that senders address, and until one does, this gateway's own.
fn add_local_node(draft: &mut Draft, routing: &Routing, destination: Option<&str>, own: &str) {
    match (&draft.local_node, destination) {
        (Some(known), Some(given)) if known != given && known != own => {
            draft.notes.push(format!(
                "{} sent {routing} to {given}, and others send to {known}. A gateway has one \
                 local node.",
                routing.node
            ));
        }
        (_, Some(given)) => draft.local_node = Some(given.into()),
        (None, None) => draft.local_node = Some(own.into()),
        (Some(_), None) => {}
    }
}

fn add_sender(draft: &mut Draft, node: &str, request: &Request) {
    if request.connector == Connector::PeopleSoft {
        draft.node(node).insert("kind".into(), "peoplesoft".into());
    }

    if request.ib_info.get(Field::Password).is_some() {
        draft.note(format!(
            "{node} sends a password, which is not kept. Add it to have psigw check it."
        ));
    }
}

fn add_rest(draft: &mut Draft, operation: &str, rest: &Rest) {
    let operation = draft.operation(operation);
    let known = operation
        .get("rest")
        .and_then(|rest| rest.get("templates")?.as_array());
    let mut templates = known.cloned().unwrap_or_default();
    for template in &rest.templates {
        let text = Value::from(template.text());
        if !templates.contains(&text) {
            templates.push(text);
        }
    }

    let mut table = Table::new();
    table.insert("method".into(), rest.method.as_str().into());
    table.insert("templates".into(), templates.into());
    operation.insert("rest".into(), table.into());
}
