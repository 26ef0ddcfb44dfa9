//! The parts that the published AVA detectors with a linear RoI head share.

use sfmvit_core::LabelMap;
use sfmvit_video::{Sampling, Scaling};
use sfmvit_weights::LazyTensor;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::model::create_numbered_labels;

/// The number of AVA's actions. [`LabelMap::ava`] has the 60 that its benchmark evaluates.
const ACTION_COUNT: usize = 80;

/// The sampling of uncropped clips from AVA's videos.
pub(crate) fn create_sampling(frame_count: usize, stride: usize) -> Sampling {
    let scaling = Scaling::ShortSide { size: 256, max_long_side: None };
    Sampling { frame_count, stride, fps: 30.0, scaling }
}

/// A final linear layer with one row for each action, in the order of their ids.
pub(crate) struct Classifier {
    pub key: &'static str,
    /// The number of rows before that of action 1.
    pub background_row_count: usize,
    /// Whether the actions share a softmax, in which case none can be dropped.
    pub has_softmax: bool,
}

impl Classifier {
    fn count_rows(&self, checkpoint: &Checkpoint) -> Result<usize> {
        checkpoint.get_axis_size(&format!("{}.weight", self.key), 0)
    }

    /// AVA's evaluated actions, or numbered labels if the model was trained on another list.
    pub fn infer_labels(&self, checkpoint: &Checkpoint) -> Result<LabelMap> {
        let action_count = self.count_rows(checkpoint)?.saturating_sub(self.background_row_count);
        Ok(if action_count == ACTION_COUNT && !self.has_softmax {
            LabelMap::ava()
        } else {
            create_numbered_labels(action_count)
        })
    }

    /// The rows of `parameter`, the weight or the bias, for the labels.
    pub fn translate_tensor(
        &self,
        checkpoint: &mut Checkpoint,
        parameter: &str,
        shape: &[usize],
    ) -> Result<LazyTensor> {
        let labels = self.infer_labels(checkpoint)?;
        let rows: Vec<usize> =
            labels.iter().map(|label| label.id as usize - 1 + self.background_row_count).collect();
        let full_shape = [&[self.count_rows(checkpoint)?], &shape[1..]].concat();
        let row_length: usize = shape[1..].iter().product();
        let tensor = checkpoint.take_tensor(&format!("{}.{parameter}", self.key), &full_shape)?;
        Ok(tensor.map(shape, move |values| {
            rows.iter().flat_map(|row| &values[row * row_length..][..row_length]).copied().collect()
        }))
    }
}
