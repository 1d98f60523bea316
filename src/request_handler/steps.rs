//! The way of one request, step by step.

use std::time::Duration;

use bytes::Bytes;
use http::{Response, header};

use super::Visit;
use crate::body::Payload;
use crate::broker::{Admitted, Decoded, Stubs, admit};
use crate::connector::{self, Connector, Outcome, Request, Wire};
use crate::cpu_pool;
use crate::harness::Learner;
use crate::model::{Field, MemoryReservation, Mode, Reason, Refusal, RequestContext};
use crate::net::Reply;
use crate::stub::ConnectionFault;

impl Visit<'_> {
    pub(super) async fn run(
        &mut self,
        tail: &str,
        body: Result<Bytes, Refusal>,
        mut reservation: MemoryReservation,
        certificate: Option<&[u8]>,
    ) -> Result<Outcome, Refusal> {
        // Even with no body, the headers say who was refused.
        let raw = body.as_ref().ok().cloned().unwrap_or_default();
        let work = raw.len()
            * if self.head.headers.contains_key(header::CONTENT_ENCODING) {
                cpu_pool::EXPECTED_RATIO
            } else {
                1
            };
        let opened;
        if work <= cpu_pool::MAX_INLINE_BYTES {
            let limits = self.setup.config.settings.limits.for_bodies();
            opened = self
                .request
                .open(Wire::new(self.head, tail, raw), limits, &mut reservation);
        } else {
            (opened, reservation) = Box::pin(self.open_in_pool(tail, raw, reservation)).await;
        }
        let body = body?;
        if let Some(recorder) = &self.handler.recorder {
            return Box::pin(self.relay(recorder, opened, body, reservation)).await;
        }
        opened?;
        let Some(admitted) = self.admit(certificate)? else {
            return Ok(Outcome::Ping);
        };
        let decoded = self.decode(admitted, reservation).await?;
        let outcome = self.take(&decoded).await;
        (self.bodies, self.lacks_subqueue) = (Some(decoded.segments), decoded.lacks_subqueue);
        outcome
    }

    async fn open_in_pool(
        &mut self,
        tail: &str,
        body: Bytes,
        mut reservation: MemoryReservation,
    ) -> (Result<(), Refusal>, MemoryReservation) {
        let (head, tail, limits) = (
            self.head.clone(),
            tail.to_owned(),
            self.setup.config.settings.limits.for_bodies(),
        );
        let mut request = Request::new(self.request.connector);
        let open = move || {
            (
                request.open(Wire::new(&head, &tail, body), limits, &mut reservation),
                request,
                reservation,
            )
        };
        let (opened, request, reservation) = cpu_pool::run(open).await;
        self.request = request;
        (opened, reservation)
    }

    fn admit(&mut self, certificate: Option<&[u8]>) -> Result<Option<Admitted>, Refusal> {
        let catalog = &self.setup.config.catalog;
        let space = self.space.as_ref().map_or("", |space| &space.name);
        let has_stub = |operation: &str| self.handler.harness.has_stub(space, operation);
        match admit(catalog, &mut self.request, certificate, has_stub) {
            Err(refusal)
                if self.handler.learner.is_some() && Learner::overrules(refusal.reason) =>
            {
                admit(
                    &Learner::catalog_for(&self.request, catalog.local_node()),
                    &mut self.request,
                    None,
                    has_stub,
                )
            }
            result => result,
        }
    }

    pub(super) fn decode(
        &mut self,
        admitted: Admitted,
        reservation: MemoryReservation,
    ) -> impl Future<Output = Result<Decoded, Refusal>> {
        self.transaction = Some(admitted.transaction.clone());
        self.variables.clone_from(&admitted.variables);
        self.handler
            .broker
            .decode(self.setup, admitted, &self.request, reservation)
    }

    /// A sound message is stored or answered, unless a fault strikes it.
    async fn take(&mut self, decoded: &Decoded) -> Result<Outcome, Refusal> {
        let (handler, admitted) = (self.handler, &decoded.admitted);
        let space = self
            .space
            .as_ref()
            .expect("a request with no space was refused");
        self.strike = handler
            .harness
            .strike(space, &admitted.node.name, &admitted.transaction);
        if let Some(refusal) = self.strike.error.take() {
            return Err(refusal);
        }
        if self.strike.breakage == Some(ConnectionFault::Reset) {
            return Err(Refusal::new(
                Reason::Busy,
                "A fault reset the connection on purpose, before the message was taken.",
            ));
        }
        if let Some(learner) = &handler.learner {
            learner.note(
                &self.request,
                admitted,
                self.setup.config.catalog.local_node(),
            );
        }
        // The two long ways are boxed, so that every request's future stays small.
        match admitted.transaction.kind.mode() {
            Mode::Async if handler.broker.store().is_none() => Ok(Outcome::Acknowledged(self.id)),
            Mode::Async => {
                let scope = space.scope();
                Box::pin(handler.broker.accept(
                    self.setup,
                    decoded,
                    &self.request,
                    self.id,
                    &scope,
                    || self.context(),
                ))
                .await
                .map(Outcome::Acknowledged)
            }
            _ => Box::pin(self.call(decoded)).await,
        }
    }

    async fn call(&mut self, decoded: &Decoded) -> Result<Outcome, Refusal> {
        let (handler, context) = (self.handler, self.context());
        // A handler may take long, and a test may ask meanwhile.
        let entry = self.entry(self.request.ib_info.clone(), Some(decoded.segments.clone()));
        self.number = entry.map(|entry| handler.harness.journal.append(entry));
        let handled = handler
            .broker
            .call(self.setup, decoded, &self.request.ib_info, self.id, context)
            .await;
        (self.strike.delay, self.slot) = (self.strike.delay + handled.delay, handled.slot);
        match handled.result {
            Err(refusal)
                if refusal.reason == Reason::NoHandler
                    && handler.learner.is_some()
                    && !decoded.admitted.has_stub =>
            {
                let text =
                    Learner::placeholder(&decoded.admitted.transaction, self.request.connector);
                Ok(Outcome::Answered(Payload::from_text(text, None).into()))
            }
            result => result.map(Outcome::Answered),
        }
    }

    pub(super) fn context(&self) -> RequestContext {
        let is_own = |name: &str| {
            self.request.connector == Connector::Rest || Field::of_parameter(name).is_none()
        };
        let query = self
            .kept
            .query()
            .into_iter()
            .filter(|(name, value)| is_own(name) && value != "***")
            .collect();
        let cookies = self
            .head
            .headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|cookie| Some(("cookie".into(), cookie.to_str().ok()?.into())));
        let headers = self
            .kept
            .headers()
            .into_iter()
            .filter(|(name, _)| name != "cookie")
            .chain(cookies)
            .collect();
        RequestContext {
            space: self
                .space
                .as_ref()
                .map(|space| space.name.clone())
                .unwrap_or_default(),
            query,
            headers,
            variables: self.variables.clone(),
        }
    }

    pub(super) async fn render(&mut self, outcome: Outcome) -> (Response<Bytes>, Outcome) {
        let (id, is_trusted) = (
            self.id,
            self.setup
                .config
                .settings
                .full_explanations
                .unwrap_or(self.handler.is_loopback),
        );
        match (self.relayed.take(), &outcome) {
            (Some(relayed), _) => (relayed, outcome),
            (None, Outcome::Answered(answer))
                if answer.body.size() > cpu_pool::MAX_INLINE_BYTES =>
            {
                let request = std::mem::replace(&mut self.request, Request::new(Connector::Http));
                let (response, outcome, request) = cpu_pool::run(move || {
                    (
                        connector::render(&request, &outcome, id, is_trusted),
                        outcome,
                        request,
                    )
                })
                .await;
                self.request = request;
                (response, outcome)
            }
            (None, _) => (
                connector::render(&self.request, &outcome, id, is_trusted),
                outcome,
            ),
        }
    }

    /// The reply, and how long it is to be held back.
    pub(super) fn conclude(
        &mut self,
        mut response: Response<Bytes>,
        outcome: Outcome,
    ) -> (Reply, Duration) {
        self.handler.header_case.apply(response.extensions_mut());
        self.report(outcome, &response);
        let reply = match self.strike.breakage {
            None => Reply::Whole(response),
            Some(ConnectionFault::Reset) => Reply::Reset,
            Some(ConnectionFault::LoseAck) => Reply::Close,
            Some(ConnectionFault::CutOff) => Reply::CutOff(response),
            Some(ConnectionFault::Garble) => Reply::Whole(response.map(|body| {
                let mut noise = fastrand::Rng::with_seed(body.len() as u64);
                (0..body.len().max(64))
                    .map(|_| noise.u8(b'#'..=b'~'))
                    .collect()
            })),
        };
        (reply, self.strike.delay)
    }
}
