//! SVG line charts. Coordinates are percentages, so that a chart stretches to any width while its
//! text keeps its size, which a plotting library's fixed canvas cannot do.

use super::markup::format_css_percentage;

/// The size of the square view box for lines, whose integer coordinates are finer than a pixel.
const VIEW_BOX_SIZE: f64 = 2000.0;

/// A range of values with round ticks.
pub struct Axis {
    min: f64,
    max: f64,
    step: f64,
}

impl Axis {
    /// Creates an axis over `min..=max`, with about `tick_count` ticks at least `min_step` apart.
    pub fn new(min: f64, max: f64, tick_count: f64, min_step: f64) -> Self {
        let raw_step = ((max - min) / tick_count).max(min_step);
        let magnitude = 10f64.powf(raw_step.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * magnitude >= raw_step)
            .unwrap_or(10.0)
            * magnitude;
        if max > min {
            Self { min, max, step }
        } else {
            Self { min: (min - step).max(0.0), max: max + step, step }
        }
    }

    /// Extends the range to the nearest ticks.
    pub fn extend_to_ticks(self) -> Self {
        Self {
            min: (self.min / self.step).floor() * self.step,
            max: (self.max / self.step).ceil() * self.step,
            ..self
        }
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    fn normalize(&self, value: f64) -> f64 {
        (value - self.min) / (self.max - self.min)
    }

    /// Iterates over each tick's normalised position and label.
    fn iter_ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let (first, last) = (
            (self.min / self.step - 1e-6).ceil() as i64,
            (self.max / self.step + 1e-6).floor() as i64,
        );
        (first..=last)
            .map(|index| index as f64 * self.step)
            .map(move |value| (self.normalize(value), format!("{value:.decimals$}")))
    }
}

pub struct Chart {
    x: Axis,
    y: Axis,
    content: String,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        let mut content = String::new();
        for (fraction, text) in y.iter_ticks() {
            let position = format_css_percentage(1.0 - fraction);
            content += &format!(
                r#"<line x2="100%" y1="{position}" y2="{position}"/><text class="y" x="-6" y="{position}">{text}</text>"#
            );
        }
        for (fraction, text) in x.iter_ticks() {
            content += &format!(
                r#"<text class="x" x="{}" y="100%" dy="16">{text}</text>"#,
                format_css_percentage(fraction)
            );
        }
        Self { x, y, content }
    }

    pub fn draw_line(&mut self, class: &str, points: impl Iterator<Item = (f64, f64)>) {
        let to_view_box = |(x, y)| {
            (
                (self.x.normalize(x) * VIEW_BOX_SIZE).round(),
                ((1.0 - self.y.normalize(y)) * VIEW_BOX_SIZE).round(),
            )
        };
        let mut points: Vec<_> = points.map(to_view_box).collect();
        points.dedup();
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
        self.content += &format!(
            r#"<svg viewBox="0 0 {VIEW_BOX_SIZE} {VIEW_BOX_SIZE}" preserveAspectRatio="none"><polyline class="{class}" points="{}"/></svg>"#,
            points.join(" ")
        );
    }

    /// Draws a marker with a label, which is anchored so that it stays inside the chart.
    pub fn draw_marker(
        &mut self,
        class: &str,
        (x, y): (f64, f64),
        text: &str,
        is_label_above: bool,
    ) {
        if !(self.x.contains(x) && self.y.contains(y)) {
            return;
        }
        let fraction = self.x.normalize(x);
        let (x, y) =
            (format_css_percentage(fraction), format_css_percentage(1.0 - self.y.normalize(y)));
        let anchor = if fraction < 0.3 {
            "start"
        } else if fraction > 0.7 {
            "end"
        } else {
            "middle"
        };
        let label_offset = if is_label_above { -11 } else { 20 };
        self.content += &format!(
            r#"<circle class="{class}" cx="{x}" cy="{y}" r="5"/><text class="mark {class}" x="{x}" y="{y}" dy="{label_offset}" text-anchor="{anchor}">{text}</text>"#
        );
    }

    /// Returns the chart's HTML. `description` is for screen readers, and must already be escaped.
    pub fn finish(self, description: &str) -> String {
        format!(
            r#"<div class="chart"><svg role="img" aria-label="{description}">{}</svg></div>"#,
            self.content
        )
    }
}

/// Returns the minimum and maximum of `values`, or `None` if there are none.
pub fn find_extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .map(|value| (value, value))
        .reduce(|(min, max), (value, _)| (min.min(value), max.max(value)))
}
