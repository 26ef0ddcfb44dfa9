//! The frame-mAP report.

use sfmvit_metrics::{Run, Summary};

use super::markup::{escape_html, render_card, render_note, render_page};
use super::series::{iter_series, render_legend_key};
use super::{actions, capacity};
use crate::describe::{
    describe_capacity_choice, describe_pruning, describe_row_counts, describe_unpaired_keyframes,
    list_tube_scores,
};
use crate::format::{format_count, format_percent, format_percentage_points};

/// Renders a page with the capacity curve, each action's AP, and precision-recall curves.
pub fn report_html(summary: &Summary) -> String {
    let sections = [
        render_header(summary),
        render_tube_section(summary),
        capacity::render_capacity_section(summary),
        actions::render_ap_section(&summary.run.evaluation),
        actions::render_difference_section(summary),
        actions::render_curve_section(summary),
        render_inputs_section(summary),
    ];
    render_page(&format!("Frame-mAP of {}", summary.run.detections), &sections.join("\n"))
}

fn render_header(summary: &Summary) -> String {
    let render_run_card = |(class, run): (&str, &Run)| {
        let unpruned = run
            .evaluation
            .capacity
            .map(|_| format!("; {}% with no pruning", format_percent(run.unpruned_map)));
        format!(
            r#"<div class="card"><p>{}</p><p class="score">{}%</p><p class="muted">{}{}</p></div>"#,
            render_legend_key(class, run),
            format_percent(run.evaluation.map),
            describe_pruning(run),
            unpruned.unwrap_or_default(),
        )
    };
    let mut cards: String = iter_series(summary).map(render_run_card).collect();
    if let Some(other) = &summary.compare {
        let difference =
            format_percentage_points(summary.run.evaluation.map - other.evaluation.map);
        cards += &render_card("Difference", &difference, "points, first minus second");
    }
    let notes = describe_capacity_choice(summary)
        .into_iter()
        .chain(summary.warnings.iter().map(|text| format!("Warning: {text}")));
    let notes: String = notes.map(|text| render_note(&text)).collect();
    format!(
        r#"<h1>Frame-mAP</h1><p class="muted">Mean over {} at IoU 0.5, against <bdi>{}</bdi></p><div class="cards">{cards}</div>{notes}"#,
        format_count(summary.run.evaluation.per_class.len(), "action"),
        escape_html(&summary.ground_truth),
    )
}

/// Renders video-mAP and top-1 accuracy, or nothing if the ground truth has no tubes.
fn render_tube_section(summary: &Summary) -> String {
    let mut rows = String::new();
    for (_, run) in iter_series(summary) {
        let Some(tubes) = &run.tubes else { return String::new() };
        let render_score = |(name, score)| {
            render_card(name, &format!("{}%", format_percent(score)), &run.detections)
        };
        let cards: String = list_tube_scores(tubes).into_iter().map(render_score).collect();
        rows += &format!(r#"<div class="cards">{cards}</div>"#);
    }
    format!("<h2>Tubes</h2>{rows}")
}

fn render_inputs_section(summary: &Summary) -> String {
    let render_entry = |file: &str, notes: Vec<String>| {
        format!("<dt><bdi>{}</bdi></dt><dd>{}</dd>", escape_html(file), notes.join("<br>"))
    };
    let mut entries = render_entry(
        &summary.ground_truth,
        vec![describe_row_counts(&summary.run.evaluation.counts.ground_truth)],
    );
    for (_, run) in iter_series(summary) {
        let counts = &run.evaluation.counts;
        entries += &render_entry(
            &run.detections,
            [
                vec![describe_row_counts(&counts.detections)],
                describe_unpaired_keyframes(&run.evaluation),
            ]
            .concat(),
        );
    }
    format!("<h2>Inputs</h2><dl>{entries}</dl>")
}
