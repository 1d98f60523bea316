//! What the rules made of a message when it came.

use serde::{Deserialize, Serialize};

/// What a message's deliveries, and those who ask why it went nowhere, must know of its arrival.
/// It is stored in the message's plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Screening {
    /// The `node` of the inbound routing, if each delivery must apply its rules to the original.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbound: Option<String>,
    /// The conditions on the body are left to each delivery: not all segments had come, or the
    /// inbound transform failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_deferred: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turned_away: Vec<TurnedAway>,
}

/// A routing that did not take a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TurnedAway {
    /// Where it would have gone. Absent for the inbound routing, which turns it away from all.
    pub node: Option<String>,
    /// A sentence that names the routing, and its condition or its step.
    pub explanation: String,
}

impl Screening {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
