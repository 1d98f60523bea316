//! zlib, gzip, ZIP and raw deflate, under a limit on what comes out.

mod archive;
mod compress;
mod inflaters;
mod window;

use std::cell::RefCell;
use std::io::{self, Read};

use bytes::Bytes;
use bytesize::ByteSize;
use libdeflater::{DecompressionError, Decompressor};

use crate::model::{MemoryReservation, Reason, Refusal};
pub use compress::{Effort, deflate, gzip};
use window::Window;

/// With more room than this, libdeflate builds larger tables, which take longer than a small
/// message does.
const NARROW_WINDOW_BYTES: usize = 8191;

thread_local! {
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

/// One of libdeflate's ways to inflate a whole stream into a buffer.
type Inflate = fn(&mut Decompressor, &[u8], &mut [u8]) -> Result<usize, DecompressionError>;

/// What is wrapped around a deflate stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Zlib,
    Gzip,
    Zip,
    RawDeflate,
}

/// How many bytes may come out, and the setting that says so.
#[derive(Clone, Copy)]
pub struct Limit {
    /// What the request's earlier segments have left of `whole`.
    pub left: usize,
    pub whole: usize,
    pub key: &'static str,
}

impl Container {
    /// Tells the three containers that have a signature apart.
    pub fn of(start: &[u8]) -> Option<Self> {
        match *start {
            [0x1F, 0x8B, 8, ..] => Some(Self::Gzip),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            [method, flags, ..] if is_zlib_header(method, flags) => Some(Self::Zlib),
            _ => None,
        }
    }
}

impl Limit {
    pub const fn new(whole: usize, key: &'static str) -> Self {
        Self {
            left: whole,
            whole,
            key,
        }
    }

    /// The refusal of a body that passes it.
    pub fn passed(self) -> Refusal {
        let explanation = format!(
            "Unzipped, the body is larger than {} ({}). \
             Send it in several requests, or raise the limit.",
            ByteSize(self.whole as u64),
            self.key
        );
        Refusal::new(Reason::TooLarge, explanation)
    }
}

/// Inflates zlib whose plain length is known, because psigw measured it earlier.
pub fn inflate_known(zlib: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut plain = vec![0; length];
    let written = INFLATER.with_borrow_mut(|inflater| inflater.zlib_decompress(zlib, &mut plain));
    (written.ok()? == length).then_some(plain)
}

/// Up to `max_bytes` plain bytes from the start; fewer if the stream ends or is damaged.
pub fn peek(packed: &Bytes, container: Container, max_bytes: usize) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = stream(packed, container, |plain| {
        plain.take(max_bytes as u64).read_to_end(&mut start)
    });
    start
}

/// Inflates, verifies the checksum, and lends the result to `then`. `reservation` is charged for
/// that long.
pub fn with_inflated<T>(
    packed: &Bytes,
    container: Container,
    limit: Limit,
    reservation: &mut MemoryReservation,
    then: impl FnOnce(&[u8], &mut MemoryReservation) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    // gzip is left to the streaming decoder, because libdeflate would stop silently after its
    // first member.
    let inflate: Inflate = match container {
        Container::Zlib => Decompressor::zlib_decompress,
        Container::RawDeflate => Decompressor::deflate_decompress,
        Container::Gzip | Container::Zip => {
            return with_streamed(packed, container, limit, reservation, then);
        }
    };

    let mut window = Window::take(packed.len());
    let room = window.room(limit.left);
    let Some(length) = inflate_at_once(inflate, packed, room) else {
        drop(window);
        return with_streamed(packed, container, limit, reservation, then);
    };

    reservation.grow(length)?;
    let result = then(&room[..length], reservation);
    reservation.release(length);
    window.put_back(length);
    result
}

/// The plain length, if libdeflate can do it in `room`.
fn inflate_at_once(inflate: Inflate, packed: &[u8], room: &mut [u8]) -> Option<usize> {
    let inflate =
        |room: &mut [u8]| INFLATER.with_borrow_mut(|inflater| inflate(inflater, packed, room).ok());

    if packed.len() < NARROW_WINDOW_BYTES / 8
        && let Some(narrow) = room.get_mut(..NARROW_WINDOW_BYTES)
        && let Some(length) = inflate(narrow)
    {
        return Some(length);
    }
    inflate(room)
}

/// As [`with_inflated`], with no window. A first pass only counts, so a zip bomb takes no memory.
fn with_streamed<T>(
    packed: &Bytes,
    container: Container,
    limit: Limit,
    reservation: &mut MemoryReservation,
    then: impl FnOnce(&[u8], &mut MemoryReservation) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let one_too_many = (limit.left as u64).saturating_add(1);
    let count = |plain: &mut dyn Read| io::copy(&mut plain.take(one_too_many), &mut io::sink());
    let length = stream(packed, container, count).map_err(damaged)? as usize;
    if length > limit.left {
        return Err(limit.passed());
    }

    reservation.grow(length)?;
    let mut plain = vec![0; length];
    stream(packed, container, |source| source.read_exact(&mut plain)).map_err(damaged)?;

    let result = then(&plain, reservation);
    reservation.release(length);
    result
}

fn stream<T>(
    packed: &Bytes,
    container: Container,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    match container {
        Container::Zlib => inflaters::with_zlib(packed, read),
        Container::Gzip => inflaters::with_gzip(packed, read),
        Container::RawDeflate => inflaters::with_raw_deflate(packed, read),
        Container::Zip => archive::with_only_file(packed, read),
    }
}

fn is_zlib_header(method: u8, flags: u8) -> bool {
    let is_deflate = method & 0x8F == 8;
    let needs_dictionary = flags & 0x20 != 0;
    let passes_check = u16::from_be_bytes([method, flags]).is_multiple_of(31);
    is_deflate && !needs_dictionary && passes_check
}

fn damaged(error: io::Error) -> Refusal {
    let cause = match error.kind() {
        io::ErrorKind::UnexpectedEof => "it is cut off".into(),
        _ => error.to_string(),
    };
    let explanation = format!(
        "The body does not unzip: {cause}. \
         Send the whole of it, as BASE64 of zlib; `psigw encode` shows how."
    );
    Refusal::new(Reason::BadCompression, explanation)
}
