//! A descriptor of how a person moves in a clip, from optical flow. Image-text backbones see little of
//! that: they confuse running with walking, and sitting down with standing up.
//!
//! ```
//! use sfmvit_core::BoundingBox;
//! use sfmvit_flow::{DESCRIPTOR_LENGTH, describe_motion};
//! use sfmvit_video::Frame;
//!
//! let frames = vec![Frame::new(32, 32, vec![128; 32 * 32 * 3])?; 8];
//! assert_eq!(describe_motion(&frames, &BoundingBox::FRAME)?.len(), DESCRIPTOR_LENGTH);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod descriptor;
mod lucas_kanade;
mod plane;

pub use descriptor::{DESCRIPTOR_LENGTH, describe_motion};
