//! The local node as a sender: publishing as PeopleSoft would, and pinging a node.

use std::sync::Arc;

use super::deliver::{Envelope, for_node};
use super::{Admitted, Broker, MonitorError};
use crate::body::{Expect, Payload, Segment};
use crate::catalog::{Node, NodeKind, Target, today};
use crate::connector::{Connector, Request};
use crate::model::{
    Field, FieldSource, Mode, RequestContext, Routing, RoutingType, TransactionId, did_you_mean,
    list,
};
use crate::target::{DeliveryError, OutboundMessage};

pub struct Published {
    pub id: TransactionId,
    pub targets: Vec<String>,
    /// Of a synchronous transaction.
    pub reply: Option<Payload>,
}

impl Broker {
    /// Sends `text` along the outbound transactions of `name`, which is `OPERATION` or `OPERATION.version`.
    pub async fn publish(
        &self,
        name: &str,
        to: Option<&str>,
        text: String,
        by: &str,
    ) -> Result<Published, MonitorError> {
        let setup = self.setup();
        let catalog = &setup.config.catalog;
        let refused =
            |refusal: crate::model::Refusal| MonitorError::Refused(refusal.full_explanation());
        let outbound = || {
            catalog
                .definitions()
                .transactions
                .iter()
                .filter(|row| !row.kind.is_inbound() && to.is_none_or(|to| to == row.node))
        };
        let mut rows: Vec<_> = outbound()
            .filter(|row| row.operation == name || row.versioned_name() == name)
            .collect();
        rows.sort_by_key(|row| {
            (
                catalog.default_version(&row.operation) != Some(&row.version),
                &row.version,
                row.kind,
            )
        });
        rows.dedup_by_key(|row| (&row.version, row.kind));
        let row = match rows[..] {
            [] => {
                let near = did_you_mean(
                    name,
                    outbound().take(2000).map(|row| row.operation.as_str()),
                );
                let fix = near.unwrap_or_else(|| {
                    "Add a [[transaction]] of type OA or OS for the receiver.".into()
                });
                return Err(MonitorError::NotFound(format!(
                    "{name} has no outbound transaction{}. {fix}",
                    to.map(|to| format!(" to {to}")).unwrap_or_default()
                )));
            }
            [first, second, ..]
                if first.version != second.version
                    && catalog.default_version(name) != Some(&first.version) =>
            {
                return Err(MonitorError::Refused(format!(
                    "{name} could be {}. Name the version.",
                    list(&rows)
                )));
            }
            [first, ..] => first,
        };
        let kind = if row.kind.mode() == Mode::Async {
            RoutingType::InboundAsync
        } else {
            RoutingType::InboundSync
        };
        let transaction = Arc::new(Routing::new(
            catalog.local_node(),
            &row.operation,
            &row.version,
            kind,
        ));
        let mut request = Request::new(Connector::Http);
        for (field, value) in [
            (Field::Operation, name),
            (Field::To, to.unwrap_or_default()),
            (Field::OrigUser, by),
        ] {
            request
                .ib_info
                .set_if_absent(field, value, FieldSource::Header);
        }
        request.segments.push(Segment {
            bytes: text.into(),
            from_envelope: true,
            ..Segment::default()
        });
        let targets = catalog
            .route(
                &transaction,
                catalog.local_node(),
                &request.ib_info,
                today(),
            )
            .map_err(refused)?;
        let names: Vec<_> = targets.iter().map(|row| row.node.clone()).collect();
        if names.is_empty() {
            return Err(MonitorError::Refused(format!(
                "every outbound transaction of {name}, or its node, is inactive or not yet effective"
            )));
        }
        let to_peoplesoft = names.iter().any(|name| {
            catalog
                .node(name)
                .is_some_and(|node| node.kind == NodeKind::PeopleSoft)
        });
        let admitted = Admitted {
            node: Arc::new(Node {
                name: catalog.local_node().into(),
                ..Node::default()
            }),
            operation: catalog.operation(&row.operation).cloned(),
            transaction,
            targets,
            stops_here: false,
            has_stub: false,
            expect: if to_peoplesoft {
                Expect::Xml
            } else {
                Expect::AnyText
            },
            user: None,
            variables: Vec::new(),
        };
        let decoded = self
            .decode(&setup, admitted, &request, self.memory.reservation())
            .await
            .map_err(refused)?;
        let id = TransactionId::generate();
        let reply = match kind.mode() {
            Mode::Async => self
                .accept(&setup, &decoded, &request, id, "", RequestContext::default)
                .await
                .map(|_| None),
            _ => self
                .call(
                    &setup,
                    &decoded,
                    &request.ib_info,
                    id,
                    RequestContext::default(),
                )
                .await
                .result
                .map(|answer| Some(answer.body)),
        };
        Ok(Published {
            id,
            targets: names,
            reply: reply.map_err(refused)?,
        })
    }

    /// Whether a node answers, and what to say about it. An external system gets an empty post that says `ping`.
    pub async fn ping(&self, name: &str) -> Result<(bool, String), MonitorError> {
        let setup = self.setup();
        let catalog = &setup.config.catalog;
        let node = catalog.node(name).ok_or_else(|| {
            MonitorError::NotFound(format!(
                "there is no node {name}. {}",
                catalog.nearest_node(name).unwrap_or_default()
            ))
        })?;
        if let Some(Target::Folder(path)) = &node.target {
            return Ok((
                path.is_dir(),
                format!(
                    "The folder {} {}.",
                    path.display(),
                    if path.is_dir() {
                        "exists"
                    } else {
                        "does not exist yet"
                    }
                ),
            ));
        }
        let local = catalog.local_node();
        let envelope = Envelope {
            id: TransactionId::generate(),
            mode: Mode::Ping,
            sender: local,
            original_node: "",
            user: "",
            trail: "",
            subqueue: "",
            created: jiff::Timestamp::now(),
        };
        let parcel = OutboundMessage {
            ib_info: for_node(&envelope, catalog, "", name),
            segments: &[Payload::from_text("", None)],
            numbering: None,
            context: None,
            soap_action: None,
            wants_answer: true,
        };
        let started = std::time::Instant::now();
        Ok(match setup.client.to_node(node, parcel).await {
            Ok(_) => (
                true,
                format!(
                    "The node {name} answered in {} ms.",
                    started.elapsed().as_millis()
                ),
            ),
            Err(setback) => (
                false,
                DeliveryError::into_refusal(setback).full_explanation(),
            ),
        })
    }
}
