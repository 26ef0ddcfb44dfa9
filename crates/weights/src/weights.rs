//! A collection of named lazy tensors.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;
use crate::tensor::LazyTensor;

/// The tensors of a model, by name. Cloning copies no values.
#[derive(Clone, Default)]
pub struct Weights {
    /// The file that the tensors come from, which errors name. It is empty if there is none.
    pub path: PathBuf,
    /// The tensors, by name.
    pub tensors: BTreeMap<String, LazyTensor>,
    /// A safetensors file's metadata, or a PyTorch checkpoint's `cfg`.
    pub metadata: HashMap<String, String>,
}

impl Weights {
    /// Each tensor's name and shape, sorted by name.
    pub fn shapes(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.shape()))
    }

    /// Reads the values of the tensor `name`.
    pub fn read(&self, name: &str) -> Result<Vec<f32>> {
        match self.tensors.get(name) {
            Some(tensor) => tensor.read(),
            None => Err(Error::MissingTensor { path: self.path.clone(), name: name.into() }),
        }
    }

    /// The number of values in all tensors.
    pub fn count_parameters(&self) -> usize {
        self.tensors.values().map(LazyTensor::count_values).sum()
    }

    /// A digest that changes when any tensor does. A tensor from a file contributes the file's
    /// version, so only tensors in memory are read.
    pub fn compute_fingerprint(&self) -> Result<Fingerprint> {
        let mut fingerprint = Fingerprint::default();
        for (name, tensor) in &self.tensors {
            fingerprint = fingerprint.with_value((name, &tensor.source_id));
            if tensor.source_id.is_none() {
                fingerprint = fingerprint.with_bytes(bytemuck::cast_slice(&tensor.read()?));
            }
        }
        Ok(fingerprint)
    }

    /// A digest of every tensor's values, which is the same for a copy in another file.
    pub fn compute_content_fingerprint(&self) -> Result<Fingerprint> {
        let mut fingerprint = Fingerprint::default();
        for tensor in self.tensors.values() {
            fingerprint = fingerprint.with_bytes(bytemuck::cast_slice(&tensor.read()?));
        }
        Ok(fingerprint)
    }

    /// The tensors whose names satisfy `predicate`.
    pub fn filter(mut self, predicate: impl Fn(&str) -> bool) -> Self {
        self.tensors.retain(|name, _| predicate(name));
        self
    }

    /// The tensors whose names start with `prefix`, with the prefix removed.
    pub fn strip_prefix(&self, prefix: &str) -> Self {
        let mut tensors = BTreeMap::new();
        for (name, tensor) in &self.tensors {
            if let Some(name) = name.strip_prefix(prefix) {
                tensors.insert(name.into(), tensor.clone());
            }
        }
        Self { path: self.path.clone(), tensors, metadata: self.metadata.clone() }
    }

    /// The same tensors with `prefix` before each name.
    pub fn with_prefix(self, prefix: &str) -> Self {
        self.map_names(|name| format!("{prefix}{name}"))
    }

    /// The same tensors under the names that `rename` returns.
    pub fn map_names(self, rename: impl Fn(&str) -> String) -> Self {
        let tensors = self.tensors.into_iter().map(|(name, tensor)| (rename(&name), tensor));
        Self { tensors: tensors.collect(), ..self }
    }

    /// The union with `other`, whose tensors take precedence.
    pub fn merge(mut self, other: Self) -> Self {
        self.tensors.extend(other.tensors);
        if !other.path.as_os_str().is_empty() {
            self.path = other.path;
        }
        self
    }

    /// Checks that the names and shapes are those of `expected`, and returns the tensors with
    /// exactly its shapes. The weight of a pointwise convolution, `[outputs, 1, 1, 1, inputs]`, is
    /// accepted for that of a linear layer, `[outputs, inputs]`.
    pub fn conform_to(mut self, expected: &Self) -> Result<Self> {
        for (name, expected_shape) in expected.shapes() {
            let Some(tensor) = self.tensors.get_mut(name) else {
                return Err(Error::MissingTensor { path: self.path, name: name.into() });
            };
            if !is_compatible_shape(tensor.shape(), expected_shape) {
                return Err(Error::ShapeMismatch {
                    actual: tensor.shape().into(),
                    expected: expected_shape.into(),
                    name: name.into(),
                    path: self.path,
                });
            }
            *tensor = tensor.clone().reshape(expected_shape);
        }
        match self.tensors.keys().find(|name| !expected.tensors.contains_key(*name)) {
            Some(name) => Err(Error::UnexpectedTensor { name: name.clone(), path: self.path }),
            None => Ok(self),
        }
    }
}

fn is_compatible_shape(actual: &[usize], expected: &[usize]) -> bool {
    match *actual {
        [outputs, 1, 1, 1, inputs] if expected.len() == 2 => expected == [outputs, inputs],
        _ => actual == expected,
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weights({} tensors from {:?})", self.tensors.len(), self.path)
    }
}

#[test]
fn conform_to_reshapes_only_pointwise_weights() {
    let create_weights = |shape: &[usize]| Weights {
        tensors: [("weight".into(), LazyTensor::zeros(shape))].into(),
        ..Weights::default()
    };
    let conform = |actual, expected| create_weights(actual).conform_to(&create_weights(expected));
    assert_eq!(conform(&[2, 1, 1, 1, 3], &[2, 3]).unwrap().tensors["weight"].shape(), [2, 3]);
    assert!(conform(&[2, 1, 1, 1, 3], &[2, 1, 1, 1, 3]).is_ok());
    for actual in [&[3, 1, 1, 1, 2][..], &[2, 1, 1, 3, 1], &[3, 2], &[6]] {
        assert!(matches!(conform(actual, &[2, 3]), Err(Error::ShapeMismatch { .. })), "{actual:?}");
    }
}
