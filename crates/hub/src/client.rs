//! The client's settings.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Environment, Proxies, Token};

/// Download settings. The default is [`Client::from_environment`] with the process's environment.
#[derive(Clone, Debug)]
pub struct Client {
    /// The hub's base URL.
    pub endpoint: String,
    /// The cache directory for files from the hub.
    pub cache: PathBuf,
    /// The access token, which is sent only to the origin of `endpoint`.
    pub token: Option<Token>,
    /// The proxies for all requests.
    pub proxies: Proxies,
    /// The read timeout. The connect timeout is a tenth of it, but at least 5 seconds.
    pub timeout: Duration,
    /// The delay before the first retry, which doubles for each further one.
    pub retry_delay: Duration,
    /// Whether only cached files may be used.
    pub offline: bool,
}

impl Default for Client {
    fn default() -> Self {
        Self::from_environment(&Environment::default())
    }
}

impl Client {
    /// Reads `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME`, `XDG_CACHE_HOME`, `HF_HUB_OFFLINE`,
    /// `HF_HUB_DOWNLOAD_TIMEOUT`, `HF_TOKEN` or the token file, and the proxy variables.
    pub fn from_environment(environment: &Environment) -> Self {
        let timeout_seconds = environment.get_text("HF_HUB_DOWNLOAD_TIMEOUT");
        let timeout_seconds = timeout_seconds.and_then(|text| text.parse::<u32>().ok());
        let cache = environment.get_path("HF_HUB_CACHE");
        Self {
            endpoint: environment
                .get_text("HF_ENDPOINT")
                .unwrap_or("https://huggingface.co".into()),
            cache: cache.unwrap_or_else(|| environment.get_hf_home().join("hub")),
            token: Token::from_environment(environment),
            proxies: Proxies::from_environment(environment),
            timeout: Duration::from_secs(timeout_seconds.unwrap_or(60).max(1).into()),
            retry_delay: Duration::from_millis(250),
            offline: environment.is_true("HF_HUB_OFFLINE"),
        }
    }
}
