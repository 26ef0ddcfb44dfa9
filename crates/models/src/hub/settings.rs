//! The download settings.

use std::path::PathBuf;

use sfmvit_hub::{Client, Environment, HubFile, Progress};

use crate::error::Result;

/// Download servers, caches and network settings. The default is [`Hub::from_environment`] with
/// the process's environment.
#[derive(Clone, Debug)]
pub struct Hub {
    /// The Hugging Face endpoint and cache, and the network settings for all downloads.
    pub client: Client,
    /// A base URL that replaces the other publishers' servers. It serves their files by name.
    pub mirror: Option<String>,
    /// The cache directory for those files, and for text embeddings.
    pub cache_directory: PathBuf,
}

impl Default for Hub {
    fn default() -> Self {
        Self::from_environment(&Environment::default())
    }
}

impl Hub {
    /// Reads `SFMVIT_MIRROR`, `SFMVIT_CACHE` and the variables of [`Client::from_environment`].
    pub fn from_environment(environment: &Environment) -> Self {
        Self {
            client: Client::from_environment(environment),
            mirror: environment.get_text("SFMVIT_MIRROR"),
            cache_directory: environment
                .get_path("SFMVIT_CACHE")
                .unwrap_or_else(|| environment.get_cache_home().join("sfmvit")),
        }
    }

    /// Returns the path of `file` in the cache. A missing file is downloaded and its checksum is
    /// verified, while `progress` receives the byte count.
    pub fn fetch(&self, file: HubFile, progress: Progress) -> Result<PathBuf> {
        Ok(self.client.fetch(file, progress)?)
    }
}
