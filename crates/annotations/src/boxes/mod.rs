//! Person boxes, read from any supported format.

mod collector;
mod keyframes;
mod settings;
pub(crate) mod yolo;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::input::Input;
use crate::table::BoxRows;
use crate::{JsonLinesReader, Result, TimeUnit, pickle, video_id};
use collector::BoxCollector;
pub use collector::DroppedBoxes;
use keyframes::Numbering;
pub use keyframes::{BoxKeyframe, FrameOutOfRange, NumberedBoxes, VideoBoxes};
pub use settings::BoxSettings;

/// The boxes of a csv file, a JSON Lines file, a proposal or sample pickle, or a YOLO label
/// directory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoxFile {
    videos: BTreeMap<Arc<str>, VideoBoxes>,
    dropped: DroppedBoxes,
}

impl BoxFile {
    /// Reads a file or directory, detecting its format from its content.
    pub fn read(path: impl AsRef<Path>, settings: &BoxSettings) -> Result<Self> {
        let path = path.as_ref();
        let mut collector = BoxCollector::new(*settings);
        if path.is_dir() {
            yolo::read_boxes(path, &mut collector)?;
        } else {
            match Input::open(path)? {
                input if input.is_pickle => read_pickle(input, &mut collector)?,
                input if input.is_json_lines => read_json_lines(input, &mut collector)?,
                input => read_csv(input, &mut collector)?,
            }
        }
        let (videos, dropped) = collector.finish();
        Ok(Self { videos, dropped })
    }

    /// The keyframes of the video `id` in time order, if the file has any.
    pub fn video(&self, id: &str) -> Option<&VideoBoxes> {
        self.videos.get(&*video_id::normalize(id))
    }

    /// Iterates over the video ids and their keyframes, sorted by id.
    pub fn videos(&self) -> impl ExactSizeIterator<Item = (&str, &VideoBoxes)> {
        self.videos.iter().map(|(id, keyframes)| (&**id, keyframes))
    }

    /// The counts of dropped boxes.
    pub fn dropped(&self) -> DroppedBoxes {
        self.dropped
    }
}

fn read_csv(input: Input, collector: &mut BoxCollector) -> Result<()> {
    let mut rows = BoxRows::open(input, collector.column_unit())?;
    while let Some(row) = rows.next_row()? {
        let mut keyframe_entry = collector.insert_keyframe(row.keyframe, row.frame);
        if let Some(bounds) = row.bounds {
            keyframe_entry.add(bounds, rows.parse_box_score()?);
        }
    }
    collector.set_numbering(rows.unit(), Numbering::TimeColumn);
    Ok(())
}

fn read_pickle(input: Input, collector: &mut BoxCollector) -> Result<()> {
    let unit = collector.column_unit();
    let is_proposal_pickle = pickle::visit_keyframes(input, unit, |keyframe, frame, boxes| {
        let mut keyframe_entry = collector.insert_keyframe(keyframe, frame);
        for &(bounds, score) in boxes {
            keyframe_entry.add(bounds, score);
        }
    })?;
    if is_proposal_pickle {
        collector.set_numbering(unit, Numbering::TimeColumn);
    }
    Ok(())
}

/// A box's score is the maximum of its action scores, as in a csv of the same detections.
fn read_json_lines(input: Input, collector: &mut BoxCollector) -> Result<()> {
    let mut reader = JsonLinesReader::new(input, TimeUnit::Seconds);
    while let Some((keyframe, people)) = reader.read_keyframe()? {
        let mut keyframe_entry = collector.insert_keyframe(keyframe, None);
        for person in people {
            keyframe_entry.add(
                person.bounds,
                person.actions.iter().map(|action| action.score).reduce(f64::max),
            );
        }
    }
    Ok(())
}
