//! Prefetching on a background thread.

use std::sync::mpsc::{IntoIter, sync_channel};
use std::thread;

/// The most items that are queued for the consumer.
const QUEUE_LENGTH: usize = 2;

/// Runs `consume` on `items`, while another thread produces the next ones.
pub(crate) fn prefetch<T: Send, R>(
    mut items: impl Iterator<Item = T> + Send,
    consume: impl FnOnce(IntoIter<T>) -> R,
) -> R {
    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(QUEUE_LENGTH);
        // Sending fails once `consume` has returned, and its result is the one to report.
        scope.spawn(move || items.try_for_each(|item| sender.send(item).ok()));
        consume(receiver.into_iter())
    })
}
