//! Converts container timestamps to seconds from the first frame.

/// Matroska, WebM and FLV round timestamps to milliseconds, so the error of a difference is below 1
/// ms. A larger deviation from the nominal frame grid is preserved.
const ROUNDING_TOLERANCE: f64 = 0.000_99;

/// The minimum backward step for a clock reset, in seconds. A smaller step is jitter.
const MIN_RESET_STEP: f64 = 0.5;
/// The number of consecutive backward timestamps that indicates a clock reset. Damage can reorder
/// single frames.
const RESET_FRAME_COUNT: u32 = 3;

pub(super) struct Clock {
    pub fps: f64,
    has_timestamps: bool,
    /// The timestamp of 0 s, in seconds.
    origin: Option<f64>,
    latest_time: Option<f64>,
    backward_frame_count: u32,
}

impl Clock {
    /// Without `has_timestamps`, ffmpeg's timestamps are synthetic, so frames are spaced at `fps`.
    pub fn new(fps: f64, has_timestamps: bool) -> Self {
        Self { fps, has_timestamps, origin: None, latest_time: None, backward_frame_count: 0 }
    }

    /// Sets the timestamp of 0 s, in seconds. It is otherwise that of the first frame.
    pub fn set_origin(&mut self, origin: f64) {
        self.origin = Some(origin);
    }

    /// Makes the next frame follow at the nominal rate if its timestamp does not advance.
    pub fn reset_origin_unless_later(&mut self, microseconds: i64) {
        let next = microseconds as f64 / 1e6;
        self.origin.take_if(|origin| next - *origin <= self.latest_time.unwrap_or(0.0));
    }

    /// Returns the time of the next frame. A frame without a timestamp follows at the nominal rate.
    pub fn advance(&mut self, microseconds: Option<i64>) -> f64 {
        let (expected, latest_time) = (self.get_end_time(), self.latest_time.unwrap_or(0.0));
        let mut time = expected;
        if let Some(microseconds) = microseconds.filter(|_| self.has_timestamps) {
            let timestamp = microseconds as f64 / 1e6;
            time = timestamp - *self.origin.get_or_insert(timestamp - expected);
            let is_backward = time < latest_time - MIN_RESET_STEP;
            self.backward_frame_count = if is_backward { self.backward_frame_count + 1 } else { 0 };
            if self.backward_frame_count == RESET_FRAME_COUNT {
                time = latest_time + f64::from(RESET_FRAME_COUNT) / self.fps;
                (self.origin, self.backward_frame_count) = (Some(timestamp - time), 0);
            }
        }
        let time = self.snap_to_frame_grid(time).max(latest_time);
        self.latest_time = Some(time);
        time
    }

    pub fn get_latest_time(&self) -> Option<f64> {
        self.latest_time
    }

    /// Returns the end time of the latest frame, assuming that it is the last.
    pub fn get_end_time(&self) -> f64 {
        self.latest_time
            .map_or(0.0, |latest_time| self.snap_to_frame_grid(latest_time + 1.0 / self.fps))
    }

    fn snap_to_frame_grid(&self, time: f64) -> f64 {
        let nominal = (time * self.fps).round() / self.fps;
        if (nominal - time).abs() < ROUNDING_TOLERANCE { nominal } else { time }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advance_stays_monotonic_for_missing_and_backward_timestamps() {
        let mut clock = Clock::new(10.0, true);
        let timestamps = [None, Some(5_000_000), Some(5_250_000), Some(0), None];
        let milliseconds = timestamps.map(|timestamp| (clock.advance(timestamp) * 1e3).round());
        assert_eq!(milliseconds, [0.0, 100.0, 350.0, 350.0, 450.0]);
    }

    #[test]
    fn advance_continues_after_clock_reset() {
        let mut clock = Clock::new(10.0, true);
        let tenths = [50, 51, 0, 1, 2, 3, 4]
            .map(|timestamp| clock.advance(Some(timestamp * 100_000)) * 10.0);
        assert_eq!(tenths.map(f64::round), [0.0, 1.0, 1.0, 1.0, 4.0, 5.0, 6.0]);
    }
}
