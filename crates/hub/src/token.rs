//! The Hugging Face access token.

use std::{fmt, fs};

use crate::Environment;

/// A Hugging Face access token. Its `Debug` output omits the value.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(pub(crate) String);

impl Token {
    /// Trims whitespace and a byte-order mark from `text`. Returns `None` if the result is empty.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty()).then(|| Self(text.replace(['\r', '\n'], "")))
    }

    /// Reads the same variables and file as `huggingface_hub`, in the same order.
    pub(crate) fn from_environment(environment: &Environment) -> Option<Self> {
        if environment.is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
            return None;
        }
        for name in ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"] {
            if let Some(token) = environment.get_text(name).and_then(|text| Self::new(&text)) {
                return Some(token);
            }
        }
        let path = environment.get_path("HF_TOKEN_PATH");
        let path = path.unwrap_or_else(|| environment.get_hf_home().join("token"));
        Self::new(&fs::read_to_string(path).ok()?)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Token").finish_non_exhaustive()
    }
}
