//! The left operand of a convolution: the im2col matrix, with one patch per output position.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use crate::buffer::Buffer;
use crate::engine::{Engine, Precision};
use crate::matmul::LhsOperand;
use crate::memory::{as_floats_mut, pad_stride};
use crate::microkernel::LhsView;
use crate::pack;
use crate::parallel::build_parallel;
use crate::weights::{count_column_words, split_into_blocks};
use crate::window::Window;

pub(crate) struct Im2col<'a> {
    engine: Engine,
    input: &'a [f32],
    window: &'a Window,
    /// The input converted to bf16 if patches overlap, so that each value is rounded only once.
    bf16_input: Option<Buffer>,
}

impl<'a> Im2col<'a> {
    pub fn new(engine: Engine, input: &'a [f32], window: &'a Window) -> Self {
        const CHUNK_SIZE: usize = 4096;
        let patches_overlap = window.position_count() * window.patch_len() > input.len() * 3 / 2;
        let bf16_input = (engine.precision == Precision::Bf16 && patches_overlap).then(|| {
            build_parallel(input.len().div_ceil(2), CHUNK_SIZE, |index, words| {
                let values =
                    &input[2 * index * CHUNK_SIZE..input.len().min(2 * (index + 1) * CHUNK_SIZE)];
                let words = bytemuck::cast_slice_mut(words);
                dispatch!(engine.level, simd => pack::pack_row(simd, engine, values, words));
            })
        });
        Self { engine, input, window, bf16_input }
    }

    /// Whether the microkernel can read the input directly.
    fn can_skip_packing(&self) -> bool {
        // Rows whose stride is a multiple of 2 KB would conflict in a few cache sets.
        self.engine.precision == Precision::F32
            && self.window.has_contiguous_patches()
            && !self.window.patch_len().is_multiple_of(512)
    }

    fn packed_stride(&self) -> usize {
        pad_stride(count_column_words(self.engine, self.window.patch_len()))
    }

    /// Packs one patch into each row of `packed`, starting at `first_position`. `patch` is a
    /// scratch buffer for one patch.
    #[inline(always)]
    fn pack_patches<S: Simd>(
        &self,
        simd: S,
        first_position: usize,
        patch: &mut [f32],
        packed: &mut [u32],
        stride: usize,
    ) {
        let Self { engine, input, window, .. } = *self;
        let (patch_len, has_contiguous_patches) =
            (window.patch_len(), window.has_contiguous_patches());
        let block_len =
            split_into_blocks(engine, patch_len).next().map_or(patch_len, |block| block.len());
        for (position, mut words) in (first_position..).zip(packed.chunks_exact_mut(stride)) {
            if engine.precision == Precision::F32 {
                window.gather_patch(input, position, 0, as_floats_mut(&mut words[..patch_len]));
                continue;
            }
            if let Some(bf16_input) = &self.bf16_input {
                let row = bytemuck::cast_slice_mut(&mut words[..patch_len.div_ceil(2)]);
                window.gather_patch::<u16>(bytemuck::cast_slice(bf16_input), position, 0, row);
                continue;
            }
            if !has_contiguous_patches {
                window.gather_patch(input, position, 0, patch);
            }
            let values = if has_contiguous_patches {
                &input[position * patch_len..][..patch_len]
            } else {
                &*patch
            };
            for block in values.chunks(block_len) {
                pack::pack_row(simd, engine, block, words);
                words = &mut words[engine.packed_len(block.len())..];
            }
        }
    }
}

impl LhsOperand for Im2col<'_> {
    fn row_count(&self) -> usize {
        self.window.position_count()
    }

    fn scratch_len(&self, row_count: usize) -> usize {
        if self.can_skip_packing() {
            0
        } else {
            row_count * self.packed_stride() + self.window.patch_len()
        }
    }

    fn pack<'a>(&'a self, rows: Range<usize>, scratch: &'a mut [u32]) -> LhsView<'a> {
        let (patch_len, stride) = (self.window.patch_len(), self.packed_stride());
        if self.can_skip_packing() {
            return LhsView::row_major(
                bytemuck::cast_slice(&self.input[rows.start * patch_len..]),
                rows.len(),
                patch_len,
            );
        }
        let (packed, patch) = scratch.split_at_mut(rows.len() * stride);
        dispatch!(self.engine.level, simd => self.pack_patches(simd, rows.start, as_floats_mut(patch), packed, stride));
        LhsView::row_major(packed, rows.len(), stride)
    }
}
