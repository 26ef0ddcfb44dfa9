//! Tracks of keyframed boxes, and their interpolation to one row per frame and action.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::action_names::{ActionNames, normalize_name};
use crate::split_name::SPLITS;
use crate::{
    Annotation, Annotations, BoundingBox, Exclusions, FileLocation, KeyframeId, LabelMap,
    ParseError, Result, Split, TimeUnit, limits,
};

/// Track labels that name the actor rather than an action.
const PERSON_LABELS: [&str; 8] =
    ["person", "persons", "people", "pedestrian", "pedestrians", "ped", "human", "actor"];

/// The [`Task::frames`] of a task that covers its whole video.
pub const ALL_FRAMES: Range<u64> = 1..u64::MAX;

pub fn is_person_label(label: &str) -> bool {
    PERSON_LABELS.contains(&normalize_name(label).as_str())
}

/// The frames of a track from one keyframe up to the next.
pub struct Segment {
    /// 1-based frame numbers.
    pub frames: Range<u64>,
    /// The corners at `frames.start` and at `frames.end`, as fractions of the frame size.
    pub corners: [[f64; 4]; 2],
    /// Indices into [`TrackSet::actions`].
    pub actions: Vec<usize>,
}

pub struct Track {
    pub location: FileLocation,
    pub segments: Vec<Segment>,
}

/// The tracks of one task of a labelling tool.
pub struct Task {
    pub path: PathBuf,
    pub split: &'static str,
    pub video: Arc<str>,
    /// The 1-based numbers of the frames that the task covers.
    pub frames: Range<u64>,
    /// The rate at which frames are counted, or `None` if they are the video's own frames.
    pub fps: Option<f64>,
    pub tracks: Vec<Track>,
}

/// The tasks of a dataset.
#[derive(Default)]
pub struct TrackSet {
    pub actions: ActionNames,
    tasks: Vec<Task>,
    task_keys: HashSet<(&'static str, Arc<str>, u64)>,
    row_count: u64,
}

impl TrackSet {
    /// Creates a segment, and counts its rows against [`limits::MAX_TUBE_ROWS`] before any is
    /// allocated.
    pub fn create_segment(
        &mut self,
        frames: Range<u64>,
        corners: [[f64; 4]; 2],
        mut actions: Vec<usize>,
    ) -> Result<Segment, ParseError> {
        reserve_rows(&mut self.row_count, &frames, actions.len())?;
        actions.sort_unstable();
        actions.dedup();
        Ok(Segment { frames, corners, actions })
    }

    pub fn add_task(&mut self, task: Task) -> Result<(), ParseError> {
        if !self.task_keys.insert((task.split, task.video.clone(), task.frames.start)) {
            let reason = "is annotated by an earlier task or export too; keep one of them";
            return Err(ParseError::invalid_value("video", &task.video, reason));
        }
        self.tasks.push(task);
        Ok(())
    }

    /// Interpolates the tracks of the dataset in `root`. Also returns the warnings.
    pub fn into_splits(self, root: &Path) -> Result<(LabelMap, Vec<Split>, Vec<String>)> {
        let (labels, label_indices) = self.actions.resolve_labels(root)?;
        let to_id = |index: &Option<usize>| Some(labels.get((*index)?)?.id);
        let action_ids = Vec::from_iter(label_indices.iter().map(to_id));
        let (mut splits, mut row_count) = (Vec::new(), 0);
        for (name, _) in SPLITS {
            let tasks = Vec::from_iter(self.tasks.iter().filter(|task| task.split == name));
            if !tasks.is_empty() {
                let annotations = interpolate_tasks(root, &tasks, &action_ids, &mut row_count)?;
                splits.push(Split { name, annotations, exclusions: Exclusions::default() });
            }
        }
        Ok((labels, splits, self.actions.list_warnings(&label_indices)))
    }
}

/// Adds one row per frame and action to `row_count`, up to [`limits::MAX_TUBE_ROWS`].
fn reserve_rows(
    row_count: &mut u64,
    frames: &Range<u64>,
    action_count: usize,
) -> Result<(), ParseError> {
    let frame_count = frames.end.saturating_sub(frames.start);
    *row_count = row_count.saturating_add(frame_count.saturating_mul(action_count as u64));
    if *row_count > limits::MAX_TUBE_ROWS as u64 {
        return Err(ParseError::TOO_MANY_TUBE_ROWS);
    }
    Ok(())
}

/// `tasks` is not empty, and `action_ids` has the label id of each selected action.
fn interpolate_tasks(
    root: &Path,
    tasks: &[&Task],
    action_ids: &[Option<u32>],
    row_count: &mut u64,
) -> Result<Annotations> {
    let is_one_file = tasks.iter().all(|task| task.path == tasks[0].path);
    let path = if is_one_file { &tasks[0].path } else { root };
    // At the highest rate, every segment has at least one sample.
    let rates = tasks.iter().filter(|task| !task.tracks.is_empty()).filter_map(|task| task.fps);
    let fps = rates.reduce(f64::max);
    let mut annotations = match fps {
        Some(fps) => Annotations {
            frame_step: 1.0 / fps,
            ..Annotations::with_tubes(path, TimeUnit::Seconds)
        },
        None => Annotations::with_tubes(path, TimeUnit::NOMINAL_FRAMES),
    };
    let (mut track_counts, mut has_rows_by_video) = (HashMap::new(), BTreeMap::new());
    for task in tasks {
        let initial_row_count = annotations.rows.len();
        let track_count = track_counts.entry(&task.video).or_insert(0);
        for track in &task.tracks {
            append_rows(
                task,
                track,
                *track_count,
                action_ids,
                fps,
                row_count,
                &mut annotations.rows,
            )
            .map_err(|error| error.at(&task.path, track.location))?;
            *track_count += 1;
        }
        let has_rows = has_rows_by_video.entry(task.video.clone()).or_insert(false);
        *has_rows |= annotations.rows.len() > initial_row_count;
    }
    has_rows_by_video.retain(|_, has_rows| !*has_rows);
    annotations.background_videos = has_rows_by_video.into_keys().collect();
    annotations.annotated_frames = collect_annotated_frames(tasks);
    if annotations.rows.is_empty() {
        let reason = "has no box with an action; label one, or remove the split";
        let error = ParseError::invalid_value("split", tasks[0].split, reason);
        return Err(error.at(path, FileLocation::File));
    }
    Ok(annotations)
}

/// Merges the frame ranges of each video's tasks, and omits videos that have [`ALL_FRAMES`].
fn collect_annotated_frames(tasks: &[&Task]) -> BTreeMap<Arc<str>, Vec<Range<u64>>> {
    let mut tasks = tasks.to_vec();
    tasks.sort_by_key(|task| task.frames.start);
    let mut ranges_by_video: BTreeMap<_, Vec<Range<u64>>> = BTreeMap::new();
    for Task { video, frames, .. } in tasks {
        let ranges = ranges_by_video.entry(video.clone()).or_default();
        match ranges.last_mut() {
            Some(last) if frames.start <= last.end => last.end = last.end.max(frames.end),
            _ => ranges.push(frames.clone()),
        }
    }
    ranges_by_video.retain(|_, ranges| ranges.first() != Some(&ALL_FRAMES));
    ranges_by_video
}

/// Samples `track` at `split_fps`, or at the video's own frames if that is `None`.
fn append_rows(
    task: &Task,
    track: &Track,
    person: u64,
    action_ids: &[Option<u32>],
    split_fps: Option<f64>,
    row_count: &mut u64,
    rows: &mut Vec<Annotation>,
) -> Result<(), ParseError> {
    let samples_per_frame = split_fps.zip(task.fps).map_or(1.0, |(split, task)| split / task);
    let to_sample_index = |number: u64| ((number - 1) as f64 * samples_per_frame).round() as u64;
    for Segment { frames, corners: [start, end], actions } in &track.segments {
        let ids = Vec::from_iter(actions.iter().filter_map(|&index| action_ids[index]));
        if ids.is_empty() {
            continue;
        }
        let sample_indices = to_sample_index(frames.start)..to_sample_index(frames.end);
        reserve_rows(row_count, &sample_indices, ids.len())?;
        for sample_index in sample_indices {
            let offset = sample_index as f64 / samples_per_frame - (frames.start - 1) as f64;
            let weight = offset.max(0.0) / (frames.end - frames.start) as f64;
            let interpolate = |index: usize| start[index] + weight * (end[index] - start[index]);
            let corners = std::array::from_fn(|index| interpolate(index).clamp(0.0, 1.0));
            let bounds = BoundingBox::try_from(corners)?;
            if !bounds.has_area() {
                continue;
            }
            let (time, frame) = match split_fps {
                Some(fps) => TimeUnit::Seconds.resolve(sample_index as f64 / fps)?,
                None => TimeUnit::NOMINAL_FRAMES.resolve(sample_index as f64 + 1.0)?,
            };
            rows.extend(ids.iter().map(|&id| Annotation {
                frame,
                person: Some(person),
                location: track.location,
                ..Annotation::new(KeyframeId { video: task.video.clone(), time }, bounds, id)
            }));
        }
    }
    Ok(())
}

/// Returns the corners of the upright box that encloses the box `corners` after a clockwise
/// rotation by `degrees` about `pivot`.
pub fn enclose_rotated_box(corners: [f64; 4], degrees: f64, pivot: [f64; 2]) -> [f64; 4] {
    let [x1, y1, x2, y2] = corners;
    if degrees == 0.0 {
        return [x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)];
    }
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let points = [[x1, y1], [x2, y1], [x1, y2], [x2, y2]].map(|[x, y]| {
        let (x, y) = (x - pivot[0], y - pivot[1]);
        [pivot[0] + x * cosine - y * sine, pivot[1] + x * sine + y * cosine]
    });
    let empty = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY];
    points
        .iter()
        .fold(empty, |[x1, y1, x2, y2], &[x, y]| [x1.min(x), y1.min(y), x2.max(x), y2.max(y)])
}
