//! Ground-truth files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::input::Input;
use crate::split_name::check_single_split;
use crate::table::BoxRows;
use crate::{Annotation, FileLocation, KeyframeId, ParseError, Result, TimeUnit, pickle};

/// A ground-truth file: AVA csv, Chaotic World csv, a sample pickle or a tube pickle.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotations {
    /// The path of the file, or the dataset directory if the rows come from several exports.
    pub path: PathBuf,
    /// The time unit of this file and of the corresponding exclusions and proposals.
    pub unit: TimeUnit,
    /// The rows, in the file's order. There is at least one.
    pub rows: Vec<Annotation>,
    /// The keyframes annotated as having no action, such as AVA-Kinetics' `video,time` rows.
    pub empty_keyframes: BTreeSet<KeyframeId>,
    /// The first row with a fractional person id, which suggests that the file contains detections.
    pub first_score_location: Option<FileLocation>,
    /// Whether every frame of each action instance is annotated. [`Annotation::person`] then
    /// identifies a track within its video, and contiguous frames of one video, person and action
    /// are one tube.
    pub has_tubes: bool,
    /// The labelled videos that have no action at all.
    pub background_videos: BTreeSet<Arc<str>>,
    /// The labelled frames of each video, as sorted, disjoint ranges of [`Annotation::frame`]. An
    /// end of `u64::MAX` is the video's end. A video with no entry is labelled whole.
    pub annotated_frames: BTreeMap<Arc<str>, Vec<Range<u64>>>,
    /// The seconds between the keyframe times of consecutive frames, or 0 without tubes.
    pub frame_step: f64,
}

impl Annotations {
    /// Reads a file, detecting its format from its content. A tube pickle gives the test videos of
    /// its split 1.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_split(path, 1)
    }

    /// Like [`read`](Self::read), for the 1-based `split_number` of a tube pickle. It must be 1
    /// for other formats.
    pub fn read_split(path: impl AsRef<Path>, split_number: u8) -> Result<Self> {
        let path = path.as_ref();
        let input = Input::open(path)?;
        let mut annotations = Self::new(path, TimeUnit::Seconds);
        if input.is_pickle {
            annotations = pickle::read_ground_truth(input, split_number)?;
        } else if input.is_json_lines {
            let error = ParseError::InvalidFormat(
                "this is JSON Lines, a format for detections; ground truth must be a csv or a \
                 sample pickle",
            );
            return Err(error.at(path, FileLocation::File));
        } else {
            check_single_split(path, split_number)?;
            annotations.read_csv(input)?;
        }
        if annotations.rows.is_empty() {
            return Err(ParseError::InvalidFormat("the file has no annotations")
                .at(path, FileLocation::File));
        }
        for row in &annotations.rows {
            annotations.empty_keyframes.remove(&row.keyframe);
        }
        Ok(annotations)
    }

    /// Iterates over the annotated keyframes, including empty ones. A keyframe occurs once per row.
    pub fn keyframes(&self) -> impl Iterator<Item = &KeyframeId> {
        self.rows.iter().map(|row| &row.keyframe).chain(&self.empty_keyframes)
    }

    /// Maps each action id in use to the location of its first row.
    pub fn collect_action_ids(&self) -> BTreeMap<u32, FileLocation> {
        let mut locations = BTreeMap::new();
        for row in &self.rows {
            locations.entry(row.action).or_insert(row.location);
        }
        locations
    }

    /// Whether any row needs its video's frame rate to convert its time to a frame index.
    pub fn needs_frame_rate(&self) -> bool {
        self.rows.iter().any(|row| row.frame.is_none() && row.keyframe.time.seconds() > 0.0)
    }

    pub(crate) fn new(path: &Path, unit: TimeUnit) -> Self {
        Self {
            path: path.to_owned(),
            unit,
            rows: Vec::new(),
            empty_keyframes: BTreeSet::new(),
            first_score_location: None,
            has_tubes: false,
            background_videos: BTreeSet::new(),
            annotated_frames: BTreeMap::new(),
            frame_step: 0.0,
        }
    }

    /// `frame_step` is set only if `unit` is frames.
    pub(crate) fn with_tubes(path: &Path, unit: TimeUnit) -> Self {
        let frame_step = if let TimeUnit::Frames { fps } = unit { 1.0 / fps } else { 0.0 };
        Self { has_tubes: true, frame_step, ..Self::new(path, unit) }
    }

    fn read_csv(&mut self, input: Input) -> Result<()> {
        let mut rows = BoxRows::open(input, self.unit)?;
        while let Some(row) = rows.next_row()? {
            let Some(bounds) = row.bounds else {
                self.empty_keyframes.insert(row.keyframe);
                continue;
            };
            let location = rows.location();
            let action = row.action.ok_or_else(|| {
                rows.to_error(ParseError::InvalidFormat(
                    "the row has no action; check that this is ground truth and not a box file",
                ))
            })?;
            let person_id = rows.parse_person_id();
            if person_id.is_some_and(|id| id.fract() != 0.0) {
                self.first_score_location.get_or_insert(location);
            }
            let person = person_id.filter(|id| id.fract() == 0.0 && *id >= 0.0).map(|id| id as u64);
            let annotation = Annotation::new(row.keyframe, bounds, action);
            self.rows.push(Annotation {
                frame: row.frame,
                person,
                span: row.span,
                location,
                ..annotation
            });
        }
        self.unit = rows.unit();
        Ok(())
    }
}
