//! Spawns ffmpeg, drains its log and terminates it.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};

use super::log::Log;
use crate::error::{Error, Result};

/// ffmpeg's exit code after SIGINT or SIGTERM.
const INTERRUPTED_EXIT_CODE: i32 = 255;

/// Creates a command for `ffmpeg` or `ffprobe` that logs warnings and errors with their level.
///
/// The child runs in its own process group, so a terminal's Ctrl-C or hangup signals only the
/// parent. If the parent exits, the child's pipes close.
pub(crate) fn create_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .args(["-hide_banner", "-loglevel", "repeat+level+warning"])
        .env("AV_LOG_FORCE_NOCOLOR", "1")
        // A report file would record a stream's password.
        .env_remove("FFREPORT")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            CREATE_NEW_PROCESS_GROUP,
        );
    }
    command
}

/// A running child process. Dropping it kills the process.
pub(crate) struct Process {
    pub child: Child,
    program: String,
    log: Option<JoinHandle<Log>>,
}

/// The result of a process that exited without being interrupted.
pub(crate) struct ProcessExit {
    pub log: Log,
    /// The logged errors, if the exit status is a failure.
    pub failure: Option<String>,
}

impl ProcessExit {
    /// Returns [`Error::System`] if the log reports a system failure, and otherwise `error`.
    pub fn attribute_error(&self, video: &Path, error: Error) -> Error {
        self.log.system_error.as_ref().map_or(error, |reason| Error::system(video, reason))
    }
}

impl Process {
    /// Starts `command` and passes each line of its log to `on_line`, on another thread.
    pub fn start(
        mut command: Command,
        video: &Path,
        mut on_line: impl FnMut(&str, &mut Log) + Send + 'static,
    ) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        let mut child = command.spawn().map_err(|reason| match reason.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                Error::FfmpegUnavailable { path: video.into(), program: program.clone(), reason }
            }
            _ => Error::system(video, format_args!("{program} did not start: {reason}")),
        })?;
        let stderr = child.stderr.take().expect("`create_command` pipes stderr");
        let mut process = Self { child, program, log: None };
        let thread = thread::Builder::new().spawn(move || {
            let mut log = Log::default();
            for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                log.parse_line(line.trim_end());
                on_line(line.trim_end(), &mut log);
            }
            log
        });
        process.log = Some(thread.map_err(|reason| Error::system(video, reason))?);
        Ok(process)
    }

    /// Runs `command` to completion, and returns its standard output.
    pub fn capture_output(mut command: Command, video: &Path) -> Result<(Vec<u8>, ProcessExit)> {
        command.stdout(Stdio::piped());
        let mut process = Self::start(command, video, |_, _| ())?;
        let mut output = Vec::new();
        let mut stdout = process.child.stdout.take().expect("stdout is piped");
        stdout.read_to_end(&mut output).map_err(|reason| Error::system(video, reason))?;
        Ok((output, process.finish(video)?))
    }

    /// Waits for the process to exit. A returned error is never caused by the video's content.
    pub fn finish(&mut self, video: &Path) -> Result<ProcessExit> {
        let status = self.child.wait().map_err(|reason| Error::system(video, reason))?;
        let log = self.log.take().and_then(|thread| thread.join().ok()).unwrap_or_default();
        if status.success() {
            return Ok(ProcessExit { log, failure: None });
        }
        // Windows has no signals: a killed process there fails without logging a reason.
        match log.join_errors().or(log.system_error.clone()).filter(|_| !is_signal(status)) {
            Some(reason) => Ok(ProcessExit { log, failure: Some(reason) }),
            None => Err(Error::Interrupted {
                path: video.into(),
                program: self.program.clone(),
                status,
            }),
        }
    }
}

fn is_signal(status: ExitStatus) -> bool {
    matches!(status.code(), None | Some(INTERRUPTED_EXIT_CODE))
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both calls fail only if the process has already exited.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
