//! The record of a duplicate between splits, shared by errors and audit findings.

use serde::Serialize;

/// A held-out video that is a training video, or a byte-for-byte copy of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DuplicateVideo {
    /// `val` or `test`.
    pub split: &'static str,
    /// The video's name in that split.
    pub video: String,
    /// The video's name in the training split.
    pub training_video: String,
}
