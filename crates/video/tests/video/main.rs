//! The crate's integration tests, in one binary so that they link once.

mod clips;
mod color;
mod common;
mod damage;
mod directories;
mod encoding;
mod files;
mod frame;
mod indexed;
mod listing;
mod live;
mod passwords;
#[cfg(target_os = "linux")]
mod processes;
mod resuming;
mod streams;
