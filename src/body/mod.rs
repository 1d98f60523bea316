//! Message bodies: BASE64, unzipping, character sets, well-formedness, rowsets and schemas. No I/O
//! on a request's path.

pub mod base64;
mod decode;
mod edits;
pub mod fields;
pub mod json;
pub mod partition;
mod payload;
mod redact;
pub mod rowset;
pub mod schema;
pub mod search;
pub mod sheet;
pub mod text;
pub mod xml;
pub mod zip;

pub use decode::{DecodeLimits, Expect, Packing, Segment, decode, starts_packed};
pub use edits::Edits;
pub use payload::Payload;
pub use redact::{find_passwords, redact};

/// Something in a body that psigw takes, and that a real gateway may not.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Warning {
    /// The name of its lint rule.
    pub rule: &'static str,
    pub explanation: String,
}

/// BASE64 of zlib, as PeopleSoft systems send to each other.
pub fn pack(plain: &[u8]) -> String {
    base64::encode_wrapped(&zip::deflate(plain, zip::Effort::Small))
}
