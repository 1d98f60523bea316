//! One attempt at one contract.

use std::sync::Arc;

use super::bodies::OutgoingBodies;
use crate::body::Payload;
use crate::broker::Broker;
use crate::connector::{SoapVersion, async_reply};
use crate::cpu_pool;
use crate::model::{Destination, Mode, Reason, Refusal, RequestContext};
use crate::store::{Content, Item, ReplyPlan, StoreError};
use crate::target::{DeliveryError, OutboundMessage};

/// On success, the reply to an asynchronous request, if there is one to send.
pub(super) type DeliveryResult = Result<Option<Payload>, DeliveryError>;

/// What all workers share.
pub(super) struct Deliverer {
    broker: Arc<Broker>,
    bodies: OutgoingBodies,
}

impl Deliverer {
    pub fn new(broker: Arc<Broker>) -> Self {
        Self {
            bodies: OutgoingBodies::new(broker.memory().clone()),
            broker,
        }
    }

    pub async fn deliver(&self, item: &Item) -> DeliveryResult {
        let snapshot = self.broker.snapshot();
        let store = self
            .broker
            .store()
            .expect("only a broker with a store dispatches");
        let destination = item
            .destination(&snapshot.config.catalog)
            .expect("only contracts are claimed");
        let Some(target) = snapshot
            .targets
            .find(&destination, item.name(), Mode::Async)?
        else {
            return Ok(None);
        };

        let mut content = store.content(item).await.map_err(unreadable)?;
        let loaded = self
            .bodies
            .load(store, item.target_id(), target.body_form(), &mut content)
            .await
            .map_err(unreadable)?;

        // Only the local node answers an asynchronous request.
        let reply_plan = content
            .header
            .plan
            .reply
            .take()
            .filter(|_| destination.node().is_none());
        let message = outbound(
            item,
            &destination,
            content,
            loaded.payloads(),
            reply_plan.is_some(),
        );
        let answer = target.send(&message).await.result?;

        match reply_plan {
            Some(plan) if answer.body.size() > 0 => {
                Ok(Some(reply_envelope(item, plan, answer.body).await))
            }
            _ => Ok(None),
        }
    }
}

fn outbound(
    item: &Item,
    destination: &Destination,
    content: Content,
    bodies: &[Payload],
    wants_answer: bool,
) -> OutboundMessage {
    let header = content.header;
    let numbers = content.segments.iter().map(|segment| segment.number);
    // A reply is a message of its own, whatever its request was.
    let (segment_count, context) = match destination {
        Destination::Reply(_) => (1, RequestContext::default()),
        _ => (header.segments, header.plan.context.unwrap_or_default()),
    };

    OutboundMessage {
        id: item.instance,
        mode: Mode::Async,
        operation: item.operation.clone(),
        version: item.version.clone(),
        sender: item.sender.clone(),
        original_node: header.original_node,
        user: header.publisher,
        trail: header.trail,
        subqueue: item.subqueue.clone(),
        created: item.created,
        segments: numbers.zip(bodies.iter().cloned()).collect(),
        segment_count,
        context,
        wants_answer,
    }
}

/// A handler's answer as the SOAP message that its sender is sent, ready for the store.
async fn reply_envelope(item: &Item, plan: ReplyPlan, answer: Payload) -> Payload {
    let version = if plan.soap_12 {
        SoapVersion::V12
    } else {
        SoapVersion::V11
    };
    let action = item.name().to_string();
    let id = item.id;

    cpu_pool::run_if_large(answer.size(), move || {
        let addressing = plan.addressing.as_deref();
        async_reply(version, addressing, &plan.relates_to, &action, id, &answer).compact()
    })
    .await
}

fn unreadable(error: StoreError) -> DeliveryError {
    let explanation = format!("The body cannot be read from the store: {error}.");
    DeliveryError::Internal(Refusal::new(Reason::Busy, explanation))
}
