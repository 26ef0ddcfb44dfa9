//! Graceful shutdown on Ctrl-C or SIGTERM. SIGHUP keeps its disposition, so `nohup` works.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `on_interrupt` on the first signal. A second signal terminates the process.
pub fn handle_interrupt(on_interrupt: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 128 + signal, is_interrupted.clone())?;
        flag::register(signal, is_interrupted.clone())?;
    }
    thread::spawn(move || {
        while !is_interrupted.load(Ordering::Relaxed) {
            thread::sleep(POLL_INTERVAL);
        }
        on_interrupt();
    });
    Ok(())
}
