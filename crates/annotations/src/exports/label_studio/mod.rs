//! Label Studio's video rectangles and timeline labels.

mod schema;

use std::collections::HashMap;

use super::files::ExportFile;
use super::tracks::{
    ALL_FRAMES, Segment, Task, Track, TrackSet, enclose_rotated_box, is_person_label,
};
use crate::spans::SpanCollector;
use crate::video_catalog::VideoCatalog;
use crate::{FileLocation, ParseError, Result};
use schema::{RectangleKeyframe, Region, RegionValue, read_tasks};

/// The rate at which Label Studio counts frames unless the project sets `frameRate`.
const DEFAULT_FPS: f64 = 24.0;
/// The export lacks the frame size, which the extent of a rotated box depends on.
const ASSUMED_ASPECT_RATIO: f64 = 16.0 / 9.0;

/// A task that has an annotation.
struct AnnotatedTask<'a> {
    file: &'a ExportFile,
    location: FileLocation,
    split: &'static str,
    video: String,
    fps: f64,
    regions: &'a [Region],
}

/// Reads video rectangles. `stated_fps` applies where an export does not imply a frame rate.
pub fn read_rectangle_tracks(
    files: &[ExportFile],
    catalog: &VideoCatalog,
    stated_fps: Option<f64>,
) -> Result<TrackSet> {
    let mut track_set = TrackSet::default();
    visit_tasks(files, catalog, stated_fps, |task| {
        // A region's labels and choices may be separate results with the region's id.
        let mut names_by_id: HashMap<_, Vec<_>> = HashMap::new();
        let (rectangles, others): (Vec<_>, Vec<_>) =
            task.regions.iter().partition(|region| !region.value.sequence.is_empty());
        for Region { id, value } in others.into_iter().filter(|region| region.id.is_some()) {
            names_by_id.entry(id).or_default().extend(value.labels.iter().chain(&value.choices));
        }
        let mut tracks = Vec::new();
        for Region { id, value } in rectangles {
            let names = value.labels.iter().chain(&value.choices);
            let names = names.chain(names_by_id.remove(id).unwrap_or_default());
            let names = names.filter(|name| !name.trim().is_empty() && !is_person_label(name));
            let actions = Vec::from_iter(names.map(|name| track_set.actions.intern_name(name)));
            let segments = create_segments(value, &actions, &mut track_set)?;
            tracks.push(Track { location: task.location, segments });
        }
        track_set.add_task(Task {
            path: task.file.path.clone(),
            split: task.split,
            video: task.video.into(),
            frames: ALL_FRAMES,
            fps: Some(task.fps),
            tracks,
        })
    })?;
    Ok(track_set)
}

/// Reads timeline labels. `stated_fps` applies where an export does not imply a frame rate.
pub fn read_timelines(
    files: &[ExportFile],
    catalog: &VideoCatalog,
    stated_fps: Option<f64>,
    collector: &mut SpanCollector,
) -> Result<()> {
    visit_tasks(files, catalog, stated_fps, |task| {
        let mut spans = Vec::new();
        for Region { value, .. } in task.regions {
            let span_count = value.ranges.len().saturating_mul(value.timeline_labels.len());
            collector.reserve_spans(span_count)?;
            for range in &value.ranges {
                let (first, last) = (range.start.min(range.end), range.start.max(range.end).max(1));
                let seconds = f64::from(first.max(1) - 1) / task.fps..f64::from(last) / task.fps;
                spans.extend(value.timeline_labels.iter().map(|name| (seconds.clone(), &**name)));
            }
        }
        collector.add_video(task.split, &task.video, task.location, spans)
    })
}

/// Calls `visit` on each annotated task, and attaches the task's location to its error.
fn visit_tasks(
    files: &[ExportFile],
    catalog: &VideoCatalog,
    stated_fps: Option<f64>,
    mut visit: impl FnMut(AnnotatedTask) -> Result<(), ParseError>,
) -> Result<()> {
    for file in files {
        let tasks = read_tasks(&file.path)?;
        for (location, task) in (1..).map(FileLocation::Entry).zip(&tasks) {
            let Some(regions) = task.find_regions() else { continue };
            let derived_fps = regions.iter().find_map(|region| derive_fps(&region.value));
            let fps = derived_fps.or(stated_fps).unwrap_or(DEFAULT_FPS);
            let split = file.split.unwrap_or("train");
            file.find_video_id(catalog, task.list_video_names(), tasks.len() == 1)
                .and_then(|video| {
                    visit(AnnotatedTask { file, location, split, video, fps, regions })
                })
                .map_err(|error| error.at(&file.path, location))?;
        }
    }
    Ok(())
}

/// Derives the project's frame rate from the frame count and the duration, or from a keyframe.
fn derive_fps(value: &RegionValue) -> Option<f64> {
    let divide = |frame_count: Option<f64>, seconds: Option<f64>| {
        Some(frame_count? / seconds?).filter(|fps| fps.is_normal() && *fps > 0.0)
    };
    let last = value.sequence.last();
    let keyframe_fps = last.and_then(|last| divide(Some(last.frame.into()), last.time));
    let Some(count_fps) = divide(value.frame_count, value.duration) else { return keyframe_fps };
    // The frame count is rounded, so a keyframe's rate is more exact if it is within one frame.
    let duration = value.duration?;
    Some(keyframe_fps.filter(|fps| (fps - count_fps).abs() * duration <= 1.0).unwrap_or(count_fps))
}

fn create_segments(
    value: &RegionValue,
    actions: &[usize],
    track_set: &mut TrackSet,
) -> Result<Vec<Segment>, ParseError> {
    let get_frame = |keyframe: &RectangleKeyframe| u64::from(keyframe.frame.max(1));
    let mut keyframes = Vec::from_iter(&value.sequence);
    keyframes.sort_by_key(|keyframe| get_frame(keyframe));
    keyframes.dedup_by_key(|keyframe| get_frame(keyframe));
    let last_frame = u64::from(value.frame_count.unwrap_or(0.0) as u32);
    let mut segments = Vec::new();
    for (index, keyframe) in keyframes.iter().enumerate() {
        let (frame, corners) = (get_frame(keyframe), compute_corners(keyframe));
        let (end_frame, end_corners) = match keyframes.get(index + 1) {
            _ if keyframe.enabled == Some(false) => (frame + 1, corners),
            Some(next) => (get_frame(next), compute_corners(next)),
            None => (last_frame.max(frame) + 1, corners),
        };
        let corners = [corners, end_corners];
        segments.push(track_set.create_segment(frame..end_frame, corners, actions.into())?);
    }
    Ok(segments)
}

/// Returns the enclosing box as fractions of the frame size. Boxes rotate about `x`, `y`.
fn compute_corners(keyframe: &RectangleKeyframe) -> [f64; 4] {
    let &RectangleKeyframe { x, y, width, height, rotation, .. } = keyframe;
    let degrees = rotation.unwrap_or(0.0);
    let scale = if degrees == 0.0 { 1.0 } else { ASSUMED_ASPECT_RATIO };
    let corners = [x * scale, y, (x + width) * scale, y + height];
    let [x1, y1, x2, y2] = enclose_rotated_box(corners, degrees, [x * scale, y]);
    [x1 / scale, y1, x2 / scale, y2].map(|percent| percent / 100.0)
}
