//! Reading the tasks and tracks of CVAT's exports.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

use roxmltree::Node;

use super::attributes::AttributeDefinitions;
use super::xml::{find_child, find_text, get_text, iter_children, locate_error, parse_document};
use crate::exports::files::ExportFile;
use crate::exports::tracks::{
    Segment, Task, Track, TrackSet, enclose_rotated_box, is_person_label,
};
use crate::input::Input;
use crate::split_name::parse_split_name;
use crate::table::{parse_number, parse_u32};
use crate::video_catalog::VideoCatalog;
use crate::{FileLocation, ParseError, Result, limits};

/// Reads exports of tasks, jobs or projects.
pub fn read_cvat_tracks(files: &[ExportFile], catalog: &VideoCatalog) -> Result<TrackSet> {
    let mut track_set = TrackSet::default();
    for file in files {
        let text = Input::open(&file.path)?.into_string_with_limit(limits::MAX_EXPORT_BYTES)?;
        let document = parse_document(&file.path, &text)?;
        read_document(file, document.root_element(), catalog, &mut track_set)?;
    }
    Ok(track_set)
}

fn read_document<'a>(
    file: &ExportFile,
    root: Node<'a, 'a>,
    catalog: &VideoCatalog,
    track_set: &mut TrackSet,
) -> Result<()> {
    let path = &*file.path;
    let reject = |node, reason| locate_error(ParseError::InvalidFormat(reason), path, node);
    if let Some(image) = find_child(root, "image") {
        return Err(reject(image, "this is \"CVAT for images\"; export as \"CVAT for video\""));
    }
    let find_owner =
        |meta| ["project", "task", "job"].into_iter().find_map(|name| find_child(meta, name));
    let owner = find_child(root, "meta").and_then(find_owner).ok_or_else(|| {
        reject(root, "<meta> has no task, job or project; export as \"CVAT for video\"")
    })?;
    let task_nodes = match find_child(owner, "tasks") {
        Some(tasks) => iter_children(tasks, "task").collect(),
        None => vec![owner],
    };
    let is_only_task = task_nodes.len() == 1;

    let task_ids = task_nodes.iter().map(|&node| find_text(node, "id"));
    let task_indices: HashMap<_, usize> = task_ids.zip(0..).collect();
    let mut tracks_by_task = vec![Vec::new(); task_nodes.len()];
    for (number, track) in (1..).zip(iter_children(root, "track")) {
        let index =
            if is_only_task { Some(&0) } else { task_indices.get(&track.attribute("task_id")) };
        let index = index.ok_or_else(|| {
            reject(track, "the track's task_id is not in <meta>; export the project again")
        })?;
        tracks_by_task[*index].push((FileLocation::Entry(number), track));
    }

    let definitions = AttributeDefinitions::new(owner);
    let mut frame_offsets = HashMap::new();
    for (node, track_nodes) in task_nodes.into_iter().zip(tracks_by_task) {
        let to_error = |error| locate_error(error, path, node);
        // The export of a single task may have these fields beside the task.
        let meta = node.parent().filter(|_| is_only_task);
        let find_field = |name| find_child(node, name).or_else(|| find_child(meta?, name));
        let subset = find_text(node, "subset");
        let frames = FrameRange::parse(node, frame_offsets.entry(subset).or_default());
        let frames = frames.map_err(to_error)?;
        let size = parse_size(find_field("original_size")).map_err(to_error)?;
        let parser = TrackParser { path, definitions: &definitions, frames, size };
        let mut tracks = Vec::new();
        for (location, track) in track_nodes {
            tracks.push(Track { location, segments: parser.parse_track(track, track_set)? });
        }
        let names = [find_field("source").map(get_text), find_text(node, "name")];
        let names = names.into_iter().flatten().map(String::from).collect();
        let task = Task {
            path: path.to_owned(),
            split: file.split.or(subset.and_then(parse_split_name)).unwrap_or("train"),
            video: file.find_video_id(catalog, names, is_only_task).map_err(to_error)?.into(),
            frames: frames.to_frame_numbers(),
            fps: None,
            tracks,
        };
        track_set.add_task(task).map_err(to_error)?;
    }
    Ok(())
}

/// The 0-based frames of its video that a task covers.
#[derive(Clone, Copy)]
struct FrameRange {
    start: u64,
    /// The last frame, if the export states it.
    stop: Option<u64>,
    step: u64,
    /// The value that the export adds to the task's frame numbers.
    offset: u64,
}

impl FrameRange {
    /// A project's export numbers the frames of each subset's tasks consecutively, so this
    /// advances the subset's `next_offset`.
    fn parse<'a>(task: Node<'a, 'a>, next_offset: &mut u64) -> Result<Self, ParseError> {
        let parse_integer = |name, text: Option<&str>| {
            text.map(|text| parse_u32(name, text.trim()).map(u64::from)).transpose()
        };
        let parse_field = |name| parse_integer(name, find_text(task, name));
        let step = find_text(task, "frame_filter").and_then(|text| text.strip_prefix("step="));
        let step = parse_integer("frame step", step)?.unwrap_or(1).max(1);
        let start = parse_field("start_frame")?.unwrap_or(0);
        let end = parse_field("size")?.map(|size| start + step * size);
        let stop = parse_field("stop_frame")?.or(end.map(|end| end.saturating_sub(step)));
        let offset = *next_offset;
        *next_offset = offset.saturating_add(end.unwrap_or(0));
        Ok(Self { start, stop, step, offset })
    }

    /// Returns the half-open range of 1-based frame numbers.
    fn to_frame_numbers(self) -> Range<u64> {
        let end = self.stop.map_or(u64::MAX, |stop| stop.max(self.start).saturating_add(2));
        self.start + 1..end
    }
}

/// Parses the width and the height in `<original_size>`.
fn parse_size<'a>(node: Option<Node<'a, 'a>>) -> Result<[f64; 2], ParseError> {
    let parse_side = |name| parse_number(name, find_text(node?, name)?).ok();
    match ["width", "height"].map(parse_side) {
        [Some(width), Some(height)] if width >= 1.0 && height >= 1.0 => Ok([width, height]),
        _ => Err(ParseError::InvalidFormat(
            "the task has no frame size; add <original_size> with the video's <width> and <height>",
        )),
    }
}

struct TrackBox<'a> {
    node: Node<'a, 'a>,
    /// The 0-based frame of the video.
    frame: u64,
    corners: [f64; 4],
    is_outside: bool,
}

struct TrackParser<'a> {
    path: &'a Path,
    definitions: &'a AttributeDefinitions<'a>,
    frames: FrameRange,
    size: [f64; 2],
}

impl<'a> TrackParser<'a> {
    fn parse_track(&self, track: Node<'a, 'a>, track_set: &mut TrackSet) -> Result<Vec<Segment>> {
        let boxes = iter_children(track, "box")
            .map(|node| self.parse_box(node).map_err(|error| locate_error(error, self.path, node)));
        let mut boxes: Vec<_> = boxes.collect::<Result<_>>()?;
        boxes.sort_by_key(|track_box| track_box.frame);
        boxes.dedup_by_key(|track_box| track_box.frame);

        let has_action_attributes =
            boxes.iter().any(|track_box| self.iter_attributes(track_box.node).next().is_some());
        let label = track.attribute("label").unwrap_or_default().trim();
        // The current action of each attribute. A box without an attribute keeps its last value.
        let mut actions = BTreeMap::new();
        if !(has_action_attributes
            || boxes.is_empty()
            || label.is_empty()
            || is_person_label(label))
        {
            actions.insert(label, track_set.actions.intern_name(label));
        }
        // CVAT continues a track of keyframes to the task's end. A track with a box on every frame
        // is already interpolated, and ends at its last box.
        let has_gaps = boxes.array_windows().any(|[previous, next]| {
            !previous.is_outside && next.frame - previous.frame > self.frames.step
        });
        let stop = self.frames.stop.filter(|_| has_gaps).unwrap_or(0);

        let mut segments = Vec::new();
        for (index, current) in boxes.iter().enumerate() {
            for (name, value) in self.iter_attributes(current.node) {
                match self.definitions.to_action_name(name, value) {
                    Some(action) => actions.insert(name, track_set.actions.intern_name(&action)),
                    None => actions.remove(name),
                };
            }
            if current.is_outside {
                continue;
            }
            let (end_frame, end_corners) = match boxes.get(index + 1) {
                Some(next) => (next.frame, next.corners),
                None => (stop.max(current.frame) + 1, current.corners),
            };
            let segment = track_set.create_segment(
                current.frame + 1..end_frame + 1,
                [current.corners, end_corners],
                actions.values().copied().collect(),
            );
            segments.push(segment.map_err(|error| locate_error(error, self.path, current.node))?);
        }
        Ok(segments)
    }

    /// Iterates over the names and values of a box's action attributes.
    fn iter_attributes(&self, node: Node<'a, 'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
        iter_children(node, "attribute")
            .filter_map(|attribute| {
                Some((attribute.attribute("name")?.trim(), get_text(attribute)))
            })
            .filter(|(name, value)| {
                !name.is_empty() && self.definitions.is_action_attribute(name, value)
            })
    }

    fn parse_box(&self, node: Node<'a, 'a>) -> Result<TrackBox<'a>, ParseError> {
        let get_field = |name: &str| node.attribute(name).unwrap_or_default();
        let parse_field = |name| parse_number(name, get_field(name));
        let frame = u64::from(parse_u32("frame", get_field("frame"))?);
        let frame = frame.checked_sub(self.frames.offset).ok_or_else(|| {
            let reason = "precedes its task's frames in the project; export each task separately";
            ParseError::invalid_value("frame", get_field("frame"), reason)
        })?;
        let [x1, y1, x2, y2] = ["xtl", "ytl", "xbr", "ybr"].map(parse_field);
        let corners @ [x1, y1, x2, y2] = [x1?, y1?, x2?, y2?];
        let degrees = if node.has_attribute("rotation") { parse_field("rotation")? } else { 0.0 };
        let [x1, y1, x2, y2] =
            enclose_rotated_box(corners, degrees, [x1.midpoint(x2), y1.midpoint(y2)]);
        let [width, height] = self.size;
        let corners = [x1 / width, y1 / height, x2 / width, y2 / height];
        Ok(TrackBox { node, frame, corners, is_outside: get_field("outside") == "1" })
    }
}
