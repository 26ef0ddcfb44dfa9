//! AVX-512 microkernels. They differ in the multiply instruction and in whether they pair steps.

use std::arch::asm;
use std::arch::x86_64::{_mm512_castps_si512 as as_ints, _mm512_castsi512_ps as as_floats, *};
use std::mem::transmute;

use super::tile::{KernelArgs, VectorOps, run_tiles};
use crate::engine::{Engine, Microkernel, Precision};
use crate::layout::LANES;

/// # Safety
///
/// `args` must be bounds-checked, and `engine` must hold an AVX-512 microkernel.
pub(super) unsafe fn multiply(engine: Engine, unsigned_rhs: bool, args: &KernelArgs) {
    let kernel = match (engine.precision, engine.paired) {
        (Precision::F32, _) => multiply_f32::<false>,
        (Precision::Bf16, _) if engine.kernel == Microkernel::Avx512Bf16 => multiply_bf16::<false>,
        (Precision::Bf16, _) => multiply_widening::<false>,
        (Precision::Int16, false) => multiply_int16::<false>,
        (Precision::Int16, true) => multiply_int16::<true>,
        (Precision::Int8, false) if unsigned_rhs => multiply_int8_unsigned_rhs::<false>,
        (Precision::Int8, false) => multiply_int8::<false>,
        (Precision::Int8, true) => multiply_int8::<true>,
    };
    // SAFETY: an engine has this precision and microkernel only after their CPU features were
    // detected.
    unsafe { kernel(args) }
}

/// Defines `$entry`, which requires bounds-checked arguments and a processor with `$features`.
macro_rules! kernel {
    ($entry:ident, $features:literal, $precision:ident, |$sum:ident, $a:ident, $b:ident| $dot:expr) => {
        #[target_feature(enable = $features)]
        unsafe fn $entry<const PAIRED: bool>(args: &KernelArgs) {
            // Private to this function, so its methods run only with these CPU features present.
            #[derive(Clone, Copy)]
            struct Zmm<const PAIRED: bool>;

            impl<const PAIRED: bool> VectorOps for Zmm<PAIRED> {
                type Vector = __m512;
                const PRECISION: Precision = Precision::$precision;
                const PAIRED: bool = PAIRED;

                #[inline(always)]
                fn splat(self, word: u32) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { _mm512_set1_ps(f32::from_bits(word)) }
                }
                #[inline(always)]
                fn broadcast(self, word: &u32) -> __m512 {
                    // SAFETY: the CPU features are present.
                    if PAIRED { unsafe { broadcast(word) } } else { self.splat(*word) }
                }
                #[inline(always)]
                fn load(self, words: &[u32; LANES]) -> __m512 {
                    // SAFETY: the CPU features are present, and the array is one vector long.
                    unsafe { _mm512_loadu_ps(words.as_ptr().cast()) }
                }
                #[inline(always)]
                fn store(self, vector: __m512, words: &mut [u32; LANES]) {
                    // SAFETY: the CPU features are present, and the array is one vector long.
                    unsafe { _mm512_storeu_ps(words.as_mut_ptr().cast(), vector) }
                }
                #[inline(always)]
                fn dot(self, $sum: __m512, $a: __m512, $b: __m512) -> __m512 {
                    // SAFETY: the CPU features are present, and any bits are a valid vector.
                    unsafe { $dot }
                }
                #[inline(always)]
                fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { _mm512_fmadd_ps(a, b, c) }
                }
                #[inline(always)]
                fn add(self, a: __m512, b: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { _mm512_add_ps(a, b) }
                }
                #[inline(always)]
                fn add_packed(self, a: __m512, b: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe {
                        match Self::PRECISION {
                            Precision::Int16 => as_floats(_mm512_add_epi16(as_ints(a), as_ints(b))),
                            _ => as_floats(_mm512_add_epi8(as_ints(a), as_ints(b))),
                        }
                    }
                }
                #[inline(always)]
                fn add_i32(self, a: __m512, b: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { as_floats(_mm512_add_epi32(as_ints(a), as_ints(b))) }
                }
                #[inline(always)]
                fn clamp_min(self, x: __m512, lower_bound: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { _mm512_max_ps(lower_bound, x) }
                }
                #[inline(always)]
                fn i32_to_f32(self, sums: __m512) -> __m512 {
                    // SAFETY: the CPU features are present.
                    unsafe { _mm512_cvtepi32_ps(as_ints(sums)) }
                }
            }

            // SAFETY: the caller bounds-checked `args`, whose width is one to four vectors.
            unsafe {
                match args.width / LANES {
                    1 => run_tiles::<_, 1>(Zmm::<PAIRED>, args),
                    2 => run_tiles::<_, 2>(Zmm::<PAIRED>, args),
                    3 => run_tiles::<_, 3>(Zmm::<PAIRED>, args),
                    _ => run_tiles::<_, 4>(Zmm::<PAIRED>, args),
                }
            }
        }
    };
}

kernel!(multiply_f32, "avx512f", F32, |sum, a, b| dot_f32(sum, a, b));

kernel!(multiply_bf16, "avx512f,avx512bf16", Bf16, |sum, a, b| {
    _mm512_dpbf16_ps(sum, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b))
});

kernel!(multiply_widening, "avx512f", Bf16, |sum, a, b| {
    _mm512_fmadd_ps(
        widen_low_bf16(a),
        widen_low_bf16(b),
        _mm512_fmadd_ps(widen_high_bf16(a), widen_high_bf16(b), sum),
    )
});

kernel!(multiply_int16, "avx512bw,avx512vnni", Int16, |sum, a, b| dot_i16_pairs(sum, a, b));

kernel!(multiply_int8, "avx512bw,avx512vnni", Int8, |sum, a, b| {
    as_floats(_mm512_dpbusd_epi32(as_ints(sum), as_ints(a), as_ints(b)))
});

kernel!(multiply_int8_unsigned_rhs, "avx512bw,avx512vnni", Int8, |sum, a, b| {
    as_floats(_mm512_dpbusd_epi32(as_ints(sum), as_ints(b), as_ints(a)))
});

/// Defines `$name(sum, a, b)` as one inline assembly instruction, which LLVM cannot rewrite.
macro_rules! instruction {
    ($name:ident, $features:literal, $mnemonic:literal) => {
        #[inline]
        #[target_feature(enable = $features)]
        fn $name(mut sum: __m512, a: __m512, b: __m512) -> __m512 {
            // SAFETY: the CPU features are present, and the instruction uses only these registers.
            unsafe {
                asm!(
                    concat!($mnemonic, " {}, {}, {}"),
                    inout(zmm_reg) sum,
                    in(zmm_reg) a,
                    in(zmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    };
}

// With the intrinsic, LLVM may move a tile's accumulators between registers and spill them.
instruction!(dot_f32, "avx512f", "vfmadd231ps");
// With the intrinsic, LLVM splits this into two instructions.
instruction!(dot_i16_pairs, "avx512f,avx512vnni", "vpdpwssd");

/// LLVM would emit `vbroadcastss`, which on Zen 4 competes for the execution units that pairing
/// saturates.
#[inline]
#[target_feature(enable = "avx512f")]
fn broadcast(word: &u32) -> __m512 {
    let vector;
    // SAFETY: the CPU features are present, and the instruction reads only `word`.
    unsafe {
        asm!(
            "vpbroadcastd {}, dword ptr [{}]",
            out(zmm_reg) vector,
            in(reg) word,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    vector
}

/// Converts the low bf16 of each word to f32.
#[inline]
#[target_feature(enable = "avx512f")]
fn widen_low_bf16(words: __m512) -> __m512 {
    as_floats(_mm512_slli_epi32::<16>(as_ints(words)))
}

/// Converts the high bf16 of each word to f32.
#[inline]
#[target_feature(enable = "avx512f")]
fn widen_high_bf16(words: __m512) -> __m512 {
    as_floats(_mm512_and_si512(as_ints(words), _mm512_set1_epi32(!0xffff)))
}
