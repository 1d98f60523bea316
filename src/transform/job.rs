//! The work on one message, and the bounds on it.

use std::sync::Arc;

use super::children::Children;
use crate::body::{DecodeLimits, Payload};
use crate::model::{
    HumanDuration, MemoryBudget, MemoryReservation, Refusal, RequestContext, Routing,
};
use crate::stub::Call;

/// The bounds on steps.
#[derive(Clone, Copy)]
pub struct TransformLimits {
    /// For one step.
    pub time: HumanDuration,
    /// Programs that run at once.
    pub processes: usize,
    /// For a step's result.
    pub bodies: DecodeLimits,
}

/// What conditions and templates see of a message, besides its body.
#[derive(Clone)]
pub struct Heading {
    pub sender: String,
    pub operation: String,
    pub version: String,
    pub context: RequestContext,
}

/// The work on one message. Each body that it handles is a [`Call`], which holds its own memory.
#[derive(Clone)]
pub struct Job {
    pub(super) heading: Arc<Heading>,
    pub(super) memory: MemoryBudget,
    pub(super) limits: TransformLimits,
    pub(super) children: Arc<Children>,
}

/// Why a step gave no result.
pub(super) enum StepError {
    /// The cause follows the step's name and a colon.
    Failed(String),
    /// There was no memory, or no free process.
    Shortage(Refusal),
}

/// A step's result while it is written, within `limits.decoded` and the memory budget.
pub(super) struct Output {
    pub bytes: Vec<u8>,
    pub reservation: MemoryReservation,
    max_bytes: usize,
}

impl Heading {
    pub fn new(sender: &str, routing: &Routing, context: RequestContext) -> Self {
        Self {
            sender: sender.into(),
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            context,
        }
    }
}

impl Job {
    /// A body that is already charged to the budget, made ready for conditions and steps.
    pub fn open(&self, body: Payload) -> Result<Call, Refusal> {
        self.adopt(body, self.memory.reservation())
    }

    pub fn open_all(&self, bodies: Vec<Payload>) -> Result<Vec<Call>, Refusal> {
        bodies.into_iter().map(|body| self.open(body)).collect()
    }

    /// The same message as an outbound asynchronous routing sees it. The sender's headers and query
    /// are stored only if somebody else reads them, so it never has them.
    pub fn without_request(&self) -> Self {
        let mut heading = Heading::clone(&self.heading);
        heading.context.headers.clear();
        heading.context.query.clear();
        Self {
            heading: heading.into(),
            ..self.clone()
        }
    }

    /// `reservation` holds `body`, and is charged for its text too.
    pub(super) fn adopt(
        &self,
        body: Payload,
        mut reservation: MemoryReservation,
    ) -> Result<Call, Refusal> {
        // A byte of another character set can take three in UTF-8.
        let is_utf8 = body.encoding() == encoding_rs::UTF_8;
        reservation.grow(body.size() * if is_utf8 { 1 } else { 3 })?;

        let heading = &self.heading;
        Ok(Call::new(
            &heading.sender,
            &heading.operation,
            &heading.version,
            heading.context.clone(),
            body,
            reservation,
        ))
    }

    pub(super) fn output(&self) -> Output {
        Output {
            bytes: Vec::new(),
            reservation: self.memory.reservation(),
            max_bytes: self.limits.bodies.decoded.whole,
        }
    }

    pub(super) fn too_slow(&self) -> StepError {
        let time = self.limits.time;
        StepError::Failed(format!(
            "it did not finish within {time} (limits.transform_time)"
        ))
    }
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), StepError> {
        self.make_room(self.bytes.len(), bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    pub fn rewritten(
        mut self,
        rewrite: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<Self, StepError> {
        let charged = self.bytes.len();
        self.bytes = rewrite(std::mem::take(&mut self.bytes));
        self.make_room(charged, self.bytes.len().saturating_sub(charged))?;
        Ok(self)
    }

    fn make_room(&mut self, held: usize, more: usize) -> Result<(), StepError> {
        if held + more > self.max_bytes {
            let limit = bytesize::ByteSize(self.max_bytes as u64);
            let cause = format!("its result is larger than {limit} (limits.decoded)");
            return Err(StepError::Failed(cause));
        }
        Ok(self.reservation.grow(more)?)
    }
}

impl From<Refusal> for StepError {
    fn from(refusal: Refusal) -> Self {
        Self::Shortage(refusal)
    }
}
