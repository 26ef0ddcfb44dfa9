//! Pooling optical flow over a grid on a person's box.
//!
//! Trained models depend on every value here, so a change needs a new model format.

use sfmvit_core::BoundingBox;
use sfmvit_video::{Frame, Result};

use crate::lucas_kanade::compute_flow;
use crate::plane::Plane;

/// The side of the frames that flow is computed on, and the width of their border.
const FRAME_SIZE: usize = 64;
const BORDER_WIDTH: usize = 8;
/// The box is sampled at this many points on each axis, and pooled into rows × columns cells.
const SAMPLE_COUNT: usize = 24;
const ROW_COUNT: usize = 4;
const COLUMN_COUNT: usize = 3;
/// The length of the result of [`describe_cell`].
const CELL_LENGTH: usize = 12;
/// Added before each logarithm, so that noise in a still region is not amplified.
const NOISE_FLOOR: f32 = 0.2;

/// The length of the result of [`describe_motion`].
pub const DESCRIPTOR_LENGTH: usize = 2 * (2 * ROW_COUNT * CELL_LENGTH) + 3;

/// A rightward and a downward displacement.
type Vector = [f32; 2];

/// Describes the motion inside `bounds` over `frames`, of which there is at least one. The motion of
/// the frames' border counts as the camera's. A mirrored clip has about the same descriptor.
///
/// The values are logarithms: of the pattern of motion against the background, of its mean size, of
/// the motion against the person's own, and of the camera's speed.
pub fn describe_motion(frames: &[Frame], bounds: &BoundingBox) -> Result<Vec<f32>> {
    let planes = frames.iter().map(convert_to_grey).collect::<Result<Vec<_>>>()?;
    let (mut camera, mut against_background, mut against_body) =
        (Vec::new(), Vec::new(), Vec::new());
    for [earlier, later] in planes.array_windows() {
        let flow = compute_flow(earlier, later);
        let (samples, background) =
            (sample_box(&flow, bounds), compute_median(sample_border(&flow)));
        against_background.push(subtract_vector(&samples, background));
        against_body.push(subtract_vector(&samples, compute_median(samples.clone())));
        camera.push(background);
    }
    let compress = |value: f32| (value + NOISE_FLOOR).ln();
    let pattern = pool_cells(&against_background);
    let size = compute_mean(pattern.iter().copied());
    let mut descriptor =
        Vec::from_iter(pattern.iter().map(|value| compress(value / size.max(0.01))));
    // The factor balances this single value against the many of the pattern.
    descriptor.push(4.0 * compress(size));
    descriptor.extend(pool_cells(&against_body).into_iter().map(compress));
    descriptor.extend(
        [0, 1].map(|axis| compress(compute_mean(camera.iter().map(|vector| vector[axis].abs())))),
    );
    Ok(descriptor)
}

fn convert_to_grey(frame: &Frame) -> Result<Plane> {
    let frame = frame.resize(FRAME_SIZE as u32, FRAME_SIZE as u32)?;
    let get_luma = |pixel: &[u8; 3]| {
        let [red, green, blue] = pixel.map(f32::from);
        0.299 * red + 0.587 * green + 0.114 * blue
    };
    Ok(Plane {
        size: FRAME_SIZE,
        values: frame.pixels().as_chunks().0.iter().map(get_luma).collect(),
    })
}

fn sample_border([u, v]: &[Plane; 2]) -> Vec<Vector> {
    let interior = BORDER_WIDTH..FRAME_SIZE - BORDER_WIDTH;
    let is_border = |index: &usize| {
        !interior.contains(&(index / FRAME_SIZE)) || !interior.contains(&(index % FRAME_SIZE))
    };
    (0..u.values.len()).filter(is_border).map(|index| [u.values[index], v.values[index]]).collect()
}

/// `[SAMPLE_COUNT, SAMPLE_COUNT]`.
fn sample_box(flow: &[Plane; 2], bounds: &BoundingBox) -> Vec<Vector> {
    let [x1, y1, x2, y2] = bounds.to_f32();
    let get_position = |start: f32, end: f32, index: usize| {
        (start + (end - start) * (index as f32 + 0.5) / SAMPLE_COUNT as f32) * FRAME_SIZE as f32
            - 0.5
    };
    let sample_point = |index: usize| {
        let (x, y) = (
            get_position(x1, x2, index % SAMPLE_COUNT),
            get_position(y1, y2, index / SAMPLE_COUNT),
        );
        flow.each_ref().map(|plane| plane.sample(x, y))
    };
    (0..SAMPLE_COUNT * SAMPLE_COUNT).map(sample_point).collect()
}

fn compute_median(mut vectors: Vec<Vector>) -> Vector {
    let middle = vectors.len() / 2;
    [0, 1].map(|axis| {
        vectors.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis])).1[axis]
    })
}

fn subtract_vector(vectors: &[Vector], [right, down]: Vector) -> Vec<Vector> {
    vectors.iter().map(|[u, v]| [u - right, v - down]).collect()
}

/// The mean, or 0 for no values.
fn compute_mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) =
        values.fold((0.0, 0.0_f32), |(sum, count), value| (sum + value, count + 1.0));
    sum / count.max(1.0)
}

/// For each row: the mean of its left and right cells, then its centre cell. `steps` has the box's
/// samples for each pair of frames.
fn pool_cells(steps: &[Vec<Vector>]) -> Vec<f32> {
    let (height, width) = (SAMPLE_COUNT / ROW_COUNT, SAMPLE_COUNT / COLUMN_COUNT);
    let mut values = Vec::new();
    for row in 0..ROW_COUNT {
        let [left, center, right] = std::array::from_fn::<_, COLUMN_COUNT, _>(|column| {
            let select_cell = |samples: &Vec<Vector>| {
                let lines = samples.chunks(SAMPLE_COUNT).skip(row * height).take(height);
                lines.flat_map(|line| &line[column * width..][..width]).copied().collect()
            };
            describe_cell(&Vec::from_iter(steps.iter().map(select_cell)))
        });
        values.extend(left.iter().zip(right).map(|(left, right)| left.midpoint(right)));
        values.extend(center);
    }
    values
}

/// `steps` has one cell's vectors for each pair of frames.
fn describe_cell(steps: &[Vec<Vector>]) -> [f32; CELL_LENGTH] {
    // Sideways, downward and upward.
    let split_directions = |[u, v]: Vector| [u.abs(), v.max(0.0), (-v).max(0.0)];
    let average_directions = |steps: &[Vec<Vector>]| {
        [0, 1, 2].map(|direction| {
            compute_mean(steps.iter().flatten().map(|&vector| split_directions(vector)[direction]))
        })
    };
    let average_vectors = |vectors: &[Vector]| {
        [0, 1].map(|axis| compute_mean(vectors.iter().map(|vector| vector[axis])))
    };
    let means = Vec::from_iter(steps.iter().map(|vectors| average_vectors(vectors)));
    let half_length = steps.len().div_ceil(2);

    let [sideways, down, up] = average_directions(steps);
    let [net_sideways, net_down, net_up] = split_directions(average_vectors(&means));
    let [x_acceleration, y_acceleration] = [0, 1]
        .map(|axis| compute_mean(means.array_windows().map(|[a, b]| (b[axis] - a[axis]).abs())));
    let [_, early_down, early_up] = average_directions(&steps[..half_length]);
    let [_, late_down, late_up] = average_directions(&steps[steps.len() - half_length..]);
    [
        sideways,
        down,
        up,
        net_sideways,
        net_down,
        net_up,
        x_acceleration,
        y_acceleration,
        early_down,
        early_up,
        late_down,
        late_up,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The descriptor of a textured square that moves by `velocity`, on a background that moves by `pan`.
    fn describe_square(velocity: Vector, pan: Vector) -> Vec<f32> {
        let draw_frame = |time: f32| {
            let plane = Plane::from_fn(FRAME_SIZE, |x, y| {
                let (x, y) = (x as f32 - 31.5 - pan[0] * time, y as f32 - 31.5 - pan[1] * time);
                let (inner_x, inner_y) = (x - velocity[0] * time, y - velocity[1] * time);
                let (x, y) = if inner_x.abs().max(inner_y.abs()) < 18.0 {
                    (inner_x, inner_y)
                } else {
                    (x, y)
                };
                128.0 + 50.0 * ((0.5 * x).cos() + (0.45 * y).cos())
            });
            Frame::new(
                64,
                64,
                plane.values.iter().flat_map(|&value| [value as u8; 3]).collect::<Vec<_>>(),
            )
            .unwrap()
        };
        let bounds = BoundingBox::new(0.35, 0.35, 0.65, 0.65).unwrap();
        describe_motion(&[-1.5, -0.5, 0.5, 1.5].map(draw_frame), &bounds).unwrap()
    }

    /// The first cell's motion against the background, in pixels.
    fn get_first_cell(descriptor: &[f32]) -> Vec<f32> {
        let size = (descriptor[2 * ROW_COUNT * CELL_LENGTH] / 4.0).exp() - NOISE_FLOOR;
        descriptor[..CELL_LENGTH].iter().map(|value| (value.exp() - NOISE_FLOOR) * size).collect()
    }

    #[track_caller]
    fn assert_close(actual: &[f32], expected: &[f32]) {
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.15), "{actual:?}");
    }

    #[test]
    fn descriptor_holds_the_motion_against_the_background() {
        let falling = [0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0];
        assert_close(&get_first_cell(&describe_square([0.0, 1.0], [0.0; 2])), &falling);
        let panned = describe_square([0.0, 1.0], [1.0, 0.0]);
        assert_close(&get_first_cell(&panned), &falling);
        assert_close(
            &panned[DESCRIPTOR_LENGTH - 2..],
            &[(1.0 + NOISE_FLOOR).ln(), NOISE_FLOOR.ln()],
        );

        let rising = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0];
        assert_close(&get_first_cell(&describe_square([0.0, -1.0], [0.0; 2])), &rising);
    }

    #[test]
    fn left_and_right_have_the_same_descriptor() {
        assert_close(
            &describe_square([1.0, 0.0], [0.0; 2]),
            &describe_square([-1.0, 0.0], [0.0; 2]),
        );
    }

    #[test]
    fn single_frame_has_no_motion() {
        let frame = Frame::new(1, 1, vec![0; 3]).unwrap();
        let descriptor = describe_motion(&[frame], &BoundingBox::FRAME).unwrap();
        assert_eq!(descriptor.len(), DESCRIPTOR_LENGTH);
        assert_close(&get_first_cell(&descriptor), &[0.0; CELL_LENGTH]);
    }
}
