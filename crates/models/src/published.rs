//! The catalogue of published models.

use serde::Serialize;

use crate::pinned::{SIGLIP2_BASE, XCLIP_BASE};

/// A published model, which [`Model::open`](crate::Model::open) takes by name.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct PublishedModel {
    /// The name that opens it.
    pub name: &'static str,
    /// The organisation or authors that trained it.
    pub publisher: &'static str,
    /// "detection" or "classification".
    pub task: &'static str,
    /// The parameter count, in millions.
    #[serde(rename = "million_weights")]
    pub parameter_count_millions: u32,
    /// The publisher's own figure, in per cent. Except for `sfmvit-open`, we have not reproduced it.
    pub score: f64,
    /// The metric and dataset of `score`.
    pub metric: &'static str,
    /// The publisher's licence.
    #[serde(rename = "licence")]
    pub license: &'static str,
    /// Whether our results were compared on the published file itself. If not, they were compared
    /// on random weights.
    pub checked_on_real_file: bool,
    /// The code that they were compared with.
    pub checked_against: &'static str,
    /// Where its files are.
    pub location: Location,
}

/// Where a published model's files are.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    /// One file at a URL.
    Direct {
        /// The file's URL.
        url: &'static str,
        /// The hexadecimal digits of its SHA-256 that the publisher gives, if any.
        #[serde(rename = "sha256_start")]
        sha256_prefix: &'static str,
    },
    /// A repository on Hugging Face.
    HuggingFace {
        /// As `owner/name`.
        repository: &'static str,
    },
    /// Several repositories on Hugging Face, each of which is one backbone.
    Streams {
        /// Each as `owner/name`.
        repositories: &'static [&'static str],
    },
    /// A file that the user must download with a browser.
    #[serde(rename = "by_hand")]
    ManualDownload {
        /// The URL of the download page.
        url: &'static str,
        /// The file's name.
        #[serde(rename = "file")]
        file_name: &'static str,
    },
}

const SFMVIT_OPEN: PublishedModel = PublishedModel {
    name: "sfmvit-open",
    publisher: "Google (SigLIP 2) and Microsoft (X-CLIP)",
    task: "detection",
    parameter_count_millions: 219,
    score: 76.7,
    metric: "frame-mAP on JHMDB's ground-truth boxes, from text, as measured by us",
    license: "Apache-2.0 and MIT",
    checked_on_real_file: true,
    checked_against: "transformers' code",
    location: Location::Streams {
        repositories: &[SIGLIP2_BASE[0].repository, XCLIP_BASE[0].repository],
    },
};

// MMAction2's publishing script ends a file's name with the start of its SHA-256.
const VIDEOMAE_B: PublishedModel = PublishedModel {
    name: "videomae-b-ava",
    publisher: "MMAction2",
    task: "detection",
    parameter_count_millions: 86,
    score: 33.6,
    metric: "mAP on AVA 2.2",
    license: "Apache-2.0, tuned from CC-BY-NC-4.0 weights",
    checked_on_real_file: false,
    checked_against: "publisher's code",
    location: Location::Direct {
        url: "https://download.openmmlab.com/mmaction/v1.0/detection/videomae/vit-base-p16_videomae-k400-pre_8xb8-16x4x1-20e-adamw_ava-kinetics-rgb/vit-base-p16_videomae-k400-pre_8xb8-16x4x1-20e-adamw_ava-kinetics-rgb_20230314-3dafab75.pth",
        sha256_prefix: "3dafab75",
    },
};

const SFMVIT_DRIVE_URL: &str =
    "https://drive.google.com/drive/folders/1ktWZzT6eU83IodbxMksu1R6FW619zB--";

const SFMVIT: PublishedModel = PublishedModel {
    name: "sfmvit-chaotic",
    publisher: "SFMViT's authors",
    parameter_count_millions: 1090,
    score: 26.62,
    metric: "mAP on Chaotic World",
    license: "none found",
    location: Location::ManualDownload {
        url: SFMVIT_DRIVE_URL,
        file_name: "SFR50_VITG_ACAR_CWtrain_ckpt_12.pth.tar",
    },
    ..VIDEOMAE_B
};

impl PublishedModel {
    /// The default model.
    pub const DEFAULT: Self = SFMVIT_OPEN;

    /// Every published model.
    pub const ALL: &[Self] = &[
        SFMVIT_OPEN,
        VIDEOMAE_B,
        Self {
            name: "videomae-l-ava",
            parameter_count_millions: 304,
            score: 38.7,
            location: Location::Direct {
                url: "https://download.openmmlab.com/mmaction/v1.0/detection/videomae/vit-large-p16_videomae-k400-pre_8xb8-16x4x1-20e-adamw_ava-kinetics-rgb/vit-large-p16_videomae-k400-pre_8xb8-16x4x1-20e-adamw_ava-kinetics-rgb_20230314-bf93c9ea.pth",
                sha256_prefix: "bf93c9ea",
            },
            ..VIDEOMAE_B
        },
        Self {
            name: "slowfast-r50-ava",
            publisher: "PyTorchVideo",
            parameter_count_millions: 34,
            score: 24.67,
            license: "Apache-2.0",
            location: Location::Direct {
                url: "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/ava/SLOWFAST_8x8_R50_DETECTION.pyth",
                sha256_prefix: "",
            },
            ..VIDEOMAE_B
        },
        Self {
            name: "acar-r50-ava",
            publisher: "ACAR-Net's authors",
            parameter_count_millions: 59,
            score: 27.83,
            license: "Apache-2.0",
            checked_against: "SFMViT's code",
            location: Location::ManualDownload {
                url: "https://drive.google.com/file/d/12vGZoWElxB-Lhn_sGz1aRMqAacexgKtm/view",
                file_name: "AVA_SLOWFAST_R50_ACAR_HR2O.pth.tar",
            },
            ..VIDEOMAE_B
        },
        SFMVIT,
        Self {
            name: "sfmvit-chaotic-gt",
            score: 42.28,
            metric: "mAP on Chaotic World's true boxes",
            location: Location::ManualDownload {
                url: SFMVIT_DRIVE_URL,
                file_name: "SFR50-VITG-CW-gt.pth.tar",
            },
            ..SFMVIT
        },
        Self {
            name: "videomae-b-kinetics",
            publisher: "VideoMAE's authors",
            task: "classification",
            parameter_count_millions: 87,
            score: 80.9,
            metric: "top-1 on Kinetics-400",
            license: "CC-BY-NC-4.0",
            checked_against: "transformers' code",
            location: Location::HuggingFace {
                repository: "MCG-NJU/videomae-base-finetuned-kinetics",
            },
            ..VIDEOMAE_B
        },
    ];

    /// The published model with this `name`.
    pub fn from_name(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|model| model.name == name)
    }
}
