//! Classification accuracy as terminal text.

use sfmvit_metrics::Accuracy;

use crate::describe::{list_accuracy_notes, list_accuracy_scores};
use crate::format::{format_count, format_integer, format_percent, join_terminal_lines};

/// Renders a table of per-class accuracy, followed by the overall scores.
pub fn render_accuracy_text(accuracy: &Accuracy) -> String {
    let mut lines =
        vec![format!("{:>4}{:>9}{:>9}{:>9}  Class", "Id", "Videos", "Correct", "Top-1 %")];
    for class in &accuracy.per_class {
        let Some(top1) = class.accuracy.map(format_percent) else { continue };
        let (video_count, correct_count) =
            (format_integer(class.video_count), format_integer(class.correct_count));
        lines.push(format!(
            "{:>4}{video_count:>9}{correct_count:>9}{top1:>9}  {}",
            class.id, class.name
        ));
    }
    lines.push(String::new());
    lines.extend(list_accuracy_notes(accuracy));
    let scores: Vec<_> = list_accuracy_scores(accuracy)
        .into_iter()
        .map(|(name, fraction)| format!("{name} {}%", format_percent(fraction)))
        .collect();
    lines.push(format!("{} on {}", scores.join(", "), format_count(accuracy.video_count, "video")));
    join_terminal_lines(&lines)
}
