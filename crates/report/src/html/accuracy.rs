//! The classification accuracy report.

use sfmvit_metrics::Accuracy;

use super::confusion;
use super::markup::{
    escape_html, render_bar, render_card, render_note, render_page, render_table, render_table_row,
};
use crate::describe::{list_accuracy_notes, list_accuracy_scores};
use crate::format::{format_count, format_integer, format_percent};

/// A class table with more rows is collapsed, and only its lowest-accuracy rows are shown.
const MAX_EXPANDED_ROWS: usize = 25;
const PREVIEW_ROW_COUNT: usize = 10;

/// Renders a page with top-1, top-5, per-class accuracy and the confusion matrix.
pub fn render_accuracy_html(title: &str, accuracy: &Accuracy) -> String {
    let cards: String = list_accuracy_scores(accuracy)
        .into_iter()
        .map(|(name, fraction)| render_card(name, &format!("{}%", format_percent(fraction)), ""))
        .collect();
    let body = format!(
        r#"<h1>Accuracy</h1><p class="muted"><bdi>{}</bdi></p><p class="muted">{} in {}</p><div class="cards">{cards}</div>{}"#,
        escape_html(title),
        format_count(accuracy.video_count, "video"),
        format_count(accuracy.per_class.len(), "class"),
        render_accuracy_sections(accuracy),
    );
    render_page(&format!("Accuracy of {title}"), &body)
}

pub fn render_accuracy_sections(accuracy: &Accuracy) -> String {
    let notes: String =
        list_accuracy_notes(accuracy).iter().map(|text| render_note(text)).collect();
    [notes, render_class_table(accuracy), confusion::render_confusion_sections(accuracy)].join("\n")
}

fn render_class_table(accuracy: &Accuracy) -> String {
    let mut classes: Vec<_> =
        accuracy.per_class.iter().filter_map(|class| Some((class.accuracy?, class))).collect();
    classes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let rows: Vec<_> = classes
        .iter()
        .map(|&(fraction, class)| {
            render_table_row(
                &class.name,
                &[format_integer(class.video_count), format_percent(fraction)],
                &render_bar(fraction),
            )
        })
        .collect();
    let render_rows =
        |rows: &[String]| render_table("Class", &["Videos", "Correct, %"], &rows.concat());
    if rows.len() <= MAX_EXPANDED_ROWS {
        return format!("<h2>Accuracy per class</h2>{}", render_rows(&rows));
    }
    format!(
        r#"<h2>Accuracy per class</h2><p class="muted">The {PREVIEW_ROW_COUNT} classes with the lowest accuracy</p>{}<details><summary>All {}</summary>{}</details>"#,
        render_rows(&rows[rows.len() - PREVIEW_ROW_COUNT..]),
        format_count(rows.len(), "class"),
        render_rows(&rows),
    )
}
