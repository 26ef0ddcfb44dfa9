//! Training steps against PyTorch.

use std::collections::BTreeMap;

use sfmvit::burn::module::Param;
use sfmvit::burn::prelude::*;
use sfmvit::fusion::PooledFeatureMap;
use sfmvit::models::{BackboneKind, Head, Sfmvit, Weights};
use sfmvit::ops::Layers;
use sfmvit::train::{NetworkOptimizer, OptimizerKind, OptimizerSettings};

use crate::common::*;

/// Opens a fixture with a subset of the checkpoint's tensors, and converts it to sfmvit's layout.
fn import_partial_checkpoint(name: &str) -> Weights {
    let checkpoint = open_fixture("micro/ckpt.pth.tar").merge(open_fixture(name));
    crate::common::import_micro_model(checkpoint).weights().clone()
}

#[test]
fn sgd_matches_pytorch_in_loss_gradients_and_weights() {
    let device = get_test_device().autodiff();
    let (case, training) =
        (open_fixture("micro/case.safetensors"), open_fixture("micro/training.safetensors"));
    let clips = case.read_tensor::<5>("pixels", &device).unwrap() / 255.0;
    let boxes = [read_boxes(&case, "boxes.0"), read_boxes(&case, "boxes.1")];

    let mut network: Sfmvit = open_micro_model().load_network(&device).unwrap();
    // Like the feature cache, compute each clip separately and keep only its mean and variances.
    let frozen = network.backbones.valid();
    let clip_features = clips.clone().inner().split(1, 0).into_iter().map(|clip| {
        PooledFeatureMap::from_map(frozen.forward_backbone(BackboneKind::Vit, &clip).remove(0))
    });
    let vit = PooledFeatureMap::concat_batch(clip_features.collect::<Vec<_>>().iter(), &device);
    network.backbones =
        network.backbones.retain_kinds(&[BackboneKind::SlowFast]).freeze_batch_norm();
    network.head.set_dropout(0.0);

    let mut optimizer = NetworkOptimizer::new(
        network,
        OptimizerSettings {
            kind: OptimizerKind::Sgd,
            momentum: 0.9,
            weight_decay: 1e-3,
            max_grad_norm: 0.0,
        },
    );
    for (step, expected) in training.read("losses").unwrap().into_iter().enumerate() {
        let Sfmvit { backbones, head } = optimizer.network();
        let streams = backbones
            .forward(clips.clone())
            .into_iter()
            .map(PooledFeatureMap::from_map)
            .chain([vit.clone()])
            .collect();
        let logits = head.forward(streams, &boxes, (96, 96));
        optimizer.accumulate_gradients(
            head.compute_losses(logits, training.read_tensor("targets", &device).unwrap()).mean(),
        );
        if step == 0 {
            // The head splits the oracle's first convolution into two.
            assert_eq!(
                optimizer.gradients().len(),
                open_fixture("micro/gradients.safetensors").shapes().count() + 1
            );
            assert_all_match(
                optimizer.gradients(),
                &import_partial_checkpoint("micro/gradients.safetensors"),
                1e-3,
            );
        }
        let loss = optimizer.step(0.05).unwrap();
        assert!(
            (loss / f64::from(expected) - 1.0).abs() < 1e-5,
            "loss {step}: {loss}, expected {expected}"
        );
    }

    let trained = Weights::from_module(optimizer.network());
    let read_flattened =
        |name| Tensor::from_floats(trained.read(name).unwrap().as_slice(), &Device::flex());
    let actual: BTreeMap<_, _> =
        trained.shapes().map(|(name, _)| (name.to_owned(), read_flattened(name))).collect();
    // One ReLU input that changes sign moves a bias by 2e-4. PyTorch's own result does
    // that when its input changes by 1.5e-6.
    let (initial, expected) =
        (open_micro_model(), import_partial_checkpoint("micro/trained.safetensors"));
    assert_all_match(&actual, &expected, 1e-3);
    let compute_updates = |weights: &Weights| {
        let mut updates = Vec::new();
        for name in actual.keys() {
            let [after, before] =
                [weights, initial.weights()].map(|weights| weights.read(name).unwrap());
            updates.extend(after.into_iter().zip(before).map(|(after, before)| after - before));
        }
        updates
    };
    assert!(compute_relative_error(&compute_updates(&trained), &compute_updates(&expected)) < 1e-3);
}

#[test]
fn adamw_matches_pytorch_with_gradient_clipping() {
    let parameter = Param::<Tensor<2>>::from_data([[1.0, -2.0]], &get_test_device().autodiff());
    let settings = OptimizerSettings {
        kind: OptimizerKind::AdamW,
        momentum: 0.9,
        weight_decay: 0.1,
        max_grad_norm: 1.0,
    };
    let mut optimizer = NetworkOptimizer::new(parameter, settings);
    for _ in 0..3 {
        optimizer.accumulate_gradients(optimizer.network().val().square().square().sum());
        optimizer.step(0.3).unwrap();
    }
    // From torch.optim.AdamW, with clip_grad_norm_.
    let actual = to_values(optimizer.network().val());
    assert!(compute_relative_error(&actual, &[0.108_279, -0.951_960]) < 1e-5, "{actual:?}");
}
