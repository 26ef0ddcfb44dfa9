//! Interpolates actors' boxes between keyframes.

use std::collections::{BTreeMap, VecDeque};

use sfmvit_tracking::{Action, Actor, BoundingBox, Keyframe, OutOfOrder, Tracker};

/// An actor on one video frame.
pub(crate) struct InterpolatedActor<'a> {
    pub id: u64,
    /// Left, top, right and bottom, from 0 to 1.
    pub corners: [f64; 4],
    /// The box on the nearest keyframe, which also supplies `actions`.
    pub keyframe_bounds: BoundingBox,
    pub actions: &'a [Action],
}

/// Buffers the keyframes that can affect the current frame.
pub(crate) struct Interpolator {
    interval: f64,
    /// Detections at most this many seconds apart are interpolated, so that a box does not flicker
    /// when the detector misses a keyframe.
    max_gap: f64,
    keyframes: VecDeque<Keyframe>,
    last_time: f64,
}

/// An actor with its keyframe's time.
type Observation<'a> = (f64, &'a Actor);

impl Interpolator {
    pub fn new(interval: f64) -> Self {
        Self {
            interval,
            max_gap: Tracker::new(interval).max_age(),
            keyframes: VecDeque::new(),
            last_time: 0.0,
        }
    }

    pub fn push(&mut self, keyframe: Keyframe) -> Result<(), OutOfOrder> {
        OutOfOrder::check_time(self.last_time, keyframe.time)?;
        self.last_time = keyframe.time;
        self.keyframes.push_back(keyframe);
        Ok(())
    }

    /// Returns the time before which no later keyframe can affect a frame.
    pub fn get_finalized_time(&self) -> f64 {
        self.last_time - self.max_gap
    }

    /// Returns the actors on the frame shown from `time` to `end`, sorted by id. `time` must not
    /// decrease between calls.
    pub fn interpolate_actors(&mut self, time: f64, end: f64) -> Vec<InterpolatedActor<'_>> {
        let is_expired = |keyframe: &mut Keyframe| time - keyframe.time > self.max_gap;
        while self.keyframes.pop_front_if(is_expired).is_some() {}

        let mut observations: BTreeMap<u64, (Option<Observation>, Option<Observation>)> =
            BTreeMap::new();
        for keyframe in &self.keyframes {
            for actor in &keyframe.actors {
                let (before, after) = observations.entry(actor.id).or_default();
                // A keyframe whose time is within this frame's duration belongs to this frame.
                if keyframe.time < end - 1e-6 {
                    *before = Some((keyframe.time, actor));
                } else {
                    after.get_or_insert((keyframe.time, actor));
                }
            }
        }
        observations
            .into_values()
            .filter_map(|(before, after)| self.interpolate_actor(time, before, after))
            .collect()
    }

    fn interpolate_actor<'a>(
        &self,
        time: f64,
        before: Option<Observation<'a>>,
        after: Option<Observation<'a>>,
    ) -> Option<InterpolatedActor<'a>> {
        // The last keyframe has no successor, so its boxes are held for a full interval.
        let get_hold_duration = |keyframe_time| {
            if keyframe_time == self.last_time { self.interval } else { self.interval / 2.0 }
        };
        match (before, after) {
            (Some((t0, from)), Some((t1, to))) if t1 - t0 <= self.max_gap => {
                Some(interpolate_linearly(from, to, ((time - t0) / (t1 - t0)).max(0.0)))
            }
            (Some((keyframe_time, actor)), _)
                if time - keyframe_time < get_hold_duration(keyframe_time) =>
            {
                Some(interpolate_linearly(actor, actor, 0.0))
            }
            (_, Some((keyframe_time, actor))) if keyframe_time - time <= self.interval / 2.0 => {
                Some(interpolate_linearly(actor, actor, 0.0))
            }
            _ => None,
        }
    }
}

fn interpolate_linearly<'a>(
    from: &'a Actor,
    to: &'a Actor,
    fraction: f64,
) -> InterpolatedActor<'a> {
    let (start, end) = (from.bounds.corners(), to.bounds.corners());
    let nearest = if fraction < 0.5 { from } else { to };
    InterpolatedActor {
        id: from.id,
        corners: std::array::from_fn(|i| start[i] + (end[i] - start[i]) * fraction),
        keyframe_bounds: nearest.bounds,
        actions: &nearest.actions,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns one actor's left edge at each of `times`, given `(time, left edge)` for each
    /// keyframe. `None` is a keyframe without a detection.
    fn compute_left_edges<const N: usize>(
        detections: &[(f64, Option<f64>)],
        times: [f64; N],
    ) -> [Option<f64>; N] {
        let mut interpolator = Interpolator::new(1.0);
        for &(time, left) in detections {
            let create_actor = |left: f64| Actor {
                id: 1,
                score: None,
                bounds: BoundingBox::new(left, 0.0, 1.0, 1.0).unwrap(),
                actions: Vec::new(),
            };
            let actors = left.map(create_actor).into_iter().collect();
            interpolator.push(Keyframe { time, actors }).unwrap();
        }
        times.map(|time| {
            Some(interpolator.interpolate_actors(time, time + 0.04).first()?.corners[0])
        })
    }

    #[test]
    fn interpolator_bridges_a_keyframe_without_a_detection() {
        let detections = [(0.0, Some(0.0)), (1.0, None), (2.0, Some(0.5))];
        let left_edges = compute_left_edges(&detections, [0.0, 0.5, 1.0, 2.0, 2.9, 3.1]);
        assert_eq!(left_edges, [Some(0.0), Some(0.125), Some(0.25), Some(0.5), Some(0.5), None]);
    }

    #[test]
    fn interpolator_holds_an_isolated_detection_for_half_an_interval() {
        let detections = [(1.0, Some(0.25)), (60.0, Some(0.5))];
        let left_edges = compute_left_edges(&detections, [0.4, 0.6, 1.4, 1.6, 30.0, 59.6]);
        assert_eq!(left_edges, [None, Some(0.25), Some(0.25), None, None, Some(0.5)]);
    }
}
