//! A classification dataset's contents as terminal text.

use sfmvit_annotations::ClipDataset;

use crate::audit_text::describe_duplicates;
use crate::format::{format_count, format_integer, join_terminal_lines};

/// Renders each class's video count per split, the missing and duplicate videos, and any problem
/// that prevents training.
pub fn render_clip_dataset_text(dataset: &ClipDataset) -> String {
    let ClipDataset { labels, splits, .. } = dataset;
    let format_row = |cells: Vec<String>, name: &str| {
        cells.iter().map(|cell| format!("{cell:>9}")).collect::<String>() + "  " + name
    };
    let counts: Vec<_> = splits.iter().map(|split| split.count_per_class(labels.len())).collect();
    let mut lines =
        vec![format_row(splits.iter().map(|split| split.name.into()).collect(), "Class")];
    for (class_index, label) in labels.iter().enumerate() {
        lines.push(format_row(
            counts.iter().map(|split| format_integer(split[class_index])).collect(),
            &label.name,
        ));
    }
    lines.push(format_row(
        splits.iter().map(|split| format_integer(split.clips.len())).collect(),
        "All videos",
    ));
    for split in splits {
        if let Some(first) = split.iter_missing_names().next() {
            let count = format_count(split.iter_missing_names().count(), "video");
            lines.push(format!("Missing from {}: {count}, such as {first}", split.name));
        }
    }
    let duplicates = dataset.find_duplicates();
    lines.extend((!duplicates.is_empty()).then(|| describe_duplicates(&duplicates)));
    lines.extend(dataset.find_single_class().map(|label| {
        format!(
            "The training split has only the class {}; a classifier needs at least 2.",
            label.name
        )
    }));
    join_terminal_lines(&lines)
}
