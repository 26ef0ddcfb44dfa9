//! The size limit of a feature cache.
//!
//! Epochs read entries cyclically, so plain LRU eviction would remove every entry before its next
//! use. Therefore only entries that this run has not used are evicted, and then writing stops.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

#[derive(Debug)]
pub(super) struct Quota {
    max_bytes: u64,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    used_bytes: u64,
    /// The last use, size and path of the entries found at the start, most recently used first.
    eviction_candidates: Vec<(SystemTime, u64, PathBuf)>,
    is_full: bool,
}

/// Whether `path` has the name of a cache entry. No other file is ever evicted.
fn is_entry(path: &Path) -> bool {
    let digest = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".safetensors"));
    digest.is_some_and(|digest| {
        digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

impl Quota {
    pub fn new(directory: &Path, max_bytes: u64) -> io::Result<Self> {
        let mut eviction_candidates = Vec::new();
        for entry in directory.read_dir()? {
            let path = entry?.path();
            // Another run may evict it concurrently.
            if is_entry(&path)
                && let Ok(file) = path.metadata()
            {
                eviction_candidates.push((file.modified()?, file.len(), path));
            }
        }
        eviction_candidates.sort_unstable_by(|a, b| b.cmp(a));
        let used_bytes = eviction_candidates.iter().map(|(_, size, _)| size).sum();
        Ok(Self {
            max_bytes,
            state: Mutex::new(State { used_bytes, eviction_candidates, is_full: false }),
        })
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reserves `byte_count` for a new entry, evicting others if needed. Returns whether it fits.
    pub fn reserve_bytes(&self, byte_count: u64) -> bool {
        let mut state = self.lock_state();
        while state.used_bytes + byte_count > self.max_bytes {
            let Some((last_use, size, path)) = state.eviction_candidates.pop() else {
                state.is_full = true;
                return false;
            };
            let is_unused =
                path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time == last_use);
            if is_unused && fs::remove_file(&path).is_ok() {
                state.used_bytes -= size;
            }
        }
        state.used_bytes += byte_count;
        true
    }

    pub fn is_full(&self) -> bool {
        self.lock_state().is_full
    }
}
