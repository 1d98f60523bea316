//! The stubs as a destination like any other.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::StatusCode;

use super::Harness;
use crate::body::Payload;
use crate::connector::Answer;
use crate::cpu_pool;
use crate::model::{MemoryBudget, Mode, Reason, Refusal};
use crate::stub::{Call, StubResponse};
use crate::target::{Attempt, DeliveryError, OutboundMessage, SendResult, Target};

/// Answers a message with the stubs of the space that it came in.
pub struct StubTarget {
    pub harness: Arc<Harness>,
    /// Charged for the trees that conditions and templates read.
    pub memory: MemoryBudget,
}

impl Target for StubTarget {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            match message.mode {
                Mode::Async => self.subscribe(message).await.into(),
                Mode::Sync | Mode::Ping => self.answer(message).await,
            }
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async { Ok("The stubs are part of this gateway.".into()) })
    }
}

impl StubTarget {
    /// A call is answered by its first segment.
    async fn answer(&self, message: &OutboundMessage) -> Attempt {
        let (_, body) = &message.segments[0];
        let response = match self.respond(message, body).await {
            Ok(response) => response,
            Err(no_match) => return Err(DeliveryError::Declined(no_match)).into(),
        };

        let status = response
            .status
            .and_then(|status| StatusCode::from_u16(status).ok());
        Attempt {
            reply_delay: pick_delay(&response),
            result: response
                .result
                .map(|body| Answer {
                    body,
                    status,
                    raw: response.raw,
                })
                .map_err(DeliveryError::Permanent),
        }
    }

    /// Each segment of an asynchronous message meets the stubs by itself.
    async fn subscribe(&self, message: &OutboundMessage) -> SendResult {
        let mut answer = Payload::empty();
        for (_, body) in &message.segments {
            answer = match self.respond(message, body).await {
                Ok(response) => self.play(response).await?,
                Err(no_match) if message.wants_answer => {
                    return Err(DeliveryError::Declined(no_match));
                }
                // Stubs for subscriptions stage exceptions. With none, the handler succeeds.
                Err(_) => Payload::empty(),
            };
        }
        Ok(answer.into())
    }

    /// Takes as long as the stub says, and fails as a real handler would.
    async fn play(&self, response: StubResponse) -> Result<Payload, DeliveryError> {
        let delay = pick_delay(&response);
        let timeout = self.harness.configured.load().delivery_timeout;
        if !delay.is_zero() {
            tokio::time::sleep(delay.min(timeout.0)).await;
        }
        if delay > timeout.0 {
            let explanation =
                format!("The stub did not finish within {timeout} (delivery.timeout).");
            return Err(DeliveryError::Transient(
                Refusal::new(Reason::TargetTimeout, explanation),
                None,
            ));
        }

        response.result.map_err(|refusal| match refusal.reason {
            Reason::Busy | Reason::TargetTimeout | Reason::TargetUnreachable => {
                DeliveryError::Transient(refusal, None)
            }
            _ => DeliveryError::Permanent(refusal),
        })
    }

    /// The error says why no stub matched.
    async fn respond(
        &self,
        message: &OutboundMessage,
        body: &Payload,
    ) -> Result<StubResponse, Refusal> {
        let call = Call::new(
            &message.sender,
            &message.operation,
            &message.version,
            message.context.clone(),
            body.clone(),
            self.memory.reservation(),
        );
        let harness = self.harness.clone();
        // A raw stub has had its turn at an asynchronous message, when that came in.
        let is_call = message.mode != Mode::Async;
        let respond = move || harness.respond(&call, |stub| is_call || !stub.is_raw());
        cpu_pool::run_if_large(body.size(), respond).await
    }
}

fn pick_delay(response: &StubResponse) -> Duration {
    let delay = response
        .delay
        .map(|delay| delay.pick(&mut fastrand::Rng::new()));
    delay.unwrap_or_default()
}
