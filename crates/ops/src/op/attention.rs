//! Attention over `[batch, tokens, heads × head size]`.

use burn::backend::Dispatch;
use burn::prelude::*;
use burn::tensor::{FloatDType, activation, module};

use crate::Precision;
use crate::backend::{KernelOps, run_kernel, to_primitive};

/// `softmax(q kᵀ / √head size) v` for each head, in the shape of `q`.
pub fn attention(q: Tensor<3>, k: Tensor<3>, v: Tensor<3>, head_count: usize) -> Tensor<3> {
    attention_with_precision(Precision::F32, q, k, v, head_count)
}

pub(crate) fn attention_with_precision(
    precision: Precision,
    q: Tensor<3>,
    k: Tensor<3>,
    v: Tensor<3>,
    head_count: usize,
) -> Tensor<3> {
    let output = run_kernel([&q, &k, &v].map(to_primitive), |[q, k, v]| {
        <Dispatch as KernelOps>::attention(q, k, v, head_count, precision)
    });
    if let Some(output) = output {
        return output;
    }

    let shape = q.dims();
    let output =
        run_flash_attention(precision, [q, k, v].map(|tokens| split_heads(tokens, head_count)));
    output.swap_dims(1, 2).reshape(shape)
}

/// Burn's attention on `[batch, heads, tokens, head size]`, padded so that a GPU takes its flash
/// kernel. With any other shape, or an explicit scale, it would build the whole matrix of scores.
fn run_flash_attention(precision: Precision, [q, k, v]: [Tensor<4>; 3]) -> Tensor<4> {
    const HEAD_TILE: usize = 16;
    const QUERY_TILE: usize = 128;
    let ([_, _, queries, size], keys) = (q.dims(), k.dims()[2]);
    let [rows, columns] = if queries < QUERY_TILE || q.device().is_autodiff() {
        [queries, size]
    } else {
        [queries.next_multiple_of(QUERY_TILE), size.next_multiple_of(HEAD_TILE)]
    };
    // Burn divides by the root of the padded size.
    let q = q * (columns as f32 / size as f32).sqrt();
    let [q, k, v] = [(q, rows), (k, keys), (v, keys)].map(|(x, rows)| {
        precision.cast_operand(pad_with_zeros(pad_with_zeros(x, 2, rows), 3, columns))
    });
    let output = module::attention(q, k, v, None, None, Default::default());
    output.narrow(2, 0, queries).narrow(3, 0, size).cast(FloatDType::F32)
}

fn pad_with_zeros(x: Tensor<4>, axis: usize, len: usize) -> Tensor<4> {
    let mut shape = x.dims();
    shape[axis] = len - shape[axis];
    if shape[axis] == 0 {
        return x;
    }
    let zeros = Tensor::zeros(shape, &x.device());
    Tensor::cat(vec![x, zeros], axis)
}

/// [`attention`] with `mask`, `[batch or 1, queries, keys]`, added to every head's scores: 0 keeps
/// a key and negative infinity hides it. The scores are materialised, so it suits short sequences.
pub fn masked_attention(
    [q, k, v]: [Tensor<3>; 3],
    head_count: usize,
    mask: Tensor<3>,
) -> Tensor<3> {
    let shape = q.dims();
    let weights = activation::softmax(compute_scores(q, k, head_count) + mask.unsqueeze_dim(1), 3);
    weights.matmul(split_heads(v, head_count)).swap_dims(1, 2).reshape(shape)
}

/// The mask `[1, tokens, tokens]` that hides every later token from each query.
pub fn create_causal_mask(token_count: usize, device: &Device) -> Tensor<3> {
    let is_later = |index: usize| index % token_count > index / token_count;
    let values = (0..token_count * token_count)
        .map(|index| if is_later(index) { f32::NEG_INFINITY } else { 0.0 });
    Tensor::from_data(TensorData::new(values.collect(), [1, token_count, token_count]), device)
}

/// The weights that [`attention`] uses, as `[batch, heads, queries, keys]`. For visualisation only.
pub fn attention_weights(q: Tensor<3>, k: Tensor<3>, head_count: usize) -> Tensor<4> {
    activation::softmax(compute_scores(q, k, head_count), 3)
}

fn compute_scores(q: Tensor<3>, k: Tensor<3>, head_count: usize) -> Tensor<4> {
    let scale = ((q.dims()[2] / head_count) as f32).sqrt();
    split_heads(q, head_count).matmul(split_heads(k, head_count).swap_dims(2, 3)) / scale
}

fn split_heads(tokens: Tensor<3>, head_count: usize) -> Tensor<4> {
    let [batch, count, width] = tokens.dims();
    tokens.reshape([batch, count, head_count, width / head_count]).swap_dims(1, 2)
}
