//! The curve of mAP against capacity.

use sfmvit_metrics::{CapacityChoice, Summary, SweepPoint};

use super::chart::{Axis, Chart, find_extent};
use super::series::{iter_series, render_legend};
use crate::format::format_percent;

pub fn render_capacity_section(summary: &Summary) -> String {
    let sweeps: Vec<_> = iter_series(summary)
        .filter_map(|(class, run)| Some((class, run, run.sweep.as_ref()?)))
        .collect();
    let to_coordinates = |point: &SweepPoint| (point.capacity as f64, point.map * 100.0);
    let iter_points = || sweeps.iter().flat_map(|(_, _, sweep)| &sweep.points).map(to_coordinates);
    let (Some((first, last)), Some((lowest, highest))) =
        (find_extent(iter_points().map(|(x, _)| x)), find_extent(iter_points().map(|(_, y)| y)))
    else {
        return String::new();
    };

    let mut chart = Chart::new(
        Axis::new(first, last, 6.0, 1.0),
        Axis::new(lowest, highest, 6.0, 0.01).extend_to_ticks(),
    );
    for (class, _, sweep) in sweeps.iter().rev() {
        chart.draw_line(class, sweep.points.iter().map(to_coordinates));
    }
    // Only the highest maximum is labelled above its marker, so that two close labels do not
    // overlap.
    let mut is_top_free = true;
    let mut is_capacity_marked = false;
    for (class, run, sweep) in &sweeps {
        let best = (sweep.best_capacity as f64, sweep.best_map * 100.0);
        if let Some(capacity_in_use) = run
            .evaluation
            .capacity
            .filter(|&capacity_in_use| capacity_in_use != sweep.best_capacity)
        {
            chart.draw_marker(
                &format!("{class} hollow"),
                (capacity_in_use as f64, run.evaluation.map * 100.0),
                "",
                false,
            );
            is_capacity_marked |= (first..=last).contains(&(capacity_in_use as f64));
        }
        let is_label_above = is_top_free && best.1 == highest;
        is_top_free &= !is_label_above;
        chart.draw_marker(
            class,
            best,
            &format!("best: {}% at {}", format_percent(sweep.best_map), sweep.best_capacity),
            is_label_above,
        );
    }

    let mut caption = "Each keyframe keeps its highest-scored rows, up to the capacity.".to_owned();
    if summary.capacity_choice != CapacityChoice::ScoredData {
        caption += " The best point is on the scored data; the result above was not chosen by it.";
    }
    if is_capacity_marked {
        caption += " A ring marks the capacity in use.";
    }
    format!(
        r#"<h2>mAP against capacity</h2><p class="muted">{caption}</p>{}<div class="wide"><p class="axis">mAP, %</p>{}<p class="axis x">Capacity, rows per keyframe</p></div>"#,
        render_legend(summary),
        chart.finish("mAP against capacity"),
    )
}
