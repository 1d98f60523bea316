//! A node or a handler that is an HTTP server.

mod clients;
mod reply;
mod request;

use std::time::Instant;

pub use clients::HttpClients;
use futures_util::future::BoxFuture;
use http::{Method, Request, Uri};
use request::Post;

use super::{Attempt, BodyForm, DeliveryError, OutboundMessage, SendResult, Target};
use crate::body::Payload;
use crate::catalog::{Endpoint, Node};
use crate::cpu_pool;
use crate::model::{Chunk, Reason, Refusal};
use crate::net::Failure;

pub(super) struct HttpTarget<'a> {
    pub clients: &'a HttpClients,
    pub local_node: &'a str,
    pub endpoint: &'a Endpoint,
    pub protocol: Protocol,
    pub recipient: Recipient<'a>,
    /// The name that the recipient knows the operation by.
    pub wire_name: String,
}

/// How a message is put on the wire.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    /// Each segment is a request of its own, with the IBInfo in its headers.
    Plain,
    /// All segments go in one MIME document.
    PeopleSoft,
}

/// Who is behind an endpoint.
#[derive(Clone, Copy)]
pub(super) enum Recipient<'a> {
    Node(&'a Node),
    Handler(&'a str),
}

impl Target for HttpTarget<'_> {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        Box::pin(async { self.send_segments(message).await.into() })
    }

    /// An external system gets an empty post that says `ping`.
    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async {
            let started = Instant::now();
            let message = OutboundMessage::ping(self.local_node);
            self.send_segments(&message)
                .await
                .map_err(DeliveryError::into_refusal)?;

            let milliseconds = started.elapsed().as_millis();
            Ok(format!("{} answered in {milliseconds} ms.", self.recipient))
        })
    }

    fn body_form(&self) -> BodyForm {
        if self.protocol == Protocol::PeopleSoft || self.endpoint.compress {
            BodyForm::Packed
        } else {
            BodyForm::Plain
        }
    }
}

impl HttpTarget<'_> {
    async fn send_segments(&self, message: &OutboundMessage) -> SendResult {
        if self.protocol == Protocol::PeopleSoft {
            if !message.is_whole() {
                return Err(self.lacks_segments(message));
            }
            let bodies = message.chunks().map(|(body, _)| body.clone()).collect();
            return self.send_request(message, bodies, None).await;
        }

        let mut answer = Payload::empty().into();
        for (body, chunk) in message.chunks() {
            answer = self
                .send_request(message, vec![body.clone()], chunk)
                .await?;
        }
        Ok(answer)
    }

    /// Tries the URLs in order, until one can be reached.
    async fn send_request(
        &self,
        message: &OutboundMessage,
        bodies: Vec<Payload>,
        chunk: Option<Chunk>,
    ) -> SendResult {
        let post = self.prepare(message, bodies, chunk).await?;

        let mut causes = Vec::new();
        for url in &self.endpoint.urls {
            match self
                .post(&post, self.url_for(url, message), message.wants_answer)
                .await
            {
                Ok(result) => return result,
                Err(Failure::Unreachable(cause)) => {
                    let server = url.authority().map_or("", |authority| authority.as_str());
                    causes.push(format!("{server}: {cause}"));
                }
                Err(failure) => return Err(self.classify(&failure)),
            }
        }

        let explanation = format!("{} cannot be reached.", self.recipient);
        let hint = format!("Check that it runs, and its url ({}).", causes.join("; "));
        Err(DeliveryError::Unreachable(
            Refusal::new(Reason::TargetUnreachable, explanation).with_hint(hint),
        ))
    }

    /// The outer error is a request that got no reply.
    async fn post(&self, post: &Post, url: Uri, wants_answer: bool) -> Result<SendResult, Failure> {
        let clients = self.clients;
        let client = match clients.get(&self.endpoint.tls, url.scheme_str() == Some("https")) {
            Ok(client) => client,
            Err(cause) => {
                return Ok(Err(DeliveryError::Permanent(Refusal::new(
                    self.recipient.error_reason(),
                    cause,
                ))));
            }
        };

        let mut request = Request::new(post.body.clone());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = url;
        *request.headers_mut() = post.headers.clone();
        clients.header_case.apply(request.extensions_mut());

        let mut reservation = clients.memory.reservation();
        let response = client
            .send(request, clients.limits.wire.whole, &mut reservation)
            .await?;
        let reply = reply::Reply {
            subject: self.recipient.to_string(),
            error_reason: self.recipient.error_reason(),
            limits: clients.limits,
            response,
            reservation,
        };
        let size = reply.response.body().len();
        Ok(cpu_pool::run_if_large(size, move || reply.judge(wants_answer)).await)
    }

    /// A MIME document's sections have no numbers, so it cannot say that some are missing.
    fn lacks_segments(&self, message: &OutboundMessage) -> DeliveryError {
        let explanation = format!(
            "{} is PeopleSoft, and would take {} of this message's {} segments for the whole of \
             it. Cancel this contract, and have the message sent again.",
            self.recipient,
            message.segments.len(),
            message.segment_count
        );
        DeliveryError::Permanent(Refusal::new(Reason::InvalidBody, explanation))
    }

    fn classify(&self, failure: &Failure) -> DeliveryError {
        let refusal = |reason| Refusal::new(reason, format!("{} {failure}.", self.recipient));
        let error_reason = self.recipient.error_reason();
        match failure {
            Failure::Unreachable(_) => {
                DeliveryError::Unreachable(refusal(Reason::TargetUnreachable))
            }
            Failure::TimedOut(_) => {
                let hint = "The limit is delivery.timeout.".to_owned();
                DeliveryError::Transient(refusal(Reason::TargetTimeout).with_hint(hint), None)
            }
            Failure::Dropped(_) => DeliveryError::Transient(refusal(error_reason), None),
            Failure::TooLarge(_) => DeliveryError::Permanent(refusal(error_reason)),
            Failure::NoRoom => DeliveryError::Internal(refusal(error_reason)),
        }
    }
}

impl Recipient<'_> {
    /// To a sender, a handler that fails is PeopleCode that fails.
    fn error_reason(self) -> Reason {
        match self {
            Self::Node(_) => Reason::TargetError,
            Self::Handler(_) => Reason::HandlerError,
        }
    }
}

/// As the subject of a sentence.
impl std::fmt::Display for Recipient<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Node(node) => write!(out, "The node {}", node.name),
            Self::Handler(name) => write!(out, "The handler {name}"),
        }
    }
}
