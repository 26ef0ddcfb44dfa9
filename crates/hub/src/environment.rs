//! Environment variables, and `huggingface_hub`'s expansion of the paths in them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::{env, fs};

/// A source of environment variables: by default the process's, or a list of names and values.
/// An empty variable counts as unset.
#[derive(Default)]
pub struct Environment(Option<HashMap<String, OsString>>);

impl<N: Into<String>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(Some(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

impl Environment {
    /// The value of the variable `name`.
    pub fn get_text(&self, name: &str) -> Option<String> {
        self.get_nonempty(name).map(|value| value.to_string_lossy().into_owned())
    }

    /// The path in the variable `name`, with a leading `~` or `~user`, `$NAME`, `${NAME}` and, on
    /// Windows, `%NAME%` expanded. Unknown users and variables are left unchanged.
    pub fn get_path(&self, name: &str) -> Option<PathBuf> {
        Some(match self.get_nonempty(name)?.into_string() {
            Ok(text) => {
                let (mut path, suffix) =
                    self.split_home_directory(&text).unwrap_or(("".into(), &text));
                path.push(self.expand_variables(suffix, cfg!(windows)));
                path.into()
            }
            Err(non_unicode) => non_unicode.into(),
        })
    }

    /// `XDG_CACHE_HOME`, or `~/.cache`.
    pub fn get_cache_home(&self) -> PathBuf {
        self.get_path("XDG_CACHE_HOME").unwrap_or_else(|| self.get_home_directory().join(".cache"))
    }

    pub(crate) fn get_hf_home(&self) -> PathBuf {
        self.get_path("HF_HOME").unwrap_or_else(|| self.get_cache_home().join("huggingface"))
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.get_text(name).is_some_and(|value| {
            ["1", "on", "yes", "true"].iter().any(|word| value.eq_ignore_ascii_case(word))
        })
    }

    fn get(&self, name: &str) -> Option<OsString> {
        self.0.as_ref().map_or_else(|| env::var_os(name), |variables| variables.get(name).cloned())
    }

    fn get_nonempty(&self, name: &str) -> Option<OsString> {
        self.get(name).filter(|value| !value.is_empty())
    }

    fn get_home_directory(&self) -> PathBuf {
        let variable = self.get_nonempty(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        variable.map(PathBuf::from).or_else(env::home_dir).unwrap_or_default()
    }

    /// The directory that a leading `~` or `~user` denotes, and the text after it.
    fn split_home_directory<'a>(&self, text: &'a str) -> Option<(OsString, &'a str)> {
        let text = text.strip_prefix('~')?;
        let (user, suffix) = text.split_at(text.find(path::is_separator).unwrap_or(text.len()));
        let current_user = self.get_text(if cfg!(windows) { "USERNAME" } else { "USER" });
        if user.is_empty() || current_user.as_deref() == Some(user) {
            return Some((self.get_home_directory().into(), suffix));
        }
        let accounts = fs::read_to_string("/etc/passwd").ok()?;
        let account = accounts.lines().find(|line| line.split(':').next() == Some(user))?;
        Some((account.split(':').nth(5)?.into(), suffix))
    }

    fn expand_variables(&self, mut text: &str, has_percent_syntax: bool) -> OsString {
        let mut expanded = OsString::new();
        while let Some(first) = text.chars().next() {
            let reference = split_variable_name(text, has_percent_syntax);
            let suffix = reference.map_or(&text[first.len_utf8()..], |(_, suffix)| suffix);
            match reference.and_then(|(name, _)| self.get(name)) {
                Some(value) => expanded.push(value),
                None => expanded.push(&text[..text.len() - suffix.len()]),
            }
            text = suffix;
        }
        expanded
    }
}

/// The name in the variable reference that starts `text`, and the text after the reference.
fn split_variable_name(text: &str, has_percent_syntax: bool) -> Option<(&str, &str)> {
    if let Some(text) = text.strip_prefix("${") {
        text.split_once('}')
    } else if let Some(text) = text.strip_prefix('$') {
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        Some(text.split_at(end.unwrap_or(text.len())))
    } else {
        text.strip_prefix('%').filter(|_| has_percent_syntax)?.split_once('%')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expand_variables_expands_percent_references_only_in_windows_syntax() {
        let environment = Environment::from_iter([("DATA", r"D:\data")]);
        let text = r"%DATA%\%UNSET%\100%";
        assert_eq!(environment.expand_variables(text, true), r"D:\data\%UNSET%\100%");
        assert_eq!(environment.expand_variables(text, false), text);
    }
}
