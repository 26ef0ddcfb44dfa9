//! Detection of a classification dataset's layout.

use std::path::{Path, PathBuf};

use super::listing::{ListedSplit, Listing};
use super::{directories, kinetics, list, numbered_splits, rows};
use crate::input::{Input, file_name, list_directory};
use crate::split_name::SPLITS;
use crate::table::{FirstRowCriteria, Records, parse_number};
use crate::{FileLocation, ParseError, Result};
use sfmvit_files::has_extension;

/// The published list archives extract to directories whose names contain one of these.
const LIST_DIRECTORY_KEYWORDS: [&str; 4] = ["annotation", "list", "split", "kinetics"];

type SplitPaths = Vec<(&'static str, PathBuf)>;

pub enum Layout {
    Ucf101(PathBuf),
    Hmdb51(PathBuf),
    Lists(SplitPaths),
    ClassDirectories(SplitPaths),
}

impl Layout {
    pub fn find(root: &Path) -> Result<Self> {
        match Self::find_lists(root, 2)? {
            Some(layout) => Ok(layout),
            None => {
                let splits = match_splits(&list_directory(root)?, |path| {
                    path.is_dir().then(|| file_name(path).to_lowercase())
                });
                if splits.iter().any(|(_, directory)| directories::has_classes(directory)) {
                    return Ok(Self::ClassDirectories(splits));
                }
                let error = ParseError::InvalidFormat(
                    "no classification dataset was found; expected train/<class>/<video> beside \
                     val/, lists of path and label named train.txt and val.txt, or the lists of \
                     UCF101, HMDB51 or Kinetics",
                );
                Err(error.at(root, FileLocation::File))
            }
        }
    }

    fn find_lists(directory: &Path, remaining_depth: usize) -> Result<Option<Self>> {
        let paths = list_directory(directory)?;
        if paths.iter().any(|path| numbered_splits::is_ucf101_list(path)) {
            return Ok(Some(Self::Ucf101(directory.to_owned())));
        }
        if paths.iter().any(|path| numbered_splits::is_hmdb51_list(path)) {
            return Ok(Some(Self::Hmdb51(directory.to_owned())));
        }
        let lists = match_splits(&paths, parse_list_alias);
        if !lists.is_empty() {
            let is_detection = lists.iter().any(|(_, path)| has_box_rows(path));
            return Ok((!is_detection).then_some(Self::Lists(lists)));
        }
        for path in paths.iter().filter(|path| remaining_depth > 0 && is_list_directory(path)) {
            if let Some(layout) = Self::find_lists(path, remaining_depth - 1)? {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }

    pub fn read(&self, root: &Path, split_number: u8) -> Result<Listing> {
        let reject_split = |reason| {
            Err(ParseError::invalid_value("split", &split_number.to_string(), reason)
                .at(root, FileLocation::File))
        };
        match self {
            _ if !(1..=3).contains(&split_number) => reject_split("is not 1, 2 or 3"),
            Self::Ucf101(directory) => Ok(Listing {
                is_published: true,
                label_map: find_label_map(&[directory])?,
                splits: numbered_splits::read_ucf101(root, directory, split_number)?,
            }),
            Self::Hmdb51(directory) => Ok(Listing {
                is_published: true,
                label_map: None,
                splits: numbered_splits::read_hmdb51(root, directory, split_number)?,
            }),
            _ if split_number != 1 => {
                reject_split("does not exist; only UCF101 and HMDB51 have more than one")
            }
            Self::Lists(lists) => {
                reject_duplicate_splits(lists)?;
                let list_directory = lists[0].1.parent().unwrap_or(root);
                read_lists(root, lists, find_label_map(&[list_directory, root])?)
            }
            Self::ClassDirectories(splits) => {
                reject_duplicate_splits(splits)?;
                let splits = splits
                    .iter()
                    .map(|(name, directory)| directories::read_split(root, name, directory));
                Ok(Listing {
                    is_published: false,
                    label_map: find_label_map(&[root])?,
                    splits: splits.collect::<Result<_>>()?,
                })
            }
        }
    }
}

fn read_lists(root: &Path, lists: &SplitPaths, label_map: Option<PathBuf>) -> Result<Listing> {
    let (mut splits, mut is_published) = (Vec::new(), true);
    for (name, source) in lists {
        let rows = rows::read_rows(source)?;
        let header = kinetics::find_header(&rows);
        is_published &= header.is_some();
        let entries = match header {
            // Kinetics' test list was published without labels.
            Some(header) if *name == "test" && lists.len() > 1 && !kinetics::has_labels(header) => {
                continue;
            }
            Some(header) => kinetics::read_entries(root, source, header, &rows)?,
            None => list::read_entries(root, source, name, &rows)?,
        };
        splits.push(ListedSplit { name, source: source.clone(), entries });
    }
    Ok(Listing { label_map, splits, is_published })
}

/// Pairs each path with the split whose alias `get_alias` returns for it, in the order of `SPLITS`.
fn match_splits(paths: &[PathBuf], get_alias: impl Fn(&Path) -> Option<String>) -> SplitPaths {
    let aliases: Vec<_> = paths.iter().filter_map(|path| Some((get_alias(path)?, path))).collect();
    let mut split_paths = Vec::new();
    for (split, names) in SPLITS {
        let matching = aliases.iter().filter(|(alias, _)| names.contains(&alias.as_str()));
        split_paths.extend(matching.map(|&(_, path)| (split, path.clone())));
    }
    split_paths
}

/// Returns the split alias of a list file: `val` for `val.txt` and for `kinetics-400_val.csv`.
fn parse_list_alias(path: &Path) -> Option<String> {
    let is_list = ["txt", "csv", "tsv"].iter().any(|extension| has_extension(path, extension));
    let stem = path.file_stem().filter(|_| is_list)?.to_string_lossy().to_lowercase();
    match stem.rsplit_once('_') {
        Some((dataset, split)) if dataset.starts_with("kinetics") => Some(split.to_owned()),
        _ => Some(stem),
    }
}

fn is_list_directory(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    LIST_DIRECTORY_KEYWORDS.iter().any(|keyword| name.contains(keyword)) && path.is_dir()
}

/// Detects a detection dataset's csv, whose rows have a time, four coordinates and an action.
fn has_box_rows(path: &Path) -> bool {
    let criteria = FirstRowCriteria { number_count: 5, allows_empty_keyframes: true };
    let Ok(mut records) = Input::open(path).and_then(|input| Records::open(input, criteria)) else {
        return false;
    };
    // `video,time` rows, which may come first, look like a path and a class number.
    while records.advance().unwrap_or(false) {
        if records.count_used_cells() > 2 {
            let numbers = (0..records.cell_count())
                .filter_map(|column| parse_number("", records.cell(column)).ok());
            if numbers.count() >= criteria.number_count {
                return true;
            }
        }
    }
    false
}

fn reject_duplicate_splits(splits: &SplitPaths) -> Result<()> {
    match splits.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(ParseError::invalid_value(
            "name",
            &file_name(&pair[1].1),
            "denotes the same split as this path; keep one of the two",
        )
        .at(&pair[0].1, FileLocation::File)),
        None => Ok(()),
    }
}

fn find_label_map(directories: &[&Path]) -> Result<Option<PathBuf>> {
    let is_map = |path: &PathBuf| {
        let name = file_name(path).to_lowercase();
        ["labels.txt", "classes.txt", "classind.txt"].contains(&name.as_str())
            || (name.starts_with("label_map") && has_extension(path, "txt"))
            || has_extension(path, "pbtxt")
    };
    for directory in directories {
        let mut maps = list_directory(directory)?.into_iter().filter(is_map);
        match (maps.next(), maps.next()) {
            (None, _) => {}
            (map, None) => return Ok(map),
            _ => {
                let error = ParseError::InvalidFormat(
                    "the directory contains several label maps; keep one",
                );
                return Err(error.at(directory, FileLocation::File));
            }
        }
    }
    Ok(None)
}
