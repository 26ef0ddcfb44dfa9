//! Checks that the files' action ids are numbered like the label map's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sfmvit_annotations::{
    Annotations, BoundingBox, FileLocation, KeyframeId, LabelMap, check_numbering,
};

use super::mismatch::{Mismatch, MismatchKind};
use crate::detections::DetectionFile;
use crate::matching::IOU_THRESHOLD;

/// The maximum number of ground-truth people that are sampled to detect an id offset.
const MAX_SAMPLE_SIZE: usize = 2000;

/// Rejects action ids that appear to be off by one, or to be indices into the label map.
///
/// The evidence is a file's range of ids, or top-1 predictions that are mostly off by one.
pub fn check_action_ids(
    ground_truth: &Annotations,
    file: &DetectionFile,
    labels: &LabelMap,
) -> Result<(), Mismatch> {
    check_id_range(&ground_truth.path, &ground_truth.collect_action_ids(), labels)?;
    match &file.unknown_names {
        None => check_id_range(&file.path, &file.action_locations, labels)?,
        Some(names) => {
            if let Some(name) = names.first()
                && !file.action_locations.keys().any(|&id| labels.contains(id))
            {
                let reason =
                    format!("none of its action names, such as {name:?}, is in the label map");
                return Err(Mismatch::new(
                    MismatchKind::ActionNames,
                    &file.path,
                    FileLocation::File,
                    reason,
                ));
            }
        }
    }
    check_top_predictions(ground_truth, file)
}

fn check_id_range(
    path: &Path,
    used_ids: &BTreeMap<u32, FileLocation>,
    labels: &LabelMap,
) -> Result<(), Mismatch> {
    check_numbering(labels, used_ids).map_err(|(location, error)| {
        Mismatch::new(MismatchKind::ActionIds, path, location, error.to_string())
    })
}

fn check_top_predictions(ground_truth: &Annotations, file: &DetectionFile) -> Result<(), Mismatch> {
    let mut people: BTreeMap<(&KeyframeId, BoundingBox), BTreeSet<u32>> = BTreeMap::new();
    for row in &ground_truth.rows {
        people.entry((&row.keyframe, row.bounds)).or_default().insert(row.action);
    }
    // Each sampled person's top-1 action id, with their ground-truth action ids.
    let mut samples = Vec::new();
    for ((keyframe, bounds), true_ids) in people.iter().step_by(people.len() / MAX_SAMPLE_SIZE + 1)
    {
        let Some(rows) = file.detections.0.get(*keyframe) else { continue };
        let overlapping_rows = rows.iter().filter(|row| row.bounds.iou(bounds) >= IOU_THRESHOLD);
        if let Some(top_row) = overlapping_rows.min() {
            samples.push((top_row.action, true_ids));
        }
    }
    let find_correct_ids = |offset: i32| {
        let mut correct_ids = Vec::new();
        for &(predicted_id, true_ids) in &samples {
            if predicted_id.checked_add_signed(offset).is_some_and(|id| true_ids.contains(&id)) {
                correct_ids.push(predicted_id);
            }
        }
        correct_ids
    };

    let correct_count = find_correct_ids(0).len();
    for (offset, remedy) in [(1, "adding 1"), (-1, "subtracting 1")] {
        let corrected_ids = find_correct_ids(offset);
        let corrected_count = corrected_ids.len();
        // Requiring several distinct ids keeps a constant predictor from being reported as shifted.
        if BTreeSet::from_iter(&corrected_ids).len() >= 3
            && corrected_count >= 10
            && corrected_count > correct_count * 3
            && corrected_count * 3 > samples.len()
        {
            let reason = format!(
                "the action ids look shifted by one against {}: the top-1 action is correct for \
                 {correct_count} of {} people, and for {corrected_count} after {remedy}",
                ground_truth.path.display(),
                samples.len(),
            );
            let location =
                file.action_locations.get(&corrected_ids[0]).copied().unwrap_or_default();
            return Err(Mismatch::new(MismatchKind::ActionIds, &file.path, location, reason));
        }
    }
    Ok(())
}
