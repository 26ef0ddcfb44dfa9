//! Associates boxes across keyframes by position and size.

use crate::assignment::solve_assignment;
use crate::{BoundingBox, OutOfOrder};

/// The gating threshold: a box is not matched to a track at this cost or above.
const MAX_COST: f64 = 2.0;
/// Added to the cost of a track that was unmatched on the last keyframe, so that visible tracks
/// take priority.
const LOST_TRACK_PENALTY: f64 = 0.5;
/// The time constant in seconds of the velocity's moving average, which smooths detector jitter.
const VELOCITY_TIME_CONSTANT: f64 = 0.5;

/// Assigns each person a track id that persists across keyframes.
///
/// A walking person's boxes often do not overlap on keyframes one second apart, so the cost is not
/// IoU: it is the distance from the track's constant-velocity prediction plus the change in size.
/// The assignment minimises the total cost. Appearance is not used, so a person who reappears after
/// [`Tracker::max_age`] gets a new id.
#[derive(Debug, Clone)]
pub struct Tracker {
    max_age: f64,
    tracks: Vec<Track>,
    track_count: u64,
    last_time: f64,
}

impl Tracker {
    /// Creates a tracker for a nominal keyframe `interval` in seconds.
    pub fn new(interval: f64) -> Self {
        Self {
            max_age: (1.5 * interval).max(2.5),
            tracks: Vec::new(),
            track_count: 0,
            last_time: 0.0,
        }
    }

    /// The seconds for which an unmatched track is kept: max(2.5, 1.5 × `interval`).
    pub fn max_age(&self) -> f64 {
        self.max_age
    }

    /// The number of tracks created so far.
    pub fn track_count(&self) -> u64 {
        self.track_count
    }

    /// Returns the track id of each of `boxes` at `time`. Ids start at 1 and are never reused.
    pub fn update(&mut self, time: f64, boxes: &[BoundingBox]) -> Result<Vec<u64>, OutOfOrder> {
        OutOfOrder::check_time(self.last_time, time)?;
        self.tracks.retain(|track| time - track.last_match_time <= self.max_age);
        let states: Vec<BoxState> = boxes.iter().map(BoxState::from_bounds).collect();
        let matches = self.match_tracks(time, &states);
        self.last_time = time;
        let mut ids = Vec::with_capacity(boxes.len());
        for (state, track_index) in states.into_iter().zip(matches) {
            ids.push(match track_index {
                Some(index) => self.tracks[index].update(time, state),
                None => self.create_track(time, state),
            });
        }
        Ok(ids)
    }

    /// Returns the index of the track that each of `states` continues, if any.
    fn match_tracks(&self, time: f64, states: &[BoxState]) -> Vec<Option<usize>> {
        let get_cost = |state_index: usize, track_index: usize| {
            // Padding columns ensure at least one column per box.
            let Some(track) = self.tracks.get(track_index) else { return MAX_COST };
            let penalty =
                if track.last_match_time < self.last_time { LOST_TRACK_PENALTY } else { 0.0 };
            (track.predict(time).compute_distance(&states[state_index]) + penalty).min(MAX_COST)
        };
        let column_count = self.tracks.len().max(states.len());
        solve_assignment(states.len(), column_count, get_cost)
            .into_iter()
            .enumerate()
            .map(|(row, column)| (get_cost(row, column) < MAX_COST).then_some(column))
            .collect()
    }

    fn create_track(&mut self, time: f64, state: BoxState) -> u64 {
        self.track_count += 1;
        self.tracks.push(Track {
            id: self.track_count,
            last_match_time: time,
            state,
            velocity: (0.0, 0.0),
        });
        self.track_count
    }
}

#[derive(Debug, Clone)]
struct Track {
    id: u64,
    last_match_time: f64,
    state: BoxState,
    velocity: (f64, f64),
}

impl Track {
    fn predict(&self, time: f64) -> BoxState {
        BoxState {
            x: self.state.x + self.velocity.0 * (time - self.last_match_time),
            y: self.state.y + self.velocity.1 * (time - self.last_match_time),
            ..self.state
        }
    }

    fn update(&mut self, time: f64, state: BoxState) -> u64 {
        let window_seconds = VELOCITY_TIME_CONSTANT + time - self.last_match_time;
        self.velocity = (
            (self.velocity.0 * VELOCITY_TIME_CONSTANT + state.x - self.state.x) / window_seconds,
            (self.velocity.1 * VELOCITY_TIME_CONSTANT + state.y - self.state.y) / window_seconds,
        );
        (self.last_match_time, self.state) = (time, state);
        self.id
    }
}

/// A box as its centre and size.
#[derive(Debug, Clone, Copy)]
struct BoxState {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl BoxState {
    fn from_bounds(bounds: &BoundingBox) -> Self {
        let [x1, y1, x2, y2] = bounds.corners();
        Self {
            x: (x1 + x2) / 2.0,
            y: (y1 + y2) / 2.0,
            width: (x2 - x1).max(1e-3),
            height: (y2 - y1).max(1e-3),
        }
    }

    /// The centre distance in units of box size, plus the absolute log ratios of the sizes. Width
    /// has half the weight of height, because arm movements change it.
    fn compute_distance(&self, other: &Self) -> f64 {
        let size = ((self.width + other.width) * (self.height + other.height)).sqrt() / 2.0;
        (self.x - other.x).hypot(self.y - other.y) / size
            + (self.height / other.height).ln().abs()
            + (self.width / other.width).ln().abs() / 2.0
    }
}
