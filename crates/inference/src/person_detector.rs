//! The interface of person detectors.

use std::fmt;
use std::sync::Arc;

use sfmvit_annotations::BoxFile;
use sfmvit_core::{BoundingBox, PersonDetection};
use sfmvit_video::Frame;

use crate::{Error, Result};

/// Detects people in frames: [`DetrPersonDetector`](crate::DetrPersonDetector), a function from a [`Frame`] to boxes,
/// or a type of your own.
pub trait PersonDetector: Send + Sync {
    /// The people in each of `frames`, which come from one video, in order and at full size.
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>>;

    /// Text that differs whenever the results may, such as a digest of the weights and the
    /// thresholds. A journal is resumed only under the same text. The default is the type's name.
    fn describe_settings(&self) -> String {
        std::any::type_name::<Self>().into()
    }
}

impl fmt::Debug for dyn PersonDetector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PersonDetector").field(&self.describe_settings()).finish()
    }
}

/// Runs `detector`, and checks that it returns one list for each of `frames`.
pub fn detect_people_checked(
    detector: &(impl PersonDetector + ?Sized),
    frames: &[Frame],
) -> Result<Vec<Vec<PersonDetection>>> {
    let people = detector.detect_people(frames)?;
    if people.len() != frames.len() {
        let cause = format!("it returned {} lists for {} frames", people.len(), frames.len());
        return Err(Error::Detector(cause.into()));
    }
    Ok(people)
}

impl<F: Fn(&Frame) -> Vec<BoundingBox> + Send + Sync> PersonDetector for F {
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        Ok(frames
            .iter()
            .map(|frame| self(frame).into_iter().map(PersonDetection::from).collect())
            .collect())
    }
}

impl PersonDetector for Box<dyn PersonDetector> {
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        (**self).detect_people(frames)
    }

    fn describe_settings(&self) -> String {
        (**self).describe_settings()
    }
}

#[cfg(feature = "yolo")]
impl PersonDetector for sfmvit_yolo::Yolo {
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        let to_detection = |(bounds, score)| PersonDetection { bounds, score: Some(score) };
        frames
            .iter()
            .map(|frame| match self.find(frame) {
                Ok(boxes) => Ok(boxes.into_iter().map(to_detection).collect()),
                Err(cause) => Err(Error::Detector(cause.into())),
            })
            .collect()
    }

    fn describe_settings(&self) -> String {
        let fingerprint = sfmvit_models::Fingerprint::default().with_file_version(self.path());
        fingerprint.with_value(self.settings()).finish()
    }
}

/// Where keyframes and boxes come from. Any [`PersonDetector`] and a [`BoxFile`] convert into it.
pub enum PersonSource {
    /// Keyframes fall at a fixed interval, and this detects the people on them.
    Detector(Arc<dyn PersonDetector>),
    /// The file lists both.
    Boxes(BoxFile),
}

impl<T: PersonDetector + 'static> From<T> for PersonSource {
    fn from(detector: T) -> Self {
        Self::Detector(Arc::new(detector))
    }
}

impl From<BoxFile> for PersonSource {
    fn from(file: BoxFile) -> Self {
        Self::Boxes(file)
    }
}
