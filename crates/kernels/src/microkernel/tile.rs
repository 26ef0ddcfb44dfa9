//! The tile loop, generic over the instruction set.

use crate::engine::Precision;
use crate::layout::{BlockMetadata, LANES, TILE_ROWS, count_pairs};
use crate::memory::prefetch;

/// Bounds-checked arguments of `c = a × b`, or of `c += a × b` with `accumulate`.
pub(super) struct KernelArgs {
    pub a: *const u32,
    pub row_count: usize,
    pub row_stride: usize,
    pub step_stride: usize,
    pub b: *const u32,
    pub b_stride: usize,
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "panels are one vector wide on other targets")
    )]
    pub width: usize,
    pub step_count: usize,
    pub c: *mut f32,
    pub c_stride: usize,
    pub accumulate: bool,
    pub epilogue: Option<RawEpilogue>,
}

/// A bounds-checked [`Epilogue`](super::Epilogue), as raw pointers.
#[derive(Clone, Copy)]
pub(super) struct RawEpilogue {
    pub bias: *const f32,
    pub residual: Option<*const f32>,
    pub lower_bound: f32,
    pub output: *mut f32,
    pub stride: usize,
}

/// SIMD arithmetic on [`LANES`] words. An instance exists only if the processor supports its
/// instructions.
pub(super) trait VectorOps: Copy {
    type Vector: Copy;
    const PRECISION: Precision;
    const PAIRED: bool;

    fn splat(self, word: u32) -> Self::Vector;
    #[inline(always)]
    fn broadcast(self, word: &u32) -> Self::Vector {
        self.splat(*word)
    }
    fn load(self, words: &[u32; LANES]) -> Self::Vector;
    fn store(self, vector: Self::Vector, words: &mut [u32; LANES]);
    /// Adds to each lane of `sum` the dot product of the values in that word of `a` and `b`.
    fn dot(self, sum: Self::Vector, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c` on floats.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Adds the packed `i16` or `i8` values elementwise, for Winograd pairing.
    fn add_packed(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn add_i32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `max(x, lower_bound)`, propagating a NaN in `x`.
    fn clamp_min(self, x: Self::Vector, lower_bound: Self::Vector) -> Self::Vector;
    fn i32_to_f32(self, ints: Self::Vector) -> Self::Vector;
}

/// Computes all tiles for a panel that is `VECTORS` vectors wide.
///
/// # Safety
///
/// `args` must come from `Engine::multiply_with_epilogue`, which checks its bounds.
#[inline(always)]
pub(super) unsafe fn run_tiles<V: VectorOps, const VECTORS: usize>(ops: V, args: &KernelArgs) {
    let (mut first_row, mut prefetch_address) =
        (0, args.b.wrapping_add(args.step_count * VECTORS * LANES));
    while first_row < args.row_count {
        // SAFETY: each arm processes at most the remaining rows.
        first_row += unsafe {
            match args.row_count - first_row {
                // Pairing needs more registers.
                TILE_ROWS.. if !V::PAIRED || VECTORS < 4 => {
                    run_tile::<V, TILE_ROWS, VECTORS>(ops, args, first_row, prefetch_address)
                }
                5.. => run_tile::<V, 5, VECTORS>(ops, args, first_row, prefetch_address),
                4 => run_tile::<V, 4, VECTORS>(ops, args, first_row, prefetch_address),
                2 | 3 => run_tile::<V, 2, VECTORS>(ops, args, first_row, prefetch_address),
                _ => run_tile::<V, 1, VECTORS>(ops, args, first_row, prefetch_address),
            }
        };
        prefetch_address = prefetch_address.wrapping_add(args.step_count * PREFETCH_WORDS_PER_STEP);
    }
}

/// At this rate, 32 tiles prefetch one whole panel of the maximum width.
const PREFETCH_WORDS_PER_STEP: usize = 2;

/// Computes `ROWS` rows starting at `first_row`, and returns `ROWS`.
///
/// # Safety
///
/// As for [`run_tiles`], and `first_row + ROWS` must not exceed `args.row_count`.
#[inline(always)]
unsafe fn run_tile<V: VectorOps, const ROWS: usize, const VECTORS: usize>(
    ops: V,
    args: &KernelArgs,
    first_row: usize,
    prefetch_address: *const u32,
) -> usize {
    // SAFETY: row indices stay below `ROWS`, vector indices below `VECTORS`, and step indices below
    // `args.step_count` plus the metadata length, which is the bounds-checked range.
    unsafe {
        let a_start = args.a.add(first_row * args.row_stride);
        let a = |row: usize, step: usize| {
            &*a_start.add(row * args.row_stride + step * args.step_stride)
        };
        let b =
            |vector: usize, step: usize| &*args.b.add(step * args.b_stride + vector * LANES).cast();
        if let Some(RawEpilogue { residual, output, stride, .. }) = args.epilogue {
            for start in [Some(output.cast_const()), residual].into_iter().flatten() {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        prefetch(start.add((first_row + row) * stride + vector * LANES));
                    }
                }
            }
        }
        let mut accumulators = [[ops.splat(0); VECTORS]; ROWS];
        // Conditions are hoisted out of these loops, so that they unroll without branches.
        macro_rules! for_each_accumulator {
            (|$sum:ident, $row:ident, $vector:ident| $action:expr) => {
                for $row in 0..ROWS {
                    for $vector in 0..VECTORS {
                        let $sum = &mut accumulators[$row][$vector];
                        $action;
                    }
                }
            };
        }
        let [scale, correction, offset] =
            [BlockMetadata::Scale, BlockMetadata::PairCorrection, BlockMetadata::Offset]
                .map(|field| args.step_count + field as usize);
        let is_integer = matches!(V::PRECISION, Precision::Int16 | Precision::Int8);
        let pair_count = if V::PAIRED { count_pairs(args.step_count) } else { 0 };
        if V::PAIRED {
            for_each_accumulator!(|sum, row, vector| {
                let (a, b) = (ops.broadcast(a(row, correction)), ops.load(b(vector, correction)));
                *sum = ops.add_i32(a, b);
            });
        }
        for step in 0..pair_count {
            prefetch(prefetch_address.wrapping_add(step * 3 * PREFETCH_WORDS_PER_STEP));
            for_each_accumulator!(|sum, row, vector| {
                let first_sum = ops.add_packed(
                    ops.broadcast(a(row, step)),
                    ops.load(b(vector, pair_count + step)),
                );
                let second_sum = ops.add_packed(
                    ops.broadcast(a(row, pair_count + step)),
                    ops.load(b(vector, step)),
                );
                *sum = ops.dot(*sum, first_sum, second_sum);
            });
            let step = 2 * pair_count + step;
            for_each_accumulator!(|sum, row, vector| *sum =
                ops.dot(*sum, ops.broadcast(a(row, step)), ops.load(b(vector, step))));
        }
        for step in 3 * pair_count..args.step_count {
            if VECTORS > 1 {
                prefetch(prefetch_address.wrapping_add(step * PREFETCH_WORDS_PER_STEP));
            }
            for_each_accumulator!(|sum, row, vector| *sum =
                ops.dot(*sum, ops.broadcast(a(row, step)), ops.load(b(vector, step))));
        }
        if is_integer {
            for_each_accumulator!(|sum, _row, _vector| *sum = ops.i32_to_f32(*sum));
            // -0.0 is the additive identity, so the compiler eliminates the addition.
            let negative_zero = ops.splat((-0.0_f32).to_bits());
            for_each_accumulator!(|sum, row, vector| {
                let shift = match V::PRECISION {
                    Precision::Int8 => ops.mul_add(
                        ops.broadcast(a(row, offset)),
                        ops.load(b(vector, offset)),
                        negative_zero,
                    ),
                    _ => negative_zero,
                };
                let scaled = ops.mul_add(*sum, ops.broadcast(a(row, scale)), negative_zero);
                *sum = ops.mul_add(scaled, ops.load(b(vector, scale)), shift);
            });
        }
        let c = |row: usize, vector: usize| {
            args.c.add((first_row + row) * args.c_stride + vector * LANES)
        };
        if args.accumulate {
            for_each_accumulator!(
                |sum, row, vector| *sum = ops.add(*sum, ops.load(&*c(row, vector).cast()))
            );
        }
        let Some(RawEpilogue { bias, residual, lower_bound, output, stride }) = args.epilogue
        else {
            for_each_accumulator!(|sum, row, vector| ops.store(*sum, &mut *c(row, vector).cast()));
            return ROWS;
        };
        if let Some(residual) = residual {
            for_each_accumulator!(|sum, row, vector| {
                *sum = ops.add(
                    *sum,
                    ops.load(&*residual.add((first_row + row) * stride + vector * LANES).cast()),
                );
            });
        }
        for_each_accumulator!(|sum, row, vector| {
            let biased = ops.add(*sum, ops.load(&*bias.add(vector * LANES).cast()));
            let dst = output.add((first_row + row) * stride + vector * LANES);
            ops.store(ops.clamp_min(biased, ops.splat(lower_bound.to_bits())), &mut *dst.cast());
        });
    }
    ROWS
}
