//! Dataset statistics and consistency checks.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::detection_dataset::Dataset;
use super::finding::Finding;
use super::kind::DatasetKind;
use super::split::Split;
use crate::{Annotations, Time};

/// AVA videos are often trimmed to the annotated segment, which starts at this second.
const AVA_SEGMENT_START_SECONDS: f64 = 900.0;

/// The duration and frame count of a video.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoLength {
    /// The end time of the last frame.
    pub seconds: f64,
    /// The number of frames.
    pub frame_count: u64,
}

/// The statistics and findings of [`Dataset::audit`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Audit {
    /// The dataset directory.
    pub path: PathBuf,
    /// The dataset's layout.
    pub kind: DatasetKind,
    /// The directories that were searched for videos.
    #[serde(rename = "video_folders")]
    pub video_directories: Vec<PathBuf>,
    /// The counts of each split.
    pub splits: Vec<SplitAudit>,
    /// The defects that were found; possibly none.
    pub findings: Vec<Finding>,
}

/// The counts of one split, before exclusions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SplitAudit {
    /// `train`, `val` or `test`.
    pub name: &'static str,
    /// The number of annotated videos.
    #[serde(rename = "videos")]
    pub video_count: usize,
    /// The number of annotated keyframes.
    #[serde(rename = "keyframes")]
    pub keyframe_count: usize,
    /// The number of annotated keyframes that are excluded.
    #[serde(rename = "excluded_keyframes")]
    pub excluded_keyframe_count: usize,
    /// The number of distinct boxes, regardless of how many actions each has.
    #[serde(rename = "boxes")]
    pub box_count: usize,
    /// The number of rows: one per action of each box.
    #[serde(rename = "rows")]
    pub row_count: usize,
    /// The box count of each action in the label map.
    pub actions: Vec<ActionCount>,
}

/// The number of boxes that are annotated with an action.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ActionCount {
    /// The action's id.
    pub id: u32,
    /// The action's name.
    pub name: String,
    /// The number of boxes.
    #[serde(rename = "boxes")]
    pub box_count: usize,
}

/// A video's annotated times, each with its frame number if known.
type AnnotatedTimes = BTreeMap<Time, Option<u64>>;

impl Dataset {
    /// Counts the annotations and checks them against the videos.
    ///
    /// `measure_video` is called once for each annotated video that exists, and returns its length
    /// or the reason why it is unreadable.
    pub fn audit(&self, measure_video: impl FnMut(&Path) -> Result<VideoLength, String>) -> Audit {
        let mut findings = self.check_videos(measure_video);
        findings.extend(self.warnings.iter().cloned().map(|message| Finding::Warning { message }));
        for (name, split) in [("train", self.split("train")), ("val", self.held_out_split())] {
            if split.is_none() {
                findings.push(Finding::MissingSplit { split: name });
            }
        }
        let splits = self.splits.iter().map(|split| self.audit_split(split)).collect();
        let (shared_videos, copies): (Vec<_>, Vec<_>) = self
            .find_duplicates()
            .into_iter()
            .partition(|duplicate| duplicate.video == duplicate.training_video);
        for split in &self.splits {
            findings.extend(self.check_split(split));
            let split_duplicates =
                shared_videos.iter().filter(|duplicate| duplicate.split == split.name);
            let videos = Vec::from_iter(split_duplicates.map(|duplicate| duplicate.video.clone()));
            if !videos.is_empty() {
                findings.push(Finding::SharedVideos { split: split.name, videos });
            }
        }
        if !copies.is_empty() {
            findings.push(Finding::CopiedVideos { copies });
        }
        Audit {
            path: self.root.clone(),
            kind: self.kind,
            video_directories: self.video_directories.clone(),
            splits,
            findings,
        }
    }

    fn audit_split(&self, split: &Split) -> SplitAudit {
        let rows = &split.annotations.rows;
        let keyframes: HashSet<_> = split.annotations.keyframes().collect();
        let mut actions: Vec<_> = self
            .labels
            .iter()
            .map(|label| ActionCount { id: label.id, name: label.name.clone(), box_count: 0 })
            .collect();
        for index in rows.iter().filter_map(|row| self.labels.index_of(row.action)) {
            actions[index].box_count += 1;
        }
        SplitAudit {
            name: split.name,
            video_count: split.collect_video_ids().len(),
            keyframe_count: keyframes.len(),
            excluded_keyframe_count: keyframes
                .iter()
                .filter(|keyframe| split.exclusions.contains(keyframe))
                .count(),
            box_count: rows
                .iter()
                .map(|row| (&row.keyframe, row.bounds))
                .collect::<HashSet<_>>()
                .len(),
            row_count: rows.len(),
            actions,
        }
    }

    fn check_split(&self, split: &Split) -> Vec<Finding> {
        let Annotations { rows, path, .. } = &split.annotations;
        let mut findings = Vec::new();

        let unknown_ids: BTreeSet<u32> =
            rows.iter().map(|row| row.action).filter(|&id| !self.labels.contains(id)).collect();
        if !unknown_ids.is_empty() {
            let row_count = rows.iter().filter(|row| unknown_ids.contains(&row.action)).count();
            let ids = unknown_ids.into_iter().collect();
            findings.push(Finding::UnknownActions { file: path.clone(), ids, row_count });
        }

        let included_rows = rows.iter().filter(|row| !split.exclusions.contains(&row.keyframe));
        let used_ids: HashSet<u32> = included_rows.map(|row| row.action).collect();
        let actions: Vec<_> =
            self.labels.iter().filter(|label| !used_ids.contains(&label.id)).cloned().collect();
        if !actions.is_empty() {
            findings.push(Finding::NoExamples { split: split.name, actions });
        }

        let row_count = rows.iter().filter(|row| !row.bounds.has_area()).count();
        if row_count > 0 {
            findings.push(Finding::NoArea { file: path.clone(), row_count });
        }

        let distinct_rows: HashSet<_> =
            rows.iter().map(|row| (&row.keyframe, row.bounds, row.action)).collect();
        let row_count = rows.len() - distinct_rows.len();
        if row_count > 0 {
            findings.push(Finding::RepeatedRows { file: path.clone(), row_count });
        }
        findings
    }

    fn check_videos(
        &self,
        mut measure_video: impl FnMut(&Path) -> Result<VideoLength, String>,
    ) -> Vec<Finding> {
        let mut times_by_video: BTreeMap<&str, AnnotatedTimes> = BTreeMap::new();
        for split in &self.splits {
            for id in &split.annotations.background_videos {
                times_by_video.entry(id).or_default();
            }
            let rows = split.annotations.rows.iter().map(|row| (&row.keyframe, row.frame));
            let empty = split.annotations.empty_keyframes.iter().map(|keyframe| (keyframe, None));
            for (keyframe, frame) in rows.chain(empty) {
                let times = times_by_video.entry(&keyframe.video).or_default();
                if !split.exclusions.contains(keyframe) {
                    times.insert(keyframe.time, frame);
                }
            }
        }
        let (mut missing_ids, mut findings) = (Vec::new(), Vec::new());
        for (&id, times) in &times_by_video {
            match self.video_path(id).map(&mut measure_video) {
                None => missing_ids.push(id.to_owned()),
                Some(Err(reason)) => {
                    findings.push(Finding::UnreadableVideo { video: id.to_owned(), reason })
                }
                Some(Ok(length)) => findings.extend(check_length(id, times, length)),
            }
        }
        if !missing_ids.is_empty() {
            findings.insert(0, Finding::MissingVideos { videos: missing_ids });
        }
        findings
    }
}

fn check_length(
    id: &str,
    times: &AnnotatedTimes,
    VideoLength { seconds, frame_count }: VideoLength,
) -> Option<Finding> {
    let video = id.to_owned();
    if let Some(&last_frame) = times.values().flatten().max() {
        let keyframe_count = times.values().flatten().filter(|&&frame| frame > frame_count).count();
        return (keyframe_count > 0).then_some(Finding::MissingFrames {
            video,
            keyframe_count,
            last_frame,
            frame_count,
        });
    }
    let keyframe_count = times.keys().filter(|time| time.seconds() >= seconds).count();
    let (first_time, last_time) = (times.keys().next()?.seconds(), times.keys().last()?.seconds());
    let min_offset = (last_time - seconds).floor() + 1.0;
    let offset = [AVA_SEGMENT_START_SECONDS, min_offset]
        .into_iter()
        .find(|offset| (min_offset..=first_time).contains(offset));
    (keyframe_count > 0).then_some(Finding::BeyondEnd {
        video,
        keyframe_count,
        last_time,
        seconds,
        offset,
    })
}
