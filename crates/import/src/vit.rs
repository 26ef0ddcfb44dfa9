//! The ViT in the layout of VideoMAE's own code, and of derived layouts that rename some layers.

use sfmvit_vit::VitConfig;
use sfmvit_weights::LazyTensor;

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::keys::{get_qkv_index, panic_on_unknown_name};

/// The keys that differ between layouts.
pub(crate) struct VitKeys {
    pub prefix: &'static str,
    pub patch_embedding: &'static str,
    pub mlp_up: &'static str,
    pub mlp_down: &'static str,
}

impl VitKeys {
    /// No shape determines the head count, so heads are assumed to be 64 wide, up to 16 heads.
    pub fn infer_config(&self, checkpoint: &Checkpoint) -> Result<VitConfig> {
        let Self { prefix, patch_embedding, mlp_up, .. } = self;
        let get_size =
            |axis| checkpoint.get_axis_size(&format!("{prefix}{patch_embedding}.weight"), axis);
        let (width, tubelet_size, patch_size) = (get_size(0)?, get_size(2)?, get_size(3)?);
        if !width.is_multiple_of(64) {
            return Err(checkpoint.create_unsupported_error(format!(
                "its ViT's width ({width}) is not a multiple of 64, so the number of heads is unknown"
            )));
        }
        Ok(VitConfig {
            patch_size,
            tubelet_size,
            width,
            depth: checkpoint.count_modules(&format!("{prefix}blocks.")),
            head_count: (width / 64).min(16),
            mlp_width: checkpoint.get_axis_size(&format!("{prefix}blocks.0.{mlp_up}.weight"), 0)?,
            ..VitConfig::base()
        })
    }

    pub fn translate_tensor(
        &self,
        checkpoint: &mut Checkpoint,
        name: &[&str],
        shape: &[usize],
    ) -> Result<LazyTensor> {
        let Self { prefix, patch_embedding, mlp_up, mlp_down } = self;
        let key = match name {
            ["patch_embedding", parameter] => format!("{patch_embedding}.{parameter}"),
            ["blocks", block, "attention", layer @ ("query" | "key" | "value"), "weight"] => {
                let key = format!("{prefix}blocks.{block}.attn.qkv.weight");
                return checkpoint.take_chunk(&key, shape, 0, get_qkv_index(layer), 3);
            }
            ["blocks", block, rest @ ..] => match rest {
                ["attention_norm", parameter] => format!("blocks.{block}.norm1.{parameter}"),
                ["attention", "query", _] => format!("blocks.{block}.attn.q_bias"),
                ["attention", "value", _] => format!("blocks.{block}.attn.v_bias"),
                ["attention", "output", parameter] => {
                    format!("blocks.{block}.attn.proj.{parameter}")
                }
                ["mlp_norm", parameter] => format!("blocks.{block}.norm2.{parameter}"),
                ["mlp", "up", parameter] => format!("blocks.{block}.{mlp_up}.{parameter}"),
                ["mlp", "down", parameter] => format!("blocks.{block}.{mlp_down}.{parameter}"),
                _ => panic_on_unknown_name(name),
            },
            // The final norm's key is our name. Learned positions are reported as a missing tensor.
            _ => name.join("."),
        };
        checkpoint.take_tensor(&format!("{prefix}{key}"), shape)
    }
}
