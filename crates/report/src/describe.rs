//! Descriptions of results that the text and HTML reports share.

use sfmvit_metrics::{
    Accuracy, CapacityChoice, Evaluation, RowCounts, Run, Summary, TubeScores,
    UnannotatedKeyframes, UnannotatedRule,
};

use crate::format::{format_count, format_integer, format_percent};

/// Returns `at capacity 50` or `with no pruning`.
pub fn describe_pruning(run: &Run) -> String {
    match run.evaluation.capacity {
        Some(capacity) => format!("at capacity {capacity}"),
        None => "with no pruning".into(),
    }
}

/// Describes how the capacity was selected, and whether that biases the mAP.
pub fn describe_capacity_choice(summary: &Summary) -> Option<String> {
    let range =
        summary.run.sweep.as_ref().and_then(|sweep| sweep.points.first().zip(sweep.points.last()));
    let range = range
        .map(|(first, last)| format!(" from {}..{}", first.capacity, last.capacity))
        .unwrap_or_default();
    Some(match &summary.capacity_choice {
        CapacityChoice::Unpruned => return None,
        CapacityChoice::Fixed => "The capacity was fixed in advance.".into(),
        CapacityChoice::ScoredData => {
            format!(
                "The capacity was chosen{range} on the same data that it scores, so this mAP is optimistic."
            )
        }
        CapacityChoice::OtherSplit { ground_truth, map, shared_keyframes: 0 } => {
            format!(
                "The capacity was chosen{range} on another split, {ground_truth}, where the mAP is {}%.",
                format_percent(*map)
            )
        }
        CapacityChoice::OtherSplit { ground_truth, shared_keyframes, .. } => format!(
            "The capacity was chosen{range} on {ground_truth}, which shares {} with the data that it scores, so this mAP is optimistic.",
            format_count(*shared_keyframes, "keyframe")
        ),
    })
}

/// Returns text such as `30 rows, dropped 2 excluded, 1 with no area; 3 keyframes scored`.
pub fn describe_row_counts(counts: &RowCounts) -> String {
    let reasons = [
        (counts.excluded, "excluded"),
        (counts.outside_labels, "outside the label map"),
        (counts.pruned, "by pruning"),
        (counts.no_area, "with no area"),
    ];
    let dropped: Vec<_> = reasons
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, reason)| format!("{} {reason}", format_integer(*count)))
        .collect();
    let dropped = if dropped.is_empty() {
        "none dropped".into()
    } else {
        format!("dropped {}", dropped.join(", "))
    };
    format!(
        "{}, {dropped}; {} scored",
        format_count(counts.rows, "row"),
        format_count(counts.keyframes, "keyframe")
    )
}

/// Describes the keyframes that are only in the ground truth or only in the detections.
pub fn describe_unpaired_keyframes(evaluation: &Evaluation) -> Vec<String> {
    let missed_count = evaluation.counts.missed_keyframes;
    let missed = (missed_count > 0).then(|| {
        format!(
            "{} with ground truth but no detections, counted as false negatives",
            format_count(missed_count, "keyframe")
        )
    });
    let UnannotatedKeyframes { rule, count } = evaluation.unannotated_keyframes;
    let rule = match rule {
        UnannotatedRule::FalsePositives => {
            "detections on unannotated keyframes are false positives"
        }
        UnannotatedRule::Ignored => "frame-mAP ignores detections on unannotated keyframes",
    };
    missed
        .into_iter()
        .chain([format!("{}; {rule}", format_count(count, "unannotated keyframe"))])
        .collect()
}

/// Lists video-mAP at each overlap, and top-1 accuracy if it is defined, by name.
pub fn list_tube_scores(tubes: &TubeScores) -> Vec<(&'static str, f64)> {
    let mut scores = vec![
        ("video-mAP@0.2", tubes.video_map.at_20),
        ("video-mAP@0.5", tubes.video_map.at_50),
        ("video-mAP@0.5:0.95", tubes.video_map.at_50_to_95),
    ];
    scores.extend(tubes.top1.map(|top1| ("top-1", top1)));
    scores
}

/// Lists the overall scores by name. Top-5 is omitted for five classes or fewer, where it is 1.
pub fn list_accuracy_scores(accuracy: &Accuracy) -> Vec<(&'static str, f64)> {
    let mut scores = vec![("top-1", accuracy.top1)];
    if accuracy.per_class.len() > 5 {
        scores.push(("top-5", accuracy.top5));
    }
    scores.push(("mean per class", accuracy.mean_per_class));
    scores
}

/// Lists the classes and videos that the scores exclude, and the warnings.
pub fn list_accuracy_notes(accuracy: &Accuracy) -> Vec<String> {
    let mut notes = Vec::new();
    let empty_count = accuracy.per_class.iter().filter(|class| class.video_count == 0).count();
    if empty_count > 0 {
        notes.push(format!(
            "Not in the mean: {} with no video.",
            format_count(empty_count, "class")
        ));
    }
    if accuracy.skipped_count > 0 {
        notes.push(format!(
            "Skipped and not scored: {}.",
            format_count(accuracy.skipped_count, "video")
        ));
    }
    notes.extend(accuracy.warnings.iter().map(|text| format!("Warning: {text}.")));
    notes
}
