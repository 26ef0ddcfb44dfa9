//! Key mappings that several layouts share. A `name` is the components of one of our tensor names.

/// Panics for a `name` that none of our networks has.
pub(crate) fn panic_on_unknown_name(name: &[&str]) -> ! {
    unreachable!("no network has the tensor {}", name.join("."))
}

/// The key of a tensor of a convolution with a norm, which PyTorch stores as two layers.
pub(crate) fn get_conv_norm_key(conv: &str, norm: &str, name: &[&str]) -> String {
    match name {
        ["norm", parameter] => format!("{norm}.{parameter}"),
        _ => format!("{conv}.{}", name.join(".")),
    }
}

/// The key of a ResNet's tensor. `stage_prefix` precedes a stage's 1-based number, and
/// `shortcut_norm` is the name of the norm in a block's shortcut.
pub(crate) fn get_resnet_key(
    stem_prefix: &str,
    stage_prefix: &str,
    shortcut_norm: &str,
    name: &[&str],
) -> String {
    match name {
        ["stem", rest @ ..] => format!("{stem_prefix}{}", get_conv_norm_key("conv1", "bn1", rest)),
        ["stages", stage, block, layer, rest @ ..] => {
            let (conv, norm) = match *layer {
                "reduce" => ("conv1", "bn1"),
                "spatial" => ("conv2", "bn2"),
                "expand" => ("conv3", "bn3"),
                _ => ("downsample.0", shortcut_norm),
            };
            let layer = get_conv_norm_key(conv, norm, rest);
            format!("{stage_prefix}{}.{block}.{layer}", to_one_based(stage))
        }
        _ => panic_on_unknown_name(name),
    }
}

/// The index of `projection` in a fused query, key and value weight.
pub(crate) fn get_qkv_index(projection: &str) -> usize {
    match projection {
        "query" => 0,
        "key" => 1,
        _ => 2,
    }
}

pub(crate) fn to_one_based(index: &str) -> usize {
    index.parse::<usize>().expect("a module list's components are indices") + 1
}
