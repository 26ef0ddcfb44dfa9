//! A spatial index of rectangles, so that a query visits only those near it.

use crate::canvas::Rect;

#[cfg(test)]
thread_local! {
    /// The number of rectangles that this thread's queries have visited.
    pub static VISIT_COUNT: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// A uniform grid over a frame, in which each cell lists the rectangles that intersect it.
pub(crate) struct Grid {
    area: Rect,
    cell_size: i32,
    column_count: i32,
    cells: Vec<Vec<Rect>>,
}

impl Grid {
    /// `area` must start at the origin. Anything outside it is ignored.
    pub fn new(area: Rect, cell_size: i32) -> Self {
        let [column_count, row_count] = [area.width, area.height].map(|side| side / cell_size + 1);
        let cells = vec![Vec::new(); (column_count * row_count) as usize];
        Self { area, cell_size, column_count, cells }
    }

    pub fn insert(&mut self, rect: Rect) {
        for (index, _) in self.split_by_cell(rect) {
            self.cells[index].push(rect);
        }
    }

    pub fn remove(&mut self, rect: Rect) {
        for (index, _) in self.split_by_cell(rect) {
            self.cells[index].retain(|other| *other != rect);
        }
    }

    pub fn overlaps(&self, query: Rect) -> bool {
        self.find_overlaps(query).next().is_some()
    }

    /// Finds each rectangle that overlaps `query`, with the overlap's area, once per common cell.
    pub fn find_overlaps(&self, query: Rect) -> impl Iterator<Item = (Rect, i64)> {
        self.split_by_cell(query).flat_map(|(index, intersection)| {
            self.cells[index].iter().filter_map(move |rect| {
                #[cfg(test)]
                VISIT_COUNT.set(VISIT_COUNT.get() + 1);
                let area = rect.intersect(&intersection).area();
                (area > 0).then_some((*rect, area))
            })
        })
    }

    /// Yields the index of each cell that `rect` intersects, with the intersection.
    fn split_by_cell(&self, rect: Rect) -> impl Iterator<Item = (usize, Rect)> + use<> {
        let Self { cell_size, column_count, .. } = *self;
        let rect = rect.intersect(&self.area);
        let to_cells = move |start: i32, end: i32| match rect.area() {
            0 => 0..0,
            _ => start / cell_size..(end - 1) / cell_size + 1,
        };
        let columns = to_cells(rect.x, rect.right());
        to_cells(rect.y, rect.bottom()).flat_map(move |row| {
            columns.clone().map(move |column| {
                let cell = Rect::new(column * cell_size, row * cell_size, cell_size, cell_size);
                ((row * column_count + column) as usize, rect.intersect(&cell))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_overlaps_equals_linear_scan() {
        let area = Rect::new(0, 0, 100, 64);
        // Some are empty, and some partly or entirely outside `area`.
        let create_rect = |i| Rect::new(i * 37 % 140 - 20, i * 23 % 90 - 15, i % 41, i * 7 % 33);
        let rects: Vec<_> = (0..200).map(create_rect).collect();
        let mut grid = Grid::new(area, 16);
        rects.iter().for_each(|&rect| grid.insert(rect));
        rects[150..].iter().for_each(|&rect| grid.remove(rect));
        for query in (200..500).map(create_rect) {
            let get_overlap = |rect: &Rect| rect.intersect(&query).intersect(&area).area();
            let expected: i64 = rects[..150].iter().map(get_overlap).sum();
            assert_eq!(grid.find_overlaps(query).map(|(_, area)| area).sum::<i64>(), expected);
            assert_eq!(grid.overlaps(query), expected > 0);
        }
    }
}
