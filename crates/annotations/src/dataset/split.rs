//! One split of a detection dataset.

use std::collections::BTreeSet;

use crate::{Annotations, Exclusions};

/// The training, validation or test split of a [`Dataset`](crate::Dataset).
#[derive(Clone, Debug)]
pub struct Split {
    /// `train`, `val` or `test`.
    pub name: &'static str,
    /// All annotations, including those of excluded keyframes.
    pub annotations: Annotations,
    /// The excluded keyframes.
    pub exclusions: Exclusions,
}

impl Split {
    /// Collects the ids of the annotated videos, including background videos.
    pub fn collect_video_ids(&self) -> BTreeSet<&str> {
        let ids = self.annotations.keyframes().map(|keyframe| &keyframe.video);
        ids.chain(&self.annotations.background_videos).map(|id| &**id).collect()
    }
}
