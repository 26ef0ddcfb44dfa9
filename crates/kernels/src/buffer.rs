//! Cache-line-aligned output buffers, and the pool that recycles their allocations.
//!
//! The system allocator returns large allocations to the operating system, which must zero each
//! page again on its next use. Without the pool, those page faults cost a fifth of some networks'
//! run time.

use std::collections::VecDeque;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::layout::LANES;

/// Allocations of fewer values bypass the pool: the system allocator is fast enough for them.
const MIN_POOLED_LEN: usize = 1 << 14;
/// Maximum total capacity of the pool, in `f32` values (1 GB).
const MAX_POOL_LEN: usize = 1 << 28;

/// Unused allocations, oldest first.
static POOL: Mutex<VecDeque<Vec<f32>>> = Mutex::new(VecDeque::new());

fn lock_pool() -> MutexGuard<'static, VecDeque<Vec<f32>>> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Frees the pooled allocations, up to 1 GB, of dropped [`Buffer`]s.
pub fn release_memory() {
    lock_pool().clear();
}

/// Returns `len` values from the buffer pool, or newly allocated zeros. Pooled memory keeps its
/// previous contents. Convert the vector into a [`Buffer`] to return it to the pool on drop.
pub fn acquire_buffer(len: usize) -> Vec<f32> {
    let is_suitable = |storage: &Vec<f32>| (len..len + len / 2).contains(&storage.capacity());
    // The most recently released allocation is the most likely to be in the CPU cache.
    let reused = (len >= MIN_POOLED_LEN).then(lock_pool).and_then(|mut pool| {
        let index = pool.iter().rposition(is_suitable)?;
        pool.remove(index)
    });
    let mut storage = reused.unwrap_or_else(|| allocate_zeroed(len));
    storage.resize(len, 0.0);
    storage
}

/// A kernel's output. It dereferences to `[f32]`.
pub struct Buffer {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// Acquires `len` cache-line-aligned values with unspecified contents.
    pub(crate) fn from_pool(len: usize) -> Self {
        let storage = acquire_buffer(len + LANES - 1);
        Self { start: storage.as_ptr().align_offset(4 * LANES), storage, len }
    }

    pub(crate) fn as_words(&self) -> &[u32] {
        bytemuck::cast_slice(self)
    }

    pub(crate) fn as_words_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(self)
    }
}

/// Allocates `len` zeros. Large allocations request huge pages, which cut the first-touch cost
/// about fourfold.
fn allocate_zeroed(len: usize) -> Vec<f32> {
    let storage = vec![0.0_f32; len];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = storage.as_ptr().addr().next_multiple_of(HUGE_PAGE);
        let end = storage.as_ptr_range().end.addr() / HUGE_PAGE * HUGE_PAGE;
        if start < end {
            let address = storage.as_ptr().with_addr(start).cast_mut().cast();
            // SAFETY: the range is inside the allocation, and `MADV_HUGEPAGE` keeps its contents.
            unsafe { libc::madvise(address, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    storage
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.storage.len() < MIN_POOLED_LEN {
            return;
        }
        let mut pool = lock_pool();
        pool.push_back(std::mem::take(&mut self.storage));
        let mut pooled_len: usize = pool.iter().map(Vec::capacity).sum();
        while pooled_len > MAX_POOL_LEN {
            pooled_len -= pool.pop_front().map_or(pooled_len, |oldest| oldest.capacity());
        }
    }
}

impl From<Vec<f32>> for Buffer {
    fn from(storage: Vec<f32>) -> Self {
        Self { start: 0, len: storage.len(), storage }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..][..self.len]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
