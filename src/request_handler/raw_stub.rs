//! An asynchronous message whose reply a raw stub gives, as in a recording.

use super::exchange::Exchange;
use super::process::{Processed, ReplyEffects};
use crate::body::Payload;
use crate::broker::{Admitted, Decoded};
use crate::connector::{Answer, Outcome, Request};
use crate::cpu_pool;
use crate::model::Destination;
use crate::stub::{Call, Stub, StubResponse};

impl Exchange<'_> {
    pub(super) fn has_raw_stub(&self, admitted: &Admitted) -> bool {
        let route = &admitted.route;
        let harness = &self.handler.harness;
        route.destinations().any(|to| *to == Destination::Stub)
            && harness.has_raw_stub(self.own_space(), &route.inbound.operation)
    }

    /// Unless the stub refuses it, the message is taken as any other, and only its reply differs.
    pub(super) async fn accept_with_raw_reply(
        &self,
        request: &Request,
        decoded: Decoded,
        mut effects: ReplyEffects,
    ) -> Processed {
        let response = self.ask_raw_stubs(request, &decoded).await;
        if let Some(delay) = response.as_ref().and_then(|response| response.delay) {
            effects.delay += delay.pick(&mut fastrand::Rng::new());
        }

        let (refusal, raw) = response.map_or((None, None), |it| (it.result.err(), it.raw));
        let taken = match refusal {
            Some(refusal) => Outcome::Refused(refusal),
            None => self.accept(request, &decoded).await,
        };
        if matches!(taken, Outcome::Acknowledged(_)) && raw.is_some() {
            effects.shown = Some(Box::new(Outcome::Answered(Answer {
                raw,
                ..Payload::empty().into()
            })));
        }

        Processed {
            outcome: taken,
            trace: decoded.into(),
            effects,
        }
    }

    /// `None` if none matches.
    async fn ask_raw_stubs(&self, request: &Request, decoded: &Decoded) -> Option<StubResponse> {
        let admitted = &decoded.admitted;
        let routing = &admitted.route.inbound;
        let call = Call::new(
            &admitted.sender,
            &routing.operation,
            &routing.version,
            self.context(request, admitted),
            decoded.segments.first()?.clone(),
            self.handler.broker.memory().reservation(),
        );

        let harness = self.handler.harness.clone();
        let size = call.body_size();
        cpu_pool::run_if_large(size, move || harness.respond(&call, Stub::is_raw).ok()).await
    }
}
