//! Pruning a stream of rows from many keyframes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;
use sfmvit_annotations::{
    AvaWriter, Detection, DetectionInput, Error, FileLocation, KeyframeId, LabelFile, LabelMap,
    ParseError, Prediction, Result, TimeUnit,
};

use crate::json_lines::NamedKeyframes;
use crate::{BoundedHeap, Capacity};

/// Keeps each keyframe's highest-scored rows, and stores no others. Input order does not matter.
#[derive(Clone, Debug)]
pub struct Pruner {
    capacity: Capacity,
    labels: Option<LabelMap>,
    heaps: FxHashMap<KeyframeId, BoundedHeap<Prediction>>,
    /// The keyframes that a csv file lists with no detection.
    empty_keyframes: BTreeSet<KeyframeId>,
    /// Replaces `heaps` once JSON Lines are read.
    named_keyframes: Option<NamedKeyframes>,
    action_ids: BTreeSet<u32>,
    row_count: usize,
    unknown_action_count: usize,
}

/// The row counts of a [`Pruner`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct PruneCounts {
    /// All rows.
    pub rows: usize,
    /// Rows whose action is not in the label map.
    pub outside_labels: usize,
    /// Rows beyond their keyframe's capacity.
    pub pruned: usize,
    /// Rows that are kept.
    pub kept: usize,
    /// Keyframes with at least one kept row.
    pub keyframes: usize,
}

impl fmt::Display for PruneCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kept {} of {} rows on {} keyframes", self.kept, self.rows, self.keyframes)?;
        match self.outside_labels {
            0 => Ok(()),
            dropped_count => write!(f, "; {dropped_count} were outside the label map"),
        }
    }
}

impl Pruner {
    /// Creates an empty pruner. Actions outside `labels` are dropped before pruning, as in
    /// evaluation.
    pub fn new(capacity: Capacity, labels: Option<LabelMap>) -> Self {
        Self {
            capacity,
            labels,
            heaps: FxHashMap::default(),
            empty_keyframes: BTreeSet::new(),
            named_keyframes: None,
            action_ids: BTreeSet::new(),
            row_count: 0,
            unknown_action_count: 0,
        }
    }

    /// Prunes the file `detections`. The ids of the label map in the file `labels` are resolved
    /// against the action ids in `detections`.
    pub fn from_files(
        capacity: Capacity,
        detections: &Path,
        labels: Option<&Path>,
    ) -> Result<Self> {
        let prune_file = |labels: Option<LabelMap>| {
            let mut pruner = Self::new(capacity, labels);
            pruner.read(detections).map(|()| pruner)
        };
        let Some(labels) = labels else { return prune_file(None) };
        let label_file = LabelFile::read(labels)?;
        let pruner = prune_file(Some(label_file.labels().clone()))?;
        if pruner.action_ids.is_empty() {
            return Ok(pruner);
        }
        let resolved = label_file.resolve_ids(&pruner.action_ids)?;
        if resolved == *label_file.labels() {
            Ok(pruner)
        } else if detections.is_file() {
            prune_file(Some(resolved))
        } else {
            let reason = "the action ids of the piped detections do not number these names from \
                          1; write each line as `id: name`";
            Err(create_layout_error(labels, reason))
        }
    }

    /// Adds a row.
    pub fn push(&mut self, row: Detection) {
        self.row_count += 1;
        if self.labels.is_some() {
            self.action_ids.insert(row.prediction.action);
        }
        if self.labels.as_ref().is_some_and(|labels| !labels.contains(row.prediction.action)) {
            self.unknown_action_count += 1;
        } else {
            self.heaps
                .entry(row.keyframe)
                .or_insert_with(|| BoundedHeap::new(self.capacity))
                .push(row.prediction);
        }
    }

    /// Adds every row of an AVA csv or JSON Lines file. One pruner accepts only one of the formats.
    pub fn read(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        match DetectionInput::open(path, TimeUnit::Seconds)? {
            DetectionInput::Csv(mut reader) if self.named_keyframes.is_none() => {
                reader.try_for_each(|row| row.map(|row| self.push(row)))?;
                self.empty_keyframes.extend(reader.empty_keyframes().iter().cloned());
            }
            DetectionInput::JsonLines(mut reader) if self.heaps.is_empty() => {
                let named_keyframes = self.named_keyframes.get_or_insert_with(|| {
                    NamedKeyframes::new(self.capacity, self.labels.as_ref())
                });
                while let Some((keyframe, people)) = reader.read_keyframe()? {
                    self.row_count +=
                        people.iter().map(|person| person.actions.len()).sum::<usize>();
                    self.unknown_action_count += named_keyframes.insert_people(keyframe, people);
                }
                if self.row_count > 0 && self.unknown_action_count == self.row_count {
                    return Err(create_layout_error(
                        path,
                        "none of its action names is in the label map",
                    ));
                }
            }
            _ => {
                return Err(create_layout_error(
                    path,
                    "csv and JSON Lines cannot be pruned together",
                ));
            }
        }
        Ok(())
    }

    /// Whether the input was JSON Lines, in which case [`Pruner::write`] writes JSON Lines.
    pub fn is_json_lines(&self) -> bool {
        self.named_keyframes.is_some()
    }

    /// Computes the counts for the rows added so far.
    pub fn compute_counts(&self) -> PruneCounts {
        let Self { row_count: rows, unknown_action_count: outside_labels, .. } = *self;
        let row_counts: Vec<usize> = match &self.named_keyframes {
            Some(named_keyframes) => {
                named_keyframes.iter_row_counts().filter(|&count| count > 0).collect()
            }
            None => self.heaps.values().map(BoundedHeap::len).collect(),
        };
        let kept = row_counts.iter().sum();
        PruneCounts {
            rows,
            outside_labels,
            pruned: rows - outside_labels - kept,
            kept,
            keyframes: row_counts.len(),
        }
    }

    /// Returns the kept rows that have action ids, sorted by video, time and descending score.
    pub fn into_rows(self) -> impl Iterator<Item = Detection> {
        BTreeMap::from_iter(self.heaps).into_iter().flat_map(|(keyframe, heap)| {
            heap.into_sorted_vec()
                .into_iter()
                .map(move |prediction| Detection { keyframe: keyframe.clone(), prediction })
        })
    }

    /// Writes the kept rows and the empty keyframes by video and time, in the format that was read.
    pub fn write(mut self, output: impl Write) -> io::Result<()> {
        if let Some(named_keyframes) = self.named_keyframes {
            return named_keyframes.write(output);
        }
        for keyframe in self.empty_keyframes {
            self.heaps.entry(keyframe).or_insert_with(|| BoundedHeap::new(self.capacity));
        }
        let mut writer = AvaWriter::new(output);
        for (KeyframeId { video, time }, heap) in BTreeMap::from_iter(self.heaps) {
            let rows = heap.into_sorted_vec();
            if rows.is_empty() {
                writer.write_empty_keyframe(&video, time.seconds())?;
            }
            rows.iter().try_for_each(|row| writer.write_detection(&video, time.seconds(), row))?;
        }
        writer.flush()
    }
}

fn create_layout_error(path: &Path, reason: &'static str) -> Error {
    Error::Invalid {
        path: path.to_owned(),
        location: FileLocation::File,
        cause: ParseError::InvalidFormat(reason),
    }
}
