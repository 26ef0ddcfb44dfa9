//! The tube pickles of JHMDB, UCF101-24 and MultiSports.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::formats::{PickleFile, convert_to_u32, with_file};
use super::machine::Value;
use super::view::View;
use crate::input::Input;
use crate::{
    Annotation, Annotations, BoundingBox, FileLocation, KeyframeId, Label, LabelMap, ParseError,
    Result, TimeUnit, limits, video_id,
};

/// Reads the label map, and the training and test annotations of the 1-based `split_number`.
pub fn read_tube_dataset(input: Input, split_number: u8) -> Result<(LabelMap, [Annotations; 2])> {
    with_file(input, |file| {
        let labels = LabelMap::new(file.parse_tube_labels()?).map_err(ParseError::from);
        let read_split = |key| file.parse_tube_split(key, split_number);
        Ok((file.attach_path(labels)?, [read_split("train_videos")?, read_split("test_videos")?]))
    })
}

impl PickleFile<'_> {
    pub(super) fn has_tubes(&self) -> bool {
        matches!(self.view.read_optional_field(self.view.root(), "gttubes"), Ok(Some(_)))
    }

    pub(super) fn parse_tube_labels(&self) -> Result<Vec<Label>> {
        let parse_label = |(id, &name)| Ok(Label { id, name: self.view.read_text(name)?.into() });
        let names = self.read_root_list("labels");
        self.attach_path(names.and_then(|names| (1..).zip(names).map(parse_label).collect()))
    }

    /// Parses the tubes of the videos that the list `key` has for `split_number`.
    pub(super) fn parse_tube_split(&self, key: &str, split_number: u8) -> Result<Annotations> {
        let ids = self.attach_path(self.list_split_videos(key, split_number))?;
        let label_count = self.attach_path(self.read_root_list("labels"))?.len();
        let tubes_by_video = self.attach_path(self.index_by_video("gttubes"))?;
        let resolutions = self.attach_path(self.index_by_video("resolution"))?;
        let mut annotations = Annotations::with_tubes(self.path, TimeUnit::NOMINAL_FRAMES);
        for video in ids {
            let initial_row_count = annotations.rows.len();
            if let Some(&(location, tubes)) = tubes_by_video.get(&video) {
                let resolution = resolutions.get(&video).map(|&(_, resolution)| resolution);
                let result = parse_resolution(&self.view, &video, resolution).and_then(|size| {
                    let parser = TubeParser { video: video.clone(), size, label_count, location };
                    parser.append_rows(&self.view, tubes, &mut annotations.rows)
                });
                result.map_err(|error| error.at(self.path, location))?;
            }
            if annotations.rows.len() == initial_row_count {
                annotations.background_videos.insert(video);
            }
        }
        if annotations.rows.is_empty() {
            let reason = "lists no video with a tube; choose another split";
            return self.attach_path(Err(ParseError::invalid_value("key", key, reason)));
        }
        Ok(annotations)
    }

    fn read_root_list(&self, key: &str) -> Result<&[Value], ParseError> {
        self.view.read_list(self.view.read_field(self.view.root(), key)?)
    }

    fn list_split_videos(
        &self,
        key: &str,
        split_number: u8,
    ) -> Result<BTreeSet<Arc<str>>, ParseError> {
        let lists = self.read_root_list(key)?;
        let list = usize::from(split_number).checked_sub(1).and_then(|index| lists.get(index));
        let list = list.ok_or(ParseError::MissingSplit { split_number, count: lists.len() })?;
        self.view.read_list(*list)?.iter().map(|&id| self.parse_video_id(id)).collect()
    }

    /// Indexes the dict `key`, whose keys are video ids.
    fn index_by_video(
        &self,
        key: &str,
    ) -> Result<HashMap<Arc<str>, (FileLocation, Value)>, ParseError> {
        let entries = self.view.read_entries(self.view.read_field(self.view.root(), key)?)?;
        let entries = (1..).map(FileLocation::Entry).zip(entries);
        entries
            .map(|(location, &[id, value])| Ok((self.parse_video_id(id)?, (location, value))))
            .collect()
    }

    fn parse_video_id(&self, id: Value) -> Result<Arc<str>, ParseError> {
        Ok(video_id::validate(self.view.read_text(id)?)?.into())
    }
}

/// Returns the width and the height, which the pickle stores in the opposite order.
fn parse_resolution(
    view: &View,
    video: &str,
    resolution: Option<Value>,
) -> Result<[f64; 2], ParseError> {
    match resolution.map(|value| view.read_numbers(value)).transpose()?.as_deref() {
        Some(&[height, width]) if height >= 1.0 && width >= 1.0 => Ok([width, height]),
        _ => Err(ParseError::invalid_value(
            "video",
            video,
            "has no valid resolution; add its (height, width) to the key \"resolution\"",
        )),
    }
}

/// Converts one video's tubes to rows.
struct TubeParser {
    video: Arc<str>,
    /// The width and the height in pixels.
    size: [f64; 2],
    label_count: usize,
    location: FileLocation,
}

impl TubeParser {
    fn append_rows(
        &self,
        view: &View,
        tubes_by_class: Value,
        rows: &mut Vec<Annotation>,
    ) -> Result<(), ParseError> {
        let mut person = 0;
        for &[class, tubes] in view.read_entries(tubes_by_class)? {
            let class = convert_to_u32("class", view.read_number(class)?)?;
            if class as usize >= self.label_count {
                let reason = "is out of range for the pickle's labels; classes are 0-based indices";
                return Err(ParseError::invalid_value("class", &class.to_string(), reason));
            }
            for &tube in view.read_list(tubes)? {
                let tube = view.read_rows(tube)?;
                if rows.len() + tube.len() > limits::MAX_TUBE_ROWS {
                    return Err(ParseError::TOO_MANY_TUBE_ROWS);
                }
                for numbers in tube {
                    rows.push(self.parse_row(&numbers, class + 1, person)?);
                }
                person += 1;
            }
        }
        Ok(())
    }

    fn parse_row(
        &self,
        numbers: &[f64],
        action: u32,
        person: u64,
    ) -> Result<Annotation, ParseError> {
        let &[frame, x1, y1, x2, y2] = numbers else {
            let expected = "a tube has frame, x1, y1, x2, y2".into();
            return Err(ParseError::ColumnCount { found: numbers.len(), expected });
        };
        if frame == 0.0 {
            return Err(ParseError::InvalidFormat("a tube has frame 0; number its frames from 1"));
        }
        let (time, frame) = TimeUnit::NOMINAL_FRAMES.resolve(frame)?;
        let [width, height] = self.size;
        let bounds = BoundingBox::new(x1 / width, y1 / height, x2 / width, y2 / height);
        let bounds = bounds.map_err(|_| {
            let reason = "has a box far outside the frame; its resolution must be (height, width)";
            ParseError::invalid_value("video", &self.video, reason)
        })?;
        let row = Annotation::new(KeyframeId { video: self.video.clone(), time }, bounds, action);
        Ok(Annotation { frame, person: Some(person), location: self.location, ..row })
    }
}
