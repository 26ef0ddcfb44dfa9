//! Reading the files in a `transformers` model directory.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sfmvit_architectures::Normalization;
use sfmvit_video::Scaling;
use sfmvit_weights::Weights;

use crate::error::{Error, Result};

/// The name of the model's configuration file.
pub const CONFIG_FILE: &str = "config.json";
/// The name of the image preprocessor's configuration file.
pub const PREPROCESSOR_FILE: &str = "preprocessor_config.json";
/// The name of the tokenizer file.
pub const TOKENIZER_FILE: &str = "tokenizer.json";
/// The name of the preferred weights file.
pub const WEIGHTS_FILE: &str = "model.safetensors";

/// The possible preprocessor configuration files, in order of preference.
pub(crate) const PREPROCESSOR_FILES: [&str; 2] =
    ["video_preprocessor_config.json", PREPROCESSOR_FILE];
/// The possible weights files, in order of preference.
pub(crate) const WEIGHT_FILES: [&str; 2] = [WEIGHTS_FILE, "pytorch_model.bin"];

pub(crate) fn open_weights(directory: &Path) -> Result<Weights> {
    let paths = WEIGHT_FILES.map(|name| directory.join(name));
    Ok(Weights::open(paths.iter().find(|path| path.exists()).unwrap_or(&paths[0]))?)
}

/// A JSON configuration file, or an object in one. `transformers` omits keys that have their default.
pub(crate) struct JsonConfig {
    path: PathBuf,
    fields: Value,
}

/// The forms of a preprocessor's `size`.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Size {
    Scalar(u32),
    ShortSide { shortest_edge: u32 },
    Exact { width: u32, height: u32 },
}

impl JsonConfig {
    pub fn read(path: &Path) -> Result<Self> {
        let fields =
            serde_json::from_str(&sfmvit_annotations::read_text(path)?).map_err(|cause| {
                Error::InvalidConfigFile { path: path.into(), cause: cause.to_string() }
            })?;
        Ok(Self { path: path.into(), fields })
    }

    /// Reads the preprocessor configuration in `directory`.
    pub fn read_preprocessor(directory: &Path) -> Result<Self> {
        let [preferred, fallback] = PREPROCESSOR_FILES.map(|name| directory.join(name));
        Self::read(if preferred.exists() { &preferred } else { &fallback })
    }

    /// The value of `key`, or `default` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str, default: T) -> Result<T> {
        let Some(value) = self.fields.get(key).filter(|value| !value.is_null()) else {
            return Ok(default);
        };
        T::deserialize(value).map_err(|cause| Error::InvalidConfigFile {
            path: self.path.clone(),
            cause: format!("`{key}`: {cause}"),
        })
    }

    pub fn get_section(&self, key: &str) -> Result<Self> {
        Ok(Self { path: self.path.clone(), fields: self.get(key, Value::Null)? })
    }

    /// The normalisation of a preprocessor configuration.
    pub fn get_normalization(&self) -> Result<Normalization> {
        if !self.get("do_normalize", true)? {
            return Ok(Normalization { mean: [0.0; 3], std: [1.0; 3] });
        }
        let mean = self.get("image_mean", [0.5; 3])?;
        Ok(Normalization { mean, std: self.get("image_std", [0.5; 3])? })
    }

    /// The scaling of a preprocessor configuration.
    pub fn get_scaling(&self) -> Result<Scaling> {
        Ok(match self.get("size", Size::Scalar(224))? {
            Size::Scalar(size) | Size::ShortSide { shortest_edge: size } => {
                Scaling::ShortSide { size, max_long_side: None }
            }
            Size::Exact { width, height } => Scaling::Stretch { width, height },
        })
    }

    pub fn create_unsupported_error(&self, reason: impl ToString) -> Error {
        Error::UnsupportedModel { path: self.path.clone(), reason: reason.to_string() }
    }
}
