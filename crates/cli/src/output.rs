//! The destination of the rows of `detect` and `people`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sfmvit::Video;
use sfmvit::files::{AtomicFile, WriteError};

use crate::counts::Counts;
use crate::destination::{is_device, is_stdout};
use crate::failure::{Failure, has_valid_rows};
use crate::partial::{PartialOutput, ROWS_FILE};
use crate::terminal::{IgnoreClosedPipe, print_json, print_message};
use crate::videos::BatchResult;

/// Rows are written as they are computed.
pub enum Output {
    /// Standard output or a device.
    Stream(Box<dyn Write>),
    /// The file of a live source. It is never complete, so rows are appended to it directly.
    Log { file: File, _lock: PartialOutput },
    /// A file that is created at `path` only when the job ends.
    File { path: PathBuf, partial: PartialOutput },
}

/// Opens `path` for appending, after removing a last row that a killed job left incomplete.
fn open_log(path: &Path) -> io::Result<File> {
    const MAX_ROW_BYTES: u64 = 1 << 24;
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let (start, mut tail) = (file.metadata()?.len().saturating_sub(MAX_ROW_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut tail)?;
    let complete_length = tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1);
    file.set_len(start + complete_length as u64)?;
    // Append mode also lets the user truncate the file while the job runs.
    File::options().append(true).open(path)
}

impl Output {
    /// `path` must have been validated. With `has_other_file`, a closed pipe does not stop the job.
    pub fn new(path: Option<&Path>, is_live: bool, has_other_file: bool) -> anyhow::Result<Self> {
        let stream: Box<dyn Write> = match path.filter(|path| !is_stdout(path)) {
            None => Box::new(io::stdout()),
            Some(path) if is_device(path) => Box::new(AtomicFile::create(path)?),
            Some(path) if is_live => {
                let _lock = PartialOutput::open(path)?;
                let file = open_log(path).map_err(|cause| WriteError::new(path, cause))?;
                return Ok(Self::Log { file, _lock });
            }
            Some(path) => {
                return Ok(Self::File { path: path.into(), partial: PartialOutput::open(path)? });
            }
        };
        Ok(Self::Stream(if has_other_file { Box::new(IgnoreClosedPipe(stream)) } else { stream }))
    }

    /// Appends a timestamp to the id of `video` if a log already has rows, since each job's times
    /// start from 0.
    pub fn make_id_unique(&self, video: Video) -> Video {
        match self {
            Self::Log { file, .. } if file.metadata().is_ok_and(|metadata| metadata.len() > 0) => {
                let milliseconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
                let id = format!("{}@{milliseconds}", video.id());
                video.with_id(id)
            }
            _ => video,
        }
    }

    /// The path of a video's journal, if the output is a file. Prints a message if it exists.
    pub fn find_journal(
        &self,
        video_name: &str,
        compute_fingerprint: impl FnOnce() -> sfmvit::Result<String>,
    ) -> anyhow::Result<Option<PathBuf>> {
        let Self::File { partial, .. } = self else { return Ok(None) };
        let path = partial.get_journal_path(&compute_fingerprint()?);
        if path.exists() {
            print_message(format!("{video_name}: resuming an earlier run"));
        }
        Ok(Some(path))
    }

    /// Calls `write` to append one video's rows. If it fails, they are removed from a file again,
    /// unless the video is only damaged.
    pub fn write_video<R>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> anyhow::Result<R>,
    ) -> anyhow::Result<R> {
        let rows = match self {
            Self::Stream(stream) => return write(stream),
            Self::Log { file, .. } => return write(file),
            Self::File { partial, .. } => &mut partial.rows,
        };
        let start = rows.seek(SeekFrom::End(0))?;
        let result = write(rows);
        if !has_valid_rows(&result) {
            rows.set_len(start)?;
        }
        result
    }

    /// Commits the file, prints `counts` if `json` is set, and returns an error if any video failed.
    /// A failed job never replaces an earlier result.
    pub fn finish(self, batch: BatchResult, counts: Counts, json: bool) -> anyhow::Result<()> {
        let has_rows = batch.success_count > 0 || batch.failures.contains(&Failure::Damaged);
        if let Self::File { path, mut partial } = self {
            let name = path.display();
            if batch.failures.contains(&Failure::System) {
                partial.keep_directory();
                print_message(format!(
                    "{name} was not written. Run the same command again to resume from {}",
                    partial.directory().display()
                ));
            } else if batch.failures.is_empty() || has_rows && !path.exists() {
                partial.commit_rows(&path)?;
            } else if has_rows {
                partial.keep_directory();
                print_message(format!(
                    "{name} is unchanged, since this run is incomplete. Its rows are in {}",
                    partial.directory().join(ROWS_FILE).display()
                ));
            }
        }
        if json && (has_rows || batch.failures.is_empty()) {
            print_json(&serde_json::json!({
                "videos": batch.success_count,
                "failed": batch.failures.len(),
                "keyframes": counts.keyframe_count,
                "boxes": counts.box_count,
            }))?;
        }
        batch.into_result()
    }
}
