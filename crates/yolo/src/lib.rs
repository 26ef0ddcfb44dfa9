//! Detects people with your own YOLOv8 to YOLO11 or YOLO26 model, exported to ONNX. It runs on
//! the CPU.
//!
//! ```
//! use sfmvit_video::Frame;
//! use sfmvit_yolo::Yolo;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/fixed.onnx");
//! let yolo = Yolo::open(path)?;
//! let frame = Frame::new(64, 48, [255, 0, 0].repeat(64 * 48))?;
//! let people = yolo.find(&frame)?;
//! for (bounds, score) in &people {
//!     println!("{:?} {score:.2}", bounds.corners());
//! }
//! # assert!(!people.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To fine-tune such a model on an action dataset's boxes, [`Exporter`] writes the directory that
//! YOLO trainers read.

mod anchors;
mod detector;
mod error;
mod export;
mod letterbox;
mod metadata;
mod network;
mod nms;
mod output;
mod settings;

pub use detector::Yolo;
pub use error::{Error, ModelError, Result};
pub use export::{ExportSummary, Exporter};
pub use settings::Settings;
