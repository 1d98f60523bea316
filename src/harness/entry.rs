//! One request in the journal. It holds shared buffers, and is formatted only when it is read.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use super::Space;
use crate::body::{Payload, Warning};
use crate::connector::{Connector, Head};
use crate::model::{
    ANONYMOUS, Field, IbInfo, MemoryBudget, OperationName, Pairs, Refusal, RequestContext, Routing,
    TransactionId,
};
use crate::stub::{Call, ConnectionFault};

/// Of a reply, of a body as it was sent, and of a body too large for the journal, only this much
/// is kept.
pub const MAX_KEPT_BYTES: usize = 64 * 1024;
/// What an entry and each of its bodies take besides their buffers, roughly.
const ENTRY_OVERHEAD_BYTES: usize = 900;
const BODY_OVERHEAD_BYTES: usize = 100;

/// A request, and what became of it.
pub struct Entry {
    pub space: Arc<Space>,
    pub at: Timestamp,
    pub id: TransactionId,
    pub peer: Option<SocketAddr>,
    pub connector: Connector,
    pub head: Head,
    /// With stars for passwords.
    pub ib_info: IbInfo,
    /// `None` unless it was admitted.
    pub routing: Option<Arc<Routing>>,
    pub variables: Pairs,
    /// The HTTP body as it came, envelope and all, or its start. Nothing in it is hidden yet.
    pub wire: Bytes,
    pub wire_size: usize,
    /// The first segment as it was sent, unless that is what `bodies` holds.
    pub sent: Option<Bytes>,
    pub bodies: Vec<Payload>,
    /// `bodies` holds only the start.
    pub is_clipped: bool,
    /// From the checks of its body, which they may quote.
    pub warnings: Vec<Warning>,
    pub connection_fault: Option<ConnectionFault>,
    /// Empty while a handler or a target is at work.
    pub completion: OnceLock<Completion>,
}

/// How a request was answered.
pub struct Completion {
    pub refusal: Option<Refusal>,
    /// The message that was acknowledged. For a repeat it is an earlier request's.
    pub message: Option<TransactionId>,
    pub status: u16,
    pub reply: Bytes,
    pub took: Duration,
}

impl Entry {
    pub fn refusal(&self) -> Option<&Refusal> {
        self.completion.get()?.refusal.as_ref()
    }

    pub fn is_pending(&self) -> bool {
        self.completion.get().is_none()
    }

    pub fn is_accepted(&self) -> bool {
        !self.is_pending() && self.refusal().is_none()
    }

    pub fn message(&self) -> TransactionId {
        let acknowledged = self
            .completion
            .get()
            .and_then(|completion| completion.message);
        acknowledged.unwrap_or(self.id)
    }

    pub fn node(&self) -> Option<&str> {
        let by_default = self.routing.is_some().then_some(ANONYMOUS);
        self.ib_info.get(Field::Node).or(by_default)
    }

    /// The routing's operation and version, or else those that the request gave.
    pub fn name(&self) -> Option<OperationName<'_>> {
        match &self.routing {
            Some(routing) => Some(routing.name()),
            None => self.ib_info.operation_name(),
        }
    }

    /// `text` is an operation or an external name, with or without its version.
    pub fn is_of(&self, text: &str) -> bool {
        match &self.routing {
            Some(routing) => routing.goes_by(text),
            None => self.name().is_some_and(|name| name.is_named_by(text)),
        }
    }

    /// Each segment, as a stub's conditions would see it.
    pub fn calls(&self, memory: &MemoryBudget) -> impl Iterator<Item = Call> {
        let node = self.node().unwrap_or_default();
        let name = self.name().unwrap_or(OperationName::unversioned(""));
        let version = name.version.unwrap_or_default();
        let context = RequestContext {
            query: self.head.query(),
            headers: self.head.headers(),
            variables: self.variables.clone(),
            ..RequestContext::default()
        };

        let mut bodies = self.bodies.clone();
        if bodies.is_empty() {
            bodies.push(Payload::empty());
        }
        bodies.into_iter().map(move |body| {
            Call::new(
                node,
                name.operation,
                version,
                context.clone(),
                body,
                memory.reservation(),
            )
        })
    }

    /// Whether `kept`, which is its reply or its `sent`, is only a start.
    pub fn is_cut(kept: &Bytes) -> bool {
        kept.len() == MAX_KEPT_BYTES
    }

    /// Keeps only the start of its first body.
    pub(super) fn clip(&mut self) {
        self.bodies.truncate(1);
        for body in &mut self.bodies {
            *body = Payload::from_text(body.start(MAX_KEPT_BYTES).0, None);
        }
        self.wire = start_of(&self.wire);
        self.is_clipped = true;
    }

    /// The memory that it holds.
    pub(super) fn footprint(&self) -> usize {
        let bodies = self
            .bodies
            .iter()
            .map(|body| body.footprint() + BODY_OVERHEAD_BYTES);
        let warnings = self
            .warnings
            .iter()
            .map(|warning| warning.explanation.len());
        let mut buffers = self
            .sent
            .iter()
            .chain(self.bodies.iter().map(Payload::held));
        let is_wire_counted = buffers.any(|buffer| buffer.as_ptr() == self.wire.as_ptr());

        ENTRY_OVERHEAD_BYTES
            + self.head.footprint()
            + if is_wire_counted { 0 } else { self.wire.len() }
            + self.sent.as_ref().map_or(0, Bytes::len)
            + bodies.chain(warnings).sum::<usize>()
            + self.completion.get().map_or(0, Completion::footprint)
    }
}

impl Completion {
    pub(super) fn footprint(&self) -> usize {
        // A refusal's hint and its parameter are each about as long as its explanation.
        let refusal = self
            .refusal
            .as_ref()
            .map(|refusal| refusal.explanation.len() * 3);
        self.reply.len() + refusal.unwrap_or(0)
    }
}

/// The start of `bytes`, sharing nothing with a larger buffer.
pub fn start_of(bytes: &Bytes) -> Bytes {
    if bytes.len() <= MAX_KEPT_BYTES {
        bytes.clone()
    } else {
        Bytes::copy_from_slice(&bytes[..MAX_KEPT_BYTES])
    }
}
