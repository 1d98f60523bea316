//! The stages of a request that has reached a connector: open, process, render, report and reply.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use jiff::Timestamp;

use super::RequestHandler;
use super::process::Processed;
use crate::broker::{Admitted, ConfigSnapshot};
use crate::connector::{
    self, Connector, Outcome, ReplyContext, Request, Wire, without_stray_password,
};
use crate::cpu_pool;
use crate::harness::Space;
use crate::model::{MemoryReservation, Profile, Refusal, RequestContext, TransactionId};
use crate::net::Reply;
use crate::stub::ConnectionFault;

/// What is known of a request from the start. It never changes.
pub(super) struct Exchange<'a> {
    pub handler: &'a RequestHandler,
    pub snapshot: &'a Arc<ConfigSnapshot>,
    pub head: &'a Parts,
    pub peer: Option<SocketAddr>,
    pub certificate: Option<&'a [u8]>,
    /// `None` if the request named a space that cannot be had, for which it is refused.
    pub space: Option<Arc<Space>>,
    pub id: TransactionId,
    pub at: Timestamp,
    pub started: Instant,
}

/// A request whose envelope has been opened, as far as that was possible.
struct Opened {
    request: Request,
    result: Result<(), Refusal>,
    reservation: MemoryReservation,
}

impl Exchange<'_> {
    pub async fn run(
        &self,
        connector: Connector,
        tail: &str,
        body: Result<Bytes, Refusal>,
        reservation: MemoryReservation,
    ) -> Reply {
        // Even with no body, the headers say who was refused.
        let bytes = body.as_ref().ok().cloned().unwrap_or_default();
        let Opened {
            request,
            result,
            reservation,
        } = self.open(connector, tail, bytes, reservation).await;

        // The long ways are boxed, so that every request's future stays small.
        let (processed, relayed) = match (body, &self.handler.recorder, result) {
            (Ok(body), Some(recorder), opened) => {
                Box::pin(self.relay(recorder, &request, opened, body, reservation)).await
            }
            (Ok(_), None, Ok(())) => (self.process(&request, reservation).await, None),
            (Err(refusal), ..) | (_, _, Err(refusal)) => (Processed::refused(refusal), None),
        };

        let (request, mut response) = match relayed {
            Some(response) => (request, response),
            None => self.render(request, &processed).await,
        };
        self.handler.header_case.apply(response.extensions_mut());

        let Processed {
            outcome,
            trace,
            effects,
        } = processed;
        self.report(&request, outcome, trace, &effects, &response);
        drop(request);

        if !effects.delay.is_zero() {
            Box::pin(tokio::time::sleep(effects.delay)).await;
        }
        with_fault(response, effects.connection_fault)
    }

    /// What a handler or a stub learns of the request besides its body.
    pub fn context(&self, request: &Request, admitted: &Admitted) -> RequestContext {
        RequestContext {
            space: self
                .space
                .as_ref()
                .map(|space| space.name.clone())
                .unwrap_or_default(),
            variables: admitted.variables.clone(),
            resource: request
                .rest
                .as_ref()
                .map(|call| without_stray_password(&call.path).into())
                .unwrap_or_default(),
            ..connector::request_context(self.head, request.connector)
        }
    }

    async fn open(
        &self,
        connector: Connector,
        tail: &str,
        body: Bytes,
        mut reservation: MemoryReservation,
    ) -> Opened {
        let limits = self.snapshot.config.settings.limits.for_bodies();
        let is_compressed = self.head.headers.contains_key(header::CONTENT_ENCODING);
        let expected_size = body.len()
            * if is_compressed {
                cpu_pool::EXPECTED_RATIO
            } else {
                1
            };
        let open = move |head: &Parts, tail: &str| {
            let mut request = Request::new(connector);
            let result = request.open(Wire::new(head, tail, body), limits, &mut reservation);
            Opened {
                request,
                result,
                reservation,
            }
        };

        if expected_size <= cpu_pool::MAX_INLINE_BYTES {
            return open(self.head, tail);
        }
        let head = self.head.clone();
        let tail = tail.to_owned();
        cpu_pool::run(move || open(&head, &tail)).await
    }

    /// Gives the request back, since it may have gone to another thread.
    pub(super) async fn render(
        &self,
        request: Request,
        processed: &Processed,
    ) -> (Request, Response<Bytes>) {
        let id = self.id;
        let is_trusted = self
            .snapshot
            .config
            .settings
            .full_explanations
            .unwrap_or(self.handler.is_loopback);
        let render = move |request: Request,
                           admitted: Option<&Admitted>,
                           outcome: &Outcome,
                           profile: &Profile| {
            let route = admitted.map(|admitted| &admitted.route);
            let response = connector::render(
                ReplyContext {
                    request: &request,
                    route,
                    id,
                    is_trusted,
                    profile,
                },
                outcome,
            );
            (request, response)
        };

        let admitted = &processed.trace.admitted;
        let profile = &self.snapshot.config.profile;
        let shown = processed.effects.shown.as_deref();
        match shown.unwrap_or(&processed.outcome) {
            outcome @ Outcome::Answered(answer)
                if answer.body.size() > cpu_pool::MAX_INLINE_BYTES =>
            {
                let admitted = admitted.clone();
                let outcome = outcome.clone();
                let profile = profile.clone();
                cpu_pool::run(move || render(request, admitted.as_deref(), &outcome, &profile))
                    .await
            }
            outcome => render(request, admitted.as_deref(), outcome, profile),
        }
    }
}

fn with_fault(response: Response<Bytes>, fault: Option<ConnectionFault>) -> Reply {
    match fault {
        None => Reply::Whole(response),
        Some(ConnectionFault::Reset) => Reply::Reset,
        Some(ConnectionFault::LoseAck) => Reply::Close,
        Some(ConnectionFault::CutOff) => Reply::CutOff(response),
        Some(ConnectionFault::Garble) => Reply::Whole(response.map(|body| noise(body.len()))),
    }
}

fn noise(length: usize) -> Bytes {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length.max(64))
        .map(|_| random.u8(b'#'..=b'~'))
        .collect()
}
