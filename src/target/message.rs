//! What a target is given to send.

use jiff::Timestamp;

use crate::body::Payload;
use crate::model::{Chunk, Mode, OperationName, RequestContext, TransactionId};
use crate::transform::RequestOverrides;

/// A message on its way out. It is the same for every kind of target.
#[derive(Clone)]
pub struct OutboundMessage {
    pub id: TransactionId,
    pub mode: Mode,
    pub operation: String,
    pub version: String,
    /// The node that sent it to this gateway.
    pub sender: String,
    pub original_node: String,
    pub user: String,
    /// The nodes that it has been at, separated by `|`.
    pub trail: String,
    pub subqueue: String,
    pub created: Timestamp,
    /// Each with its number. A message that was released before it was whole has gaps.
    pub segments: Vec<(u32, Payload)>,
    /// How many segments the whole message has.
    pub segment_count: u32,
    /// Of the request that brought it.
    pub context: RequestContext,
    /// Somebody waits for the target's answer.
    pub wants_answer: bool,
    /// Its number, if it is one piece of a message that was split.
    pub piece: Option<u32>,
    /// From its routing's `request`: one for each segment, or none.
    pub overrides: Vec<RequestOverrides>,
}

impl OutboundMessage {
    /// A message of one segment, with a new id. It has no name yet, and no history.
    pub fn new(sender: &str, mode: Mode, body: Payload) -> Self {
        Self {
            id: TransactionId::generate(),
            mode,
            operation: String::new(),
            version: String::new(),
            sender: sender.into(),
            original_node: String::new(),
            user: String::new(),
            trail: String::new(),
            subqueue: String::new(),
            created: Timestamp::now(),
            segments: vec![(1, body)],
            segment_count: 1,
            context: RequestContext::default(),
            wants_answer: mode != Mode::Async,
            piece: None,
            overrides: Vec::new(),
        }
    }

    pub fn name(&self) -> OperationName<'_> {
        OperationName::new(&self.operation, &self.version)
    }

    /// What tells it from other messages, and is the same at every try.
    pub fn key(&self) -> String {
        match self.piece {
            // Padded, so that files sort in the order of their pieces.
            Some(number) => format!("{}-{number:05}", self.id),
            None => self.id.text(),
        }
    }

    /// Each segment, with its place unless it is the whole message.
    pub fn chunks(&self) -> impl Iterator<Item = (&Payload, Option<Chunk>)> {
        self.segments.iter().map(|(number, body)| {
            let chunk = Chunk {
                number: *number,
                count: self.segment_count,
            };
            (body, (chunk.count > 1).then_some(chunk))
        })
    }

    pub(super) fn is_whole(&self) -> bool {
        self.segments.len() == self.segment_count as usize
    }
}
