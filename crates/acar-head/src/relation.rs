//! The high-order relation operator (HR2O): at each position, a clip's actors attend to each other.

use burn::prelude::*;
use burn::tensor::activation::relu;
use sfmvit_ops::{Conv, ConvGeometry, LayerNorm, attention};

#[derive(Module, Debug)]
pub(crate) struct Relation {
    query: Conv,
    key: Conv,
    value: Conv,
    norm: LayerNorm,
    output: Conv,
}

impl Relation {
    pub fn new(hidden: usize, device: &Device) -> Self {
        let conv = || Conv::new(hidden, hidden, ConvGeometry::same_padding([1, 3, 3]), device);
        let norm = LayerNorm::new(hidden, 1e-5, device);
        Self { query: conv(), key: conv(), value: conv(), norm, output: conv() }
    }

    /// The residual for `x`, which is `[actors, rows, columns, hidden]`, with `counts` actors from each clip in turn.
    pub fn forward(&self, x: Tensor<4>, counts: &[usize], bank: &[Option<Tensor<4>>]) -> Tensor<4> {
        let [_, rows, columns, hidden] = x.dims();
        // With a head for each position, an actor's whole map is one token, and nothing is transposed.
        let to_tokens = |maps: Tensor<4>| maps.flatten::<2>(1, 3).unsqueeze::<3>();
        let [q, k, v] =
            [&self.query, &self.key, &self.value].map(|conv| to_tokens(conv.forward(x.clone())));

        let (mut outputs, mut start) = (Vec::new(), 0);
        for (clip, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let [q, mut k, mut v] =
                [&q, &k, &v].map(|tokens| tokens.clone().narrow(1, start, count));
            if let Some(Some(stored)) = bank.get(clip) {
                k = Tensor::cat(vec![k, to_tokens(self.key.forward(stored.clone()))], 1);
                v = Tensor::cat(vec![v, to_tokens(self.value.forward(stored.clone()))], 1);
            }
            outputs.push(attention(q, k, v, rows * columns));
            start += count;
        }
        let attended = Tensor::cat(outputs, 1).reshape([start, rows, columns, hidden]);
        self.output.forward(relu(self.norm.forward_per_sample(attended)))
    }
}
