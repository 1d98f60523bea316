//! The one file of a ZIP archive.

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use flate2::CrcReader;
use memchr::memmem;
use zip::{CompressionMethod, ZipArchive};

use super::inflaters;

/// Starts each file's entry in an archive's directory.
const ENTRY_SIGNATURE: &[u8] = b"PK\x01\x02";
/// The library reads the whole directory first, into several times its size and outside the budget.
const MAX_ENTRIES: usize = 1000;

pub(super) fn with_only_file<T>(
    packed: &Bytes,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    let mut entries = memmem::find_iter(packed, ENTRY_SIGNATURE);
    if entries.nth(MAX_ENTRIES).is_some() {
        return Err(not_one_file(format!("more than {MAX_ENTRIES}")));
    }

    let mut archive = ZipArchive::new(Cursor::new(packed))?;
    if archive.len() != 1 {
        return Err(not_one_file(archive.len().to_string()));
    }

    // The library would make a new inflater for each archive. It gets only what needs none.
    let file = archive.by_index_raw(0)?;
    if file.compression() != CompressionMethod::Deflated || file.encrypted() {
        drop(file);
        return read(&mut archive.by_index(0)?);
    }

    let within_archive = |offset: u64| offset.min(packed.len() as u64) as usize;
    let start = file.data_start().ok_or(io::ErrorKind::UnexpectedEof)?;
    let end = start.saturating_add(file.compressed_size());
    let stream = packed.slice(within_archive(start)..within_archive(end));

    inflaters::with_raw_deflate(&stream, |plain| {
        read(&mut Verified {
            plain: CrcReader::new(plain),
            checksum: file.crc32(),
            bytes_left: file.size(),
        })
    })
}

fn not_one_file(count: String) -> io::Error {
    io::Error::other(format!("the ZIP archive holds {count} files, not one"))
}

/// Holds a file's plain bytes to what the directory says of them.
struct Verified<'a> {
    plain: CrcReader<&'a mut dyn Read>,
    checksum: u32,
    bytes_left: u64,
}

impl Read for Verified<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.plain.read(into)?;
        let Some(bytes_left) = self.bytes_left.checked_sub(length as u64) else {
            return Err(io::Error::other("its file is larger than it declares"));
        };
        self.bytes_left = bytes_left;

        let has_ended = length == 0 && !into.is_empty();
        if has_ended && self.plain.crc().sum() != self.checksum {
            return Err(io::Error::other("its file has the wrong checksum"));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::write::{SimpleFileOptions, ZipWriter};

    use super::*;

    /// Where these stand in a directory's entry.
    const CHECKSUM_OFFSET: usize = 16;
    const SIZE_OFFSET: usize = 24;

    fn archive(files: usize, method: CompressionMethod) -> Vec<u8> {
        let options = SimpleFileOptions::default().compression_method(method);
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for number in 0..files {
            writer.start_file(number.to_string(), options).unwrap();
            writer.write_all(b"<A/>").unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    fn text_of(archive: Vec<u8>) -> Result<String, String> {
        let text = with_only_file(&archive.into(), |file| io::read_to_string(file));
        text.map_err(|error| error.to_string())
    }

    fn with_entry_byte(offset: usize, byte: u8) -> Vec<u8> {
        let mut archive = archive(1, CompressionMethod::Deflated);
        let entry = memmem::find(&archive, ENTRY_SIGNATURE).unwrap();
        archive[entry + offset] = byte;
        archive
    }

    #[test]
    fn a_file_is_read_whether_deflated_or_stored() {
        for method in [CompressionMethod::Deflated, CompressionMethod::Stored] {
            assert_eq!(text_of(archive(1, method)).unwrap(), "<A/>");
        }
    }

    #[test]
    fn a_wrong_checksum_is_refused() {
        let error = text_of(with_entry_byte(CHECKSUM_OFFSET, 0)).unwrap_err();
        assert_eq!(error, "its file has the wrong checksum");
    }

    #[test]
    fn a_file_larger_than_it_declares_is_refused() {
        let error = text_of(with_entry_byte(SIZE_OFFSET, 3)).unwrap_err();
        assert_eq!(error, "its file is larger than it declares");
    }

    #[test]
    fn no_damaged_byte_gives_another_text() {
        let whole = archive(1, CompressionMethod::Deflated);
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0xFF;
            assert!(
                text_of(damaged).ok().is_none_or(|text| text == "<A/>"),
                "at {at}"
            );
        }
    }

    #[test]
    fn a_long_directory_is_refused_unread() {
        let error = text_of(archive(MAX_ENTRIES + 1, CompressionMethod::Stored)).unwrap_err();
        assert_eq!(error, "the ZIP archive holds more than 1000 files, not one");
    }
}
