//! The files that a message becomes, in a folder or on an SFTP server.

use std::path::Path;

use super::OutboundMessage;
use crate::body::Payload;
use crate::model::Chunk;

/// A body, and the path below the folder at which it is to appear.
pub(super) struct NewFile {
    pub name: String,
    pub body: Payload,
}

/// One for each segment. The names are the same at every try.
pub(super) fn files_of(message: &OutboundMessage, wire_name: &str) -> Vec<NewFile> {
    // Both parts are psigw's own or the config's, never a sender's.
    let stem = safe_name(&format!("{wire_name}.{}", message.key()));

    let mut files = Vec::new();
    for (index, (body, chunk)) in message.chunks().enumerate() {
        let overrides = message.overrides.get(index);
        let name = overrides
            .and_then(|overrides| overrides.file_name.clone())
            .unwrap_or_else(|| format!("{stem}.{}", extension(body)));
        files.push(NewFile {
            name: numbered(name, chunk),
            body: body.clone(),
        });
    }
    files
}

/// The name under which a file is written. It is the message's own, since several may be on their
/// way to one name.
pub(super) fn draft_name(node: &str, message: &OutboundMessage) -> String {
    format!(".{}.{}.part", safe_name(node), message.key())
}

fn safe_name(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_")
}

/// A segment's number stands before the extension.
fn numbered(mut name: String, chunk: Option<Chunk>) -> String {
    if let Some(chunk) = chunk {
        let extension = Path::new(&name).extension();
        let stem_length = name.len() - extension.map_or(0, |it| ".".len() + it.len());
        name.insert_str(stem_length, &format!(".{:05}", chunk.number));
    }
    name
}

fn extension(body: &Payload) -> &'static str {
    let media_type = body.media_type();
    let mut known = ["xml", "json", "csv"].into_iter();
    known
        .find(|extension| media_type.contains(extension))
        .unwrap_or("txt")
}
