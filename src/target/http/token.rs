//! OAuth2's client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use serde_json::Value;
use tokio::time::Instant;

use super::reply::without_secrets;
use super::{HttpTarget, Recipient};
use crate::body::base64;
use crate::catalog::{ClientAuth, OAuth2};
use crate::model::{Reason, Refusal, clip};
use crate::net::Failure;
use crate::target::DeliveryError;

/// By these words a stored error is known to be about the token, and not about the message.
pub const GOT_NO_TOKEN: &str = "needs a token, and psigw got none";

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 300;
/// A token is renewed this long before it expires, or after three quarters of a short life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// For a token whose service gives it no life, or a longer one.
const MAX_LIFE: Duration = Duration::from_secs(86_400);

/// One node's token. Whoever holds the lock fetches it for all.
pub(super) type TokenCache = tokio::sync::Mutex<Option<Token>>;

/// An access token. It has no `Debug`, so that it cannot be logged.
pub(super) struct Token {
    authorization: HeaderValue,
    renew_at: Instant,
}

/// A request for a token, and the words for its failures.
struct Grant<'a> {
    oauth2: &'a OAuth2,
    recipient: Recipient<'a>,
}

impl HttpTarget<'_> {
    /// The Authorization header, if the endpoint needs a token. One that the target has `refused`
    /// is replaced, unless another request has done that already.
    pub(super) async fn bearer(
        &self,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, DeliveryError> {
        let Some(oauth2) = &self.endpoint.oauth2 else {
            return Ok(None);
        };
        let grant = Grant {
            oauth2,
            recipient: self.recipient,
        };

        let cache = self.clients.token_cache(self.recipient.name());
        let Ok(mut cached) = tokio::time::timeout(self.clients.timeout, cache.lock()).await else {
            return Err(grant.outage("is slow to answer"));
        };
        cached.take_if(|token| {
            token.renew_at <= Instant::now() || Some(&token.authorization) == refused
        });

        if cached.is_none() {
            *cached = Some(self.fetch(&grant).await?);
        }
        Ok(cached.as_ref().map(|token| token.authorization.clone()))
    }

    /// The token service is reached as the node is: with its TLS settings, and through its proxy.
    async fn fetch(&self, grant: &Grant<'_>) -> Result<Token, DeliveryError> {
        let client = self.client_for(&grant.oauth2.token_url)?;
        let mut reservation = self.clients.memory.reservation();
        let asked = Instant::now();

        let reply = client.send(grant.request(), MAX_REPLY_BYTES, &mut reservation);
        match reply.await {
            Ok(reply) => grant.read(&reply, asked),
            Err(Failure::NoRoom) => Err(self.classify(&Failure::NoRoom)),
            Err(Failure::TooLarge(_)) => Err(grant.mistake("answered with far more than a token")),
            Err(failure) => Err(grant.outage(&failure.to_string())),
        }
    }
}

impl Grant<'_> {
    fn request(&self) -> Request<Bytes> {
        let oauth2 = self.oauth2;
        let mut request = Request::post(oauth2.token_url.clone())
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::ACCEPT, "application/json")
            .header(header::ACCEPT_ENCODING, "identity");

        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(oauth2.scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(oauth2.audience.iter().map(|name| ("audience", name)));
        match oauth2.client_auth {
            ClientAuth::Basic => {
                request = request.header(header::AUTHORIZATION, format!("Basic {}", self.basic()));
            }
            ClientAuth::Body => {
                form.append_pair("client_id", &oauth2.client_id);
                form.append_pair("client_secret", oauth2.client_secret.reveal());
            }
        }
        let body = form.finish().into();
        request.body(body).expect("all its parts are valid")
    }

    /// The RFC has both parts form-encoded first.
    fn basic(&self) -> String {
        let id = form_encoded(&self.oauth2.client_id);
        let secret = form_encoded(self.oauth2.client_secret.reveal());
        base64::encode(format!("{id}:{secret}").as_bytes())
    }

    /// Nothing of a reply is quoted but its error, since the rest may be a token.
    fn read(&self, reply: &Response<Bytes>, asked: Instant) -> Result<Token, DeliveryError> {
        let status = reply.status();
        let json: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        if !status.is_success() {
            let what = format!("answered HTTP {}{}", status.as_u16(), self.complaint(&json));
            let is_down = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            return Err(if is_down {
                self.outage(&what)
            } else {
                self.mistake(&what)
            });
        }

        let authorization = json["access_token"]
            .as_str()
            .filter(|token| !token.is_empty())
            .and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        let Some(mut authorization) = authorization else {
            let what = format!("answered with no access_token{}", self.complaint(&json));
            return Err(self.mistake(&what));
        };
        authorization.set_sensitive(true);

        let life = life_of(&json["expires_in"]);
        Ok(Token {
            authorization,
            renew_at: asked + life - RENEWAL_MARGIN.min(life / 4),
        })
    }

    fn complaint(&self, json: &Value) -> String {
        let parts = ["error", "error_description"].map(|key| json[key].as_str());
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
        if text.is_empty() {
            return text;
        }

        let secret = self.oauth2.client_secret.reveal();
        let spellings = [self.basic(), form_encoded(secret), secret.into()];
        let text = without_secrets(&text, &spellings);
        format!(" ({})", clip(&text, MAX_QUOTED_CHARS))
    }

    /// The node's messages wait, as if it were down itself.
    fn outage(&self, what: &str) -> DeliveryError {
        let explanation = format!("{} cannot be reached without a token.", self.recipient);
        let refusal = Refusal::new(Reason::TargetUnreachable, explanation);
        DeliveryError::Unreachable(refusal.with_hint(format!("{} {what}.", self.service())))
    }

    fn mistake(&self, what: &str) -> DeliveryError {
        let explanation = format!("{} {GOT_NO_TOKEN}.", self.recipient);
        let hint = format!("{} {what}. Check the node's oauth2.", self.service());
        DeliveryError::Permanent(Refusal::new(Reason::TargetError, explanation).with_hint(hint))
    }

    fn service(&self) -> String {
        let server = self.oauth2.token_url.authority();
        let server = server.map_or("", |server| server.as_str());
        format!("Its token service at {server}")
    }
}

/// Some services write the seconds as a string.
fn life_of(expires_in: &Value) -> Duration {
    let seconds = match expires_in {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    life.map_or(MAX_LIFE, |life| life.min(MAX_LIFE))
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
