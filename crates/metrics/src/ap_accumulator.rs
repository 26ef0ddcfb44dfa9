//! Incremental average precision over increasing capacities.

use crate::evaluation::{ActionScore, CurvePoint};
use crate::matching::{ActionMatches, MatchKind, MatchedRow, Matches};

/// Accumulates the AP of a [`Matches`] over a non-decreasing sequence of capacities.
///
/// Each row is counted once, whatever the number of capacities. Each capacity then costs one step
/// per true positive of the actions that gained a row.
#[derive(Clone, Debug)]
pub struct ApAccumulator<'a> {
    actions: Vec<ActionAccumulator<'a>>,
}

#[derive(Clone, Debug)]
struct ActionAccumulator<'a> {
    matches: &'a ActionMatches,
    pending_rows: &'a [MatchedRow],
    capacity: usize,
    /// For each true positive, the number of kept false positives between the previous one and it.
    false_positives_before: Vec<u32>,
    true_positives: u32,
    false_positives: u32,
    ap: f64,
}

impl<'a> ApAccumulator<'a> {
    /// Creates an accumulator at capacity 0 for the actions that have ground-truth boxes.
    pub fn new(matches: &'a Matches) -> Self {
        let scored_actions = matches.actions.iter().filter(|action| action.ground_truth_count > 0);
        let create_accumulator = |matches: &'a ActionMatches| ActionAccumulator {
            matches,
            pending_rows: &matches.rows,
            capacity: 0,
            false_positives_before: vec![0; matches.true_positive_ranks.len()],
            true_positives: 0,
            false_positives: 0,
            ap: 0.0,
        };
        Self { actions: scored_actions.map(create_accumulator).collect() }
    }

    /// Adds each keyframe's rows up to `capacity`. A `capacity` below the current one has no
    /// effect.
    pub fn advance_to_capacity(&mut self, capacity: usize) {
        self.actions.iter_mut().for_each(|action| action.advance_to_capacity(capacity));
    }

    /// Computes the mean average precision, in 0..1.
    pub fn compute_map(&self) -> f64 {
        self.actions.iter().map(|action| action.ap).sum::<f64>() / self.actions.len() as f64
    }

    pub(crate) fn compute_action_scores(&self) -> Vec<ActionScore> {
        self.actions.iter().map(ActionAccumulator::compute_score).collect()
    }
}

impl ActionAccumulator<'_> {
    fn advance_to_capacity(&mut self, capacity: usize) {
        let added_count =
            self.pending_rows.iter().take_while(|row| (row.rank as usize) < capacity).count();
        if added_count == 0 {
            return;
        }
        let (added_rows, pending_rows) = self.pending_rows.split_at(added_count);
        (self.pending_rows, self.capacity) = (pending_rows, capacity);
        for row in added_rows {
            match row.kind {
                MatchKind::TruePositive => self.true_positives += 1,
                MatchKind::FalsePositiveBefore(index) => {
                    self.false_positives_before[index as usize] += 1;
                    self.false_positives += 1;
                }
            }
        }
        self.ap = self.iter_precisions().fold(0.0, |sum, precision| sum + precision)
            / self.matches.ground_truth_count as f64;
    }

    /// Iterates over the interpolated precision at each kept true positive, from last to first.
    fn iter_precisions(&self) -> impl Iterator<Item = f64> {
        let (mut true_positives, mut false_positives, mut max_precision) =
            (self.true_positives, self.false_positives, 0.0_f64);
        self.matches.true_positive_ranks.iter().zip(&self.false_positives_before).rev().filter_map(
            move |(&rank, &preceding_count)| {
                let is_kept = (rank as usize) < self.capacity;
                if is_kept {
                    max_precision = max_precision.max(
                        f64::from(true_positives) / f64::from(true_positives + false_positives),
                    );
                    true_positives -= 1;
                }
                false_positives -= preceding_count;
                is_kept.then_some(max_precision)
            },
        )
    }

    fn compute_score(&self) -> ActionScore {
        let ActionMatches { label, ground_truth_count, .. } = self.matches;
        let to_point = |(true_positives, precision)| CurvePoint {
            recall: f64::from(true_positives) / *ground_truth_count as f64,
            precision,
        };
        let mut curve: Vec<_> =
            (1..=self.true_positives).rev().zip(self.iter_precisions()).map(to_point).collect();
        curve.dedup_by_key(|point| point.precision);
        curve.reverse();
        ActionScore {
            id: label.id,
            name: label.name.clone(),
            ap: self.ap,
            ground_truth_count: *ground_truth_count,
            true_positives: self.true_positives as usize,
            curve,
        }
    }
}
