//! Thread-local scratch buffers.

use std::cell::RefCell;

use crate::buffer::Buffer;
use crate::memory::CACHE_LINE;

/// Calls `operation` with cache-line-aligned slices of this thread's scratch buffer, one for each
/// of `lengths`, with unspecified contents.
///
/// `operation` must not start parallel work: a stolen task could borrow the scratch buffer again.
pub(crate) fn with_scratch<const N: usize, R>(
    lengths: [usize; N],
    operation: impl FnOnce([&mut [u32]; N]) -> R,
) -> R {
    thread_local!(static SCRATCH: RefCell<Buffer> = RefCell::new(Buffer::from_pool(0)));
    let pad_len = |len: usize| len.next_multiple_of(CACHE_LINE / 4);
    let total_len = lengths.into_iter().map(pad_len).sum();
    SCRATCH.with_borrow_mut(|scratch| {
        if scratch.as_words().len() < total_len {
            *scratch = Buffer::from_pool(total_len);
        }
        let mut remainder = scratch.as_words_mut();
        operation(lengths.map(|len| {
            let (slice, tail) = std::mem::take(&mut remainder).split_at_mut(pad_len(len));
            remainder = tail;
            &mut slice[..len]
        }))
    })
}
