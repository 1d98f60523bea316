//! A synchronous call: a stub, a handler or a node answers it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::{Broker, ConfigSnapshot, Decoded, Submission};
use crate::body::Payload;
use crate::catalog::Route;
use crate::connector::Answer;
use crate::cpu_pool;
use crate::model::{LogLevel, Mode, Reason, Refusal, Routing, Status};
use crate::store::LoggedCall;
use crate::target::{Attempt, DeliveryError, OutboundMessage, Targets};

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
        self.log(snapshot, decoded, &message, &result).await;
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

        let attempt = first_that_answers(&snapshot.targets, &decoded.admitted.route, message).await;
        Ok(CallResult {
            answer: attempt.result.map_err(DeliveryError::into_refusal),
            reply_delay: attempt.reply_delay,
            handler,
        })
    }

    async fn log(
        &self,
        snapshot: &ConfigSnapshot,
        decoded: &Decoded,
        message: &OutboundMessage,
        result: &CallResult,
    ) {
        let route = &decoded.admitted.route;
        let (Some(store), Some(routing)) = (&self.store, logging_routing(route)) else {
            return;
        };

        let status = match &result.answer {
            Ok(_) => Status::Done,
            Err(refusal) if refusal.reason == Reason::TargetTimeout => Status::Timeout,
            Err(_) => Status::Error,
        };
        let target = route
            .nodes()
            .next()
            .unwrap_or(snapshot.config.catalog.local_node());
        let call = LoggedCall {
            id: message.id,
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            kind: routing.kind.word().into(),
            sender: message.sender.clone(),
            target: target.into(),
            started: message.created,
            ended: Timestamp::now() + result.reply_delay,
            status,
        };

        let mut bodies = [None, None];
        if routing.log == LogLevel::Detail {
            let answer = result
                .answer
                .as_ref()
                .ok()
                .map(|answer| answer.body.clone());
            bodies = for_the_log([decoded.segments.first().cloned(), answer]).await;
        }
        if !store.log_call(call, bodies, result.answer.as_ref().err().cloned()) {
            let id = message.id;
            tracing::warn!(
                "the synchronous call {id} was not logged, because too much is waiting for the store"
            );
        }
    }
}

impl Submission<'_> {
    fn into_outbound(self) -> OutboundMessage {
        let admitted = &self.decoded.admitted;
        let bodies = &self.decoded.segments;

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
            segments: (1..).zip(bodies.iter().cloned()).collect(),
            segment_count: bodies.len() as u32,
            context: self.context,
            wants_answer: true,
        }
    }
}

async fn first_that_answers(
    targets: &Targets,
    route: &Route,
    message: &OutboundMessage,
) -> Attempt {
    let (last, earlier) = route.hops.split_last().expect("a route is never empty");
    for hop in earlier {
        let attempt = targets.send(&hop.destination, message).await;
        if !matches!(attempt.result, Err(DeliveryError::Declined(_))) {
            return attempt;
        }
    }
    targets.send(&last.destination, message).await
}

/// The routing that asks for the fullest log, the outbound one first.
fn logging_routing(route: &Route) -> Option<&Routing> {
    let to_nodes = route
        .hops
        .iter()
        .filter(|hop| hop.destination.node().is_some());
    let routings = to_nodes.map(|hop| &*hop.routing).chain([&*route.inbound]);

    [LogLevel::Detail, LogLevel::Header]
        .into_iter()
        .find_map(|level| routings.clone().find(|routing| routing.log == level))
}

async fn for_the_log(bodies: [Option<Payload>; 2]) -> [Option<Payload>; 2] {
    let size = bodies.iter().flatten().map(Payload::size).sum();
    let prepare = |body: Option<Payload>| Some(body?.without_passwords().compact());
    cpu_pool::run_if_large(size, move || bodies.map(prepare)).await
}
