//! What came of sending a message once.

use std::fmt::Display;
use std::time::Duration;

use crate::body::Payload;
use crate::connector::Answer;
use crate::model::{Reason, Refusal};

pub type SendResult = Result<Answer, DeliveryError>;

/// The end of one try at a target.
pub struct Attempt {
    pub result: SendResult,
    /// How long a stub wants a caller's reply held back. The call is in the journal meanwhile.
    pub reply_delay: Duration,
}

/// Why an attempt failed, by what should happen next.
#[derive(Clone, Debug)]
pub enum DeliveryError {
    /// Nothing arrived. Try again for as long as it takes.
    Unreachable(Refusal),
    /// The trouble is psigw's own, in its store or its memory. Try again for as long as it takes.
    Internal(Refusal),
    /// Try again a limited number of times, and not before the time that the target asked for.
    Transient(Refusal, Option<Duration>),
    /// It needs a person.
    Permanent(Refusal),
    /// No stub matches. A call goes on to its next destination, if it has one.
    Declined(Refusal),
}

impl Attempt {
    /// A success with nothing to say.
    pub fn done() -> Self {
        Self::without_answer(Ok(()))
    }

    /// For a target that only takes messages.
    pub(super) fn without_answer(result: Result<(), DeliveryError>) -> Self {
        result.map(|()| Payload::empty().into()).into()
    }
}

impl From<SendResult> for Attempt {
    fn from(result: SendResult) -> Self {
        Self {
            result,
            reply_delay: Duration::ZERO,
        }
    }
}

impl DeliveryError {
    pub fn damaged_body() -> Self {
        let explanation = "The stored body is damaged, and does not unzip. Edit it, or cancel it.";
        Self::Permanent(Refusal::new(Reason::BadCompression, explanation))
    }

    /// `who` is the subject of a sentence, such as "The node BADGES".
    pub(super) fn unreachable(who: impl Display, cause: String) -> Self {
        let explanation = format!("{who} cannot be reached.");
        Self::Unreachable(Refusal::new(Reason::TargetUnreachable, explanation).with_hint(cause))
    }

    pub(super) fn timed_out(explanation: String) -> Self {
        let hint = "The limit is delivery.timeout.".to_owned();
        Self::Transient(
            Refusal::new(Reason::TargetTimeout, explanation).with_hint(hint),
            None,
        )
    }

    /// Says which piece of a split message it was that failed.
    pub fn about_piece(mut self, piece: Option<u32>) -> Self {
        if let (Some(number), Self::Transient(refusal, _) | Self::Permanent(refusal)) =
            (piece, &mut self)
        {
            refusal.explanation = format!("Piece {number}: {}", refusal.explanation);
        }
        self
    }

    pub fn into_refusal(self) -> Refusal {
        match self {
            Self::Unreachable(refusal)
            | Self::Internal(refusal)
            | Self::Transient(refusal, _)
            | Self::Permanent(refusal)
            | Self::Declined(refusal) => refusal,
        }
    }
}
