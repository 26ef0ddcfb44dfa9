//! Frame-mAP for action detection, as AVA defines it, independent of the order of rows.
//!
//! ```
//! use sfmvit_annotations::{Annotation, BoundingBox, Exclusions, KeyframeId, LabelMap, Prediction};
//! use sfmvit_metrics::{Detections, frame_map};
//!
//! let keyframe = KeyframeId::new("street", 2.0).unwrap();
//! let person = BoundingBox::new(0.1, 0.1, 0.4, 0.9)?;
//! let lamp_post = BoundingBox::new(0.7, 0.1, 0.8, 0.9)?;
//! let ground_truth = [Annotation::new(keyframe.clone(), person, 1)];
//!
//! let mut detections = Detections::default();
//! detections.push(keyframe.clone(), Prediction { bounds: lamp_post, action: 1, score: 0.9 });
//! detections.push(keyframe, Prediction { bounds: person, action: 1, score: 0.8 });
//!
//! let result = frame_map(&ground_truth, detections, &LabelMap::numbered(3), &Exclusions::default())?;
//! assert_eq!(result.map, 0.5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Matches`] holds one matching pass, from which the mAP at any capacity is computed. [`check`]
//! detects inconsistent input files. [`evaluate_tubes`] computes video-mAP, and [`Accuracy`]
//! evaluates a clip classifier.

mod accuracy;
mod ap_accumulator;
pub mod check;
mod detections;
mod epoch;
mod evaluation;
mod frame_map;
mod matching;
mod summary;
mod tubes;

pub use accuracy::{Accuracy, ClassAccuracy, ConfusionCell};
pub use ap_accumulator::ApAccumulator;
pub use detections::{DetectionFile, Detections};
pub use epoch::EpochRecord;
pub use evaluation::{
    ActionScore, Counts, CurvePoint, Evaluation, RowCounts, UnannotatedKeyframes, UnannotatedRule,
};
pub use frame_map::frame_map;
pub use matching::{IOU_THRESHOLD, MatchError, Matches};
pub use summary::{CapacityChoice, Run, Summary, Sweep, SweepPoint};
pub use tubes::{TubeScores, VideoMap, evaluate_tubes};
