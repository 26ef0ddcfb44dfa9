//! Runs `ffprobe` and parses its JSON output.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;

use super::process::{Process, create_command};
use crate::error::{Error, Result};
use crate::url::to_file_url;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ProbeReport {
    pub streams: Value,
    pub format: Value,
    pub frames: Value,
    pub packets: Vec<Packet>,
    library_versions: Value,
    /// Whether ffprobe logged errors. It decodes the first frames and parses the other packets.
    #[serde(skip)]
    pub has_errors: bool,
}

#[derive(Deserialize)]
pub(super) struct Packet {
    pub pts: Option<i64>,
    pub flags: String,
    /// The byte offset in the file.
    pub pos: Option<String>,
}

/// Queries `entries` for the streams that match the specifier `streams`.
pub(super) fn run_ffprobe(
    path: &Path,
    streams: &str,
    entries: &str,
    options: &[&str],
) -> Result<ProbeReport> {
    let mut ffprobe = create_command("ffprobe");
    ffprobe.args(["-select_streams", streams, "-show_entries", entries]).args(options);
    ffprobe.arg(to_file_url(path));
    read_report(ffprobe, path)
}

fn read_report(mut ffprobe: Command, video: &Path) -> Result<ProbeReport> {
    ffprobe.args(["-of", "json=compact=1"]);
    let (output, exit) = Process::capture_output(ffprobe, video)?;
    if let Some(reason) = &exit.failure {
        return Err(exit.attribute_error(video, Error::decode(video, reason)));
    }
    let report = serde_json::from_slice(&output).map_err(|reason| Error::decode(video, reason))?;
    let has_errors = exit.log.join_errors().is_some() || exit.log.get_recent_corruption().is_some();
    Ok(ProbeReport { has_errors, ..report })
}

/// ffprobe writes some numbers as strings.
pub(super) fn parse_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Parses `30000/1001` or `4:3`. ffprobe writes zeros for an unknown ratio.
pub(super) fn parse_ratio(value: &Value) -> Option<f64> {
    let (numerator, denominator) = value.as_str()?.split_once(['/', ':'])?;
    let ratio = numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?;
    (ratio.is_finite() && ratio > 0.0).then_some(ratio)
}

/// The major and minor version of the installed libavformat.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Version(u64, u64);

impl Version {
    /// Requires the entry `library_version`. An unknown version is treated as the newest.
    pub(super) fn from_report(report: &ProbeReport) -> Self {
        let mut libraries = report.library_versions.as_array().into_iter().flatten();
        let library = libraries.find(|library| library["name"] == "libavformat");
        let get_part = |key| library.and_then(|library| library[key].as_u64()).unwrap_or(u64::MAX);
        Self(get_part("major"), get_part("minor"))
    }

    /// Queries the version without probing a file. `video` appears in errors.
    pub fn query_installed(video: &Path) -> Result<Self> {
        let mut ffprobe = create_command("ffprobe");
        ffprobe.arg("-show_library_versions");
        Ok(Self::from_report(&read_report(ffprobe, video)?))
    }

    pub fn is_before_ffmpeg_5(self) -> bool {
        self.0 < 59
    }

    /// `-fps_mode` replaced `-vsync` in ffmpeg 5.1.
    pub fn get_sync_option(self) -> &'static str {
        if (self.0, self.1) < (59, 27) { "-vsync" } else { "-fps_mode" }
    }
}
