//! The local node as a sender, which publishes as PeopleSoft would.

use std::sync::Arc;

use super::{Admitted, Broker, Submission};
use crate::body::{Payload, Segment};
use crate::catalog::{Catalog, MessageOrigin, RouteRequest, today};
use crate::model::{
    Field, FieldSource, IbInfo, Mode, Pairs, Refusal, RequestContext, Routing, TransactionId,
    did_you_mean, list,
};

const MAX_COMPARED_NAMES: usize = 2000;

/// How the local node sends a message.
#[derive(Clone, Default)]
pub struct Publication {
    /// `OPERATION` or `OPERATION.version`.
    pub name: String,
    /// One node, in place of all that have a routing.
    pub to: Option<String>,
    pub by: String,
    /// Sets its lanes apart from other spaces'.
    pub scope: String,
    /// For the messages of a series, which must stay in order whatever their queue.
    pub in_one_lane: bool,
}

/// A message that the local node has sent.
pub struct Published {
    pub id: TransactionId,
    pub targets: Vec<String>,
    /// Of a synchronous routing.
    pub reply: Option<Payload>,
}

/// Why nothing was published.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    #[error("{0}")]
    NoRouting(String),
    #[error("every outbound transaction of {0}, or its node, is inactive or not yet effective")]
    Inactive(String),
    #[error("{0}")]
    Ambiguous(String),
    #[error("{}", .0.full_explanation())]
    Refused(Refusal),
}

impl From<Refusal> for PublishError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Broker {
    /// Sends `text` along the outbound routings of the publication's operation.
    pub async fn publish(
        &self,
        publication: &Publication,
        text: String,
    ) -> Result<Published, PublishError> {
        let Publication { name, to, by, .. } = publication;
        let snapshot = self.snapshot();
        let mut ib_info = IbInfo::default();
        ib_info.set_if_absent(Field::Operation, name, FieldSource::Header);
        ib_info.set_if_absent(
            Field::To,
            to.as_deref().unwrap_or_default(),
            FieldSource::Header,
        );
        ib_info.set_if_absent(Field::OrigUser, by, FieldSource::Header);

        let admitted = Arc::new(admit_own(&snapshot.config.catalog, name, &ib_info)?);
        let segment = Segment {
            bytes: text.into(),
            from_envelope: true,
            ..Segment::default()
        };
        let reservation = self.memory.reservation();
        let decoded = self
            .decode(
                &snapshot,
                admitted,
                &ib_info,
                &[segment],
                reservation,
                |_| RequestContext::default(),
            )
            .await?;

        let route = &decoded.admitted.route;
        let id = TransactionId::generate();
        let submission = Submission {
            id,
            decoded: &decoded,
            ib_info: &ib_info,
            context: RequestContext::default(),
            soap: None,
            in_one_lane: publication.in_one_lane,
        };
        let mut reply = None;
        if route.mode() == Mode::Async {
            self.accept(&snapshot, submission, publication.scope.clone())
                .await?;
        } else {
            reply = Some(self.call(&snapshot, submission).await.answer?.body);
        }

        Ok(Published {
            id,
            targets: route.nodes().map(String::from).collect(),
            reply,
        })
    }
}

/// The local node needs no inbound routing of its own, and does not sign in.
fn admit_own(catalog: &Catalog, name: &str, ib_info: &IbInfo) -> Result<Admitted, PublishError> {
    let sender = catalog.local_node();
    let outbound = outbound_routing(catalog, name, ib_info.destination())?;
    let inbound = Routing::new(
        sender,
        &outbound.operation,
        &outbound.version,
        outbound.kind.inbound(),
    );

    let route = catalog.route(RouteRequest {
        inbound: inbound.into(),
        sender,
        ib_info,
        origin: MessageOrigin::LocalNode,
        is_stubbed: false,
        today: today(),
    })?;
    if route.nodes().next().is_none() {
        return Err(PublishError::Inactive(name.into()));
    }

    Ok(Admitted {
        sender: sender.into(),
        user: None,
        route,
        variables: Pairs::new(),
    })
}

/// One routing of the version and type that `name` means: the default version before the others,
/// and asynchronous before synchronous.
fn outbound_routing<'c>(
    catalog: &'c Catalog,
    name: &str,
    to: Option<&str>,
) -> Result<&'c Routing, PublishError> {
    let outbound = || {
        let routings = catalog.definitions().transactions.iter();
        routings
            .filter(|routing| !routing.kind.is_inbound() && to.is_none_or(|to| to == routing.node))
    };
    let is_default =
        |routing: &Routing| catalog.default_version(&routing.operation) == Some(&routing.version);

    let mut named: Vec<_> = outbound()
        .filter(|routing| routing.name().is_named_by(name))
        .collect();
    named.sort_by_key(|routing| (!is_default(routing), &routing.version, routing.kind));
    named.dedup_by_key(|routing| (&routing.version, routing.kind));

    match named[..] {
        [] => {
            let known = outbound().map(|routing| routing.operation.as_str());
            let fix = did_you_mean(name, known.take(MAX_COMPARED_NAMES)).unwrap_or_else(|| {
                "Add a [[transaction]] of type OA or OS for the receiver.".into()
            });
            let to = to.map(|to| format!(" to {to}")).unwrap_or_default();
            Err(PublishError::NoRouting(format!(
                "{name} has no outbound transaction{to}. {fix}"
            )))
        }
        [first, second, ..] if first.version != second.version && !is_default(first) => {
            Err(PublishError::Ambiguous(format!(
                "{name} could be {}. Name the version.",
                list(&named)
            )))
        }
        [first, ..] => Ok(first),
    }
}
