//! Checks that the ground truth and the detections refer to the same keyframes.

use std::collections::BTreeSet;

use sfmvit_annotations::{Annotations, FileLocation, KeyframeId};

use super::mismatch::{Mismatch, MismatchKind};
use crate::detections::DetectionFile;

/// Common timestamp errors as `(divisor, offset, hint)`. A detection's corrected time is
/// `time / divisor + offset`.
const TIME_CORRECTIONS: [(f64, f64, &str); 6] = [
    (25.0, 0.0, "its times look like frame numbers at 25 fps, not seconds"),
    (30.0, 0.0, "its times look like frame numbers at 30 fps, not seconds"),
    (1.0 / 25.0, 0.0, "the ground truth looks like frame numbers at 25 fps; convert it to seconds"),
    (1.0 / 30.0, 0.0, "the ground truth looks like frame numbers at 30 fps; convert it to seconds"),
    (1.0, 900.0, "its times look 900 s early, as from videos trimmed at 15 minutes; add 900"),
    (1.0, -900.0, "its times look 900 s late, as from untrimmed videos; subtract 900"),
];

/// Rejects files that have no keyframe in common, or only the few that match by chance despite a
/// wrong time unit or offset.
pub fn check_keyframes(ground_truth: &Annotations, file: &DetectionFile) -> Result<(), Mismatch> {
    let first_row = file.first_row.as_ref().map(|(keyframe, location)| (keyframe, *location));
    let first_empty = file.empty_keyframes.first().map(|keyframe| (keyframe, FileLocation::File));
    let Some((first_keyframe, location)) = first_row.or(first_empty) else {
        let reason = "the file has no detections".into();
        return Err(Mismatch::new(MismatchKind::Keyframes, &file.path, FileLocation::File, reason));
    };
    let annotated: BTreeSet<&KeyframeId> = ground_truth.keyframes().collect();
    let detected: BTreeSet<&KeyframeId> =
        file.detections.0.keys().chain(&file.empty_keyframes).collect();
    let common_count = detected.intersection(&annotated).count();
    if common_count * 4 > annotated.len().min(detected.len()) {
        return Ok(());
    }

    let count_common_keyframes = |divisor: f64, offset: f64| {
        let corrected = detected.iter().filter_map(|keyframe| {
            KeyframeId::new(keyframe.video.clone(), keyframe.time.seconds() / divisor + offset)
        });
        corrected.filter(|keyframe| annotated.contains(keyframe)).count()
    };
    let corrections = TIME_CORRECTIONS
        .map(|(divisor, offset, hint)| (count_common_keyframes(divisor, offset), divisor, hint));
    let (corrected_count, divisor, correction_hint) =
        corrections.into_iter().max_by_key(|&(count, ..)| count).unwrap_or_default();
    let has_time_error = corrected_count > common_count * 4;
    let annotated_videos: BTreeSet<_> = annotated.iter().map(|keyframe| &keyframe.video).collect();
    let hint = if has_time_error {
        correction_hint
    } else if common_count > 0 {
        return Ok(());
    } else if detected.iter().any(|keyframe| annotated_videos.contains(&keyframe.video)) {
        "the video ids match but the times do not"
    } else {
        "no video id matches: is it another split, or do the ids include a directory or an extension?"
    };
    let count_text = if common_count == 0 {
        "no keyframe".into()
    } else {
        format!("only {common_count} of its {} keyframes", detected.len())
    };
    let example = annotated
        .iter()
        .find(|keyframe| keyframe.video == first_keyframe.video)
        .or(annotated.first())
        .map(|keyframe| format!(", the ground truth has {keyframe}"))
        .unwrap_or_default();
    let reason = format!(
        "{count_text} in common with {} (this row is {first_keyframe}{example}); {hint}",
        ground_truth.path.display()
    );
    let kind = if has_time_error && divisor > 1.0 {
        MismatchKind::FrameNumbers
    } else {
        MismatchKind::Keyframes
    };
    Err(Mismatch::new(kind, &file.path, location, reason))
}
