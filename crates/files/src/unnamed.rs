//! Output files that leave no temporary file if the process is killed while writing them.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::{AtomicFile, Result, WriteError};

/// An anonymous temporary file, which [`UnnamedFile::commit`] copies to the output path.
#[derive(Debug)]
pub struct UnnamedFile {
    file: File,
    path: PathBuf,
}

impl UnnamedFile {
    /// Creates the temporary file on the file system of `path`. Fails if `path` is not writable.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let probe = AtomicFile::create(path)?;
        let directory = probe.working_path().parent().filter(|_| probe.working_path() != path);
        let file = directory.map_or_else(tempfile::tempfile, tempfile::tempfile_in);
        Ok(Self { file: file.map_err(|cause| WriteError::new(path, cause))?, path: path.into() })
    }

    /// The open file, to share with a child process.
    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Copies the content to the output path atomically.
    pub fn commit(mut self) -> Result<()> {
        let mut output = AtomicFile::create(&self.path)?;
        let copy_result = self.file.rewind().and_then(|()| io::copy(&mut self.file, &mut output));
        copy_result.map_err(|cause| WriteError::new(&self.path, cause))?;
        output.commit()
    }
}

impl Write for UnnamedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
