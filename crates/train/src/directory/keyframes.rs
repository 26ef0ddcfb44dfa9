//! From a split's box annotations to a detection task.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use sfmvit_annotations::{Annotation, BoxFile, Dataset, Exclusions, Split};
use sfmvit_core::{BoundingBox, KeyframeId, LabelMap};
use sfmvit_video::{Indexed, Moment, Sampling, Video};

use super::proposals::{KeyframeProposals, list_proposals, list_unannotated_videos};
use super::tubes::{create_tube_task, open_tube_videos};
use super::video_store::VideoStore;
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::sample::LabeledBox;
use crate::settings::{DataSettings, Protocol};
use crate::task::{DetectionTask, GroundTruth, KeyframeSample};

/// Where a task's boxes come from.
#[derive(Clone, Copy)]
pub(crate) enum BoxSource<'a> {
    /// The annotations. Tubes get a keyframe about every second.
    GroundTruth,
    File(&'a BoxFile),
    /// A person detector that runs later. Until then the samples have the ground-truth boxes, and
    /// keyframes with no action have none. Tubes get a keyframe about every `interval` seconds.
    Detector {
        interval: f64,
    },
}

/// Opens the split's videos in `store`.
pub(crate) fn create_detection_task<'a>(
    dataset: &'a Dataset,
    split: &'a Split,
    source: BoxSource,
    sampling: &Sampling,
    settings: &DataSettings,
    store: &mut VideoStore,
    on_event: EventCallback,
) -> Result<DetectionTask<'a>> {
    let interval = match source {
        BoxSource::GroundTruth if split.annotations.has_tubes => 1.0,
        BoxSource::Detector { interval } if split.annotations.has_tubes => interval,
        _ => {
            return create_keyframe_task(
                dataset, split, source, sampling, settings, store, on_event,
            );
        }
    };
    let videos = open_tube_videos(dataset, split, settings, store, on_event)?;
    let mut task = create_tube_task(dataset, split, &videos, &store.videos, sampling, interval)?;
    if let BoxSource::GroundTruth = source {
        task.samples.retain(|sample| !sample.boxes.is_empty());
    }
    Ok(task)
}

/// A task with the keyframes that the annotations or the box file list.
fn create_keyframe_task<'a>(
    dataset: &'a Dataset,
    split: &'a Split,
    source: BoxSource,
    sampling: &Sampling,
    settings: &DataSettings,
    store: &mut VideoStore,
    on_event: EventCallback,
) -> Result<DetectionTask<'a>> {
    let proposal_file = if let BoxSource::File(file) = source { Some(file) } else { None };
    let (annotations, path) = (&split.annotations, &split.annotations.path);
    let is_published = settings.protocol == Protocol::Published;
    let exclusions = if is_published { Exclusions::default() } else { split.exclusions.clone() };
    let is_unavailable = |id: &str| {
        id == Dataset::UNPUBLISHED_VIDEO
            && split.name == "train"
            && (is_published || dataset.video_path(id).is_none())
    };
    // The authors' reader treats the file's first row as a header.
    let mut rows = Vec::from_iter(annotations.rows.iter().skip(is_published.into()));
    rows.retain(|row| !exclusions.contains(&row.keyframe) && !is_unavailable(&row.keyframe.video));

    let empty_keyframes =
        annotations.empty_keyframes.iter().filter(|_| !matches!(source, BoxSource::GroundTruth));
    let mut paths = BTreeMap::new();
    for keyframe in rows.iter().map(|row| &row.keyframe).chain(empty_keyframes.clone()) {
        paths.insert(&*keyframe.video, dataset.video_path(&keyframe.video));
    }
    if let Some(file) = proposal_file.filter(|_| !is_published) {
        paths.extend(list_unannotated_videos(file, dataset, split, on_event));
    }
    let needs_fps = annotations.needs_frame_rate() || proposal_file.is_some();
    let fps = settings.fps.or((!needs_fps).then_some(Video::DEFAULT_FPS));
    let video_indices =
        store.open_videos(paths, |path| Indexed::open_annotated(path, fps), settings, on_event)?;
    let videos = &store.videos;
    let proposals = proposal_file
        .map(|file| list_proposals(file, split, &video_indices, videos, settings.time_offset))
        .transpose()?;

    // The published protocol has a sample for each row, and the default one for each keyframe.
    let mut groups: BTreeMap<(&KeyframeId, usize), Vec<&Annotation>> = BTreeMap::new();
    for (index, &row) in rows.iter().enumerate() {
        groups.entry((&row.keyframe, if is_published { index } else { 0 })).or_default().push(row);
    }
    let mut samples = Vec::new();
    for (&(keyframe, _), rows) in &groups {
        let Some(&video_index) = video_indices.get(&*keyframe.video) else { continue };
        let frame_numbers =
            get_frame_numbers(path, rows[0], &videos[video_index], sampling, settings)?;
        let boxes = match &proposals {
            Some(proposals) => {
                to_unlabeled_boxes(proposals.get(keyframe).map_or(&[], |found| &found.boxes))
            }
            None => group_by_person(rows, &dataset.labels),
        };
        if !boxes.is_empty() {
            let (keyframe, seconds) = (keyframe.clone(), keyframe.time.seconds());
            samples.push(KeyframeSample { keyframe, seconds, video_index, frame_numbers, boxes });
        }
    }
    if samples.is_empty() {
        let reason = match proposals {
            Some(_) => "the box file has none of its keyframes; are its times frame numbers?",
            None => "no keyframe with a box remains",
        };
        return Err(Error::from_invalid_data(path, reason));
    }
    // The published protocol has no sample for an unannotated keyframe.
    for (keyframe, KeyframeProposals { moment, boxes }) in
        proposals.into_iter().flatten().filter(|_| !is_published)
    {
        if boxes.is_empty()
            || groups.contains_key(&(&keyframe, 0))
            || exclusions.contains(&keyframe)
        {
            continue;
        }
        let video_index = video_indices[&*keyframe.video];
        let frame_numbers = videos[video_index].numbers(moment, sampling)?;
        let (boxes, seconds) = (to_unlabeled_boxes(&boxes), keyframe.time.seconds());
        samples.push(KeyframeSample { keyframe, seconds, video_index, frame_numbers, boxes });
    }
    let is_detected = matches!(source, BoxSource::Detector { .. }) && !is_published;
    for keyframe in empty_keyframes.filter(|id| is_detected && !exclusions.contains(id)) {
        let Some(&video_index) = video_indices.get(&*keyframe.video) else { continue };
        let (keyframe, seconds) = (keyframe.clone(), keyframe.time.seconds());
        let moment = Moment::Seconds(seconds - settings.time_offset);
        let (frame_numbers, boxes) = (videos[video_index].numbers(moment, sampling)?, Vec::new());
        samples.push(KeyframeSample { keyframe, seconds, video_index, frame_numbers, boxes });
    }
    samples.sort_by(|a, b| a.keyframe.cmp(&b.keyframe));
    check_actions(path, &rows, &dataset.labels, on_event)?;

    let ground_truth = GroundTruth {
        rows: annotations.rows.as_slice().into(),
        empty_keyframes: annotations.empty_keyframes.clone(),
        exclusions,
        omitted_videos: &store.other_shard_names | &store.skipped_names,
        ..GroundTruth::from_split(dataset, split)
    };
    Ok(DetectionTask {
        split_name: split.name,
        samples,
        ground_truth,
        labels: &dataset.labels,
        protocol: settings.protocol,
        capacity_range: None,
    })
}

/// Reports the rows whose action is not in `labels`. It is an error if that is every row.
fn check_actions(
    path: &Path,
    rows: &[&Annotation],
    labels: &LabelMap,
    on_event: EventCallback,
) -> Result<()> {
    let unknown_count = rows.iter().filter(|row| !labels.contains(row.action)).count();
    if unknown_count == rows.len() {
        return Err(Error::from_invalid_data(path, "none of its actions is in the label map"));
    }
    if unknown_count > 0 {
        on_event(Event::Message(&format!(
            "{}: rows skipped for an action outside the label map: {unknown_count}",
            path.display()
        )));
    }
    Ok(())
}

fn to_unlabeled_boxes(boxes: &[BoundingBox]) -> Vec<LabeledBox> {
    boxes.iter().copied().map(LabeledBox::without_actions).collect()
}

/// Merges the rows that have the same box. Boxes without area are dropped.
pub(super) fn group_by_person(rows: &[&Annotation], labels: &LabelMap) -> Vec<LabeledBox> {
    let mut boxes: Vec<LabeledBox> = Vec::new();
    for row in rows.iter().filter(|row| row.bounds.has_area()) {
        let action = labels.index_of(row.action);
        match boxes.iter_mut().find(|person| person.bounds == row.bounds) {
            Some(person) => person.actions.extend(action),
            None => boxes.push(LabeledBox { bounds: row.bounds, actions: Vec::from_iter(action) }),
        }
    }
    boxes
}

/// Returns the clip of `row`, which is in the file `path`.
fn get_frame_numbers(
    path: &Path,
    row: &Annotation,
    video: &Indexed,
    sampling: &Sampling,
    settings: &DataSettings,
) -> Result<Vec<u64>> {
    if settings.protocol == Protocol::Published {
        return get_published_frame_numbers(row, video.frame_count(), sampling).map_err(|reason| {
            Error::InvalidAnnotation { path: path.into(), location: row.location, reason }
        });
    }
    let seconds = row.keyframe.time.seconds();
    let moment = row.frame.map_or(Moment::Seconds(seconds - settings.time_offset), Moment::Frame);
    video.numbers(moment, sampling).map_err(|_| Error::KeyframeOutOfRange {
        path: path.into(),
        location: row.location,
        video: row.keyframe.video.to_string(),
        duration: video.duration(),
        seconds,
        needs_ava_offset: seconds >= 900.0 && settings.time_offset == 0.0,
    })
}

fn get_published_frame_numbers(
    row: &Annotation,
    frame_count: u64,
    sampling: &Sampling,
) -> Result<Vec<u64>, String> {
    let span = row.span.clone().ok_or(
        "the published protocol needs each action's frame range, which only Chaotic World's files have",
    )?;
    let numbers = select_central_frames(span, sampling);
    match numbers.iter().max() {
        Some(&last) if numbers[0] > frame_count => Err(format!(
            "the action extends to frame {last}, but {:?} has {frame_count}",
            row.keyframe.video
        )),
        // Some published spans end a frame or two after their video.
        _ => Ok(numbers.into_iter().map(|number| number.clamp(1, frame_count)).collect()),
    }
}

/// Selects the clip at the centre of `span`, whose frames repeat cyclically if they are too few.
fn select_central_frames(span: Range<u64>, sampling: &Sampling) -> Vec<u64> {
    let span_length = span.end.saturating_sub(span.start).max(1);
    let clip_length = (sampling.frame_count * sampling.stride) as u64;
    let first = span_length.saturating_sub(clip_length) / 2;
    let offsets = (0..clip_length).step_by(sampling.stride);
    offsets.map(|offset| span.start + (first + offset) % span_length).collect()
}

#[test]
fn select_central_frames_centers_long_spans_and_cycles_short_ones() {
    let sampling = Sampling { frame_count: 4, stride: 2, ..Sampling::default() };
    assert_eq!(select_central_frames(100..121, &sampling), [106, 108, 110, 112]);
    assert_eq!(select_central_frames(100..105, &sampling), [100, 102, 104, 101]);
    assert_eq!(select_central_frames(100..100, &sampling), [100; 4]);
}
