//! From a video to people's boxes alone.

use std::path::Path;

use sfmvit_core::{Actor, Keyframe, PersonDetection};
use sfmvit_models::Fingerprint;
use sfmvit_video::{ClipOptions, Clips, Keyframes, Sampling, Video};

use crate::Result;
use crate::journal::{self, Journal};
use crate::person_source::detect_in_batches;
use crate::{FrameDetections, PersonDetector};

/// The people on the keyframe at 0 s, and then on one each `interval` seconds.
pub fn detect_people(
    detector: &dyn PersonDetector,
    video: Video,
    interval: f64,
) -> Result<impl Iterator<Item = Result<FrameDetections>>> {
    detect_people_after(detector, video, interval, 0)
}

fn detect_people_after(
    detector: &dyn PersonDetector,
    video: Video,
    interval: f64,
    skip: usize,
) -> Result<impl Iterator<Item = Result<FrameDetections>>> {
    let keyframes_only = Sampling { frame_count: 0, ..Sampling::default() };
    let options = ClipOptions { full_keyframes: true, skip };
    let clips = Clips::with_options(video, keyframes_only, Keyframes::Every(interval), options)?;
    Ok(detect_in_batches(detector, clips, 1).map(|clip| Ok(clip?.1)))
}

/// A digest of all that determines the results of [`detect_people`].
pub fn compute_people_fingerprint(
    detector: &dyn PersonDetector,
    video: &Video,
    interval: f64,
) -> String {
    let fingerprint = Fingerprint::default().with_value((detector.describe_settings(), interval));
    journal::add_video(fingerprint, video).finish()
}

/// As [`detect_people`], with a `journal` as in
/// [`ActionDetector::detect_resumably`](crate::ActionDetector::detect_resumably).
pub fn detect_people_resumably(
    detector: &dyn PersonDetector,
    video: Video,
    interval: f64,
    journal: &Path,
) -> impl Iterator<Item = Result<FrameDetections>> {
    let journal =
        Journal::open(journal, &compute_people_fingerprint(detector, &video, interval), None);
    let keyframes = journal::replay_and_resume(journal, move |history| {
        let remaining = detect_people_after(detector, video, interval, history.len())?;
        Ok(remaining.map(|detections| detections.map(to_keyframe)))
    });
    keyframes.map(|keyframe| Ok(journal::to_detections(&keyframe?)))
}

/// The journal's form: untracked actors with no actions.
fn to_keyframe(FrameDetections { time, people }: FrameDetections) -> Keyframe {
    let to_actor =
        |PersonDetection { bounds, score }| Actor { id: 0, bounds, score, actions: Vec::new() };
    Keyframe { time, actors: people.into_iter().map(to_actor).collect() }
}
