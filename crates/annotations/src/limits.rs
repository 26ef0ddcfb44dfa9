//! Size limits on input. All are far above the sizes of real files.

/// Maximum length of a csv row, in bytes.
pub const MAX_LINE_BYTES: usize = 64 << 10;

/// Maximum length of a JSON Lines line, in bytes.
pub const MAX_JSON_LINE_BYTES: usize = 64 << 20;

/// Maximum directory depth of the search for videos. This also bounds symbolic link cycles.
pub const MAX_DIRECTORY_DEPTH: usize = 4;

/// Maximum number of non-blank title and header lines before a csv file's first data row.
pub const MAX_TITLE_LINES: usize = 100;

/// Maximum length of a video id, in bytes.
pub const MAX_VIDEO_ID_BYTES: usize = 1024;

/// Maximum time in seconds, and maximum frame number.
pub const MAX_TIME: f64 = sfmvit_core::Time::MAX_SECONDS;

/// Maximum size of a label map or YOLO label file, in bytes.
pub const MAX_TEXT_FILE_BYTES: usize = 4 << 20;

/// Maximum size of a classification dataset's list file or of a table of spans, in bytes.
pub const MAX_CLIP_LIST_BYTES: usize = 128 << 20;

/// Maximum number of rows in a dataset of spans.
pub const MAX_SPANS: usize = 1_000_000;

/// Maximum size of a CVAT or Label Studio export, in bytes.
pub const MAX_EXPORT_BYTES: usize = 512 << 20;

/// Maximum number of elements and texts in an XML file.
pub const MAX_XML_NODES: u32 = 20_000_000;

/// Maximum number of attributes of an XML element, and of namespaces in an XML file.
pub const MAX_XML_ATTRIBUTES: u32 = 64;

/// Maximum number of rows that tubes or tracks expand to: one per frame and action.
pub const MAX_TUBE_ROWS: usize = 5_000_000;

/// Maximum size of a pickle, in bytes.
pub const MAX_PICKLE_BYTES: usize = 1 << 30;

/// Maximum nesting depth of a pickle's containers.
pub const MAX_PICKLE_DEPTH: usize = 32;

/// Maximum number of values on the pickle stack. Python writes items in batches of 1,000.
pub const MAX_PICKLE_STACK_SIZE: usize = 100_000;

/// Maximum number of values read per byte of a pickle, which bounds repeated shared references.
pub const MAX_PICKLE_EXPANSION: usize = 32;
