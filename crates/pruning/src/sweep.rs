//! The frame-mAP at every capacity.

use sfmvit_metrics::{ApAccumulator, Matches, Sweep, SweepPoint};

use crate::CapacityRange;

/// Computes the mAP at each of `capacities`. Each value equals that of pruning to the capacity and
/// then evaluating.
pub fn sweep(matches: &Matches, capacities: CapacityRange) -> Sweep {
    let mut accumulator = ApAccumulator::new(matches);
    let mut sweep =
        Sweep { best_capacity: *capacities.to_range().start(), best_map: 0.0, points: Vec::new() };
    for capacity in capacities.to_range() {
        accumulator.advance_to_capacity(capacity);
        let map = accumulator.compute_map();
        if map > sweep.best_map {
            (sweep.best_capacity, sweep.best_map) = (capacity, map);
        }
        sweep.points.push(SweepPoint { capacity, map });
    }
    sweep
}
