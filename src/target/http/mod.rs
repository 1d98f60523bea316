//! A node or a handler that is an HTTP server.

mod clients;
mod reply;
mod request;
mod token;

use std::time::{Duration, Instant};

pub use clients::HttpClients;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, StatusCode, Uri, header};
use reply::Reply;
use request::Post;
pub use token::GOT_NO_TOKEN;

use super::pace::Pace;
use super::{Attempt, BodyForm, DeliveryError, OutboundMessage, SendResult, Target};
use crate::body::{Payload, base64};
use crate::catalog::{Endpoint, Node};
use crate::cpu_pool;
use crate::model::{Chunk, HumanDuration, Mode, Reason, Refusal};
use crate::net::{Client, Failure};
use crate::transform::RequestOverrides;

/// To hide a shorter one would make any error unreadable, and show which letters it has.
const MIN_SECRET_BYTES: usize = 4;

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
            let message = OutboundMessage::new(self.local_node, Mode::Ping, Payload::empty());
            let reply = self
                .request(&message, vec![Payload::empty()], None, None)
                .await;
            let reply = reply.map_err(DeliveryError::into_refusal)?;

            // An API need not know what a ping is.
            let is_turned_down =
                self.protocol == Protocol::Plain && reply.response.status().is_client_error();
            if let Err(error) = judge(reply, &message).await {
                let mut refusal = error.into_refusal();
                if is_turned_down {
                    refusal.explanation = format!(
                        "{} can be reached, but turned down the ping, which is an empty POST to its \
                         url. It may take messages all the same. {}",
                        self.recipient, refusal.explanation
                    );
                }
                return Err(refusal);
            }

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
            let overrides = message.overrides.first();
            let reply = self.request(message, bodies, None, overrides).await?;
            return judge(reply, message).await;
        }

        let mut answer = Payload::empty().into();
        for (index, (body, chunk)) in message.chunks().enumerate() {
            let overrides = message.overrides.get(index);
            let reply = self
                .request(message, vec![body.clone()], chunk, overrides)
                .await?;
            answer = judge(reply, message).await?;
        }
        Ok(answer)
    }

    /// A token that is refused may have been revoked, so the request is made once more with a new
    /// one.
    async fn request(
        &self,
        message: &OutboundMessage,
        bodies: Vec<Payload>,
        chunk: Option<Chunk>,
        overrides: Option<&RequestOverrides>,
    ) -> Result<Reply, DeliveryError> {
        let mut post = self.prepare(message, bodies, chunk, overrides).await;

        let mut token = self.get_ready(message.mode, &mut post, None).await?;
        let mut reply = self.first_reachable(message, &post).await?;
        if token.is_some() && reply.response.status() == StatusCode::UNAUTHORIZED {
            reply.secrets.extend(token.iter().map(credentials));
            let earlier_secrets = reply.secrets;
            token = self.get_ready(message.mode, &mut post, token).await?;
            reply = self.first_reachable(message, &post).await?;
            reply.secrets = earlier_secrets;
        }

        reply.secrets.extend(token.iter().map(credentials));
        Ok(reply)
    }

    /// Waits for the request's turn under the endpoint's rate, and returns the token that it got.
    async fn get_ready(
        &self,
        mode: Mode,
        post: &mut Post,
        refused: Option<HeaderValue>,
    ) -> Result<Option<HeaderValue>, DeliveryError> {
        if self.endpoint.oauth2.is_none() && self.endpoint.interval.is_none() {
            return Ok(None);
        }

        Box::pin(async {
            // Requests that took their turns first would bunch up behind a slow token service.
            let mut token = self.bearer(refused.as_ref()).await?;
            if let Some(interval) = self.endpoint.interval {
                self.wait_turn(mode, interval).await?;
                token = self.bearer(None).await?;
            }

            if let Some(token) = &token {
                post.headers.insert(header::AUTHORIZATION, token.clone());
            }
            Ok(token)
        })
        .await
    }

    /// A delivery waits for as long as it takes, and a caller no longer than for an answer.
    async fn wait_turn(&self, mode: Mode, interval: Duration) -> Result<(), DeliveryError> {
        let pace = Pace::of(self.recipient.name(), &self.endpoint.urls[0]);
        let max_wait = match mode {
            Mode::Async => Duration::MAX,
            Mode::Sync | Mode::Ping => self.clients.timeout,
        };

        let turn = tokio::time::timeout(max_wait, pace.wait_turn(interval));
        turn.await.map_err(|_| {
            let explanation = format!(
                "{} has a rate, and this call got no turn within {}. Send again later.",
                self.recipient,
                HumanDuration(max_wait)
            );
            DeliveryError::Internal(Refusal::new(Reason::Busy, explanation))
        })
    }

    /// Tries the URLs in order, until one can be reached.
    async fn first_reachable(
        &self,
        message: &OutboundMessage,
        post: &Post,
    ) -> Result<Reply, DeliveryError> {
        let mut causes = Vec::new();
        for url in &self.endpoint.urls {
            let client = self.client_for(url)?;
            let address = self.url_for(url, message, post.path.as_deref())?;
            match self.exchange(&client, post, address).await {
                Ok(reply) => return Ok(reply),
                Err(Failure::Unreachable(cause)) => {
                    let server = url.authority().map_or("", |authority| authority.as_str());
                    causes.push(format!("{server}: {cause}"));
                }
                Err(failure) => return Err(self.classify(&failure)),
            }
        }

        let hint = format!("Check that it runs, and its url ({}).", causes.join("; "));
        Err(DeliveryError::unreachable(self.recipient, hint))
    }

    fn client_for(&self, url: &Uri) -> Result<Client, DeliveryError> {
        let Endpoint { tls, proxy, .. } = self.endpoint;
        let uses_tls = url.scheme_str() == Some("https");

        let client = self.clients.through(proxy.as_ref(), tls, uses_tls);
        client.map_err(|cause| {
            DeliveryError::Permanent(Refusal::new(self.recipient.error_reason(), cause))
        })
    }

    async fn exchange(&self, client: &Client, post: &Post, url: Uri) -> Result<Reply, Failure> {
        let clients = self.clients;
        let mut request = Request::new(post.body.clone());
        *request.method_mut() = post.method.clone();
        *request.uri_mut() = url;
        *request.headers_mut() = post.headers.clone();
        clients.header_case.apply(request.extensions_mut());

        let mut reservation = clients.memory.reservation();
        let response = client
            .send(request, clients.limits.wire.whole, &mut reservation)
            .await?;

        Ok(Reply {
            subject: self.recipient.to_string(),
            error_reason: self.recipient.error_reason(),
            secrets: self.secrets(),
            limits: clients.limits,
            response,
            reservation,
        })
    }

    /// What a request to it carries besides a token.
    fn secrets(&self) -> Vec<String> {
        let proxies = self.endpoint.proxy.iter();
        let for_proxy = proxies.filter_map(|proxy| proxy.authorization.as_ref());
        let headers = for_proxy.chain(self.endpoint.headers.get(header::AUTHORIZATION));

        let mut secrets: Vec<_> = headers.map(credentials).collect();
        secrets.extend(Vec::from_iter(
            secrets.iter().filter_map(|it| basic_password(it)),
        ));
        if let Recipient::Node(Node {
            password: Some(password),
            ..
        }) = self.recipient
        {
            secrets.push(password.reveal().into());
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets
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
        let explanation = format!("{} {failure}.", self.recipient);
        let refusal = |reason| Refusal::new(reason, &explanation);
        let error_reason = self.recipient.error_reason();
        match failure {
            Failure::Unreachable(_) => {
                DeliveryError::Unreachable(refusal(Reason::TargetUnreachable))
            }
            Failure::TimedOut(_) => DeliveryError::timed_out(explanation),
            // The target has the request by now, so its tries must be counted.
            Failure::Dropped(_) | Failure::NoRoom => {
                DeliveryError::Transient(refusal(error_reason), None)
            }
            Failure::TooLarge(_) => DeliveryError::Permanent(refusal(error_reason)),
        }
    }
}

async fn judge(reply: Reply, message: &OutboundMessage) -> SendResult {
    let size = reply.response.body().len();
    let wants_answer = message.wants_answer;
    cpu_pool::run_if_large(size, move || reply.judge(wants_answer)).await
}

/// What follows the scheme in an Authorization header.
fn credentials(header: &HeaderValue) -> String {
    let text = String::from_utf8_lossy(header.as_bytes());
    text.split_once(' ').unwrap_or_default().1.into()
}

fn basic_password(credentials: &str) -> Option<String> {
    let pair = String::from_utf8(base64::decode(credentials.as_bytes()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.into())
}

impl<'a> Recipient<'a> {
    fn name(self) -> &'a str {
        match self {
            Self::Node(node) => &node.name,
            Self::Handler(name) => name,
        }
    }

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
