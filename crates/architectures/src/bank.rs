//! The actor-context feature bank.

use std::collections::VecDeque;

use burn::prelude::*;

/// Times that differ by less than this many seconds are equal.
const TIME_TOLERANCE: f64 = 1e-6;

/// One video's actor-context maps, for one keyframe per second.
#[derive(Clone, Debug)]
pub struct FeatureBank {
    window_seconds: f64,
    entries: VecDeque<(f64, Tensor<4>)>,
}

impl FeatureBank {
    /// A bank whose window extends `window_seconds` before and after a keyframe. At 0 it stores
    /// nothing.
    pub fn new(window_seconds: f64) -> Self {
        Self { window_seconds, entries: VecDeque::new() }
    }

    /// Whether the keyframe at `time`, which must be later than all inserted ones, is the first of
    /// its second and would be stored.
    pub fn needs_features(&self, time: f64) -> bool {
        let get_second = |time: f64| (time + TIME_TOLERANCE).floor();
        self.window_seconds > 0.0
            && self.entries.back().is_none_or(|&(last, _)| get_second(last) < get_second(time))
    }

    /// Stores a keyframe's maps, `[actors, rows, columns, hidden]`, if
    /// [`needs_features`](Self::needs_features) is true.
    pub fn insert_features(&mut self, time: f64, maps: Tensor<4>) {
        if self.needs_features(time) {
            self.entries.push_back((time, maps));
        }
    }

    /// The concatenated maps of the other keyframes in the window of `time`.
    pub fn get_window(&self, time: f64) -> Option<Tensor<4>> {
        let distances = TIME_TOLERANCE..=self.window_seconds + TIME_TOLERANCE;
        let mut window = Vec::new();
        for (entry_time, maps) in &self.entries {
            if distances.contains(&(entry_time - time).abs()) {
                window.push(maps.clone());
            }
        }
        (!window.is_empty()).then(|| Tensor::cat(window, 0))
    }

    /// Whether the window of `time` is complete once keyframes up to `latest_time` are inserted.
    pub fn is_complete(&self, time: f64, latest_time: f64) -> bool {
        latest_time >= time + self.window_seconds - TIME_TOLERANCE
    }

    /// Whether the keyframe at `time` can affect the window of any keyframe after `last_time`.
    pub fn may_affect_window(&self, time: f64, last_time: f64) -> bool {
        let window_start = last_time - self.window_seconds - TIME_TOLERANCE;
        self.window_seconds > 0.0 && time + TIME_TOLERANCE >= window_start.floor()
    }

    /// Removes the entries before the window of `time`. The newest entry is always kept, because
    /// [`needs_features`](Self::needs_features) compares with its time.
    pub fn evict_before(&mut self, time: f64) {
        let window_start = time - self.window_seconds - TIME_TOLERANCE;
        while self.entries.len() > 1 && self.entries[0].0 < window_start {
            self.entries.pop_front();
        }
    }
}

#[test]
fn get_window_returns_one_other_keyframe_per_second() {
    let mut bank = FeatureBank::new(2.0);
    for time in (0..12).map(|index| f64::from(index) / 2.0) {
        bank.insert_features(time, Tensor::full([1, 1, 1, 1], time, &Device::flex()));
    }
    let read_window = |bank: &FeatureBank, time| {
        bank.get_window(time).unwrap().into_data().try_into_vec::<f32>().unwrap()
    };
    assert_eq!(read_window(&bank, 3.0), [1.0, 2.0, 4.0, 5.0]);
    bank.evict_before(4.5);
    assert_eq!(read_window(&bank, 4.5), [3.0, 4.0, 5.0]);
    assert!(!FeatureBank::new(0.0).needs_features(0.0));
}
