//! The interface of a cache for the outputs of frozen networks.

use std::fmt::Debug;

use sfmvit_models::Fingerprint;
use sfmvit_video::Frame;

/// Stores a network's outputs by a digest of its weights and its input. A failure is a cache miss.
pub trait ValueCache: Debug + Send + Sync {
    /// The values that were written under `key`, if they are still stored.
    fn read_values(&self, key: &str) -> Option<Vec<f32>>;

    /// Stores `values`, unless the cache is full.
    fn write_values(&self, key: &str, values: &[f32]);
}

/// The key of the output of `network` for `frames`.
pub(crate) fn compute_key(network: &Fingerprint, frames: &[Frame]) -> String {
    let add_frame =
        |key: Fingerprint, frame: &Frame| key.with_value(frame.size()).with_bytes(frame.pixels());
    frames.iter().fold(network.clone(), add_frame).finish()
}
