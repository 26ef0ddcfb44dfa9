//! Running a person detector on a dataset's frames.

use std::slice;
use std::sync::Arc;

use burn::prelude::*;
use sfmvit_core::BoundingBox;
use sfmvit_inference::{
    CachedDetector, DetrPersonDetector, PersonDetector, ValueCache, detect_people_checked,
};
use sfmvit_models::hub::{DETR_R50, Hub};
use sfmvit_ops::Precision;
use sfmvit_video::{Indexed, Scaling};

use crate::error::Result;
use crate::event::{Event, EventCallback};
use crate::prefetch::prefetch;
use crate::task::KeyframeSample;

/// The most full-size frames in one read.
const FRAMES_PER_READ: usize = 16;

/// `selected` or else DETR with its default settings, which is downloaded on first use.
pub(crate) fn open_detector(
    selected: Option<&Arc<dyn PersonDetector>>,
    device: &Device,
    precision: Precision,
    cache: Option<&Arc<dyn ValueCache>>,
    on_event: EventCallback,
) -> Result<Arc<dyn PersonDetector>> {
    if let Some(detector) = selected {
        return Ok(detector.clone());
    }
    let path = Hub::default()
        .fetch(DETR_R50, &mut |file, bytes| on_event(Event::Download(file, bytes)))?;
    let detector = Arc::new(DetrPersonDetector::open(path, device, precision)?);
    Ok(match cache {
        Some(cache) => {
            Arc::new(CachedDetector::new(detector.describe_settings(), detector, cache.clone()))
        }
        None => detector,
    })
}

/// The boxes on the keyframe of each of `samples`.
pub(crate) fn detect_on_keyframes(
    detector: &dyn PersonDetector,
    samples: &[KeyframeSample],
    videos: &[Indexed],
    on_event: EventCallback,
) -> Result<Vec<Vec<BoundingBox>>> {
    let read_frames = |samples: &[KeyframeSample]| {
        let video = &videos[samples[0].video_index];
        let (width, height) = video.size();
        let numbers =
            samples.iter().map(|sample| sample.frame_numbers[sample.frame_numbers.len() / 2]);
        video.read(&Vec::from_iter(numbers), Scaling::Stretch { width, height })
    };
    let by_video = samples.chunk_by(|a, b| a.video_index == b.video_index);
    prefetch(
        by_video.flat_map(|samples| samples.chunks(FRAMES_PER_READ)).map(read_frames),
        |batches| {
            let mut boxes = Vec::new();
            for frames in batches {
                for frame in frames? {
                    let people = detect_people_checked(detector, slice::from_ref(&frame))?.concat();
                    boxes.push(
                        people
                            .iter()
                            .map(|person| person.bounds)
                            .filter(BoundingBox::has_area)
                            .collect(),
                    );
                    on_event(Event::Progress(
                        "Detecting people",
                        boxes.len() as f64 / samples.len() as f64,
                    ));
                }
            }
            Ok(boxes)
        },
    )
}
