//! The tracking stage: ids, and where each person is on the neighbouring keyframes.

use std::collections::{HashMap, VecDeque};

use sfmvit_core::{Actor, BoundingBox, Keyframe, PersonDetection};
use sfmvit_tracking::Tracker;
use sfmvit_video::Frame;

use crate::{Error, Result};

/// The most boxes on one keyframe. The ACAR head needs about 2 MB for each.
pub const MAX_PEOPLE: usize = 1000;

/// Velocity is measured over at least this many seconds, about half a clip. A shorter span would
/// multiply a detector's jitter when the motion is extrapolated.
const VELOCITY_SPAN: f64 = 0.5;

/// The usual seconds between keyframes at these ascending `times`: the shortest gap that is common,
/// since keyframes with no people may not be listed.
pub fn estimate_interval(times: &[f64]) -> Option<f64> {
    let mut gaps: Vec<f64> =
        times.array_windows().map(|[earlier, later]| later - earlier).collect();
    gaps.retain(|&gap| gap > 0.0);
    gaps.sort_by(f64::total_cmp);
    gaps.get(gaps.len() / 4).copied()
}

/// The clip around a keyframe, and the people on that keyframe.
#[derive(Clone, Debug)]
pub struct PersonClip {
    /// The keyframe's time in seconds.
    pub time: f64,
    /// As [`PersonScorer::get_sampling`](crate::PersonScorer::get_sampling) describes them.
    pub frames: Vec<Frame>,
    /// May be empty.
    pub people: Vec<PersonDetection>,
}

/// A person's box on a keyframe, and the motion of its centre in frame sizes a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trajectory {
    pub bounds: BoundingBox,
    pub velocity_before: Option<[f64; 2]>,
    pub velocity_after: Option<[f64; 2]>,
}

impl Trajectory {
    /// The centre at `offset` seconds from the keyframe. With a box on one side only, the motion
    /// continues on the other.
    pub fn get_center(&self, offset: f64) -> [f64; 2] {
        let (before, after) = (self.velocity_before, self.velocity_after);
        let velocity = if offset < 0.0 { before.or(after) } else { after.or(before) };
        let (center, velocity) = (get_center(&self.bounds), velocity.unwrap_or_default());
        [0, 1].map(|axis| (center[axis] + velocity[axis] * offset).clamp(0.0, 1.0))
    }
}

fn get_center(bounds: &BoundingBox) -> [f64; 2] {
    [bounds.x1().midpoint(bounds.x2()), bounds.y1().midpoint(bounds.y2())]
}

pub(crate) struct TrackedClip {
    pub time: f64,
    pub frames: Vec<Frame>,
    pub ids: Vec<u64>,
    pub people: Vec<PersonDetection>,
    pub trajectories: Vec<Trajectory>,
}

impl TrackedClip {
    /// The keyframe, with no actions yet.
    pub fn to_keyframe(&self) -> Keyframe {
        let mut actors = Vec::new();
        for (&id, &PersonDetection { bounds, score }) in self.ids.iter().zip(&self.people) {
            actors.push(Actor { id, bounds, score, actions: Vec::new() });
        }
        Keyframe { time: self.time, actors }
    }

    /// Takes each person's outgoing motion from the `next` keyframe.
    pub fn set_outgoing_velocities(&mut self, next: &Self) {
        for (id, trajectory) in self.ids.iter().zip(&mut self.trajectories) {
            let index = next.ids.iter().position(|other| other == id);
            trajectory.velocity_after =
                index.and_then(|index| next.trajectories[index].velocity_before);
        }
    }
}

pub(crate) struct TrackStage {
    tracker: Tracker,
    /// The time and the box centres, by id, of the keyframes back to one [`VELOCITY_SPAN`] ago.
    history: VecDeque<(f64, HashMap<u64, [f64; 2]>)>,
}

impl TrackStage {
    pub fn new(interval: f64) -> Self {
        Self { tracker: Tracker::new(interval), history: VecDeque::new() }
    }

    pub fn track(
        &mut self,
        PersonClip { time, frames, people }: PersonClip,
    ) -> Result<TrackedClip> {
        let boxes = Vec::from_iter(people.iter().map(|person| person.bounds));
        if boxes.len() > MAX_PEOPLE {
            return Err(Error::TooManyPeople { found: boxes.len(), limit: MAX_PEOPLE });
        }
        let ids = self.tracker.update(time, &boxes)?;
        while self.history.get(1).is_some_and(|(earlier, _)| time - earlier >= VELOCITY_SPAN) {
            self.history.pop_front();
        }
        let create_trajectory = |(id, &bounds): (&u64, &BoundingBox)| {
            let velocity_before =
                self.history.iter().find_map(|(earlier, centers)| {
                    let (start, end) = (centers.get(id)?, get_center(&bounds));
                    Some([0, 1].map(|axis| {
                        (end[axis] - start[axis]) / (time - earlier).max(VELOCITY_SPAN)
                    }))
                });
            Trajectory { bounds, velocity_before, velocity_after: None }
        };
        let trajectories = ids.iter().zip(&boxes).map(create_trajectory).collect();
        self.history
            .push_back((time, ids.iter().copied().zip(boxes.iter().map(get_center)).collect()));
        Ok(TrackedClip { time, frames, ids, people, trajectories })
    }
}

#[test]
fn centers_interpolate_between_keyframes_and_extrapolate_past_the_last() {
    let mut stage = TrackStage::new(1.0);
    let mut track = |time, left: f64| {
        let people = vec![BoundingBox::new(left, 0.25, left + 0.25, 0.75).unwrap().into()];
        stage.track(PersonClip { time, frames: Vec::new(), people }).unwrap()
    };
    let [first, mut second, third] = [track(0.0, 0.0), track(1.0, 0.125), track(2.0, 0.375)];
    second.set_outgoing_velocities(&third);
    let get_x = |clip: &TrackedClip| {
        [-0.5, 0.0, 0.5].map(|offset| clip.trajectories[0].get_center(offset)[0])
    };
    assert_eq!(get_x(&first), [0.125; 3]);
    assert_eq!(get_x(&second), [0.1875, 0.25, 0.375]);
    assert_eq!(get_x(&third), [0.375, 0.5, 0.625]);
}

#[test]
fn jitter_between_dense_keyframes_is_not_amplified() {
    let mut stage = TrackStage::new(0.04);
    for index in 0..50 {
        let (time, jitter) = (f64::from(index) * 0.04, f64::from(index % 2) * 0.01);
        let left = 0.1 + 0.2 * time + jitter;
        let people = vec![BoundingBox::new(left, 0.25, left + 0.25, 0.75).unwrap().into()];
        let clip = stage.track(PersonClip { time, frames: Vec::new(), people }).unwrap();
        let error = clip.trajectories[0].get_center(0.5)[0] - (0.225 + 0.2 * (time + 0.5));
        assert!(time < VELOCITY_SPAN || error.abs() < 0.021, "{error} at {time}");
    }
}
