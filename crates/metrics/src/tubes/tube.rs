//! A tube's geometry, and the tubes of the ground truth.

use std::collections::BTreeMap;

use sfmvit_annotations::{Annotation, BoundingBox, KeyframeId, LabelMap};

/// The ground truth's tubes by video and action.
pub(super) type GroundTruthTubes<'a> = BTreeMap<(&'a str, u32), Vec<Tube>>;

/// At least one box, by strictly ascending frame. The frames between them are interpolated.
pub(super) struct Tube(Vec<(u64, BoundingBox)>);

impl FromIterator<(u64, BoundingBox)> for Tube {
    fn from_iter<I: IntoIterator<Item = (u64, BoundingBox)>>(boxes: I) -> Self {
        Self(boxes.into_iter().collect())
    }
}

impl Tube {
    /// The number of boxes, not counting interpolated ones.
    pub fn box_count(&self) -> usize {
        self.0.len()
    }

    /// Computes the temporal IoU times the mean box IoU on the shared frames.
    pub fn compute_overlap(&self, other: &Self) -> f64 {
        let [(start, end), (other_start, other_end)] =
            [self, other].map(|tube| (tube.0[0].0, tube.0[tube.0.len() - 1].0));
        let shared_frames = start.max(other_start)..=end.min(other_end);
        let Some(intersection) = shared_frames.end().checked_sub(*shared_frames.start()) else {
            return 0.0;
        };
        // As in MMAction2, a duration is the last frame minus the first.
        let union = end.max(other_end) - start.min(other_start);
        let temporal_iou = if union == 0 { 1.0 } else { intersection as f64 / union as f64 };
        let compute_iou = |frame| self.interpolate_box(frame).iou(&other.interpolate_box(frame));
        shared_frames.map(compute_iou).sum::<f64>() / (intersection + 1) as f64 * temporal_iou
    }

    /// Returns the box on `frame`, which must be within the tube.
    fn interpolate_box(&self, frame: u64) -> BoundingBox {
        let index = self.0.partition_point(|&(other_frame, _)| other_frame < frame);
        let (next_frame, next_box) = self.0[index];
        if next_frame == frame {
            return next_box;
        }
        let (previous_frame, previous_box) = self.0[index - 1];
        let weight = (frame - previous_frame) as f64 / (next_frame - previous_frame) as f64;
        let (from, to) = (previous_box.corners(), next_box.corners());
        let corners: [f64; 4] = std::array::from_fn(|i| from[i] + (to[i] - from[i]) * weight);
        // Only rounding can move a corner out of the valid range.
        BoundingBox::try_from(corners).unwrap_or(previous_box)
    }
}

/// Returns the number of the frame that is nearest to `keyframe`.
pub(super) fn to_frame_number(keyframe: &KeyframeId, frame_step: f64) -> u64 {
    (keyframe.time.seconds() / frame_step).round() as u64
}

/// Groups the rows of one video, action and person on consecutive frames.
pub(super) fn collect_ground_truth_tubes<'a>(
    rows: &'a [Annotation],
    frame_step: f64,
    labels: &LabelMap,
) -> GroundTruthTubes<'a> {
    let mut tracks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in rows.iter().filter(|row| labels.contains(row.action)) {
        let track = tracks.entry((&*row.keyframe.video, row.action, row.person)).or_default();
        track.push((to_frame_number(&row.keyframe, frame_step), row.bounds));
    }
    let mut tubes = GroundTruthTubes::new();
    for ((video, action, _), mut boxes) in tracks {
        boxes.sort_unstable();
        let segments = boxes.chunk_by(|a, b| b.0 - a.0 == 1).map(|segment| Tube(segment.to_vec()));
        tubes.entry((video, action)).or_default().extend(segments);
    }
    tubes
}
