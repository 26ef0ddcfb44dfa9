//! The files that are pinned by commit and checksum.

use sfmvit_hub::HubFile;
use sfmvit_import::transformers::{CONFIG_FILE, PREPROCESSOR_FILE, TOKENIZER_FILE, WEIGHTS_FILE};

/// DETR-R50, trained on COCO (Apache-2.0).
pub const DETR_R50: HubFile = HubFile {
    repository: "facebook/detr-resnet-50",
    name: WEIGHTS_FILE,
    revision: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    size: 166_587_896,
    sha256: "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
};

/// DINOv2 ViT-S/14 (Apache-2.0).
pub const DINOV2_SMALL: HubFile = HubFile {
    repository: "facebook/dinov2-small",
    name: WEIGHTS_FILE,
    revision: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    size: 88_249_960,
    sha256: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
};

/// ResNet-50, trained on ImageNet (Apache-2.0).
pub const RESNET_50: HubFile = HubFile {
    repository: "timm/resnet50.a1_in1k",
    name: WEIGHTS_FILE,
    revision: "767268603ca0cb0bfe326fa87277f19c419566ef",
    size: 102_469_840,
    sha256: "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
};

/// SigLIP 2, ViT-B/16 at 224 pixels (Apache-2.0).
pub const SIGLIP2_BASE: [HubFile; 4] = pin_files(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    [
        (CONFIG_FILE, 253, "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7"),
        (
            PREPROCESSOR_FILE,
            394,
            "9b36b57ebaf20f09bf4c22100ccc21877ea6bfe5aead0c00c59f8af8ccefacfc",
        ),
        (
            TOKENIZER_FILE,
            34_363_039,
            "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        ),
        (
            WEIGHTS_FILE,
            1_500_800_904,
            "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        ),
    ],
);

/// X-CLIP, ViT-B/32 on 8 frames (MIT).
pub const XCLIP_BASE: [HubFile; 4] = pin_files(
    "microsoft/xclip-base-patch32",
    "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    [
        (CONFIG_FILE, 4_718, "13bb919d1ef16f3b80b03cdf5c575d688dfafd21d12566849cc557b00e058ce3"),
        (
            PREPROCESSOR_FILE,
            309,
            "c14b2b5c8f26a754df62235ba79d1ca63cfdd9b3de76ee688e4a30ea1e5c6986",
        ),
        (
            TOKENIZER_FILE,
            2_224_041,
            "a75dc79c6ec004a7e2d346c20e0af8d29aa2b251ea356964718aef8b8f052e80",
        ),
        (
            WEIGHTS_FILE,
            786_414_772,
            "abf286e8cdd0612761c3e42d3a55eca998382dfa67a04a0f3fdcdfa4f150cdbb",
        ),
    ],
);

/// `files` holds each file's name, size and SHA-256.
const fn pin_files<'a, const N: usize>(
    repository: &'a str,
    revision: &'a str,
    files: [(&'a str, u64, &'a str); N],
) -> [HubFile<'a>; N] {
    let mut pinned = [HubFile { repository, revision, name: "", size: 0, sha256: "" }; N];
    let mut index = 0;
    while index < N {
        (pinned[index].name, pinned[index].size, pinned[index].sha256) = files[index];
        index += 1;
    }
    pinned
}
