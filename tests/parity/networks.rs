//! Third-party models against their publishers' code, and ConViViT against PyTorch.

use std::path::PathBuf;

use sfmvit::burn::prelude::*;
use sfmvit::burn::tensor::activation::log_softmax;
use sfmvit::convivit::{AttentionKind, ConViViTConfig};
use sfmvit::detr::DetrConfig;
use sfmvit::models::hub::{DETR_R50, DINOV2_SMALL, Hub, HubFile, RESNET_50};
use sfmvit::models::{
    BackboneKind, Classifier, HeadConfig, ModelConfig, NetworkConfig, Normalization, PooledConfig,
    PooledFeatures, PooledNorm, Preset, Weights, import, migrate_weights,
};
use sfmvit::ops::Prepared;
use sfmvit::resnet::ResNetConfig;
use sfmvit::slowfast::SlowFastConfig;
use sfmvit::video::Scaling;
use sfmvit::vit::VitConfig;
use sfmvit::{Model, Precision};

use crate::common::*;

#[test]
fn convivit_variants_match_pytorch_in_logits_and_gradients() {
    let device = get_test_device().autodiff();
    for (name, stages, attention) in [
        ("self", vec![8, 12], AttentionKind::FactorisedSelf),
        ("dot", vec![8], AttentionKind::FactorisedDotProduct),
        ("joint", vec![], AttentionKind::Joint),
    ] {
        // The fixtures have the tensor names of format 1, so they test the migration too.
        let case = migrate_weights(open_fixture(&format!("convivit/{name}.safetensors"))).unwrap();
        let config = ConViViTConfig {
            stages,
            depthwise: name == "dot",
            width: 8,
            depth: 2,
            head_count: 2,
            attention,
        };
        let network = case.strip_prefix("weight/").load(config.init(3, &device)).unwrap();
        let logits = network.forward(case.read_tensor("clips", &device).unwrap());
        assert_matches(logits.clone(), &case, "logits", 1e-4);

        let classes = Tensor::<2>::from_floats([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]], &device);
        let loss = (log_softmax(logits, 1) * classes).sum() / -2.0;
        let (actual, expected) = (
            sfmvit::models::parameters::compute_gradients(&network, loss),
            case.strip_prefix("gradient/"),
        );
        assert_eq!(actual.len(), expected.shapes().count());
        assert_all_match(&actual, &expected, 1e-4);
    }
}

#[test]
fn small_detr_matches_transformers() {
    let backbone = ResNetConfig { width: 2, blocks: [1, 2, 1, 1], ..ResNetConfig::image_r50() };
    let config = DetrConfig {
        backbone,
        width: 16,
        head_count: 2,
        mlp_width: 24,
        depth: 2,
        query_count: 5,
        class_count: 4,
    };
    let detr = import::detr::load(
        open_fixture("detr/model.safetensors"),
        &config,
        &get_test_device(),
        Precision::F32,
    )
    .unwrap();
    let case = open_fixture("detr/case.safetensors");
    let objects = detr.forward(case.read_tensor("pixels", &get_test_device()).unwrap());
    assert_matches(objects.logits, &case, "logits", 1e-4);
    assert_matches(objects.boxes, &case, "boxes", 1e-4);
}

/// On a still clip, each time step of an inflated stream is the image model's map.
fn assert_inflated_matches(
    mut config: ModelConfig,
    dinov2: Weights,
    resnet: Weights,
    case: &Weights,
) {
    config.head = HeadConfig::Classification(PooledConfig {
        features: PooledFeatures::Mean,
        norm: PooledNorm::None,
        crop_size: None,
        views: sfmvit::models::views::Views::ONE,
    });
    let Some(NetworkConfig::SlowFast(slowfast)) =
        config.backbones.get_network(BackboneKind::SlowFast)
    else {
        unreachable!()
    };
    config.backbones.set_network(SlowFastConfig { dilated: false, ..slowfast.clone() });
    let weights = Model::random(config.clone(), 1).unwrap().weights().clone();
    let weights = weights
        .merge(import::image::inflate_dinov2(dinov2, &config).unwrap())
        .merge(import::image::inflate_resnet(resnet, &config).unwrap());
    let network: Prepared<Classifier> = Model::new(config, weights)
        .unwrap()
        .load_prepared(&get_test_device(), Precision::F32)
        .unwrap();
    let still_clip = (case.read_tensor::<3>("pixels", &get_test_device()).unwrap() / 255.0)
        .unsqueeze::<5>()
        .repeat_dim(1, 8);
    for (kind, name) in [(BackboneKind::Vit, "dinov2"), (BackboneKind::SlowFast, "resnet")] {
        for step in network.backbones.forward_backbone(kind, &still_clip).remove(0).split(1, 1) {
            assert_matches(step, case, name, 1e-4);
        }
    }
}

#[test]
fn small_inflated_backbones_match_image_models() {
    let mut config = Preset::SfmvitSmall.to_config();
    config.sampling.scaling = Scaling::Stretch { width: 32, height: 32 };
    config.backbones.set_network(VitConfig {
        patch_size: 4,
        width: 16,
        depth: 2,
        head_count: 2,
        mlp_width: 64,
        learned_grid: Some([8, 8]),
        final_norm: true,
        ..VitConfig::small()
    });
    let slowfast =
        SlowFastConfig { slow_width: 2, fast_width: 1, blocks: [1, 2, 1, 1], dilated: false };
    config.backbones.set_network(slowfast);
    assert!(
        config.backbones.iter().all(|backbone| backbone.normalization == Normalization::IMAGENET)
    );
    let [dinov2, resnet, case] =
        ["dinov2", "resnet", "case"].map(|name| open_fixture(&format!("image/{name}.safetensors")));
    assert_inflated_matches(config, dinov2, resnet, &case);
}

/// `python oracle/write_real_cases.py DIR IMAGE...`, then run this with `SFMVIT_CASE=DIR`.
#[test]
#[ignore = "downloads 360 MB, and needs a case made from real frames"]
fn detr_and_inflated_backbones_match_with_real_weights() {
    let directory = PathBuf::from(std::env::var_os("SFMVIT_CASE").expect("SFMVIT_CASE"));
    let fetch =
        |file: HubFile| Weights::open(Hub::default().fetch(file, &mut |_, _| ()).unwrap()).unwrap();
    let case = Weights::open(directory.join("detr.safetensors")).unwrap();
    let detr =
        import::detr::load(fetch(DETR_R50), &DetrConfig::r50(), &get_test_device(), Precision::F32)
            .unwrap();
    for (image, _) in case.strip_prefix("pixels.").shapes() {
        let objects =
            detr.forward(case.read_tensor(&format!("pixels.{image}"), &get_test_device()).unwrap());
        assert_matches(objects.logits, &case, &format!("logits.{image}"), 1e-4);
        assert_matches(objects.boxes, &case, &format!("boxes.{image}"), 1e-4);
    }
    let case = Weights::open(directory.join("image.safetensors")).unwrap();
    assert_inflated_matches(
        Preset::SfmvitSmall.to_config(),
        fetch(DINOV2_SMALL),
        fetch(RESNET_50),
        &case,
    );
}
