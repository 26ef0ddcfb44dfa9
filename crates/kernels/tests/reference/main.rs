//! Compares every engine that this processor supports with naive f64 reference implementations, on
//! edge-case and random shapes.

mod attention;
mod conv;

use sfmvit_kernels::*;

/// A seeded xorshift generator.
struct Rng(u64);

impl Rng {
    fn sample_below(&mut self, end: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % end
    }

    fn sample_values(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.sample_below(1 << 20) as f32 / (1 << 19) as f32 - 1.0).collect()
    }

    fn sample_geometry(&mut self) -> ConvGeometry {
        let mut sample_axes =
            |end: usize, start: usize| [(); 3].map(|()| start + self.sample_below(end));
        ConvGeometry {
            kernel_size: sample_axes(3, 1),
            stride: sample_axes(2, 1),
            padding: sample_axes(3, 0),
            dilation: sample_axes(2, 1),
        }
    }
}

/// Each engine, with the relative error tolerance of its precision.
fn list_engines_with_tolerances() -> impl Iterator<Item = (Engine, f64)> {
    [
        (Precision::F32, 2e-6),
        (Precision::Bf16, 6e-3),
        (Precision::Int16, 2e-3),
        (Precision::Int8, 1.2e-2),
    ]
    .into_iter()
    .flat_map(|(precision, tolerance)| {
        Engine::all(precision).into_iter().map(move |engine| (engine, tolerance))
    })
    .chain(Engine::int7().map(|engine| (engine, 2.4e-2)))
}

fn relative_error(actual: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let squared_error: f64 =
        actual.iter().zip(expected).map(|(&a, b)| (f64::from(a) - b).powi(2)).sum();
    (squared_error / expected.iter().map(|b| b * b).sum::<f64>().max(1e-30)).sqrt()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

fn iter_grid([frame_count, height, width]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..frame_count * height * width)
        .map(move |i| [i / width / height, i / width % height, i % width])
}

/// For each output position and kernel element, the input position, or `None` for padding.
fn map_input_positions(
    [batch_size, frame_count, height, width, _]: [usize; 5],
    geometry: ConvGeometry,
) -> Vec<Vec<Option<usize>>> {
    let size = [frame_count, height, width];
    let source = |clip: usize, position: [usize; 3], kernel_index: [usize; 3]| {
        (0..3).try_fold(clip, |index, axis| {
            let coordinate = position[axis] * geometry.stride[axis]
                + kernel_index[axis] * geometry.dilation[axis];
            let coordinate =
                coordinate.checked_sub(geometry.padding[axis]).filter(|&p| p < size[axis])?;
            Some(index * size[axis] + coordinate)
        })
    };
    (0..batch_size)
        .flat_map(|clip| {
            iter_grid(geometry.output_size(size)).map(move |position| (clip, position))
        })
        .map(|(clip, position)| {
            iter_grid(geometry.kernel_size)
                .map(|kernel_index| source(clip, position, kernel_index))
                .collect()
        })
        .collect()
}

#[test]
fn max_pool_matches_reference_on_random_shapes() {
    let mut rng = Rng(4);
    for _ in 0..40 {
        let shape = [2, 5, 9, 12, 20].map(|end| 1 + rng.sample_below(end));
        let (geometry, input) = (rng.sample_geometry(), rng.sample_values(shape.iter().product()));
        let mut expected = Vec::new();
        for patch in map_input_positions(shape, geometry) {
            expected.extend((0..shape[4]).map(|channel| {
                let values =
                    patch.iter().flatten().map(|position| input[position * shape[4] + channel]);
                values.fold(f32::NEG_INFINITY, f32::max)
            }));
        }
        assert_eq!(*max_pool(&input, &Window::new(shape, geometry)), expected);
    }
}

#[test]
fn layer_norm_and_mean_rows_match_reference() {
    let mut rng = Rng(5);
    for (row_count, width) in [(1, 3), (700, 37), (3, 9000)] {
        let input: Vec<f32> =
            rng.sample_values(2 * row_count * width).iter().map(|v| v + 3.0).collect();
        let (scale, shift) = (rng.sample_values(width), rng.sample_values(width));
        let mut expected = Vec::new();
        for row in input.chunks(width) {
            let mean = row.iter().map(|&v| f64::from(v)).sum::<f64>() / width as f64;
            let variance =
                row.iter().map(|&v| (f64::from(v) - mean).powi(2)).sum::<f64>() / width as f64;
            expected.extend((0..width).map(|index| {
                (f64::from(row[index]) - mean) / (variance + 1e-3).sqrt() * f64::from(scale[index])
                    + f64::from(shift[index])
            }));
        }
        assert!(relative_error(&layer_norm(&input, &scale, &shift, 1e-3), &expected) < 5e-6);

        let value = |index: usize, row: usize| {
            f64::from(input[(index / width * row_count + row) * width + index % width])
        };
        let means: Vec<f64> = (0..2 * width)
            .map(|index| {
                (0..row_count).map(|row| value(index, row)).sum::<f64>() / row_count as f64
            })
            .collect();
        assert!(relative_error(&mean_rows(&input, row_count, width), &means) < 2e-6);
    }
}
