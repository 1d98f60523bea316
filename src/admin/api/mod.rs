//! The requests and replies of the admin API, which the server and its clients share.
//!
//! `schemas/admin.openapi.json` is derived from these types, and their doc comments become its
//! descriptions. A key that has been released keeps its name and its meaning.

mod actions;
mod calls;
mod catalog;
mod harness;
mod journal;
mod messages;
mod preview;
mod records;
mod status;
mod tools;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::actions::*;
pub use self::calls::*;
pub use self::catalog::*;
pub use self::harness::*;
pub use self::journal::*;
pub use self::messages::*;
pub use self::preview::*;
pub use self::records::*;
pub use self::status::*;
pub use self::tools::*;
#[cfg(test)]
use super::openapi::DateTime;
use crate::body::zip::{self, Container};
use crate::body::{Payload, redact, text};
use crate::model::keywords;

const MAX_UNZIPPED_BYTES: usize = 4 << 20;

keywords! {
    /// How a list is written.
    #[derive(Default)]
    pub enum Format {
        #[default]
        Json = "json",
        Csv = "csv",
    }
}

/// What went wrong, and the fix.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Error {
    pub error: String,
}

/// The reply of a route that has nothing to tell.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Empty {}

/// A body, or its start, as text.
#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Body {
    /// With stars for any password.
    pub text: String,
    /// Of the whole body, in bytes.
    pub size: usize,
    pub truncated: bool,
    pub content_type: String,
}

/// How much of each body a reply shows.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct BodyLimit {
    /// Cuts each body to this many bytes.
    pub max_body: Option<usize>,
}

impl Body {
    pub(super) fn start_of(body: &Payload, max_bytes: usize) -> Self {
        let (mut start, truncated) = body.start(max_bytes);
        if body.encoding() != encoding_rs::UTF_8 {
            start = text::declare_utf8(start.into()).into_owned();
        }

        Self {
            text: redact(&start).into_owned(),
            size: body.size(),
            truncated,
            content_type: body.media_type().to_string(),
        }
    }

    /// The text of bytes as they were on the wire, in whatever encoding, and unzipped if they are
    /// gzip. Also returns whether there is more.
    pub(super) fn text_of(bytes: &Bytes, max_bytes: usize) -> (String, bool) {
        let unzipped = (Container::of(bytes) == Some(Container::Gzip)).then(|| {
            zip::peek(
                bytes,
                Container::Gzip,
                max_bytes.min(MAX_UNZIPPED_BYTES) + 1,
            )
        });
        let (bytes, max_bytes) = match &unzipped {
            Some(plain) => (&plain[..], max_bytes.min(MAX_UNZIPPED_BYTES)),
            None => (&bytes[..], max_bytes),
        };

        let encoding = text::encoding_of(bytes, None).unwrap_or(encoding_rs::UTF_8);
        let body = Payload::from_text(encoding.decode(bytes).0, None);
        let start = Self::start_of(&body, max_bytes);
        (start.text, start.truncated)
    }
}
