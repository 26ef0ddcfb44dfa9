//! Detection of held-out videos that have the same content as a training video.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::input::list_directory;
use crate::{DuplicateVideo, Error, FileLocation, ParseError};
use sfmvit_files::is_image_path;

const SAMPLE_BYTES: u64 = 64 << 10;

/// A video file or frame directory that a split uses.
#[derive(Clone, Copy)]
pub struct SplitVideo<'a> {
    pub split: &'static str,
    pub name: &'a str,
    pub path: &'a Path,
}

impl SplitVideo<'_> {
    fn is_training(&self) -> bool {
        self.split == "train"
    }
}

/// Hashes some property of a video's files, of which there is at least one.
type HashStage = fn(&[PathBuf], &mut DefaultHasher) -> io::Result<()>;

/// Returns the duplicates, sorted by split and name. Unreadable and empty files are ignored.
pub fn find_duplicates(videos: Vec<SplitVideo>) -> Vec<DuplicateVideo> {
    let spans_splits = |group: &Vec<SplitVideo>| {
        group.iter().any(SplitVideo::is_training) && !group.iter().all(SplitVideo::is_training)
    };
    // The stages are in order of increasing cost, and each hashes only the remaining candidates.
    let stages: [HashStage; 3] = [hash_sizes, hash_sample, hash_content];
    let mut groups = vec![videos];
    for stage in stages {
        let candidates = groups.into_iter().filter(spans_splits);
        groups = candidates.flat_map(|group| group_by_hash(group, stage)).collect();
    }

    let mut duplicates = Vec::new();
    for group in &groups {
        let Some(original) = group.iter().find(|video| video.is_training()) else { continue };
        duplicates.extend(group.iter().filter(|video| !video.is_training()).map(|video| {
            let (name, training_video) = (video.name.into(), original.name.into());
            DuplicateVideo { split: video.split, video: name, training_video }
        }));
    }
    duplicates.sort_by(|a, b| (a.split, &a.video).cmp(&(b.split, &b.video)));
    duplicates.dedup();
    duplicates
}

/// Returns an error for the dataset in `root` unless `duplicates` is empty.
pub fn reject_duplicates(root: &Path, duplicates: Vec<DuplicateVideo>) -> Result<(), Error> {
    let count = duplicates.len();
    match duplicates.into_iter().next() {
        Some(first) => Err(ParseError::DuplicateVideos { first: Box::new(first), count }
            .at(root, FileLocation::File)),
        None => Ok(()),
    }
}

fn group_by_hash(videos: Vec<SplitVideo>, stage: HashStage) -> Vec<Vec<SplitVideo>> {
    let mut groups: HashMap<u64, Vec<SplitVideo>> = HashMap::new();
    for video in videos {
        let (files, mut hasher) = (list_files(video.path), DefaultHasher::new());
        if !files.is_empty() && stage(&files, &mut hasher).is_ok() {
            groups.entry(hasher.finish()).or_default().push(video);
        }
    }
    groups.into_values().collect()
}

/// Returns the video file, or a directory's frames in numeric order regardless of zero padding.
fn list_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let mut frames = list_directory(path).unwrap_or_default();
    frames.retain(|frame| is_image_path(frame));
    frames.sort_by_key(|frame| frame.as_os_str().len());
    frames
}

fn hash_sizes(files: &[PathBuf], hasher: &mut DefaultHasher) -> io::Result<()> {
    match files[files.len() / 2].metadata()?.len() {
        // Empty files are failed downloads rather than copies.
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        size => {
            (files.len(), size).hash(hasher);
            Ok(())
        }
    }
}

fn hash_sample(files: &[PathBuf], hasher: &mut DefaultHasher) -> io::Result<()> {
    let mut file = File::open(&files[files.len() / 2])?;
    file.seek(SeekFrom::Start(file.metadata()?.len() / 2))?;
    hash_stream(file.take(SAMPLE_BYTES), hasher)
}

fn hash_content(files: &[PathBuf], hasher: &mut DefaultHasher) -> io::Result<()> {
    files.iter().try_for_each(|path| hash_stream(File::open(path)?, hasher))
}

fn hash_stream(stream: impl Read, hasher: &mut DefaultHasher) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(SAMPLE_BYTES as usize, stream);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.write(bytes);
        let byte_count = bytes.len();
        reader.consume(byte_count);
    }
    Ok(())
}
