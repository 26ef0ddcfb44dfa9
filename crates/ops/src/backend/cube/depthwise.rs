//! Depth-wise 3D convolution in CubeCL. Adjacent units take adjacent channels, so that their reads
//! coalesce.

use burn::prelude::Shape;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

/// Rows of a frame in one partial sum of the weight gradient.
const ROWS_PER_SUM: usize = 8;

/// Convolves `[batch, time, height, width, channels]` with `[size, size, size, channels]`.
pub(super) fn convolve(x: CubeTensor, weight: CubeTensor, bias: CubeTensor) -> CubeTensor {
    let size = weight.meta.shape()[0];
    let Launch { client, cube_count, cube_dim, vector_size, output } =
        Launch::new(&x, x.meta.shape().clone());
    let [x, weight, bias, target] = [x, weight, bias, output.clone()].map(to_argument);
    forward_kernel::launch(
        &client,
        cube_count,
        cube_dim,
        vector_size,
        x,
        weight,
        bias,
        target,
        size,
    );
    output
}

/// `[partial sums, size, size, size, channels]`, whose sum over the first axis is the weight gradient.
pub(super) fn compute_partial_weight_gradients(
    x: CubeTensor,
    gradient: CubeTensor,
    size: usize,
) -> CubeTensor {
    let [batch, time, height, _, channels] = x.meta.shape().dims();
    let shape = [batch * time * height.div_ceil(ROWS_PER_SUM), size, size, size, channels];
    let Launch { client, cube_count, cube_dim, vector_size, output } =
        Launch::new(&x, shape.into());
    let [x, gradient, target] = [x, gradient, output.clone()].map(to_argument);
    weight_gradient_kernel::launch(
        &client,
        cube_count,
        cube_dim,
        vector_size,
        x,
        gradient,
        target,
        size,
    );
    output
}

fn to_argument(tensor: CubeTensor) -> TensorArg {
    into_contiguous(tensor).into_tensor_arg()
}

/// An output tensor, and a grid with one unit for each of its vectors.
struct Launch {
    client: Client,
    cube_count: CubeCount,
    cube_dim: CubeDim,
    vector_size: usize,
    output: CubeTensor,
}

impl Launch {
    fn new(x: &CubeTensor, shape: Shape) -> Self {
        let client = x.client.clone();
        let divides_channels = |size: &usize| shape[4].is_multiple_of(*size);
        let vector_size =
            client.io_optimized_vector_sizes(x.elem_size()).find(divides_channels).unwrap_or(1);
        let unit_count = shape.num_elements() / vector_size;
        let output =
            empty_device_contiguous_dtype(client.clone(), x.device.clone(), shape, x.dtype);
        let cube_dim = CubeDim::new(&client, unit_count);
        let cube_count = cubecl::calculate_cube_count_elemwise(&client, unit_count, cube_dim);
        Self { client, cube_count, cube_dim, vector_size, output }
    }
}

/// The input index under `tap` of a kernel centred at `center`. In the leading padding it wraps
/// around, so one comparison with the input's length detects the padding on both sides.
#[cube]
fn get_input_index(center: usize, tap: usize, #[comptime] size: usize) -> usize {
    center + tap - size / 2
}

#[cube(launch)]
fn forward_kernel<N: Size>(
    x: &Tensor<Vector<f32, N>>,
    weight: &Tensor<Vector<f32, N>>,
    bias: &Tensor<Vector<f32, N>>,
    output: &mut Tensor<Vector<f32, N>>,
    #[comptime] size: usize,
) {
    if ABSOLUTE_POS >= output.len() {
        terminate!();
    }
    let (time, height, width) = (x.shape(1), x.shape(2), x.shape(3));
    let vector_count = x.shape(4) / x.vector_size();
    let (position, channel) = (ABSOLUTE_POS / vector_count, ABSOLUTE_POS % vector_count);
    let (frame, row, column) =
        (position / width / height, position / width % height, position % width);

    let mut sum = Vector::new(0.0);
    for dt in 0..size {
        for dy in 0..size {
            let y = get_input_index(row, dy, size);
            if get_input_index(frame % time, dt, size) < time && y < height {
                let row_start = (get_input_index(frame, dt, size) * height + y) * width;
                #[unroll]
                for dx in 0..size {
                    let input_column = get_input_index(column, dx, size);
                    if input_column < width {
                        let tap = (dt * size + dy) * size + dx;
                        sum += x[(row_start + input_column) * vector_count + channel]
                            * weight[tap * vector_count + channel];
                    }
                }
            }
        }
    }
    output[ABSOLUTE_POS] = sum + bias[channel];
}

#[cube(launch)]
fn weight_gradient_kernel<N: Size>(
    x: &Tensor<Vector<f32, N>>,
    gradient: &Tensor<Vector<f32, N>>,
    partial_sums: &mut Tensor<Vector<f32, N>>,
    #[comptime] size: usize,
) {
    if ABSOLUTE_POS >= partial_sums.len() {
        terminate!();
    }
    let (time, height, width) = (x.shape(1), x.shape(2), x.shape(3));
    let (vector_count, sums_per_frame) =
        (x.shape(4) / x.vector_size(), height.div_ceil(ROWS_PER_SUM));
    let (tap, channel) = (ABSOLUTE_POS / vector_count, ABSOLUTE_POS % vector_count);
    let (dt, dy, dx) = (tap / size / size % size, tap / size % size, tap % size);
    let sum_index = tap / size / size / size;
    let (frame, first_row) =
        (sum_index / sums_per_frame, sum_index % sums_per_frame * ROWS_PER_SUM);

    let mut sum = Vector::new(0.0);
    for row in first_row..height.min(first_row + ROWS_PER_SUM) {
        let y = get_input_index(row, dy, size);
        if get_input_index(frame % time, dt, size) < time && y < height {
            let input_start = (get_input_index(frame, dt, size) * height + y) * width;
            let output_start = (frame * height + row) * width;
            for column in 0..width {
                let input_column = get_input_index(column, dx, size);
                if input_column < width {
                    let output_gradient =
                        gradient[(output_start + column) * vector_count + channel];
                    sum +=
                        x[(input_start + input_column) * vector_count + channel] * output_gradient;
                }
            }
        }
    }
    partial_sums[ABSOLUTE_POS] = sum;
}
