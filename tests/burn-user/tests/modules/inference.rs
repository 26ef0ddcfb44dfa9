use std::thread;

use burn::module::ParamGroup;
use burn::nn::{DropoutConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use burn_user::{ACTION_COUNT, ACTOR_BOX, Batch, Model, create_vit_config};
use sfmvit_pruning::{BoundedHeap, BoundingBox, Capacity, Prediction};
use sfmvit_vit::{Layers, Precision, PrecisionPolicy, Prepared, Vit};

use crate::{assert_close, predict, seed_device, to_values};

#[test]
fn prepare_keeps_the_predictions_and_leaves_the_original_trainable() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let model = Model::new(&device.clone().autodiff());
    let prepared = model.clone().prepare(Precision::F32);
    assert_close(&predict(&prepared, &device), &predict(&model.valid(), &device), 1e-5);
    assert!(model.compute_loss(Batch::new(&[0, 1], &device.autodiff())).loss.is_tracked());
}

#[test]
fn prepare_removes_autodiff_from_every_part() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let model = Model::new(&device.clone().autodiff());
    let prepared = Model { vit: model.vit.valid(), ..model }.prepare(Precision::F32);
    assert!(!prepared.forward(Batch::new(&[0], &device).clips).is_autodiff());
}

#[test]
fn precision_policy_selects_layers_by_path() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let (model, clips) = (Model::new(&device), Batch::new(&[0], &device).clips);
    let run_vit = |policy: PrecisionPolicy| {
        to_values(model.clone().prepare(policy).vit.forward(clips.clone()))
    };
    let keep_f32 = |path: &str| {
        PrecisionPolicy::from(Precision::Int16)
            .with_override(ParamGroup::from_predicate(path), Precision::F32)
    };
    let (exact, quantized) = (run_vit(Precision::F32.into()), run_vit(Precision::Int16.into()));
    assert_ne!(exact, quantized);
    assert_eq!(run_vit(keep_f32("vit.")), exact);
    assert_eq!(run_vit(keep_f32("slowfast.")), quantized);
    let partial = run_vit(keep_f32("vit.blocks.0.mlp."));
    assert!(partial != exact && partial != quantized);
}

#[test]
fn threads_share_a_model_and_a_prepared_model() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let model = Model::new(&device);
    let prepared = model.clone().prepare(Precision::Auto);
    let predict_both = || [predict(&model, &device), predict(&prepared, &device)];
    let expected = predict_both();
    thread::scope(|scope| {
        for thread in [(); 3].map(|()| scope.spawn(predict_both)) {
            assert_eq!(thread.join().unwrap(), expected);
        }
    });
}

#[test]
fn prepared_backbone_serves_under_a_trainable_head() {
    #[derive(Module, Debug)]
    struct LinearProbe {
        #[module(skip)]
        backbone: Prepared<Vit>,
        head: Linear,
    }
    let (_guard, device) = (seed_device(0), Device::flex().autodiff().gradient_checkpointing());
    let probe = LinearProbe {
        backbone: create_vit_config().init(&device).prepare(Precision::Auto),
        head: LinearConfig::new(48, 1).init(&device),
    };
    let features = probe.backbone.forward(Batch::new(&[0], &device).clips);
    assert!(to_values(DropoutConfig::new(0.5).init().forward(features.clone())).contains(&0.0));
    let gradients = probe.head.forward(features).sum().backward();
    assert!(probe.head.weight.grad(&gradients).is_some());
    assert_eq!(probe.num_params(), 48 + 1);
}

#[test]
#[should_panic(expected = "no gradient flows through a prepared layer")]
fn prepared_model_rejects_an_input_that_needs_a_gradient() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff());
    let vit = create_vit_config().init(&device).prepare(Precision::Auto);
    vit.forward(Batch::new(&[0], &device).clips.require_grad());
}

#[test]
fn bounded_heap_keeps_the_models_top_actions() {
    let (_guard, device) = (seed_device(0), Device::flex());
    let scores = to_values(sigmoid(Model::new(&device).forward(Batch::new(&[0], &device).clips)));
    let (bounds, mut heap) =
        (BoundingBox::clipped(ACTOR_BOX), BoundedHeap::new(Capacity::new(2).unwrap()));
    for (action, &score) in (0..).zip(&scores) {
        heap.push(Prediction { bounds, action, score: score.into() });
    }
    let mut expected = Vec::from_iter(0..ACTION_COUNT);
    expected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let kept = Vec::from_iter(heap.into_sorted_vec().iter().map(|row| row.action as usize));
    assert_eq!(kept, expected[..2]);
}
