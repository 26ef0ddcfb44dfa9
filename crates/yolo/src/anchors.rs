//! Anchor counts of YOLO detection heads.

/// The feature map strides of the standard P3-P5 head.
pub const DEFAULT_STRIDES: &[usize] = &[8, 16, 32];

/// The feature map strides of each known head, the default first.
pub const HEAD_STRIDES: [&[usize]; 6] =
    [DEFAULT_STRIDES, &[8, 16, 32, 64], &[4, 8, 16, 32], &[4, 8, 16], &[8, 16], &[16, 32]];

/// Counts the grid cells of a head with `strides` for an input of `width` x `height` pixels.
pub fn count_anchors(strides: &[usize], [width, height]: [usize; 2]) -> usize {
    strides.iter().map(|&stride| width.div_ceil(stride) * height.div_ceil(stride)).sum()
}
