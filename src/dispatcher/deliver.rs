//! One attempt at one contract.

use std::sync::Arc;

use super::bodies::OutgoingBodies;
use super::bookmarks::{Bookmarks, Source};
use crate::body::Payload;
use crate::broker::{Broker, Legs, Preview};
use crate::connector::{SoapVersion, async_reply};
use crate::cpu_pool;
use crate::model::{Destination, Mode, Reason, Refusal, RequestContext};
use crate::store::{Content, Item, ReplyPlan, Revision, StoreError};
use crate::target::{BodyForm, DeliveryError, OutboundMessage, Target};

pub(super) type DeliveryResult = Result<Delivered, DeliveryError>;

/// What a successful attempt leaves for the store.
#[derive(Default)]
pub(super) struct Delivered {
    /// The reply to an asynchronous request, if there is one to send.
    pub reply: Option<Payload>,
    /// What was not sent, and by what it was filtered out.
    pub filtered: Option<String>,
}

/// What all workers share.
pub(super) struct Deliverer {
    broker: Arc<Broker>,
    bodies: OutgoingBodies,
    pub bookmarks: Bookmarks,
}

impl Deliverer {
    pub fn new(broker: Arc<Broker>) -> Self {
        Self {
            bodies: OutgoingBodies::new(broker.memory().clone()),
            bookmarks: Bookmarks::default(),
            broker,
        }
    }

    /// The content is read from the store, unless it came with the claim.
    pub async fn deliver(&self, item: &Item, content: Option<Content>) -> DeliveryResult {
        let snapshot = self.broker.snapshot();
        let config = &snapshot.config;
        let store = self
            .broker
            .store()
            .expect("only a broker with a store dispatches");
        let destination = item
            .destination(&config.catalog)
            .expect("only contracts are claimed");
        let Some(target) = snapshot
            .targets
            .find(&destination, item.name(), Mode::Async)?
        else {
            return Ok(Delivered::default());
        };

        let mut content = match content {
            Some(content) => content,
            None => store.content(item).await.map_err(unreadable)?,
        };
        let screening = &content.header.plan.screening;
        let legs = Legs::find(config, &destination, item.name(), Mode::Async, screening)
            .map_err(DeliveryError::Permanent)?;
        let form = match legs {
            Some(_) => BodyForm::Plain,
            None => target.body_form(),
        };
        let loaded = self
            .bodies
            .load(store, item.target_id(), form, &mut content)
            .await
            .map_err(unreadable)?;

        // Further on it would pass for an empty body, or for an outage of the target.
        let is_damaged = |body: &Payload| body.bytes().is_none();
        if form == BodyForm::Plain && loaded.payloads().iter().any(is_damaged) {
            return Err(DeliveryError::damaged_body());
        }

        // Only the local node answers an asynchronous request.
        let reply_plan = content
            .header
            .plan
            .reply
            .take()
            .filter(|_| destination.node().is_none());
        let wants_answer = reply_plan.is_some();
        let source = legs.as_ref().map(|_| Source::new(&snapshot, &content));
        let message = outbound(item, &destination, content, loaded.payloads(), wants_answer);

        let (answer, filtered) = match legs.zip(source) {
            None => (target.send(&message).await.result?.body, None),
            Some((legs, source)) => {
                Box::pin(self.send_by_rules(item, legs, source, &*target, &message)).await?
            }
        };
        let reply = match reply_plan {
            Some(plan) if answer.size() > 0 => Some(reply_envelope(item, plan, answer).await),
            _ => None,
        };
        Ok(Delivered { reply, filtered })
    }

    /// Sends each request in turn. Returns the last answer, and what was filtered out.
    async fn send_by_rules(
        &self,
        item: &Item,
        legs: Legs<'_>,
        source: Source,
        target: &dyn Target,
        message: &OutboundMessage,
    ) -> Result<(Payload, Option<String>), DeliveryError> {
        let earlier = self.bookmarks.find(item.id, &source);
        let failed = |refusal| self.classify(refusal, message);
        let opened = legs.open(message, self.broker.memory(), earlier).await;
        let mut outbox = opened.map_err(failed)?;

        let mut answer = Payload::empty();
        let refusal = loop {
            let prepared = match outbox.next().await {
                Ok(Some(prepared)) => prepared,
                Ok(None) => return Ok((answer, outbox.filtered())),
                Err(refusal) => break refusal,
            };

            let piece = prepared.message.piece;
            let sent = target.send(&prepared.message).await.result;
            answer = sent.map_err(|error| error.about_piece(piece))?.body;
            if piece.is_some() {
                self.bookmarks.set(item.id, &source, outbox.progress());
            }
        };
        drop(outbox);
        Err(failed(refusal))
    }

    /// A shortage is waited out, unless nobody else is causing it: then it may never end.
    fn classify(&self, refusal: Refusal, message: &OutboundMessage) -> DeliveryError {
        if refusal.reason != Reason::Busy {
            return DeliveryError::Permanent(refusal);
        }

        let memory = self.broker.memory();
        let own: usize = message.segments.iter().map(|(_, body)| body.size()).sum();
        let is_alone = memory.used().saturating_sub(own) < memory.limit() / 16;
        if is_alone && !self.broker.snapshot().config.rules.has_processes_running() {
            return DeliveryError::Transient(refusal, None);
        }
        DeliveryError::Internal(refusal)
    }
}

/// What a contract would send under today's config, as far as `max_requests`.
pub async fn preview(
    broker: &Broker,
    item: &Item,
    max_requests: usize,
) -> Result<Option<Preview>, DeliveryError> {
    let snapshot = broker.snapshot();
    let config = &snapshot.config;
    let (Some(store), Some(destination)) = (broker.store(), item.destination(&config.catalog))
    else {
        return Ok(None);
    };

    let content = store.content(item).await.map_err(unreadable)?;
    let screening = &content.header.plan.screening;
    let legs = Legs::find(config, &destination, item.name(), Mode::Async, screening);
    let Some(legs) = legs.map_err(DeliveryError::Permanent)? else {
        return Ok(None);
    };

    let mut reservation = broker.memory().reservation();
    let mut bodies = Vec::new();
    for segment in &content.segments {
        let reserved = reservation.grow(segment.stored_size + segment.size);
        reserved.map_err(DeliveryError::Internal)?;
        let body = store.segment(item, segment.number, Revision::Latest).await;
        bodies.extend(body.map_err(unreadable)?);
    }

    let message = outbound(item, &destination, content, &bodies, false);
    let preview = Preview::of(Some(legs), &message, broker.memory(), max_requests);
    Ok(Some(preview.await))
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
        piece: None,
        overrides: Vec::new(),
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
