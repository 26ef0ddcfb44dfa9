//! The per-action sections of the frame-mAP report.

use sfmvit_metrics::{ActionScore, Evaluation, Summary};

use super::chart::{Axis, Chart};
use super::markup::{
    escape_html, format_css_percentage, render_bar, render_name, render_table, render_table_row,
};
use super::series::{iter_series, render_legend};
use crate::format::{format_count, format_integer, format_percent, format_percentage_points};

pub fn render_ap_section(evaluation: &Evaluation) -> String {
    let render_row = |(_, action): (usize, &ActionScore)| {
        render_table_row(
            &action.name,
            &[format_integer(action.ground_truth_count), format_percent(action.ap)],
            &render_bar(action.ap),
        )
    };
    let rows: String = sort_by_ap(evaluation).into_iter().map(render_row).collect();
    let unscored: Vec<_> =
        evaluation.unscored.iter().map(|label| render_name(&label.name)).collect();
    let unscored = match unscored.len() {
        0 => String::new(),
        count => format!(
            "<details><summary>Not in the mean: {} with no ground-truth box</summary><p>{}</p></details>",
            format_count(count, "action"),
            unscored.join(" · ")
        ),
    };
    format!(
        "<h2>AP per action</h2>{}{unscored}",
        render_table("Action", &["GT boxes", "AP, %"], &rows)
    )
}

pub fn render_difference_section(summary: &Summary) -> String {
    let Some(other) = &summary.compare else { return String::new() };
    let pairs = summary.run.evaluation.per_class.iter().zip(&other.evaluation.per_class);
    let mut changes: Vec<_> =
        pairs.map(|(action, other)| (action.ap - other.ap, action, other)).collect();
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let max_change = changes.iter().map(|(change, ..)| change.abs()).fold(1e-4, f64::max);
    let render_row = |&(change, action, other): &(f64, &ActionScore, &ActionScore)| {
        let width = change.abs() / max_change / 2.0;
        let (class, left) = if change < 0.0 { ("other", 0.5 - width) } else { ("main", 0.5) };
        let (left, width) = (format_css_percentage(left), format_css_percentage(width));
        let bar = format!(
            r#"<div class="centered"><div class="bar {class}" style="margin-left:{left};width:{width}"></div></div>"#
        );
        render_table_row(
            &action.name,
            &[
                format_percent(action.ap),
                format_percent(other.ap),
                format_percentage_points(change),
            ],
            &bar,
        )
    };
    format!(
        r#"<h2>Difference per action</h2><p class="muted">AP in percent. A bar points right where the first file is better.</p>{}<div class="changes">{}</div>"#,
        render_legend(summary),
        render_table(
            "Action",
            &["First", "Second", "Change"],
            &changes.iter().map(render_row).collect::<String>()
        ),
    )
}

pub fn render_curve_section(summary: &Summary) -> String {
    let render_figure = |(index, action): (usize, &ActionScore)| {
        let create_unit_axis = || Axis::new(0.0, 1.0, 2.0, 0.5);
        let mut chart = Chart::new(create_unit_axis(), create_unit_axis());
        for (class, run) in iter_series(summary).collect::<Vec<_>>().into_iter().rev() {
            chart.draw_line(
                class,
                run.evaluation.per_class.get(index).into_iter().flat_map(compute_curve_vertices),
            );
        }
        format!(
            r#"<figure><figcaption>{}<span class="muted">AP {}%, {}</span></figcaption>{}</figure>"#,
            render_name(&action.name),
            format_percent(action.ap),
            format_count(action.ground_truth_count, "box"),
            chart.finish(&format!("Precision against recall for {}", escape_html(&action.name))),
        )
    };
    format!(
        r#"<h2>Precision-recall curves</h2><p class="muted">Interpolated precision (y axis) against recall (x axis). The area under a curve is its AP.</p>{}<div class="curves">{}</div>"#,
        render_legend(summary),
        sort_by_ap(&summary.run.evaluation).into_iter().map(render_figure).collect::<String>(),
    )
}

/// Computes the vertices of the step curve, which drops to zero at its maximum recall.
fn compute_curve_vertices(action: &ActionScore) -> Vec<(f64, f64)> {
    let (mut vertices, mut recall) = (Vec::new(), 0.0);
    for step in &action.curve {
        vertices.extend([(recall, step.precision), (step.recall, step.precision)]);
        recall = step.recall;
    }
    vertices.extend([(recall, 0.0), (1.0, 0.0)]);
    vertices
}

/// Sorts the actions by descending AP, each with its index in `evaluation.per_class`.
fn sort_by_ap(evaluation: &Evaluation) -> Vec<(usize, &ActionScore)> {
    let mut actions: Vec<_> = evaluation.per_class.iter().enumerate().collect();
    actions.sort_by(|a, b| b.1.ap.total_cmp(&a.1.ap));
    actions
}
