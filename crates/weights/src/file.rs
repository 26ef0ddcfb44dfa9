//! Selecting a reader by file extension.

use std::path::Path;

use crate::error::Result;
use crate::fingerprint::Fingerprint;
use crate::weights::Weights;
use crate::{pytorch, safetensors};

impl Weights {
    /// Opens a `.safetensors` file, or else a PyTorch checkpoint, in which no code is run.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_safetensors =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors"));
        let version = Fingerprint::default().with_file_version(path).finish();
        let mut weights =
            if is_safetensors { safetensors::open(path)? } else { pytorch::open(path)? };
        for (name, tensor) in &mut weights.tensors {
            tensor.source_id = Some(format!("{version}/{name}").into());
        }
        Ok(weights)
    }
}
