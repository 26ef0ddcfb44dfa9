//! Decoding a model's output into person boxes in input pixels.

use crate::anchors::{HEAD_STRIDES, count_anchors};
use crate::metadata::Metadata;
use crate::nms::{convert_center_to_corners, suppress_overlaps};
use crate::{ModelError, Settings};

/// x1, y1, x2, y2 in input pixels, and a score.
pub type Candidate = ([f32; 4], f32);

/// The layout of a detection output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutputLayout {
    /// `[1, 4 + classes + extra channels, anchors]`: centre x, centre y, width, height, and a score
    /// for each class.
    Anchors { class_count: usize },
    /// `[1, boxes, 6 + extra channels]`, with duplicates removed: x1, y1, x2, y2, score, class.
    Boxes,
}

impl OutputLayout {
    /// Infers the layout from an output's `shape`. Returns `None` if it is not a detection output.
    pub fn from_shape(
        shape: [usize; 3],
        input_size: [usize; 2],
        metadata: &Metadata,
    ) -> Result<Option<Self>, ModelError> {
        let [1, row_count, column_count] = shape else { return Ok(None) };
        let anchor_counts = HEAD_STRIDES.map(|strides| count_anchors(strides, input_size));
        if !metadata.is_end_to_end {
            if anchor_counts.contains(&column_count) && row_count > 4 {
                let class_count = match metadata.class_names.len() {
                    0 => row_count - 4,
                    name_count => name_count,
                };
                let is_valid = if metadata.has_extra_channels {
                    4 + class_count < row_count
                } else {
                    4 + class_count == row_count
                };
                return Ok(is_valid.then_some(Self::Anchors { class_count }));
            }
            // YOLOX has one anchor per cell and YOLOv5 three. With one class they also have six
            // columns.
            if row_count == anchor_counts[0]
                || anchor_counts.iter().any(|count| row_count == 3 * count)
            {
                return Err(ModelError::RowPerAnchor(shape));
            }
        }
        let is_valid = column_count == 6 || (metadata.has_extra_channels && column_count > 6);
        Ok(is_valid.then_some(Self::Boxes))
    }

    /// Decodes the boxes of `person_class`, in descending order of score.
    pub fn decode_people(
        self,
        values: &[f32],
        shape: [usize; 3],
        person_class: usize,
        settings: &Settings,
    ) -> Result<Vec<Candidate>, ModelError> {
        let mut candidates = match self {
            Self::Anchors { class_count } if shape[1] >= 4 + class_count => {
                decode_anchors(values, shape[2], class_count, person_class)?
            }
            Self::Boxes if shape[2] >= 6 => decode_boxes(values, shape[2], person_class)?,
            _ => return Err(ModelError::OutputShape(format!("{shape:?}"))),
        };
        candidates.retain(|&(_, score)| score > settings.threshold);
        candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
        if self != Self::Boxes {
            candidates = suppress_overlaps(candidates, settings.iou);
        }
        Ok(candidates)
    }
}

fn is_valid_score(value: &f32) -> bool {
    // An approximated sigmoid may be outside 0..1 by a rounding error.
    (-1e-4..=1.0001).contains(value)
}

fn decode_anchors(
    values: &[f32],
    anchor_count: usize,
    class_count: usize,
    person_class: usize,
) -> Result<Vec<Candidate>, ModelError> {
    let (boxes, scores) = values[..(4 + class_count) * anchor_count].split_at(4 * anchor_count);
    if !scores.iter().all(is_valid_score) {
        let reason = "scores are not within 0..1, so they may be poses or masks";
        return Err(ModelError::OutputValues(reason));
    }
    // Anchors cover the whole input, so some centres in pixels are far from the origin.
    if boxes[..2 * anchor_count].iter().all(|&center| center < 2.0) {
        return Err(ModelError::OutputValues("boxes are not in pixels"));
    }
    let mut max_scores = vec![0.0f32; anchor_count];
    for class_scores in scores.chunks_exact(anchor_count) {
        for (max_score, &score) in max_scores.iter_mut().zip(class_scores) {
            *max_score = max_score.max(score);
        }
    }
    let person_scores = &scores[person_class * anchor_count..];
    let mut candidates = Vec::new();
    for anchor in 0..anchor_count {
        // An anchor counts only for its highest-scored class.
        if person_scores[anchor] == max_scores[anchor] {
            let coordinates = [0, 1, 2, 3].map(|row| boxes[row * anchor_count + anchor]);
            candidates.push((convert_center_to_corners(coordinates), person_scores[anchor]));
        }
    }
    Ok(candidates)
}

fn decode_boxes(
    values: &[f32],
    column_count: usize,
    person_class: usize,
) -> Result<Vec<Candidate>, ModelError> {
    let rows = values.chunks_exact(column_count);
    if !rows.clone().all(|row| is_valid_score(&row[4]) && row[5].fract() == 0.0) {
        return Err(ModelError::OutputValues("rows are not x1, y1, x2, y2, score, class"));
    }
    // RT-DETR has this layout, with normalised coordinates. Padding rows have a score of 0.
    let detections = rows.clone().filter(|row| row[4] > 0.0);
    if detections.clone().count() > 1 && detections.flat_map(|row| &row[..4]).all(|&x| x < 2.0) {
        return Err(ModelError::OutputValues("boxes are not in pixels"));
    }
    let person_rows = rows.filter(|row| row[5] == person_class as f32);
    Ok(person_rows.map(|row| ([row[0], row[1], row[2], row[3]], row[4])).collect())
}
