//! Find out who does what in a video.
//!
//! Frames may come from memory, and boxes from anywhere:
//!
//! ```
//! use sfmvit::models::{Model, Preset};
//! use sfmvit::{ActionDetector, BoundingBox, Device, Frame, Precision, Video};
//!
//! let model = Model::random(Preset::SfmvitTiny.to_config(), 0)?;
//! let person = BoundingBox::new(0.2, 0.1, 0.6, 0.9)?;
//! let detector = ActionDetector::new(&model, &Device::flex(), Precision::Auto)?
//!     .with_person_detector(move |_: &Frame| vec![person]);
//!
//! let grey = Frame::new(64, 48, vec![128; 64 * 48 * 3])?;
//! let video = Video::from_frames("grey", vec![grey; 50], 25.0)?;
//! let keyframes = detector.detect(video).collect::<Result<Vec<_>, _>>()?;
//! assert_eq!(keyframes.len(), 2);
//! assert_eq!(keyframes[1].actors[0].actions.len(), 50);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With a video file, DETR detects the people, and `sfmvit-open` takes actions as text:
//!
//! ```no_run
//! use sfmvit::{ActionDetector, Device, Video};
//!
//! let detector = ActionDetector::load("sfmvit-open", &Device::flex())?
//!     .with_actions(["falling down", "fighting"])?;
//! for keyframe in detector.detect(Video::open("street.mp4")?) {
//!     for actor in keyframe?.actors {
//!         println!("{:?} {:?}", actor.bounds, actor.top(3));
//!     }
//! }
//! # Ok::<(), sfmvit::Error>(())
//! ```
//!
//! [`ActionClassifier`] classifies whole clips. The modules are the project's other
//! crates, each of which also works alone.

mod benchmark;
mod classify;
mod detect;
mod detect_people;
mod device;
mod error;
mod input;
mod iteration;
mod journal;
mod person_source;
mod scores;

pub use benchmark::{Benchmark, Timing};
pub use classify::{ActionClassifier, ClipExplanation};
pub use detect::ActionDetector;
pub use detect_people::{compute_people_fingerprint, detect_people, detect_people_resumably};
pub use device::{describe_device, device, devices};
pub use error::{Error, Result};
pub use person_source::FrameDetections;
pub use scores::Scores;

pub use burn;
pub use burn::tensor::Device;
pub use sfmvit_core::*;
pub use sfmvit_inference::{DetrPersonDetector, PersonDetector, PersonSource};
pub use sfmvit_models::Model;
pub use sfmvit_ops::Precision;
#[cfg(feature = "train")]
pub use sfmvit_train as train;
pub use sfmvit_video::{Frame, Video};
#[cfg(feature = "yolo")]
pub use sfmvit_yolo as yolo;
pub use {
    sfmvit_acar_head as acar_head, sfmvit_annotations as annotations, sfmvit_clip as clip,
    sfmvit_convivit as convivit, sfmvit_detr as detr, sfmvit_files as files,
    sfmvit_fusion as fusion, sfmvit_inference as inference, sfmvit_metrics as metrics,
    sfmvit_models as models, sfmvit_ops as ops, sfmvit_overlay as overlay,
    sfmvit_pruning as pruning, sfmvit_report as report, sfmvit_resnet as resnet,
    sfmvit_slowfast as slowfast, sfmvit_tracking as tracking, sfmvit_video as video,
    sfmvit_vit as vit,
};
