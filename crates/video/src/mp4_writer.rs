//! Encodes frames as H.264 in MP4.

use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};
use crate::ffmpeg::audio::{Audio, MAX_FRAME_DURATION, add_audio, select_audio};
use crate::ffmpeg::ffprobe::Version;
use crate::ffmpeg::process::{Process, create_command};
use crate::frame::{TimedFrame, check_size};
use crate::metadata::Header;
use crate::video::{Source, Video};

/// Most players require 4:2:0, which requires even dimensions, and guess the colour space unless it
/// is tagged.
const YUV_FILTERS: &str = "pad=ceil(iw/2)*2:ceil(ih/2)*2,\
    scale=out_color_matrix=bt709:out_range=tv,format=yuv420p,\
    setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709";

/// A frame longer than this many seconds is written once, with a long duration, instead of being
/// repeated.
const MAX_REPEAT_DURATION: f64 = 10.0;

/// Writes frames to an MP4 file with a source video's size, frame rate and audio. Requires ffmpeg.
///
/// The file is created atomically when [`Mp4Writer::finish`] succeeds. An odd width or height is
/// padded with one black line.
pub struct Mp4Writer {
    // Dropped first, so that ffmpeg has exited before an incomplete file is removed.
    process: Process,
    file: OutputFile,
    path: PathBuf,
    header: Header,
    audio: Audio,
    /// The index, at the nominal rate, of the next frame on the source's timeline.
    next_index: u64,
    /// The number of frame indices removed with clock jumps.
    removed_count: u64,
}

impl Mp4Writer {
    /// Starts encoding to `path` with the size, frame rate and audio of `video`.
    pub fn create(path: impl AsRef<Path>, video: &Video) -> Result<Self> {
        let (path, header) = (path.as_ref(), video.header());
        let mut ffmpeg = create_command("ffmpeg");
        let (file, url) = create_output_file(path, &mut ffmpeg)?;
        // IVF is the simplest container that stores timestamps for raw frames.
        ffmpeg.args(["-nostats", "-y", "-f", "ivf", "-c:v", "rawvideo", "-i", "pipe:0"]);
        ffmpeg.stdin(Stdio::piped());
        let mut audio = Audio::Absent;
        let version;
        if let Source::File(source) = &video.source {
            (audio, version) = (select_audio(source)?, source.version);
            if let Audio::Stream(index) = audio {
                add_audio(&mut ffmpeg, source, index);
            }
        } else {
            version = Version::query_installed(path)?;
        }
        let (numerator, denominator) = approximate_fraction(header.fps);
        ffmpeg
            .args(["-map", "0:v", "-vf", YUV_FILTERS, version.get_sync_option(), "passthrough"])
            .args(["-enc_time_base:v", &format!("{denominator}:{numerator}")])
            .args(["-c:v", "libx264", "-preset", "veryfast", "-crf", "20"])
            // The first track's handler name precedes its sample tables, so the marker is near the
            // start of the file.
            .args(["-metadata:s", &format!("handler_name={}", sfmvit_files::GENERATOR_MARK)])
            .args(["-movflags", "+faststart", "-f", "mp4"])
            .arg(url);
        let process = Process::start(ffmpeg, path, |_, _| ())?;
        let path = path.into();
        let mut writer =
            Self { process, file, path, header, audio, next_index: 0, removed_count: 0 };
        writer.write_input(&[
            b"DKIF\0\0\x20\0RGB\x18",
            &(header.width as u16).to_le_bytes(),
            &(header.height as u16).to_le_bytes(),
            &numerator.to_le_bytes(),
            &denominator.to_le_bytes(),
            &[0; 8],
        ])?;
        Ok(writer)
    }

    /// Whether the source has undecodable audio, which the output omits.
    pub fn has_dropped_audio(&self) -> bool {
        self.audio == Audio::Undecodable
    }

    /// Writes a frame that lasts until its `end`. The output has the constant nominal frame rate,
    /// so frames of a variable-rate source are repeated or dropped to stay synchronised with the
    /// audio.
    pub fn write(&mut self, timed_frame: &TimedFrame) -> Result<()> {
        let Header { width, height, fps, .. } = self.header;
        let get_name = || format!("frame {} of {}", timed_frame.number, self.path.display());
        check_size(&timed_frame.frame, (width, height), get_name)?;
        let index_count =
            ((timed_frame.end * fps - 0.5).ceil() as u64).saturating_sub(self.next_index);
        let duration = index_count as f64 / fps;
        let repeat_count = if duration > MAX_REPEAT_DURATION { 1 } else { index_count };
        let pixels = timed_frame.frame.pixels();
        for index in self.next_index..self.next_index + repeat_count {
            let pts = index - self.removed_count;
            self.write_input(&[&(pixels.len() as u32).to_le_bytes(), &pts.to_le_bytes(), pixels])?;
        }
        self.next_index += index_count;
        if duration > MAX_FRAME_DURATION {
            self.removed_count += index_count - 1;
        }
        Ok(())
    }

    fn write_input(&mut self, parts: &[&[u8]]) -> Result<()> {
        let input = self.process.child.stdin.as_mut();
        if input.is_some_and(|input| parts.iter().all(|part| input.write_all(part).is_ok())) {
            return Ok(());
        }
        self.wait_for_exit()?;
        Err(self.create_error("ffmpeg closed its input".into()))
    }

    /// Finalises the file and moves it to its destination.
    pub fn finish(mut self) -> Result<()> {
        if self.next_index == 0 {
            return Err(self.create_error("no frames were written".into()));
        }
        self.wait_for_exit()?;
        Ok(self.file.commit()?)
    }

    /// Closes ffmpeg's input and waits for it to exit.
    fn wait_for_exit(&mut self) -> Result<()> {
        let exit = self.process.finish(&self.path)?;
        // Older versions of ffmpeg report success even if the end of the file did not fit on the
        // disk.
        if exit.failure.is_some() || exit.log.has_incomplete_output {
            let reason = exit.failure.or(exit.log.join_errors());
            return Err(
                self.create_error(reason.unwrap_or_else(|| "the file is incomplete".into()))
            );
        }
        Ok(())
    }

    fn create_error(&self, reason: String) -> Error {
        Error::Encode { path: self.path.clone(), reason }
    }
}

#[cfg(target_os = "linux")]
type OutputFile = sfmvit_files::UnnamedFile;
#[cfg(not(target_os = "linux"))]
type OutputFile = sfmvit_files::AtomicFile;

/// Returns the output file and its URL for ffmpeg. ffmpeg reopens the file to move the index to the
/// start, and only Linux supports that for an unnamed file.
#[cfg(target_os = "linux")]
fn create_output_file(path: &Path, ffmpeg: &mut Command) -> Result<(OutputFile, OsString)> {
    let file = OutputFile::create(path)?;
    let duplicate = file.as_file().try_clone();
    ffmpeg.stdout(duplicate.map_err(|cause| sfmvit_files::WriteError::new(path, cause))?);
    Ok((file, "file:/proc/self/fd/1".into()))
}

#[cfg(not(target_os = "linux"))]
fn create_output_file(path: &Path, _: &mut Command) -> Result<(OutputFile, OsString)> {
    let file = OutputFile::create(path)?;
    let url = crate::url::to_file_url(file.working_path());
    Ok((file, url))
}

/// Returns the first continued-fraction convergent within a relative error of 1e-9 of `value`.
fn approximate_fraction(value: f64) -> (u32, u32) {
    let (mut previous, mut current, mut remainder) = ((1.0, 0.0), (value.floor(), 1.0), value);
    while (current.0 / current.1 / value - 1.0).abs() > 1e-9 {
        remainder = 1.0 / remainder.fract();
        let term = remainder.floor();
        (previous, current) =
            (current, (term * current.0 + previous.0, term * current.1 + previous.1));
    }
    (current.0 as u32, current.1 as u32)
}

impl fmt::Debug for Mp4Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Mp4Writer");
        fields.field("path", &self.path).finish_non_exhaustive()
    }
}
