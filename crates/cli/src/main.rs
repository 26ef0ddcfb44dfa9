//! The `sfmvit` command: flags, progress and exit codes around the library.

// `println!` and `eprintln!` panic on a closed stream.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod classify;
mod convert;
mod counts;
mod dataset;
mod destination;
mod detect;
mod eval;
mod export_yolo;
mod failure;
mod hints;
mod inspect;
mod models;
mod options;
mod output;
mod partial;
mod people;
mod progress;
mod prune;
mod secrets;
mod signals;
mod terminal;
mod test;
mod train;
mod videos;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Find out who does what in a video
#[derive(Parser)]
#[command(name = "sfmvit", version)]
enum Command {
    Detect(detect::Args),
    People(people::Args),
    Classify(classify::Args),
    Train(train::Args),
    Test(test::Args),
    Eval(eval::Args),
    Prune(prune::Args),
    Inspect(inspect::Args),
    Convert(convert::Args),
    ExportYolo(export_yolo::Args),
    Bench(bench::Args),
    Models(models::Args),
    /// Print a shell completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run() -> anyhow::Result<()> {
    #[cfg(unix)]
    secrets::hide_arguments()?;
    match Command::parse() {
        Command::Detect(args) => detect::run(args),
        Command::People(args) => people::run(args),
        Command::Classify(args) => classify::run(args),
        Command::Train(args) => train::run(args),
        Command::Test(args) => test::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Prune(args) => prune::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Convert(args) => convert::run(args),
        Command::ExportYolo(args) => export_yolo::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Models(args) => models::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "sfmvit", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, needs no more output.
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if error.is::<failure::AlreadyReported>() => ExitCode::FAILURE,
        Err(error) => {
            terminal::print_error(&error);
            ExitCode::FAILURE
        }
    }
}
