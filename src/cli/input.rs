//! What commands read: files, standard input and configs.

use std::io::{self, Read};
use std::path::Path;

use crate::body::{self, DecodeLimits, Expect, Payload, Segment, text};
use crate::config::{Config, Origin};
use crate::model::{MemoryBudget, Refusal};

/// Reads a file, or standard input for none or `-`.
pub(super) fn read_input(path: Option<&Path>) -> Result<Vec<u8>, String> {
    if let Some(path) = path
        && path != Path::new("-")
    {
        return std::fs::read(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()));
    }

    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| format!("cannot read standard input: {error}"))?;
    Ok(bytes)
}

/// Reads the same as `read_input`, as text in its declared character set.
pub(super) fn read_input_text(path: Option<&Path>) -> Result<String, String> {
    let bytes = read_input(path)?;
    let decoded = text::read(&bytes, None).map_err(|refusal| refusal.explanation)?;
    Ok(text::declare_utf8(decoded).into_owned())
}

/// Reads the file of a flag, if the flag was given.
pub(super) fn read_if_given(path: Option<&Path>) -> Result<Option<Vec<u8>>, String> {
    path.map(|path| read_input(Some(path))).transpose()
}

/// As [`read_if_given`], as text.
pub(super) fn read_text_if_given(path: Option<&Path>) -> Result<Option<String>, String> {
    let text = path.map(|path| read_input_text(Some(path)));
    text.transpose()
}

/// A file's bytes as they are, once they are known to be text.
pub(super) fn read_body(path: &Path) -> Result<Payload, String> {
    let segment = Segment::plain(read_input(Some(path))?);
    decode_text(&segment).map_err(|refusal| format!("{}: {}", path.display(), refusal.explanation))
}

/// Unpacks a body that may be any text, with no limit on memory.
pub(super) fn decode_text(segment: &Segment) -> Result<Payload, Refusal> {
    let limits = DecodeLimits::GENEROUS;
    let mut memory = MemoryBudget::unlimited().reservation();
    body::decode(segment, Expect::AnyText, limits, &mut memory, |_| Ok(()))
}

/// The config file, the folder of CSV files in its place, or with neither the demo catalog.
pub(super) fn load_config(file: Option<&Path>, data: Option<&Path>) -> Result<Config, String> {
    let origin = match data {
        Some(folder) => Origin::Data(folder.into()),
        None => file.map(Path::to_path_buf).into(),
    };
    Config::load(&origin).map_err(|problems| problems.to_string())
}
