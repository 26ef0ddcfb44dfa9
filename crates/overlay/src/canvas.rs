//! Draws rectangles and lines on RGB pixels, clipped to the canvas.

pub(crate) type Color = [u8; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rect {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn new(x: i32, y: i32, width: i32, height: i32) -> Self {
        Self { x, y, width, height }
    }

    pub fn right(&self) -> i32 {
        self.x + self.width
    }

    pub fn bottom(&self) -> i32 {
        self.y + self.height
    }

    pub fn area(&self) -> i64 {
        i64::from(self.width) * i64::from(self.height)
    }

    pub fn expand(&self, margin: i32) -> Self {
        Self::new(
            self.x - margin,
            self.y - margin,
            self.width + 2 * margin,
            self.height + 2 * margin,
        )
    }

    /// Returns the intersection, which may have zero area.
    pub fn intersect(&self, other: &Self) -> Self {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = self.right().min(other.right()) - x;
        let height = self.bottom().min(other.bottom()) - y;
        Self::new(x, y, width.max(0), height.max(0))
    }

    /// Returns the point of this rectangle that is nearest to `(x, y)`.
    pub fn clamp_point(&self, (x, y): (i32, i32)) -> (i32, i32) {
        (x.clamp(self.x, self.right()), y.clamp(self.y, self.bottom()))
    }
}

pub(crate) struct Canvas {
    pub area: Rect,
    pub pixels: Vec<u8>,
}

impl Canvas {
    pub fn fill(&mut self, rect: Rect, color: Color, opacity: f32) {
        let rect = rect.intersect(&self.area);
        for y in rect.y..rect.bottom() {
            for x in rect.x..rect.right() {
                let start = (y as usize * self.area.width as usize + x as usize) * 3;
                for (old, new) in self.pixels[start..start + 3].iter_mut().zip(color) {
                    *old =
                        (f32::from(*old) * (1.0 - opacity) + f32::from(new) * opacity + 0.5) as u8;
                }
            }
        }
    }

    /// Draws the border inside `rect`.
    pub fn draw_outline(&mut self, rect: Rect, thickness: i32, color: Color) {
        let Rect { x, y, width, height } = rect;
        for edge in [
            Rect::new(x, y, width, thickness),
            Rect::new(x, rect.bottom() - thickness, width, thickness),
            Rect::new(x, y, thickness, height),
            Rect::new(rect.right() - thickness, y, thickness, height),
        ] {
            self.fill(edge, color, 1.0);
        }
    }

    pub fn draw_line(&mut self, start: (i32, i32), end: (i32, i32), thickness: i32, color: Color) {
        let (dx, dy) = (end.0 - start.0, end.1 - start.1);
        let step_count = dx.abs().max(dy.abs());
        for step in 0..step_count {
            let (x, y) = (start.0 + dx * step / step_count, start.1 + dy * step / step_count);
            self.fill(Rect::new(x, y, thickness, thickness), color, 1.0);
        }
    }
}
