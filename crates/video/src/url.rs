//! Builds and redacts URLs.

use std::ffi::OsString;
use std::path::Path;

/// Prefixes `path` with `file:`, so that ffmpeg does not parse a name such as `-a.mp4` or
/// `12:30.mp4` as an option or a protocol.
pub(crate) fn to_file_url(path: &Path) -> OsString {
    let mut url = OsString::from("file:");
    url.push(path);
    url
}

/// Reduces a URL to its scheme, host and port, because cameras also accept passwords and keys in
/// the path and the query. Other text is returned unchanged.
pub(crate) fn redact_url(text: &str) -> String {
    if let Some((scheme, remainder)) = text.split_once("://") {
        return format!("{scheme}://{}", parse_host(remainder).unwrap_or("..."));
    }
    // A URL without a scheme.
    if let Some((credentials, remainder)) = text.rsplit_once('@')
        && credentials.contains(':')
        && !credentials.contains(['/', '\\'])
    {
        return format!("...@{remainder}");
    }
    text.into()
}

/// Returns the host and port, or `None` if a later `@` suggests that they are part of the
/// credentials.
pub(crate) fn parse_host(after_scheme: &str) -> Option<&str> {
    let end = after_scheme.find(['/', '?', '#', ' ']).unwrap_or(after_scheme.len());
    let (authority, remainder) = after_scheme.split_at(end);
    authority.rsplit('@').next().filter(|host| !host.is_empty() && !remainder.contains('@'))
}
