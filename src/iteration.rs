//! Iterators that end at their first error.

use crate::Result;

/// Calls `next` on `state` until it returns `None` or an error. An error in `state` is the only item.
pub(crate) fn iterate_until_error<S, T>(
    state: Result<S>,
    mut next: impl FnMut(&mut S) -> Result<Option<T>>,
) -> impl Iterator<Item = Result<T>> {
    let mut slot = Some(state);
    std::iter::from_fn(move || {
        let mut state = match slot.take()? {
            Ok(state) => state,
            Err(error) => return Some(Err(error)),
        };
        let item = next(&mut state).transpose();
        if let Some(Ok(_)) = item {
            slot = Some(Ok(state));
        }
        item
    })
}
