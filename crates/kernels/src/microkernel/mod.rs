//! The GEMM microkernel: a tile of rows times one panel of columns, accumulated in registers.
//!
//! Operands are packed into 32-bit words that hold one, two or four consecutive values along the
//! reduction axis, so one loop serves every precision. A *step* consumes one word of each row and
//! column.
//!
//! A *paired* microkernel computes two steps with one multiplication and two additions (Winograd,
//! 1968):
//!
//! ```text
//! a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁
//! ```
//!
//! The last two terms depend on one row or one column only, so they are summed once, during
//! packing. Pairing a block's first third with its second, and multiplying the last third directly,
//! loads the adders and the multipliers equally: 1.5 times the throughput where they are separate
//! execution units. Only integer operands are paired, since the identity is exact for them.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;
mod tile;

use crate::engine::{Engine, Microkernel};
use crate::layout::LANES;
use crate::parallel::SharedOutput;
use tile::{KernelArgs, RawEpilogue};

/// The packed left operand: word `step` of `row` is at `row * row_stride + step * step_stride`.
#[derive(Clone, Copy)]
pub(crate) struct LhsView<'a> {
    pub words: &'a [u32],
    pub row_count: usize,
    pub row_stride: usize,
    pub step_stride: usize,
}

impl<'a> LhsView<'a> {
    /// A row-major operand whose rows are `stride` words apart.
    pub fn row_major(words: &'a [u32], row_count: usize, stride: usize) -> Self {
        Self { words, row_count, row_stride: stride, step_stride: 1 }
    }

    /// A column-major operand whose steps are `stride` words apart.
    pub fn column_major(words: &'a [u32], row_count: usize, stride: usize) -> Self {
        Self { words, row_count, row_stride: 1, step_stride: stride }
    }
}

/// A panel of the right operand: `width` words per step, with steps `stride` words apart.
#[derive(Clone, Copy)]
pub(crate) struct Panel<'a> {
    pub words: &'a [u32],
    pub width: usize,
    pub step_count: usize,
    pub stride: usize,
    /// int8 only: whether the panel is unsigned and the left operand signed, instead of the
    /// reverse.
    pub is_unsigned: bool,
}

impl<'a> Panel<'a> {
    /// A contiguous panel, whose stride equals its width.
    pub fn packed(words: &'a [u32], width: usize, step_count: usize) -> Self {
        Self { words, width, step_count, stride: width, is_unsigned: false }
    }
}

/// The accumulator matrix: one panel width of values per row, with rows `stride` apart.
pub(crate) struct Accumulator<'a> {
    pub values: &'a mut [f32],
    pub stride: usize,
    /// Whether to add to the existing values instead of overwriting them.
    pub accumulate: bool,
}

/// A fused epilogue: stores `max(accumulator + bias + residual, lower_bound)` in `output` directly
/// from registers. The memory latency then overlaps with the next tile's arithmetic.
pub(crate) struct Epilogue<'a> {
    pub bias: &'a [f32],
    /// Same shape as `output`.
    pub residual: Option<&'a [f32]>,
    pub lower_bound: f32,
    pub output: &'a SharedOutput,
    /// Offset of the first row in `output`. Rows are `stride` apart.
    pub offset: usize,
    pub stride: usize,
}

impl Engine {
    /// Multiplies `lhs` by `panel`, while prefetching the memory that follows the panel.
    pub(crate) fn multiply(self, lhs: LhsView, panel: Panel, accumulator: Accumulator) {
        // SAFETY: without an epilogue, no shared output is accessed.
        unsafe { self.multiply_with_epilogue(lhs, panel, accumulator, None) }
    }

    /// Like [`multiply`](Self::multiply), but with an `epilogue` the result is stored in its output
    /// instead of `accumulator`.
    ///
    /// # Safety
    ///
    /// The caller must have exclusive access to the output ranges that the epilogue writes.
    pub(crate) unsafe fn multiply_with_epilogue(
        self,
        lhs: LhsView,
        panel: Panel,
        accumulator: Accumulator,
        epilogue: Option<Epilogue>,
    ) {
        let packed_len = panel.step_count + self.metadata_len();
        assert!(lhs.row_count > 0 && panel.step_count > 0);
        assert!(panel.width.is_multiple_of(LANES) && panel.width <= self.panel_width());
        assert!(
            panel.width > 0 && panel.words.len() >= (packed_len - 1) * panel.stride + panel.width
        );
        let last_row = lhs.row_count - 1;
        assert!(lhs.words.len() > last_row * lhs.row_stride + (packed_len - 1) * lhs.step_stride);
        assert!(accumulator.values.len() >= last_row * accumulator.stride + panel.width);
        let epilogue =
            epilogue.map(|Epilogue { bias, residual, lower_bound, output, offset, stride }| {
                let span = last_row * stride + panel.width;
                RawEpilogue {
                    bias: bias[..panel.width].as_ptr(),
                    residual: residual.map(|residual| residual[offset..offset + span].as_ptr()),
                    lower_bound,
                    output: output.range_ptr(offset, span),
                    stride,
                }
            });
        let args = &KernelArgs {
            epilogue,
            a: lhs.words.as_ptr(),
            row_count: lhs.row_count,
            row_stride: lhs.row_stride,
            step_stride: lhs.step_stride,
            b: panel.words.as_ptr(),
            b_stride: panel.stride,
            width: panel.width,
            step_count: panel.step_count,
            c: accumulator.values.as_mut_ptr(),
            c_stride: accumulator.stride,
            accumulate: accumulator.accumulate,
        };
        // SAFETY: the assertions cover every word that the microkernel reads or writes, and an
        // `Engine` holds an x86 microkernel only after its CPU features were detected.
        unsafe {
            match self.kernel {
                Microkernel::Portable => {
                    portable::multiply(self.level, self.precision, panel.is_unsigned, args)
                }
                #[cfg(target_arch = "x86_64")]
                _ => avx512::multiply(self, panel.is_unsigned, args),
            }
        }
    }
}
