//! The labels of an open-vocabulary model, which are phrases.

use std::collections::HashSet;

use sfmvit_core::{Label, LabelMap};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};

/// The maximum number of actions in one list.
pub const MAX_ACTIONS: usize = 2000;

/// Labels for `actions`, with ids from 1. An empty or duplicate phrase is an error.
pub fn create_labels(actions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<LabelMap> {
    let labels =
        (1..).zip(actions).map(|(id, name)| Label { id, name: name.as_ref().trim().into() });
    let labels = LabelMap::new(labels.collect())
        .map_err(|_| Error::ActionCount { count: 0, limit: MAX_ACTIONS })?;
    validate_labels(&labels)?;
    Ok(labels)
}

/// `phrase` in lower case and Unicode NFC, with single spaces. Underscores become spaces, as the
/// class names of datasets use them.
pub fn normalize_phrase(phrase: &str) -> String {
    let phrase = phrase.nfc().collect::<String>().to_lowercase().replace('_', " ");
    phrase.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Checks that there are at most [`MAX_ACTIONS`] labels, and that no phrase is empty or a duplicate.
pub fn validate_labels(labels: &LabelMap) -> Result<()> {
    if labels.len() > MAX_ACTIONS {
        return Err(Error::ActionCount { count: labels.len(), limit: MAX_ACTIONS });
    }
    let mut phrases = HashSet::new();
    for label in labels {
        let phrase = normalize_phrase(&label.name);
        if phrase.is_empty() {
            return Err(Error::EmptyAction { id: label.id });
        }
        if !phrases.insert(phrase) {
            return Err(Error::DuplicateAction { phrase: label.name.clone() });
        }
    }
    Ok(())
}
