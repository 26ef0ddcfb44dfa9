//! Model directories in the layout of the `transformers` package.

use std::path::Path;

use sfmvit_core::LabelMap;

pub use crate::clip::open_text_model;
use crate::error::Result;
pub use crate::family::Family;
use crate::layouts::translate_model;
use crate::model::ImportedModel;
use crate::transformers_files::open_weights;
pub use crate::transformers_files::{CONFIG_FILE, PREPROCESSOR_FILE, TOKENIZER_FILE, WEIGHTS_FILE};

/// Translates the model in `directory`. An open-vocabulary model has no labels of its own, and gets
/// `default_actions`.
pub fn open_model(directory: &Path, default_actions: LabelMap) -> Result<ImportedModel> {
    match Family::read(directory)? {
        Family::VideoMae => translate_model(open_weights(directory)?),
        Family::Siglip | Family::Xclip => open_text_model(&[directory], default_actions),
    }
}
