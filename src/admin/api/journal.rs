//! The journal of requests.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Format;
use crate::body::Warning;
use crate::catalog::Candidate;
use crate::connector::Connector;
use crate::model::{IbInfo, Reason, Routing, RoutingType, TransactionId};
use crate::stub::ConnectionFault;

/// Which requests of the journal to list.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct JournalQuery {
    pub node: Option<String>,
    /// NAME or NAME.version.
    pub operation: Option<String>,
    /// accepted, refused, or a reason.
    pub outcome: Option<String>,
    /// Takes `node` and `operation` in any letter case.
    pub any_case: bool,
    /// Only higher numbers.
    pub after: Option<u64>,
    /// Only lower numbers.
    pub before: Option<u64>,
    /// Keeps the newest, or with `after` the oldest, so that paging forward skips nothing.
    pub limit: Option<usize>,
    /// Cuts each body to this many bytes.
    pub max_body: Option<usize>,
    pub format: Format,
}

/// Requests from the journal, oldest first.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Journal {
    pub requests: Vec<Request>,
    /// How many match, before `limit`.
    pub total: usize,
    /// How many the journal has dropped to stay within its size.
    pub evicted: u64,
}

/// What a sender sent, and how it was answered.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Request {
    pub number: u64,
    #[cfg_attr(test, schemars(with = "super::DateTime"))]
    pub at: Timestamp,
    pub connector: Connector,
    /// The sender's address.
    pub peer: Option<String>,
    pub node: Option<String>,
    pub operation: Option<String>,
    pub version: Option<String>,
    #[serde(rename = "type")]
    pub routing_type: Option<RoutingType>,
    pub transaction_id: TransactionId,
    pub external_message_id: Option<String>,
    /// It repeated, or added a segment to, an earlier message.
    pub repeat: bool,
    /// Why it was refused.
    pub reason: Option<Reason>,
    pub explanation: Option<String>,
    /// A handler or target is still at work.
    pub pending: bool,
    pub http_status: Option<u16>,
    pub duration_ms: Option<f64>,
    /// How a fault broke its connection.
    #[serde(rename = "break")]
    pub connection_fault: Option<ConnectionFault>,
    pub segments: usize,
    /// Decoded, with its segments joined. Null for a read-only token.
    pub body: Option<String>,
    pub body_size: usize,
    pub body_truncated: bool,
    pub lint: Vec<LintWarning>,
}

/// Something about a request that is allowed, and will hurt.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LintWarning {
    pub rule: String,
    pub explanation: String,
}

/// One request in full.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RequestDetail {
    #[serde(flatten)]
    pub request: Request,
    pub method: String,
    pub url: String,
    /// Pairs, with stars for secrets.
    pub headers: Vec<(String, String)>,
    pub credentials: IbInfo,
    pub transaction: Option<Routing>,
    pub candidates: Vec<Candidate>,
    /// The start of the body as sent, where that differs from `body`.
    pub sent: Option<String>,
    pub sent_truncated: bool,
    /// The start of the whole HTTP body, where that is an envelope or could not be read.
    pub wire: Option<String>,
    pub wire_size: usize,
    pub wire_truncated: bool,
    /// Unzipped, if it went as gzip.
    pub reply: Option<String>,
    pub reply_truncated: bool,
}

/// The HTTP body with which a request can be sent again.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Resend {
    /// Its bytes, as BASE64. Between each two pieces stood a password. Null if it cannot be had.
    pub pieces: Option<Vec<String>>,
    /// It is no longer as the request's Content-Encoding says.
    pub unpacked: bool,
    /// How it differs from what was sent, besides the passwords.
    pub differences: Vec<String>,
}

impl From<Warning> for LintWarning {
    fn from(warning: Warning) -> Self {
        Self {
            rule: warning.rule.into(),
            explanation: warning.explanation,
        }
    }
}
