//! A square image of one channel.

/// The values are in row-major order. Coordinates outside it read the nearest edge.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub size: usize,
    pub values: Vec<f32>,
}

impl Plane {
    /// The plane whose value at `x`, `y` is `compute_value(x, y)`.
    pub fn from_fn(size: usize, compute_value: impl Fn(isize, isize) -> f32) -> Self {
        let mut values = Vec::with_capacity(size * size);
        for y in 0..size as isize {
            values.extend((0..size as isize).map(|x| compute_value(x, y)));
        }
        Self { size, values }
    }

    pub fn get(&self, x: isize, y: isize) -> f32 {
        let last = self.size as isize - 1;
        self.values[y.clamp(0, last) as usize * self.size + x.clamp(0, last) as usize]
    }

    /// Interpolates bilinearly.
    pub fn sample(&self, x: f32, y: f32) -> f32 {
        let (left, top) = (x.floor(), y.floor());
        let interpolate = |start: f32, end: f32, fraction: f32| start + fraction * (end - start);
        let sample_row = |row| {
            interpolate(self.get(left as isize, row), self.get(left as isize + 1, row), x - left)
        };
        interpolate(sample_row(top as isize), sample_row(top as isize + 1), y - top)
    }

    pub fn multiply(&self, other: &Self) -> Self {
        Self {
            size: self.size,
            values: self.values.iter().zip(&other.values).map(|(a, b)| a * b).collect(),
        }
    }

    /// The mean of each 5 × 5 window.
    pub fn blur(&self) -> Self {
        let rows =
            Self::from_fn(self.size, |x, y| (-2..3).map(|offset| self.get(x + offset, y)).sum());
        Self::from_fn(self.size, |x, y| {
            (-2..3).map(|offset| rows.get(x, y + offset)).sum::<f32>() / 25.0
        })
    }

    /// The mean of each 2 × 2 block.
    pub fn downsample(&self) -> Self {
        Self::from_fn(self.size / 2, |x, y| self.sample(2.0 * x as f32 + 0.5, 2.0 * y as f32 + 0.5))
    }
}
