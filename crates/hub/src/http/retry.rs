//! Which failures are retried, and after what delay.

use std::thread;
use std::time::{Duration, SystemTime};

use crate::Cause;

/// With the default delay, an unreachable server fails after 3.75 seconds.
const MAX_RETRIES: u32 = 4;
/// A transfer that has started survives an outage of 32 seconds.
const MAX_RETRIES_AFTER_PROGRESS: u32 = 7;
/// Lower than `MAX_RETRIES`, since each such attempt lasts the full timeout.
const MAX_TIMEOUT_RETRIES: u32 = 1;
/// A longer `Retry-After` is reported as an error.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Exponential back-off over consecutive failures.
pub(super) struct Backoff {
    initial_delay: Duration,
    max_retries: u32,
    retry_count: u32,
    timeout_count: u32,
}

impl Backoff {
    pub fn new(initial_delay: Duration) -> Self {
        Self { initial_delay, max_retries: MAX_RETRIES, retry_count: 0, timeout_count: 0 }
    }

    pub fn record_progress(&mut self) {
        *self = Self { max_retries: MAX_RETRIES_AFTER_PROGRESS, ..Self::new(self.initial_delay) };
    }

    /// Sleeps until the next attempt, or returns `cause` if there is none.
    pub fn wait_before_retry(&mut self, cause: Cause) -> Result<(), Cause> {
        self.get_next_delay(&cause).map(thread::sleep).ok_or(cause)
    }

    fn get_next_delay(&mut self, cause: &Cause) -> Option<Duration> {
        let min_delay = match cause {
            Cause::Connection(_) => Duration::ZERO,
            Cause::Timeout(_) if self.timeout_count < MAX_TIMEOUT_RETRIES => {
                self.timeout_count += 1;
                Duration::ZERO
            }
            Cause::Status { status: 408 | 429 | 500..600, retry_after } => {
                retry_after.unwrap_or_default()
            }
            _ => return None,
        };
        if self.retry_count == self.max_retries || min_delay > MAX_RETRY_AFTER {
            return None;
        }
        let delay = self.initial_delay.saturating_mul(1 << self.retry_count);
        self.retry_count += 1;
        Some(delay.max(min_delay))
    }
}

/// Parses `value` as a number of seconds or an HTTP date.
pub(super) fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let seconds = value.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(now).ok())
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;
    use crate::{Client, Environment};

    fn create_default_backoff() -> Backoff {
        let environment = Environment::from_iter([("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]);
        Backoff::new(Client::from_environment(&environment).retry_delay)
    }

    fn collect_delays_ms(backoff: &mut Backoff, cause: &Cause) -> Vec<u128> {
        iter::from_fn(|| backoff.get_next_delay(cause)).map(|delay| delay.as_millis()).collect()
    }

    #[test]
    fn backoff_doubles_delays_and_resets_after_progress() {
        let (mut backoff, cause) = (create_default_backoff(), Cause::Connection(String::new()));
        assert_eq!(collect_delays_ms(&mut backoff, &cause), [250, 500, 1000, 2000]);
        backoff.record_progress();
        let expected = [250, 500, 1000, 2000, 4000, 8000, 16000];
        assert_eq!(collect_delays_ms(&mut backoff, &cause), expected);
    }

    #[test]
    fn backoff_uses_retry_after_as_bounded_minimum_delay() {
        let get_delays_ms = |seconds| {
            let retry_after = Some(Duration::from_secs(seconds));
            let cause = Cause::Status { status: 429, retry_after };
            collect_delays_ms(&mut create_default_backoff(), &cause)
        };
        assert_eq!(get_delays_ms(1), [1000, 1000, 1000, 2000]);
        assert_eq!(get_delays_ms(60), [60_000; 4]);
        assert!(get_delays_ms(61).is_empty());
    }

    #[test]
    fn parse_retry_after_accepts_seconds_and_dates() {
        let parse_seconds =
            |value| parse_retry_after(value, SystemTime::UNIX_EPOCH).map(|delay| delay.as_secs());
        assert_eq!(parse_seconds("7"), Some(7));
        assert_eq!(parse_seconds("Thu, 01 Jan 1970 00:00:30 GMT"), Some(30));
        assert_eq!(parse_seconds("-1"), None);
    }
}
