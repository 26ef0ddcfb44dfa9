//! The on-disk cache of frozen backbones' features.
//!
//! An entry's name is a hash of everything that determines it: the backbone's weights and
//! configuration, the precision, the scaling, the frame numbers, the crop, the flip, and the version
//! of the video's files or the pixels of a user's sample. A stale entry is therefore never found.

mod quota;
mod values;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use burn::prelude::*;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_models::{BackboneKind, Fingerprint, Model, StorageDtype, Weights};
use sfmvit_ops::Precision;

use crate::error::{Error, Result};
use crate::frame_source::{FrameIdentity, FrameSource, View};
use quota::Quota;
pub use values::DiskCache;

/// Increment this when the same inputs produce different features.
const VERSION: u32 = 3;

pub(crate) struct FeatureCache {
    directory: PathBuf,
    /// For each cached backbone, the hash of everything except the view.
    backbone_fingerprints: Vec<(BackboneKind, Fingerprint)>,
    quota: Arc<Quota>,
}

/// The file of one backbone's features for one view.
pub(crate) struct CacheEntry {
    path: PathBuf,
    quota: Arc<Quota>,
}

impl FeatureCache {
    /// `precision` must be resolved for the device.
    pub fn new(
        directory: &Path,
        max_bytes: u64,
        model: &Model,
        kinds: &[BackboneKind],
        precision: Precision,
    ) -> Result<Self> {
        fs::create_dir_all(directory).map_err(Error::from_io(directory))?;
        let (config, mut backbone_fingerprints) = (model.config(), Vec::new());
        for &kind in kinds {
            let backbone = config.backbones.clone().retain_kinds(&[kind]);
            let key = (VERSION, backbone, config.sampling.scaling, precision);
            // The weights are hashed by value, since each run stores them in its own file.
            let weights = model.weights().strip_prefix(kind.tensor_prefix());
            let fingerprint = weights.compute_content_fingerprint()?.with_value(key);
            backbone_fingerprints.push((kind, fingerprint));
        }
        let quota = Quota::new(directory, max_bytes).map_err(Error::from_io(directory))?;
        Ok(Self { directory: directory.into(), backbone_fingerprints, quota: Arc::new(quota) })
    }

    /// Returns the entry of `kind` for `view`, if that backbone is cached.
    pub fn get_entry(
        &self,
        kind: BackboneKind,
        source: &dyn FrameSource,
        view: &View,
    ) -> Option<CacheEntry> {
        let (_, fingerprint) = self.backbone_fingerprints.iter().find(|entry| entry.0 == kind)?;
        let fingerprint =
            fingerprint.clone().with_value((&view.frame_numbers, view.crop, view.flip));
        let fingerprint = match source.identify_frames(view.video_index, &view.frame_numbers) {
            FrameIdentity::Digest(digest) => fingerprint.with_bytes(digest),
            FrameIdentity::Files(files) => {
                files.iter().map(PathBuf::as_path).fold(fingerprint, Fingerprint::with_file_version)
            }
        };
        let path = self.directory.join(fingerprint.finish() + ".safetensors");
        Some(CacheEntry { path, quota: self.quota.clone() })
    }

    /// Whether the size limit has prevented a write.
    pub fn is_full(&self) -> bool {
        self.quota.is_full()
    }
}

impl CacheEntry {
    /// Returns `None` if the entry is absent or damaged.
    pub fn read(&self, device: &Device) -> Option<Vec<PooledFeatureMap>> {
        let file = read_entry(&self.path)?;
        let step_counts: Vec<usize> = serde_json::from_str(file.metadata.get("steps")?).ok()?;
        let mut features = Vec::new();
        for (index, steps) in step_counts.into_iter().enumerate() {
            let mean = file.read_tensor(&format!("{index}.mean"), device).ok()?;
            let variance = file.read_tensor(&format!("{index}.variance"), device).ok()?;
            features.push(PooledFeatureMap { mean, variance, steps });
        }
        Some(features)
    }

    /// Stores `features`, unless the cache is full.
    pub fn write(&self, features: &[PooledFeatureMap]) -> Result<()> {
        let mut file = Weights::default();
        for (index, map) in features.iter().enumerate() {
            file.insert(format!("{index}.mean"), map.mean.clone());
            file.insert(format!("{index}.variance"), map.variance.clone());
        }
        let step_counts: Vec<usize> = features.iter().map(|map| map.steps).collect();
        file.metadata.insert("steps".into(), format!("{step_counts:?}"));
        write_entry(&self.path, &file, &self.quota)
    }
}

fn read_entry(path: &Path) -> Option<Weights> {
    let file = Weights::open(path).ok()?;
    // The modification time records the last use. A read-only cache works without it.
    let handle = File::options().write(true).open(path);
    handle.and_then(|handle| handle.set_modified(SystemTime::now())).ok();
    Some(file)
}

fn write_entry(path: &Path, file: &Weights, quota: &Quota) -> Result<()> {
    let mut bytes = Vec::new();
    file.write(&mut bytes, path, StorageDtype::F32)?;
    if quota.reserve_bytes(bytes.len() as u64) {
        sfmvit_files::AtomicFile::write(path, bytes)?;
    }
    Ok(())
}
