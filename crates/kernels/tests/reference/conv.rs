//! Convolutions and linear layers, forward and backward.

use super::*;

fn check_convolution(
    rng: &mut Rng,
    shape: [usize; 5],
    geometry: ConvGeometry,
    output_channels: usize,
) {
    let channels = shape[4];
    let input = rng.sample_values(shape.iter().product());
    let weights = rng.sample_values(output_channels * geometry.kernel_volume() * channels);
    let sources = map_input_positions(shape, geometry);
    let (bias, residual) =
        (rng.sample_values(output_channels), rng.sample_values(sources.len() * output_channels));
    let mut expected = Vec::new();
    for patch in &sources {
        for (weights, bias) in weights.chunks(geometry.kernel_volume() * channels).zip(&bias) {
            let mut sum = f64::from(bias + residual[expected.len()]);
            for (weights, source) in weights.chunks(channels).zip(patch) {
                let values = source.map_or(&[][..], |index| &input[index * channels..]);
                sum += weights
                    .iter()
                    .zip(values)
                    .map(|(&w, &x)| f64::from(w) * f64::from(x))
                    .sum::<f64>();
            }
            expected.push(sum);
        }
    }
    let expected_without_residual: Vec<f64> =
        expected.iter().zip(&residual).map(|(sum, &added)| sum - f64::from(added)).collect();
    for (engine, tolerance) in list_engines_with_tolerances() {
        let packed = PackedWeights::new(engine, &weights, output_channels, Some(&bias));
        for (residual, expected) in
            [(Some(&residual[..]), &expected), (None, &expected_without_residual)]
        {
            let actual = convolve(
                &input,
                &Window::new(shape, geometry),
                &packed,
                residual,
                Activation::None,
            );
            let error = relative_error(&actual, expected);
            assert!(
                error < tolerance,
                "{engine:?} {shape:?} {geometry:?} to {output_channels}: {error}"
            );
        }
    }

    // The residual serves as the output's gradient.
    let (mut grad_input, mut grad_weights) = (vec![0.0; input.len()], vec![0.0; weights.len()]);
    for (patch, gradients) in sources.iter().zip(residual.chunks(output_channels)) {
        for (output, &gradient) in gradients.iter().enumerate() {
            for (kernel_index, source) in patch
                .iter()
                .enumerate()
                .filter_map(|(kernel_index, index)| Some((kernel_index, (*index)?)))
            {
                for channel in 0..channels {
                    let (w, x) = (
                        (output * patch.len() + kernel_index) * channels + channel,
                        source * channels + channel,
                    );
                    grad_input[x] += f64::from(gradient) * f64::from(weights[w]);
                    grad_weights[w] += f64::from(gradient) * f64::from(input[x]);
                }
            }
        }
    }
    let window = Window::new(shape, geometry);
    for (engine, tolerance) in
        list_engines_with_tolerances().filter(|(engine, _)| engine.precision() != Precision::Int8)
    {
        let errors = [
            relative_error(
                &backward::conv_backward_input(engine, &window, &weights, &residual),
                &grad_input,
            ),
            relative_error(
                &backward::conv_backward_weights(
                    engine,
                    &input,
                    &window,
                    &residual,
                    output_channels,
                ),
                &grad_weights,
            ),
        ];
        assert!(
            errors.iter().all(|&error| error < tolerance),
            "{engine:?} {shape:?} {geometry:?} to {output_channels}: {errors:?}"
        );
    }
}

#[test]
fn linear_matches_reference_on_edge_case_shapes() {
    let mut rng = Rng(1);
    for (row_count, patch_len, output_channels) in [
        (1, 1, 9),
        (0, 5, 3),
        (7, 3, 17),
        (200, 257, 48),
        (5, 2051, 300),
        (401, 33, 529),
        (11, 1024, 64),
        (2100, 270, 7),
        (0, 300, 3),
    ] {
        check_convolution(
            &mut rng,
            [1, 1, 1, row_count, patch_len],
            ConvGeometry::POINTWISE,
            output_channels,
        );
    }
}

#[test]
fn convolve_matches_reference_on_random_shapes() {
    let mut rng = Rng(2);
    for _ in 0..80 {
        let shape = [2, 5, 9, 12, 40].map(|end| 1 + rng.sample_below(end));
        let (geometry, output_channels) = (rng.sample_geometry(), 3 + rng.sample_below(80));
        check_convolution(&mut rng, shape, geometry, output_channels);
    }
    check_convolution(
        &mut rng,
        [1, 6, 20, 24, 3],
        ConvGeometry::same_padding([5, 7, 7]).with_stride([1, 2, 2]),
        8,
    );
}

#[test]
fn convolve_matches_reference_with_width_folding() {
    let mut rng = Rng(6);
    for (geometry, output_channels) in [
        (ConvGeometry::same_padding([3, 7, 7]).with_stride([1, 2, 2]), 8),
        (ConvGeometry::same_padding([3, 1, 1]), 5),
        (ConvGeometry::POINTWISE, 8),
        (ConvGeometry::POINTWISE.with_stride([1, 2, 2]), 16),
        (ConvGeometry::unpadded([1, 3, 3]), 3),
    ] {
        for width in [32, 34, 37] {
            check_convolution(&mut rng, [2, 5, 16, width, 3], geometry, output_channels);
        }
    }
}

#[test]
fn activations_match_known_values() {
    // x Φ(x), from tables of the normal distribution.
    let gelu = [
        (-30.0, 0.0),
        (-3.0, -0.004_049_694),
        (-1.0, -0.158_655_25),
        (0.0, 0.0),
        (0.5, 0.345_731_23),
        (2.0, 1.954_499_7),
        (9.0, 9.0),
    ];
    let input = gelu.map(|(x, _)| x);
    for engine in Engine::all(Precision::F32) {
        let identity = PackedWeights::new(engine, &[1.0], 1, None);
        let apply = |input: &[f32], activation| {
            convolve(input, &Window::from_matrix(input.len(), 1), &identity, None, activation)
        };
        assert_eq!(*apply(&input, Activation::Relu), input.map(|x| x.max(0.0)));
        for (actual, (x, expected)) in apply(&input, Activation::Gelu).iter().zip(gelu) {
            assert!((actual - expected).abs() < 3e-7, "gelu({x}) = {actual}");
        }
        assert!(apply(&[f32::NAN], Activation::Relu)[0].is_nan());
        // With a whole vector of output channels, the microkernel's fused epilogue applies the
        // ReLU.
        let full_vector = PackedWeights::new(engine, &[1.0; 16], 16, None);
        let actual = convolve(
            &[f32::NAN, -1.0, 2.0],
            &Window::from_matrix(3, 1),
            &full_vector,
            None,
            Activation::Relu,
        );
        assert!(actual[15].is_nan() && actual[31] == 0.0 && actual[47] == 2.0);
    }
}

/// The relative error of each row of a linear layer's output.
fn compute_row_errors(
    engine: Engine,
    input: &[f32],
    weights: &[f32],
    patch_len: usize,
) -> Vec<f64> {
    let output_channels = weights.len() / patch_len;
    let packed = PackedWeights::new(engine, weights, output_channels, None);
    let window = Window::from_matrix(input.len() / patch_len, patch_len);
    let actual = convolve(input, &window, &packed, None, Activation::None);
    let row_error = |(actual, row): (&[f32], &[f32])| {
        // Normalise each row to magnitude 1, so that `relative_error` also detects errors in tiny
        // rows.
        let magnitude =
            row.iter().fold(f32::MIN_POSITIVE, |maximum, value| maximum.max(value.abs()));
        let expected =
            weights.chunks(patch_len).map(|column| dot(row, column) / f64::from(magnitude));
        relative_error(
            &Vec::from_iter(actual.iter().map(|sum| sum / magnitude)),
            &Vec::from_iter(expected),
        )
    };
    actual.chunks(output_channels).zip(input.chunks(patch_len)).map(row_error).collect()
}

#[test]
fn convolve_is_accurate_per_row_across_magnitudes() {
    let mut rng = Rng(7);
    let weights: Vec<f32> = rng.sample_values(70 * 700).iter().map(|value| value * 1e-3).collect();
    let magnitudes = [1e-15, 1e-6, 0.0, 1.0, 1e6, 1e15];
    let row =
        |magnitude: f32| rng.sample_values(700).into_iter().map(move |value| value * magnitude);
    let input: Vec<f32> = magnitudes.into_iter().flat_map(row).collect();
    for (engine, tolerance) in list_engines_with_tolerances() {
        let errors = compute_row_errors(engine, &input, &weights, 700);
        assert!(errors.iter().all(|&error| error < tolerance), "{engine:?}: {errors:?}");
    }
}

#[test]
fn convolve_does_not_overflow_at_maximum_quantization_levels() {
    // A block whose L2 norm is just under a power of two uses the maximum quantisation level. The
    // norm is either concentrated in one value, at a paired or an unpaired index, or spread
    // uniformly.
    let spike =
        |index: usize, value: f32| (0..512).map(move |i| if i == index { value } else { 0.0 });
    for value in [0.9994, 0.99999, -0.99999] {
        let uniform = [value / 512_f32.sqrt(); 512];
        let matrix: Vec<f32> = [0, 85, 170, 511]
            .into_iter()
            .flat_map(|index| spike(index, value))
            .chain(uniform)
            .collect();
        for (engine, tolerance) in list_engines_with_tolerances()
            .filter(|(engine, _)| engine.precision() != Precision::F32)
        {
            let errors = compute_row_errors(engine, &matrix, &matrix, 512);
            assert!(
                errors.iter().all(|&error| error < tolerance),
                "{engine:?} {value}: {errors:?}"
            );
        }
    }
}

#[test]
fn convolve_confines_non_finite_values_to_their_row() {
    let mut rng = Rng(8);
    let (weights, mut input) = (rng.sample_values(64 * 300), rng.sample_values(3 * 300));
    (input[5], input[899]) = (f32::NAN, f32::INFINITY);
    for (engine, tolerance) in
        list_engines_with_tolerances().filter(|(engine, _)| engine.precision() != Precision::Int8)
    {
        let errors = compute_row_errors(engine, &input, &weights, 300);
        assert!(errors[0].is_nan() && errors[1] < tolerance && errors[2].is_nan(), "{engine:?}");
    }
}
