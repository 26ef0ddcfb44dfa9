//! Tables of `video,start,end,action`.

use std::ops::Range;
use std::path::Path;

use super::collector::SpanCollector;
use crate::clips::split_cells;
use crate::input::Input;
use crate::table::{normalize_heading, parse_number};
use crate::{FileLocation, ParseError, Result, limits, video_id};

/// In order of preference, because a comma may also be a decimal separator.
const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];
/// The normalised headings of the video, start, end and action columns, in order of preference.
const HEADINGS: [&[&str]; 4] = [
    &["video", "videoid", "videoname", "vid", "file", "filename", "path", "clip"],
    &["start", "starts", "starttime", "startsec", "startseconds", "timestart", "begin", "from"],
    &["end", "ends", "endtime", "endsec", "endseconds", "timeend", "stop", "to"],
    &["action", "actionname", "label", "class", "activity", "event"],
];
/// The normalised headings of a column that replaces the end.
const DURATION_HEADINGS: [&str; 8] = [
    "duration",
    "durations",
    "durationsec",
    "durationseconds",
    "length",
    "lengths",
    "lengthsec",
    "lengthseconds",
];
/// Headings of Kinetics' lists and of tables with boxes.
const FOREIGN_HEADINGS: [&str; 4] = ["youtubeid", "x2", "xmax", "bottom"];
/// The length of the prefix from which a table's layout is detected.
const PROBE_BYTES: usize = 64 << 10;

/// Whether the file at `path` starts with a header or a row of spans.
pub fn has_span_rows(path: &Path) -> bool {
    Input::read_prefix(path, PROBE_BYTES as u64).is_ok_and(|text| Layout::detect(&text).is_some())
}

/// Adds the videos and spans of the table at `path` to `split`.
pub fn read_spans(path: &Path, split: &'static str, collector: &mut SpanCollector) -> Result<()> {
    let text = Input::open(path)?.into_string_with_limit(limits::MAX_CLIP_LIST_BYTES)?;
    let prefix = &text[..text.floor_char_boundary(PROBE_BYTES)];
    let mut layout = Layout::detect(prefix).unwrap_or_else(|| {
        let separator = SEPARATORS.into_iter().find(|&separator| prefix.contains(separator));
        Layout::without_header(separator.unwrap_or(','))
    });
    let mut is_first_row = layout.header.is_empty();
    for (number, line) in (1..).zip(text.lines()).skip(layout.title_line_count) {
        let location = FileLocation::Line(number);
        if line.len() > limits::MAX_LINE_BYTES {
            return Err(ParseError::LineTooLong.at(path, location));
        }
        let cells = split_cells(line, Some(layout.separator));
        if cells.is_empty() || is_comment(line) || layout.is_header(&cells) {
            continue;
        }
        if line.matches('"').count() % 2 == 1 {
            let error = ParseError::InvalidFormat("a quote is not closed on this line");
            return Err(error.at(path, location));
        }
        if std::mem::take(&mut is_first_row) && is_unknown_header(&cells) {
            let heading = cells.get(2).map(|cell| normalize_heading(cell)).unwrap_or_default();
            layout.has_durations = DURATION_HEADINGS.iter().any(|name| heading.contains(name));
        } else {
            layout
                .add_row(&cells, split, location, collector)
                .map_err(|error| error.at(path, location))?;
        }
    }
    Ok(())
}

struct Layout {
    separator: char,
    /// The columns of the video, the start, the end and the action.
    columns: [usize; 4],
    /// Whether the end's column contains durations.
    has_durations: bool,
    /// The header's cells, or none.
    header: Vec<String>,
    /// The number of lines before the header.
    title_line_count: usize,
}

impl Layout {
    fn without_header(separator: char) -> Self {
        Self {
            separator,
            columns: [0, 1, 2, 3],
            has_durations: false,
            header: Vec::new(),
            title_line_count: 0,
        }
    }

    /// Detects the layout from the first header or span row of `text`.
    fn detect(text: &str) -> Option<Self> {
        for (index, line) in text.lines().enumerate() {
            for separator in SEPARATORS.into_iter().filter(|&separator| line.contains(separator)) {
                let cells = split_cells(line, Some(separator));
                let headings = Vec::from_iter(cells.iter().map(|cell| normalize_heading(cell)));
                let find_column = |names: &[&str]| {
                    names
                        .iter()
                        .find_map(|name| headings.iter().position(|heading| heading == name))
                };
                if cells.len() >= HEADINGS.len() && find_column(&FOREIGN_HEADINGS).is_some() {
                    return None;
                }
                let [video, start, end, action] = HEADINGS.map(find_column);
                let has_durations = end.is_none();
                let end = end.or_else(|| find_column(&DURATION_HEADINGS));
                if let [Some(video), Some(start), Some(end), Some(action)] =
                    [video, start, end, action]
                {
                    let columns = [video, start, end, action];
                    return Some(Self {
                        separator,
                        columns,
                        has_durations,
                        header: cells,
                        title_line_count: index,
                    });
                }
                // A numeric last cell could belong to a box or to a classification list.
                if let [_, start, end, action] = &cells[..]
                    && parse_time("start", start).is_ok()
                    && (end.is_empty() || parse_time("end", end).is_ok())
                    && action.contains(char::is_alphabetic)
                    && parse_number("action", action).is_err()
                {
                    return Some(Self::without_header(separator));
                }
            }
        }
        None
    }

    /// Whether `cells` is the header, which concatenated files repeat.
    fn is_header(&self, cells: &[String]) -> bool {
        cells.len() == self.header.len()
            && cells.iter().zip(&self.header).all(|(cell, name)| cell.eq_ignore_ascii_case(name))
    }

    fn add_row(
        &self,
        cells: &[String],
        split: &'static str,
        location: FileLocation,
        collector: &mut SpanCollector,
    ) -> Result<(), ParseError> {
        let column_count = self.header.len().max(HEADINGS.len());
        if cells.len() > column_count {
            let expected =
                format!("the table has {column_count}; quote a value that contains the separator");
            return Err(ParseError::ColumnCount { found: cells.len(), expected });
        }
        let [video, start, end, action] = match cells {
            [video] => [video.as_str(), "", "", ""],
            _ => self.columns.map(|column| cells.get(column).map_or("", String::as_str)),
        };
        let span = match (start, end, action) {
            ("", "", "") => None,
            (_, _, "") => {
                return Err(ParseError::InvalidFormat(
                    "the row has no action; expected video, start, end, action",
                ));
            }
            _ => Some((parse_range(start, end, self.has_durations)?, action)),
        };
        collector.reserve_spans(1)?;
        collector.add_video(split, &video_id::from_cell(video)?, location, span)
    }
}

/// Some video names start with "#", so a comment needs the space.
fn is_comment(line: &str) -> bool {
    line.starts_with("# ")
}

/// Whether a first row is a header with other names than [`HEADINGS`], or only the video's.
fn is_unknown_header(cells: &[String]) -> bool {
    // Frame numbers must not be read as seconds.
    let is_heading = |cell: &String| {
        cell.starts_with(char::is_alphabetic) && !normalize_heading(cell).contains("frame")
    };
    match cells {
        [video] => video.eq_ignore_ascii_case("video"),
        [_, start, end, _] => is_heading(start) && is_heading(end),
        _ => false,
    }
}

/// An empty `end` is the video's end. If `is_duration`, `end` is relative to `start`.
fn parse_range(start: &str, end: &str, is_duration: bool) -> Result<Range<f64>, ParseError> {
    let start_seconds = parse_time("start", start)?;
    if is_duration && !end.is_empty() {
        let end_seconds = start_seconds + parse_time("duration", end)?;
        if end_seconds <= start_seconds {
            return Err(ParseError::invalid_value("duration", end, "must be above 0"));
        }
        return Ok(start_seconds..end_seconds);
    }
    let end_seconds = if end.is_empty() { f64::INFINITY } else { parse_time("end", end)? };
    if end_seconds <= start_seconds {
        let reason = "does not end after its start; expected an end time, not a duration";
        return Err(ParseError::invalid_value("span", &format!("{start} to {end}"), reason));
    }
    Ok(start_seconds..end_seconds)
}

/// Parses seconds, `mm:ss.s` or `hh:mm:ss.s`.
fn parse_time(field: &'static str, text: &str) -> Result<f64, ParseError> {
    let parts = Vec::from_iter(text.splitn(3, ':'));
    let add_part = |total: f64, (index, part): (usize, &&str)| {
        let value = parse_number(field, part).ok().filter(|value| value.is_sign_positive())?;
        let is_valid =
            (index == 0 || value < 60.0) && (index + 1 == parts.len() || value.fract() == 0.0);
        is_valid.then_some(total * 60.0 + value)
    };
    let seconds = parts.iter().enumerate().try_fold(0.0, add_part);
    seconds.filter(|&seconds| seconds <= limits::MAX_TIME).ok_or_else(|| {
        let reason = "is not a time; write seconds, mm:ss.s or hh:mm:ss.s";
        ParseError::invalid_value(field, text, reason)
    })
}
