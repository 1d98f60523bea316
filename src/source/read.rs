//! A claimed file as a body, within the limits of a request's.

use std::io::{self, Read};
use std::path::Path;

use bytesize::ByteSize;
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use encoding_rs::Encoding;

use super::inbox::unless_gone;
use crate::body::{Packing, Segment};
use crate::model::{MemoryReservation, Reason, Refusal};

/// `None` if another gateway has finished the file.
pub(super) fn read_body(
    folder: &Dir,
    path: &Path,
    charset: Option<&'static Encoding>,
    limit: ByteSize,
    reservation: &mut MemoryReservation,
) -> io::Result<Option<Result<Segment, Refusal>>> {
    let Some(metadata) = unless_gone(folder.symlink_metadata(path))? else {
        return Ok(None);
    };
    let size = metadata.len();
    if let Err(refusal) = check(&metadata, limit).and_then(|()| reservation.grow(size as usize)) {
        return Ok(Some(Err(refusal)));
    }

    let file = match unless_gone(open(folder, path)) {
        Ok(None) => return Ok(None),
        Ok(Some(file)) => file,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let explanation = "psigw's user may not read the file. Change its permissions.";
            return Ok(Some(Err(Refusal::new(Reason::InvalidBody, explanation))));
        }
        Err(error) => return Err(error),
    };
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;

    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let (name, packing) = match name.strip_suffix(".gz") {
        Some(inner) => (inner, Packing::Gzip),
        None => (name.as_str(), Packing::Undeclared),
    };
    Ok(Some(Ok(Segment {
        bytes: bytes.into(),
        packing,
        charset: charset.map(|encoding| encoding.name().into()),
        content_type: media_type(name).map(Into::into),
        from_envelope: false,
    })))
}

/// It does not wait, in case a pipe has just taken the file's place.
fn open(folder: &Dir, path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    folder.open_with(path, options.read(true))
}

fn check(metadata: &Metadata, limit: ByteSize) -> Result<(), Refusal> {
    if !metadata.is_file() {
        let explanation = "It is a link or a device, and psigw opens only ordinary files.";
        return Err(Refusal::new(Reason::InvalidBody, explanation));
    }
    if metadata.len() > limit.0 {
        let explanation = format!(
            "The file has {}, and the limit is {limit} (limits.body). Split it, or raise the limit.",
            ByteSize(metadata.len())
        );
        return Err(Refusal::new(Reason::TooLarge, explanation));
    }
    Ok(())
}

fn media_type(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "xml" => Some("text/xml"),
        "json" => Some("application/json"),
        "csv" => Some("text/csv"),
        _ => None,
    }
}
