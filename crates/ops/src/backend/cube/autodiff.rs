//! The extension on GPUs with autodiff.

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::CheckpointStrategy};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, TensorMetadata};
use burn_cubecl::Cube;

use crate::backend::KernelOps;

impl<C: CheckpointStrategy> KernelOps for Autodiff<Cube, C> {
    fn depthwise(
        x: FloatTensor<Self>,
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
    ) -> FloatTensor<Self> {
        let nodes = [x.node(), weight.node(), bias.node()];
        let step = DepthwiseBackward.prepare::<C>(nodes).compute_bound();
        let inputs = [x, weight, bias].map(FloatTensor::<Self>::into_primitive);
        let [x, weight, bias] = inputs.clone();
        let output = Cube::depthwise(x, weight, bias);
        match step.stateful() {
            OpsKind::Tracked(step) => step.finish(inputs, output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    /// Burn has no second derivatives, so the result is a constant.
    fn depthwise_weight_gradient(
        x: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        size: usize,
    ) -> FloatTensor<Self> {
        let (x, gradient) = (x.into_primitive(), gradient.into_primitive());
        FloatTensor::<Self>::new(Cube::depthwise_weight_gradient(x, gradient, size))
    }
}

#[derive(Debug)]
struct DepthwiseBackward;

impl Backward<Cube, 3> for DepthwiseBackward {
    type State = [FloatTensor<Cube>; 3];

    fn backward(self, ops: Ops<Self::State, 3>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let ([x, weight, bias], [x_node, weight_node, bias_node]) = (ops.state, ops.parents);
        let gradient = gradients.consume::<Cube>(&ops.node);
        let [size, _, _, channel_count] = weight.shape().dims();
        if let Some(node) = x_node {
            let flipped = Cube::float_flip(weight, &[0, 1, 2]);
            let no_bias = Cube::float_zeros(bias.shape(), &bias.device(), bias.dtype().into());
            gradients
                .register::<Cube>(node.id, Cube::depthwise(gradient.clone(), flipped, no_bias));
        }
        if let Some(node) = weight_node {
            let weight_gradient = Cube::depthwise_weight_gradient(x, gradient.clone(), size);
            gradients.register::<Cube>(node.id, weight_gradient);
        }
        if let Some(node) = bias_node {
            let row_count = gradient.shape().num_elements() / channel_count;
            let rows = Cube::float_reshape(gradient, [row_count, channel_count].into());
            let sums = Cube::float_reshape(Cube::float_sum_dim(rows, 0), bias.shape());
            gradients.register::<Cube>(node.id, sums);
        }
    }
}
