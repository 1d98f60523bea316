//! While recording, a real gateway answers.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, Uri, header};

use super::exchange::Exchange;
use super::process::{Processed, Trace};
use crate::body::DecodeLimits;
use crate::broker::{self, Admission, Decoded};
use crate::catalog::ClientTls;
use crate::connector::{Connector, Outcome, Request, read_reply};
use crate::harness::{RecordedRequest, Recorder};
use crate::model::{MemoryReservation, Reason, Refusal, percent_decoded};

/// Headers that are about one connection, or are for psigw alone.
const NOT_PASSED_ON: [&str; 9] = [
    "connection",
    "keep-alive",
    "te",
    "transfer-encoding",
    "upgrade",
    "host",
    "expect",
    "content-length",
    "x-psigw-space",
];
/// A REST handler may answer with most statuses. These come from what stands in front of it.
const REST_REFUSALS: [u16; 5] = [401, 403, 407, 408, 429];

impl Exchange<'_> {
    /// Passes the request on as it came, whatever psigw would have made of it, and gives the
    /// upstream's reply if there is one.
    pub(super) async fn relay(
        &self,
        recorder: &Recorder,
        request: &Request,
        opened: Result<(), Refusal>,
        body: Bytes,
        mut reservation: MemoryReservation,
    ) -> (Processed, Option<Response<Bytes>>) {
        let reply = match self
            .send_upstream(
                &recorder.upstream,
                request.connector,
                body,
                &mut reservation,
            )
            .await
        {
            Ok(reply) => reply,
            Err(refusal) => return (Processed::refused(refusal), None),
        };

        let config = &self.snapshot.config;
        let limits = config.settings.limits.for_bodies();
        let mut trace = Trace::default();
        match self
            .decode_for_recording(recorder, request, opened, reservation)
            .await
        {
            Ok(None) => {}
            Ok(Some(decoded)) => {
                let recorded = RecordedRequest {
                    request,
                    decoded: &decoded,
                    context: self.context(request, &decoded.admitted),
                    local_node: config.catalog.local_node(),
                };
                recorder.note(&recorded, &reply, limits);
                trace = decoded.into();
            }
            Err(refusal) => tracing::warn!("passed on, but not recorded: {}", refusal.explanation),
        }

        let outcome = match upstream_error(&reply, request.connector, limits) {
            None => Outcome::Acknowledged(self.id),
            Some(error) => {
                let explanation = format!("The upstream gateway answered: {error}");
                Outcome::Refused(Refusal::new(Reason::TargetError, explanation))
            }
        };
        (Processed::new(outcome, trace), Some(relayed(reply)))
    }

    async fn send_upstream(
        &self,
        upstream: &str,
        connector: Connector,
        body: Bytes,
        reservation: &mut MemoryReservation,
    ) -> Result<Response<Bytes>, Refusal> {
        let mut request = http::Request::new(body);
        *request.method_mut() = self.head.method.clone();
        *request.uri_mut() = self.upstream_url(upstream, connector).ok_or_else(|| {
            let explanation =
                "The path leads out of the connector, and is not passed on. Remove the .. from it.";
            Refusal::new(Reason::BadEnvelope, explanation)
        })?;
        *request.headers_mut() = end_to_end(self.head.headers.clone());
        request.headers_mut().insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );

        let no_answer = |cause: String| {
            Refusal::new(
                Reason::TargetUnreachable,
                "The upstream gateway did not answer.",
            )
            .with_hint(cause)
        };
        let clients = self.snapshot.targets.clients();
        let client = clients
            .direct(&ClientTls::default(), upstream.starts_with("https"))
            .map_err(no_answer)?;
        let max_bytes = self.snapshot.config.settings.limits.for_bodies().wire.whole;
        let reply = client.send(request, max_bytes, reservation).await;
        reply.map_err(|failure| no_answer(format!("It {failure}.")))
    }

    /// `None` if the sender's path could reach anything but the connector.
    fn upstream_url(&self, upstream: &str, connector: Connector) -> Option<Uri> {
        let url = &self.head.uri;
        let start = url.path().find(&format!("/PSIGW/{}", connector.name()))?;
        let path = &url.path()[start..];
        if percent_decoded(path).contains("..") {
            return None;
        }

        let query = url
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        format!("{upstream}{path}{query}").parse().ok()
    }

    /// `None` for a ping.
    async fn decode_for_recording(
        &self,
        recorder: &Recorder,
        request: &Request,
        opened: Result<(), Refusal>,
        reservation: MemoryReservation,
    ) -> Result<Option<Decoded>, Refusal> {
        opened?;
        let catalog = recorder.catalog_for(request, self.snapshot.config.catalog.local_node());
        let admission = broker::resolve(&catalog, request).admit(None, false)?;

        match admission {
            Admission::Ping => Ok(None),
            Admission::Message(admitted) => {
                self.decode(request, admitted, reservation).await.map(Some)
            }
        }
    }
}

/// What the upstream refused the request with, if it did.
fn upstream_error(
    reply: &Response<Bytes>,
    connector: Connector,
    limits: DecodeLimits,
) -> Option<String> {
    if let Err(error) = read_reply(reply, limits) {
        return Some(error.to_string());
    }

    let status = reply.status();
    let is_refusal = match connector {
        Connector::Rest => status.is_server_error() || REST_REFUSALS.contains(&status.as_u16()),
        _ => !status.is_success(),
    };
    is_refusal.then(|| format!("HTTP {status}."))
}

fn relayed(reply: Response<Bytes>) -> Response<Bytes> {
    let (head, body) = reply.into_parts();
    let mut response = Response::new(body);
    *response.status_mut() = head.status;
    *response.headers_mut() = end_to_end(head.headers);
    response
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED_ON {
        headers.remove(name);
    }
    headers
}
