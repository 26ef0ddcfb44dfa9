use std::collections::BTreeMap;

use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::module::{Lora, ModuleVisitor, Param};
use burn::optim::{AdamWConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Gradients;
use burn::train::metric::LossMetric;
use burn::train::{Learner, SupervisedTraining};
use burn_user::{Batch, Model};
use sfmvit_fusion::{FusionConfig, PooledFeatureMap, StreamConfig};
use sfmvit_vit::{Layers, Precision};

use crate::{predict, seed_device, to_values};

fn compute_training_loss(model: &Model) -> f32 {
    let batch = Batch::new(&[0, 1, 2], &model.devices()[0]);
    to_values(model.compute_loss(batch).loss)[0]
}

/// The gradient of each parameter that requires one, by its path.
fn compute_gradients(model: &Model, device: &Device) -> BTreeMap<String, Option<Vec<f32>>> {
    struct Collector {
        gradients: Gradients,
        path: Vec<String>,
        by_path: BTreeMap<String, Option<Vec<f32>>>,
    }
    impl ModuleVisitor for Collector {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.path.push(name.into());
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.path.pop();
        }

        fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
            if parameter.is_require_grad() {
                let gradient = parameter.grad(&self.gradients).map(to_values);
                self.by_path.insert(self.path.join("."), gradient);
            }
        }
    }
    let gradients = model.compute_loss(Batch::new(&[0, 1, 2], device)).loss.backward();
    let mut collector = Collector { gradients, path: Vec::new(), by_path: BTreeMap::new() };
    model.visit(&mut collector);
    collector.by_path
}

#[test]
fn every_parameter_gets_a_gradient() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff());
    let gradients = compute_gradients(&Model::new(&device), &device);
    for network in ["vit.", "slowfast.", "convivit.", "fusion.", "head.", "output."] {
        assert!(gradients.keys().any(|path| path.starts_with(network)), "{network}");
    }
    for (path, gradient) in gradients {
        assert!(
            gradient.is_some_and(|values| values.iter().all(|value| value.is_finite())),
            "{path}"
        );
    }
}

#[test]
fn burns_optimizer_lowers_the_loss() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff());
    let (mut model, mut optimizer) = (Model::new(&device), AdamWConfig::new().init());
    let initial_loss = compute_training_loss(&model);
    for _ in 0..20 {
        let gradients = model.compute_loss(Batch::new(&[0, 1, 2], &device)).loss.backward();
        let gradients = GradientsParams::from_grads(gradients, &model);
        model = optimizer.step(1e-2, model, gradients);
    }
    let final_loss = compute_training_loss(&model);
    assert!(final_loss < initial_loss / 4.0, "{initial_loss} to {final_loss}");
}

#[test]
fn burns_learner_trains_with_gradient_checkpointing() {
    struct ClipBatcher;
    impl Batcher<usize, Batch> for ClipBatcher {
        fn batch(&self, actions: Vec<usize>, device: &Device) -> Batch {
            Batch::new(&actions, device)
        }
    }
    // Burn's learner does not change the checkpointing strategy of existing parameters.
    let (_guard, device) = (seed_device(0), Device::flex().autodiff().gradient_checkpointing());
    let create_loader = |batch_count: usize| {
        let dataset = InMemDataset::new([0, 1, 2].repeat(batch_count));
        DataLoaderBuilder::new(ClipBatcher).batch_size(3).build(dataset)
    };
    let model = Model::new(&device);
    let initial_loss = compute_training_loss(&model);

    let directory = tempfile::tempdir().unwrap();
    let result = SupervisedTraining::new(directory.path(), create_loader(10), create_loader(1))
        .metric_train_numeric(LossMetric::new())
        .metric_valid_numeric(LossMetric::new())
        .with_default_checkpointers()
        .gradient_checkpointing()
        .num_epochs(2)
        .launch(Learner::new(model, AdamWConfig::new().init(), 1e-2));
    assert!(result.error.is_none() && result.interrupted.is_none());
    let final_loss = compute_training_loss(&result.model.train());
    assert!(final_loss < initial_loss / 4.0, "{initial_loss} to {final_loss}");
}

/// Only the CPU kernels quantise to int16, so equal gradients show that the same kernels ran.
#[test]
fn gradient_checkpointing_keeps_the_kernels() {
    let compute_with = |device: Device, precision: Precision| {
        let _guard = seed_device(0);
        compute_gradients(&Model::new(&device).mixed(precision), &device)
    };
    let device = Device::flex().autodiff();
    let expected = compute_with(device.clone(), Precision::Int16);
    assert!(expected != compute_with(device.clone(), Precision::F32));
    assert!(expected == compute_with(device.gradient_checkpointing(), Precision::Int16));
}

#[test]
fn freeze_stops_dropout_and_batch_statistics() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff());
    let model = Model::new(&device);
    assert_ne!(predict(&model, &device), predict(&model, &device));
    let expected = predict(&model.valid(), &Device::flex());
    crate::assert_close(&predict(&model.freeze(), &device), &expected, 1e-5);
}

#[test]
fn concat_batch_keeps_the_checkpointing_strategy() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff().gradient_checkpointing());
    let fusion = FusionConfig { streams: vec![StreamConfig::aligned(4)] }.init(&device);
    let cached = PooledFeatureMap::from_map(Tensor::ones([1, 2, 3, 3, 4], &Device::flex()));
    let batch = PooledFeatureMap::concat_batch([&cached; 2].into_iter(), &device);
    assert!(fusion.forward(vec![batch]).is_tracked());
}

#[test]
fn lora_trains_only_the_adapters() {
    let (_guard, device) = (seed_device(0), Device::flex().autodiff());
    let model = Model::new(&device).apply_lora(Lora::new(2, 4.0));
    let gradients = compute_gradients(&model, &device);
    assert!(gradients.keys().any(|path| path.starts_with("vit.blocks.0.mlp.up.weight.lora")));
    assert!(gradients.iter().all(|(path, gradient)| path.contains(".lora") && gradient.is_some()));
}
