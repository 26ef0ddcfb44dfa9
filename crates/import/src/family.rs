//! The supported `model_type`s of `transformers`.

use std::path::Path;

use crate::error::Result;
use crate::transformers_files::{
    CONFIG_FILE, JsonConfig, PREPROCESSOR_FILES, TOKENIZER_FILE, WEIGHT_FILES,
};
use crate::videomae;

/// A supported `model_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// `videomae`.
    VideoMae,
    /// `siglip`.
    Siglip,
    /// `xclip`.
    Xclip,
}

impl Family {
    /// Reads the `config.json` in `directory`. An unsupported model is an error.
    pub fn read(directory: &Path) -> Result<Self> {
        let config = JsonConfig::read(&directory.join(CONFIG_FILE))?;
        match config.get("model_type", String::new())?.as_str() {
            "videomae" => videomae::validate_config(&config).map(|()| Self::VideoMae),
            "siglip" => Ok(Self::Siglip),
            "xclip" => Ok(Self::Xclip),
            other => Err(config.create_unsupported_error(format!(
                "its `model_type` is {other:?}; expected \"videomae\", \"siglip\" or \"xclip\""
            ))),
        }
    }

    /// For each required file besides `config.json`, its possible names in order of preference.
    pub fn get_required_files(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::VideoMae => &[&PREPROCESSOR_FILES, &WEIGHT_FILES],
            Self::Siglip | Self::Xclip => &[&PREPROCESSOR_FILES, &[TOKENIZER_FILE], &WEIGHT_FILES],
        }
    }
}
