//! A checkpoint during translation.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use sfmvit_architectures::{ModelConfig, create_random_weights};
use sfmvit_weights::{Error as WeightsError, LazyTensor, Weights};

use crate::error::{Error, Result};
use crate::model::ImportedModel;

/// The counters that exponential moving average (EMA) wrappers store with their copy of a model.
const EMA_COUNTERS: [&str; 4] = ["n_averaged", "steps", "step", "initted"];

/// A layout of a whole model in one checkpoint.
pub(crate) struct Layout {
    /// A key that every such checkpoint has. It locates the model under a wrapper's prefix.
    pub anchor_key: &'static str,
    /// Whether a checkpoint, with that prefix removed, has this layout.
    pub is_match: fn(&Checkpoint) -> bool,
    pub translate: fn(Checkpoint) -> Result<ImportedModel>,
}

#[derive(Clone)]
struct Entry {
    /// The name in the file, for errors.
    stored_name: String,
    tensor: LazyTensor,
    is_used: bool,
}

/// A checkpoint that records which of its tensors were used.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    pub metadata: HashMap<String, String>,
    /// By key, which is the stored name without the components that wrappers add.
    entries: BTreeMap<String, Entry>,
}

impl Checkpoint {
    /// Removes the `module` components that PyTorch's data-parallel wrappers add at any depth.
    pub fn new(weights: Weights) -> Self {
        let mut entries = BTreeMap::new();
        for (stored_name, tensor) in weights.tensors {
            let components = stored_name.split('.').filter(|&component| component != "module");
            let key = components.collect::<Vec<_>>().join(".");
            entries.insert(key, Entry { stored_name, tensor, is_used: false });
        }
        Self { path: weights.path, metadata: weights.metadata, entries }
    }

    /// Keeps the model that has `anchor_key`, and removes its prefix, such as Lightning's `model.`.
    /// An EMA copy is selected only if there is no other. Without `anchor_key`, nothing changes.
    pub fn select_model(self, anchor_key: &str) -> Result<Self> {
        let (ema_prefixes, other_prefixes): (Vec<_>, Vec<_>) = self
            .entries
            .keys()
            .filter_map(|key| key.strip_suffix(anchor_key))
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))
            .partition(|prefix| is_ema(prefix));
        let prefixes = if other_prefixes.is_empty() { ema_prefixes } else { other_prefixes };
        let prefix = match prefixes[..] {
            [] => return Ok(self),
            [prefix] => prefix.to_owned(),
            [first, second, ..] => {
                return Err(self.create_unsupported_error(format!(
                    "it has several models, under the prefixes {first:?} and {second:?}; save only one"
                )));
            }
        };
        let mut entries = BTreeMap::new();
        for (key, entry) in self.entries {
            if let Some(key) = key.strip_prefix(&prefix)
                && !is_ema(key)
                && !EMA_COUNTERS.contains(&key)
            {
                entries.insert(key.into(), entry);
            }
        }
        Ok(Self { entries, ..self })
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// The length of the module list at `prefix`, such as `blocks.`: its highest index plus 1.
    pub fn count_modules(&self, prefix: &str) -> usize {
        let parse_index =
            |key: &String| key.strip_prefix(prefix)?.split('.').next()?.parse::<usize>().ok();
        self.entries.keys().filter_map(parse_index).max().map_or(0, |last| last.saturating_add(1))
    }

    /// The size of `axis` of the tensor `key`.
    pub fn get_axis_size(&self, key: &str, axis: usize) -> Result<usize> {
        let Some(Entry { stored_name, tensor, .. }) = self.entries.get(key) else {
            return Err(self.create_missing_error(key));
        };
        tensor.shape().get(axis).copied().ok_or_else(|| {
            let rank = tensor.shape().len();
            let cause = format!("`{stored_name}` has {rank} axes; expected at least {}", axis + 1);
            WeightsError::from_corrupt_file(&self.path, cause).into()
        })
    }

    pub fn create_unsupported_error(&self, reason: impl ToString) -> Error {
        Error::UnsupportedModel { path: self.path.clone(), reason: reason.to_string() }
    }

    fn create_missing_error(&self, key: &str) -> Error {
        WeightsError::MissingTensor { path: self.path.clone(), name: key.into() }.into()
    }

    /// Marks the tensor `key` as used, and returns it in `shape`. Axes of size 1 are ignored if the
    /// ranks differ. A `shape` of five axes is a channels-last convolution weight, and is permuted
    /// from PyTorch's `[outputs, inputs, time, height, width]`.
    pub fn take_tensor(&mut self, key: &str, shape: &[usize]) -> Result<LazyTensor> {
        let Some(entry) = self.entries.get_mut(key) else {
            return Err(self.create_missing_error(key));
        };
        let (expected, inputs, kernel_volume) = match *shape {
            [outputs, time, height, width, inputs] => {
                (vec![outputs, inputs, time, height, width], inputs, time * height * width)
            }
            _ => (shape.to_vec(), 1, 1),
        };
        let actual = entry.tensor.shape().to_vec();
        if !is_compatible_shape(&actual, &expected) {
            let (path, name) = (self.path.clone(), entry.stored_name.clone());
            return Err(WeightsError::ShapeMismatch { path, name, actual, expected }.into());
        }
        entry.is_used = true;
        if kernel_volume == 1 {
            return Ok(entry.tensor.clone().reshape(shape));
        }
        Ok(entry.tensor.clone().map(shape, move |values| {
            let mut permuted = Vec::with_capacity(values.len());
            for filter in values.chunks(inputs * kernel_volume) {
                for offset in 0..kernel_volume {
                    permuted
                        .extend(filter.chunks_exact(kernel_volume).map(|kernel| kernel[offset]));
                }
            }
            permuted
        }))
    }

    /// Chunk `chunk_index` of the tensor `key`, which concatenates `chunk_count` tensors of `shape`
    /// along `axis`.
    pub fn take_chunk(
        &mut self,
        key: &str,
        shape: &[usize],
        axis: usize,
        chunk_index: usize,
        chunk_count: usize,
    ) -> Result<LazyTensor> {
        let mut full_shape = shape.to_vec();
        full_shape[axis] *= chunk_count;
        let slice_length: usize = shape[axis..].iter().product();
        Ok(self.take_tensor(key, &full_shape)?.map(shape, move |values| {
            let slices = values.chunks(slice_length).skip(chunk_index).step_by(chunk_count);
            slices.collect::<Vec<_>>().concat()
        }))
    }

    /// Translates each tensor of `template` whose name starts with `prefix`. `translate_tensor`
    /// receives the components of the name after `prefix`, and the shape. A tensor of the checkpoint
    /// that is not used is an error, unless `is_ignored` is true for its key.
    pub fn into_weights(
        mut self,
        template: &Weights,
        prefix: &str,
        mut translate_tensor: impl FnMut(&mut Self, &[&str], &[usize]) -> Result<LazyTensor>,
        is_ignored: impl Fn(&str) -> bool,
    ) -> Result<Weights> {
        let mut tensors = BTreeMap::new();
        for (name, shape) in template.shapes() {
            if let Some(rest) = name.strip_prefix(prefix) {
                let components: Vec<&str> = rest.split('.').collect();
                tensors.insert(name.into(), translate_tensor(&mut self, &components, shape)?);
            }
        }
        for (key, Entry { stored_name, is_used, .. }) in self.entries {
            if !is_used && !is_ignored(&key) && !key.ends_with("num_batches_tracked") {
                let error = WeightsError::UnexpectedTensor { path: self.path, name: stored_name };
                return Err(error.into());
            }
        }
        Ok(Weights { path: self.path, tensors, ..Weights::default() })
    }

    /// Translates every tensor of the network for `config`, as in [`into_weights`](Self::into_weights).
    pub fn into_model(
        self,
        config: ModelConfig,
        translate_tensor: impl FnMut(&mut Self, &[&str], &[usize]) -> Result<LazyTensor>,
        is_ignored: impl Fn(&str) -> bool,
    ) -> Result<ImportedModel> {
        let template = create_random_weights(&config, 0)
            .map_err(|cause| self.create_unsupported_error(cause))?;
        let weights = self.into_weights(&template, "", translate_tensor, is_ignored)?;
        Ok(ImportedModel { config, weights, text_encoders: Vec::new() })
    }
}

fn is_ema(name: &str) -> bool {
    name.split(['.', '_']).any(|word| word.to_lowercase().starts_with("ema"))
}

fn is_compatible_shape(actual: &[usize], expected: &[usize]) -> bool {
    if actual.len() == expected.len() {
        return actual == expected;
    }
    actual.iter().filter(|&&size| size != 1).eq(expected.iter().filter(|&&size| size != 1))
}

#[test]
fn take_tensor_returns_pointwise_weights_in_the_requested_shape() {
    let tensor = LazyTensor::new([2, 3, 1, 1], || Ok(vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0]));
    let weights = Weights { tensors: [("weight".into(), tensor)].into(), ..Weights::default() };
    let mut checkpoint = Checkpoint::new(weights);
    for shape in [&[2, 3][..], &[2, 1, 1, 1, 3]] {
        let tensor = checkpoint.take_tensor("weight", shape).unwrap();
        assert_eq!(tensor.shape(), shape);
        assert_eq!(tensor.read().unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    }
    assert!(checkpoint.take_tensor("weight", &[3, 2]).is_err());
}
