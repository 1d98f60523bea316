//! An asynchronous message: one commit, and then the acknowledgement.

use super::{Broker, ConfigSnapshot, Submission};
use crate::config::Config;
use crate::connector::SoapVersion;
use crate::model::{Destination, Field, Reason, Refusal, RequestContext, TransactionId};
use crate::store::{Accepted, BacklogLimits, Header, NewMessage, Plan, ReplyPlan, StoreError};

impl Broker {
    /// Returns the id to acknowledge: the message's own, or the first request's if this one is a
    /// repeat. Messages of different `scope`s neither block nor repeat each other.
    pub async fn accept(
        &self,
        snapshot: &ConfigSnapshot,
        submission: Submission<'_>,
        scope: String,
    ) -> Result<TransactionId, Refusal> {
        let Some(store) = &self.store else {
            return Ok(submission.id);
        };

        let message = submission.for_store(&snapshot.config, scope);
        self.back_pressure.throttle(message.deliveries()).await;

        match store.accept(message).await.map_err(not_stored)? {
            Accepted::As(id) => Ok(id),
            Accepted::Conflict(first, difference) => {
                let key = submission.ib_info.duplicate_key().unwrap_or_default();
                let explanation = format!(
                    "The key {key} belongs to the message {first}, and {difference}. Give each \
                     new message its own ExternalMessageID."
                );
                Err(Refusal::new(Reason::Duplicate, explanation))
            }
            Accepted::NoRoom(full) => {
                let explanation = format!(
                    "The backlog has reached {full}, so the message is not acknowledged. Send it \
                     again later."
                );
                Err(Refusal::new(Reason::Busy, explanation))
            }
        }
    }
}

impl Submission<'_> {
    fn for_store(&self, config: &Config, scope: String) -> NewMessage {
        let catalog = &config.catalog;
        let admitted = &self.decoded.admitted;
        let body = &self.decoded.for_store;
        let inbound = &admitted.route.inbound;
        let queue = catalog.queue_name(&inbound.operation);
        let key = self.ib_info.duplicate_key();

        NewMessage {
            id: self.id,
            operation: inbound.operation.clone(),
            version: inbound.version.clone(),
            sender: admitted.sender.to_string(),
            queue: queue.into(),
            subqueue: if self.in_one_lane {
                String::new()
            } else {
                body.subqueue.clone()
            },
            is_ordered: self.in_one_lane || catalog.queue(queue).ordered,
            scope,
            header: self.header(config),
            segments: body.compact.clone(),
            chunk: self.ib_info.chunk(),
            key: key.map(|key| (key.into(), body.digest.clone())),
            terms: body.terms.clone(),
            backlog_limits: backlog_limits(config),
        }
    }

    fn header(&self, config: &Config) -> Header {
        let given = |field| self.ib_info.get(field).unwrap_or_default().to_owned();
        let segments = match self.ib_info.chunk() {
            Some(chunk) => chunk.count,
            None => self.decoded.segments.len() as u32,
        };

        Header {
            external_name: given(Field::Operation),
            external_message_id: given(Field::ExternalMessageId),
            original_node: self.original_node().into(),
            destination: self.ib_info.destination().unwrap_or_default().into(),
            publisher: self.user().into(),
            trail: self.trail(),
            segments,
            plan: Plan::new(
                &self.decoded.admitted.route,
                self.decoded.screening.clone(),
                self.stored_context(config),
                self.reply_plan(),
            ),
        }
    }

    /// Headers can hold keys, so only those that somebody will read are stored: cookies for an
    /// HTTP handler, and the others for a stub or an inbound template.
    fn stored_context(&self, config: &Config) -> Option<RequestContext> {
        let admitted = &self.decoded.admitted;
        let inbound_rules = config.rules.of(&admitted.route.inbound);
        let has_template = inbound_rules.is_some_and(|rules| rules.steps.read_request());
        if !has_template && !admitted.has_context_for_destination() {
            return None;
        }

        let destinations = || admitted.route.destinations();
        let has_stub = destinations().any(|destination| *destination == Destination::Stub);
        let has_handler =
            destinations().any(|destination| matches!(destination, Destination::Handler(_)));

        let mut context = self.context.clone();
        context.headers.retain(|(name, _)| {
            if name == "cookie" {
                has_handler
            } else {
                has_stub || has_template
            }
        });
        Some(context)
    }

    fn reply_plan(&self) -> Option<ReplyPlan> {
        if !self.decoded.admitted.route.has_async_reply() {
            return None;
        }

        let message_id = self.ib_info.get(Field::AddressingId);
        Some(ReplyPlan {
            relates_to: message_id.map_or_else(|| self.id.text(), Into::into),
            addressing: self.soap.and_then(|soap| soap.addressing.clone()),
            soap_12: self
                .soap
                .is_some_and(|soap| soap.version == SoapVersion::V12),
        })
    }
}

pub fn backlog_limits(config: &Config) -> BacklogLimits {
    let limits = &config.settings.limits;
    BacklogLimits {
        items: limits.backlog,
        bytes: limits.backlog_size.map(|size| size.0),
    }
}

fn not_stored(error: StoreError) -> Refusal {
    let refusal = if error.is_about_the_data() {
        let explanation =
            "The store cannot hold this message. Shorten its names, or send its body in segments.";
        Refusal::new(Reason::TooLarge, explanation)
    } else {
        let explanation = "The store cannot be written just now, so the message is not \
                           acknowledged. Send it again later.";
        Refusal::new(Reason::Busy, explanation)
    };
    refusal.with_hint(format!("The cause: {error}."))
}
