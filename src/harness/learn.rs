//! `--learn`: accept whatever comes, and write the catalog that it implies.

use std::collections::HashSet;
use std::sync::Arc;

use http::StatusCode;
use parking_lot::Mutex;
use toml::{Table, Value};

use crate::broker::Admitted;
use crate::catalog::{Catalog, Definitions, Node, Operation, Rest, UriTemplate};
use crate::config::import::Draft;
use crate::connector::{Connector, Request};
use crate::model::{ANONYMOUS, Field, Mode, Reason, Routing, RoutingType};
use crate::stub::StubSpec;

const MOST_LEARNED: usize = 10_000;

#[derive(Default)]
pub struct Learner(Mutex<Learned>);

#[derive(Default)]
struct Learned {
    draft: Draft,
    seen: HashSet<String>,
    answered: HashSet<String>,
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

    /// A catalog made for this one request.
    pub fn catalog_for(request: &Request, local_node: &str) -> Catalog {
        let ib_info = &request.ib_info;
        let node = ib_info.get(Field::Node).unwrap_or(ANONYMOUS);
        let mut definitions = Definitions {
            local_node: ib_info.destination().unwrap_or(local_node).into(),
            ..Definitions::default()
        };
        definitions.nodes.insert(
            node.into(),
            Node {
                name: node.into(),
                active: true,
                ..Node::default()
            }
            .into(),
        );
        if let Some(name) = ib_info.get(Field::Operation) {
            let split = name.split_once('.').filter(|(name, version)| {
                !name.is_empty()
                    && !version.is_empty()
                    && !name.contains(['/', ':'])
                    && !version.contains('/')
            });
            let version = ib_info
                .get(Field::Version)
                .or(split.map(|(_, version)| version))
                .unwrap_or("v1");
            let operation = split
                .filter(|(_, given)| *given == version)
                .map_or(name, |(name, _)| name);
            // SOAP and REST clients expect an answer, unless they say otherwise.
            let is_service = request.connector == Connector::Rest || request.soap.is_some();
            let is_sync = ib_info.mode().map_or(is_service, |mode| mode == Mode::Sync);
            let kind = if is_sync {
                RoutingType::InboundSync
            } else {
                RoutingType::InboundAsync
            };
            definitions
                .transactions
                .push(Routing::new(node, operation, version, kind).into());
            let rest = request.rest.as_ref().map(|call| {
                let variables: Vec<_> =
                    (1..=call.path.split('/').filter(|part| !part.is_empty()).count())
                        .map(|place| format!("{{p{place}}}"))
                        .collect();
                Rest {
                    method: call.method.clone(),
                    templates: UriTemplate::parse(&variables.join("/"))
                        .into_iter()
                        .collect(),
                    status: StatusCode::OK,
                    gzip: false,
                }
            });
            definitions.operations.insert(
                operation.into(),
                Arc::new(Operation {
                    rest,
                    ..Operation::default()
                }),
            );
        }
        Catalog::new(definitions)
    }

    /// What a synchronous call gets when nothing was set up to answer it.
    pub fn placeholder(row: &Routing, connector: Connector) -> String {
        let name = row
            .operation
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if connector == Connector::Rest {
            "{}".into()
        } else {
            format!(
                "<{}{name}Response/>",
                if name.starts_with(char::is_numeric) {
                    "_"
                } else {
                    ""
                }
            )
        }
    }

    pub fn note(&self, request: &Request, admitted: &Admitted, local_node: &str) {
        self.add(request, admitted, local_node, &admitted.transaction);
        let (row, mut learned) = (&admitted.transaction, self.0.lock());
        if row.kind.mode() == Mode::Sync
            && learned.seen.len() < MOST_LEARNED
            && learned.answered.insert(row.operation.clone())
        {
            let body = Some(Self::placeholder(row, request.connector));
            learned.draft.add_stub(StubSpec {
                operation: row.operation.clone(),
                body,
                template: true,
                ..StubSpec::default()
            });
        }
    }

    /// Adds the node, the transaction and any REST template. It never holds a password.
    pub(super) fn add(
        &self,
        request: &Request,
        admitted: &Admitted,
        local_node: &str,
        row: &Routing,
    ) {
        let (node, ib_info) = (&admitted.node.name, &request.ib_info);
        let rest = admitted
            .operation
            .as_ref()
            .and_then(|operation| operation.rest.as_ref())
            .filter(|_| request.rest.is_some());
        let templates: Vec<_> = rest
            .iter()
            .flat_map(|rest| &rest.templates)
            .map(UriTemplate::text)
            .collect();
        let destination = ib_info.destination().filter(|_| admitted.stops_here);
        let mut learned = self.0.lock();
        let is_unfit = [node, &row.operation, &row.version].iter().any(|name| {
            name.len() > 200 || *name == "*" || name.contains(|c: char| c.is_control() || c == '|')
        });
        if is_unfit
            || learned.seen.len() >= MOST_LEARNED
            || !learned
                .seen
                .insert(format!("{node}|{row}|{templates:?}|{destination:?}"))
        {
            return;
        }
        let draft = &mut learned.draft;
        match (&draft.local_node, destination) {
            (Some(known), Some(given)) if known != given && known != local_node => {
                draft.notes.push(format!(
                    "{node} sent {row} to {given}, and others send to {known}. A gateway has one local node."
                ));
            }
            (known, _) if known.is_none() || destination.is_some() => {
                draft.local_node = Some(destination.unwrap_or(local_node).into())
            }
            _ => {}
        }
        draft.add_transaction(Routing {
            node: node.clone(),
            ..row.clone()
        });
        if request.connector == Connector::PeopleSoft {
            draft.node(node).insert("kind".into(), "peoplesoft".into());
        }
        let note =
            format!("{node} sends a password, which is not kept. Add it to have psigw check it.");
        if ib_info.get(Field::Password).is_some() && !draft.notes.contains(&note) {
            draft.notes.push(note);
        }
        if let Some(rest) = rest {
            let table = draft
                .operation(&row.operation)
                .entry("rest")
                .or_insert(Table::new().into());
            let mut all = table
                .get("templates")
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default();
            all.extend(
                templates
                    .into_iter()
                    .map(Value::from)
                    .filter(|template| !all.contains(template))
                    .collect::<Vec<_>>(),
            );
            *table = Table::from_iter([
                ("method".into(), rest.method.as_str().into()),
                ("templates".into(), all.into()),
            ])
            .into();
        }
    }

    pub fn draft(&self) -> Draft {
        self.0.lock().draft.clone()
    }
}
