//! The public interface to training data.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sfmvit_core::{KeyframeId, Label, LabelMap};

use crate::error::{DynError, Error, Result};
use crate::sample::Sample;

/// One split of your own data, with random access. `Vec<Sample>` implements it.
///
/// Before the first step the trainer reads every sample once, to validate and hash it. The hashes
/// key the feature cache and identify the data when a run resumes, so neither can be stale. After
/// that, samples are read on demand, from several threads.
///
/// ```
/// use sfmvit_train::{Dataset, DynError, Sample, Splits, Target};
/// use sfmvit_video::Frame;
///
/// /// Clips of one grey level each.
/// struct GreyClips(Vec<u8>);
///
/// impl Dataset for GreyClips {
///     fn len(&self) -> usize {
///         self.0.len()
///     }
///
///     fn get(&self, index: usize) -> Result<Sample, DynError> {
///         let frame = Frame::new(32, 32, vec![self.0[index]; 32 * 32 * 3])?;
///         let class = usize::from(self.0[index] >= 128);
///         Ok(Sample { frames: vec![frame; 8], target: Target::Class(class) })
///     }
/// }
///
/// let splits = Splits::new(["dark", "bright"], GreyClips(vec![10, 60, 190, 240]))
///     .with_validation(GreyClips(vec![30, 220]));
/// ```
pub trait Dataset: Send + Sync {
    /// The number of samples.
    fn len(&self) -> usize;

    /// Returns the sample at `index`, which is below [`len`](Self::len).
    ///
    /// It must be the same on every call, or training fails with
    /// [`SampleError::Changed`](crate::SampleError::Changed). Random augmentation belongs in
    /// [`Trainer::with_transform`](crate::Trainer::with_transform).
    fn get(&self, index: usize) -> Result<Sample, DynError>;

    /// Returns the video and time of a detection sample. Only a model with a feature bank needs it,
    /// to find the neighbouring keyframes.
    fn get_keyframe(&self, _index: usize) -> Option<KeyframeId> {
        None
    }

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Dataset for Vec<Sample> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn get(&self, index: usize) -> Result<Sample, DynError> {
        Ok(self[index].clone())
    }
}

/// The class names and splits of your own data. Clones share the datasets.
#[derive(Clone)]
pub struct Splits {
    class_names: Vec<String>,
    pub(crate) train: Arc<dyn Dataset>,
    pub(crate) validation: Option<Arc<dyn Dataset>>,
}

impl Splits {
    /// Creates splits with no validation split. The first sample of `train` determines the task.
    /// The model's label ids count from 1, in the order of `class_names`.
    pub fn new(
        class_names: impl IntoIterator<Item = impl Into<String>>,
        train: impl Dataset + 'static,
    ) -> Self {
        let class_names = class_names.into_iter().map(Into::into).collect();
        Self { class_names, train: Arc::new(train), validation: None }
    }

    /// Sets the split that is scored after each epoch and selects the best model.
    pub fn with_validation(self, validation: impl Dataset + 'static) -> Self {
        Self { validation: Some(Arc::new(validation)), ..self }
    }

    pub(crate) fn create_label_map(&self) -> Result<LabelMap> {
        let mut names = HashSet::new();
        if let Some(name) = self.class_names.iter().find(|&name| !names.insert(name)) {
            return Err(Error::DuplicateClass { name: name.clone() });
        }
        let labels =
            (1..).zip(&self.class_names).map(|(id, name)| Label { id, name: name.clone() });
        LabelMap::new(labels.collect()).or(Err(Error::NoClasses))
    }
}

impl fmt::Debug for Splits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Splits").field("class_names", &self.class_names).finish_non_exhaustive()
    }
}

/// The data of a training run. A path or [`Splits`] converts into it.
#[derive(Clone, Debug)]
pub enum DataSource {
    /// A directory of videos and annotations, in a supported layout.
    Directory(PathBuf),
    /// Your own [`Dataset`]s.
    Custom(Splits),
}

impl<P: AsRef<Path>> From<P> for DataSource {
    fn from(path: P) -> Self {
        Self::Directory(path.as_ref().into())
    }
}

impl From<Splits> for DataSource {
    fn from(splits: Splits) -> Self {
        Self::Custom(splits)
    }
}
