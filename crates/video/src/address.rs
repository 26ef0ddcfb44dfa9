//! Parses live source addresses and redacts their credentials in errors.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::path::Path;

use crate::error::Error;
use crate::url::{parse_host, redact_url, to_file_url};

/// Protocols that always deliver in real time.
const REAL_TIME_PROTOCOLS: [&str; 6] = ["rtsp", "rtsps", "rtmp", "rtmps", "udp", "srt"];
/// Protocols with flow control, which may also deliver a recording as fast as it is read.
const FLOW_CONTROLLED_PROTOCOLS: [&str; 3] = ["http", "https", "tcp"];

/// A parsed live source. It does not implement `Debug`, because `input` may contain a password.
#[derive(Clone, Default)]
pub(crate) struct Address {
    pub id: String,
    pub name: String,
    /// The argument of ffmpeg's `-i`.
    pub input: OsString,
    /// The input options that precede `-i`.
    pub options: &'static [(&'static str, &'static str)],
    /// The name of the protocol's option for an I/O timeout in microseconds.
    pub timeout_option: Option<&'static str>,
    /// Whether `input` has parts that `name` omits: credentials, a path or a query.
    pub has_secrets: bool,
    /// Whether ffmpeg inherits the standard input, which a named pipe may alias.
    pub is_pipe: bool,
    pub is_real_time: bool,
}

impl Address {
    pub fn parse(source: &OsStr) -> Option<Self> {
        let path = Path::new(source);
        match fs::metadata(path) {
            Ok(metadata) => Self::from_special_file(path, &metadata),
            Err(_) => Self::parse_text(source.to_str()?),
        }
    }

    fn from_special_file(path: &Path, metadata: &Metadata) -> Option<Self> {
        let id = path.file_stem()?.to_string_lossy().into_owned();
        let base = Self { id, name: path.display().to_string(), ..Self::default() };
        if is_fifo(metadata) {
            return Some(Self { input: to_file_url(path), is_pipe: true, ..base });
        }
        let device = path.canonicalize().ok()?;
        let is_camera = device.to_str()?.starts_with("/dev/video");
        (is_camera && !metadata.is_file() && !metadata.is_dir()).then(|| Self {
            input: device.into(),
            options: &[("f", "v4l2")],
            is_real_time: true,
            ..base
        })
    }

    fn parse_text(text: &str) -> Option<Self> {
        if text == "-" {
            let (id, name, input) = ("stdin".into(), "standard input".into(), "pipe:0".into());
            return Some(Self { id, name, input, is_pipe: true, ..Self::default() });
        }
        let (scheme, remainder) = text.split_once(':')?;
        let scheme = scheme.to_ascii_lowercase();
        let options: &[_] = match scheme.as_str() {
            "avfoundation" => &[("f", "avfoundation"), ("framerate", "30")],
            "dshow" => &[("f", "dshow")],
            // Packet loss over UDP corrupts frames.
            "rtsp" => &[("rtsp_flags", "prefer_tcp")],
            _ => &[],
        };
        let base = Self { options, is_real_time: true, ..Self::default() };
        if options.iter().any(|&(key, _)| key == "f") {
            return Some(Self {
                id: "camera".into(),
                name: text.into(),
                input: remainder.into(),
                ..base
            });
        }
        let is_real_time = REAL_TIME_PROTOCOLS.contains(&scheme.as_str());
        let host = parse_host(remainder.strip_prefix("//")?);
        (is_real_time || FLOW_CONTROLLED_PROTOCOLS.contains(&scheme.as_str())).then(|| Self {
            id: host.unwrap_or("stream").into(),
            name: redact_url(text),
            has_secrets: redact_url(text) != text,
            // RTMP's `timeout` selects listen mode.
            timeout_option: Some(if scheme.starts_with("rtmp") { "rw_timeout" } else { "timeout" }),
            input: format!("{scheme}:{remainder}").into(),
            is_real_time,
            ..base
        })
    }

    /// Creates an [`Error::Live`] from ffmpeg's `reason`, with URLs, credentials and query values
    /// redacted.
    pub fn create_error(&self, reason: &str) -> Error {
        let input = self.input.to_string_lossy();
        let reason = reason.replace(&format!("{input}: "), "").replace("pipe:0: ", "");
        let reason = reason.replace(&*input, &self.name);
        let credentials =
            input.split_once("://").and_then(|(_, remainder)| remainder.rsplit_once('@'));
        let is_separator = |c: char| !c.is_alphanumeric();
        let parameters = input.split(['?', '&', '/']).filter_map(|part| part.split_once('='));
        let credentials = credentials.map(|(credentials, _)| credentials);
        let secrets = credentials.into_iter().chain(parameters.map(|(_, value)| value));
        let secrets: Vec<_> = secrets.flat_map(|secret| secret.split(is_separator)).collect();
        // An RTMP server echoes the stream key, which is the last segment of the path.
        let stream_key =
            input.rsplit('/').next().filter(|_| self.has_secrets && input.starts_with("rtmp"));
        let is_secret = |token: &str| {
            token.split(is_separator).any(|part| !part.is_empty() && secrets.contains(&part))
                || stream_key.is_some_and(|key| !key.is_empty() && token.contains(key))
        };
        let redact_token = |token: &str| {
            if token.contains("://") {
                self.name.clone()
            } else if is_secret(token) {
                "...".into()
            } else {
                token.into()
            }
        };
        let reason = reason.split(' ').map(redact_token).collect::<Vec<String>>().join(" ");
        Error::Live { video: self.name.clone(), reason }
    }
}

#[cfg(unix)]
fn is_fifo(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_fifo(_: &Metadata) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn create_error_redacts_every_password_form() {
        for (text, name) in [
            ("rtsp://admin:secret@camera:554/main", "rtsp://camera:554"),
            ("RTSP://admin:top@secret@camera", "RTSP://camera"),
            ("rtsp://admin:top@secret/1@camera/main", "rtsp://..."),
            ("rtsp://admin:top secret@camera", "rtsp://..."),
            ("rtsp://camera/user=admin&password=secret", "rtsp://camera"),
            ("http://camera/video?password=top@secret", "http://..."),
            ("srt://[::1]:9000?passphrase=secret", "srt://[::1]:9000"),
        ] {
            let address = Address::parse(text.as_ref()).unwrap();
            assert_eq!(address.name, name);
            let input = address.input.display();
            let error = address
                .create_error(&format!("{input}: connection refused; Error opening {input}"));
            assert!(!format!("{} {error} {error:?}", address.id).contains("secret"), "{error}");
        }
        let ambiguous = Address::parse("rtsp://admin:top@secret/1@camera".as_ref()).unwrap();
        let error = ambiguous.create_error("Failed to resolve hostname secret: not known");
        assert!(error.to_string().contains("hostname ... not known"), "{error}");
    }
}
