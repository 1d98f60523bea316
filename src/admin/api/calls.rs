//! Logged synchronous calls.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Body, ErrorRecord, Total};
use crate::model::{Status, TransactionId};
use crate::store;

/// One page of logged calls.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Calls {
    pub calls: Vec<Call>,
    /// The `after` for the next page, if there may be one.
    pub next: Option<TransactionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<Total>,
}

/// A synchronous call in the log.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Call {
    pub id: TransactionId,
    pub operation: String,
    pub version: String,
    #[serde(rename = "type")]
    #[cfg_attr(test, schemars(with = "crate::model::RoutingType"))]
    pub routing_type: String,
    pub sender: String,
    pub target: String,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub started: Timestamp,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub ended: Timestamp,
    pub status: Status,
}

/// A logged call. It has bodies if it was logged in detail, and the token may see them.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallDetail {
    pub call: Call,
    pub errors: Vec<ErrorRecord>,
    pub request: Option<Body>,
    pub response: Option<Body>,
}

impl From<store::LoggedCall> for Call {
    fn from(call: store::LoggedCall) -> Self {
        Self {
            id: call.id,
            operation: call.operation,
            version: call.version,
            routing_type: call.kind,
            sender: call.sender,
            target: call.target,
            started: call.started,
            ended: call.ended,
            status: call.status,
        }
    }
}
