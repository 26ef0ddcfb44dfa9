//! Resolving a model's name to files, which `sfmvit-hub` downloads and caches.

mod names;
mod settings;

pub use settings::Hub;
pub use sfmvit_hub::{
    Client, Download, Environment, HubFile, Progress, Proxies, Token, encode_hex,
};

pub use crate::pinned::{DETR_R50, DINOV2_SMALL, RESNET_50, SIGLIP2_BASE, XCLIP_BASE};
