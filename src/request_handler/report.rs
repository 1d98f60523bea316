//! What is kept of an exchange: the journal entry, the counters and the log line. All are written
//! before the reply goes out.

use std::sync::OnceLock;

use bytes::Bytes;
use http::Response;

use super::exchange::Exchange;
use super::process::{ReplyEffects, Trace};
use crate::body::{Expect, Packing, Payload, Segment, text};
use crate::connector::{Head, Outcome, Request};
use crate::harness::{Completion, Entry, MAX_KEPT_BYTES, start_of};
use crate::model::{Field, Mode, Refusal};
use crate::stub::ConnectionFault;

impl Exchange<'_> {
    pub(super) fn report(
        &self,
        request: &Request,
        outcome: Outcome,
        trace: Trace,
        effects: &ReplyEffects,
        response: &Response<Bytes>,
    ) {
        let took = self.started.elapsed() + effects.delay;
        let (refusal, message) = match outcome {
            Outcome::Refused(refusal) => (Some(refusal), None),
            Outcome::Acknowledged(id) => (None, Some(id)),
            Outcome::Ping | Outcome::Answered(_) => (None, None),
        };

        let reason = refusal.as_ref().map(|refusal| refusal.reason);
        self.handler.metrics.count(request.connector, reason, took);
        if let Some(refusal) = &refusal {
            self.handler
                .refusals
                .write(|| self.log_line(request, refusal));
            self.log_if_call_was_not_made(request, &trace, refusal);
        }

        let completion = Completion {
            refusal,
            message,
            status: response.status().as_u16(),
            reply: start_of(response.body()),
            took,
        };
        let journal = &self.handler.harness.journal;
        if let Some(number) = trace.journal_number {
            journal.complete(number, completion);
        } else if let Some(entry) = self.journal_entry(request, trace, effects.connection_fault) {
            journal.append(Entry {
                completion: completion.into(),
                ..entry
            });
        }
    }

    /// `None` for a request that has no space.
    pub(super) fn journal_entry(
        &self,
        request: &Request,
        trace: Trace,
        connection_fault: Option<ConnectionFault>,
    ) -> Option<Entry> {
        let admitted = trace.admitted.as_deref();
        let expect = admitted.map_or(Expect::Xml, |admitted| admitted.route.expect);
        let segments = request.segments_for(expect).unwrap_or_default();
        let first = segments.first().filter(|first| !first.bytes.is_empty());

        let is_decoded = trace.bodies.is_some();
        let bodies = trace
            .bodies
            .unwrap_or_else(|| first.and_then(refused_text).into_iter().collect());
        let is_clipped = !is_decoded
            && !bodies.is_empty()
            && first.is_some_and(|first| first.bytes.len() > MAX_KEPT_BYTES);
        let is_shown = |first: &Segment| {
            bodies
                .first()
                .is_some_and(|body| !is_decoded || body.held().as_ptr() == first.bytes.as_ptr())
        };
        // What a stranger sent packed may be an envelope, with a password in it.
        let sent = first.filter(|first| admitted.is_some() && !is_shown(first));

        let mut ib_info = request.ib_info.clone();
        ib_info.hide_secrets();
        Some(Entry {
            space: self.space.clone()?,
            at: self.at,
            id: self.id,
            peer: self.peer,
            connector: request.connector,
            head: Head::new(&self.head.method, &self.head.uri, &self.head.headers),
            ib_info,
            routing: admitted.map(|admitted| admitted.route.inbound.clone()),
            variables: admitted
                .map(|admitted| admitted.variables.clone())
                .unwrap_or_default(),
            wire: kept_wire(&request.wire, &bodies),
            wire_size: request.wire.len(),
            sent: sent.map(|first| start_of(&first.bytes)),
            bodies,
            is_clipped,
            warnings: trace.warnings,
            connection_fault,
            completion: OnceLock::new(),
        })
    }

    /// A call that was made has a number in the journal, and the broker has logged it.
    fn log_if_call_was_not_made(&self, request: &Request, trace: &Trace, refusal: &Refusal) {
        let Some(admitted) = &trace.admitted else {
            return;
        };
        if trace.journal_number.is_some() || admitted.route.mode() != Mode::Sync {
            return;
        }

        let body = request.segments.first().and_then(refused_text);
        let broker = &self.handler.broker;
        broker.log_refused_call(admitted, (self.id, self.at), body.as_ref(), refusal);
    }

    fn log_line(&self, request: &Request, refusal: &Refusal) -> String {
        let node = request.ib_info.get(Field::Node).unwrap_or("-");
        let operation = request.ib_info.get(Field::Operation).unwrap_or("-");
        let peer = self
            .peer
            .map_or("this gateway".into(), |peer| peer.ip().to_string());

        let explanation = refusal.full_explanation();
        format!(
            "refused {operation} from {node} at {peer} as {}: {explanation}",
            refusal.reason
        )
    }
}

/// All of a body that is small or is kept anyway, and else its start if nothing else shows it.
fn kept_wire(wire: &Bytes, bodies: &[Payload]) -> Bytes {
    match bodies.first().map(Payload::held) {
        _ if wire.len() <= MAX_KEPT_BYTES => wire.clone(),
        Some(held) if std::ptr::eq(&held[..], &wire[..]) => wire.clone(),
        Some(_) => Bytes::new(),
        None => start_of(wire),
    }
}

/// A refused body was never unpacked, so only plain text can be shown of it.
fn refused_text(segment: &Segment) -> Option<Payload> {
    if segment.packing != Packing::Undeclared || segment.starts_packed() {
        return None;
    }

    let encoding = match text::encoding_of(&segment.bytes, segment.charset.as_deref()) {
        Ok(declared) if !segment.from_envelope => declared,
        _ => encoding_rs::UTF_8,
    };
    let start = start_of(&segment.bytes);
    Some(Payload::from_text(encoding.decode(&start).0, None))
}
