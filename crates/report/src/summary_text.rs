//! A frame-mAP evaluation as terminal text.

use sfmvit_metrics::{Run, Summary};

use crate::describe::{
    describe_capacity_choice, describe_pruning, describe_row_counts, describe_unpaired_keyframes,
    list_tube_scores,
};
use crate::format::{
    format_count, format_integer, format_percent, format_percentage_points, join_terminal_lines,
};

/// Renders a table of each action's AP, the row counts and the mAP. The caller prints
/// `summary.warnings`.
pub fn summary_text(summary: &Summary) -> String {
    let evaluation = &summary.run.evaluation;
    let comparison_columns = if summary.compare.is_some() {
        format!("{:>9}{:>9}", "Other %", "Change")
    } else {
        String::new()
    };
    // Names are the last column, so that their display width cannot misalign the others.
    let mut lines =
        vec![format!("{:>4}{:>12}{:>9}{comparison_columns}  Action", "Id", "GT boxes", "AP %")];
    for (index, action) in evaluation.per_class.iter().enumerate() {
        let other =
            summary.compare.as_ref().and_then(|other| other.evaluation.per_class.get(index));
        let comparison_columns = other.map(|other| {
            format!(
                "{:>9}{:>9}",
                format_percent(other.ap),
                format_percentage_points(action.ap - other.ap)
            )
        });
        let (box_count, ap) =
            (format_integer(action.ground_truth_count), format_percent(action.ap));
        lines.push(format!(
            "{:>4}{box_count:>12}{ap:>9}{}  {}",
            action.id,
            comparison_columns.unwrap_or_default(),
            action.name
        ));
    }
    if !evaluation.unscored.is_empty() {
        lines.push(format!(
            "Not in the mean: {} with no ground-truth box.",
            format_count(evaluation.unscored.len(), "action")
        ));
    }

    lines.push(String::new());
    lines.push(format!("{:<12}{}", "Truth", describe_row_counts(&evaluation.counts.ground_truth)));
    let runs = [("Detections", Some(&summary.run)), ("Other", summary.compare.as_ref())];
    for (title, run) in runs {
        let Some(evaluation) = run.map(|run| &run.evaluation) else { continue };
        lines.push(format!("{title:<12}{}", describe_row_counts(&evaluation.counts.detections)));
        lines.extend(
            describe_unpaired_keyframes(evaluation).iter().map(|note| format!("{:<12}{note}", "")),
        );
    }

    lines.push(String::new());
    lines.push(format_map_line(&summary.run));
    if let Some(other) = &summary.compare {
        lines.push(format!("{} for {}", format_map_line(other), other.detections));
    }
    lines.extend(describe_capacity_choice(summary));
    lines.extend(format_tube_line(&summary.run));
    if let Some(other) = &summary.compare {
        lines
            .extend(format_tube_line(other).map(|line| format!("{line} for {}", other.detections)));
    }
    join_terminal_lines(&lines)
}

fn format_tube_line(run: &Run) -> Option<String> {
    let scores = list_tube_scores(run.tubes.as_ref()?).into_iter();
    let scores = scores.map(|(name, score)| format!("{name} {}%", format_percent(score)));
    Some(Vec::from_iter(scores).join(", "))
}

fn format_map_line(run: &Run) -> String {
    let unpruned = run
        .evaluation
        .capacity
        .map(|_| format!(" ({}% with no pruning)", format_percent(run.unpruned_map)));
    format!(
        "mAP {}% {}{}",
        format_percent(run.evaluation.map),
        describe_pruning(run),
        unpruned.unwrap_or_default()
    )
}
