//! A synchronous call: a stub, a handler or a node answers it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::screen::{filtered_call, filtered_out};
use super::{Broker, ConfigSnapshot, Decoded, Legs, Progress, Submission};
use crate::body::Payload;
use crate::catalog::{Hop, Route};
use crate::config::Config;
use crate::connector::Answer;
use crate::model::{MemoryBudget, Mode, Refusal, Routing};
use crate::target::{Attempt, DeliveryError, OutboundMessage};
use crate::transform::{Heading, Outcome, Screening};

/// What came of a call.
pub struct CallResult {
    pub answer: Result<Answer, Refusal>,
    /// How long a stub wants the reply held back.
    pub reply_delay: Duration,
    /// The handler stays taken until this is dropped.
    pub handler: Option<OwnedSemaphorePermit>,
}

impl Broker {
    pub async fn call(&self, snapshot: &ConfigSnapshot, submission: Submission<'_>) -> CallResult {
        let decoded = submission.decoded;
        let message = submission.into_outbound();

        let result = self
            .answer(snapshot, decoded, &message)
            .await
            .unwrap_or_else(|refusal| CallResult {
                answer: Err(refusal),
                reply_delay: Duration::ZERO,
                handler: None,
            });
        self.log_call(decoded, &message, &result).await;
        result
    }

    /// The error is a call that was not made.
    async fn answer(
        &self,
        snapshot: &ConfigSnapshot,
        decoded: &Decoded,
        message: &OutboundMessage,
    ) -> Result<CallResult, Refusal> {
        let handler = snapshot.free_handler().await?;

        // A body that came zipped is held so, and is unzipped again for its target.
        let zipped = decoded
            .segments
            .iter()
            .filter(|body| body.footprint() != body.size());
        let mut unzipped = self.memory.reservation();
        unzipped.grow(zipped.map(Payload::size).sum())?;

        let route = &decoded.admitted.route;
        let attempt = self.first_that_answers(snapshot, route, message).await;
        let mut answer = attempt.result.map_err(DeliveryError::into_refusal);
        if route.inbound.rules.is_some()
            && let Ok(given) = answer
        {
            let reply = self.transform_unless_error(snapshot, &route.inbound, message, given);
            answer = Box::pin(reply).await;
        }

        Ok(CallResult {
            answer,
            reply_delay: attempt.reply_delay,
            handler,
        })
    }

    async fn first_that_answers(
        &self,
        snapshot: &ConfigSnapshot,
        route: &Route,
        message: &OutboundMessage,
    ) -> Attempt {
        let (last, earlier) = route.hops.split_last().expect("a route is never empty");
        for hop in earlier {
            let attempt = self.ask(snapshot, hop, message).await;
            if !matches!(attempt.result, Err(DeliveryError::Declined(_))) {
                return attempt;
            }
        }
        self.ask(snapshot, last, message).await
    }

    async fn ask(
        &self,
        snapshot: &ConfigSnapshot,
        hop: &Hop,
        message: &OutboundMessage,
    ) -> Attempt {
        if hop.routing.rules.is_none() || hop.destination.node().is_none() {
            return snapshot.targets.send(&hop.destination, message).await;
        }

        let answer = Box::pin(self.ask_by_rules(snapshot, hop, message)).await;
        answer.map_err(DeliveryError::Permanent).into()
    }

    /// The outbound routing changes the call, and then its answer.
    async fn ask_by_rules(
        &self,
        snapshot: &ConfigSnapshot,
        hop: &Hop,
        message: &OutboundMessage,
    ) -> Result<Answer, Refusal> {
        let Hop {
            destination,
            routing,
        } = hop;
        let screening = Screening::default();
        let config = &snapshot.config;

        let attempt = match Legs::find(config, destination, message.name(), Mode::Sync, &screening)?
        {
            None => snapshot.targets.send(destination, message).await,
            Some(legs) => {
                let mut outbox = legs
                    .open(message, &self.memory, Progress::default())
                    .await?;
                let Some(prepared) = outbox.next().await? else {
                    return Err(filtered_call(outbox.filtered().unwrap_or_default()));
                };
                snapshot.targets.send(destination, &prepared.message).await
            }
        };

        let answer = attempt.result.map_err(DeliveryError::into_refusal)?;
        self.transform_unless_error(snapshot, routing, message, answer)
            .await
    }

    /// A REST error is left as it is, as faults are.
    async fn transform_unless_error(
        &self,
        snapshot: &ConfigSnapshot,
        routing: &Routing,
        message: &OutboundMessage,
        mut answer: Answer,
    ) -> Result<Answer, Refusal> {
        if answer.status.is_none_or(|status| status.as_u16() < 400) {
            let heading = Heading::new(&message.sender, routing, message.context.clone());
            let config = &snapshot.config;
            answer.body =
                transform_answer(config, &self.memory, routing, heading, answer.body).await?;
        }
        Ok(answer)
    }
}

impl Submission<'_> {
    fn into_outbound(self) -> OutboundMessage {
        let admitted = &self.decoded.admitted;
        let bodies = match &self.decoded.transformed[..] {
            [] => self.decoded.segments.clone(),
            transformed => transformed.iter().map(|it| it.body().clone()).collect(),
        };

        OutboundMessage {
            id: self.id,
            mode: Mode::Sync,
            operation: admitted.route.inbound.operation.clone(),
            version: admitted.route.inbound.version.clone(),
            sender: admitted.sender.to_string(),
            original_node: self.original_node().into(),
            user: self.user().into(),
            trail: self.trail(),
            subqueue: String::new(),
            created: Timestamp::now(),
            segment_count: bodies.len() as u32,
            segments: (1..).zip(bodies).collect(),
            context: self.context,
            wants_answer: true,
            piece: None,
            overrides: Vec::new(),
        }
    }
}

/// A routing's `response_transform`. An empty answer, which a stylesheet could not read, stays so.
pub(super) async fn transform_answer(
    config: &Config,
    memory: &MemoryBudget,
    routing: &Routing,
    heading: Heading,
    body: Payload,
) -> Result<Payload, Refusal> {
    let Some(steps) = config.rules.of(routing).map(|rules| &rules.response_steps) else {
        return Ok(body);
    };
    if steps.is_empty() || (body.size() == 0 && !steps.take_any_text()) {
        return Ok(body);
    }

    let job = config.rules.job(heading, memory);
    match steps.run(&job, job.open(body)?, 1).await? {
        Outcome::Kept(result) => Ok(result.body().clone()),
        Outcome::Empty(_) => Ok(Payload::empty()),
        Outcome::Filtered(cause) => Err(filtered_call(filtered_out(routing, &cause))),
    }
}
