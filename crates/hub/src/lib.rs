//! Resumable, verified downloads into the cache that Hugging Face's `huggingface_hub` uses.
//!
//! The client is built on `ureq` rather than `hf-hub`. `hf-hub` 1.0.0 truncates its partial file, so
//! it cannot resume an interrupted download, and it ignores `HF_HUB_DISABLE_XET`, so a user cannot
//! fall back from Xet storage to plain HTTP. It also always links a Xet client and an async runtime,
//! and cannot fetch from other publishers' servers.
//!
//! ```no_run
//! let client = sfmvit_hub::Client::default();
//! let repository = "facebook/detr-resnet-50";
//! let commit = client.resolve_main(repository, "config.json")?;
//! let path = client.fetch_first(repository, &commit, &["config.json"], &mut |_, _| ())?;
//! # Ok::<(), sfmvit_hub::Error>(())
//! ```

mod client;
mod environment;
mod error;
mod fetch;
mod file;
#[cfg_attr(not(feature = "download"), path = "disabled/http.rs")]
mod http;
#[cfg_attr(not(feature = "download"), path = "disabled/proxy.rs")]
mod proxy;
mod token;

pub use client::Client;
pub use environment::Environment;
pub use error::{Cause, Error, Result};
pub use file::{Download, HubFile, Progress, RemoteFile, Validate};
pub use proxy::Proxies;
pub use token::Token;

/// Encodes `bytes`, such as a digest, in lowercase hexadecimal.
pub fn encode_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
