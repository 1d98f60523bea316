//! Publishing, pinging, sending and decoding.

use serde::{Deserialize, Serialize};

use super::{Actor, Body, Error};
use crate::connector::Connector;
use crate::model::{HumanDuration, Mode, Reason, TransactionId};
pub use crate::monitor::Pinged;

/// A message for the local node to publish.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PublishRequest {
    /// NAME or NAME.version.
    pub operation: String,
    /// Only to this node.
    pub to: Option<String>,
    pub body: Option<String>,
    /// With no body: how many Transactions to generate.
    pub rows: Option<usize>,
    #[serde(default)]
    pub by: Actor,
}

/// A message was published.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Published {
    pub transaction_id: TransactionId,
    pub targets: Vec<String>,
    /// The target's answer, if the transaction is synchronous.
    pub reply: Option<String>,
}

/// Stored messages whose delivery is waited for.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct WaitRequest {
    pub transaction_ids: Vec<TransactionId>,
    /// How long to wait for all of them.
    pub within: HumanDuration,
}

/// What came of waiting.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Waited {
    /// Every contract of every message is Done.
    pub ok: bool,
    /// Where the first message that is not Done stands, and why.
    pub explanation: Option<String>,
}

/// The node to ping.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PingRequest {
    pub node: String,
}

/// A test message, as a sender would describe it.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SendRequest {
    pub body: String,
    /// By default http.
    pub connector: Option<Connector>,
    pub from: Option<String>,
    pub password: Option<String>,
    /// NAME or NAME.version.
    pub operation: Option<String>,
    #[serde(rename = "type")]
    pub mode: Option<Mode>,
    pub version: Option<String>,
    pub to: Option<String>,
    pub message_id: Option<String>,
    pub user: Option<String>,
    pub user_password: Option<String>,
    /// For REST.
    pub method: Option<String>,
    /// For REST.
    pub path: Option<String>,
    /// Each as "Name: value".
    pub headers: Vec<String>,
    pub compress: Option<bool>,
    pub wrapper: bool,
}

/// How the gateway answered a test message.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sent {
    pub ok: bool,
    /// Left out if a fault broke the connection.
    #[serde(flatten)]
    pub answer: Option<SentAnswer>,
    pub explanation: Option<String>,
}

/// The reply to a test message.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SentAnswer {
    pub http_status: u16,
    pub transaction_id: Option<String>,
    pub reason: Option<Reason>,
    pub reply: String,
}

/// BASE64, a gateway log or a MIME capture.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DecodeRequest {
    pub text: String,
    /// Cuts each body to this many bytes.
    pub max_body: Option<usize>,
}

/// The bodies that were found, in order.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Decoded {
    pub bodies: Vec<DecodedBody>,
}

/// A body, or why it cannot be decoded.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum DecodedBody {
    Body(Body),
    Error(Error),
}
