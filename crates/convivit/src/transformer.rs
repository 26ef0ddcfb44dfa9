//! Transformer blocks over `[batch, time, rows, columns, width]`.

use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::{Attention, TransformerBlock, attention_weights};

/// Which tokens attend to which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttentionKind {
    /// Within each frame, and then across time at each position, with separate weights.
    FactorisedSelf,
    /// One layer: the first half of its heads attend within the frame, and the rest across time.
    FactorisedDotProduct,
    /// Among all tokens at once.
    Joint,
}

/// The attention that each token receives, `[batch, time, rows, columns]`, averaged over heads and over
/// the queries that can see it. Uniform attention gives 1.
#[derive(Clone, Debug, Default)]
pub struct AttentionMaps {
    /// From its frame, or in joint attention from the whole clip.
    pub spatial: Option<Tensor<4>>,
    /// From its position at all times. Joint attention has none.
    pub temporal: Option<Tensor<4>>,
}

/// The tokens that a head attends to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scope {
    Frame,
    Time,
    Clip,
}

impl Scope {
    /// Reshapes a map to sequences, and returns their head count. Across time, each position has heads of its
    /// own, so nothing is transposed.
    fn to_sequences(self, map: Tensor<5>, head_count: usize) -> (Tensor<3>, usize) {
        let [batch, time, rows, columns, width] = map.dims();
        let cells = rows * columns;
        match self {
            Self::Frame => (map.reshape([batch * time, cells, width]), head_count),
            Self::Time => (map.reshape([batch, time, cells * width]), cells * head_count),
            Self::Clip => (map.reshape([batch, time * cells, width]), head_count),
        }
    }

    fn compute_attention_map(
        self,
        q: Tensor<3>,
        k: Tensor<3>,
        head_count: usize,
        shape: [usize; 5],
    ) -> Tensor<4> {
        let ([batch, time, rows, columns, _], [sequences, tokens, _]) = (shape, q.dims());
        let position_count = if self == Self::Time { rows * columns } else { 1 };
        let totals = attention_weights(q, k, head_count).sum_dim(2); // [sequences, heads, 1, keys]
        let means = totals
            .reshape([sequences, position_count, head_count / position_count, tokens])
            .mean_dim(2);
        means.swap_dims(1, 3).reshape([batch, time, rows, columns])
    }
}

impl AttentionKind {
    /// For each attention layer of a block, the scopes that share its heads evenly.
    fn get_scopes(self) -> &'static [&'static [Scope]] {
        match self {
            Self::FactorisedSelf => &[&[Scope::Frame], &[Scope::Time]],
            Self::FactorisedDotProduct => &[&[Scope::Frame, Scope::Time]],
            Self::Joint => &[&[Scope::Clip]],
        }
    }

    pub(crate) fn has_second_attention(self) -> bool {
        self.get_scopes().len() > 1
    }

    /// Runs a block that has the attention layers of this kind.
    pub(crate) fn apply_block(
        self,
        block: &TransformerBlock,
        x: Tensor<5>,
        mut maps: Option<&mut AttentionMaps>,
    ) -> Tensor<5> {
        block.forward_with(x, |index, attention, input, residual| {
            attend(attention, self.get_scopes()[index], input, residual, maps.as_deref_mut())
        })
    }
}

fn attend(
    attention: &Attention,
    scopes: &[Scope],
    input: Tensor<5>,
    residual: Tensor<5>,
    mut maps: Option<&mut AttentionMaps>,
) -> Tensor<5> {
    let Attention { query, key, value, output, head_count } = attention;
    let projected = [query, key, value].map(|layer| layer.forward(input.clone()));
    let mut shape = residual.dims();
    shape[4] /= scopes.len();

    let mut outputs = Vec::new();
    for (index, &scope) in scopes.iter().enumerate() {
        let [(q, head_count), (k, _), (v, _)] = projected.clone().map(|mut map| {
            // Burn would copy the gradient of even a slice that is the whole tensor.
            if scopes.len() > 1 {
                map = map.narrow(4, index * shape[4], shape[4]);
            }
            scope.to_sequences(map, head_count / scopes.len())
        });
        if let Some(maps) = &mut maps {
            let map = if scope == Scope::Time { &mut maps.temporal } else { &mut maps.spatial };
            *map = Some(scope.compute_attention_map(q.clone(), k.clone(), head_count, shape));
        }
        outputs.push(attention.attend([q, k, v], head_count).reshape(shape));
    }
    output.forward_with_residual(Tensor::cat(outputs, 4), residual)
}

#[cfg(test)]
mod tests {
    use sfmvit_ops::random;

    use super::*;

    /// Which tokens of a 3 × 2 × 2 map change when token (1, 0, 1) does.
    fn find_affected_tokens(scopes: &[Scope]) -> Vec<usize> {
        let device = Device::flex();
        let (attention, x) = random::with_seed(3, || {
            (Attention::new(8, 2, &device), random::uniform([1, 3, 2, 2, 8], 1.0, &device).val())
        });
        let forward = |x: Tensor<5>| attend(&attention, scopes, x.clone(), x, None);
        let perturbed = x.clone().slice_fill(s![0, 1, 0, 1, 2], 5.0);
        let change = (forward(x) - forward(perturbed)).abs().sum_dim(4);
        let change: Vec<f32> = change.into_data().try_into_vec().unwrap();
        (0..12).filter(|&token| change[token] != 0.0).collect()
    }

    #[test]
    fn attend_stays_within_its_scope() {
        assert_eq!(find_affected_tokens(&[Scope::Frame]), [4, 5, 6, 7]);
        assert_eq!(find_affected_tokens(&[Scope::Time]), [1, 5, 9]);
        assert_eq!(find_affected_tokens(&[Scope::Frame, Scope::Time]), [1, 4, 5, 6, 7, 9]);
        assert_eq!(find_affected_tokens(&[Scope::Clip]).len(), 12);
    }
}
