//! PeopleSoftListeningConnector: MIME documents between PeopleSoft systems.

mod read;
mod write;

pub(super) use read::{is_mime, open, read, segments_in_capture};
pub use write::status_page;
pub(super) use write::{MEDIA_TYPE, MIN_COMPRESSED_BYTES, render, write_request};

const BOUNDARY: &str = "Integration_Server_MIME_Boundary";
