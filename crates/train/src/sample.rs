//! A training sample in memory.

use sfmvit_core::BoundingBox;
use sfmvit_models::ModelConfig;
use sfmvit_video::Frame;

use crate::error::SampleError;

/// One clip and its ground truth.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Exactly the model's `sampling.frame_count` frames, `sampling.stride / sampling.fps` seconds
    /// apart. They can have any one size; the trainer resizes them.
    pub frames: Vec<Frame>,
    /// What the model should predict.
    pub target: Target,
}

/// The ground truth of a [`Sample`]. Classes and actions are 0-based indices into the class names.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// For a classifier: the class of the whole clip.
    Class(usize),
    /// For a detector: the people on the keyframe, which is `frames[frames.len() / 2]`. A sample
    /// with no box is skipped.
    Boxes(Vec<LabeledBox>),
}

/// One person on a keyframe.
#[derive(Clone, Debug, PartialEq)]
pub struct LabeledBox {
    /// The person's box, as fractions of the frame.
    pub bounds: BoundingBox,
    /// The indices of the person's actions. Every other action is a negative.
    pub actions: Vec<usize>,
}

impl Sample {
    /// Checks that a model with `config` can train on this sample.
    pub(crate) fn validate(&self, config: &ModelConfig) -> Result<(), SampleError> {
        let (expected, found) = (config.sampling.frame_count, self.frames.len());
        if found != expected {
            return Err(SampleError::FrameCount { expected, found });
        }
        for (frame_index, frame) in self.frames.iter().enumerate() {
            let (expected, found) = (self.frames[0].size(), frame.size());
            if found != expected {
                return Err(SampleError::FrameSize { frame_index, expected, found });
            }
        }
        if self.target.is_detection() != config.head.is_detection() {
            return Err(SampleError::TaskMismatch { expected: config.head.get_task_name() });
        }
        let (rows, class_count) = (self.target.list_class_rows(), config.labels.len());
        if let Some(&class) = rows.into_iter().flatten().find(|&&class| class >= class_count) {
            return Err(SampleError::ClassOutOfRange { class, class_count });
        }
        match self.target.boxes().iter().position(|person| !person.bounds.has_area()) {
            Some(box_index) => Err(SampleError::EmptyBox { box_index }),
            None => Ok(()),
        }
    }
}

impl Target {
    /// The boxes. A class has none.
    pub fn boxes(&self) -> &[LabeledBox] {
        match self {
            Self::Class(_) => &[],
            Self::Boxes(boxes) => boxes,
        }
    }

    pub(crate) fn is_detection(&self) -> bool {
        matches!(self, Self::Boxes(_))
    }

    /// Whether it adds no term to the loss.
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Boxes(boxes) if boxes.is_empty())
    }

    /// The positive classes of each row of logits: one row for a clip, or one for each box.
    pub(crate) fn list_class_rows(&self) -> Vec<&[usize]> {
        match self {
            Self::Class(class) => vec![std::slice::from_ref(class)],
            Self::Boxes(boxes) => boxes.iter().map(|person| person.actions.as_slice()).collect(),
        }
    }
}

impl LabeledBox {
    /// A person detector's box.
    pub(crate) fn without_actions(bounds: BoundingBox) -> Self {
        Self { bounds, actions: Vec::new() }
    }
}
