//! Detection of a table's separator and first data row, and reading of records with line numbers.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;

use csv::StringRecord;

use super::{columns, number};
use crate::input::Input;
use crate::{Error, FileLocation, ParseError, Result, limits, video_id};

/// Ties resolve to the later separator, because a comma may also be a decimal separator.
const SEPARATORS: [u8; 4] = *b"|,;\t";
const BUFFER_BYTES: usize = 64 << 10;

pub struct Records {
    path: PathBuf,
    reader: csv::Reader<RecordLimitReader>,
    skipped_line_count: u64,
    line: u64,
    pub header: Option<Header>,
    current: StringRecord,
}

pub struct Header {
    pub line: u64,
    pub names: StringRecord,
}

/// The criteria that distinguish a table's first data row from the title lines before it.
#[derive(Clone, Copy)]
pub struct FirstRowCriteria {
    /// The minimum number of numeric cells.
    pub number_count: usize,
    /// Whether `video,time` rows directly above it belong to the table.
    pub allows_empty_keyframes: bool,
}

impl Records {
    /// Detects the separator and header, and skips to the first data row.
    pub fn open(input: Input, criteria: FirstRowCriteria) -> Result<Self> {
        let path = input.path.clone();
        // The appended newline makes the last record's line number consistent with the others.
        let mut text = BufReader::new(input.into_text_reader().chain(&b"\n"[..]));
        let mut preamble: Vec<(u64, String)> = Vec::new();
        let mut line = 0;
        let (mut first_row, mut separator) = loop {
            line += 1;
            let to_line_error = |error: ParseError| error.at(&path, FileLocation::Line(line));
            let mut bytes = Vec::new();
            let mut limited = (&mut text).take(limits::MAX_LINE_BYTES as u64 + 2);
            limited.read_until(b'\n', &mut bytes).map_err(|cause| Error::read(&path, cause))?;
            if bytes.len() > limits::MAX_LINE_BYTES + 1 {
                return Err(to_line_error(ParseError::LineTooLong));
            }
            let row = String::from_utf8(bytes).ok().filter(|row| !row.contains('\0'));
            let row = row.ok_or_else(|| to_line_error(ParseError::InvalidEncoding))?;
            if row.is_empty() {
                break (row, None);
            } else if row.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c)) {
                continue;
            } else if let Some(separator) = detect_separator(&row, criteria.number_count) {
                break (row, Some(separator));
            } else if preamble.len() == limits::MAX_TITLE_LINES {
                match detect_empty_keyframe_separator(&row)
                    .filter(|_| criteria.allows_empty_keyframes)
                {
                    Some(separator) => break (row, Some(separator)),
                    None => return Err(NO_ROWS.at(&path, FileLocation::Line(preamble[0].0))),
                }
            }
            preamble.push((line, row));
        };

        if criteria.allows_empty_keyframes {
            separator = separator.or_else(|| detect_empty_keyframe_separator(&preamble.last()?.1));
            while let Some(separator) = separator
                && let Some((row_line, row)) =
                    preamble.pop_if(|(_, text)| is_leading_row(text, &first_row, separator))
            {
                first_row = row + &"\n".repeat((line - row_line - 1) as usize) + &first_row;
                line = row_line;
            }
        }

        let header = find_header(&preamble, separator);
        let preamble_error = match separator {
            Some(separator) => {
                let is_detached = |(_, text): &&(u64, String)| {
                    criteria.allows_empty_keyframes
                        && header.is_none()
                        && is_leading_row(text, &first_row, separator)
                };
                let detached =
                    preamble.iter().find(is_detached).map(|(line, _)| (*line, DETACHED_ROW));
                find_malformed_row(&preamble, &first_row, separator)
                    .map(|line| (line, MALFORMED_ROW))
                    .or(detached)
            }
            None => preamble
                .last()
                .filter(|(last, _)| header.as_ref().is_none_or(|header| header.line != *last))
                .map(|(last, _)| (*last, NO_ROWS)),
        };
        if let Some((line, error)) = preamble_error {
            return Err(error.at(&path, FileLocation::Line(line)));
        }

        let text = RecordLimitReader {
            inner: Box::new(Cursor::new(first_row).chain(text)),
            record_byte_count: 0,
        };
        let reader = create_reader_builder(separator.unwrap_or(b','))
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(text);
        Ok(Self {
            path,
            reader,
            skipped_line_count: line - 1,
            line,
            header,
            current: StringRecord::new(),
        })
    }

    /// Advances to the next record that is neither empty nor a repeated header. Returns `false` at
    /// the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let start = self.reader.position().line();
            self.reader.get_mut().record_byte_count = 0;
            let result = self.reader.read_record(&mut self.current);
            let end = self.reader.position().line();
            self.line = self.skipped_line_count + start.max(end - 1);
            match result.map_err(csv::Error::into_kind) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(csv::ErrorKind::Io(cause)) if !self.reader.get_ref().is_limit_exceeded() => {
                    return Err(Error::read(&self.path, cause));
                }
                Err(csv::ErrorKind::Io(_)) => {
                    self.line = self.skipped_line_count + start;
                    return Err(self.to_error(ParseError::LineTooLong));
                }
                Err(_) => return Err(self.to_error(ParseError::InvalidEncoding)),
            }
            let content = self.current.as_slice();
            // An unclosed quote would otherwise merge the following rows into this record.
            if content.contains('\n') {
                let newline_count =
                    content.strip_suffix('\n').unwrap_or(content).matches('\n').count() as u64;
                self.line =
                    self.line.saturating_sub(newline_count).max(self.skipped_line_count + start);
                return Err(
                    self.to_error(ParseError::InvalidFormat("a quote is not closed on this line"))
                );
            }
            if content.len() + self.current.len() > limits::MAX_LINE_BYTES + 1 {
                return Err(self.to_error(ParseError::LineTooLong));
            }
            if self.count_used_cells() > 0 && !self.is_repeated_header() {
                return Ok(true);
            }
        }
    }

    /// Returns the trimmed cell of the current record, or `""` if `column` is out of range.
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.current.get(column).unwrap_or_default();
        // Fast path: most cells start and end with a graphic ASCII character and need no trimming.
        let is_graphic = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        if is_graphic(cell.as_bytes().first()) && is_graphic(cell.as_bytes().last()) {
            cell
        } else {
            video_id::trim(cell)
        }
    }

    /// The number of cells in the current record.
    pub fn cell_count(&self) -> usize {
        self.current.len()
    }

    /// Counts the cells, excluding the trailing empty ones that spreadsheets add.
    pub fn count_used_cells(&self) -> usize {
        (0..self.cell_count())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    pub fn location(&self) -> FileLocation {
        FileLocation::Line(self.line)
    }

    pub fn to_error(&self, error: ParseError) -> Error {
        self.to_error_at(self.location(), error)
    }

    pub fn to_error_at(&self, location: FileLocation, error: ParseError) -> Error {
        error.at(&self.path, location)
    }

    fn is_repeated_header(&self) -> bool {
        let matches_heading =
            |(column, name)| self.cell(column).eq_ignore_ascii_case(video_id::trim(name));
        self.header
            .as_ref()
            .is_some_and(|header| header.names.iter().enumerate().all(matches_heading))
    }
}

const NO_ROWS: ParseError = ParseError::InvalidFormat(
    "expected rows that start with a video and a time, in columns separated by commas, semicolons \
     or tabs; check that this is the intended file",
);
const MALFORMED_ROW: ParseError = ParseError::InvalidFormat(
    "the row has the video id of the first data row, but its numbers are missing or malformed",
);

const DETACHED_ROW: ParseError = ParseError::InvalidFormat(
    "this may be a `video,time` row, but a later line is not a valid row; remove the title, or \
     correct that line",
);

fn create_reader_builder(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    builder
}

/// Splits `line` into trimmed cells. Returns no cells if it does not contain `separator`.
pub fn split_line(line: &str, separator: u8) -> StringRecord {
    if !line.as_bytes().contains(&separator) {
        return StringRecord::new();
    }
    let first = create_reader_builder(separator).from_reader(line.as_bytes()).into_records().next();
    let mut record = first.and_then(Result::ok).unwrap_or_default();
    record.trim();
    record
}

/// Returns the separator that yields the most numeric cells, if at least `min_number_count`.
fn detect_separator(line: &str, min_number_count: usize) -> Option<u8> {
    let count_numbers = |separator| {
        let cells = split_line(line, separator);
        // pandas writes the header 0, 1, 2... for unnamed columns.
        let is_index_header = cells.len() > 2
            && cells.iter().enumerate().all(|(column, cell)| cell.parse() == Ok(column));
        let is_row = cells.iter().filter(|cell| !cell.is_empty()).count() > 1 && !is_index_header;
        if is_row { cells.iter().filter_map(number::parse).count() } else { 0 }
    };
    let counts = SEPARATORS.map(|separator| (count_numbers(separator), separator));
    let (count, separator) = counts.into_iter().max_by_key(|&(count, _)| count)?;
    (count >= min_number_count).then_some(separator)
}

/// Whether `line` contains only a video id and a time.
fn is_empty_keyframe(line: &str, separator: u8) -> bool {
    let cells = split_line(line, separator);
    let non_empty_cells: Vec<&str> = cells.iter().filter(|cell| !cell.is_empty()).collect();
    non_empty_cells.len() == 2
        && non_empty_cells.into_iter().any(|cell| number::parse(cell).is_some())
}

/// Whether `line`, which precedes `first_row`, is an empty keyframe. A title such as `Results,
/// 2024` is distinguished by the space after its separator.
fn is_leading_row(line: &str, first_row: &str, separator: u8) -> bool {
    let is_spaced = |text: &str| text.contains(&format!("{} ", char::from(separator)));
    let is_title =
        is_spaced(line) && !line.starts_with('"') && !first_row.is_empty() && !is_spaced(first_row);
    is_empty_keyframe(line, separator) && !is_title
}

fn detect_empty_keyframe_separator(line: &str) -> Option<u8> {
    SEPARATORS.into_iter().rfind(|&separator| is_empty_keyframe(line, separator))
}

fn find_header(preamble: &[(u64, String)], separator: Option<u8>) -> Option<Header> {
    let separators = SEPARATORS
        .into_iter()
        .filter(|&candidate| separator.is_none_or(|detected| detected == candidate));
    let headers = preamble.iter().rev().flat_map(|(line, text)| {
        separators
            .clone()
            .map(move |candidate| Header { line: *line, names: split_line(text, candidate) })
    });
    headers.into_iter().find(|header| columns::is_header(&header.names))
}

/// Returns the number of a line that was skipped as a title but has the video id of `first_row`.
fn find_malformed_row(preamble: &[(u64, String)], first_row: &str, separator: u8) -> Option<u64> {
    let first_row = split_line(first_row, separator);
    let video = first_row.get(0).filter(|video| !video.is_empty())?;
    let is_malformed = |text: &str| {
        let cells = split_line(text, separator);
        cells.get(0) == Some(video)
            && cells.get(1).is_some_and(|time| !time.is_empty())
            && !columns::is_header(&cells)
    };
    preamble.iter().find(|(_, text)| is_malformed(text)).map(|(line, _)| *line)
}

/// A reader that bounds the number of bytes that the csv reader buffers for one record.
struct RecordLimitReader {
    inner: Box<dyn Read + Send>,
    record_byte_count: usize,
}

impl RecordLimitReader {
    fn is_limit_exceeded(&self) -> bool {
        self.record_byte_count > limits::MAX_LINE_BYTES + BUFFER_BYTES
    }
}

impl Read for RecordLimitReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_limit_exceeded() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let count = self.inner.read(buffer)?;
        if buffer[..count].iter().any(|&byte| byte != b'\n') {
            self.record_byte_count += count;
        }
        Ok(count)
    }
}
