//! The AVA csv writer.

use std::io::{self, BufWriter, Write};

use crate::{BoundingBox, Prediction, Time, video_id};

/// A streaming writer of AVA csv rows. Numbers keep full precision, so they round-trip exactly.
///
/// A video id that a spreadsheet would evaluate as a formula is prefixed with an apostrophe, which
/// this crate's readers remove. Whitespace around an id is trimmed.
#[derive(Debug)]
pub struct AvaWriter<W: Write> {
    output: BufWriter<W>,
}

impl<W: Write> AvaWriter<W> {
    /// Creates a buffered writer to `output`.
    pub fn new(output: W) -> Self {
        Self { output: BufWriter::with_capacity(64 << 10, output) }
    }

    /// Writes `video, seconds, x1, y1, x2, y2, action, score`.
    ///
    /// # Errors
    ///
    /// Returns an error if writing fails, `video` is not a valid id, `seconds` is out of range or
    /// the score is not finite.
    pub fn write_detection(
        &mut self,
        video: &str,
        seconds: f64,
        prediction: &Prediction,
    ) -> io::Result<()> {
        let score = validate_score(prediction.score)?;
        self.write_row_prefix(video, seconds, prediction.bounds)?;
        writeln!(self.output, "{},{score}", prediction.action)
    }

    /// Writes a person's box: a row with an empty action, and the detector's score if there is one.
    ///
    /// # Errors
    ///
    /// As for [`AvaWriter::write_detection`].
    pub fn write_box(
        &mut self,
        video: &str,
        seconds: f64,
        bounds: BoundingBox,
        score: Option<f64>,
    ) -> io::Result<()> {
        let score = score.map(validate_score).transpose()?;
        self.write_row_prefix(video, seconds, bounds)?;
        match score {
            Some(score) => writeln!(self.output, ",{score}"),
            None => writeln!(self.output, ","),
        }
    }

    /// Writes `video, seconds`: a keyframe with no people.
    ///
    /// # Errors
    ///
    /// As for [`AvaWriter::write_detection`].
    pub fn write_empty_keyframe(&mut self, video: &str, seconds: f64) -> io::Result<()> {
        self.write_keyframe(video, seconds)?;
        writeln!(self.output)
    }

    /// Flushes the buffered rows, for example to a pipe.
    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    /// Flushes the buffer and returns the underlying writer.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        self.output.into_inner().map_err(io::IntoInnerError::into_error)
    }

    fn write_row_prefix(
        &mut self,
        video: &str,
        seconds: f64,
        bounds: BoundingBox,
    ) -> io::Result<()> {
        self.write_keyframe(video, seconds)?;
        let [x1, y1, x2, y2] = bounds.corners();
        write!(self.output, ",{x1},{y1},{x2},{y2},")
    }

    fn write_keyframe(&mut self, video: &str, seconds: f64) -> io::Result<()> {
        let video = video_id::validate(video).map_err(to_invalid_input)?;
        let video = video_id::to_cell(&video);
        let time = Time::from_seconds(seconds).ok_or_else(|| {
            to_invalid_input(format!("seconds must be in 0..={}, got {seconds}", Time::MAX_SECONDS))
        })?;
        // AVA pads its times to four digits, and some tools compare them as text.
        let time = time.to_string();
        let padding = &"0000"[time.find('.').unwrap_or(time.len()).min(4)..];
        write!(self.output, "{video},{padding}{time}")
    }
}

fn validate_score(score: f64) -> io::Result<f64> {
    if score.is_finite() {
        Ok(score)
    } else {
        Err(to_invalid_input(format!("score must be finite, got {score}")))
    }
}

fn to_invalid_input(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason.to_string())
}
