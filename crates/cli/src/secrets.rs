//! Keeping a stream's password out of the process list, which other users can read.

use std::env;
use std::path::PathBuf;

use anyhow::Context;

const PREFIX: &str = "env:";

/// Parses a video argument. `env:NAME` is replaced by the value of that environment variable.
pub fn resolve_source(argument: PathBuf) -> anyhow::Result<PathBuf> {
    let Some(name) = argument.to_str().and_then(|text| text.strip_prefix(PREFIX)) else {
        return Ok(argument);
    };
    env::var_os(name)
        .map(Into::into)
        .with_context(|| format!("the environment variable {name} is not set"))
}

/// Re-executes the process with each argument that may contain a secret moved to the environment.
#[cfg(unix)]
pub fn hide_arguments() -> anyhow::Result<()> {
    use std::os::unix::process::CommandExt;

    let has_secret = |argument: &std::ffi::OsString| {
        let text = argument.to_string_lossy();
        // Streaming protocols also carry keys in the path.
        text.contains("://")
            && (text.contains(['@', '?'])
                || ["rtsp", "rtmp", "srt"].iter().any(|scheme| text.starts_with(scheme)))
    };
    if !env::args_os().any(|argument| has_secret(&argument)) {
        return Ok(());
    }
    let mut command = std::process::Command::new(env::current_exe()?);
    for (index, argument) in env::args_os().enumerate().skip(1) {
        if has_secret(&argument) {
            let name = format!("SFMVIT_ARGUMENT_{index}");
            command.arg(format!("{PREFIX}{name}")).env(name, argument);
        } else {
            command.arg(argument);
        }
    }
    Err(command.exec()).context("cannot restart to hide the stream's password")
}
