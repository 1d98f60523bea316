//! Questions about 32 bytes at once. Each answer is a mask, with bit n for byte n.

use wide::u8x16;

pub const WIDTH: usize = 32;
pub type Block = [u8; WIDTH];

/// One instruction set's way of answering.
pub trait Simd: Copy {
    /// Bytes that need a look wherever they stand: `<`, `&`, `]`, and 0xEF, which starts U+FFFE and
    /// U+FFFF.
    fn marks(self, block: &Block) -> u32;
    /// Control characters other than tab, line feed and carriage return.
    fn controls(self, block: &Block) -> u32;
    /// ASCII letters, digits, `_`, `-` and `.`.
    fn name_bytes(self, block: &Block) -> u32;
    /// Bytes that are the same in both blocks.
    fn equal(self, block: &Block, other: &Block) -> u32;
}

/// SSE2 on x86-64 and NEON on ARM, which every such processor has.
#[derive(Clone, Copy)]
pub struct Baseline;

impl Baseline {
    #[inline(always)]
    fn halves(block: &Block) -> [u8x16; 2] {
        let (halves, _) = block.as_chunks();
        [u8x16::from_array(halves[0]), u8x16::from_array(halves[1])]
    }

    #[inline(always)]
    fn mask(block: &Block, test: impl Fn(u8x16) -> u8x16) -> u32 {
        let [low, high] = Self::halves(block);
        test(low).to_bitmask() | test(high).to_bitmask() << 16
    }

    #[inline(always)]
    fn is(bytes: u8x16, byte: u8) -> u8x16 {
        bytes.simd_eq(u8x16::splat(byte))
    }

    #[inline(always)]
    fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
        let offset = bytes - u8x16::splat(low);
        offset.min(u8x16::splat(high - low)).simd_eq(offset)
    }
}

impl Simd for Baseline {
    #[inline(always)]
    fn marks(self, block: &Block) -> u32 {
        Self::mask(block, |v| {
            Self::is(v, b'<') | Self::is(v, b'&') | Self::is(v, b']') | Self::is(v, 0xEF)
        })
    }

    #[inline(always)]
    fn controls(self, block: &Block) -> u32 {
        Self::mask(block, |v| {
            Self::within(v, 0, 0x1F) ^ (Self::within(v, b'\t', b'\n') | Self::is(v, b'\r'))
        })
    }

    #[inline(always)]
    fn name_bytes(self, block: &Block) -> u32 {
        Self::mask(block, |v| {
            let letters = Self::within(v | u8x16::splat(0x20), b'a', b'z');
            letters | Self::within(v, b'0', b'9') | Self::within(v, b'-', b'.') | Self::is(v, b'_')
        })
    }

    #[inline(always)]
    fn equal(self, block: &Block, other: &Block) -> u32 {
        let [low, high] = Self::halves(block);
        let [other_low, other_high] = Self::halves(other);
        low.simd_eq(other_low).to_bitmask() | high.simd_eq(other_high).to_bitmask() << 16
    }
}

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Block, Simd};

    /// Exists only on a processor that has the features, which is what makes every `unsafe` block
    /// below sound.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        pub fn detect() -> Option<Self> {
            let present = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            present.then_some(Self(()))
        }

        /// Runs `work`, inlined into a function that is compiled for those features.
        #[inline(always)]
        pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn enabled<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            unsafe { enabled(work) }
        }

        #[inline(always)]
        fn load(self, block: &Block) -> __m256i {
            // A block is exactly the 32 bytes that the load reads.
            unsafe { _mm256_loadu_si256(block.as_ptr().cast()) }
        }

        /// Maps each byte to `table[its low four bits]`, or to zero from 0x80 up.
        #[inline(always)]
        fn look_up(self, table: [u8; 16], bytes: __m256i) -> __m256i {
            unsafe {
                _mm256_shuffle_epi8(
                    _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast())),
                    bytes,
                )
            }
        }

        #[inline(always)]
        fn same(self, a: __m256i, b: __m256i) -> u32 {
            unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32 }
        }
    }

    /// A table in which exactly `members` look themselves up. Their low four bits must differ.
    const fn set_of<const N: usize>(members: [u8; N]) -> [u8; 16] {
        let mut table = [0xFF; 16];
        let mut index = 0;
        while index < N {
            table[members[index] as usize & 0xF] = members[index];
            index += 1;
        }
        table
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn marks(self, block: &Block) -> u32 {
            let bytes = self.load(block);
            unsafe {
                let ascii =
                    _mm256_cmpeq_epi8(self.look_up(const { set_of(*b"<&]") }, bytes), bytes);
                let lead = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(0xEF_u8 as i8));
                _mm256_movemask_epi8(_mm256_or_si256(ascii, lead)) as u32
            }
        }

        #[inline(always)]
        fn controls(self, block: &Block) -> u32 {
            let bytes = self.load(block);
            unsafe {
                let low = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(0x1F)), bytes);
                let allowed =
                    _mm256_cmpeq_epi8(self.look_up(const { set_of(*b"\t\n\r") }, bytes), bytes);
                _mm256_movemask_epi8(_mm256_andnot_si256(allowed, low)) as u32
            }
        }

        #[inline(always)]
        fn name_bytes(self, block: &Block) -> u32 {
            // Bit n of an entry: with these low four bits and n as the high four, a byte is part
            // of a name.
            const BY_LOW: [u8; 16] = [
                0xA8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF8, 0xF0, 0x50, 0x50, 0x54,
                0x54, 0x70,
            ];
            const BY_HIGH: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];

            let bytes = self.load(block);
            unsafe {
                let high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(0xF));
                let both =
                    _mm256_and_si256(self.look_up(BY_LOW, bytes), self.look_up(BY_HIGH, high));
                !self.same(both, _mm256_setzero_si256())
            }
        }

        #[inline(always)]
        fn equal(self, block: &Block, other: &Block) -> u32 {
            self.same(self.load(block), self.load(other))
        }
    }
}
