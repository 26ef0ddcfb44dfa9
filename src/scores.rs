//! A classifier's result.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use sfmvit_core::LabelMap;

/// A score from 0 to 1 for each action, in the order of the model's labels.
#[derive(Clone, PartialEq)]
pub struct Scores {
    values: Vec<f32>,
    labels: Arc<LabelMap>,
}

impl Scores {
    pub(crate) fn new(values: Vec<f32>, labels: Arc<LabelMap>) -> Self {
        Self { values, labels }
    }

    /// The names and scores of the `count` highest-scored actions, in descending order.
    pub fn top(&self, count: usize) -> Vec<(&str, f32)> {
        let mut named: Vec<_> = self
            .labels
            .iter()
            .map(|label| label.name.as_str())
            .zip(self.values.iter().copied())
            .collect();
        named.sort_by(|a, b| b.1.total_cmp(&a.1));
        named.truncate(count);
        named
    }
}

impl Deref for Scores {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl fmt::Debug for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.top(usize::MAX)).finish()
    }
}
