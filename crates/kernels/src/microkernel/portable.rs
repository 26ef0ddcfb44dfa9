//! The portable SIMD microkernel: AVX2, NEON, or the target's baseline.

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*, u32x16};

use super::tile::{KernelArgs, VectorOps, run_tiles};
use crate::engine::Precision;
use crate::layout::LANES;
use crate::math;

/// # Safety
///
/// `args` must be bounds-checked, and its panel one vector wide.
pub(super) unsafe fn multiply(
    level: Level,
    precision: Precision,
    unsigned_rhs: bool,
    args: &KernelArgs,
) {
    // SAFETY: the caller guarantees that `args` is bounds-checked and one vector wide.
    dispatch!(level, simd => unsafe {
        match precision {
            Precision::F32 => run_tiles::<_, 1>(Portable::<_, 0>(simd), args),
            Precision::Bf16 => run_tiles::<_, 1>(Portable::<_, 1>(simd), args),
            Precision::Int16 => run_tiles::<_, 1>(Portable::<_, 2>(simd), args),
            Precision::Int8 if unsigned_rhs => run_tiles::<_, 1>(Portable::<_, 3, true>(simd), args),
            Precision::Int8 => run_tiles::<_, 1>(Portable::<_, 3>(simd), args),
        }
    })
}

// A const generic cannot be an enum, so `PRECISION_INDEX` indexes this array.
const PRECISIONS: [Precision; 4] =
    [Precision::F32, Precision::Bf16, Precision::Int16, Precision::Int8];

#[derive(Clone, Copy)]
struct Portable<S, const PRECISION_INDEX: usize, const UNSIGNED_RHS: bool = false>(S);

impl<S: Simd, const PRECISION_INDEX: usize, const UNSIGNED_RHS: bool> VectorOps
    for Portable<S, PRECISION_INDEX, UNSIGNED_RHS>
{
    type Vector = f32x16<S>;
    const PRECISION: Precision = PRECISIONS[PRECISION_INDEX];
    const PAIRED: bool = false;

    #[inline(always)]
    fn splat(self, word: u32) -> f32x16<S> {
        f32x16::splat(self.0, f32::from_bits(word))
    }

    #[inline(always)]
    fn load(self, words: &[u32; LANES]) -> f32x16<S> {
        u32x16::from_slice(self.0, words).bitcast()
    }

    #[inline(always)]
    fn store(self, vector: f32x16<S>, words: &mut [u32; LANES]) {
        vector.to_bits().store_slice(words);
    }

    #[inline(always)]
    fn dot(self, sum: f32x16<S>, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        match Self::PRECISION {
            Precision::F32 => a.mul_add(b, sum),
            Precision::Bf16 => {
                let (a, b) = (a.to_bits(), b.to_bits());
                let high = f32x16::from_bits(a & !0xffff);
                let sum = high.mul_add(f32x16::from_bits(b & !0xffff), sum);
                f32x16::from_bits(a << 16).mul_add(f32x16::from_bits(b << 16), sum)
            }
            Precision::Int16 => {
                self.add_i32(sum, math::dot_i16_pairs(a.to_bits(), b.to_bits()).bitcast())
            }
            Precision::Int8 => {
                let (unsigned, signed) = if UNSIGNED_RHS { (b, a) } else { (a, b) };
                let (unsigned, signed): (i32x16<S>, i32x16<S>) =
                    (unsigned.bitcast(), signed.bitcast());
                let mut sum: i32x16<S> = sum.bitcast();
                for shift in [0u32, 8, 16, 24] {
                    sum += ((unsigned >> shift) & 0xff) * ((signed << (24 - shift)) >> 24);
                }
                sum.bitcast()
            }
        }
    }

    #[inline(always)]
    fn mul_add(self, a: f32x16<S>, b: f32x16<S>, c: f32x16<S>) -> f32x16<S> {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn add(self, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        a + b
    }

    #[inline(always)]
    fn add_packed(self, _: f32x16<S>, _: f32x16<S>) -> f32x16<S> {
        unreachable!("portable kernels are not paired")
    }

    #[inline(always)]
    fn add_i32(self, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        f32x16::from_bits(a.to_bits() + b.to_bits())
    }

    #[inline(always)]
    fn clamp_min(self, x: f32x16<S>, lower_bound: f32x16<S>) -> f32x16<S> {
        lower_bound.max(x)
    }

    #[inline(always)]
    fn i32_to_f32(self, ints: f32x16<S>) -> f32x16<S> {
        ints.bitcast::<i32x16<S>>().to_float()
    }
}
