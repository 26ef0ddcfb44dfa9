//! Positions labels near their boxes, without overlap and with little movement between frames.

use std::collections::HashMap;

use crate::canvas::Rect;
use crate::grid::Grid;

/// The maximum offset of a label from its default position on each axis, in line heights.
const MAX_OFFSET: i32 = 8;
/// The cost of fully occluding a person's box, in line heights of offset.
const OCCLUSION_COST: f32 = 8.0;
/// A label that can keep its position moves only if that lowers its cost by more than this.
const HYSTERESIS: f32 = 2.0;

/// A label to be positioned.
pub(crate) struct LabelRequest {
    pub id: u64,
    pub person_rect: Rect,
    /// The label's width and height.
    pub size: (i32, i32),
    /// Whether the label is aligned with the right edge of `person_rect`, where a mirrored label
    /// has its id.
    pub is_rtl: bool,
}

type Offset = (i32, i32);

pub(crate) struct Layout {
    area: Rect,
    line_height: i32,
    /// The offsets to try with their distances, nearest first.
    candidates: Vec<(Offset, f32)>,
    /// Each label's offset from its default position on the previous frame, by track id.
    offsets: HashMap<u64, Offset>,
}

impl Layout {
    pub fn new(area: Rect, line_height: i32) -> Self {
        let iter_steps =
            || (-2 * MAX_OFFSET..=2 * MAX_OFFSET).map(|half_lines| half_lines * line_height / 2);
        let offsets = iter_steps().flat_map(|y| iter_steps().map(move |x| (x, y)));
        let mut candidates: Vec<_> =
            offsets.map(|offset| (offset, measure_in_lines(offset, line_height))).collect();
        candidates.sort_by(|a, b| a.1.total_cmp(&b.1));
        Self { area, line_height, candidates, offsets: HashMap::new() }
    }

    /// Returns each label's rectangle on the next frame, or `None` if no position is free.
    pub fn place_labels(&mut self, requests: &[LabelRequest]) -> Vec<Option<Rect>> {
        let [mut person_grid, mut label_grid] =
            [(); 2].map(|()| Grid::new(self.area, 2 * self.line_height));
        requests.iter().for_each(|request| person_grid.insert(request.person_rect));

        // Labels that can keep their previous offset take priority.
        let keep_position = |request: &LabelRequest| {
            let offset = *self.offsets.get(&request.id)?;
            let rect = self
                .compute_label_rect(request, offset)
                .filter(|&rect| !label_grid.overlaps(rect))?;
            label_grid.insert(rect);
            Some((offset, rect))
        };
        let previous: Vec<_> = requests.iter().map(keep_position).collect();

        self.offsets.clear();
        let choose_position = |(request, previous): (&LabelRequest, Option<(Offset, Rect)>)| {
            if let Some((_, rect)) = previous {
                label_grid.remove(rect);
            }
            let (offset, rect) =
                self.find_best_position(request, previous, &person_grid, &label_grid)?;
            label_grid.insert(rect);
            self.offsets.insert(request.id, offset);
            Some(rect)
        };
        requests.iter().zip(previous).map(choose_position).collect()
    }

    fn find_best_position(
        &self,
        request: &LabelRequest,
        previous: Option<(Offset, Rect)>,
        person_grid: &Grid,
        label_grid: &Grid,
    ) -> Option<(Offset, Rect)> {
        let compute_occlusion_cost = |rect| {
            let overlaps = person_grid.find_overlaps(rect);
            let fractions =
                overlaps.map(|(person_rect, area)| area as f32 / person_rect.area() as f32);
            OCCLUSION_COST * fractions.sum::<f32>()
        };
        let mut best = previous;
        let mut min_cost = previous.map_or(f32::INFINITY, |(offset, rect)| {
            measure_in_lines(offset, self.line_height) + compute_occlusion_cost(rect) - HYSTERESIS
        });
        for &(offset, distance) in &self.candidates {
            if distance >= min_cost {
                break;
            }
            let rect = self.compute_label_rect(request, offset)?;
            // The margin lets the label move a little before it collides again.
            if !label_grid.overlaps(rect.expand(self.line_height / 6))
                && let cost = distance + compute_occlusion_cost(rect)
                && cost < min_cost
            {
                (best, min_cost) = (Some((offset, rect)), cost);
            }
        }
        best
    }

    /// Returns the label's rectangle at `offset` from its default position above the box, clamped
    /// to the frame. Returns `None` if the label is larger than the frame.
    fn compute_label_rect(&self, request: &LabelRequest, offset: Offset) -> Option<Rect> {
        let (width, height) = request.size;
        let valid_origins = Rect::new(0, 0, self.area.width - width, self.area.height - height);
        (valid_origins.width >= 0 && valid_origins.height >= 0).then(|| {
            let person_rect = request.person_rect;
            let x = if request.is_rtl { person_rect.right() - width } else { person_rect.x };
            let (x, y) = valid_origins.clamp_point((x, person_rect.y - height));
            let (x, y) = valid_origins.clamp_point((x + offset.0, y + offset.1));
            Rect::new(x, y, width, height)
        })
    }
}

fn measure_in_lines((x, y): Offset, line_height: i32) -> f32 {
    (x as f32).hypot(y as f32) / line_height as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grid::VISIT_COUNT;

    const AREA: Rect = Rect { x: 0, y: 0, width: 640, height: 360 };

    /// Twelve adjacent people, each narrower than a label.
    fn create_crowd(x: i32, y: i32) -> Vec<LabelRequest> {
        let create_request = |i| LabelRequest {
            id: i as u64,
            person_rect: Rect::new(x + 25 * i, y, 30, 100),
            size: (80, 14),
            is_rtl: false,
        };
        (0..12).map(create_request).collect()
    }

    #[test]
    fn place_labels_avoids_overlap_and_stays_in_frame() {
        for (x, y) in [(0, 0), (100, 150), (335, 260)] {
            let label_rects = Layout::new(AREA, 14).place_labels(&create_crowd(x, y));
            for (i, label_rect) in label_rects.iter().enumerate() {
                let label_rect = label_rect.expect("a position is free");
                assert_eq!(label_rect.intersect(&AREA), label_rect);
                assert!(
                    label_rects[..i]
                        .iter()
                        .flatten()
                        .all(|other| other.intersect(&label_rect).area() == 0)
                );
            }
        }
    }

    #[test]
    fn place_labels_aligns_above_the_box_in_both_text_directions() {
        for (is_rtl, expected_x) in [(false, 200), (true, 150)] {
            let person_rect = Rect::new(200, 100, 30, 100);
            let request = LabelRequest { id: 1, person_rect, size: (80, 14), is_rtl };
            let expected = Rect::new(expected_x, 86, 80, 14);
            assert_eq!(Layout::new(AREA, 14).place_labels(&[request]), [Some(expected)]);
        }
    }

    #[test]
    fn place_labels_keeps_offsets_for_a_moving_crowd() {
        let mut layout = Layout::new(AREA, 14);
        let first = layout.place_labels(&create_crowd(100, 150));
        for step in 1..50 {
            let shift_rect = |label_rect: &Option<Rect>| {
                label_rect.map(|rect| Rect { x: rect.x + step, ..rect })
            };
            let expected: Vec<_> = first.iter().map(shift_rect).collect();
            assert_eq!(layout.place_labels(&create_crowd(100 + step, 150)), expected);
        }
    }

    /// Counts the rectangles that the layout visits for `person_count` people spread over `area`.
    fn count_visits(person_count: u64, area: Rect) -> usize {
        let create_request = |id| {
            // A low-discrepancy sequence, which covers the area evenly at any count.
            let [x, y] = [(0.754_877_666, area.width - 20), (0.569_840_291, area.height - 50)]
                .map(|(step, side)| ((id as f64 * step).fract() * f64::from(side)) as i32);
            LabelRequest { id, person_rect: Rect::new(x, y, 20, 50), size: (30, 15), is_rtl: false }
        };
        let requests: Vec<_> = (0..person_count).map(create_request).collect();
        let mut layout = Layout::new(area, 14);
        VISIT_COUNT.set(0);
        for _ in 0..2 {
            let placed_count = layout.place_labels(&requests).iter().flatten().count();
            assert!(placed_count > requests.len() * 9 / 10, "{placed_count}");
        }
        VISIT_COUNT.get()
    }

    #[test]
    fn place_labels_scales_linearly_at_constant_density() {
        let small = count_visits(200, AREA);
        let large = count_visits(16 * 200, Rect::new(0, 0, 4 * AREA.width, 4 * AREA.height));
        // Comparing all pairs would take 256 times as many.
        assert!(small > 0 && large < 2 * 16 * small, "{small}, then {large}");
    }
}
