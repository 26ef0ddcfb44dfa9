//! Small synthetic datasets for testing action detection and classification.
//!
//! [`CrowdDataset`] has several people per frame, in Chaotic World's layout. [`MotionDataset`] has
//! one shape per clip, and classes that differ only in its motion. The files are deterministic for
//! a seed, and neither dataset needs ffmpeg.
//!
//! ```
//! use sfmvit_annotations::Dataset;
//! use sfmvit_synthetic::CrowdDataset;
//!
//! let directory = tempfile::tempdir()?;
//! CrowdDataset { train_video_count: 2, test_video_count: 1, duration_seconds: 3, seed: 0 }
//!     .write(&directory)?;
//! assert_eq!(Dataset::open(&directory)?.labels.len(), CrowdDataset::ACTIONS.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod canvas;
mod crowd;
mod error;
mod motion;
mod output;
mod scene;

pub use crowd::CrowdDataset;
pub use error::{Error, Result};
pub use motion::MotionDataset;

/// The frame rate of every video.
pub const FPS: u32 = 25;
