//! The kinds of file that the commands write, and how to recognise each.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Context;
use sfmvit::files::has_generator_mark;

/// The maximum number of bytes that are read from a file's start, or from one row.
const SAMPLE_BYTES: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// Csv rows with an action and its score.
    Detections,
    /// Csv rows with no action.
    Boxes,
    JsonLines,
    /// Tracks in the format "CVAT for video".
    Cvat,
    Report,
    Rendering,
    Image,
}

impl Content {
    pub fn is_rows(self) -> bool {
        matches!(self, Self::Detections | Self::Boxes | Self::JsonLines | Self::Cvat)
    }

    /// `extension` is in lower case, and empty if there is none.
    pub fn has_extension(self, extension: &str) -> bool {
        let extensions: &[&str] = match self {
            Self::Detections | Self::Boxes => &["csv", "txt", ""],
            Self::JsonLines => &["jsonl", "ndjson"],
            Self::Cvat => &["xml"],
            Self::Report => &["html", "htm"],
            Self::Rendering => &["mp4", "gif"],
            Self::Image => &["png"],
        };
        extensions.contains(&extension)
    }

    pub fn describe_extensions(self) -> &'static str {
        match self {
            Self::Detections | Self::Boxes => ".csv",
            Self::JsonLines => ".jsonl",
            Self::Cvat => ".xml",
            Self::Report => ".html",
            Self::Rendering => ".mp4 or .gif",
            Self::Image => ".png",
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Detections | Self::JsonLines => "a file of detections",
            Self::Boxes => "a file of boxes",
            Self::Cvat => "a file of CVAT tracks",
            Self::Report => "a report",
            Self::Rendering => "a rendering",
            Self::Image => "an image",
        }
    }

    /// Whether the file at `path`, which is not empty, has this content and may be replaced.
    pub fn matches_file(self, path: &Path) -> anyhow::Result<bool> {
        let matches = match self {
            Self::Detections | Self::Boxes => self.matches_rows(path),
            Self::JsonLines => read_head(path)
                .map(|head| head.starts_with("{\"video\":") && head.contains(",\"people\":[")),
            // Manual corrections are indistinguishable from the tracks that sfmvit wrote.
            Self::Cvat => Ok(false),
            Self::Report | Self::Rendering | Self::Image => has_generator_mark(path),
        };
        matches.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Reads every row, since the user may have labelled some.
    fn matches_rows(self, path: &Path) -> io::Result<bool> {
        let is_number = |field: &&str| field.parse::<f64>().is_ok();
        let (mut has_fractional_score, mut is_first) = (false, true);
        let (mut file, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
        while file.by_ref().take(SAMPLE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            // Split from the right, since a video's id may have commas.
            match Vec::from_iter(line.trim_end().rsplitn(8, ','))[..] {
                [score, action, ref numbers @ .., _]
                    if numbers.len() == 5 && numbers.iter().all(is_number) =>
                {
                    if action.is_empty() != (self == Self::Boxes) {
                        return Ok(false);
                    }
                    has_fractional_score |=
                        score.parse::<f64>().is_ok_and(|score| score.fract() != 0.0);
                }
                // An empty keyframe. Unlike a list of exclusions or classes, a box file starts at 0 s.
                [time, _, ..]
                    if self == Self::Boxes && is_number(&time) && (!is_first || time == "0000") => {
                }
                // A killed live job may leave a truncated last row.
                _ if !is_first && !line.ends_with('\n') => {}
                _ => return Ok(false),
            }
            is_first = false;
            bytes.clear();
        }
        // Ground truth has a person's id where detections have a score.
        Ok(self == Self::Boxes || has_fractional_score)
    }
}

fn read_head(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(SAMPLE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
