//! Export of a split's person boxes as YOLO labels.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::split::Split;
use crate::boxes::yolo;
use crate::{BoundingBox, KeyframeId};

/// The person boxes of one keyframe, from [`Split::to_yolo_labels`].
#[derive(Clone, Debug, PartialEq)]
pub struct YoloLabels {
    /// The video and time.
    pub keyframe: KeyframeId,
    /// The 1-based frame number, if the annotations have one.
    pub frame: Option<u64>,
    /// The distinct boxes, in annotation order and clipped to the frame; at least one.
    pub boxes: Vec<BoundingBox>,
}

impl Split {
    /// Collects the person boxes of each keyframe that is not excluded, sorted by video and time.
    pub fn to_yolo_labels(&self) -> Vec<YoloLabels> {
        let mut keyframes = BTreeMap::new();
        for row in &self.annotations.rows {
            // YOLO trainers discard an image if any of its boxes extends outside it.
            let [x1, y1, x2, y2] = row.bounds.corners().map(|value| value.clamp(0.0, 1.0));
            let Ok(bounds) = BoundingBox::new(x1, y1, x2, y2) else { continue };
            if !bounds.has_area() || self.exclusions.contains(&row.keyframe) {
                continue;
            }
            let labels = keyframes.entry(&row.keyframe).or_insert_with(|| YoloLabels {
                keyframe: row.keyframe.clone(),
                frame: row.frame,
                boxes: Vec::new(),
            });
            // A person has a row for each of their actions.
            if !labels.boxes.contains(&bounds) {
                labels.boxes.push(bounds);
            }
        }
        keyframes.into_values().collect()
    }
}

impl YoloLabels {
    /// Formats the label file's content: one `0 cx cy w h` line per person.
    pub fn to_text(&self) -> String {
        // Rounding removes floating-point error.
        let round = |value: f64| (value * 1e12).round() / 1e12;
        let format_line = |bounds: &BoundingBox| {
            let [x1, y1, x2, y2] = bounds.corners();
            let [x, y, w, h] = [(x1 + x2) / 2.0, (y1 + y2) / 2.0, x2 - x1, y2 - y1].map(round);
            format!("0 {x} {y} {w} {h}\n")
        };
        self.boxes.iter().map(format_line).collect()
    }

    /// Returns the label file's path relative to its split's directory, such as `street_25.txt`,
    /// from which [`BoxFile`](crate::BoxFile) parses the video id and `frame`. For a frame
    /// directory, `frame` is the number in the frame's file name; for a video file it is 1-based.
    pub fn to_file_name(&self, frame: u64) -> PathBuf {
        let video = &*self.keyframe.video;
        let name = format!("{}_{frame}.txt", video.replace(['/', '\\'], yolo::ESCAPED_SLASH));
        if yolo::GENERIC_PREFIXES.contains(&video) {
            [video, &name].iter().collect()
        } else {
            name.into()
        }
    }
}
