//! SigLIP and X-CLIP as the `transformers` package stores them.

mod config;
mod keys;

use std::path::Path;

use burn::prelude::*;
use sfmvit_architectures::{
    BackbonesConfig, HeadConfig, ModelConfig, TextHeadConfig, create_random_weights,
};
use sfmvit_core::LabelMap;
use sfmvit_ops::{ConfigError, random};
use sfmvit_video::{Sampling, Scaling};
use sfmvit_weights::Weights;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::model::{ImportedModel, ImportedTextEncoder};
use crate::transformers_files::{TOKENIZER_FILE, open_weights};
use config::StreamConfigs;

/// A clip spans this many frames at [`CLIP_FPS`], about the default interval between keyframes.
const CLIP_SPAN: usize = 32;
const CLIP_FPS: f64 = 30.0;

/// An open-vocabulary model for `actions`, with one backbone from each of `directories`: SigLIP,
/// X-CLIP, or both in that order.
pub fn open_text_model(
    directories: &[impl AsRef<Path>],
    actions: LabelMap,
) -> Result<ImportedModel> {
    let mut streams = Vec::new();
    for directory in directories {
        streams.push(StreamConfigs::read(directory.as_ref())?);
    }
    let config = create_config(&streams, actions)?;
    let template = create_random_weights(&config, 0)?;

    let (mut weights, mut text_encoders) = (Weights::default(), Vec::new());
    for (directory, stream) in directories.iter().map(AsRef::as_ref).zip(streams) {
        let (checkpoint, kind) = (open_weights(directory)?, stream.backbone.network.kind());
        let stream_template = template
            .clone()
            .filter(|name| name.starts_with(kind.tensor_prefix()) || name.starts_with("head."));
        weights = weights.merge(keys::translate_vision(checkpoint.clone(), &stream_template)?);

        let encoder = random::with_seed(0, || stream.text.init(&Device::flex()));
        let text_weights = keys::translate_text_encoder(checkpoint.clone(), &encoder)?;
        let log_scale = Checkpoint::new(checkpoint).take_tensor("logit_scale", &[1])?.read()?[0];
        text_encoders.push(ImportedTextEncoder {
            kind,
            config: stream.text,
            weights: text_weights,
            logit_scale: log_scale.exp(),
            tokenizer_path: directory.join(TOKENIZER_FILE),
        });
    }
    Ok(ImportedModel { config, weights, text_encoders })
}

fn create_config(streams: &[StreamConfigs], labels: LabelMap) -> Result<ModelConfig> {
    let kinds = Vec::from_iter(streams.iter().map(|stream| stream.backbone.network.kind()));
    if kinds.is_empty() || !kinds.is_sorted_by(|a, b| a < b) {
        let rule = "the streams must be SigLIP, X-CLIP, or both in that order";
        return Err(ConfigError(format!("{rule}, got {kinds:?}")).into());
    }
    let frame_count = streams.iter().filter_map(|stream| stream.frame_count).max().unwrap_or(8);
    let stride = (CLIP_SPAN / frame_count.max(1)).max(1);
    let image_size = streams[0].image_size;
    let (scaling, prompt_generator) = match streams {
        [stream] if stream.prompt_generator.is_some() => {
            (stream.scaling, stream.prompt_generator.clone())
        }
        _ => (Scaling::Stretch { width: image_size, height: image_size }, None),
    };
    Ok(ModelConfig {
        sampling: Sampling { frame_count, stride, fps: CLIP_FPS, scaling },
        backbones: BackbonesConfig::new(streams.iter().map(|stream| stream.backbone.clone())),
        head: HeadConfig::Text(TextHeadConfig { image_size, prompt_generator }),
        labels,
    })
}
