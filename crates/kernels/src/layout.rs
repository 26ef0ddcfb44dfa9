//! The packed operand layout that the packing routines and the microkernel share.

/// Lanes in one SIMD vector. A panel's width is a multiple of this.
pub(crate) const LANES: usize = 16;
/// Rows in a full tile. Six rows of four AVX-512 vectors use 24 of the 32 registers.
pub(crate) const TILE_ROWS: usize = 6;

/// The metadata words after the steps of each packed row or column, in storage order. The precision
/// determines how many are present.
pub(crate) enum BlockMetadata {
    /// The dequantisation scale.
    Scale,
    /// Paired engines only: the negated dot product of the block's first and second thirds.
    PairCorrection,
    /// int8 only: for a row, the offset added to its scaled values; for a column, the sum of its
    /// values.
    Offset,
}

/// The number of Winograd pairs in a block. Step `i` is paired with step `i` plus that number.
pub(crate) fn count_pairs(step_count: usize) -> usize {
    step_count / 3
}
