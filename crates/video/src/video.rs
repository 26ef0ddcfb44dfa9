//! Opens a video from any supported source.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::{fmt, fs, iter};

use crate::address::Address;
use crate::directory::list_frame_files;
use crate::error::{Error, Result, check_fps};
use crate::ffmpeg::{self, FrameSelection, LiveStream, VideoFile};
use crate::frame::{Frame, TimedFrame, check_size};
use crate::image_file::{is_image_path, probe_images};
use crate::live::Live;
use crate::metadata::{DEFAULT_FPS, Header, ScanResult};
use crate::timeline::{LazyFrame, Timeline, create_constant_rate_timeline};
use crate::tone::SampleRange;
use crate::url::redact_url;

/// An opened video that can be read once: a file, a frame directory, a live source or in-memory
/// frames.
pub struct Video {
    pub(crate) id: String,
    pub(crate) path: Option<PathBuf>,
    pub(crate) header: Header,
    pub(crate) source: Source,
}

pub(crate) enum Source {
    File(Box<VideoFile>),
    Directory { files: Vec<PathBuf>, first_number: u64, sample_range: Option<SampleRange> },
    Memory(Box<dyn Iterator<Item = Frame> + Send>),
    Live(LiveStream),
}

impl Video {
    /// The frame rate that [`Video::open`] assumes for a video without timestamps, such as a frame
    /// directory.
    pub const DEFAULT_FPS: f64 = DEFAULT_FPS;

    /// Opens a video file, or a directory of numbered PNG or JPEG frames at 25 fps.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_fps(path, Self::DEFAULT_FPS)
    }

    /// Like [`Video::open`]. `fps` applies to a video without [timestamps](Self::has_timestamps).
    pub fn open_with_fps(path: impl AsRef<Path>, fps: f64) -> Result<Self> {
        let path = path.as_ref();
        check_fps("`fps`", fps)?;
        let metadata = fs::metadata(path).map_err(|reason| {
            // A nonexistent path may be a URL that contains a password.
            Error::Read { path: redact_url(&path.to_string_lossy()).into(), reason }
        })?;
        if metadata.is_dir() {
            Self::open_directory(path, fps)
        } else if !metadata.is_file() {
            Err(Error::not_video(path, "it is a pipe or a device"))
        } else if metadata.len() == 0 {
            Err(Error::not_video(path, "it is empty"))
        } else if is_image_path(path) {
            Err(Error::not_video(path, "it is a single image"))
        } else {
            let file = ffmpeg::probe_file(path, fps)?;
            Ok(Self {
                id: Self::get_default_id(path)?,
                path: Some(path.into()),
                header: file.header,
                source: Source::File(Box::new(file)),
            })
        }
    }

    fn open_directory(path: &Path, fps: f64) -> Result<Self> {
        let (first_number, files) = list_frame_files(path)?;
        let ((width, height), sample_range) = probe_images(&files)?;
        Ok(Self {
            id: Self::get_default_id(path)?,
            path: Some(path.into()),
            header: Header { width, height, fps, duration: Some(files.len() as f64 / fps) },
            source: Source::Directory { files, first_number, sample_range },
        })
    }

    /// Returns the [`id`](Self::id) that opening the file or directory at `path` assigns.
    pub fn get_default_id(path: &Path) -> Result<String> {
        // `.` and `..` have no file name.
        let resolved_path = match path.file_name() {
            Some(_) => path.to_owned(),
            None => path.canonicalize().map_err(Error::read(path))?,
        };
        let id = if path.is_dir() { resolved_path.file_name() } else { resolved_path.file_stem() };
        Ok(id.unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Creates a video from equally sized `frames` at `fps`. Only the first frame is consumed
    /// eagerly, so the iterator may be infinite.
    pub fn from_frames<I>(id: impl Into<String>, frames: I, fps: f64) -> Result<Self>
    where
        I: IntoIterator<Item = Frame, IntoIter: Send + 'static>,
    {
        let id = id.into();
        check_fps("`fps`", fps)?;
        let mut frames = frames.into_iter();
        let (min_count, max_count) = frames.size_hint();
        let first = frames.next().ok_or_else(|| Error::InvalidArgument {
            name: format!("the frame count of {id}"),
            value: "0".into(),
            expected: "at least 1".into(),
        })?;
        Ok(Self {
            id,
            path: None,
            header: Header {
                width: first.width(),
                height: first.height(),
                fps,
                duration: (max_count == Some(min_count)).then_some(min_count as f64 / fps),
            },
            source: Source::Memory(Box::new(iter::once(first).chain(frames))),
        })
    }

    /// Returns whether `source` is a live source for [`Video::live`]. An existing file or directory
    /// of that name takes precedence.
    pub fn is_live(source: impl AsRef<OsStr>) -> bool {
        Address::parse(source.as_ref()).is_some()
    }

    /// Opens `-` (the standard input), a named pipe, a camera such as `/dev/video0` or a URL such
    /// as `rtsp://camera/main`, and blocks until the first frame arrives.
    pub fn live(source: impl AsRef<OsStr>) -> Result<Self> {
        Self::live_with(source, Live::default())
    }

    /// Like [`Video::live`], with `options`. Returns [`Error::Stopped`] if `options.stop` is
    /// triggered before the first frame.
    pub fn live_with(source: impl AsRef<OsStr>, options: Live) -> Result<Self> {
        let source = source.as_ref();
        check_fps("`fps`", options.fps)?;
        let address = Address::parse(source).ok_or_else(|| Error::InvalidArgument {
            name: "the live source".into(),
            value: redact_url(&source.to_string_lossy()),
            expected: "-, a pipe, a camera, or an rtsp, rtmp, http, udp, srt or tcp URL".into(),
        })?;
        if source == "-" && io::stdin().is_terminal() {
            return Err(address.create_error("it is a terminal, not a pipe"));
        }
        if address.has_secrets && source.to_string_lossy().contains(['\n', '\r', '\0']) {
            return Err(address.create_error("its URL contains a line break or a null character"));
        }
        let (header, stream) = ffmpeg::open_stream(&address, options)?;
        Ok(Self { id: address.id, path: None, header, source: Source::Live(stream) })
    }

    /// The file stem, the directory name, the stream's host, or the id that the caller assigned.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Replaces the id, for example with one from [`list_videos`](crate::list_videos).
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Whether the video stores its own timing. It is false for a frame directory, raw MJPEG, a
    /// bitstream without a frame rate and in-memory frames, which use the caller's `fps`.
    pub fn has_timestamps(&self) -> bool {
        match &self.source {
            Source::File(file) => file.has_timestamps,
            Source::Live(stream) => stream.has_timestamps,
            Source::Directory { .. } | Source::Memory(_) => false,
        }
    }

    /// The number in the name of a frame directory's first file. That frame is still frame 1.
    pub fn first_frame_number(&self) -> Option<u64> {
        match self.source {
            Source::Directory { first_number, .. } => Some(first_number),
            _ => None,
        }
    }

    /// The file or directory, or `None` for a live or in-memory video.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The frame size, frame rate and estimated duration.
    pub fn header(&self) -> Header {
        self.header
    }

    /// Streams every frame. If frames are missing, the last item is [`Error::Damaged`].
    pub fn frames(self) -> Result<Frames> {
        Ok(Frames(Some(self.into_timeline(FrameSelection::ALL)?)))
    }

    /// Decodes the whole video to count its frames. A file's frames are not converted to RGB.
    pub fn scan(self) -> Result<ScanResult> {
        if let Source::File(file) = &self.source {
            return ffmpeg::scan_file(file, |_| ());
        }
        let mut result = ScanResult { frame_count: 0, duration: 0.0 };
        for frame in self.frames()? {
            let frame = frame?;
            result = ScanResult { frame_count: frame.number, duration: frame.end };
        }
        Ok(result)
    }

    /// The name used in messages: the path, the redacted URL, or else the id.
    pub fn name(&self) -> String {
        match (&self.path, &self.source) {
            (Some(path), _) => path.display().to_string(),
            (_, Source::Live(stream)) => stream.name.clone(),
            _ => self.id.clone(),
        }
    }

    pub(crate) fn into_timeline(self, selection: FrameSelection) -> Result<Timeline> {
        let size = (self.header.width, self.header.height);
        Ok(match self.source {
            Source::File(file) => ffmpeg::decode_selection(&file, selection)?,
            Source::Live(stream) => stream.timeline,
            Source::Directory { files, sample_range, .. } => {
                let to_lazy_frame = move |path| Ok(LazyFrame::File { path, size, sample_range });
                create_constant_rate_timeline(files.into_iter().map(to_lazy_frame), self.header.fps)
            }
            Source::Memory(frames) => {
                let lazy_frames = (1u64..).zip(frames).map(move |(number, frame)| {
                    check_size(&frame, size, || format!("frame {number} of {}", self.id))?;
                    Ok(LazyFrame::Decoded(frame))
                });
                create_constant_rate_timeline(lazy_frames, self.header.fps)
            }
        })
    }
}

impl fmt::Debug for Video {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Video")
            .field("id", &self.id)
            .field("path", &self.path)
            .field("header", &self.header)
            .finish_non_exhaustive()
    }
}

/// An iterator over every frame of a video. It ends after an error, and dropping it stops the
/// decoder.
pub struct Frames(Option<Timeline>);

impl Iterator for Frames {
    type Item = Result<TimedFrame>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut timeline = self.0.take()?;
        let timed_frame = timeline.next()?.and_then(|mut entry| {
            Ok(TimedFrame {
                number: entry.number,
                time: entry.start,
                end: entry.end,
                frame: entry.frame.load()?,
            })
        });
        self.0 = timed_frame.is_ok().then_some(timeline);
        Some(timed_frame)
    }
}

impl fmt::Debug for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frames").finish_non_exhaustive()
    }
}
