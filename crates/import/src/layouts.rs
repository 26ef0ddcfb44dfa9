//! The registry of single-file checkpoint layouts. To add one, define a [`Layout`] in a new module
//! and list it in [`LAYOUTS`].

use sfmvit_weights::Weights;

use crate::checkpoint::{Checkpoint, Layout};
use crate::error::{Error, Result};
use crate::model::ImportedModel;
use crate::{authors, mmaction, pytorchvideo, videomae};

/// The layouts, in the order in which they are tried.
const LAYOUTS: &[Layout] =
    &[authors::LAYOUT, mmaction::LAYOUT, pytorchvideo::LAYOUT, videomae::LAYOUT];

/// Translates the model in `checkpoint`. Its keys determine the layout, and its shapes the sizes.
pub fn translate_model(checkpoint: Weights) -> Result<ImportedModel> {
    let first_key = checkpoint.tensors.keys().next().cloned();
    let checkpoint = Checkpoint::new(checkpoint);
    for layout in LAYOUTS {
        let selected = checkpoint.clone().select_model(layout.anchor_key)?;
        if (layout.is_match)(&selected) {
            return (layout.translate)(selected);
        }
    }
    Err(match first_key {
        Some(first_key) => Error::UnknownLayout { path: checkpoint.path, first_key },
        None => checkpoint.create_unsupported_error("it has no tensors"),
    })
}
