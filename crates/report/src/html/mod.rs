//! HTML reports: single pages with no scripts and no external resources.

mod accuracy;
mod actions;
mod capacity;
mod chart;
mod confusion;
mod evaluation;
mod markup;
mod series;
mod training;

pub use accuracy::render_accuracy_html;
pub use evaluation::report_html;
pub use training::{TrainingReport, render_training_html};
