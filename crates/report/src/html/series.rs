//! The chart series of the main run and the comparison run.

use sfmvit_metrics::{Run, Summary};

use super::markup::escape_html;

/// The CSS classes of the main run and the comparison run.
const SERIES_CLASSES: [&str; 2] = ["main", "other"];

/// Iterates over the runs with their CSS classes.
pub fn iter_series(summary: &Summary) -> impl Iterator<Item = (&'static str, &Run)> {
    SERIES_CLASSES.into_iter().zip(std::iter::once(&summary.run).chain(&summary.compare))
}

/// Renders the legend, or nothing if there is only one run.
pub fn render_legend(summary: &Summary) -> String {
    let entries: String = iter_series(summary)
        .map(|(class, run)| format!("<li>{}</li>", render_legend_key(class, run)))
        .collect();
    if summary.compare.is_some() {
        format!(r#"<ul class="legend">{entries}</ul>"#)
    } else {
        String::new()
    }
}

pub fn render_legend_key(class: &str, run: &Run) -> String {
    format!(r#"<span class="key {class}"></span><bdi>{}</bdi>"#, escape_html(&run.detections))
}
