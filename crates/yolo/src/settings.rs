//! The detector's settings.

use crate::{Error, Result};

/// The input size and post-processing settings of a [`Yolo`](crate::Yolo) detector.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The score that a detection must exceed. Default: 0.25, as in Ultralytics' predictor.
    pub threshold: f32,
    /// The NMS threshold: a box is suppressed if its IoU with a higher-scored box exceeds this.
    /// Default: 0.7, as in Ultralytics' validator. A model with built-in NMS uses the value that it
    /// was exported with, and an end-to-end model has no NMS.
    pub iou: f32,
    /// The input's long side in pixels, for a model exported with a dynamic size. It is rounded up
    /// to a multiple of the model's stride. Default: the size at export, or else 640.
    pub size: Option<usize>,
    /// The index of the person class. Default: the class named `person` or a synonym; 0 if the
    /// model has one class or no class names.
    pub class: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { threshold: 0.25, iou: 0.7, size: None, class: None }
    }
}

impl Settings {
    /// The maximum input width and height in pixels.
    pub const MAX_SIZE: usize = 4096;

    pub(crate) fn validate(&self) -> Result<()> {
        let size = self.size.map(|size| size as f64);
        for (name, value, range, expected) in [
            ("the detector's threshold", Some(self.threshold.into()), 0.0..=1.0, "within 0..1"),
            ("the detector's iou", Some(self.iou.into()), 0.0..=1.0, "within 0..1"),
            ("the detector's size", size, 32.0..=Self::MAX_SIZE as f64, "within 32..4096"),
        ] {
            if let Some(value) = value.filter(|value| !range.contains(value)) {
                return Err(Error::InvalidSetting { name, value, expected });
            }
        }
        Ok(())
    }
}
