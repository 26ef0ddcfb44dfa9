//! Upgrading the tensor names in files that earlier releases wrote.
//!
//! A tensor's name is its field path. To rename a field, increment [`FORMAT`] and add rows to
//! [`RENAMES`].
//!
//! Formats 1 and 2 also store a linear layer's weight as `[outputs, 1, 1, 1, inputs]`. Only the
//! network distinguishes it from a pointwise convolution's, so [`Weights::conform_to`] reshapes it.

use sfmvit_weights::{Error as WeightsError, Weights};

use crate::error::{Error, Result};

/// The version of a model directory's configuration, tensor names and tensor shapes.
pub(crate) const FORMAT: u64 = 3;
/// The key of that version in a safetensors file's metadata. Format 1 has no such key.
pub(crate) const FORMAT_KEY: &str = "sfmvit_format";

/// The format that introduced each rename, the old substring of a name, and its replacement.
pub(crate) const RENAMES: &[(u64, &str, &str)] = &[
    // ConViViT's blocks became the shared transformer block.
    (2, ".looks.0.norm.", ".attention_norm."),
    (2, ".looks.0.attention.", ".attention."),
    (2, ".looks.1.norm.", ".second_attention_norm."),
    (2, ".looks.1.attention.", ".second_attention."),
    // Layers were given their standard names.
    (3, ".embed.", ".patch_embedding."),
    (3, ".vit.learned.", ".vit.position_embedding."),
    (3, ".shrink.", ".downsample."),
    (3, ".shrink_norm.", ".downsample_norm."),
    (3, ".acar.own.", ".acar.actor_projection."),
    (3, ".acar.pair_scene.", ".acar.context_projection."),
    (3, ".acar.pair_actor.", ".acar.actor_context_projection."),
    (3, ".acar.pair_spatial.", ".acar.context_conv."),
];

/// Records in the metadata that `weights` has the current tensor names, for [`migrate_weights`].
pub fn mark_current_format(mut weights: Weights) -> Weights {
    weights.metadata.insert(FORMAT_KEY.into(), FORMAT.to_string());
    weights
}

/// Upgrades the tensor names of a file that sfmvit wrote to the current format, under any prefix.
pub fn migrate_weights(mut weights: Weights) -> Result<Weights> {
    let format = match weights.metadata.get(FORMAT_KEY) {
        Some(text) => text.parse::<u64>().map_err(|_| {
            let cause = format!("`{FORMAT_KEY}` is {text:?}; expected an integer");
            WeightsError::from_corrupt_file(&weights.path, cause)
        })?,
        None => 1,
    };
    if format > FORMAT {
        return Err(Error::NewerFormat { path: weights.path, format });
    }
    for (_, old, new) in RENAMES.iter().filter(|(since, ..)| format < *since) {
        weights = weights.map_names(|name| name.replace(old, new));
    }
    Ok(mark_current_format(weights))
}

#[cfg(test)]
mod tests {
    use sfmvit_architectures::{Preset, create_random_weights};
    use sfmvit_weights::LazyTensor;

    use super::*;

    fn migrate_name(name: &str, format: Option<u64>) -> Result<String> {
        let mut weights = Weights::default();
        weights.tensors.insert(name.into(), LazyTensor::zeros(&[1]));
        weights.metadata.extend(format.map(|format| (FORMAT_KEY.into(), format.to_string())));
        Ok(migrate_weights(weights)?.tensors.into_keys().next().unwrap())
    }

    #[test]
    fn migrate_weights_renames_format_1_once_and_rejects_newer_formats() {
        let name = "moments/0/backbones.convivit.blocks.3.looks.1.norm.bias";
        assert_eq!(
            migrate_name(name, None).unwrap(),
            "moments/0/backbones.convivit.blocks.3.second_attention_norm.bias"
        );
        assert_eq!(migrate_name(name, Some(FORMAT)).unwrap(), name);
        assert!(matches!(migrate_name(name, Some(FORMAT + 1)), Err(Error::NewerFormat { .. })));
    }

    #[test]
    fn migrate_weights_applies_every_format_3_rename() {
        let cases = [
            ("backbones.vit.", "embed.weight", "patch_embedding.weight"),
            ("backbones.vit.", "learned.positions", "position_embedding.positions"),
            ("backbones.convivit.", "embed.bias", "patch_embedding.bias"),
            ("backbones.convivit.stages.0.", "shrink.weight", "downsample.weight"),
            ("backbones.convivit.stages.1.", "shrink_norm.weight", "downsample_norm.weight"),
            ("head.acar.", "own.weight", "actor_projection.weight"),
            ("head.acar.", "pair_scene.weight", "context_projection.weight"),
            ("head.acar.", "pair_actor.weight", "actor_context_projection.weight"),
            ("head.acar.", "pair_spatial.weight", "context_conv.weight"),
        ]
        .map(|(prefix, old, new)| (format!("{prefix}{old}"), format!("{prefix}{new}")));
        for (_, old, _) in RENAMES.iter().filter(|(since, ..)| *since == 3) {
            assert!(cases.iter().any(|(name, _)| name.contains(old)), "no case for {old}");
        }

        let [sfmvit, convivit] = [Preset::SfmvitSmall, Preset::ConvivitTiny]
            .map(|preset| create_random_weights(&preset.to_config(), 0).unwrap());
        let current = sfmvit.merge(convivit);
        for (old, new) in cases {
            assert!(current.tensors.contains_key(&new), "no network has {new}");
            assert_eq!(migrate_name(&old, None).unwrap(), new);
            assert_eq!(migrate_name(&old, Some(2)).unwrap(), new);
            assert_eq!(migrate_name(&old, Some(3)).unwrap(), old);
        }
        for (name, _) in current.shapes() {
            assert_eq!(migrate_name(name, Some(2)).unwrap(), name);
        }
    }
}
