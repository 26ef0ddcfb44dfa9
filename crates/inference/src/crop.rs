//! The cropping stage: a window that follows one person through a clip.

use sfmvit_core::BoundingBox;
use sfmvit_video::{Frame, Result, Sampling};

use crate::track::Trajectory;

/// The side of the square window, relative to the long side of the box.
const MARGIN: f64 = 1.5;

/// A network's input.
pub(crate) struct PersonCrop {
    pub frames: Vec<Frame>,
    /// The person's box within the keyframe's crop.
    pub bounds: BoundingBox,
}

impl PersonCrop {
    /// For a classifier, whose subject is the whole clip.
    pub fn from_clip(frames: Vec<Frame>) -> Self {
        Self { frames, bounds: BoundingBox::FRAME }
    }
}

/// The person's window on each of `frames`, cut at the frame's edges and stretched to `crop_size`.
pub(crate) fn crop_person(
    frames: &[Frame],
    trajectory: &Trajectory,
    sampling: &Sampling,
    crop_size: u32,
) -> Result<PersonCrop> {
    let crop_frame = |(index, frame): (usize, &Frame)| {
        let [left, top, width, height] =
            get_window(trajectory, sampling.get_frame_offset(index), frame.size());
        frame.crop(left, top, width, height)?.resize(crop_size, crop_size)
    };
    Ok(PersonCrop {
        frames: frames.iter().enumerate().map(crop_frame).collect::<Result<_>>()?,
        bounds: locate_in_window(trajectory, frames[0].size()),
    })
}

fn locate_in_window(trajectory: &Trajectory, frame_size: (u32, u32)) -> BoundingBox {
    let [left, top, width, height] =
        get_window(trajectory, 0.0, frame_size).map(|value| value as f32);
    let [x1, y1, x2, y2] = trajectory.bounds.to_f32();
    let [x1, x2] = [x1, x2].map(|x| (x * frame_size.0 as f32 - left) / width);
    let [y1, y2] = [y1, y2].map(|y| (y * frame_size.1 as f32 - top) / height);
    BoundingBox::clipped([x1, y1, x2, y2])
}

/// Left, top, width and height in pixels, at `offset` seconds from the keyframe. It is never empty.
fn get_window(trajectory: &Trajectory, offset: f64, (width, height): (u32, u32)) -> [u32; 4] {
    let ([x1, y1, x2, y2], frame_size) =
        (trajectory.bounds.corners(), [width, height].map(f64::from));
    let radius = MARGIN * ((x2 - x1) * frame_size[0]).max((y2 - y1) * frame_size[1]) / 2.0;
    let center = trajectory.get_center(offset);
    let [(left, width), (top, height)] = [0, 1].map(|axis| {
        let (position, length) = (center[axis] * frame_size[axis], frame_size[axis]);
        let start = (position - radius).round().clamp(0.0, length - 1.0);
        let end = (position + radius).round().clamp(start + 1.0, length);
        (start as u32, (end - start) as u32)
    });
    [left, top, width, height]
}

#[test]
fn get_window_follows_the_person_and_stays_inside_the_frame() {
    let create = |[x1, y1, x2, y2]: [f64; 4]| {
        let bounds = BoundingBox::new(x1, y1, x2, y2).unwrap();
        Trajectory { bounds, velocity_before: None, velocity_after: None }
    };
    let walking =
        Trajectory { velocity_before: Some([0.2, 0.0]), ..create([0.4, 0.25, 0.6, 0.75]) };
    assert_eq!(get_window(&walking, 0.0, (500, 200)), [175, 25, 150, 150]);
    let expected = BoundingBox::new(1.0 / 6.0, 1.0 / 6.0, 5.0 / 6.0, 5.0 / 6.0).unwrap();
    assert!(locate_in_window(&walking, (500, 200)).iou(&expected) > 0.999);
    assert_eq!(get_window(&walking, 0.5, (500, 200)), [225, 25, 150, 150]);
    assert_eq!(get_window(&create([0.0, 0.0, 1.0, 1.0]), 0.0, (500, 200)), [0, 0, 500, 200]);
    assert_eq!(get_window(&create([1.0; 4]), 0.0, (500, 200)), [499, 199, 1, 1]);
}
