//! zlib, gzip, ZIP and raw deflate, under a limit on what comes out.

use std::cell::RefCell;
use std::io::{self, Cursor, Read};

use bytesize::ByteSize;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use libdeflater::{CompressionLvl, Compressor, Decompressor};
use parking_lot::Mutex;

use crate::model::{MemoryReservation, Reason, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Zlib,
    Gzip,
    Zip,
    RawDeflate,
}

#[derive(Clone, Copy)]
pub enum Effort {
    /// For the store, where every message pays for it.
    Fast,
    /// For the wire.
    Small,
}

/// libdeflate is the fastest inflater, but needs all of its room up front. Each thread keeps this much address
/// space for it; only the pages that a message reaches become memory.
const WINDOW: usize = 32 << 20;
/// With more room than this, libdeflate builds larger tables, which take longer than a small message does.
const NARROW: usize = 8191;
/// A window that was filled past this point leaves its thread.
const KEPT: usize = 4 << 20;
/// Fresh pages cost more than inflating into them, so a few such windows wait here for the next large message.
static USED_WINDOWS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
const MOST_USED_WINDOWS: usize = 2;

thread_local! {
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
    static SCRATCH: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
    // `CompressionLvl::fastest` is level 0, which does not compress.
static FAST_DEFLATER: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::new(1).expect("it is a level")));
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

fn is_zlib_header(method: u8, flags: u8) -> bool {
    let needs_dictionary = flags & 0x20 != 0;
    method & 0x8F == 8
        && !needs_dictionary
        && u16::from_be_bytes([method, flags]).is_multiple_of(31)
}

pub fn deflate(plain: &[u8], effort: Effort) -> Vec<u8> {
    let compress = |deflater: &mut Compressor| {
        let mut zlib = vec![0; deflater.zlib_compress_bound(plain.len())];
        let length = deflater
            .zlib_compress(plain, &mut zlib)
            .expect("the buffer has the bound's size");
        zlib.truncate(length);
        zlib.shrink_to_fit();
        zlib
    };
    match effort {
        Effort::Fast => FAST_DEFLATER.with_borrow_mut(compress),
        Effort::Small => compress(&mut Compressor::new(CompressionLvl::default())),
    }
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut zipped = Vec::new();
    flate2::bufread::GzEncoder::new(plain, flate2::Compression::fast())
        .read_to_end(&mut zipped)
        .expect("memory is read without error");
    zipped
}

/// Inflates zlib whose plain length is known, because psigw measured it earlier.
pub fn inflate_known(zlib: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut plain = vec![0; length];
    let written = INFLATER
        .with_borrow_mut(|inflater| inflater.zlib_decompress(zlib, &mut plain))
        .ok()?;
    (written == length).then_some(plain)
}

/// Up to `most` plain bytes from the start; fewer if the stream ends or is damaged.
pub fn peek(packed: &[u8], container: Container, most: usize) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = stream(packed, container, |plain| {
        plain.take(most as u64).read_to_end(&mut start)
    });
    start
}

/// Inflates, verifies the checksum, and lends the result to `then`. `reservation` is charged for that long.
pub fn with_inflated<T>(
    packed: &[u8],
    container: Container,
    limit: Limit,
    reservation: &mut MemoryReservation,
    then: impl FnOnce(&[u8], &mut MemoryReservation) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let used = (packed.len() > KEPT / 32)
        .then(|| USED_WINDOWS.lock().pop())
        .flatten();
    let was_used = used.is_some();
    let mut window = used
        .or_else(|| SCRATCH.take())
        .unwrap_or_else(|| vec![0; WINDOW]);
    let (plain, length) =
        match inflate_at_once(packed, container, &mut window[..limit.left.min(WINDOW)]) {
            Some(length) => reservation.grow(length).map(|()| (window, length))?,
            None => {
                drop(window);
                // A first pass only counts, so a zip bomb takes no memory.
                let length = measure(packed, container, limit)?;
                reservation.grow(length)?;
                let mut plain = vec![0; length];
                stream(packed, container, |source| source.read_exact(&mut plain))
                    .map_err(damaged)?;
                (plain, length)
            }
        };
    let result = then(&plain[..length], reservation);
    reservation.release(length);
    if plain.len() == WINDOW && length <= KEPT && !was_used {
        SCRATCH.set(Some(plain));
    } else if plain.len() == WINDOW {
        let mut used = USED_WINDOWS.lock();
        used.push(plain);
        used.truncate(MOST_USED_WINDOWS);
    }
    result
}

/// How much may come out, and the setting that says so.
#[derive(Clone, Copy)]
pub struct Limit {
    pub left: usize,
    pub whole: usize,
    pub key: &'static str,
}

impl Limit {
    pub fn new(whole: usize, key: &'static str) -> Self {
        Self {
            left: whole,
            whole,
            key,
        }
    }

    pub fn passed(self) -> Refusal {
        let Self { whole, key, .. } = self;
        let size = ByteSize(whole as u64);
        Refusal::new(
            Reason::TooLarge,
            format!(
                "Unzipped, the body is larger than {size} ({key}). Send it in several requests, or raise the limit."
            ),
        )
    }
}

/// gzip is left to the streaming decoder, because libdeflate would stop silently after its first member.
fn inflate_at_once(packed: &[u8], container: Container, room: &mut [u8]) -> Option<usize> {
    let inflate = |room: &mut [u8]| {
        INFLATER.with_borrow_mut(|inflater| match container {
            Container::Zlib => inflater.zlib_decompress(packed, room).ok(),
            Container::RawDeflate => inflater.deflate_decompress(packed, room).ok(),
            Container::Gzip | Container::Zip => None,
        })
    };
    let narrow = room.get_mut(..NARROW).filter(|_| packed.len() < NARROW / 8);
    narrow.and_then(inflate).or_else(|| inflate(room))
}

fn measure(packed: &[u8], container: Container, limit: Limit) -> Result<usize, Refusal> {
    let most = limit.left as u64;
    let count =
        |plain: &mut dyn Read| io::copy(&mut plain.take(most.saturating_add(1)), &mut io::sink());
    match stream(packed, container, count).map_err(damaged)? {
        length if length > most => Err(limit.passed()),
        length => Ok(length as usize),
    }
}

fn stream<T>(
    packed: &[u8],
    container: Container,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> io::Result<T> {
    match container {
        Container::Zlib => read(&mut ZlibDecoder::new(packed)),
        Container::Gzip => read(&mut MultiGzDecoder::new(packed)),
        Container::RawDeflate => read(&mut DeflateDecoder::new(packed)),
        Container::Zip => {
            let mut archive = zip::ZipArchive::new(Cursor::new(packed))?;
            if archive.len() != 1 {
                return Err(io::Error::other(format!(
                    "the ZIP archive holds {} files, not one",
                    archive.len()
                )));
            }
            read(&mut archive.by_index(0)?)
        }
    }
}

fn damaged(error: io::Error) -> Refusal {
    let cause = if error.kind() == io::ErrorKind::UnexpectedEof {
        "it is cut off".into()
    } else {
        error.to_string()
    };
    Refusal::new(
        Reason::BadCompression,
        format!(
            "The body does not unzip: {cause}. Send the whole of it, as BASE64 of zlib; `psigw encode` shows how."
        ),
    )
}
