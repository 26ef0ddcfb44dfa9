//! Writing to standard output and standard error, either of which may be closed.

use std::fmt::Display;
use std::io::{self, Write};

use crate::hints::format_error;

/// Prints a line on standard error. A write error is ignored, so that it cannot stop the job.
pub fn print_message(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

pub fn print_error(error: &anyhow::Error) {
    print_message(format!("error: {}", format_error(error)));
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print_line(serde_json::to_string(value)?)
}

/// Prints a line on standard output.
pub fn print_line(line: impl Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Replaces control characters with spaces, so that a user's text cannot move the cursor.
pub fn sanitize_text(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// A writer that discards its data once the pipe is closed, for a job that also writes a file.
pub struct IgnoreClosedPipe<W>(pub W);

impl<W: Write> Write for IgnoreClosedPipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            result => result,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.0.flush() {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }
}
