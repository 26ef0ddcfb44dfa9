//! Keyframes that are excluded from evaluation.

use std::collections::BTreeSet;
use std::path::Path;

use crate::input::Input;
use crate::table::KeyframeRows;
use crate::{KeyframeId, Result, TimeUnit};

/// A set of excluded keyframes. The default excludes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exclusions(BTreeSet<KeyframeId>);

impl Exclusions {
    /// Reads `video, time` rows. The file does not specify its `unit`, so pass that of the
    /// corresponding [`Annotations`](crate::Annotations).
    pub fn read(path: impl AsRef<Path>, unit: TimeUnit) -> Result<Self> {
        let mut rows = KeyframeRows::open(Input::open(path.as_ref())?, unit)?;
        std::iter::from_fn(|| rows.next_keyframe().transpose()).collect()
    }

    /// Whether the keyframe is excluded.
    pub fn contains(&self, keyframe: &KeyframeId) -> bool {
        self.0.contains(keyframe)
    }

    /// The number of distinct excluded keyframes.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether nothing is excluded.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over the keyframes in sorted order.
    pub fn iter(&self) -> impl Iterator<Item = &KeyframeId> {
        self.0.iter()
    }
}

impl FromIterator<KeyframeId> for Exclusions {
    fn from_iter<I: IntoIterator<Item = KeyframeId>>(keyframes: I) -> Self {
        let mut set = BTreeSet::new();
        // Unlike `collect`, `extend` does not buffer the duplicates before inserting.
        set.extend(keyframes);
        Self(set)
    }
}
