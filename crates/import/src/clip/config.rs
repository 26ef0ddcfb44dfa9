//! The configurations in a SigLIP or X-CLIP directory's JSON files.

use std::path::Path;

use sfmvit_architectures::Backbone;
use sfmvit_clip::{PromptGeneratorConfig, SiglipConfig, TextEncoderConfig, XclipConfig};
use sfmvit_ops::config::{MAX_CHANNELS, check_range};
use sfmvit_video::Scaling;
use sfmvit_vit::{GeluKind, ImageVitConfig, TransformerConfig};

use crate::error::Result;
use crate::family::Family;
use crate::transformers_files::{CONFIG_FILE, JsonConfig};

/// The number of frames of a clip that SigLIP embeds.
const SIGLIP_FRAME_COUNT: usize = 1;
const MAX_VOCABULARY_SIZE: usize = 10_000_000;

pub(super) struct StreamConfigs {
    pub backbone: Backbone,
    pub text: TextEncoderConfig,
    pub prompt_generator: Option<PromptGeneratorConfig>,
    /// The frame count that the backbone requires, if any.
    pub frame_count: Option<usize>,
    pub image_size: u32,
    pub scaling: Scaling,
}

impl StreamConfigs {
    pub fn read(directory: &Path) -> Result<Self> {
        let family = Family::read(directory)?;
        let is_xclip = family == Family::Xclip;
        let json = JsonConfig::read(&directory.join(CONFIG_FILE))?;
        let preprocessor = JsonConfig::read_preprocessor(directory)?;
        if family == Family::VideoMae {
            return Err(json.create_unsupported_error("VideoMAE has no text encoder"));
        }
        let (vision, text) = (json.get_section("vision_config")?, json.get_section("text_config")?);
        let normalization = preprocessor.get_normalization()?;

        let (activation, epsilon) =
            if is_xclip { (GeluKind::Quick, 1e-5) } else { (GeluKind::Tanh, 1e-6) };
        let base = TransformerConfig {
            width: 768,
            depth: 12,
            head_count: 12,
            mlp_width: 3072,
            activation,
            epsilon,
        };
        let with_width_512 =
            |config| TransformerConfig { width: 512, head_count: 8, mlp_width: 2048, ..config };
        let image_size: u32 = vision.get("image_size", 224)?;
        let vit = ImageVitConfig {
            image_size: image_size as usize,
            patch_size: vision.get("patch_size", if is_xclip { 32 } else { 16 })?,
            transformer: read_transformer(&vision, "", base)?,
        };
        let transformer =
            read_transformer(&text, "", if is_xclip { with_width_512(base) } else { base })?;
        let mut configs = Self {
            backbone: Backbone::new(
                SiglipConfig { vit, frame_count: SIGLIP_FRAME_COUNT },
                normalization,
            ),
            text: TextEncoderConfig {
                vocabulary_size: text.get("vocab_size", if is_xclip { 49_408 } else { 32_000 })?,
                context_length: text
                    .get("max_position_embeddings", if is_xclip { 77 } else { 64 })?,
                embedding_width: vit.transformer.width,
                is_causal: is_xclip,
                transformer,
            },
            prompt_generator: None,
            frame_count: None,
            image_size,
            scaling: preprocessor.get_scaling()?,
        };
        if is_xclip {
            let defaults = TransformerConfig { depth: 1, ..with_width_512(vit.transformer) };
            let integration = read_transformer(&vision, "mit_", defaults)?;
            let frame_count = vision.get("num_frames", 8)?;
            let prompt_transformer = TransformerConfig {
                width: integration.width,
                depth: json.get("prompt_layers", 2)?,
                head_count: json.get("prompt_num_attention_heads", 8)?,
                mlp_width: integration.width.saturating_mul(4),
                activation: json.get("prompt_hidden_act", GeluKind::Quick)?,
                epsilon: transformer.epsilon,
            };
            configs.backbone.network = XclipConfig { vit, frame_count, integration }.into();
            configs.text.embedding_width = integration.width;
            configs.frame_count = Some(frame_count);
            configs.prompt_generator = Some(PromptGeneratorConfig {
                patch_width: vit.transformer.width,
                transformer: prompt_transformer,
            });
        }

        transformer.validate().map_err(|error| error.in_field("text_config"))?;
        check_range("vocab_size", configs.text.vocabulary_size, 1..=MAX_VOCABULARY_SIZE)?;
        check_range("max_position_embeddings", configs.text.context_length, 1..=MAX_CHANNELS)?;
        Ok(configs)
    }
}

fn read_transformer(
    section: &JsonConfig,
    prefix: &str,
    defaults: TransformerConfig,
) -> Result<TransformerConfig> {
    let get_size = |key: &str, default: usize| section.get(&format!("{prefix}{key}"), default);
    Ok(TransformerConfig {
        width: get_size("hidden_size", defaults.width)?,
        depth: get_size("num_hidden_layers", defaults.depth)?,
        head_count: get_size("num_attention_heads", defaults.head_count)?,
        mlp_width: get_size("intermediate_size", defaults.mlp_width)?,
        activation: section.get("hidden_act", defaults.activation)?,
        epsilon: section.get("layer_norm_eps", defaults.epsilon)?,
    })
}
