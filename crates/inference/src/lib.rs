//! From clips and boxes to action scores. Detection, classification, testing and validation all run
//! this code, so a reported score is that of the product.
//!
//! The caller schedules keyframes and finds the people on them. The stages here are:
//!
//! | Stage | Code |
//! |---|---|
//! | Track | [`Pipeline`] gives ids, and each person's boxes on the neighbouring keyframes |
//! | Crop | For an open-vocabulary model or a linear probe: a crop that follows each person |
//! | Embed | The backbones, on a batch of crops or of whole clips |
//! | Score | Against the actions' text, through a linear probe, or through a trained head and its [`ScoreQueue`] |
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_core::BoundingBox;
//! use sfmvit_inference::{Error, PersonClip, PersonScorer, Pipeline};
//! use sfmvit_models::{Model, Preset};
//! use sfmvit_ops::Precision;
//! use sfmvit_video::Frame;
//!
//! let model = Model::random(Preset::SfmvitTiny.to_config(), 0)?;
//! let scorer = PersonScorer::new(&model, &Device::flex(), Precision::Auto)?;
//! let frames = vec![Frame::new(96, 96, vec![128; 96 * 96 * 3])?; 8];
//! let people = vec![BoundingBox::new(0.2, 0.1, 0.6, 0.9)?.into()];
//! let clip = PersonClip { time: 0.0, frames, people };
//! let mut pipeline = Pipeline::new(&scorer, [Ok::<_, Error>(clip)].into_iter(), 1.0);
//! assert_eq!(pipeline.next_keyframe()?.unwrap().actors[0].actions.len(), 50);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cached_detector;
mod calibration;
mod clip_scorer;
mod crop;
mod crop_encoder;
mod detr_person_detector;
mod error;
mod motion;
mod person_detector;
mod person_scorer;
mod pipeline;
mod probe_scorer;
mod score_queue;
mod text_scorer;
mod track;
mod value_cache;

pub use cached_detector::CachedDetector;
pub use clip_scorer::{ClipScorer, average_probabilities, read_uniform_clip};
pub use crop_encoder::CropEncoder;
pub use detr_person_detector::DetrPersonDetector;
pub use error::{Error, Result};
pub use person_detector::{PersonDetector, PersonSource, detect_people_checked};
pub use person_scorer::PersonScorer;
pub use pipeline::Pipeline;
pub use score_queue::ScoreQueue;
pub use text_scorer::compute_text_classifier;
pub use track::{MAX_PEOPLE, PersonClip, estimate_interval};
pub use value_cache::ValueCache;
