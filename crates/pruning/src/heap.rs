//! Top-k selection from a stream.

use std::collections::BinaryHeap;

use crate::Capacity;

/// Keeps the `capacity` smallest items by [`Ord`], in O(`capacity`) memory.
///
/// A [`Prediction`](sfmvit_annotations::Prediction) sorts by descending score, so one heap per
/// keyframe implements confidence pruning. To attach data, push `(prediction, payload)` tuples.
#[derive(Clone, Debug)]
pub struct BoundedHeap<T> {
    /// A max-heap, whose root is the next item to be evicted.
    items: BinaryHeap<T>,
    capacity: usize,
}

impl<T: Ord> BoundedHeap<T> {
    /// Creates an empty heap.
    pub fn new(capacity: Capacity) -> Self {
        Self { items: BinaryHeap::new(), capacity: capacity.get() }
    }

    /// Inserts `item` in O(log `capacity`) time. If the heap is full, the largest item is dropped.
    pub fn push(&mut self, item: T) {
        let count = self.items.len();
        if count < self.capacity {
            // Double the allocation, but never beyond `self.capacity`.
            if count == self.items.capacity() {
                self.items.reserve_exact(count.clamp(1, self.capacity - count));
            }
            self.items.push(item);
        } else if let Some(mut largest) = self.items.peek_mut()
            && item < *largest
        {
            *largest = item;
        }
    }

    /// The number of items in the heap.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether the heap is empty.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Returns the items in ascending order, which for predictions is by descending score.
    pub fn into_sorted_vec(self) -> Vec<T> {
        let mut items = self.items.into_vec();
        items.sort_unstable();
        items
    }
}

impl<T: Ord> Extend<T> for BoundedHeap<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
