//! Rectangular linear assignment on float costs, by `pathfinding`'s Kuhn-Munkres solver.

use ordered_float::OrderedFloat;
use pathfinding::kuhn_munkres::kuhn_munkres_min;
use pathfinding::matrix::Matrix;

/// Returns a distinct column for each row such that the total cost is minimal, in
/// O(`row_count`² × `column_count`) time.
///
/// `get_cost(row, column)` must be finite, and `row_count <= column_count`.
pub(crate) fn solve_assignment(
    row_count: usize,
    column_count: usize,
    get_cost: impl Fn(usize, usize) -> f64,
) -> Vec<usize> {
    let costs = Matrix::from_fn(row_count, column_count, |(row, column)| {
        OrderedFloat(get_cost(row, column))
    });
    let (_total_cost, columns) = kuhn_munkres_min(&costs);
    columns
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::solve_assignment;

    fn brute_force_min_cost(costs: &[[u8; 6]], used_mask: u8) -> u32 {
        let Some((row, remaining_rows)) = costs.split_first() else {
            return 0;
        };
        let free_columns = (0..6).filter(|column| used_mask & 1 << column == 0);
        free_columns
            .map(|column| {
                u32::from(row[column])
                    + brute_force_min_cost(remaining_rows, used_mask | 1 << column)
            })
            .min()
            .unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn solve_assignment_minimizes_total_cost(costs in prop::collection::vec(prop::array::uniform6(0..9u8), 0..=6)) {
            let columns = solve_assignment(costs.len(), 6, |row, column| costs[row][column].into());
            let total: u32 = costs.iter().zip(&columns).map(|(row, &column)| u32::from(row[column])).sum();
            prop_assert_eq!(total, brute_force_min_cost(&costs, 0));
            let used_mask = columns.iter().fold(0u8, |used_mask, column| used_mask | 1 << column);
            prop_assert_eq!(used_mask.count_ones() as usize, costs.len());
        }
    }
}
