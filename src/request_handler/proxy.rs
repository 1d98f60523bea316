//! While recording, a real gateway answers.

use bytes::Bytes;
use http::{HeaderMap, header};
use percent_encoding::percent_decode_str;

use super::Visit;
use crate::broker::admit;
use crate::catalog::ClientTls;
use crate::connector::{Outcome, read_reply};
use crate::harness::{Learner, Recorder};
use crate::model::{MemoryReservation, Reason, Refusal};

impl Visit<'_> {
    /// Passes the request on as it came, whatever psigw would have made of it.
    pub(super) async fn relay(
        &mut self,
        recorder: &Recorder,
        opened: Result<(), Refusal>,
        body: Bytes,
        mut reservation: MemoryReservation,
    ) -> Result<Outcome, Refusal> {
        let (setup, head) = (self.setup, self.head);
        let limits = setup.config.settings.limits.for_bodies();
        let path = head
            .uri
            .path()
            .find(&format!("/PSIGW/{}", self.request.connector.name()))
            .map(|start| &head.uri.path()[start..]);
        let path = path.filter(|path| !percent_decode_str(path).decode_utf8_lossy().contains(".."));
        let url = path.and_then(|path| {
            format!(
                "{}{path}{}",
                recorder.upstream,
                head.uri
                    .query()
                    .map(|query| format!("?{query}"))
                    .unwrap_or_default()
            )
            .parse()
            .ok()
        });
        let mut request = http::Request::new(body);
        *request.uri_mut() = url.ok_or_else(|| {
            Refusal::new(
                Reason::BadEnvelope,
                "The path leads out of the connector, and is not passed on. Remove the .. from it.",
            )
        })?;
        (*request.method_mut(), *request.headers_mut()) =
            (head.method.clone(), end_to_end(head.headers.clone()));
        request.headers_mut().remove(header::ACCEPT_ENCODING);

        let unreachable = |cause: String| {
            Refusal::new(
                Reason::TargetUnreachable,
                "The upstream gateway did not answer.",
            )
            .with_hint(cause)
        };
        let client = setup
            .client
            .client(
                &ClientTls::default(),
                recorder.upstream.starts_with("https"),
            )
            .map_err(unreachable)?;
        let reply = client
            .send(request, limits.wire.whole, &mut reservation)
            .await
            .map_err(|failure| unreachable(format!("It {failure}.")))?;

        let local_node = setup.config.catalog.local_node();
        let catalog = Learner::catalog_for(&self.request, local_node);
        let admitted = opened.and_then(|()| admit(&catalog, &mut self.request, None, |_| false));
        let decoded = match admitted {
            Ok(Some(admitted)) => self.decode(admitted, reservation).await.map(Some),
            other => other.map(|_| None),
        };
        match decoded {
            Ok(None) => {}
            Ok(Some(decoded)) => {
                recorder.note(
                    &self.request,
                    &decoded,
                    &self.context(),
                    local_node,
                    &reply,
                    limits,
                );
                self.bodies = Some(decoded.segments);
            }
            Err(refusal) => tracing::warn!("passed on, but not recorded: {}", refusal.explanation),
        }
        let outcome = match read_reply(&reply, limits) {
            Ok(_) => Outcome::Acknowledged(self.id),
            Err(rejection) => Outcome::Refused(Refusal::new(
                Reason::TargetError,
                format!("The upstream gateway answered: {rejection}"),
            )),
        };
        let (parts, body) = reply.into_parts();
        let mut relayed = http::Response::new(body);
        (*relayed.status_mut(), *relayed.headers_mut()) = (parts.status, end_to_end(parts.headers));
        self.relayed = Some(relayed);
        Ok(outcome)
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [
        "connection",
        "keep-alive",
        "te",
        "transfer-encoding",
        "upgrade",
        "host",
        "expect",
        "content-length",
        "x-psigw-space",
    ] {
        headers.remove(name);
    }
    headers
}
