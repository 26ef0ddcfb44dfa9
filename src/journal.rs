//! A video's results on disk as they are computed, so that a killed job can resume.
//!
//! The file starts with [`MAGIC`], the format's version and the job's fingerprint. Then each keyframe
//! is its time, its actor count and, for each actor, the id, four corners, the detector's score (NaN
//! if it gave none) and the action scores: all as little-endian f64. A time of NaN marks the end.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use sfmvit_core::{Action, Actor, BoundingBox, Keyframe, LabelMap, PersonDetection};
use sfmvit_files::{WriteError, is_image_path};
use sfmvit_models::Fingerprint;
use sfmvit_video::Video;

use crate::Result;
use crate::iteration::iterate_until_error;
use crate::person_source::FrameDetections;

const MAGIC: &str = "sfmvit journal ";
const FORMAT: u32 = 3;

/// Adds what determines a video's keyframes, and this program's version.
pub(crate) fn add_video(fingerprint: Fingerprint, video: &Video) -> Fingerprint {
    let entries =
        video.path().and_then(|path| path.read_dir().ok()).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
    // The job's own output may be among the frames.
    files.retain(|path| is_image_path(path));
    if files.is_empty() {
        files.extend(video.path().map(Path::to_owned));
    }
    files.sort_unstable();
    let fingerprint =
        fingerprint.with_value((env!("CARGO_PKG_VERSION"), video.id(), video.header()));
    files.iter().fold(fingerprint, |fingerprint, file| fingerprint.with_file_version(file))
}

/// The keyframes in `journal`, and then those from the iterator that `resume` returns, which are
/// appended to it. `resume` takes the people on the stored keyframes, and is not called if the journal
/// is complete.
pub(crate) fn replay_and_resume<I: Iterator<Item = Result<Keyframe>>>(
    journal: Result<Journal>,
    resume: impl FnOnce(Vec<FrameDetections>) -> Result<I>,
) -> impl Iterator<Item = Result<Keyframe>> {
    let (mut resume, mut remaining, mut history) = (Some(resume), None, Vec::new());
    iterate_until_error(journal, move |journal| {
        if remaining.is_none()
            && let Some(keyframe) = journal.read_keyframe()?
        {
            history.push(to_detections(&keyframe));
            return Ok(Some(keyframe));
        }
        if let Some(resume) = resume.take().filter(|_| !journal.is_complete) {
            remaining = Some(resume(std::mem::take(&mut history))?);
        }
        let Some(remaining) = &mut remaining else { return Ok(None) };
        let keyframe = remaining.next().transpose()?;
        let end_mark = Keyframe { time: f64::NAN, actors: Vec::new() };
        journal.write_keyframe(keyframe.as_ref().unwrap_or(&end_mark))?;
        Ok(keyframe)
    })
}

pub(crate) fn to_detections(keyframe: &Keyframe) -> FrameDetections {
    let to_detection = |actor: &Actor| PersonDetection { bounds: actor.bounds, score: actor.score };
    FrameDetections {
        time: keyframe.time,
        people: keyframe.actors.iter().map(to_detection).collect(),
    }
}

pub(crate) struct Journal {
    path: PathBuf,
    file: BufReader<File>,
    /// The actions of each actor, if actions are scored.
    labels: Option<LabelMap>,
    /// The offset at which the last complete keyframe ends.
    end_offset: u64,
    /// Whether the end mark has been read.
    is_complete: bool,
}

impl Journal {
    /// A journal with another `fingerprint` or format is cleared. Any other file is an error.
    pub fn open(path: &Path, fingerprint: &str, labels: Option<LabelMap>) -> Result<Self> {
        let header = format!("{MAGIC}{FORMAT} {fingerprint}");
        let file = open_file(path, &header).map_err(|cause| WriteError::new(path, cause))?;
        let (file, end_offset) = (BufReader::new(file), header.len() as u64);
        Ok(Self { path: path.into(), file, labels, end_offset, is_complete: false })
    }

    /// The next keyframe. A partial one, which a kill may leave at the end, is removed.
    fn read_keyframe(&mut self) -> Result<Option<Keyframe>> {
        let result = match self.read_record() {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                let end = self.file.seek(SeekFrom::Start(self.end_offset));
                end.and_then(|end| self.file.get_ref().set_len(end)).map(|()| None)
            }
            other => other,
        };
        Ok(result.map_err(|cause| WriteError::new(&self.path, cause))?)
    }

    fn read_record(&mut self) -> io::Result<Option<Keyframe>> {
        let header = self.read_numbers(2)?;
        self.is_complete = header[0].is_nan();
        if self.is_complete {
            return Ok(None);
        }
        let mut actors = Vec::new();
        for _ in 0..header[1] as usize {
            let row = self.read_numbers(6 + self.labels.as_ref().map_or(0, LabelMap::len))?;
            let scores = Vec::from_iter(row[6..].iter().map(|&score| score as f32));
            let actions = self.labels.as_ref().map(|labels| Action::from_scores(labels, &scores));
            actors.push(Actor {
                id: row[0] as u64,
                bounds: BoundingBox::new(row[1], row[2], row[3], row[4])
                    .map_err(io::Error::other)?,
                score: (!row[5].is_nan()).then_some(row[5] as f32),
                actions: actions.unwrap_or_default(),
            });
        }
        self.end_offset = self.file.stream_position()?;
        Ok(Some(Keyframe { time: header[0], actors }))
    }

    fn read_numbers(&mut self, count: usize) -> io::Result<Vec<f64>> {
        let mut bytes = vec![0; 8 * count];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|&word| f64::from_le_bytes(word)).collect())
    }

    fn write_keyframe(&mut self, keyframe: &Keyframe) -> Result<()> {
        let mut numbers = vec![keyframe.time, keyframe.actors.len() as f64];
        for actor in &keyframe.actors {
            numbers.push(actor.id as f64);
            numbers.extend(actor.bounds.corners());
            numbers.push(actor.score.map_or(f64::NAN, f64::from));
            numbers.extend(actor.actions.iter().map(|action| f64::from(action.score)));
        }
        let bytes: Vec<u8> = numbers.into_iter().flat_map(f64::to_le_bytes).collect();
        let result = self.file.get_mut().write_all(&bytes);
        Ok(result.map_err(|cause| WriteError::new(&self.path, cause))?)
    }
}

/// The file, positioned after `header`.
fn open_file(path: &Path, header: &str) -> io::Result<File> {
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let mut start = Vec::new();
    (&file).take(header.len() as u64).read_to_end(&mut start)?;
    if start.iter().zip(MAGIC.bytes()).any(|(&found, expected)| found != expected) {
        return Err(io::Error::other("it exists, and is not a journal"));
    }
    if start != header.as_bytes() {
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(header.as_bytes())?;
    }
    Ok(file)
}
