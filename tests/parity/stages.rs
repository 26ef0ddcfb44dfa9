//! SFMViT against PyTorch, stage by stage.

use sfmvit::acar_head::roi_align;
use sfmvit::burn::prelude::*;
use sfmvit::fusion::PooledFeatureMap;
use sfmvit::models::{BackboneKind, Sfmvit, Weights, create_clip_tensor};
use sfmvit::ops::Prepared;
use sfmvit::ops::portable;
use sfmvit::{Frame, Model, Precision};

use crate::common::*;

fn read_micro_input(device: &Device) -> (Weights, Tensor<5>, [Vec<[f32; 4]>; 2]) {
    let case = open_fixture("micro/case.safetensors");
    let clips = case.read_tensor("pixels", device).unwrap() / 255.0;
    let boxes = [read_boxes(&case, "boxes.0"), read_boxes(&case, "boxes.1")];
    (case, clips, boxes)
}

/// Each stage's name and output, channels last.
fn compute_stages(
    network: &Sfmvit,
    clip: Tensor<5>,
) -> (Vec<(&'static str, Tensor<5>)>, Tensor<4>) {
    let maps = [BackboneKind::SlowFast, BackboneKind::Vit]
        .map(|kind| network.backbones.forward_backbone(kind, &clip))
        .concat();
    let fused =
        network.head.fusion.forward(maps.iter().cloned().map(PooledFeatureMap::from_map).collect());
    (["slow", "fast", "vit"].into_iter().zip(maps).collect(), fused)
}

fn assert_micro_matches(network: &Sfmvit, device: &Device, tolerance: f64) {
    let (case, clips, boxes) = read_micro_input(device);
    let (maps, fused) = compute_stages(network, clips.clone().narrow(0, 0, 1));
    for (name, map) in maps {
        assert_matches(map, &case, name, tolerance);
    }
    assert_matches(fused, &case, "fused", tolerance);
    assert_matches(network.forward(clips, &boxes), &case, "logits", tolerance);
}

#[test]
fn micro_matches_pytorch_in_each_precision() {
    for (precision, tolerance) in [
        (Precision::F32, 1e-4),
        (Precision::Bf16, 2e-2),
        (Precision::F16, 2e-2),
        (Precision::Int16, 2e-2),
    ] {
        if precision.resolve(&get_test_device()) == precision {
            assert_micro_matches(
                &open_micro_model().load_prepared(&get_test_device(), precision).unwrap(),
                &get_test_device(),
                tolerance,
            );
        }
    }
}

#[test]
fn micro_matches_pytorch_unprepared_and_portable() {
    let network = open_micro_model().load_network(&get_test_device()).unwrap();
    assert_micro_matches(&network, &get_test_device(), 1e-4);
    let cpu = Device::flex();
    portable(|| {
        assert_micro_matches(&open_micro_model().load_network(&cpu).unwrap(), &cpu, 1e-4);
        // Rounded as on a GPU.
        for precision in [Precision::Bf16, Precision::F16] {
            assert_micro_matches(
                &open_micro_model().load_prepared(&cpu, precision).unwrap(),
                &cpu,
                2e-2,
            );
        }
    });
}

#[test]
fn clip_tensor_scales_pixels_to_unit_range() {
    let frame = Frame::new(2, 1, vec![0, 1, 127, 128, 254, 255]).unwrap();
    let expected: Vec<f32> = frame.pixels().iter().map(|&level| f32::from(level) / 255.0).collect();
    assert!(
        compute_relative_error(
            &to_values(create_clip_tensor(&[&[frame]], &get_test_device())),
            &expected
        ) < 1e-6
    );
}

#[test]
fn forward_returns_no_rows_for_clips_without_boxes() {
    let (case, clips, [first, second]) = read_micro_input(&get_test_device());
    let network: Prepared<Sfmvit> =
        open_micro_model().load_prepared(&get_test_device(), Precision::F32).unwrap();
    let repeated_clips = Tensor::cat(vec![clips.clone(), clips.clone()], 0);
    assert_matches(
        network.forward(repeated_clips, &[first, vec![], vec![], second]),
        &case,
        "logits",
        1e-4,
    );
    assert_eq!(network.forward(clips, &[vec![], vec![]]).dims(), [0, 5]);
}

#[test]
fn import_infers_slowfast_only_model_from_keys() {
    let shared = open_fixture("micro/ckpt.pth.tar")
        .filter(|name| !["submodule", "BN_vit", "conv_auto"].iter().any(|vit| name.contains(vit)));
    let model = Model::from_checkpoint(
        shared.merge(open_fixture("micro/slowfast_only.pth").with_prefix("module.")),
    )
    .unwrap();
    assert_eq!(
        model.config().backbones,
        create_micro_config().backbones.retain_kinds(&[BackboneKind::SlowFast])
    );
    let (case, clips, boxes) = read_micro_input(&get_test_device());
    let network: Prepared<Sfmvit> =
        model.load_prepared(&get_test_device(), Precision::F32).unwrap();
    assert_matches(network.forward(clips, &boxes), &case, "logits.slowfast_only", 1e-4);
}

#[test]
fn classify_matches_pytorch_with_feature_bank() {
    let (case, clips, boxes) = read_micro_input(&get_test_device());
    let network: Prepared<Sfmvit> =
        open_micro_model().load_prepared(&get_test_device(), Precision::F32).unwrap();
    let [current, other] = [0, 1].map(|clip| {
        let streams = network.compute_streams(clips.clone().narrow(0, clip, 1));
        network.head.extract_actors(streams, &boxes[clip..=clip], (96, 96)).unwrap()
    });
    assert_matches(
        network.head.classify(current, &[Some(other.context)]),
        &case,
        "logits.bank",
        1e-4,
    );
}

#[test]
fn roi_align_matches_for_edge_outside_and_tiny_boxes() {
    let case = open_fixture("roi_align.safetensors");
    for size in ["", "big."] {
        let map = case.read_tensor(&format!("{size}map"), &get_test_device()).unwrap();
        let actual = to_values(roi_align(map, &read_boxes(&case, "boxes"), 7, false));
        for (index, (actual, expected)) in
            actual.iter().zip(case.read(&format!("{size}expected")).unwrap()).enumerate()
        {
            assert!(
                (actual - expected).abs() < 1e-5,
                "{size}value {index}: {actual}, expected {expected}"
            );
        }
    }
}

/// `python oracle/write_case.py giant DIR`, then run this with `SFMVIT_CASE=DIR` and `--nocapture`.
#[test]
#[ignore = "needs a case of several gigabytes"]
fn full_size_model_matches_pytorch() {
    let directory = std::path::PathBuf::from(std::env::var_os("SFMVIT_CASE").expect("SFMVIT_CASE"));
    let (case, device) =
        (Weights::open(directory.join("case.safetensors")).unwrap(), get_test_device());
    let clip =
        case.read_tensor::<5>("clip", &device).unwrap().permute([0, 2, 3, 4, 1]) * 0.225 + 0.45;
    for (precision, tolerance) in [
        (Precision::F32, 1e-4),
        (Precision::Bf16, 2e-2),
        (Precision::Int16, 2e-2),
        (Precision::Int8, 5e-2),
        (Precision::Int7, 1e-1),
    ] {
        if precision.resolve(&device) != precision {
            continue;
        }
        println!("{precision}");
        let network: Prepared<Sfmvit> = Model::open(directory.join("ckpt.pth.tar"))
            .unwrap()
            .load_prepared(&device, precision)
            .unwrap();
        let (maps, fused) = compute_stages(&network, clip.clone());
        for (name, map) in maps {
            assert_matches(map.permute([0, 4, 1, 2, 3]), &case, name, tolerance);
        }
        assert_matches(fused.clone().permute([0, 3, 1, 2]), &case, "fused", tolerance);
        assert_matches(
            network.head.acar.as_ref().unwrap().forward(fused, &[read_boxes(&case, "boxes")]),
            &case,
            "logits",
            tolerance,
        );
    }
}
