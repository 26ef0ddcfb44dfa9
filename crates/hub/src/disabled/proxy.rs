//! Replaces the `proxy` module without the `download` feature.

use crate::Environment;

/// Proxy settings. They are empty without the `download` feature, since no request is sent.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Proxies {}

impl Proxies {
    /// Reads no variables without the `download` feature.
    pub fn from_environment(_: &Environment) -> Self {
        Self {}
    }
}
