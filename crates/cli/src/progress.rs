//! Progress on standard error: a bar on a terminal, and otherwise periodic log lines.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use sfmvit::metrics::EpochRecord;
use sfmvit::models::hub::Download;
use sfmvit::train::Event;

use crate::terminal::{print_message, sanitize_text};

const LOG_INTERVAL: Duration = Duration::from_secs(30);
const BAR_LENGTH: f64 = 10_000.0;

/// A progress bar that is cleared on drop.
pub struct Progress {
    bar: ProgressBar,
    last_log_time: Cell<Instant>,
    /// The fraction that was complete when the bar was created.
    initial_fraction: f64,
}

impl Progress {
    pub fn new(title: &str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(BAR_LENGTH as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear)
            .with_prefix(sanitize_text(title));
        bar.tick();
        Self { bar, last_log_time: Cell::new(Instant::now()), initial_fraction: 0.0 }
    }

    /// Sets the completed fraction of the work, from 0 to 1.
    pub fn set_fraction(&self, fraction: f64) {
        let increase = fraction - self.initial_fraction;
        if increase < 1e-9 {
            return;
        }
        let fraction = fraction.clamp(0.0, 1.0);
        let remaining = HumanDuration(self.bar.elapsed().mul_f64((1.0 - fraction) / increase));
        self.bar.set_position((fraction * BAR_LENGTH) as u64);
        self.bar.set_message(format!("{remaining} left"));
        if self.bar.is_hidden() && self.last_log_time.get().elapsed() > LOG_INTERVAL {
            let percent = 100.0 * fraction;
            print_message(format!("{}: {percent:.0}%, {remaining} left", self.bar.prefix()));
            self.last_log_time.set(Instant::now());
        }
    }

    /// Hides the bar while `write` runs, so that it can print.
    pub fn suspend<R>(&self, write: impl FnOnce() -> R) -> R {
        self.bar.suspend(write)
    }
}

/// Shows one progress bar for each consecutive stage of a job.
#[derive(Default)]
pub struct ProgressReporter {
    progress: Option<Progress>,
    /// The latest estimate, which is printed with the next epoch.
    remaining_time: Option<Duration>,
}

impl ProgressReporter {
    pub fn report_download(&mut self, Download { name, size }: Download, received_bytes: u64) {
        if self.progress.as_ref().is_none_or(|progress| progress.bar.prefix() != name) {
            let size = size.map(|size| format!(" ({})", DecimalBytes(size))).unwrap_or_default();
            self.print_line(&format!("Fetching {name}{size}"));
        }
        self.report_stage(name, size.map_or(0.0, |size| received_bytes as f64 / size as f64));
    }

    pub fn report_event(&mut self, event: Event) {
        match event {
            Event::Download(file, received_bytes) => self.report_download(file, received_bytes),
            Event::Progress(stage, fraction) => self.report_stage(stage, fraction),
            Event::Message(message) => self.print_line(message),
            Event::RemainingTime(time) => self.remaining_time = Some(time),
            Event::Epoch(EpochRecord { epoch, loss, score, seconds, .. }) => {
                let score = score
                    .map(|score| format!(", held-out score {:.2}%", 100.0 * score))
                    .unwrap_or_default();
                let remaining = self
                    .remaining_time
                    .take()
                    .map(|time| format!("; about {} left", HumanDuration(time)))
                    .unwrap_or_default();
                self.print_line(&format!(
                    "Epoch {epoch}: loss {loss:.4}{score} ({seconds:.1} s{remaining})"
                ));
            }
            _ => {}
        }
    }

    fn report_stage(&mut self, stage: &str, fraction: f64) {
        self.progress.take_if(|progress| progress.bar.prefix() != stage);
        self.progress
            .get_or_insert_with(|| Progress { initial_fraction: fraction, ..Progress::new(stage) })
            .set_fraction(fraction);
    }

    fn print_line(&mut self, line: &str) {
        self.progress = None;
        print_message(line);
    }
}
