//! An opened request through the broker's steps: admit, decode, and then accept or call.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use super::exchange::Exchange;
use crate::body::{Payload, Warning};
use crate::broker::{self, Admission, Admitted, Decoded, Submission};
use crate::catalog::Catalog;
use crate::connector::{Outcome, Request};
use crate::harness::{Learner, Space};
use crate::model::{MemoryReservation, Mode, Reason, Refusal, RequestContext, Routing};
use crate::stub::ConnectionFault;

/// A request that has its outcome, and lacks only its reply.
pub(super) struct Processed {
    pub outcome: Outcome,
    pub trace: Trace,
    pub effects: ReplyEffects,
}

/// How far a request got, for its reply and for the journal.
#[derive(Default)]
pub(super) struct Trace {
    pub admitted: Option<Arc<Admitted>>,
    /// `None` unless it was decoded.
    pub bodies: Option<Vec<Payload>>,
    pub warnings: Vec<Warning>,
    /// Of a call, which is in the journal before it is answered.
    pub journal_number: Option<u64>,
}

/// What faults and stubs do to a reply.
#[derive(Default)]
pub(super) struct ReplyEffects {
    pub delay: Duration,
    pub connection_fault: Option<ConnectionFault>,
    /// What the reply says, where a raw stub gives it in place of the acknowledgement.
    pub shown: Option<Box<Outcome>>,
    /// A call's handler stays taken while its reply is held back.
    _handler: Option<OwnedSemaphorePermit>,
}

impl Processed {
    pub fn new(outcome: Outcome, trace: Trace) -> Self {
        Self {
            outcome,
            trace,
            effects: ReplyEffects::default(),
        }
    }

    pub fn refused(refusal: Refusal) -> Self {
        Self::new(Outcome::Refused(refusal), Trace::default())
    }
}

impl From<Decoded> for Trace {
    fn from(decoded: Decoded) -> Self {
        Self {
            admitted: Some(decoded.admitted),
            bodies: Some(decoded.segments),
            warnings: decoded.warnings,
            journal_number: None,
        }
    }
}

impl Exchange<'_> {
    pub(super) async fn process(
        &self,
        request: &Request,
        reservation: MemoryReservation,
    ) -> Processed {
        let admitted = match self.admit(request) {
            Ok(Admission::Message(admitted)) => admitted,
            Ok(Admission::Ping) => return Processed::new(Outcome::Ping, Trace::default()),
            Err(refusal) => return Processed::refused(refusal),
        };

        match self.decode(request, admitted.clone(), reservation).await {
            Ok(decoded) => self.take(request, decoded).await,
            Err(refusal) => {
                let trace = Trace {
                    admitted: Some(admitted),
                    ..Trace::default()
                };
                Processed::new(Outcome::Refused(refusal), trace)
            }
        }
    }

    pub(super) async fn decode(
        &self,
        request: &Request,
        admitted: Arc<Admitted>,
        reservation: MemoryReservation,
    ) -> Result<Decoded, Refusal> {
        let segments = request.segments_for(admitted.route.expect)?;
        let broker = &self.handler.broker;
        broker
            .decode(
                self.snapshot,
                admitted,
                &request.ib_info,
                segments,
                reservation,
                |admitted| self.context(request, admitted),
            )
            .await
    }

    /// While learning, a request that the catalog does not know is admitted by one made for it.
    fn admit(&self, request: &Request) -> Result<Admission, Refusal> {
        let admit_by = |catalog: &Catalog| {
            let resolution = broker::resolve(catalog, request);
            let is_stubbed = resolution
                .routing()
                .is_some_and(|routing| self.is_stubbed(routing));
            resolution.admit(self.certificate, is_stubbed)
        };

        let catalog = &self.snapshot.config.catalog;
        match (admit_by(catalog), &self.handler.learner) {
            (Err(refusal), Some(learner)) if Learner::overrules(refusal.reason) => {
                admit_by(&learner.catalog_for(request, catalog.local_node()))
            }
            (admission, _) => admission,
        }
    }

    /// A sound message is stored or answered, unless a fault strikes it.
    async fn take(&self, request: &Request, decoded: Decoded) -> Processed {
        let handler = self.handler;
        let admitted = &decoded.admitted;
        let fault = handler.harness.inject_fault(
            self.own_space(),
            &admitted.sender,
            &admitted.route.inbound,
        );
        let effects = ReplyEffects {
            delay: fault.delay,
            connection_fault: fault.connection,
            ..ReplyEffects::default()
        };
        if let Some(refusal) = fault.refusal {
            return Processed {
                outcome: Outcome::Refused(refusal),
                trace: decoded.into(),
                effects,
            };
        }

        if let Some(learner) = &handler.learner {
            learner.note(request, admitted, self.snapshot.config.catalog.local_node());
        }

        let outcome = match admitted.route.mode() {
            Mode::Async if self.has_raw_stub(admitted) => {
                return Box::pin(self.accept_with_raw_reply(request, decoded, effects)).await;
            }
            // What `accept` would say, without the cost of its future.
            Mode::Async if handler.broker.store().is_none() => Outcome::Acknowledged(self.id),
            Mode::Async => Box::pin(self.accept(request, &decoded)).await,
            Mode::Sync | Mode::Ping => return Box::pin(self.call(request, decoded, effects)).await,
        };
        Processed {
            outcome,
            trace: decoded.into(),
            effects,
        }
    }

    pub(super) async fn accept(&self, request: &Request, decoded: &Decoded) -> Outcome {
        let submission = self.submission(request, decoded);
        let scope = self.own_space().scope();

        match self
            .handler
            .broker
            .accept(self.snapshot, submission, scope)
            .await
        {
            Ok(id) => Outcome::Acknowledged(id),
            Err(refusal) => Outcome::Refused(refusal),
        }
    }

    async fn call(
        &self,
        request: &Request,
        decoded: Decoded,
        mut effects: ReplyEffects,
    ) -> Processed {
        let admitted = &decoded.admitted;
        let routing = &admitted.route.inbound;

        // A handler may take long, and a test may ask meanwhile.
        let so_far = Trace {
            admitted: Some(admitted.clone()),
            bodies: Some(decoded.segments.clone()),
            warnings: decoded.warnings.clone(),
            journal_number: None,
        };
        let entry = self.journal_entry(request, so_far, effects.connection_fault);
        let journal_number = entry.map(|entry| self.handler.harness.journal.append(entry));

        let result = self
            .handler
            .broker
            .call(self.snapshot, self.submission(request, &decoded))
            .await;
        effects.delay += result.reply_delay;
        effects._handler = result.handler;

        let is_learned = || self.handler.learner.is_some() && !self.is_stubbed(routing);
        let outcome = match result.answer {
            Ok(answer) => Outcome::Answered(answer),
            Err(refusal) if refusal.reason == Reason::NoHandler && is_learned() => {
                let text = Learner::placeholder(routing, request.connector);
                Outcome::Answered(Payload::from_text(text, None).into())
            }
            Err(refusal) => Outcome::Refused(refusal),
        };
        Processed {
            outcome,
            trace: Trace {
                journal_number,
                ..decoded.into()
            },
            effects,
        }
    }

    fn submission<'a>(&self, request: &'a Request, decoded: &'a Decoded) -> Submission<'a> {
        let admitted = &decoded.admitted;
        let context = if admitted.needs_context() {
            self.context(request, admitted)
        } else {
            RequestContext::default()
        };

        Submission {
            id: self.id,
            decoded,
            ib_info: &request.ib_info,
            context,
            soap: request.soap_for(admitted.route.expect),
            in_one_lane: false,
        }
    }

    fn is_stubbed(&self, routing: &Routing) -> bool {
        self.handler
            .harness
            .has_stub(self.own_space(), &routing.operation)
    }

    pub(super) fn own_space(&self) -> &Space {
        self.space
            .as_ref()
            .expect("a request with no space was refused")
    }
}
