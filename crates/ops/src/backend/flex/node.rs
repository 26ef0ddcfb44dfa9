//! The autodiff node of a CPU kernel.

use std::fmt;

use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::CheckpointStrategy};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::prelude::Shape;

pub(super) type AutodiffTensor = FloatTensor<Autodiff<Flex>>;

/// Adds a kernel's `output` to the graph.
///
/// `backward` takes the `saved` inputs, the output's gradient, and which of `inputs` need theirs. It
/// returns those gradients in any shape. Burn's checkpointer keeps the saved inputs, or recomputes
/// them where the strategy `C` allows.
pub(super) fn register_node<C: CheckpointStrategy, const N: usize, const S: usize>(
    inputs: [&AutodiffTensor; N],
    saved: [&AutodiffTensor; S],
    output: FlexTensor,
    backward: impl FnOnce([FlexTensor; S], FlexTensor, [bool; N]) -> [Option<FlexTensor>; N]
    + Send
    + 'static,
) -> AutodiffTensor {
    let node = KernelNode {
        input_shapes: inputs.map(TensorMetadata::shape),
        backward: Box::new(backward),
    };
    match node.prepare::<C>(inputs.map(AutodiffTensor::node)).compute_bound().stateful() {
        OpsKind::Tracked(mut step) => {
            let saved_ids = saved.map(|input| step.checkpoint(input));
            step.finish(saved_ids, output)
        }
        OpsKind::UnTracked(step) => step.finish(output),
    }
}

type BackwardFn<const N: usize, const S: usize> =
    dyn FnOnce([FlexTensor; S], FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send;

struct KernelNode<const N: usize, const S: usize> {
    input_shapes: [Shape; N],
    backward: Box<BackwardFn<N, S>>,
}

impl<const N: usize, const S: usize> fmt::Debug for KernelNode<N, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KernelNode").field(&self.input_shapes).finish()
    }
}

impl<const N: usize, const S: usize> Backward<Flex, N> for KernelNode<N, S> {
    type State = [NodeId; S];

    fn backward(
        self,
        ops: Ops<Self::State, N>,
        gradients: &mut Gradients,
        checkpointer: &mut Checkpointer,
    ) {
        let saved = ops.state.map(|id| checkpointer.retrieve_node_output::<FlexTensor>(id));
        let output_gradient = gradients.consume::<Flex>(&ops.node).to_contiguous();
        let is_needed = ops.parents.each_ref().map(Option::is_some);
        let input_gradients = (self.backward)(saved, output_gradient, is_needed);
        let inputs = ops.parents.into_iter().zip(self.input_shapes);
        for ((parent, shape), gradient) in inputs.zip(input_gradients) {
            if let (Some(parent), Some(gradient)) = (parent, gradient) {
                gradients.register::<Flex>(parent.id, gradient.reshape(shape));
            }
        }
    }
}
