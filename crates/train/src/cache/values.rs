//! The on-disk cache of people's boxes and crop features.

use std::fs;
use std::path::{Path, PathBuf};

use sfmvit_inference::ValueCache;
use sfmvit_models::hub::Hub;
use sfmvit_models::{LazyTensor, Weights};

use super::quota::Quota;
use super::{read_entry, write_entry};
use crate::error::{Error, Result};

const TENSOR_NAME: &str = "values";

/// A [`ValueCache`] with one file for each key. Several processes may share its directory.
#[derive(Debug)]
pub struct DiskCache {
    directory: PathBuf,
    quota: Quota,
}

impl DiskCache {
    /// Opens `features` in the [hub's cache directory](Hub::cache_directory), with a limit of 5 GB.
    pub fn open_default() -> Result<Self> {
        Self::open(&Hub::default().cache_directory.join("features"), 5_000_000_000)
    }

    /// Beyond `max_bytes`, the least recently used entries of earlier jobs are evicted.
    pub fn open(directory: &Path, max_bytes: u64) -> Result<Self> {
        fs::create_dir_all(directory).map_err(Error::from_io(directory))?;
        let quota = Quota::new(directory, max_bytes).map_err(Error::from_io(directory))?;
        Ok(Self { directory: directory.into(), quota })
    }

    fn get_path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{key}.safetensors"))
    }
}

impl ValueCache for DiskCache {
    fn read_values(&self, key: &str) -> Option<Vec<f32>> {
        read_entry(&self.get_path(key))?.read(TENSOR_NAME).ok()
    }

    fn write_values(&self, key: &str, values: &[f32]) {
        let (mut file, shape, values) = (Weights::default(), [values.len()], values.to_vec());
        file.tensors.insert(TENSOR_NAME.into(), LazyTensor::new(shape, move || Ok(values.clone())));
        // A cache that cannot be written only costs time.
        write_entry(&self.get_path(key), &file, &self.quota).ok();
    }
}
