//! The directory layout of detection datasets whose annotations are csv files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::kind::DatasetKind;
use crate::input::{file_name, list_directory};
use crate::{Error, FileLocation, LabelFile, LabelMap, ParseError, Result};
use sfmvit_files::has_extension;

const ANNOTATION_DIRECTORIES: [&str; 4] =
    ["", "annotations", "AR_ava_format", "annotations/AR_ava_format"];

/// In order of preference. AVA's times are relative to the start of the untrimmed videos in
/// `videos`.
const VIDEO_DIRECTORIES: [&str; 8] = [
    "videos",
    "frames",
    "rawframes",
    "frames_320x180",
    "frames_320_180",
    "dataset/frames_320x180",
    "dataset/frames",
    "videos_15min",
];

/// File name patterns of a split's annotations and exclusions, with `{}` for the split name.
const FILE_PATTERNS: [(DatasetKind, &str, &str); 4] = [
    (DatasetKind::ChaoticWorld, "chaos_{}_1fps.csv", "chaos_{}_exclude.csv"),
    (DatasetKind::Ava, "ava_{}_v2.2.csv", "ava_{}_excluded_timestamps_v2.2.csv"),
    (DatasetKind::Ava, "ava_{}_v2.1.csv", "ava_{}_excluded_timestamps_v2.1.csv"),
    (DatasetKind::Custom, "{}.csv", "{}_exclude.csv"),
];

pub struct Layout {
    pub kind: DatasetKind,
    pub splits: Vec<SplitFiles>,
    pub directory: PathBuf,
}

pub struct SplitFiles {
    pub name: &'static str,
    pub annotations: PathBuf,
    pub exclusions: Option<PathBuf>,
}

impl Layout {
    pub fn find(root: &Path) -> Result<Self> {
        root.read_dir().map_err(|cause| Error::read(root, cause))?;
        for directory in ANNOTATION_DIRECTORIES.map(|name| root.join(name)) {
            for (kind, annotations, exclusions) in FILE_PATTERNS {
                let find_split_files = |name| {
                    let find_file = |pattern: &str| {
                        Some(directory.join(pattern.replace("{}", name)))
                            .filter(|path| path.is_file())
                    };
                    Some(SplitFiles {
                        name,
                        annotations: find_file(annotations)?,
                        exclusions: find_file(exclusions),
                    })
                };
                // AVA's test file lists keyframes but no actions.
                let names = ["train", "val", "test"]
                    .into_iter()
                    .filter(|&name| (kind, name) != (DatasetKind::Ava, "test"));
                let splits: Vec<_> = names.filter_map(find_split_files).collect();
                if !splits.is_empty() {
                    return Ok(Self { kind, splits, directory });
                }
            }
        }
        let error = ParseError::InvalidFormat(
            "no dataset was found; expected train.csv and val.csv beside videos/ and labels.txt, \
             an export of CVAT or Label Studio, a *-GT.pkl, or the annotation files of AVA or \
             Chaotic World",
        );
        Err(error.at(root, FileLocation::File))
    }

    /// Loads the label map, with a numbering that is consistent with `used_ids`.
    pub fn load_labels(&self, root: &Path, used_ids: &BTreeSet<u32>) -> Result<LabelMap> {
        for directory in [&self.directory, root] {
            let files = list_directory(directory)?;
            let is_preferred = |name: &str| match self.kind {
                DatasetKind::ChaoticWorld => name == "list_action.pbtxt",
                DatasetKind::Ava => name.contains("for_activitynet"),
                _ => name == "labels.txt",
            };
            if let Some(path) = files.iter().rfind(|path| is_preferred(&file_name(path))) {
                return LabelFile::read(path)?.resolve_ids(used_ids);
            }
            match &files.iter().filter(|path| has_extension(path, "pbtxt")).collect::<Vec<_>>()[..]
            {
                [] => {}
                [path] => return LabelFile::read(path)?.resolve_ids(used_ids),
                _ => {
                    return Err(ParseError::InvalidFormat(
                        "the directory contains several .pbtxt label maps; keep one",
                    )
                    .at(directory, FileLocation::File));
                }
            }
        }
        match self.kind {
            DatasetKind::ChaoticWorld => Ok(LabelMap::chaotic_world()),
            DatasetKind::Ava => Ok(LabelMap::ava()),
            _ => {
                let error = ParseError::InvalidFormat(
                    "the dataset has no label map; add labels.txt with one action name per line",
                );
                Err(error.at(root, FileLocation::File))
            }
        }
    }
}

/// Whether `root` has the annotation files of AVA or Chaotic World.
pub fn has_published_layout(root: &Path) -> bool {
    Layout::find(root).is_ok_and(|layout| layout.kind != DatasetKind::Custom)
}

/// Lists the existing video directories: the usual ones, followed by `additional_names`.
pub fn find_video_directories(root: &Path, additional_names: &[&str]) -> Vec<PathBuf> {
    let find_in = |base: &Path| -> Vec<PathBuf> {
        let names = VIDEO_DIRECTORIES.iter().chain(additional_names);
        names.map(|name| base.join(name)).filter(|path| path.is_dir()).collect()
    };
    let directories = find_in(root);
    // `root` may be the annotation directory, a sibling of the video directories.
    let is_annotation_directory = ANNOTATION_DIRECTORIES[1..].contains(&&*file_name(root));
    match root.parent() {
        Some(parent) if directories.is_empty() && is_annotation_directory => find_in(parent),
        _ => directories,
    }
}
