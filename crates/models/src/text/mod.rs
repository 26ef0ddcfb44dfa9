//! The text side of open-vocabulary models: phrases, tokenisation and embeddings.

mod cache;
mod encoder;

pub use encoder::{TextEmbedder, TextEncoderSource};
pub use sfmvit_architectures::phrases::{MAX_ACTIONS, create_labels, normalize_phrase};
use sfmvit_core::LabelMap;

const EVERYDAY_ACTIONS: &str = include_str!("everyday_actions.txt");
const NEGATIVE_ACTIONS: &str = include_str!("negative_actions.txt");

/// The default actions of an open-vocabulary model.
pub fn get_everyday_actions() -> LabelMap {
    create_labels(EVERYDAY_ACTIONS.lines()).expect("the built-in list is valid")
}

/// The negative phrases, against which every requested action is scored.
pub fn get_negative_actions() -> impl Iterator<Item = &'static str> {
    EVERYDAY_ACTIONS.lines().chain(NEGATIVE_ACTIONS.lines())
}
