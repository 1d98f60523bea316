//! A fault as users write it, in the config or to the API.

use serde::{Deserialize, Serialize};

use super::Delay;
use super::spec::NUMBER_NEEDS_ERROR;
use crate::model::{MessageNumber, Reason, keywords};

keywords! {
    /// What happens to the connection.
    pub enum ConnectionFault {
        /// Reset before the message is taken.
        Reset = "reset",
        /// The message is taken, and the reply stops halfway.
        CutOff = "cut-off",
        /// The message is taken, and the reply's body is noise.
        Garble = "garble",
        /// The message is taken, and the connection closes with no reply.
        LoseAck = "lose-ack",
    }
}

/// Trouble on purpose, for requests that would otherwise be accepted.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FaultSpec {
    /// Only for this operation, as NAME or NAME.version.
    pub operation: Option<String>,
    /// Only for this requesting node.
    pub node: Option<String>,
    /// Refuses the request with this PeopleSoft error.
    pub error: Option<Reason>,
    /// The error's message set and number, such as "158,55", in place of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<MessageNumber>,
    /// Breaks the connection or the reply.
    #[serde(rename = "break")]
    pub breakage: Option<ConnectionFault>,
    /// Holds the reply back: "200ms", or a random "100ms..2s".
    pub delay: Option<Delay>,
    /// Strikes this many times, and is then used up.
    pub times: Option<u64>,
    /// Strikes this share of the calls, from 0 to 1.
    pub share: Option<f64>,
    /// The same seed strikes the same calls, with the same delays.
    pub seed: u64,
}

impl FaultSpec {
    pub fn check(&self) -> Result<(), String> {
        if self.number.is_some() && self.error.is_none() {
            return Err(NUMBER_NEEDS_ERROR.into());
        }
        if self.error.is_none() && self.breakage.is_none() && self.delay.is_none() {
            return Err("a fault needs an error, a break or a delay.".into());
        }
        if self.error.is_some() && self.breakage.is_some() {
            return Err("a fault has an error or a break, but not both.".into());
        }
        if let Some(share) = self.share
            && !(0.0..=1.0).contains(&share)
        {
            return Err(
                "share is a number from 0 to 1: write 0.1 for a tenth of the calls.".into(),
            );
        }
        Ok(())
    }
}
