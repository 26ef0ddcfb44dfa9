//! PyTorchVideo's SlowFast for detection.

use sfmvit_architectures::{
    Backbone, BackbonesConfig, HeadConfig, ModelConfig, Normalization, RoiConfig,
};
use sfmvit_slowfast::SlowFastConfig;

use crate::ava;
use crate::checkpoint::{Checkpoint, Layout};
use crate::error::Result;
use crate::keys::{get_conv_norm_key, panic_on_unknown_name, to_one_based};
use crate::model::ImportedModel;

const CLASSIFIER: ava::Classifier =
    ava::Classifier { key: "detection_head.proj", background_row_count: 0, has_softmax: false };
const ANCHOR_KEY: &str = "detection_head.proj.weight";

pub(crate) const LAYOUT: Layout = Layout {
    anchor_key: ANCHOR_KEY,
    is_match: |checkpoint| {
        checkpoint.has_key(ANCHOR_KEY)
            && checkpoint.count_modules("model.blocks.0.multipathway_blocks.") == 2
    },
    translate: translate_model,
};

fn translate_model(checkpoint: Checkpoint) -> Result<ImportedModel> {
    let get_width = |pathway| checkpoint.get_axis_size(&get_key(&[pathway, "stem", "weight"]), 0);
    let count_blocks = |stage| {
        checkpoint.count_modules(&format!("model.blocks.{stage}.multipathway_blocks.0.res_blocks."))
    };
    let network = SlowFastConfig {
        slow_width: get_width("slow")?,
        fast_width: get_width("fast")?,
        blocks: [1, 2, 3, 4].map(count_blocks),
        dilated: true,
    };
    let slowfast = Backbone::new(network, Normalization::KINETICS);
    let config = ModelConfig {
        sampling: ava::create_sampling(32, 2),
        backbones: BackbonesConfig::new([slowfast]),
        // PySlowFast, which trains this layout, uses Detectron2's aligned RoIAlign.
        head: HeadConfig::Roi(RoiConfig {
            output_size: 7,
            aligned: true,
            feature_stride: 16,
            softmax: false,
        }),
        labels: CLASSIFIER.infer_labels(&checkpoint)?,
    };
    let translate_tensor = |checkpoint: &mut Checkpoint, name: &[&str], shape: &[usize]| match name
    {
        ["backbones", "slowfast", rest @ ..] => checkpoint.take_tensor(&get_key(rest), shape),
        ["head", .., parameter] => CLASSIFIER.translate_tensor(checkpoint, parameter, shape),
        _ => panic_on_unknown_name(name),
    };
    checkpoint.into_model(config, translate_tensor, |_| false)
}

fn get_key(name: &[&str]) -> String {
    let get_pathway_key =
        |pathway: &str| format!("multipathway_blocks.{}", usize::from(pathway == "fast"));
    let key = match name {
        ["laterals", stage, rest @ ..] => {
            format!(
                "{stage}.multipathway_fusion.{}",
                get_conv_norm_key("conv_fast_to_slow", "norm", rest)
            )
        }
        [pathway, "stem", rest @ ..] => {
            format!("0.{}.{}", get_pathway_key(pathway), get_conv_norm_key("conv", "norm", rest))
        }
        [pathway, "stages", stage, block, layer, rest @ ..] => {
            let (conv, norm) = match *layer {
                "reduce" => ("branch2.conv_a", "branch2.norm_a"),
                "spatial" => ("branch2.conv_b", "branch2.norm_b"),
                "expand" => ("branch2.conv_c", "branch2.norm_c"),
                _ => ("branch1_conv", "branch1_norm"),
            };
            let layer = get_conv_norm_key(conv, norm, rest);
            format!(
                "{}.{}.res_blocks.{block}.{layer}",
                to_one_based(stage),
                get_pathway_key(pathway)
            )
        }
        _ => panic_on_unknown_name(name),
    };
    format!("model.blocks.{key}")
}
