//! The training report.

use sfmvit_metrics::{Accuracy, EpochRecord, Evaluation};

use super::chart::{Axis, Chart, find_extent};
use super::markup::{escape_html, render_card, render_note, render_page};
use super::{accuracy, actions};
use crate::format::{format_count, format_percent};

/// The state of a training run, for [`render_training_html`].
#[derive(Clone, Copy, Debug)]
pub struct TrainingReport<'a> {
    /// The run's name.
    pub title: &'a str,
    /// The name of the validation metric: `frame-mAP` or `top-1`.
    pub metric: &'a str,
    /// The validation split, if there is one.
    pub split: Option<&'a str>,
    /// The finished epochs, in order.
    pub epochs: &'a [EpochRecord],
    /// The total number of epochs in the run.
    pub planned_epochs: usize,
    /// The number of the epoch whose weights are kept as the best.
    pub best_epoch: Option<usize>,
    /// The run's settings, as TOML.
    pub settings: &'a str,
    /// The latest epoch's accuracy, for a classifier.
    pub accuracy: Option<&'a Accuracy>,
    /// The latest epoch's AP per action, for a detector.
    pub evaluation: Option<&'a Evaluation>,
}

/// Renders a self-contained page with the curves of score, loss and learning rate.
pub fn render_training_html(report: &TrainingReport) -> String {
    let latest = [
        report.accuracy.map(accuracy::render_accuracy_sections),
        report.evaluation.map(actions::render_ap_section),
    ];
    let mut latest: String = latest.into_iter().flatten().collect();
    if !latest.is_empty() {
        latest.insert_str(0, &render_note("The results below are those of the latest epoch."));
    }
    let settings: Vec<_> = report.settings.lines().map(escape_html).collect();
    let settings = format!("<h2>Settings</h2><pre>{}</pre>", settings.join("\n"));
    let body = [render_header(report), render_curves(report), latest, settings].join("\n");
    render_page(&format!("Training of {}", report.title), &body)
}

fn find_best_score(report: &TrainingReport) -> Option<(usize, f64)> {
    let record = report.epochs.iter().find(|record| Some(record.epoch) == report.best_epoch)?;
    Some((record.epoch, record.score?))
}

fn render_header(report: &TrainingReport) -> String {
    let split_suffix = report.split.map(|split| format!(", on {split}")).unwrap_or_default();
    let render_score_card = |prefix: &str, (epoch, score): (usize, f64)| {
        let (title, value) =
            (format!("{prefix} {}", report.metric), format!("{}%", format_percent(score)));
        render_card(&title, &value, &format!("epoch {epoch}{split_suffix}"))
    };
    let latest = report.epochs.iter().rev().find_map(|record| Some((record.epoch, record.score?)));
    let mut cards = String::new();
    cards.extend(find_best_score(report).map(|best| render_score_card("Best", best)));
    cards.extend(latest.map(|latest| render_score_card("Latest", latest)));
    cards.extend(report.epochs.last().map(|last| {
        render_card("Training loss", &format!("{:.4}", last.loss), &format!("epoch {}", last.epoch))
    }));
    let caveat = match report.split {
        Some("test") => render_note(
            "The best epoch is chosen on the test split, which inflates its score. Report the last \
             epoch's, or add a val split.",
        ),
        Some(_) => String::new(),
        None => render_note("The dataset has no val or test split, so no epoch is scored."),
    };
    format!(
        r#"<h1>Training</h1><p class="muted"><bdi>{}</bdi></p><p class="muted">{} of {} in {}</p><div class="cards">{cards}</div>{caveat}"#,
        escape_html(report.title),
        report.epochs.len(),
        format_count(report.planned_epochs, "epoch"),
        format_duration(report.epochs.iter().map(|record| record.seconds).sum()),
    )
}

fn format_duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

fn render_curves(report: &TrainingReport) -> String {
    let score = format!("{}, %", report.metric);
    [
        render_curve(
            report,
            "Score",
            &score,
            |record| Some(record.score? * 100.0),
            find_best_score(report),
        ),
        render_curve(report, "Loss", "Training loss", |record| Some(record.loss), None),
        render_curve(report, "Learning rate", "Rate", |record| Some(record.learning_rate), None),
    ]
    .concat()
}

fn render_curve(
    report: &TrainingReport,
    heading: &str,
    axis_title: &str,
    get_value: fn(&EpochRecord) -> Option<f64>,
    best: Option<(usize, f64)>,
) -> String {
    let mut points = Vec::new();
    for record in report.epochs {
        if let Some(value) = get_value(record).filter(|value| value.is_finite()) {
            points.push((record.epoch as f64, value));
        }
    }
    let (Some(&last), Some((_, max_value))) =
        (points.last(), find_extent(points.iter().map(|&(_, value)| value)))
    else {
        return String::new();
    };
    // Long tick labels would not fit beside the axis, so a power of ten is factored out.
    let is_short = max_value <= 0.0 || (0.01..1e4).contains(&max_value);
    let exponent = if is_short { 0 } else { max_value.log10().floor().max(-300.0) as i32 };
    let scale_point = |(epoch, value): (f64, f64)| (epoch, value / 10f64.powi(exponent));
    let axis_title = escape_html(axis_title)
        + &if is_short { String::new() } else { format!(", × 10<sup>{exponent}</sup>") };

    let mut chart = Chart::new(
        Axis::new(1.0, last.0.max(report.planned_epochs as f64).max(2.0), 8.0, 1.0),
        Axis::new(0.0, scale_point((0.0, max_value)).1, 5.0, 0.001).extend_to_ticks(),
    );
    chart.draw_line("main", points.iter().copied().map(scale_point));
    // A polyline with a single point is invisible, so the last point gets a marker.
    chart.draw_marker("main hollow", scale_point(last), "", false);
    if let Some((epoch, score)) = best {
        let text = format!("best: {}% at epoch {epoch}", format_percent(score));
        chart.draw_marker("main", scale_point((epoch as f64, score * 100.0)), &text, true);
    }
    format!(
        r#"<h2>{heading}</h2><div class="wide low"><p class="axis">{axis_title}</p>{}<p class="axis x">Epoch</p></div>"#,
        chart.finish(&format!("{heading} by epoch"))
    )
}
