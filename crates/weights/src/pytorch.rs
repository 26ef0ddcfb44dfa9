//! Reading PyTorch checkpoints.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pytorch_reader::{DType, PickleValue, PytorchReader};

use crate::dtype::StorageDtype;
use crate::error::{Error, Result};
use crate::tensor::LazyTensor;
use crate::weights::Weights;

/// The key in [`Weights::metadata`] of the configuration text that OpenMMLab's runners store.
pub const TRAINING_CONFIG_KEY: &str = "cfg";

/// The keys under which training scripts store the state dict, in order of preference. The last
/// four hold exponential moving averages.
const STATE_DICT_KEYS: [&str; 10] = [
    "state_dict",
    "model_state",
    "model_state_dict",
    "model",
    "module",
    "net",
    "ema_state_dict",
    "state_dict_ema",
    "model_ema",
    "ema",
];

pub(crate) fn open(path: &Path) -> Result<Weights> {
    File::open(path).map_err(Error::from_read_error(path))?;
    let to_error = |cause| Error::from_corrupt_file(path, cause);
    // Tensor names alone do not distinguish a nested `model` from a bare state dict's `model.` prefix.
    let root = PytorchReader::read_pickle_data(path, None).map_err(to_error)?;
    let reader = STATE_DICT_KEYS
        .into_iter()
        .filter(|key| matches!(get_entry(&root, key), Some(PickleValue::Dict(_))))
        .map(|key| PytorchReader::with_top_level_key(path, key))
        .find(|reader| !reader.as_ref().is_ok_and(PytorchReader::is_empty))
        .unwrap_or_else(|| PytorchReader::new(path))
        .map_err(to_error)?;

    let mut weights = Weights { path: path.into(), ..Weights::default() };
    if let Some(meta) = get_entry(&root, "meta")
        && let Some(PickleValue::String(text)) =
            get_entry(meta, "cfg").or(get_entry(meta, "config"))
    {
        weights.metadata.insert(TRAINING_CONFIG_KEY.into(), text.clone());
    }
    for (name, tensor) in reader.into_tensors() {
        let (path, shape) = (path.to_owned(), tensor.shape().to_vec());
        weights.tensors.insert(name, LazyTensor::new(shape, move || read_values(&tensor, &path)));
    }
    Ok(weights)
}

fn get_entry<'a>(dict: &'a PickleValue, key: &str) -> Option<&'a PickleValue> {
    if let PickleValue::Dict(entries) = dict { entries.get(key) } else { None }
}

fn read_values(tensor: &pytorch_reader::Tensor, path: &Path) -> Result<Vec<f32>> {
    let dtype = match tensor.dtype() {
        DType::F32 => StorageDtype::F32,
        DType::BF16 => StorageDtype::Bf16,
        DType::F16 => StorageDtype::F16,
        other => {
            let cause = format!("`{}` has dtype {other:?}; expected F32, BF16 or F16", tensor.name);
            return Err(Error::from_corrupt_file(path, cause));
        }
    };
    let bytes = tensor.read().map_err(|cause| Error::from_corrupt_file(path, cause))?;
    let mut reader = &bytes[..];
    dtype
        .read_values(tensor.shape().iter().product(), |buffer| reader.read_exact(buffer))
        .map_err(|cause| Error::from_corrupt_file(path, cause))
}
