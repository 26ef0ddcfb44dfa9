//! File input with format detection. A file is opened only once, so pipes are supported.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, FileLocation, ParseError, Result, limits};

/// An open file and its detected format.
pub struct Input {
    pub path: PathBuf,
    pub is_pickle: bool,
    pub is_json_lines: bool,
    bytes: BufReader<File>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let to_read_error = |cause| Error::read(path, cause);
        let mut bytes = BufReader::new(File::open(path).map_err(to_read_error)?);
        let prefix = bytes.fill_buf().map_err(to_read_error)?;
        // Pickle protocols 2 and later start with the PROTO opcode, which cannot start UTF-8 text.
        // A dict in protocol 0 starts with MARK, DICT and PUT.
        let is_pickle =
            matches!(prefix, [0x80, ..] | [b'(', b'd', b'p', b'0'..=b'9', b'\n' | b'\r', ..]);
        // The filter skips whitespace, byte-order marks and UTF-16's zero bytes.
        let graphic_bytes = prefix.iter().filter(|byte| byte.is_ascii_graphic());
        let is_json_lines = !is_pickle && graphic_bytes.take(2).eq(b"{\"");
        Ok(Self { path: path.to_owned(), is_pickle, is_json_lines, bytes })
    }

    /// Reads the first `byte_count` bytes of a text file, replacing invalid UTF-8.
    pub fn read_prefix(path: &Path, byte_count: u64) -> Result<String> {
        let (mut reader, mut bytes) =
            (Self::open(path)?.into_text_reader().take(byte_count), Vec::new());
        reader.read_to_end(&mut bytes).map_err(|cause| Error::read(path, cause))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Returns a reader that transcodes to UTF-8, without validation, and normalises newlines.
    pub fn into_text_reader(self) -> Box<dyn Read + Send> {
        let inner =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes);
        Box::new(NewlineNormalizer { inner, follows_carriage_return: false })
    }

    /// Reads a text file of at most [`limits::MAX_TEXT_FILE_BYTES`].
    pub fn into_string(self) -> Result<String> {
        self.into_string_with_limit(limits::MAX_TEXT_FILE_BYTES)
    }

    /// Reads a text file of at most `limit` bytes.
    pub fn into_string_with_limit(self, limit: usize) -> Result<String> {
        let path = self.path.clone();
        let bytes = read_with_limit(self.into_text_reader(), limit, &path)?;
        let to_encoding_error = |bytes: &[u8], offset: usize| {
            let line = bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
            ParseError::InvalidEncoding.at(&path, FileLocation::Line(line as u64))
        };
        let text = String::from_utf8(bytes).map_err(|error| {
            to_encoding_error(error.as_bytes(), error.utf8_error().valid_up_to())
        })?;
        match text.find('\0') {
            Some(offset) => Err(to_encoding_error(text.as_bytes(), offset)),
            None => Ok(text),
        }
    }

    /// Reads a pickle of at most [`limits::MAX_PICKLE_BYTES`].
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let size = self.bytes.get_ref().metadata().map_or(0, |metadata| metadata.len());
        if size > limits::MAX_PICKLE_BYTES as u64 {
            return Err(to_size_error(limits::MAX_PICKLE_BYTES, &self.path));
        }
        read_with_limit(self.bytes, limits::MAX_PICKLE_BYTES, &self.path)
    }
}

/// Reads a text file of at most [`limits::MAX_TEXT_FILE_BYTES`], removing any byte-order mark and
/// converting line endings to `\n`.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    Input::open(path.as_ref())?.into_string()
}

fn read_with_limit(source: impl Read, limit: usize, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|cause| Error::read(path, cause))?;
    if bytes.len() > limit { Err(to_size_error(limit, path)) } else { Ok(bytes) }
}

fn to_size_error(limit: usize, path: &Path) -> Error {
    ParseError::LimitExceeded { quantity: "the file's size in bytes", limit }
        .at(path, FileLocation::File)
}

/// Lists the entries of `directory` that are not hidden, sorted by name.
pub fn list_directory(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| Error::read(directory, cause))?;
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// Whether a directory entry is hidden, or was added by an archiver or a file server.
pub fn is_metadata_entry(path: &Path) -> bool {
    let name = file_name(path);
    name.starts_with('.') || ["__MACOSX", "@eaDir", "lost+found"].contains(&&*name)
}

pub fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Converts `\r\n` and `\r` to `\n`. The csv crate accepts all three but counts only `\n` in line
/// numbers.
struct NewlineNormalizer<R> {
    inner: R,
    follows_carriage_return: bool,
}

impl<R: Read> Read for NewlineNormalizer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.inner.read(buffer)?;
            if !self.follows_carriage_return && !buffer[..count].contains(&b'\r') {
                return Ok(count);
            }
            let mut output_length = 0;
            for index in 0..count {
                let byte = buffer[index];
                if !(self.follows_carriage_return && byte == b'\n') {
                    buffer[output_length] = if byte == b'\r' { b'\n' } else { byte };
                    output_length += 1;
                }
                self.follows_carriage_return = byte == b'\r';
            }
            if output_length > 0 || count == 0 {
                return Ok(output_length);
            }
        }
    }
}
