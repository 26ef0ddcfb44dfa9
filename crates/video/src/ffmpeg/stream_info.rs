//! Parses a live source's properties from ffmpeg's log, because it cannot be probed in advance.

use std::collections::HashMap;

use super::color::{ColorTags, PixelFormat};
use super::orientation::Orientation;

/// Parses the input's description, two `showinfo` filters (before and after the conversion) and the
/// header of a `framecrc` output, in that order.
#[derive(Clone, Default)]
pub(super) struct StreamInfo {
    pub format_name: String,
    pub color: ColorTags,
    pub output_format: Option<PixelFormat>,
    pub frame_orientation: Option<Orientation>,
    pub fps: Option<f64>,
    /// Parsed last, so it marks the end of the information.
    pub size: Option<(u32, u32)>,
    streams: HashMap<u32, InputStream>,
    current_stream: Option<u32>,
    selected_stream: Option<u32>,
}

#[derive(Clone, Default)]
pub(super) struct InputStream {
    /// For example `Video: mjpeg, yuvj420p, 640x480, 25 tbr, 25 tbn`.
    pub description: String,
    pub orientation: Option<Orientation>,
}

impl StreamInfo {
    pub fn parse_line(&mut self, line: &str) {
        if let Some(name) = get_token_after(line, "Input #0, ") {
            self.format_name = name.trim_end_matches(',').into();
        }
        if self.selected_stream.is_none() {
            self.parse_stream_line(line);
        }
        if let Some(name) = get_token_after(line, " fmt:") {
            if self.color.pixel_format.is_empty() {
                self.color.pixel_format = name.into();
            } else if self.output_format.is_none() {
                self.output_format =
                    PixelFormat::ALL.into_iter().find(|format| format.get_name() == name);
            }
        }
        for (label, tag) in [
            ("color_trc:", &mut self.color.transfer),
            ("color_primaries:", &mut self.color.primaries),
        ] {
            if let Some(value) = get_token_after(line, label).filter(|_| tag.is_empty()) {
                *tag = value.into();
            }
        }
        if !self.color.pixel_format.is_empty() && self.output_format.is_none() {
            self.frame_orientation = self.frame_orientation.or(parse_rotation(line));
        }
        if let Some((seconds, frames)) = parse_pair(line, "#tb 0: ", '/') {
            self.fps = Some(f64::from(frames) / f64::from(seconds));
        }
        self.size = parse_pair(line, "#dimensions 0: ", 'x');
    }

    fn parse_stream_line(&mut self, line: &str) {
        if let Some((_, remainder)) = line.split_once("Stream #0:") {
            let index = remainder.split(|c: char| !c.is_ascii_digit()).next();
            self.current_stream = index.and_then(|index| index.parse().ok());
            if remainder.contains(" -> #") {
                self.selected_stream = self.current_stream;
            } else if let Some(index) = self.current_stream {
                self.streams.entry(index).or_default().description = remainder.into();
            }
        } else if let Some((index, orientation)) = self.current_stream.zip(parse_rotation(line)) {
            self.streams.entry(index).or_default().orientation = Some(orientation);
        }
    }

    /// The stream that ffmpeg decodes.
    pub fn get_selected_stream(&self) -> InputStream {
        self.selected_stream.and_then(|index| self.streams.get(&index)).cloned().unwrap_or_default()
    }
}

fn get_token_after<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    line.split_once(label)?.1.split_whitespace().next()
}

fn parse_rotation(line: &str) -> Option<Orientation> {
    get_token_after(line, "rotation of ")?.parse().ok().map(Orientation::from_degrees)
}

/// Parses the two numbers in a line such as `#dimensions 0: 640x480`.
fn parse_pair(line: &str, label: &str, separator: char) -> Option<(u32, u32)> {
    let (first, second) = get_token_after(line, label)?.split_once(separator)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}
