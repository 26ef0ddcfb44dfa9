//! The on-disk cache of text embeddings. An entry's file name is the digest of its cache key, so a
//! stale entry is never read, and any entry may be deleted.

use std::fs;
use std::path::{Path, PathBuf};

use burn::prelude::*;
use sfmvit_weights::{Fingerprint, StorageDtype, Weights};

/// Part of every cache key. Increment it when a code change alters the embeddings.
pub(super) const VERSION: u32 = 2;
const TENSOR_NAME: &str = "embeddings";

/// The file for one encoder and one list of prompts.
pub(super) struct CacheEntry(PathBuf);

impl CacheEntry {
    pub fn new(directory: &Path, key: Fingerprint) -> Self {
        Self(directory.join(key.finish() + ".safetensors"))
    }

    /// `None` if the entry is absent or corrupt.
    pub fn read(&self, value_count: usize) -> Option<Vec<f32>> {
        let values = Weights::open(&self.0).and_then(|file| file.read(TENSOR_NAME)).ok()?;
        (values.len() == value_count && values.iter().all(|value| value.is_finite()))
            .then_some(values)
    }

    /// Errors are ignored, because a missing entry is only recomputed.
    pub fn write(&self, values: &[f32]) {
        let mut file = Weights::default();
        file.insert(TENSOR_NAME, Tensor::<1>::from_floats(values, &Device::flex()));
        if self.0.parent().is_some_and(|directory| fs::create_dir_all(directory).is_ok()) {
            file.save(&self.0, StorageDtype::F32).ok();
        }
    }
}
