//! Writing zlib and gzip.

use std::cell::RefCell;

use libdeflater::{CompressionError, CompressionLvl, Compressor};

thread_local! {
    static FAST_DEFLATER: RefCell<Compressor> = RefCell::new(fast_deflater());
}

/// How hard to compress.
#[derive(Clone, Copy)]
pub enum Effort {
    /// For the store, where every message pays for it.
    Fast,
    /// For the wire.
    Small,
}

/// Compresses to zlib.
pub fn deflate(plain: &[u8], effort: Effort) -> Vec<u8> {
    let compress = |deflater: &mut Compressor| {
        let bound = deflater.zlib_compress_bound(plain.len());
        compress_within(bound, |room| deflater.zlib_compress(plain, room))
    };

    match effort {
        Effort::Fast => FAST_DEFLATER.with_borrow_mut(compress),
        Effort::Small => compress(&mut Compressor::new(CompressionLvl::default())),
    }
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    FAST_DEFLATER.with_borrow_mut(|deflater| {
        let bound = deflater.gzip_compress_bound(plain.len());
        compress_within(bound, |room| deflater.gzip_compress(plain, room))
    })
}

/// Lends `compress` room for the worst case, and keeps only what it wrote.
fn compress_within(
    bound: usize,
    compress: impl FnOnce(&mut [u8]) -> Result<usize, CompressionError>,
) -> Vec<u8> {
    let mut packed = vec![0; bound];
    let length = compress(&mut packed).expect("the buffer has the bound's size");
    packed.truncate(length);
    packed.shrink_to_fit();
    packed
}

/// `CompressionLvl::fastest` is level 0, which does not compress.
fn fast_deflater() -> Compressor {
    Compressor::new(CompressionLvl::new(1).expect("it is a level"))
}
