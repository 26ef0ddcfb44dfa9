//! UCF101 and HMDB51, which each have three official train/test splits.

use std::path::Path;

use super::listing::{Entry, ListedSplit};
use super::rows;
use super::videos::VideoIndex;
use crate::input::{file_name, list_directory};
use crate::table::parse_u32;
use crate::{FileLocation, ParseError, Result};

const UCF101_SPLITS: [&str; 2] = ["train", "test"];

fn format_ucf101_list_name(name: &str, split_number: u8) -> String {
    format!("{name}list0{split_number}.txt")
}

pub fn is_ucf101_list(path: &Path) -> bool {
    let file = file_name(path);
    (1..=3).any(|split_number| {
        UCF101_SPLITS.iter().any(|name| file == format_ucf101_list_name(name, split_number))
    })
}

/// Rows are `Class/video.avi`. Only training rows have a class number, so the class is read from
/// the path.
pub fn read_ucf101(root: &Path, directory: &Path, split_number: u8) -> Result<Vec<ListedSplit>> {
    let mut splits = Vec::new();
    for name in UCF101_SPLITS {
        let source = directory.join(format_ucf101_list_name(name, split_number));
        if !source.exists() {
            continue;
        }
        let mut entries = Vec::new();
        for row in rows::read_rows(&source)? {
            let video = row.cell(0);
            let (class, _) = video.rsplit_once(['/', '\\']).ok_or_else(|| {
                ParseError::invalid_value("video", video, "has no class; expected Class/video.avi")
                    .at(&source, row.location)
            })?;
            let (name, class) = (video.to_owned(), class.to_owned());
            entries.push(Entry { location: row.location, name, class, ..Entry::default() });
        }
        splits.push(ListedSplit { name, source, entries });
    }
    resolve_video_paths(splits, root, directory, split_number)
}

fn parse_hmdb51_class(path: &Path, split_number: u8) -> Option<String> {
    file_name(path).strip_suffix(&format!("_test_split{split_number}.txt")).map(str::to_owned)
}

pub fn is_hmdb51_list(path: &Path) -> bool {
    (1..=3).any(|split_number| parse_hmdb51_class(path, split_number).is_some())
}

/// Each class has a list, whose rows tag a video with 1 (training), 2 (testing) or 0 (unused).
pub fn read_hmdb51(root: &Path, directory: &Path, split_number: u8) -> Result<Vec<ListedSplit>> {
    let mut splits = ["train", "test"].map(|name| ListedSplit {
        name,
        source: directory.to_owned(),
        entries: Vec::new(),
    });
    for list_path in list_directory(directory)? {
        let Some(class) = parse_hmdb51_class(&list_path, split_number) else { continue };
        for row in rows::read_rows(&list_path)? {
            let listed_split = match parse_u32("split tag", row.cell(1)) {
                Ok(0) => continue,
                Ok(1) => &mut splits[0],
                Ok(2) => &mut splits[1],
                _ => {
                    let reason = "is not 1 (train), 2 (test) or 0 (unused)";
                    return Err(ParseError::invalid_value("split tag", row.cell(1), reason)
                        .at(&list_path, row.location));
                }
            };
            let (name, class) = (row.cell(0).to_owned(), class.clone());
            listed_split.entries.push(Entry { name, class, ..Entry::default() });
        }
    }
    let splits = splits.into_iter().filter(|listed_split| !listed_split.entries.is_empty());
    resolve_video_paths(splits.collect(), root, directory, split_number)
}

fn resolve_video_paths(
    mut splits: Vec<ListedSplit>,
    root: &Path,
    directory: &Path,
    split_number: u8,
) -> Result<Vec<ListedSplit>> {
    if splits.is_empty() {
        let reason = "has no list files in this directory; add them, or choose another split";
        return Err(ParseError::invalid_value("split", &split_number.to_string(), reason)
            .at(directory, FileLocation::File));
    }
    let names = splits.iter().flat_map(|split| &split.entries).map(|entry| &entry.name);
    let videos = VideoIndex::new(root, names)?;
    for entry in splits.iter_mut().flat_map(|split| &mut split.entries) {
        entry.path = videos.find(&entry.name, &entry.class);
    }
    Ok(splits)
}
