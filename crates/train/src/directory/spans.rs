//! From a split's time spans to a detection task.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use sfmvit_annotations::{Annotation, SpanDataset, SpanSplit, SpanVideo};
use sfmvit_core::{BoundingBox, KeyframeId};
use sfmvit_video::{Indexed, Moment, Sampling};

use super::tubes::list_segment_centers;
use super::video_store::VideoStore;
use crate::error::{Error, Result};
use crate::event::EventCallback;
use crate::sample::LabeledBox;
use crate::settings::{DataSettings, Protocol};
use crate::task::{DetectionTask, GroundTruth, GroundTruthKind, KeyframeSample};

/// Opens the split's videos in `store`. Keyframes are about `interval` seconds apart. Each has one
/// box, the whole frame, with the actions of the spans that contain it.
pub(crate) fn create_span_task<'a>(
    dataset: &'a SpanDataset,
    split: &SpanSplit,
    sampling: &Sampling,
    interval: f64,
    settings: &DataSettings,
    store: &mut VideoStore,
    on_event: EventCallback,
) -> Result<DetectionTask<'a>> {
    let paths = split.videos.iter().map(|video| (&*video.id, video.path.as_deref())).collect();
    let video_indices = store.open_videos(
        paths,
        |path| Indexed::open_annotated(path, settings.fps),
        settings,
        on_event,
    )?;
    let (mut samples, mut rows, mut empty_keyframes) = (Vec::new(), Vec::new(), BTreeSet::new());
    for labeled_video in &split.videos {
        let Some(&video_index) = video_indices.get(&*labeled_video.id) else { continue };
        let (video, id) = (&store.videos[video_index], Arc::<str>::from(&*labeled_video.id));
        let keyframes = label_keyframes(labeled_video, video, interval)
            .map_err(|reason| Error::from_invalid_data(&dataset.root, reason))?;
        for (seconds, actions) in keyframes {
            let keyframe =
                KeyframeId::new(id.clone(), seconds).expect("the time is within a video");
            let actions = Vec::from_iter(actions);
            if actions.is_empty() {
                empty_keyframes.insert(keyframe.clone());
            }
            let labels = actions.iter().filter_map(|&index| dataset.labels.get(index));
            rows.extend(
                labels.map(|label| Annotation::new(keyframe.clone(), BoundingBox::FRAME, label.id)),
            );
            samples.push(KeyframeSample {
                keyframe,
                seconds,
                video_index,
                frame_numbers: video.numbers(Moment::Seconds(seconds), sampling)?,
                boxes: vec![LabeledBox { bounds: BoundingBox::FRAME, actions }],
            });
        }
    }
    if rows.is_empty() {
        let reason = format!("no readable video of the {} split has an action", split.name);
        return Err(Error::from_invalid_data(&dataset.root, reason));
    }
    let ground_truth = GroundTruth {
        name: dataset.root.display().to_string(),
        kind: GroundTruthKind::Spans,
        rows: rows.into(),
        empty_keyframes,
        ..GroundTruth::default()
    };
    Ok(DetectionTask {
        split_name: split.name,
        samples,
        ground_truth,
        labels: &dataset.labels,
        protocol: Protocol::Keyframes,
        capacity_range: None,
    })
}

/// Each keyframe's time and actions. A span that falls between keyframes counts for the nearest one,
/// whose clip includes it, so that the labels never decide where a model looks.
fn label_keyframes(
    labeled_video: &SpanVideo,
    video: &Indexed,
    interval: f64,
) -> Result<Vec<(f64, BTreeSet<usize>)>, String> {
    let (duration, frame_times) = (video.duration(), video.get_timing().frame_times);
    let centers = list_segment_centers(video.frame_count(), duration, interval);
    let mut keyframes =
        Vec::from_iter(centers.map(|index| (frame_times[index as usize], BTreeSet::new())));
    for span in &labeled_video.spans {
        let Range { start, end } = span.seconds;
        if start >= duration {
            return Err(format!(
                "{:?} lasts {duration:.2} s, but a span starts at {start} s",
                labeled_video.id
            ));
        }
        let [first, last] =
            [start, end].map(|limit| keyframes.partition_point(|(time, _)| *time < limit));
        let indices = if first < last {
            first..last
        } else {
            let is_previous_nearer = first == keyframes.len()
                || first > 0 && start - keyframes[first - 1].0 < keyframes[first].0 - end;
            let nearest = first - usize::from(is_previous_nearer);
            nearest..nearest + 1
        };
        for (_, actions) in &mut keyframes[indices] {
            actions.insert(span.action_index);
        }
    }
    Ok(keyframes)
}
