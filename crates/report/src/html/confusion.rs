//! The confusion matrix: a table for few classes, an SVG heatmap for many.

use std::cmp::Reverse;

use sfmvit_metrics::{Accuracy, ConfusionCell};

use super::markup::{format_css_percentage, render_name};
use crate::format::{format_integer, format_percent};

const MAX_TABLE_CLASSES: usize = 20;
const MAX_LISTED_ERRORS: usize = 15;
/// The heatmap has one SVG path per opacity level, which costs only a few bytes per cell.
const OPACITY_LEVEL_COUNT: usize = 5;

pub fn render_confusion_sections(accuracy: &Accuracy) -> String {
    let classes = accuracy.per_class.len();
    let matrix = if classes <= MAX_TABLE_CLASSES {
        render_matrix_table(accuracy)
    } else {
        render_matrix_heatmap(accuracy)
    };
    format!(
        r#"<h2>Confusion matrix</h2><p class="muted">A row is a true class and a column a predicted one, in the same order. The stronger the colour, the larger the fraction of the row's videos.</p>{matrix}{}"#,
        render_error_table(accuracy)
    )
}

fn compute_row_fraction(accuracy: &Accuracy, cell: &ConfusionCell) -> f64 {
    cell.video_count as f64 / accuracy.per_class[cell.true_index].video_count as f64
}

fn render_matrix_table(accuracy: &Accuracy) -> String {
    let classes = &accuracy.per_class;
    let mut cells = vec![vec!["<td></td>".to_owned(); classes.len()]; classes.len()];
    for cell in &accuracy.confusion {
        cells[cell.true_index][cell.predicted_index] = format!(
            r#"<td class="{}" style="--intensity:{}">{}</td>"#,
            if cell.true_id == cell.predicted_id { "correct" } else { "incorrect" },
            format_css_percentage(0.08 + 0.45 * compute_row_fraction(accuracy, cell)),
            format_integer(cell.video_count),
        );
    }
    let columns: String =
        classes.iter().map(|class| format!(r#"<th scope="col">{}</th>"#, class.id)).collect();
    let rows = classes.iter().zip(cells).map(|(class, cells)| {
        format!(
            "<tr><th scope=\"row\"><span class=\"muted\">{}</span> {}</th>{}</tr>\n",
            class.id,
            render_name(&class.name),
            cells.concat()
        )
    });
    format!(
        r#"<div class="matrix" tabindex="0"><table><thead><tr><td></td>{columns}</tr></thead><tbody>{}</tbody></table></div>"#,
        rows.collect::<String>()
    )
}

fn render_matrix_heatmap(accuracy: &Accuracy) -> String {
    let mut paths = String::new();
    for (class, is_correct) in [("other", false), ("main", true)] {
        let mut paths_by_level = vec![String::new(); OPACITY_LEVEL_COUNT];
        for cell in accuracy
            .confusion
            .iter()
            .filter(|cell| (cell.true_id == cell.predicted_id) == is_correct)
        {
            let level =
                (compute_row_fraction(accuracy, cell) * OPACITY_LEVEL_COUNT as f64) as usize;
            paths_by_level[level.min(OPACITY_LEVEL_COUNT - 1)] +=
                &format!("M{} {}h1", cell.predicted_index, cell.true_index);
        }
        for (level, cells) in
            paths_by_level.iter().enumerate().filter(|(_, cells)| !cells.is_empty())
        {
            let opacity =
                format_css_percentage((level + 2) as f64 / (OPACITY_LEVEL_COUNT + 1) as f64);
            paths += &format!(r#"<path class="{class}" opacity="{opacity}" d="{cells}"/>"#);
        }
    }
    let class_count = accuracy.per_class.len();
    format!(
        r#"<svg class="heatmap" role="img" aria-label="Confusion matrix; correct predictions lie on the diagonal" viewBox="0 -0.5 {class_count} {class_count}">{paths}</svg>"#
    )
}

fn render_error_table(accuracy: &Accuracy) -> String {
    let mut errors: Vec<_> =
        accuracy.confusion.iter().filter(|cell| cell.true_id != cell.predicted_id).collect();
    if errors.is_empty() {
        return String::new();
    }
    errors.sort_by_key(|cell| Reverse(cell.video_count));
    let rows = errors.iter().take(MAX_LISTED_ERRORS).map(|cell| {
        format!(
            "<tr><th scope=\"row\">{}</th><td>{}</td><td class=\"number\">{}</td><td class=\"number\">{}</td></tr>\n",
            render_name(&accuracy.per_class[cell.true_index].name),
            render_name(&accuracy.per_class[cell.predicted_index].name),
            format_integer(cell.video_count),
            format_percent(compute_row_fraction(accuracy, cell)),
        )
    });
    format!(
        r#"<h2>Most frequent errors</h2><table><thead><tr><th scope="col">True class</th><th scope="col">Predicted class</th><th scope="col" class="number">Videos</th><th scope="col" class="number">Of class, %</th></tr></thead><tbody>{}</tbody></table>"#,
        rows.collect::<String>()
    )
}
