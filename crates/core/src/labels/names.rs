//! Matching actions by name.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::LabelMap;

/// Why a label map cannot replace a model's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RelabelError {
    /// The maps differ in length.
    #[error("the model has {expected} actions, but the label map has {found}")]
    Count {
        /// The model's action count.
        expected: usize,
        /// The new map's action count.
        found: usize,
    },
    /// The maps share only some names, and one of those is at another position.
    #[error(
        "{name:?} is the model's action number {model_position} but number {new_position} in the \
         label map, whose other names are not all the model's; use exactly the model's names in any \
         order, or keep the model's order"
    )]
    MovedName {
        /// The name.
        name: String,
        /// Its position in the model's map, from 1.
        model_position: usize,
        /// Its position in the new map, from 1.
        new_position: usize,
    },
}

/// Finds actions by name: exactly, or else ignoring case, spacing and punctuation.
#[derive(Clone, Debug)]
pub struct NameIndex {
    exact: HashMap<String, Vec<usize>>,
    simplified: HashMap<String, Vec<usize>>,
}

impl NameIndex {
    /// Indexes the names of `labels`.
    pub fn new(labels: &LabelMap) -> Self {
        let mut names = Self { exact: HashMap::new(), simplified: HashMap::new() };
        for (index, label) in labels.iter().enumerate() {
            names.exact.entry(normalize_name(&label.name)).or_default().push(index);
            names.simplified.entry(simplify_name(&label.name)).or_default().push(index);
        }
        names
    }

    /// The indices of the actions named `name`. More than one means that the name is ambiguous.
    pub fn find_indices(&self, name: &str) -> &[usize] {
        let exact = self.exact.get(&normalize_name(name));
        exact.or_else(|| self.simplified.get(&simplify_name(name))).map_or(&[], Vec::as_slice)
    }
}

/// `name` in NFC, without surrounding whitespace or byte-order marks.
fn normalize_name(name: &str) -> String {
    name.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').nfc().collect()
}

fn simplify_name(name: &str) -> String {
    let is_significant = |c: &char| !c.is_whitespace() && !c.is_ascii_punctuation();
    name.nfkc().filter(is_significant).flat_map(char::to_lowercase).collect()
}

impl LabelMap {
    /// The labels of `other` in this map's order, if both maps have the same names.
    pub fn match_names(&self, other: &Self) -> Option<Self> {
        if other.len() != self.len() {
            return None;
        }
        let names = NameIndex::new(self);
        let mut matched = vec![None; self.len()];
        for (other_index, label) in other.iter().enumerate() {
            let index = match names.find_indices(&label.name) {
                &[index] => index,
                // A repeated name identifies an action only if it stays at its index.
                indices => *indices.iter().find(|&&index| index == other_index)?,
            };
            matched[index] = Some(label.clone());
        }
        Some(Self::from_distinct(matched.into_iter().collect::<Option<_>>()?))
    }

    /// Applies `new_labels` to a model that has this map. The result is in the model's output order.
    ///
    /// The model's own names are matched in any order and take the ids of `new_labels`. Other names
    /// replace the model's by position.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or replacing by position would move a name to another output.
    pub fn relabel(&self, new_labels: &Self) -> Result<Self, RelabelError> {
        if new_labels.len() != self.len() {
            return Err(RelabelError::Count { expected: self.len(), found: new_labels.len() });
        }
        if let Some(matched) = self.match_names(new_labels) {
            return Ok(matched);
        }
        let names = NameIndex::new(self);
        for (new_index, label) in new_labels.iter().enumerate() {
            let indices = names.find_indices(&label.name);
            if let Some(model_index) = indices.first().filter(|_| !indices.contains(&new_index)) {
                return Err(RelabelError::MovedName {
                    name: label.name.clone(),
                    model_position: model_index + 1,
                    new_position: new_index + 1,
                });
            }
        }
        Ok(new_labels.clone())
    }
}
