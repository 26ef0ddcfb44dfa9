//! The contents of a dataset of time spans as terminal text.

use sfmvit_annotations::{SpanDataset, SpanSplit};

use crate::audit_text::describe_duplicates;
use crate::format::{format_count, format_integer, join_terminal_lines};

/// Renders each action's span count and the video counts per split, the missing and duplicate
/// videos, and the warnings.
pub fn render_span_dataset_text(dataset: &SpanDataset) -> String {
    let SpanDataset { root, labels, splits, .. } = dataset;
    let format_row = |cells: Vec<String>, name: &str| {
        cells.iter().map(|cell| format!("{cell:>9}")).collect::<String>() + "  " + name
    };
    let mut lines = vec![
        format!("{}: time spans", root.display()),
        String::new(),
        format_row(splits.iter().map(|split| split.name.into()).collect(), "Spans per action"),
    ];
    let counts = Vec::from_iter(splits.iter().map(|split| split.count_per_action(labels.len())));
    for (index, label) in labels.iter().enumerate() {
        let cells = counts.iter().map(|split| format_integer(split[index]));
        lines.push(format_row(cells.collect(), &label.name));
    }
    let format_totals = |count: fn(&SpanSplit) -> usize, name| {
        format_row(splits.iter().map(|split| format_integer(count(split))).collect(), name)
    };
    lines.extend([
        String::new(),
        format_totals(|split| split.videos.len(), "All videos"),
        format_totals(SpanSplit::count_background_videos, "Background videos, with no span"),
    ]);
    for split in splits {
        if let Some(first) = split.iter_missing_ids().next() {
            let count = format_count(split.iter_missing_ids().count(), "video");
            lines.push(format!("Missing from {}: {count}, such as {first}", split.name));
        }
    }
    let duplicates = dataset.find_duplicates();
    lines.extend((!duplicates.is_empty()).then(|| describe_duplicates(&duplicates)));
    lines.extend_from_slice(&dataset.warnings);
    join_terminal_lines(&lines)
}
