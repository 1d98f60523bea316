//! The way of one request, step by step.

use std::time::Duration;

use bytes::Bytes;
use http::header;
use http::request::Parts;

use super::Visit;
use crate::body::Payload;
use crate::broker::{Admitted, Decoded, Stubs, admit};
use crate::connector::{self, Connector, Head, Outcome, Request, Wire};
use crate::harness::Learner;
use crate::model::{Context, Field, Lease, Mode, Reason, Refusal};
use crate::net::Reply;
use crate::stub::Breakage;

impl Visit<'_> {
    pub(super) async fn run(
        &mut self,
        tail: &str,
        body: Result<Bytes, Refusal>,
        lease: Lease,
        certificate: Option<&[u8]>,
    ) -> Result<Outcome, Refusal> {
        let (desk, raw) = (self.desk, body.as_ref().ok().cloned().unwrap_or_default());
        let (opened, lease) = self.open(tail, raw.clone(), lease).await;
        body?;
        if let Some(recorder) = &desk.recorder {
            return Box::pin(self.relay(recorder, opened, raw, lease)).await;
        }
        opened?;
        let Some(admitted) = self.admit(certificate)? else { return Ok(Outcome::Ping) };
        let decoded = self.decode(admitted, lease).await?;
        let (admitted, space) = (&decoded.admitted, self.space.clone().expect("a request with no space was refused"));
        self.strike = desk.harness.strike(&space, &admitted.node.name, &admitted.transaction.operation);
        if let Some(refusal) = self.strike.error.take() {
            return Err(refusal);
        }
        if self.strike.breakage == Some(Breakage::Reset) {
            return Err(Refusal::new(
                Reason::Busy,
                "A fault reset the connection on purpose, before the message was taken.",
            ));
        }
        if let Some(learner) = &desk.learner {
            learner.note(&self.request, admitted, self.setup.config.catalog.local_node());
        }
        match admitted.transaction.kind.mode() {
            Mode::Async if desk.broker.store().is_none() => Ok(Outcome::Acknowledged(self.id)),
            Mode::Async => {
                let scope = space.scope();
                let accepting =
                    desk.broker.accept(&self.setup, &decoded, &self.request, self.id, &scope, || self.context());
                Box::pin(accepting).await.map(Outcome::Acknowledged)
            }
            _ => Box::pin(self.call(&decoded)).await,
        }
    }

    async fn open(&mut self, tail: &str, body: Bytes, mut lease: Lease) -> (Result<(), Refusal>, Lease) {
        let (head, limits) = (self.head, self.setup.config.settings.limits.for_bodies());
        let work = body.len() * if head.headers.contains_key(header::CONTENT_ENCODING) { 8 } else { 1 };
        let query = head.uri.query().unwrap_or_default();
        if work <= crate::body::LARGE {
            return (
                self.request.open(
                    Wire { method: &head.method, tail, query, headers: &head.headers, body },
                    limits,
                    &mut lease,
                ),
                lease,
            );
        }
        let (method, tail, query, headers) =
            (head.method.clone(), tail.to_owned(), query.to_owned(), head.headers.clone());
        let mut request = Request::new(self.request.connector);
        let open = move || {
            (
                request.open(
                    Wire { method: &method, tail: &tail, query: &query, headers: &headers, body },
                    limits,
                    &mut lease,
                ),
                request,
                lease,
            )
        };
        let (opened, request, lease) = self.desk.broker.compute(work, open).await;
        self.request = request;
        (opened, lease)
    }

    fn admit(&mut self, certificate: Option<&[u8]>) -> Result<Option<Admitted>, Refusal> {
        let (catalog, query) = (&self.setup.config.catalog, self.head.uri.query().unwrap_or_default());
        let space = self.space.as_ref().map_or("", |space| &space.name);
        let has_stub = |operation: &str| self.desk.harness.has_stub(space, operation);
        match admit(catalog, &mut self.request, query, certificate, has_stub) {
            Err(refusal) if self.desk.learner.is_some() && Learner::overrules(refusal.reason) => admit(
                &Learner::catalog_for(&self.request, catalog.local_node()),
                &mut self.request,
                query,
                None,
                has_stub,
            ),
            result => result,
        }
    }

    pub(super) async fn decode(&mut self, admitted: Admitted, lease: Lease) -> Result<Decoded, Refusal> {
        self.transaction = Some(admitted.transaction.clone());
        self.variables.clone_from(&admitted.variables);
        let decoded = self.desk.broker.decode(&self.setup, admitted, &self.request, lease).await?;
        self.bodies = Some(decoded.segments.clone());
        Ok(decoded)
    }

    async fn call(&mut self, decoded: &Decoded) -> Result<Outcome, Refusal> {
        // A handler may take long, and a test may ask meanwhile.
        self.number = self.entry().map(|entry| self.desk.harness.journal.append(entry));
        let handled =
            self.desk.broker.call(&self.setup, decoded, &self.request.credentials, self.id, self.context()).await;
        (self.strike.delay, self.slot) = (self.strike.delay + handled.delay, handled.slot);
        let mut answer = match handled.result {
            Err(refusal)
                if refusal.reason == Reason::NoHandler && self.desk.learner.is_some() && !decoded.admitted.has_stub =>
            {
                Payload::from_text(Learner::placeholder(&decoded.admitted.transaction, self.request.connector), None)
                    .into()
            }
            result => result?,
        };
        let may_zip = decoded
            .admitted
            .operation
            .as_ref()
            .and_then(|operation| operation.rest.as_ref())
            .is_some_and(|rest| rest.gzip);
        answer.gzip = may_zip && accepts_gzip(self.head);
        Ok(Outcome::Answered(answer))
    }

    pub(super) fn context(&self) -> Context {
        let kept = Head::new(&self.head.method, &self.head.uri, &self.head.headers);
        let is_own = |name: &str| self.request.connector == Connector::Rest || Field::of_parameter(name).is_none();
        let query = kept.query().into_iter().filter(|(name, value)| is_own(name) && value != "***").collect();
        let cookies = self
            .head
            .headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|cookie| Some(("cookie".into(), cookie.to_str().ok()?.into())));
        let headers = kept.headers().into_iter().filter(|(name, _)| name != "cookie").chain(cookies).collect();
        Context {
            space: self.space.as_ref().map(|space| space.name.clone()).unwrap_or_default(),
            query,
            headers,
            variables: self.variables.clone(),
        }
    }

    pub(super) async fn conclude(mut self, outcome: Outcome) -> Reply {
        let is_trusted = self.setup.config.settings.full_explanations.unwrap_or(self.desk.is_loopback);
        let mut response =
            self.relayed.take().unwrap_or_else(|| connector::render(&self.request, &outcome, self.id, is_trusted));
        let (delay, breakage, _handler) = (self.strike.delay, self.strike.breakage, self.slot.take());
        if let (Outcome::Acknowledged(_), Some(row), Some(_)) = (&outcome, &self.transaction, &self.request.rest) {
            let rest =
                self.setup.config.catalog.operation(&row.operation).and_then(|operation| operation.rest.as_ref());
            *response.status_mut() =
                rest.filter(|_| self.desk.recorder.is_none()).map_or(response.status(), |rest| rest.status);
        }
        self.desk.spelling.apply(response.extensions_mut());
        self.report(outcome, &response);
        if delay > Duration::ZERO {
            tokio::time::sleep(delay).await;
        }
        match breakage {
            None => Reply::Whole(response),
            Some(Breakage::Reset) => Reply::Reset,
            Some(Breakage::LoseAck) => Reply::Close,
            Some(Breakage::CutOff) => Reply::CutOff(response),
            Some(Breakage::Garble) => Reply::Whole(response.map(|body| {
                let mut noise = fastrand::Rng::with_seed(body.len() as u64);
                (0..body.len().max(64)).map(|_| noise.u8(b'#'..=b'~')).collect()
            })),
        }
    }
}

fn accepts_gzip(head: &Parts) -> bool {
    let codings = head
        .headers
        .get_all(header::ACCEPT_ENCODING)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    codings.map(|coding| coding.split_once(';').unwrap_or((coding, ""))).any(|(name, weight)| {
        name.trim().eq_ignore_ascii_case("gzip")
            && weight.trim().strip_prefix("q=").is_none_or(|weight| weight.parse() != Ok(0.0))
    })
}
