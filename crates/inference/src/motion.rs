//! Whether a person moves. The backbones often classify standing as walking.

use sfmvit_core::BoundingBox;
use sfmvit_video::{Frame, Result};

/// The mean change of a box's pixels, in grey levels, above which its person moves. Every walking
/// clip that the model was calibrated on has more.
const MIN_CHANGE: f64 = 8.0;

/// Compares the pixels inside `bounds` a quarter and three quarters of the way through `frames`.
pub(crate) fn is_moving(frames: &[Frame], bounds: &BoundingBox) -> Result<bool> {
    let ((width, height), [x1, y1, x2, y2]) = (frames[0].size(), bounds.corners());
    let get_span = |start: f64, end: f64, length: u32| {
        let first = ((start * f64::from(length)) as u32).min(length - 1);
        (first, ((end * f64::from(length)) as u32).clamp(first + 1, length) - first)
    };
    let ((left, width), (top, height)) = (get_span(x1, x2, width), get_span(y1, y2, height));
    let crop_frame =
        |quarter: usize| frames[quarter * frames.len() / 4].crop(left, top, width, height);
    let (earlier, later) = (crop_frame(1)?, crop_frame(3)?);
    let changes =
        earlier.pixels().iter().zip(later.pixels()).map(|(a, &b)| u64::from(a.abs_diff(b)));
    Ok(changes.sum::<u64>() as f64 > MIN_CHANGE * earlier.pixels().len() as f64)
}

#[test]
fn only_large_changes_inside_the_box_count_as_motion() {
    // Two pixels side by side: the left one brightens by 12 levels in four frames, the right by 4.
    let create_frame = |index: u8| Frame::new(2, 1, [[3 * index; 3], [index; 3]].concat()).unwrap();
    let frames: Vec<Frame> = (0..8).map(create_frame).collect();
    let check_box =
        |x1, x2| is_moving(&frames, &BoundingBox::new(x1, 0.0, x2, 1.0).unwrap()).unwrap();
    assert_eq!(
        [check_box(0.0, 0.5), check_box(0.5, 1.0), check_box(1.0, 1.0)],
        [true, false, false]
    );
}
