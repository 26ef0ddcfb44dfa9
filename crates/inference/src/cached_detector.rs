//! Caching a person detector's results.

use std::sync::Arc;

use sfmvit_core::{BoundingBox, PersonDetection};
use sfmvit_models::Fingerprint;
use sfmvit_video::Frame;

use crate::Result;
use crate::person_detector::{PersonDetector, detect_people_checked};
use crate::value_cache::{ValueCache, compute_key};

/// A detector that runs once for each distinct frame. Its boxes are clipped to the frame.
pub struct CachedDetector {
    identity: String,
    detector: Arc<dyn PersonDetector>,
    cache: Arc<dyn ValueCache>,
}

impl CachedDetector {
    /// Entries are keyed by the pixels and by `identity`, which must differ whenever the results may,
    /// in any process that shares `cache`. For DETR and YOLO, use [`PersonDetector::describe_settings`].
    pub fn new(
        identity: String,
        detector: Arc<dyn PersonDetector>,
        cache: Arc<dyn ValueCache>,
    ) -> Self {
        Self { identity, detector, cache }
    }
}

impl PersonDetector for CachedDetector {
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        let fingerprint = Fingerprint::default().with_bytes(&self.identity);
        let detect_frame = |frame: &[Frame]| {
            let key = compute_key(&fingerprint, frame);
            if let Some(values) = self.cache.read_values(&key) {
                return Ok(decode_people(&values));
            }
            let values = encode_people(&detect_people_checked(&*self.detector, frame)?[0]);
            self.cache.write_values(&key, &values);
            Ok(decode_people(&values))
        };
        frames.chunks(1).map(detect_frame).collect()
    }

    fn describe_settings(&self) -> String {
        self.identity.clone()
    }
}

/// `[people, 5]`: the corners, then the score or -1.
fn encode_people(people: &[PersonDetection]) -> Vec<f32> {
    let encode_person = |person: &PersonDetection| {
        person.bounds.to_f32().into_iter().chain([person.score.unwrap_or(-1.0)])
    };
    people.iter().flat_map(encode_person).collect()
}

fn decode_people(values: &[f32]) -> Vec<PersonDetection> {
    let decode_person = |&[x1, y1, x2, y2, score]: &[f32; 5]| PersonDetection {
        bounds: BoundingBox::clipped([x1, y1, x2, y2]),
        score: (score >= 0.0).then_some(score),
    };
    values.as_chunks().0.iter().map(decode_person).collect()
}
