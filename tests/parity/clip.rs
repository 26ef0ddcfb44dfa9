//! SigLIP and X-CLIP against `transformers`.

use std::path::{Path, PathBuf};

use sfmvit::models::hub::Hub;
use sfmvit::models::text::TextEmbedder;
use sfmvit::models::views::{Crop, Views};
use sfmvit::models::{BackboneKind, Network, TextHead, Weights, create_clip_tensor};
use sfmvit::ops::Prepared;
use sfmvit::{ActionClassifier, Frame, Model, Precision};

use crate::common::*;

/// `cases` is a directory that `oracle/fixtures_clip.py` wrote.
fn assert_model_matches(name: impl AsRef<Path>, cases: &Path) {
    let cache = tempfile::tempdir().unwrap();
    let hub = Hub { cache_directory: cache.path().into(), ..Hub::default() };
    let model: Model = hub.open(name, &mut |_, _| ()).unwrap();
    let encoder = &model.text_encoders()[0];
    let case = Weights::open(cases.join(format!("{}.safetensors", encoder.kind.name()))).unwrap();
    let prompts = std::fs::read_to_string(cases.join("prompts.json")).unwrap();
    let prompts: Vec<String> = serde_json::from_str(&prompts).unwrap();
    let assert_close = |actual: &[f32], name: &str| {
        let error = compute_relative_error(actual, &case.read(name).unwrap());
        println!("{:?} {name}: {error:.1e}", encoder.kind);
        assert!(error < 1e-4, "{name} has a relative error of {error:.1e}");
    };
    let text =
        TextEmbedder::new(encoder, &get_test_device(), Precision::F32).embed(&prompts).unwrap();
    assert_close(&text, "text");

    let shape = case.shapes().find(|(name, _)| *name == "frames").unwrap().1;
    let create_frame = |pixels: &[f32]| {
        Frame::new(
            shape[2] as u32,
            shape[1] as u32,
            pixels.iter().map(|&level| level as u8).collect(),
        )
    };
    let pixels = case.read("frames").unwrap();
    let frames: Vec<Frame> =
        pixels.chunks(pixels.len() / shape[0]).flat_map(create_frame).collect();
    let network: Prepared<Network<TextHead>> =
        model.load_prepared(&get_test_device(), Precision::F32).unwrap();
    let embed_clips = |clips: &[&[Frame]]| {
        to_values(
            network
                .backbones
                .forward(create_clip_tensor(clips, &get_test_device()))
                .remove(0)
                .mean_dim(1),
        )
    };
    if encoder.kind == BackboneKind::Siglip {
        let still_clips: Vec<_> =
            frames.iter().map(|frame| vec![frame.clone(); shape[0]]).collect();
        return assert_close(
            &embed_clips(&Vec::from_iter(still_clips.iter().map(Vec::as_slice))),
            "vision",
        );
    }

    // A second clip in the batch must not exchange messages with the first.
    let crop =
        Crop::apply(Views::ONE.get_crops(model.config(), frames[0].size())[0], &frames).unwrap();
    let embeddings = embed_clips(&[&vec![crop[0].flip_horizontal(); shape[0]], &crop]);
    assert_close(&embeddings[embeddings.len() / 2..], "vision");
    let classifier = ActionClassifier::new(&model, &get_test_device(), Precision::F32).unwrap();
    assert_close(
        &classifier.with_actions(&prompts).unwrap().score(&frames).unwrap(),
        "probabilities",
    );
}

#[test]
fn seeded_siglip_matches_transformers() {
    assert_model_matches(get_fixture_path("clip/siglip"), &get_fixture_path("clip"));
}

#[test]
fn seeded_xclip_matches_transformers() {
    assert_model_matches(get_fixture_path("clip/xclip"), &get_fixture_path("clip"));
}

/// `python oracle/fixtures_clip.py DIR`, then run this with `SFMVIT_CASE=DIR`.
#[test]
#[ignore = "downloads 2.3 GB, and needs a case from transformers"]
fn published_weights_match_transformers() {
    let cases = PathBuf::from(std::env::var_os("SFMVIT_CASE").expect("SFMVIT_CASE"));
    assert_model_matches("microsoft/xclip-base-patch32", &cases);
    assert_model_matches("google/siglip2-base-patch16-224", &cases);
}
