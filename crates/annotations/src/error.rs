//! Error types, and locations within a file.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use sfmvit_core::LabelMapError;
use sfmvit_files::WriteError;

use crate::{BoundingBoxError, DuplicateVideo, limits};

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error in reading or writing a file. Its message includes the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An I/O error occurred while reading the file.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The path of the file.
        path: PathBuf,
        /// The underlying I/O error.
        cause: io::Error,
    },
    /// An I/O error occurred while writing the file.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// The file's content is invalid.
    #[error("{}{location}: {cause}", path.display())]
    Invalid {
        /// The path of the file.
        path: PathBuf,
        /// The location of the invalid content.
        location: FileLocation,
        /// The underlying parse error.
        cause: ParseError,
    },
}

impl Error {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }
}

/// A location in a file. It displays as a suffix to the path, such as `, line 3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileLocation {
    /// The file as a whole.
    #[default]
    File,
    /// A 1-based line number.
    Line(u64),
    /// A byte offset in a pickle.
    Byte(usize),
    /// The 1-based number of a pickle's keyframe, sample or video, or of an export's track or task.
    Entry(usize),
}

impl fmt::Display for FileLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => Ok(()),
            Self::Line(line) => write!(f, ", line {line}"),
            Self::Byte(offset) => write!(f, ", byte {offset}"),
            Self::Entry(entry) => write!(f, ", entry {entry}"),
        }
    }
}

/// The reason why a file's content is invalid.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The bytes are not UTF-8, or UTF-16 with a byte-order mark.
    #[error("this is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as \"CSV UTF-8\")")]
    InvalidEncoding,
    /// A row exceeds [`limits::MAX_LINE_BYTES`].
    #[error(
        "the row is longer than the limit of {} bytes; check for an unclosed quote, and that this \
         is a csv file",
        limits::MAX_LINE_BYTES
    )]
    LineTooLong,
    /// The input exceeds another of the [`limits`].
    #[error("{quantity} is over the limit of {limit}; check that this is the intended file")]
    LimitExceeded {
        /// The quantity that exceeds the limit.
        quantity: &'static str,
        /// The maximum allowed value.
        limit: usize,
    },
    /// A row has too few or too many columns.
    #[error("the row has {found} column{}, but {expected}", if *found == 1 { "" } else { "s" })]
    ColumnCount {
        /// The row's column count.
        found: usize,
        /// A description of the expected column count.
        expected: String,
    },
    /// A field has an invalid value.
    #[error("the {field} {value:?} {reason}")]
    InvalidValue {
        /// The name of the field.
        field: &'static str,
        /// The value as written, truncated to 60 characters.
        value: String,
        /// Why the value is invalid.
        reason: &'static str,
    },
    /// A box extends too far outside the frame.
    #[error(transparent)]
    BoundingBox(#[from] BoundingBoxError),
    /// Many boxes have `x2 < x1` or `y2 < y1`, which suggests the format x, y, width, height.
    #[error(
        "{inverted_count} of {total_count} boxes have x2 < x1 or y2 < y1; they appear to be x, y, \
         width, height, but must be x1, y1, x2, y2"
    )]
    InvertedBoxes {
        /// The number of inverted boxes.
        inverted_count: u64,
        /// The total number of boxes.
        total_count: u64,
    },
    /// A pickle references a Python class or function that is not plain data.
    #[error(
        "the pickle references the Python object {0:?}; only lists, dicts, numbers, strings and \
         NumPy arrays are supported"
    )]
    UnsupportedPickleGlobal(String),
    /// The labels do not form a label map.
    #[error(transparent)]
    LabelMap(#[from] LabelMapError),
    /// Two class names differ only in case, spacing, underscores or Unicode form.
    #[error(
        "the class names {0:?} and {1:?} are nearly identical; use one spelling, or list both in \
         labels.txt"
    )]
    SimilarClassNames(String, String),
    /// Action ids are numbered differently from the label map.
    #[error("action {id} is not in the label map, and {reason}")]
    ShiftedIds {
        /// The lowest id that is missing from the label map.
        id: u32,
        /// The evidence and the remedy.
        reason: &'static str,
    },
    /// A video id matches several files or frame directories.
    #[error(
        "the video id {id:?} matches {}; write the path from the video directory, with its \
         extension or a final / for a directory",
        join_paths(paths)
    )]
    AmbiguousVideo {
        /// The video id.
        id: String,
        /// The matching paths.
        paths: Box<[PathBuf]>,
    },
    /// A dataset directory has annotation files of two kinds.
    #[error(
        "{} and {} are different kinds of annotations; move one out of the dataset directory",
        .0[0].display(), .0[1].display()
    )]
    AmbiguousAnnotations(Box<[PathBuf; 2]>),
    /// Held-out videos are training videos, or copies of them.
    #[error(
        "the {} video {:?} is in the training split too, as {:?}, which would inflate the score; \
         keep each video in one split (held-out videos affected: {count})",
        first.split, first.video, first.training_video
    )]
    DuplicateVideos {
        /// The first duplicate.
        first: Box<DuplicateVideo>,
        /// The number of duplicates.
        count: usize,
    },
    /// All training videos have this class.
    #[error("the training split has only the class {0:?}; a classifier needs at least 2 classes")]
    SingleClass(String),
    /// A line of a JSON Lines file is not a keyframe.
    #[error("expected a JSON object with video, time and people on one line: {0}")]
    Json(String),
    /// The annotations have no split with this number.
    #[error("split {split_number} does not exist; the split number must be in 1..={count}")]
    MissingSplit {
        /// The requested split number.
        split_number: u8,
        /// The number of splits that exist.
        count: usize,
    },
    /// A labelling tool's export has invalid syntax or structure.
    #[error("{cause}; export the annotations again as {format}")]
    InvalidExport {
        /// The name of the expected format.
        format: &'static str,
        /// The parser's message, which includes the position.
        cause: String,
    },
    /// The file's structure matches no supported format.
    #[error("{0}")]
    InvalidFormat(&'static str),
}

impl ParseError {
    pub(crate) const TOO_MANY_TUBE_ROWS: Self = Self::LimitExceeded {
        quantity: "the number of rows, at one per frame and action of each track,",
        limit: limits::MAX_TUBE_ROWS,
    };

    pub(crate) fn invalid_value(field: &'static str, value: &str, reason: &'static str) -> Self {
        Self::InvalidValue { field, value: truncate_text(value), reason }
    }

    /// Attaches the `path` and `location` at which the error occurred.
    pub(crate) fn at(self, path: &Path, location: FileLocation) -> Error {
        Error::Invalid { path: path.to_owned(), location, cause: self }
    }
}

fn join_paths(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(" and ")
}

/// Truncates `text` to 60 characters for an error message.
pub(crate) fn truncate_text(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
