//! Attention, forward and backward.

use super::*;

/// The output, and the gradients of the queries, keys and values.
fn compute_reference(
    shape: AttentionShape,
    [q, k, v]: [&[f32]; 3],
    gradient: &[f32],
) -> [Vec<f64>; 4] {
    let AttentionShape { query_count, key_count, head_count, head_size, .. } = shape;
    let [mut output, mut grad_q, mut grad_k, mut grad_v] =
        [q, q, k, v].map(|tensor| vec![0.0; tensor.len()]);
    let sqrt_head_size = (head_size as f64).sqrt();
    for (index, (query, gradient)) in
        q.chunks(head_size).zip(gradient.chunks(head_size)).enumerate()
    {
        let key_start = |key| {
            ((index / head_count / query_count * key_count + key) * head_count + index % head_count)
                * head_size
        };
        let weights = Vec::from_iter(
            (0..key_count).map(|key| (dot(query, &k[key_start(key)..]) / sqrt_head_size).exp()),
        );
        let total: f64 = weights.iter().sum();
        let grad_weight = |key| dot(gradient, &v[key_start(key)..]);
        let mean: f64 = (0..key_count).map(|key| weights[key] / total * grad_weight(key)).sum();
        for (key, weight) in weights.iter().map(|weight| weight / total).enumerate() {
            let grad_score = weight * (grad_weight(key) - mean) / sqrt_head_size;
            for (channel, &gradient) in gradient.iter().enumerate() {
                let (query_offset, key_offset) =
                    (index * head_size + channel, key_start(key) + channel);
                output[query_offset] += weight * f64::from(v[key_offset]);
                grad_q[query_offset] += grad_score * f64::from(k[key_offset]);
                grad_k[key_offset] += grad_score * f64::from(q[query_offset]);
                grad_v[key_offset] += weight * f64::from(gradient);
            }
        }
    }
    [output, grad_q, grad_k, grad_v]
}

#[test]
fn attention_matches_reference_on_edge_case_shapes() {
    let mut rng = Rng(3);
    for (batch_size, query_count, key_count, head_count, head_size) in [
        (1, 1, 1, 1, 7),
        (3, 5, 5, 2, 12),
        (1, 70, 201, 2, 88),
        (2, 300, 97, 1, 33),
        (1, 513, 8, 1, 64),
        (1, 37, 290, 2, 64),
        (2, 20, 481, 1, 89),
        (2, 0, 3, 2, 4),
        (2, 16, 9, 3, 70),
        (1, 3, 17, 2, 5),
    ] {
        let shape = AttentionShape { batch_size, query_count, key_count, head_count, head_size };
        let [q, k, v] = [query_count, key_count, key_count].map(|token_count| {
            rng.sample_values(batch_size * token_count * head_count * head_size)
        });
        let q: Vec<f32> = q.iter().map(|value| value * 4.0).collect();
        let gradient = Rng(9).sample_values(q.len());
        // In trained networks, the mean key is much larger than the differences between keys.
        let k: Vec<f32> =
            k.iter().map(|value| value + if key_count > 16 { 10.0 } else { 0.0 }).collect();
        let [output, expected_gradients @ ..] = compute_reference(shape, [&q, &k, &v], &gradient);
        for (engine, tolerance) in list_engines_with_tolerances() {
            let actual = backward::attention_backward(engine, shape, [&q, &k, &v], &gradient);
            let errors =
                [0, 1, 2].map(|index| relative_error(&actual[index], &expected_gradients[index]));
            // Gradients are never quantised: they are in f32 or else bf16.
            let gradient_tolerance = if engine.precision() == Precision::F32 { 2e-6 } else { 6e-3 };
            assert!(
                errors.iter().all(|&error| error < gradient_tolerance),
                "{engine:?} {shape:?}: {errors:?}"
            );
            let is_int8 = engine.precision() == Precision::Int8;
            let engine = if is_int8 { engine.for_attention(shape) } else { engine };
            let error = relative_error(&attention(engine, shape, &q, &k, &v), &output);
            assert!(error < tolerance, "{engine:?} {shape:?}: {error}");
        }
    }
}

#[test]
fn attention_is_stable_with_large_scores() {
    for key_count in [9, 200] {
        let shape = AttentionShape {
            batch_size: 1,
            query_count: 2,
            key_count,
            head_count: 1,
            head_size: 1,
        };
        let keys: Vec<f32> = (0..key_count).map(|key| key as f32).collect();
        for engine in Engine::all(Precision::F32) {
            let actual = attention(engine, shape, &[500.0, -500.0], &keys, &keys);
            assert!(relative_error(&actual, &[(key_count - 1) as f64, 0.0]) < 1e-6, "{actual:?}");
        }
    }
}

#[test]
fn attention_does_not_overflow_with_uniform_weights() {
    let shape = AttentionShape {
        batch_size: 1,
        query_count: 20,
        key_count: 500,
        head_count: 1,
        head_size: 1,
    };
    for value in (0..8).map(|step| 1.0 + step as f32 / 8.0) {
        for (engine, tolerance) in list_engines_with_tolerances() {
            let actual = attention(engine, shape, &[0.0; 20], &[0.0; 500], &[value; 500]);
            assert!(
                relative_error(&actual, &[value.into(); 20]) < tolerance,
                "{engine:?}: {actual:?}"
            );
        }
    }
}

/// Trained transformers have a few outlier channels and tokens with far larger magnitudes.
#[test]
fn attention_is_accurate_with_outlier_channels_and_tokens() {
    let shape = AttentionShape {
        batch_size: 1,
        query_count: 60,
        key_count: 300,
        head_count: 2,
        head_size: 64,
    };
    let mut rng = Rng(11);
    let [mut q, mut k, mut v] =
        [60, 300, 300].map(|token_count| rng.sample_values(token_count * 128));
    for token in k.chunks_mut(128) {
        (token[5], token[70]) = (token[5] + 200.0, token[70] * 20.0);
    }
    q.chunks_mut(128).for_each(|token| token[9] *= 20.0);
    v.chunks_mut(128).for_each(|token| token[3] *= 1000.0);
    v[..128].iter_mut().for_each(|value| *value *= 50.0);
    let [expected, ..] = compute_reference(shape, [&q, &k, &v], &q);
    // The outlier channel would hide the errors of the others.
    let is_inlier = |index: &usize| index % 128 != 3;
    let expected = Vec::from_iter((0..q.len()).filter(is_inlier).map(|index| expected[index]));
    for (engine, tolerance) in
        list_engines_with_tolerances().filter(|(engine, _)| engine.precision() != Precision::Int8)
    {
        let actual = attention(engine, shape, &q, &k, &v);
        let actual = Vec::from_iter((0..q.len()).filter(is_inlier).map(|index| actual[index]));
        let error = relative_error(&actual, &expected);
        assert!(error < tolerance, "{engine:?}: {error}");
    }
}

#[test]
fn attention_weights_sum_to_one_in_int16() {
    for key_count in [50, 197, 240] {
        let shape = AttentionShape {
            batch_size: 1,
            query_count: 20,
            key_count,
            head_count: 1,
            head_size: 1,
        };
        for engine in Engine::all(Precision::Int16) {
            let actual =
                attention(engine, shape, &[0.0; 20], &vec![0.0; key_count], &vec![1.0; key_count]);
            assert!(relative_error(&actual, &[1.0; 20]) < 1e-6, "{engine:?}: {actual:?}");
        }
    }
}
