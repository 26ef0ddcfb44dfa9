//! Suspicious input that may be intentional, and so does not prevent scoring.

use std::collections::BTreeSet;

use sfmvit_annotations::{Annotations, Exclusions, LabelMap};

use crate::detections::DetectionFile;

/// Returns one message for each kind of suspicious input.
pub fn collect_warnings(
    ground_truth: &Annotations,
    file: &DetectionFile,
    labels: &LabelMap,
    exclusions: &Exclusions,
) -> Vec<String> {
    let (ground_truth_path, path) = (ground_truth.path.display(), file.path.display());
    let mut warnings = Vec::new();
    if let Some(location) = ground_truth.first_score_location {
        warnings.push(format!(
            "{ground_truth_path}{location}: the ground truth has scores, which are ignored; every \
             row counts as a ground-truth box"
        ));
    }
    if file.has_only_integer_scores() && file.iter_scores().any(|score| score != 1.0) {
        warnings
            .push(format!("{path}: every score is an integer; is the last column a person id?"));
    }
    if let Some(names) = &file.unknown_names
        && let Some(first) = names.first()
    {
        let count = names.len();
        warnings.push(format!(
            "{path}: the action {first:?} is not in the label map, so its rows are dropped (such \
             actions: {count})"
        ));
    }

    let mut zero_area_rows = ground_truth.rows.iter().filter(|row| {
        labels.contains(row.action) && !exclusions.contains(&row.keyframe) && !row.bounds.has_area()
    });
    if let Some(first) = zero_area_rows.next() {
        let (location, count) = (first.location, 1 + zero_area_rows.count());
        warnings.push(format!(
            "{ground_truth_path}{location}: a ground-truth box has no area, so it is a false \
             negative (such rows: {count})"
        ));
    }

    let annotated_videos: BTreeSet<_> =
        ground_truth.keyframes().map(|keyframe| &keyframe.video).collect();
    let mut unknown_videos = BTreeSet::new();
    for keyframe in file.detections.0.keys() {
        if !exclusions.contains(keyframe) && !annotated_videos.contains(&keyframe.video) {
            unknown_videos.insert(&keyframe.video);
        }
    }
    if let Some(first) = unknown_videos.first() {
        let count = unknown_videos.len();
        warnings.push(format!(
            "{path}: the video {first:?} is not in the ground truth, so its rows are false \
             positives (such videos: {count})"
        ));
    }

    let has_matching_exclusion =
        ground_truth.keyframes().any(|keyframe| exclusions.contains(keyframe))
            || exclusions.iter().any(|keyframe| file.detections.0.contains_key(keyframe));
    if !exclusions.is_empty() && !has_matching_exclusion {
        warnings.push(
            "no excluded keyframe is in the ground truth or the detections; are the exclusions \
             from another split, or in frame numbers while the ground truth is in seconds?"
                .into(),
        );
    }
    warnings
}
