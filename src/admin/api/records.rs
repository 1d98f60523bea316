//! The records behind the gateway, as one space sees them.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Actor;
use crate::body::rowset::FieldType;
use crate::model::TransactionId;

/// The config's records.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Records {
    pub records: Vec<RecordSummary>,
    /// This space has written, and so has rows of its own.
    pub written: bool,
}

/// A record's definition, and how many rows it has in this space.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordSummary {
    pub name: String,
    pub parent: Option<String>,
    pub keys: Vec<String>,
    pub fields: Vec<RecordField>,
    pub count: usize,
}

/// A field of a record.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordField {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FieldType,
}

/// Which of a record's rows are meant. By default all.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RowRange {
    /// Only rows with this text in some value, in any case.
    pub search: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// Rows, each with its values by field. Those of a reply are in key order.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RecordRows {
    pub rows: Vec<Map<String, Value>>,
}

/// What it took to replace a record's rows.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Replaced {
    pub added: usize,
    pub changed: usize,
    pub deleted: usize,
}

/// Rowsets of a record for the local node to publish. It has either `full` or `changes`.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SyncRequest {
    /// NAME or NAME.version.
    pub operation: String,
    /// Only to this node.
    pub to: Option<String>,
    pub full: Option<FullSync>,
    /// The text of a CSV file, which then is the record's rows. Each difference is a message.
    pub changes: Option<String>,
    /// Returns the messages in `bodies`, sends none, and changes no rows.
    #[serde(default)]
    pub return_bodies: bool,
    #[serde(default)]
    pub by: Actor,
}

/// All rows, in a series of messages.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FullSync {
    /// A message takes no further row once it is this large. By default 10MB.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    #[serde(serialize_with = "exact_size")]
    pub chunk: Option<ByteSize>,
    pub no_header: bool,
    pub no_trailer: bool,
}

/// A record's rowsets were published.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Synced {
    pub local_node: String,
    /// Of the messages that were stored, in order. A synchronous one has no place here.
    pub transaction_ids: Vec<TransactionId>,
    pub messages: usize,
    pub targets: Vec<String>,
    pub bodies: Vec<String>,
}

impl From<&FullSync> for crate::records::FullSync {
    fn from(request: &FullSync) -> Self {
        let chunk_bytes = request.chunk.map(crate::config::Limits::bytes);
        Self {
            chunk_bytes: chunk_bytes.unwrap_or(Self::DEFAULT_CHUNK_BYTES),
            has_header: !request.no_header,
            has_trailer: !request.no_trailer,
        }
    }
}

/// A size's own text is rounded.
fn exact_size<S: serde::Serializer>(size: &Option<ByteSize>, out: S) -> Result<S::Ok, S::Error> {
    size.map(|size| format!("{}B", size.0)).serialize(out)
}
