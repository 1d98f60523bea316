use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri, header};

use super::{Attempt, DeliveryError, OutboundMessage, TargetClient};
use crate::body::{self, DecodeLimits, Expect, Payload, Segment, redact};
use crate::catalog::Endpoint;
use crate::connector::{Connector, Outgoing, compose, read_reply};
use crate::cpu_pool;
use crate::model::{
    Field, FieldSource, MemoryBudget, MemoryReservation, Reason, Refusal, RequestContext, clip,
};
use crate::net::Failure;

const KEPT_OF_AN_ERROR: usize = 900;
const TRY_AGAIN: [u16; 5] = [408, 429, 502, 503, 504];
/// One target's outgoing bodies take this part of limits.memory, or one body if that is more.
const SHARES: usize = 8;
const MEMORY_POLL: std::time::Duration = std::time::Duration::from_millis(50);

impl TargetClient {
    /// All segments go in one MIME document.
    pub(super) async fn to_peoplesoft(
        &self,
        who: &str,
        endpoint: &Endpoint,
        parcel: &OutboundMessage<'_>,
    ) -> Attempt {
        let _room = self
            .reserve(
                who,
                parcel
                    .segments
                    .iter()
                    .map(|segment| segment.footprint() * 3)
                    .sum(),
                parcel,
            )
            .await;
        let (ib_info, bodies) = (parcel.ib_info.clone(), parcel.segments.to_vec());
        let size = bodies.iter().map(Payload::footprint).sum();
        let write = move || {
            compose(&Outgoing {
                connector: Connector::PeopleSoft,
                ib_info: &ib_info,
                bodies: &bodies,
                compress: None,
                wrapper: false,
            })
        };
        self.post(
            who,
            endpoint,
            parcel,
            cpu_pool::run_if_large(size, write).await,
        )
        .await
    }

    /// Each segment is a request of its own.
    pub async fn to_endpoint(
        &self,
        who: &str,
        endpoint: &Endpoint,
        parcel: &OutboundMessage<'_>,
    ) -> Attempt {
        let mut answer = Payload::from_text("", None).into();
        for (segment, chunk) in parcel.numbered() {
            let mut ib_info = parcel.ib_info.clone();
            if let Some((number, count)) = chunk {
                ib_info.set_if_absent(Field::DataChunk, &number.to_string(), FieldSource::Header);
                ib_info.set_if_absent(
                    Field::DataChunkCount,
                    &count.to_string(),
                    FieldSource::Header,
                );
            }
            let _room = self.reserve(who, segment.size(), parcel).await;
            let (segment, compress) = (segment.clone(), Some(endpoint.compress));
            let size = segment.size();
            let write = move || {
                let outgoing = Outgoing {
                    connector: Connector::Http,
                    ib_info: &ib_info,
                    bodies: std::slice::from_ref(&segment),
                    compress,
                    wrapper: false,
                };
                Some(compose(&outgoing)).filter(|(_, bytes)| {
                    bytes.is_empty() == (segment.size() == 0) || compress == Some(true)
                })
            };
            let written = cpu_pool::run_if_large(size, write).await;
            let damaged = || {
                DeliveryError::Permanent(Refusal::new(
                    Reason::BadCompression,
                    "The stored body is damaged, and does not unzip. Edit it, or cancel it.",
                ))
            };
            let (mut headers, bytes) = written.ok_or_else(damaged)?;
            headers.insert("nonrepudiation", HeaderValue::from_static("N"));
            let cookies = parcel
                .context
                .iter()
                .flat_map(|context| &context.headers)
                .filter(|(name, _)| name == "cookie");
            let extra = cookies.map(|(_, value)| ("cookie", value)).chain(
                parcel
                    .soap_action
                    .iter()
                    .map(|action| ("soapaction", action)),
            );
            for (name, value) in
                extra.filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)))
            {
                headers.append(name, value);
            }
            answer = self.post(who, endpoint, parcel, (headers, bytes)).await?;
        }
        Ok(answer)
    }

    /// A delivery can wait its turn for memory. A synchronous call's body is charged already.
    async fn reserve(
        &self,
        who: &str,
        bytes: usize,
        parcel: &OutboundMessage<'_>,
    ) -> MemoryReservation {
        let share = self.memory.limit() / SHARES;
        let mut reservation = self
            .outgoing
            .lock()
            .entry(who.into())
            .or_insert_with(|| MemoryBudget::new(share))
            .reservation();
        while !parcel.wants_answer && reservation.grow(bytes.min(share)).is_err() {
            tokio::time::sleep(MEMORY_POLL).await;
        }
        reservation
    }

    /// Tries the URLs in order, until one can be reached.
    async fn post(
        &self,
        who: &str,
        endpoint: &Endpoint,
        parcel: &OutboundMessage<'_>,
        (mut headers, bytes): (HeaderMap, Bytes),
    ) -> Attempt {
        headers.extend(endpoint.headers.clone());
        headers.insert(header::CONTENT_LENGTH, bytes.len().into());
        let (mut reservation, mut causes) = (self.memory.reservation(), Vec::new());
        for url in &endpoint.urls {
            let client = self.client(&endpoint.tls, url.scheme_str() == Some("https"));
            let client = client.map_err(|cause| {
                DeliveryError::Permanent(Refusal::new(Reason::TargetError, cause))
            })?;
            let mut request = Request::new(bytes.clone());
            (
                *request.method_mut(),
                *request.uri_mut(),
                *request.headers_mut(),
            ) = (
                Method::POST,
                with_query(url, parcel.context),
                headers.clone(),
            );
            self.header_case.apply(request.extensions_mut());
            let refusal =
                |reason, failure: &Failure| Refusal::new(reason, format!("{who} {failure}."));
            return match client
                .send(request, self.limits.wire.whole, &mut reservation)
                .await
            {
                Ok(reply) => {
                    let (who, wants_answer, limits) =
                        (who.to_owned(), parcel.wants_answer, self.limits);
                    cpu_pool::run_if_large(reply.body().len(), move || {
                        judge(&who, &reply, wants_answer, limits, &mut reservation)
                    })
                    .await
                }
                Err(Failure::Unreachable(cause)) => {
                    causes.push(format!(
                        "{}: {cause}",
                        url.authority().map_or("", |authority| authority.as_str())
                    ));
                    continue;
                }
                Err(failure @ Failure::TimedOut(_)) => Err(DeliveryError::Transient(
                    refusal(Reason::TargetTimeout, &failure)
                        .with_hint("The limit is delivery.timeout.".to_owned()),
                )),
                Err(failure @ Failure::TooLarge(_)) => Err(DeliveryError::Permanent(refusal(
                    Reason::TargetError,
                    &failure,
                ))),
                Err(failure) => Err(DeliveryError::Transient(refusal(
                    Reason::TargetError,
                    &failure,
                ))),
            };
        }
        let refusal = Refusal::new(
            Reason::TargetUnreachable,
            format!("{who} cannot be reached."),
        );
        Err(DeliveryError::Unreachable(refusal.with_hint(format!(
            "Check that it runs, and its url ({}).",
            causes.join("; ")
        ))))
    }
}

fn judge(
    who: &str,
    reply: &Response<Bytes>,
    wants_answer: bool,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Attempt {
    let status = reply.status();
    let setback = |is_passing: bool, what: String| {
        let refusal = Refusal::new(Reason::TargetError, format!("{who} answered {what}"));
        Err(if is_passing {
            DeliveryError::Transient(refusal)
        } else {
            DeliveryError::Permanent(refusal)
        })
    };
    let segment = match read_reply(reply, limits) {
        Err(rejection) if status.is_success() && !rejection.is_peoplesofts => {
            Segment::plain(reply.body().clone())
        }
        Err(rejection) if status.is_success() => {
            return setback(
                rejection.status_code == 10,
                format!("with an error: {rejection}"),
            );
        }
        Err(rejection) => {
            return setback(
                TRY_AGAIN.contains(&status.as_u16()),
                format!("HTTP {}: {rejection}", status.as_u16()),
            );
        }
        Ok(_) if !status.is_success() => {
            let start = String::from_utf8_lossy(
                &reply.body()[..reply.body().len().min(KEPT_OF_AN_ERROR * 4)],
            );
            let text = if start.trim().is_empty() {
                "(no text)"
            } else {
                start.trim()
            };
            return setback(
                TRY_AGAIN.contains(&status.as_u16()),
                format!(
                    "HTTP {}: {}",
                    status.as_u16(),
                    clip(&redact(text), KEPT_OF_AN_ERROR)
                ),
            );
        }
        Ok(segment) => segment,
    };
    if !wants_answer {
        return Ok(Payload::from_text("", None).into());
    }
    match body::decode(&segment, Expect::AnyText, limits, reservation, |_| Ok(())) {
        Ok(body) => Ok(body.into()),
        Err(refusal) => setback(
            false,
            format!("with a body that cannot be read. {}", refusal.explanation),
        ),
    }
}

/// A sender adds parameters, encoded, and can change nothing else of the URL.
fn with_query(url: &Uri, context: Option<&RequestContext>) -> Uri {
    let fixed: Vec<_> = form_urlencoded::parse(url.query().unwrap_or_default().as_bytes())
        .map(|(name, _)| name)
        .collect();
    let given = context
        .into_iter()
        .flat_map(|context| context.variables.iter().chain(&context.query));
    let mut added = indexmap::IndexSet::new();
    added.extend(given.filter(|(name, _)| !fixed.iter().any(|fixed| fixed == name)));
    if added.is_empty() {
        return url.clone();
    }
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(added)
        .finish();
    format!(
        "{url}{}{query}",
        if url.query().is_some() { '&' } else { '?' }
    )
    .parse()
    .unwrap_or_else(|_| url.clone())
}
