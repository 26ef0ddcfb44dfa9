//! JSON Lines detections: one keyframe per line, with actions identified by name.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::{
    BoundingBox, Error, FileLocation, KeyframeId, ParseError, Result, TimeUnit, limits, video_id,
};

/// The content of one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyframeRecord {
    /// The video's id.
    pub video: String,
    /// The keyframe's timestamp.
    pub time: f64,
    /// The detected people; possibly none.
    pub people: Vec<PersonRecord>,
}

/// One person of a [`KeyframeRecord`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PersonRecord {
    /// The track id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// The bounding box.
    #[serde(rename = "box")]
    pub bounds: BoundingBox,
    /// The person detector's confidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The scored actions; possibly none.
    pub actions: Vec<ActionRecord>,
}

/// One action of a [`PersonRecord`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    /// The action's name.
    pub name: String,
    /// The action's score.
    pub score: f64,
}

/// Reads JSON Lines one keyframe at a time.
pub struct JsonLinesReader {
    path: PathBuf,
    reader: BufReader<Box<dyn Read + Send>>,
    unit: TimeUnit,
    line_number: u64,
}

impl JsonLinesReader {
    pub(crate) fn new(input: Input, unit: TimeUnit) -> Self {
        let path = input.path.clone();
        Self { path, reader: BufReader::new(input.into_text_reader()), unit, line_number: 0 }
    }

    /// Reads the next keyframe and its people. Returns `None` at the end of the file.
    pub fn read_keyframe(&mut self) -> Result<Option<(KeyframeId, Vec<PersonRecord>)>> {
        loop {
            self.line_number += 1;
            let mut bytes = Vec::new();
            let mut limited = (&mut self.reader).take(limits::MAX_JSON_LINE_BYTES as u64 + 1);
            limited
                .read_until(b'\n', &mut bytes)
                .map_err(|cause| Error::read(&self.path, cause))?;
            if bytes.is_empty() {
                return Ok(None);
            }
            if let Some(parsed) = self.parse_line(&bytes).map_err(|error| self.to_error(error))? {
                return Ok(Some(parsed));
            }
        }
    }

    pub(crate) fn location(&self) -> FileLocation {
        if self.line_number == 0 {
            FileLocation::File
        } else {
            FileLocation::Line(self.line_number)
        }
    }

    pub(crate) fn to_error(&self, error: ParseError) -> Error {
        error.at(&self.path, self.location())
    }

    /// Returns `None` for a blank line.
    fn parse_line(
        &self,
        bytes: &[u8],
    ) -> Result<Option<(KeyframeId, Vec<PersonRecord>)>, ParseError> {
        if bytes.len() > limits::MAX_JSON_LINE_BYTES {
            let quantity = "the line's length in bytes";
            return Err(ParseError::LimitExceeded { quantity, limit: limits::MAX_JSON_LINE_BYTES });
        }
        let line = video_id::trim(str::from_utf8(bytes).map_err(|_| ParseError::InvalidEncoding)?);
        if line.is_empty() {
            return Ok(None);
        }
        let record: KeyframeRecord = serde_json::from_str(line)
            .map_err(|cause| ParseError::Json(cause.to_string().replace("line 1 ", "")))?;
        let (time, _) = self.unit.resolve(record.time)?;
        Ok(Some((
            KeyframeId { video: video_id::validate(&record.video)?.into(), time },
            record.people,
        )))
    }
}
