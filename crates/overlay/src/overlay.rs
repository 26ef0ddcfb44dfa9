//! Renders keyframes over a video as they arrive.

use std::fmt;
use std::path::Path;

use sfmvit_tracking::Keyframe;
use sfmvit_video::{Frames, Mp4Writer, TimedFrame, Video};

use crate::error::{Error, Result};
use crate::gif_writer::GifWriter;
use crate::interpolation::Interpolator;
use crate::renderer::Renderer;
use crate::style::Style;

/// The result of [`Overlay::finish`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RenderResult {
    /// The number of source frames that were rendered.
    pub frame_count: u64,
    /// Label characters that no font has, which are drawn as empty boxes. See [`Style::font`].
    pub missing_characters: String,
    /// Whether the MP4 has no audio because the source's audio could not be decoded.
    pub has_dropped_audio: bool,
}

/// Renders keyframes over a video, and encodes it incrementally.
///
/// The output file is created only by [`Overlay::finish`]. Dropping the overlay leaves no temporary
/// file, and neither does killing the process, except for an MP4 on systems other than Linux.
pub struct Overlay {
    frames: Frames,
    /// A decoded frame that cannot be rendered until later keyframes arrive.
    pending_frame: Option<TimedFrame>,
    /// The error that ended `frames`, which `finish` returns.
    source_error: Option<sfmvit_video::Error>,
    interpolator: Interpolator,
    renderer: Renderer,
    writer: Writer,
    frame_count: u64,
}

enum Writer {
    Mp4(Mp4Writer),
    Gif(GifWriter),
}

impl Overlay {
    /// Starts writing `video` to `path`, whose extension is `.mp4` or `.gif`.
    pub fn create(video: Video, path: impl AsRef<Path>, style: Style) -> Result<Self> {
        let path = path.as_ref();
        if let (Some(Ok(source)), Ok(output)) =
            (video.path().map(Path::canonicalize), path.canonicalize())
            && source == output
        {
            return Err(Error::SameFile(path.into()));
        }
        let renderer = Renderer::new(&style, video.header())?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let writer = match extension.to_str() {
            Some("mp4") => Writer::Mp4(Mp4Writer::create(path, &video)?),
            Some("gif") => Writer::Gif(GifWriter::create(path, video.header())?),
            _ => return Err(Error::UnsupportedFormat(path.into())),
        };
        Ok(Self {
            frames: video.frames()?,
            pending_frame: None,
            source_error: None,
            interpolator: Interpolator::new(style.interval),
            renderer,
            writer,
            frame_count: 0,
        })
    }

    /// Adds the next keyframe, and writes the frames that no later keyframe can affect. Keyframes
    /// with no actors must be pushed too.
    pub fn push(&mut self, keyframe: Keyframe) -> Result<()> {
        self.interpolator.push(keyframe)?;
        self.render_until(self.interpolator.get_finalized_time())
    }

    /// Writes the remaining frames and commits the output file.
    ///
    /// If the source is damaged, the frames that decode are still committed, and the decoding error
    /// is then returned as [`Error::Video`]. If no frame decodes, no file is written.
    pub fn finish(mut self) -> Result<RenderResult> {
        self.render_until(f64::INFINITY)?;
        if let Some(error) = self.source_error.take_if(|_| self.frame_count == 0) {
            return Err(error.into());
        }
        let has_dropped_audio =
            matches!(&self.writer, Writer::Mp4(writer) if writer.has_dropped_audio());
        match self.writer {
            Writer::Mp4(writer) => writer.finish()?,
            Writer::Gif(writer) => writer.finish()?,
        }
        if let Some(error) = self.source_error {
            return Err(error.into());
        }
        Ok(RenderResult {
            frame_count: self.frame_count,
            missing_characters: self.renderer.collect_missing_characters(),
            has_dropped_audio,
        })
    }

    fn render_until(&mut self, end_time: f64) -> Result<()> {
        loop {
            if self.pending_frame.is_none() && self.source_error.is_none() {
                match self.frames.next().transpose() {
                    Ok(frame) => self.pending_frame = frame,
                    Err(error) if error.is_invalid_video() => self.source_error = Some(error),
                    Err(error) => return Err(error.into()),
                }
            }
            let Some(mut timed_frame) =
                self.pending_frame.take_if(|timed_frame| timed_frame.time < end_time)
            else {
                return Ok(());
            };
            let actors = self.interpolator.interpolate_actors(timed_frame.time, timed_frame.end);
            timed_frame.frame = self.renderer.render_frame(timed_frame.frame, &actors)?;
            match &mut self.writer {
                Writer::Mp4(writer) => writer.write(&timed_frame)?,
                Writer::Gif(writer) => writer.write(&timed_frame)?,
            }
            self.frame_count += 1;
        }
    }
}

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Overlay");
        fields.field("frame_count", &self.frame_count).finish_non_exhaustive()
    }
}
