//! A synchronous call: a stub, a handler or a target answers it.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use tokio::sync::OwnedSemaphorePermit;

use super::deliver::{Envelope, for_handler, for_node};
use super::{Broker, ConfigSnapshot, Decoded};
use crate::connector::Answer;
use crate::cpu_pool;
use crate::model::{
    Field, IbInfo, LogLevel, Mode, Reason, Refusal, RequestContext, Status, TransactionId,
};
use crate::store::LoggedCall;
use crate::stub::{Call, StubResponse};
use crate::target::{DeliveryError, OutboundMessage};

pub struct Handled {
    pub result: Result<Answer, Refusal>,
    /// How long a stub wants its reply held back.
    pub delay: Duration,
    /// The handler stays taken until this is dropped.
    pub slot: Option<OwnedSemaphorePermit>,
}

impl Broker {
    pub async fn call(
        &self,
        setup: &ConfigSnapshot,
        decoded: &Decoded,
        ib_info: &IbInfo,
        id: TransactionId,
        context: RequestContext,
    ) -> Handled {
        let started = Timestamp::now();
        let handled = match free_handler(setup).await {
            Ok(slot) => {
                let (result, delay) = self.answer(setup, decoded, ib_info, id, context).await;
                Handled {
                    result,
                    delay,
                    slot,
                }
            }
            Err(refusal) => Handled {
                result: Err(refusal),
                delay: Duration::ZERO,
                slot: None,
            },
        };
        self.log(setup, decoded, id, started, &handled).await;
        handled
    }

    /// A stub that matches comes first, so that a test can stand in for part of a real target.
    async fn answer(
        &self,
        setup: &ConfigSnapshot,
        decoded: &Decoded,
        ib_info: &IbInfo,
        id: TransactionId,
        context: RequestContext,
    ) -> (Result<Answer, Refusal>, Duration) {
        let (admitted, catalog) = (&decoded.admitted, &setup.config.catalog);
        let row = &admitted.transaction;
        let handler = admitted
            .operation
            .as_ref()
            .filter(|_| admitted.stops_here)
            .and_then(|operation| operation.handlers.first());
        let target = admitted
            .targets
            .first()
            .and_then(|outbound| Some((outbound, catalog.node(&outbound.node)?)));
        let is_last_resort = handler.is_none() && target.is_none();
        if admitted.has_stub || is_last_resort {
            let call = Call::new(
                &admitted.node.name,
                &row.operation,
                &row.version,
                context.clone(),
                decoded.segments[0].clone(),
                self.memory.reservation(),
            );
            match self.react(call).await {
                Ok(StubResponse {
                    result,
                    status,
                    delay,
                    ..
                }) => {
                    let status = status.and_then(|status| StatusCode::from_u16(status).ok());
                    let delay = delay
                        .map(|delay| delay.pick(&mut fastrand::Rng::new()))
                        .unwrap_or_default();
                    return (result.map(|body| Answer { body, status }), delay);
                }
                Err(refusal) if is_last_resort => return (Err(refusal), Duration::ZERO),
                Err(_) => {}
            }
        }
        let trail: Vec<_> = ib_info
            .visited()
            .chain([admitted.node.name.as_str()])
            .collect();
        let envelope = Envelope {
            id,
            mode: Mode::Sync,
            sender: &admitted.node.name,
            original_node: ib_info.get(Field::OrigNode).unwrap_or(&admitted.node.name),
            user: admitted
                .user
                .as_deref()
                .or(ib_info.get(Field::OrigUser))
                .unwrap_or_default(),
            trail: &trail.join("|"),
            subqueue: "",
            created: Timestamp::now(),
        };
        let parcel = |ib_info, context| OutboundMessage {
            ib_info,
            segments: &decoded.segments,
            numbering: None,
            context,
            soap_action: None,
            wants_answer: true,
        };
        let variables = RequestContext {
            variables: context.variables.clone(),
            ..RequestContext::default()
        };
        let attempt = match (handler, target) {
            (None, Some((outbound, node))) => {
                setup
                    .client
                    .to_node(
                        node,
                        parcel(
                            for_node(&envelope, catalog, &outbound.wire_name(), &node.name),
                            Some(&variables),
                        ),
                    )
                    .await
            }
            (handler, _) => {
                let (name, endpoint) =
                    handler.expect("with neither, the stub's refusal was returned");
                let parcel = parcel(
                    for_handler(&envelope, catalog, &row.versioned_name()),
                    Some(&context),
                );
                setup
                    .client
                    .to_endpoint(&format!("The handler {name}"), endpoint, &parcel)
                    .await
                    .map_err(as_handler_error)
            }
        };
        (attempt.map_err(DeliveryError::into_refusal), Duration::ZERO)
    }

    pub(super) async fn react(&self, call: Call) -> Result<StubResponse, Refusal> {
        let stubs = self.stubs.clone();
        cpu_pool::run_if_large(call.body_size(), move || stubs.react(&call)).await
    }

    async fn log(
        &self,
        setup: &ConfigSnapshot,
        decoded: &Decoded,
        id: TransactionId,
        started: Timestamp,
        handled: &Handled,
    ) {
        let admitted = &decoded.admitted;
        let rows = || admitted.targets.iter().chain([&admitted.transaction]);
        let wants = |level| rows().find(|row| row.log == level);
        let Some((store, row)) = self
            .store
            .as_ref()
            .zip(wants(LogLevel::Detail).or(wants(LogLevel::Header)))
        else {
            return;
        };
        let status = match &handled.result {
            Ok(_) => Status::Done,
            Err(refusal) if refusal.reason == Reason::TargetTimeout => Status::Timeout,
            Err(_) => Status::Error,
        };
        let call = LoggedCall {
            id,
            operation: row.operation.clone(),
            version: row.version.clone(),
            kind: row.kind.word().into(),
            sender: admitted.node.name.clone(),
            target: admitted
                .targets
                .first()
                .map_or(setup.config.catalog.local_node(), |row| &row.node)
                .into(),
            started,
            ended: Timestamp::now() + handled.delay,
            status,
        };
        let bodies = [
            decoded.segments.first(),
            handled.result.as_ref().ok().map(|answer| &answer.body),
        ];
        let bodies = bodies.map(|body| body.filter(|_| row.log == LogLevel::Detail).cloned());
        let size = bodies.iter().flatten().map(|body| body.size()).sum();
        let bodies = cpu_pool::run_if_large(size, || {
            bodies.map(|body| body.map(|body| body.without_passwords().compact()))
        })
        .await;
        if !store.log_call(call, bodies, handled.result.as_ref().err().cloned()) {
            tracing::warn!(
                "the synchronous call {id} was not logged, because too much is waiting for the store"
            );
        }
    }
}

/// To a sender, a handler that fails is PeopleCode that fails.
pub(super) fn as_handler_error(setback: DeliveryError) -> DeliveryError {
    let reword = |refusal: Refusal| {
        Refusal::new(Reason::HandlerError, &refusal.explanation).with_hint(refusal.hint)
    };
    match setback {
        DeliveryError::Transient(refusal) if refusal.reason == Reason::TargetError => {
            DeliveryError::Transient(reword(refusal))
        }
        DeliveryError::Permanent(refusal) if refusal.reason == Reason::TargetError => {
            DeliveryError::Permanent(reword(refusal))
        }
        other => other,
    }
}

async fn free_handler(setup: &ConfigSnapshot) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
    let Some(handlers) = &setup.handlers else {
        return Ok(None);
    };
    let limits = &setup.config.settings.limits;
    tokio::time::timeout(limits.handler_wait.0, handlers.clone().acquire_owned()).await.map(Result::ok).map_err(|_| {
        let (count, wait) = (limits.handlers.unwrap_or_default(), limits.handler_wait);
        Refusal::new(
            Reason::Busy,
            format!("All {count} handlers (limits.handlers) stayed busy for {wait}. Send again later."),
        )
    })
}
