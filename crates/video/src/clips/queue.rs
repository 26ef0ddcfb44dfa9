//! A bounded queue of completed clips between the decoding thread and the consumer.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::clip::Clip;

#[derive(Debug, Default)]
pub(super) struct ClipQueue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    clips: VecDeque<Clip>,
    is_closed: bool,
}

impl ClipQueue {
    /// Blocks until fewer than `capacity` clips are queued, then appends `clip`. Returns whether
    /// the queue was full.
    pub fn push(&self, clip: Clip, capacity: usize) -> bool {
        let is_full = |state: &State| state.clips.len() >= capacity && !state.is_closed;
        let was_full = is_full(&self.lock());
        self.wait_while(is_full).clips.push_back(clip);
        self.changed.notify_all();
        was_full
    }

    /// Replaces all queued clips with `clip`, and counts them in `clip.skipped`.
    pub fn replace(&self, mut clip: Clip) {
        let mut state = self.lock();
        clip.skipped = state.clips.drain(..).map(|dropped| dropped.skipped + 1).sum();
        state.clips.push_back(clip);
        self.changed.notify_all();
    }

    /// Blocks until a clip is available. Returns `None` once the queue is closed and empty.
    pub fn pop(&self) -> Option<Clip> {
        let mut state = self.wait_while(|state| state.clips.is_empty() && !state.is_closed);
        self.changed.notify_all();
        state.clips.pop_front()
    }

    /// Unblocks the producer and the consumer.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.changed.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, condition: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let guard = self.changed.wait_while(self.lock(), |state| condition(state));
        guard.unwrap_or_else(PoisonError::into_inner)
    }
}
