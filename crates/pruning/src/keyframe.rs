//! Pruning a detector's result in memory.

use sfmvit_core::Keyframe;

use crate::{BoundedHeap, Capacity};

/// Keeps the `capacity` highest-scored actions of `keyframe`, counted over all of its actors. An
/// actor with no kept action is retained.
///
/// ```
/// use sfmvit_core::{Action, Actor, BoundingBox, Keyframe};
///
/// let bounds = BoundingBox::new(0.1, 0.2, 0.4, 0.9)?;
/// let actions = vec![Action::new("sit", 0.1), Action::new("walk", 0.8)];
/// let mut keyframe = Keyframe { time: 0.0, actors: vec![Actor::new(1, bounds, actions); 2] };
/// sfmvit_pruning::prune_keyframe(&mut keyframe, "1".parse()?);
/// assert_eq!(keyframe.actors[0].actions, [Action::new("walk", 0.8)]);
/// assert_eq!(keyframe.actors[1].actions, []);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn prune_keyframe(keyframe: &mut Keyframe, capacity: Capacity) {
    let mut heap = BoundedHeap::new(capacity);
    for (actor_index, actor) in keyframe.actors.iter().enumerate() {
        for (action_index, action) in actor.actions.iter().enumerate() {
            heap.push((action.to_prediction(actor.bounds), actor_index, action_index));
        }
    }
    let mut kept_actions = vec![Vec::new(); keyframe.actors.len()];
    for (_, actor_index, action_index) in heap.into_sorted_vec() {
        kept_actions[actor_index].push(keyframe.actors[actor_index].actions[action_index].clone());
    }
    for (actor, actions) in keyframe.actors.iter_mut().zip(kept_actions) {
        actor.actions = actions;
    }
}
