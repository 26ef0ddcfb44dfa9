//! Action ids and their names.

mod builtin;
mod names;

use serde::{Deserialize, Serialize};

pub use names::{NameIndex, RelabelError};

/// An action class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    /// The id in annotation and detection files.
    pub id: u32,
    /// The display name.
    pub name: String,
}

/// Actions in the order of a model's outputs: by ascending id, unless [`LabelMap::relabel`]
/// matched them by name. Ids may have gaps.
///
/// It serialises as a list of `{id, name}` in that order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Label>", into = "Vec<Label>")]
pub struct LabelMap {
    labels: Vec<Label>,
    /// Each id with its index in `labels`, sorted.
    indices_by_id: Vec<(u32, usize)>,
}

/// Why a list of labels is not a label map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LabelMapError {
    /// Two labels have this id.
    #[error("the action id {0} is given twice; each action needs its own")]
    DuplicateId(u32),
    /// There are no labels.
    #[error("the label map has no actions")]
    Empty,
}

impl LabelMap {
    /// Creates a map of `labels`, sorted by id.
    ///
    /// # Errors
    ///
    /// If `labels` is empty or has a duplicate id.
    pub fn new(mut labels: Vec<Label>) -> Result<Self, LabelMapError> {
        labels.sort_by_key(|label| label.id);
        labels.try_into()
    }

    /// A map in the order of `labels`, whose ids must be distinct.
    fn from_distinct(labels: Vec<Label>) -> Self {
        let mut indices_by_id: Vec<_> = labels.iter().map(|label| label.id).zip(0..).collect();
        indices_by_id.sort_unstable();
        Self { labels, indices_by_id }
    }

    /// The same names in the same order, with the ids that `ids` yields.
    ///
    /// # Errors
    ///
    /// If `ids` is empty or repeats an id.
    pub fn with_ids(&self, ids: impl IntoIterator<Item = u32>) -> Result<Self, LabelMapError> {
        let labels = ids.into_iter().zip(self).map(|(id, label)| Label { id, ..label.clone() });
        Vec::from_iter(labels).try_into()
    }

    /// `count` actions named `action 1`, `action 2` and so on.
    pub fn numbered(count: usize) -> Self {
        Self::from_distinct(
            (1..=u32::MAX)
                .take(count)
                .map(|id| Label { id, name: format!("action {id}") })
                .collect(),
        )
    }

    /// The 50 actions of Chaotic World (Ong et al., ICCV 2023).
    pub fn chaotic_world() -> Self {
        Self::from_distinct(
            (1..)
                .zip(builtin::CHAOTIC_WORLD)
                .map(|(id, name)| Label { id, name: name.into() })
                .collect(),
        )
    }

    /// The 60 evaluated actions of AVA (Gu et al., CVPR 2018; CC BY 4.0), with their ids in 1..=80.
    pub fn ava() -> Self {
        Self::from_distinct(builtin::AVA.map(|(id, name)| Label { id, name: name.into() }).into())
    }

    /// The number of actions.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether the map has no actions.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// The actions, in order.
    pub fn iter(&self) -> std::slice::Iter<'_, Label> {
        self.labels.iter()
    }

    /// The action at `index`.
    pub fn get(&self, index: usize) -> Option<&Label> {
        self.labels.get(index)
    }

    /// The index of the action with this id.
    #[inline]
    pub fn index_of(&self, id: u32) -> Option<usize> {
        let position = self.indices_by_id.binary_search_by_key(&id, |&(id, _)| id).ok()?;
        Some(self.indices_by_id[position].1)
    }

    /// Whether an action has this id.
    #[inline]
    pub fn contains(&self, id: u32) -> bool {
        self.index_of(id).is_some()
    }

    /// The name of the action with this id.
    pub fn name(&self, id: u32) -> Option<&str> {
        Some(&self.labels[self.index_of(id)?].name)
    }
}

impl<'a> IntoIterator for &'a LabelMap {
    type Item = &'a Label;
    type IntoIter = std::slice::Iter<'a, Label>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Preserves the order of the labels.
impl TryFrom<Vec<Label>> for LabelMap {
    type Error = LabelMapError;

    fn try_from(labels: Vec<Label>) -> Result<Self, LabelMapError> {
        let map = Self::from_distinct(labels);
        match map.indices_by_id.array_windows().find(|[(id, _), (next_id, _)]| id == next_id) {
            Some(&[(id, _), _]) => Err(LabelMapError::DuplicateId(id)),
            None if map.is_empty() => Err(LabelMapError::Empty),
            None => Ok(map),
        }
    }
}

impl From<LabelMap> for Vec<Label> {
    fn from(map: LabelMap) -> Self {
        map.labels
    }
}
