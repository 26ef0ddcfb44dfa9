//! Renders results as terminal tables and self-contained HTML reports.
//!
//! ```
//! use sfmvit_annotations::{Annotation, BoundingBox, Exclusions, KeyframeId, LabelMap, Prediction};
//! use sfmvit_metrics::{CapacityChoice, Detections, Run, Summary, frame_map};
//!
//! let keyframe = KeyframeId::new("street", 2.0).unwrap();
//! let bounds = BoundingBox::new(0.1, 0.1, 0.4, 0.9)?;
//! let ground_truth = [Annotation::new(keyframe.clone(), bounds, 1)];
//! let mut detections = Detections::default();
//! detections.push(keyframe, Prediction { bounds, action: 1, score: 0.8 });
//! let evaluation = frame_map(&ground_truth, detections, &LabelMap::ava(), &Exclusions::default())?;
//!
//! let summary = Summary {
//!     ground_truth: "val.csv".into(),
//!     run: Run { detections: "epoch 3".into(), unpruned_map: evaluation.map, evaluation, sweep: None, tubes: None },
//!     compare: None,
//!     capacity_choice: CapacityChoice::Unpruned,
//!     warnings: Vec::new(),
//! };
//! assert!(sfmvit_report::summary_text(&summary).contains("mAP 100.00%"));
//! let rule = "0 unannotated keyframes; detections on unannotated keyframes are false positives";
//! assert!(sfmvit_report::summary_text(&summary).contains(rule));
//! assert!(sfmvit_report::report_html(&summary).contains(rule));
//! assert!(sfmvit_report::report_html(&summary).contains("bend/bow (at the waist)"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Text from input files is escaped: markup in HTML, and control characters in terminal output.

mod accuracy_text;
mod audit_text;
mod clip_dataset_text;
mod describe;
mod epochs_csv;
mod format;
mod html;
mod span_dataset_text;
mod summary_text;

pub use accuracy_text::render_accuracy_text;
pub use audit_text::audit_text;
pub use clip_dataset_text::render_clip_dataset_text;
pub use epochs_csv::render_epochs_csv;
pub use html::{TrainingReport, render_accuracy_html, render_training_html, report_html};
pub use span_dataset_text::render_span_dataset_text;
pub use summary_text::summary_text;
