//! Reading detections from AVA csv and JSON Lines.

use std::collections::BTreeSet;
use std::path::Path;

use crate::input::Input;
use crate::table::BoxRows;
use crate::{
    ActionRecord, Detection, FileLocation, JsonLinesReader, KeyframeId, LabelMap, NameIndex,
    ParseError, Prediction, Result, TimeUnit,
};

/// An open file of detections, by format.
pub enum DetectionInput {
    /// AVA csv, whose actions have ids.
    Csv(DetectionReader),
    /// JSON Lines, whose actions have names.
    JsonLines(JsonLinesReader),
}

impl DetectionInput {
    /// Opens a file whose times are in `unit`, detecting its format from its content.
    pub fn open(path: impl AsRef<Path>, unit: TimeUnit) -> Result<Self> {
        let input = Input::open(path.as_ref())?;
        if input.is_pickle {
            let error = ParseError::InvalidFormat(
                "this is a pickle; detections must be JSON Lines, or a csv with an action and a \
                 score in each row",
            );
            return Err(error.at(&input.path, FileLocation::File));
        }
        Ok(if input.is_json_lines {
            Self::JsonLines(JsonLinesReader::new(input, unit))
        } else {
            Self::Csv(DetectionReader::new(Source::Csv(Box::new(BoxRows::open(input, unit)?))))
        })
    }

    /// Converts the input to a row iterator. Action names are resolved to ids with `labels`.
    pub fn into_rows(self, labels: &LabelMap) -> DetectionReader {
        match self {
            Self::Csv(reader) => reader,
            Self::JsonLines(reader) => {
                DetectionReader::new(Source::JsonLines(Box::new(JsonLinesRows {
                    reader,
                    name_index: NameIndex::new(labels),
                    labels: labels.clone(),
                    pending: Vec::new().into_iter(),
                    unknown_names: BTreeSet::new(),
                })))
            }
        }
    }
}

/// A streaming reader of detections, which retains only video ids and empty keyframes. Iteration
/// ends after the first error.
pub struct DetectionReader {
    source: Source,
    empty_keyframes: BTreeSet<KeyframeId>,
    is_finished: bool,
}

enum Source {
    Csv(Box<BoxRows>),
    JsonLines(Box<JsonLinesRows>),
}

struct JsonLinesRows {
    reader: JsonLinesReader,
    labels: LabelMap,
    name_index: NameIndex,
    /// The remaining detections of the current line.
    pending: std::vec::IntoIter<Detection>,
    unknown_names: BTreeSet<String>,
}

impl DetectionReader {
    /// Opens an AVA csv whose times are in `unit`. [`DetectionInput`] also reads JSON Lines.
    pub fn open(path: impl AsRef<Path>, unit: TimeUnit) -> Result<Self> {
        match DetectionInput::open(path, unit)? {
            DetectionInput::Csv(reader) => Ok(reader),
            DetectionInput::JsonLines(reader) => Err(reader.to_error(ParseError::InvalidFormat(
                "JSON Lines identify actions by name and need a label map; use \
                 DetectionInput::into_rows",
            ))),
        }
    }

    fn new(source: Source) -> Self {
        Self { source, empty_keyframes: BTreeSet::new(), is_finished: false }
    }

    /// The location of the most recently read row.
    pub fn location(&self) -> FileLocation {
        match &self.source {
            Source::Csv(rows) => rows.location(),
            Source::JsonLines(rows) => rows.reader.location(),
        }
    }

    /// The keyframes read so far that have no detections.
    pub fn empty_keyframes(&self) -> &BTreeSet<KeyframeId> {
        &self.empty_keyframes
    }

    /// For JSON Lines, the action names read so far that are not in the label map. Their rows have
    /// an id outside the map.
    pub fn unknown_names(&self) -> Option<&BTreeSet<String>> {
        if let Source::JsonLines(rows) = &self.source { Some(&rows.unknown_names) } else { None }
    }

    fn read_detection(&mut self) -> Result<Option<Detection>> {
        match &mut self.source {
            Source::Csv(rows) => read_csv_row(rows, &mut self.empty_keyframes),
            Source::JsonLines(rows) => rows.read_row(&mut self.empty_keyframes),
        }
    }
}

fn read_csv_row(
    rows: &mut BoxRows,
    empty_keyframes: &mut BTreeSet<KeyframeId>,
) -> Result<Option<Detection>> {
    while let Some(row) = rows.next_row()? {
        let Some(bounds) = row.bounds else {
            empty_keyframes.insert(row.keyframe);
            continue;
        };
        let to_format_error = |reason| rows.to_error(ParseError::InvalidFormat(reason));
        let action = row.action.ok_or_else(|| {
            to_format_error(
                "the row has no action; check that this file contains detections and not only \
                 boxes",
            )
        })?;
        let score = rows.parse_score()?.ok_or_else(|| {
            to_format_error(
                "the row has no score; detections have 8 columns, with the score last. Check that \
                 this is not the ground truth",
            )
        })?;
        let prediction = Prediction { bounds, action, score };
        return Ok(Some(Detection { keyframe: row.keyframe, prediction }));
    }
    Ok(None)
}

impl JsonLinesRows {
    fn read_row(
        &mut self,
        empty_keyframes: &mut BTreeSet<KeyframeId>,
    ) -> Result<Option<Detection>> {
        while self.pending.len() == 0
            && let Some((keyframe, people)) = self.reader.read_keyframe()?
        {
            let mut rows = Vec::new();
            for person in people {
                for ActionRecord { name, score } in person.actions {
                    let action = self.find_id(name)?;
                    let prediction = Prediction { bounds: person.bounds, action, score };
                    rows.push(Detection { keyframe: keyframe.clone(), prediction });
                }
            }
            if rows.is_empty() {
                empty_keyframes.insert(keyframe);
            }
            self.pending = rows.into_iter();
        }
        Ok(self.pending.next())
    }

    fn find_id(&mut self, name: String) -> Result<u32> {
        let label = match *self.name_index.find_indices(&name) {
            [] => None,
            [index] => self.labels.get(index),
            _ => {
                let reason = "matches several actions of the label map; give each its own name";
                return Err(self
                    .reader
                    .to_error(ParseError::invalid_value("action", &name, reason)));
            }
        };
        Ok(label.map(|label| label.id).unwrap_or_else(|| {
            self.unknown_names.insert(name);
            (0..=u32::MAX).rfind(|&id| !self.labels.contains(id)).unwrap_or(u32::MAX)
        }))
    }
}

impl Iterator for DetectionReader {
    type Item = Result<Detection>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let next = self.read_detection().transpose();
        self.is_finished = !matches!(next, Some(Ok(_)));
        next
    }
}
