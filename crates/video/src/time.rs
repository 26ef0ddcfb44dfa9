//! Compares times with a tolerance for rounding.

/// Times within this many seconds are equal. It covers floating-point error and ffmpeg's
/// microsecond resolution.
const TIME_TOLERANCE: f64 = 2e-6;

/// Returns whether `time` precedes `boundary` by more than the tolerance.
pub(crate) fn is_before(time: f64, boundary: f64) -> bool {
    time + TIME_TOLERANCE < boundary
}

/// Returns the index of the frame displayed at `time`, clamped to the first and last of `frames`.
pub(crate) fn find_frame_index<T>(frames: &[T], time: f64, get_end: impl Fn(&T) -> f64) -> usize {
    frames.partition_point(|frame| !is_before(time, get_end(frame))).min(frames.len() - 1)
}
