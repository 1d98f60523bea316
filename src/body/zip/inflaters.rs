//! Streaming inflaters, which each thread keeps and uses again.
//!
//! An inflater's state is one large, aligned allocation. A new one for each request fragments
//! glibc's heap between the journal's entries, by hundreds of megabytes.

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

type Input = Reader<Bytes>;

thread_local! {
    static ZLIB: RefCell<ZlibDecoder<Input>> = RefCell::new(ZlibDecoder::new(no_input()));
    static RAW: RefCell<DeflateDecoder<Input>> = RefCell::new(DeflateDecoder::new(no_input()));
    static GZIP: RefCell<GzDecoder<Input>> = RefCell::new(GzDecoder::new(no_input()));
}

pub(super) fn with_zlib<T>(packed: &Bytes, read: impl FnOnce(&mut dyn Read) -> T) -> T {
    ZLIB.with_borrow_mut(|decoder| {
        decoder.reset(packed.clone().reader());
        let result = read(decoder);
        *decoder.get_mut() = no_input();
        result
    })
}

pub(super) fn with_raw_deflate<T>(packed: &Bytes, read: impl FnOnce(&mut dyn Read) -> T) -> T {
    RAW.with_borrow_mut(|decoder| {
        decoder.reset(packed.clone().reader());
        let result = read(decoder);
        *decoder.get_mut() = no_input();
        result
    })
}

pub(super) fn with_gzip<T>(packed: &Bytes, read: impl FnOnce(&mut dyn Read) -> T) -> T {
    GZIP.with_borrow_mut(|decoder| {
        decoder.reset(packed.clone().reader());
        let result = read(&mut AllMembers(decoder));
        *decoder.get_mut() = no_input();
        result
    })
}

/// What an idle inflater reads from, so that it keeps no body alive.
fn no_input() -> Input {
    Bytes::new().reader()
}

/// Reads one gzip member after another. flate2's own reader for that cannot be reset.
struct AllMembers<'a>(&'a mut GzDecoder<Input>);

impl Read for AllMembers<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(into)?;
            let rest = self.0.get_ref().get_ref();
            if length > 0 || into.is_empty() || rest.is_empty() {
                return Ok(length);
            }

            let next_member = rest.clone().reader();
            self.0.reset(next_member);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::zip::{Effort, deflate, gzip};

    fn read_all(source: &mut dyn Read) -> Option<String> {
        io::read_to_string(source).ok()
    }

    fn assert_starts_afresh(whole: Bytes, inflate: impl Fn(&Bytes) -> Option<String>) {
        for cut in 1..whole.len() {
            assert_eq!(inflate(&whole.slice(..cut)), None, "cut at {cut}");
            assert_eq!(inflate(&whole).as_deref(), Some("<A/>"), "cut at {cut}");
        }
    }

    #[test]
    fn a_stream_that_is_cut_off_leaves_nothing_for_the_next() {
        let zlib = Bytes::from(deflate(b"<A/>", Effort::Fast));
        let raw = zlib.slice(2..zlib.len() - 4);

        assert_starts_afresh(zlib, |packed| with_zlib(packed, read_all));
        assert_starts_afresh(raw, |packed| with_raw_deflate(packed, read_all));
        assert_starts_afresh(gzip(b"<A/>").into(), |packed| with_gzip(packed, read_all));
    }

    #[test]
    fn every_member_of_a_gzip_file_is_read() {
        let members = [gzip(b"<A>"), gzip(b""), gzip(b"</A>")].concat();

        assert_eq!(with_gzip(&members.into(), read_all).unwrap(), "<A></A>");
    }

    #[test]
    fn an_idle_inflater_keeps_no_body() {
        let packed = Bytes::from(gzip(b"<A/>"));
        with_gzip(&packed, |source| source.read(&mut [0])).unwrap();

        assert!(packed.is_unique());
    }
}
