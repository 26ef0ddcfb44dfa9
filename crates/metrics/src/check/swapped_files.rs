//! Detects a ground truth and detections that were passed in each other's position.

use sfmvit_annotations::Annotations;

use super::mismatch::{Mismatch, MismatchKind};
use crate::detections::DetectionFile;

/// Rejects a `ground_truth` that has scores if every score in `file` is an integer.
pub fn check_swapped_files(
    ground_truth: &Annotations,
    file: &DetectionFile,
) -> Result<(), Mismatch> {
    match ground_truth.first_score_location {
        Some(location) if file.has_only_integer_scores() => {
            let reason = format!(
                "the ground truth has scores and {} has only integers in its score column; are \
                 the two files swapped?",
                file.path.display()
            );
            Err(Mismatch::new(MismatchKind::SwappedFiles, &ground_truth.path, location, reason))
        }
        _ => Ok(()),
    }
}
