//! The partial file of a download, which outlives a failed or killed process.
//!
//! `.NAME.incomplete` holds the bytes. `.NAME.lock` is locked by the process that writes them, and
//! holds their HTTP validator. They are separate because a Windows lock blocks other readers.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use sha2::{Digest, Sha256};

use crate::encode_hex;

pub(super) const BUFFER_SIZE: usize = 1 << 18;

pub(super) struct PartialFile {
    pub path: PathBuf,
    /// The `ETag` or `Last-Modified` of the response that the bytes came from, or empty.
    pub validator: String,
    /// `None` for a private temporary file, which no later process resumes.
    lock: Option<Lock>,
}

struct Lock {
    handle: Handle,
    path: PathBuf,
}

impl Lock {
    fn try_acquire(path: PathBuf) -> Option<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path).ok()?;
        file.try_lock().ok()?;
        // The previous owner may have removed the file between our `open` and `try_lock`.
        let handle = Handle::from_file(file).ok()?;
        (handle == Handle::from_path(&path).ok()?).then_some(Self { handle, path })
    }
}

impl PartialFile {
    /// Opens the partial file of `target`. If another process holds its lock, or the file system
    /// has no locks, creates a private file: waiting would hang on a suspended process.
    pub fn open(target: &Path) -> io::Result<Self> {
        let directory = target.parent().unwrap_or(target);
        let name = target.file_name().unwrap_or_default().display();
        fs::create_dir_all(directory)?;
        let Some(lock) = Lock::try_acquire(directory.join(format!(".{name}.lock"))) else {
            // `File::create_new` applies the default permissions; tempfile's are owner-only.
            let (_, path) = tempfile::Builder::new()
                .prefix(&format!(".{name}."))
                .suffix(".incomplete")
                .make_in(directory, |path| File::create_new(path))?
                .keep()?;
            return Ok(Self { path, validator: String::new(), lock: None });
        };
        let validator = io::read_to_string(lock.handle.as_file()).ok();
        let validator =
            validator.filter(|text| !text.contains(char::is_control)).unwrap_or_default();
        Ok(Self {
            path: directory.join(format!(".{name}.incomplete")),
            validator,
            lock: Some(lock),
        })
    }

    pub fn get_length(&self) -> u64 {
        self.path.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Discards the bytes, and records the `validator` of those that will follow.
    pub fn reset(&mut self, validator: &str) -> io::Result<()> {
        File::create(&self.path)?;
        if let Some(lock) = &self.lock {
            let mut file = lock.handle.as_file();
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(validator.as_bytes())?;
        }
        self.validator = validator.into();
        Ok(())
    }

    pub fn open_writer(&self, offset: u64) -> io::Result<File> {
        let mut file = File::options().write(true).open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    pub fn compute_sha256(&self) -> io::Result<String> {
        let mut file = File::open(&self.path)?;
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; BUFFER_SIZE]);
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(encode_hex(&hasher.finalize()))
    }

    /// Syncs and closes the file, then renames it to `target`.
    pub fn commit(&self, target: &Path) -> io::Result<()> {
        self.open_writer(0)?.sync_all()?;
        fs::rename(&self.path, target)
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        if self.lock.is_none() || self.get_length() == 0 {
            fs::remove_file(&self.path).ok();
            if let Some(lock) = &self.lock {
                fs::remove_file(&lock.path).ok();
            }
        }
    }
}
