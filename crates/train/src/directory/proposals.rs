//! A person detector's boxes, on the keyframes of a split.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use sfmvit_annotations::{BoxFile, Dataset, Split, VideoBoxes};
use sfmvit_core::{BoundingBox, KeyframeId, Time};
use sfmvit_video::{Indexed, Moment, Sampling};

use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};

pub(super) struct KeyframeProposals {
    /// The keyframe's position in its video.
    pub moment: Moment,
    pub boxes: Vec<BoundingBox>,
}

/// Lists the dataset's videos that have boxes in `file` and no annotation in any split. Those boxes
/// are false positives. Videos of other splits, and missing ones, are counted and skipped.
pub(super) fn list_unannotated_videos<'a>(
    file: &'a BoxFile,
    dataset: &'a Dataset,
    split: &Split,
    on_event: EventCallback,
) -> Vec<(&'a str, Option<&'a Path>)> {
    fn iter_video_ids(split: &Split) -> impl Iterator<Item = &str> {
        let keyframes = split.annotations.rows.iter().map(|row| &row.keyframe);
        keyframes.chain(&split.annotations.empty_keyframes).map(|keyframe| &*keyframe.video)
    }
    let split_ids: HashSet<_> = iter_video_ids(split).collect();
    let all_ids: HashSet<_> = dataset.splits.iter().flat_map(iter_video_ids).collect();
    let other_videos = file
        .videos()
        .map(|(id, _)| (id, dataset.video_path(id)))
        .filter(|(id, _)| !split_ids.contains(id));
    let (unannotated, skipped): (Vec<_>, Vec<_>) =
        other_videos.partition(|(id, path)| path.is_some() && !all_ids.contains(id));
    if !skipped.is_empty() {
        on_event(Event::Message(&format!(
            "Videos in the box file that are not in the {} split, and are not scored: {}",
            split.name,
            skipped.len()
        )));
    }
    unannotated
}

/// Lists the keyframes that `file` has for the videos in `video_indices`, keyed by annotation time.
pub(super) fn list_proposals(
    file: &BoxFile,
    split: &Split,
    video_indices: &HashMap<&str, usize>,
    videos: &[Indexed],
    time_offset: f64,
) -> Result<BTreeMap<KeyframeId, KeyframeProposals>> {
    let annotations = &split.annotations;
    let mut annotated_times: HashMap<&str, Vec<Time>> = HashMap::new();
    for keyframe in
        annotations.rows.iter().map(|row| &row.keyframe).chain(&annotations.empty_keyframes)
    {
        annotated_times.entry(&keyframe.video).or_default().push(keyframe.time);
    }

    let mut proposals = BTreeMap::new();
    for (&id, &index) in video_indices {
        let mut insert_proposals = |time: Option<Time>, moment, boxes| {
            let keyframe = time.map(|time| KeyframeId { video: id.into(), time });
            proposals
                .extend(keyframe.map(|keyframe| (keyframe, KeyframeProposals { moment, boxes })));
        };
        match file.video(id) {
            None => {}
            Some(VideoBoxes::Timed(keyframes)) => {
                for keyframe in keyframes {
                    let moment = keyframe
                        .frame
                        .map_or(Moment::Seconds(keyframe.seconds - time_offset), Moment::Frame);
                    insert_proposals(
                        Time::from_seconds(keyframe.seconds),
                        moment,
                        keyframe.boxes.clone(),
                    );
                }
            }
            Some(VideoBoxes::Numbered(numbered)) => {
                let video = &videos[index];
                let keyframes = numbered.resolve(&video.get_timing());
                let keyframes = keyframes
                    .map_err(|cause| Error::from_invalid_data(id.as_ref(), cause.to_string()))?;
                let mut times = annotated_times.remove(id).unwrap_or_default();
                times.sort_unstable();
                times.dedup();
                // At 29.97 fps a frame's time never equals the annotation's.
                let times_by_frame: HashMap<_, _> = times
                    .iter()
                    .map(|&time| (find_frame_number(video, time.seconds() - time_offset), time))
                    .collect();
                for keyframe in keyframes {
                    let frame_time = Time::from_seconds(keyframe.seconds + time_offset);
                    let exact_time = frame_time.filter(|time| times.binary_search(time).is_ok());
                    let time =
                        exact_time.or(times_by_frame.get(&keyframe.frame).copied()).or(frame_time);
                    let moment =
                        keyframe.frame.map_or(Moment::Seconds(keyframe.seconds), Moment::Frame);
                    insert_proposals(time, moment, keyframe.boxes);
                }
            }
        }
    }
    Ok(proposals)
}

/// Returns the number of the frame that is displayed at `seconds`.
fn find_frame_number(video: &Indexed, seconds: f64) -> Option<u64> {
    video
        .numbers(Moment::Seconds(seconds), &Sampling { frame_count: 1, ..Sampling::default() })
        .ok()?
        .pop()
}
