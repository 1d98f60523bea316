//! What is kept of an exchange: the journal entry, the counters and the log line. All before the reply goes out.

use bytes::Bytes;
use http::Response;

use super::Visit;
use crate::body::{Packing, Payload, text};
use crate::connector::Outcome;
use crate::harness::{Completion, Entry, start_of};
use crate::model::{Field, IbInfo};

impl Visit<'_> {
    pub(super) fn entry(
        &mut self,
        mut ib_info: IbInfo,
        bodies: Option<Vec<Payload>>,
    ) -> Option<Entry> {
        ib_info.hide_secrets();
        let first = self
            .request
            .segments
            .first()
            .filter(|first| !first.bytes.is_empty());
        let is_decoded = bodies.is_some();
        // A refused body was never unpacked, so only plain text can be shown of it.
        let bodies = bodies.unwrap_or_else(|| {
            let plain = first
                .filter(|first| first.packing == Packing::Undeclared && !first.starts_packed());
            let shown = plain.map(|first| {
                let encoding = text::encoding_of(&first.bytes, first.charset.as_deref())
                    .ok()
                    .filter(|_| !first.from_envelope);
                Payload::from_text(
                    encoding
                        .unwrap_or(encoding_rs::UTF_8)
                        .decode(&start_of(&first.bytes))
                        .0,
                    None,
                )
            });
            shown.into_iter().collect()
        });
        let is_same = |sent: &Bytes| {
            bodies
                .first()
                .is_some_and(|body| !is_decoded || body.held().as_ptr() == sent.as_ptr())
        };
        Some(Entry {
            space: self.space.clone()?,
            at: self.at,
            id: self.id,
            peer: self.peer,
            connector: self.request.connector,
            head: std::mem::take(&mut self.kept),
            ib_info,
            transaction: self.transaction.clone(),
            variables: self.variables.clone(),
            // What a stranger sent packed may be an envelope, with a password in it.
            sent: first
                .filter(|first| self.transaction.is_some() && !is_same(&first.bytes))
                .map(|first| start_of(&first.bytes)),
            is_clipped: false,
            lacks_subqueue: self.lacks_subqueue,
            bodies,
            breakage: self.strike.breakage,
            ending: Default::default(),
        })
    }

    pub(super) fn report(&mut self, outcome: Outcome, response: &Response<Bytes>) {
        let (handler, took) = (self.handler, self.started.elapsed() + self.strike.delay);
        let (refusal, message) = match outcome {
            Outcome::Refused(refusal) => (Some(refusal), None),
            Outcome::Acknowledged(id) => (None, Some(id)),
            Outcome::Ping | Outcome::Answered(_) => (None, None),
        };
        handler.metrics.count(
            self.request.connector,
            refusal.as_ref().map(|refusal| refusal.reason),
            took,
        );
        if let Some(refusal) = &refusal {
            handler.refusals.write(|| {
                let [node, operation] = [Field::Node, Field::Operation]
                    .map(|field| self.request.ib_info.get(field).unwrap_or("-"));
                let peer = self
                    .peer
                    .map_or("the monitor".into(), |peer| peer.ip().to_string());
                format!(
                    "refused {operation} from {node} at {peer} as {}: {}",
                    refusal.reason,
                    refusal.full_explanation()
                )
            });
        }
        let ending = Completion {
            refusal,
            message,
            status: response.status().as_u16(),
            reply: start_of(response.body()),
            took,
        };
        match self.number {
            Some(number) => handler.harness.journal.finish(number, ending),
            None => {
                let (ib_info, bodies) = (
                    std::mem::take(&mut self.request.ib_info),
                    self.bodies.take(),
                );
                if let Some(entry) = self.entry(ib_info, bodies) {
                    handler.harness.journal.append(Entry {
                        ending: ending.into(),
                        ..entry
                    });
                }
            }
        }
    }
}
