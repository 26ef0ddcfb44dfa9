//! Proposal pickles, `{"video,0902": N × 5}`, and sample pickles, `[samples, actions]`.

use std::collections::BTreeSet;
use std::path::Path;

use super::machine::{self, Value};
use super::view::View;
use crate::corner_check::CornerCheck;
use crate::input::Input;
use crate::split_name::check_single_split;
use crate::table::parse_number;
use crate::{
    Annotation, Annotations, BoundingBox, FileLocation, KeyframeId, Label, ParseError, Result,
    TimeUnit, limits, video_id,
};

const UNKNOWN_SCHEMA: ParseError = ParseError::InvalidFormat(
    "the pickle is neither proposals ({\"video,0902\": boxes}) nor samples ([samples, actions])",
);

/// A box and its optional score.
type ScoredBox = (BoundingBox, Option<f64>);

/// Calls `visit` with the id, frame number and boxes of each keyframe of a proposal or sample
/// pickle. A proposal pickle's times are in `proposal_unit`. Returns whether the file is a proposal
/// pickle.
pub fn visit_keyframes(
    input: Input,
    proposal_unit: TimeUnit,
    mut visit: impl FnMut(KeyframeId, Option<u64>, &[ScoredBox]),
) -> Result<bool> {
    with_file(input, |file| {
        let view = &file.view;
        let mut corner_check = CornerCheck::default();
        let mut boxes = Vec::new();
        let is_proposal_pickle = view.is_dict(view.root());
        if is_proposal_pickle {
            file.visit_entries(
                file.attach_path(view.read_entries(view.root()))?,
                |_, &[key, rows]| {
                    let (keyframe, frame) = parse_proposal_key(view, key, proposal_unit)?;
                    boxes.clear();
                    for row in view.read_rows(rows)? {
                        let (bounds, score) = parse_scored_box(&row)?;
                        corner_check.add(bounds);
                        boxes.push((bounds, score));
                    }
                    visit(keyframe, frame, &boxes);
                    Ok(())
                },
            )?;
        } else {
            file.visit_entries(file.get_samples_and_actions()?.0, |_, &sample| {
                let (keyframe, frame) = parse_sample_keyframe(view, sample)?;
                boxes.clear();
                for &label in view.read_list(view.read_field(sample, "labels")?)? {
                    let (bounds, score) = parse_scored_box(
                        &view.read_numbers(view.read_field(label, "bounding_box")?)?,
                    )?;
                    corner_check.add(bounds);
                    boxes.push((bounds, score));
                }
                visit(keyframe, frame, &boxes);
                Ok(())
            })?;
        }
        file.attach_path(corner_check.validate())?;
        Ok(is_proposal_pickle)
    })
}

/// Reads the action list of a sample or tube pickle.
pub fn read_labels(input: Input) -> Result<Vec<Label>> {
    with_file(
        input,
        |file| if file.has_tubes() { file.parse_tube_labels() } else { file.parse_labels() },
    )
}

/// Reads a sample pickle, or the test videos of a tube pickle's split `split_number`.
pub fn read_ground_truth(input: Input, split_number: u8) -> Result<Annotations> {
    with_file(input, |file| {
        if file.has_tubes() {
            return file.parse_tube_split("test_videos", split_number);
        }
        check_single_split(file.path, split_number)?;
        let labels = file.parse_labels()?;
        let (mut rows, mut empty_keyframes) = (Vec::new(), BTreeSet::new());
        file.visit_entries(file.get_samples_and_actions()?.0, |location, &sample| {
            let row_count = rows.len();
            append_annotations(&file.view, sample, &labels, location, &mut rows)?;
            if rows.len() == row_count {
                empty_keyframes.insert(parse_sample_keyframe(&file.view, sample)?.0);
            }
            // A row takes at least one opcode, unless samples are repeated by reference.
            if rows.len() > file.byte_count {
                return Err(ParseError::LimitExceeded {
                    quantity: "the number of rows per byte of the pickle",
                    limit: 1,
                });
            }
            Ok(())
        })?;
        let is_placeholder = |row: &Annotation| row.action == labels[0].id && row.person == Some(0);
        if labels.len() > 1 && rows.len() > 1 && rows.iter().all(is_placeholder) {
            return file.attach_path(Err(ParseError::InvalidFormat(
                "every label and person is 0, so these are a detector's boxes and not ground truth",
            )));
        }
        let mut corner_check = CornerCheck::default();
        for row in &rows {
            corner_check.add(row.bounds);
        }
        file.attach_path(corner_check.validate())?;
        let is_at_25_fps = |row: &Annotation| {
            row.frame.is_some_and(|frame| frame / 25 == row.keyframe.time.seconds() as u64)
        };
        let unit =
            if rows.iter().all(is_at_25_fps) { TimeUnit::CHAOTIC_WORLD } else { TimeUnit::Seconds };
        Ok(Annotations { rows, empty_keyframes, ..Annotations::new(file.path, unit) })
    })
}

pub struct PickleFile<'a> {
    pub path: &'a Path,
    byte_count: usize,
    pub view: View<'a>,
}

pub fn with_file<T>(input: Input, read: impl FnOnce(&PickleFile) -> Result<T>) -> Result<T> {
    let path = input.path.clone();
    let bytes = input.into_bytes()?;
    let pickle = machine::load(&bytes)
        .map_err(|(offset, error)| error.at(&path, FileLocation::Byte(offset)))?;
    read(&PickleFile { path: &path, byte_count: bytes.len(), view: View::new(pickle, bytes.len()) })
}

impl PickleFile<'_> {
    pub fn attach_path<T>(&self, result: Result<T, ParseError>) -> Result<T> {
        result.map_err(|error| error.at(self.path, FileLocation::File))
    }

    /// Calls `visit` on each of `entries`, and attaches the entry number to its error.
    fn visit_entries<T>(
        &self,
        entries: &[T],
        mut visit: impl FnMut(FileLocation, &T) -> Result<(), ParseError>,
    ) -> Result<()> {
        (1..).map(FileLocation::Entry).zip(entries).try_for_each(|(location, entry)| {
            visit(location, entry).map_err(|error| error.at(self.path, location))
        })
    }

    fn get_samples_and_actions(&self) -> Result<(&[Value], &[Value])> {
        let view = &self.view;
        self.attach_path(match view.read_list(view.root()) {
            Ok(&[samples, actions]) => {
                view.read_list(samples).ok().zip(view.read_list(actions).ok()).ok_or(UNKNOWN_SCHEMA)
            }
            _ if view.is_dict(view.root()) => {
                Err(ParseError::InvalidFormat("a proposal pickle contains boxes but no actions"))
            }
            _ => Err(UNKNOWN_SCHEMA),
        })
    }

    /// Parses the actions in file order, which is the order that a sample's labels index.
    fn parse_labels(&self) -> Result<Vec<Label>> {
        let view = &self.view;
        let parse_label = |&action: &Value| {
            let id =
                convert_to_u32("action id", view.read_number(view.read_field(action, "id")?)?)?;
            Ok(Label { id, name: view.read_text(view.read_field(action, "name")?)?.to_owned() })
        };
        self.attach_path(self.get_samples_and_actions()?.1.iter().map(parse_label).collect())
    }
}

/// Parses a key of the form `"video,0902"` or `("video", 902)`.
fn parse_proposal_key(
    view: &View,
    key: Value,
    unit: TimeUnit,
) -> Result<(KeyframeId, Option<u64>), ParseError> {
    const UNKNOWN_KEY: ParseError = ParseError::InvalidFormat(
        "the key is neither a string such as \"video,0902\" nor a tuple of a video id and a time \
         such as (\"video\", 902)",
    );
    let parse_time = |text: &str| parse_number("time", text.trim());
    let (video, time) = match view.read_list(key) {
        Ok(&[video, time]) => {
            let time = view.read_number(time).or_else(|_| parse_time(view.read_text(time)?));
            view.read_text(video).ok().zip(time.ok()).ok_or(UNKNOWN_KEY)?
        }
        _ => {
            let key = view.read_text(key).map_err(|error| match error {
                ParseError::InvalidFormat(_) => UNKNOWN_KEY,
                other => other,
            })?;
            let (video, time) = key.rsplit_once(',').ok_or_else(|| {
                ParseError::invalid_value("key", key, "is not of the form \"video,0902\"")
            })?;
            (video, parse_time(time)?)
        }
    };
    let (time, frame) = unit.resolve(time)?;
    Ok((KeyframeId { video: video_id::validate(video)?.into(), time }, frame))
}

fn parse_scored_box(numbers: &[f64]) -> Result<ScoredBox, ParseError> {
    match *numbers {
        [x1, y1, x2, y2] => Ok((BoundingBox::new(x1, y1, x2, y2)?, None)),
        [_, _, _, _, score] if !score.is_finite() => {
            Err(ParseError::invalid_value("score", &score.to_string(), "is not a number"))
        }
        [x1, y1, x2, y2, score] => Ok((BoundingBox::new(x1, y1, x2, y2)?, Some(score))),
        _ => Err(ParseError::ColumnCount {
            found: numbers.len(),
            expected: "a box has x1, y1, x2, y2 and an optional score".into(),
        }),
    }
}

fn parse_sample_keyframe(
    view: &View,
    sample: Value,
) -> Result<(KeyframeId, Option<u64>), ParseError> {
    let video = video_id::validate(view.read_text(view.read_field(sample, "video")?)?)?.into();
    let (time, _) =
        TimeUnit::Seconds.resolve(view.read_number(view.read_field(sample, "time")?)?)?;
    Ok((KeyframeId { video, time }, read_optional_integer(view, sample, "mid_frame")?))
}

fn append_annotations(
    view: &View,
    sample: Value,
    labels: &[Label],
    location: FileLocation,
    rows: &mut Vec<Annotation>,
) -> Result<(), ParseError> {
    let (keyframe, frame) = parse_sample_keyframe(view, sample)?;
    // A clip near the start of a video may have a negative start frame, and then has no span.
    let start = read_optional_integer(view, sample, "start_frame").ok().flatten();
    let span = start
        .zip(read_optional_integer(view, sample, "n_frames")?)
        .map(|(start, length)| start..start + length);
    for &entry in view.read_list(view.read_field(sample, "labels")?)? {
        let (bounds, _) =
            parse_scored_box(&view.read_numbers(view.read_field(entry, "bounding_box")?)?)?;
        let person_ids = view
            .read_optional_field(entry, "person_id")?
            .map(|ids| view.read_numbers(ids))
            .transpose()?;
        let person = person_ids
            .and_then(|ids| convert_to_u32("person id", *ids.first()?).ok())
            .map(u64::from);
        for index in view.read_numbers(view.read_field(entry, "label")?)? {
            let label = labels.get(convert_to_u32("label", index)? as usize).ok_or_else(|| {
                ParseError::invalid_value(
                    "label",
                    &index.to_string(),
                    "is out of range for the pickle's actions; labels are 0-based indices",
                )
            })?;
            let annotation = Annotation::new(keyframe.clone(), bounds, label.id);
            rows.push(Annotation { frame, person, span: span.clone(), location, ..annotation });
        }
    }
    Ok(())
}

fn read_optional_integer(
    view: &View,
    dict: Value,
    key: &'static str,
) -> Result<Option<u64>, ParseError> {
    let Some(value) = view.read_optional_field(dict, key)? else {
        return Ok(None);
    };
    Ok(Some(convert_to_u32(key, view.read_number(value)?)?.into()))
}

pub fn convert_to_u32(field: &'static str, value: f64) -> Result<u32, ParseError> {
    if value.fract() == 0.0 && (0.0..=limits::MAX_TIME).contains(&value) {
        Ok(value as u32)
    } else {
        Err(ParseError::invalid_value(field, &value.to_string(), "is not a non-negative integer"))
    }
}
