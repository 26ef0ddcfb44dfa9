//! Distinguishes a real-time source from a recording that is streamed as fast as it is read.
//!
//! A source's clock offset is its media time minus the wall-clock time. Without backpressure, a
//! recording's offset increases, or decreases if decoding is slow. Once any backlog has been read,
//! a real-time source's offset repeatedly returns to the same peak, even if frames arrive in
//! bursts.

/// Offsets within this many seconds are equal.
const JITTER_TOLERANCE: f64 = 0.1;
/// The seconds by which a detected real-time source may exceed its peak, as when the decoder is
/// flushed at the end.
const REAL_TIME_TOLERANCE: f64 = 2.0;
/// The minimum interval between two counted matches of the peak, in seconds.
const MIN_MATCH_INTERVAL: f64 = 1.0;
/// The number of matches that indicates real time. A recording whose decoding speeds up matches
/// once.
const MIN_MATCH_COUNT: u32 = 2;
/// After this many seconds without a match, the peak is reset to the current offset.
const PEAK_TIMEOUT: f64 = 12.0;

#[derive(Default)]
pub(super) struct RealTimeDetector {
    /// The peak offset, and the wall-clock time of its latest match.
    peak: Option<(f64, f64)>,
    match_count: u32,
}

impl RealTimeDetector {
    /// Records that the source reached `media_time` at `wall_time`, both in seconds.
    pub fn record_arrival(&mut self, media_time: f64, wall_time: f64) {
        let offset = media_time - wall_time;
        let (peak, match_time) = *self.peak.get_or_insert((offset, wall_time));
        let tolerance = if self.is_real_time() { REAL_TIME_TOLERANCE } else { JITTER_TOLERANCE };
        if offset > peak + tolerance {
            self.peak = Some((offset, wall_time));
            self.match_count = 0;
        } else if offset > peak - JITTER_TOLERANCE && wall_time >= match_time + MIN_MATCH_INTERVAL {
            self.peak = Some((peak, wall_time));
            self.match_count = self.match_count.saturating_add(1);
        } else if wall_time > match_time + PEAK_TIMEOUT {
            self.peak = Some((offset, wall_time));
        }
    }

    pub fn is_real_time(&self) -> bool {
        self.match_count >= MIN_MATCH_COUNT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the wall-clock time at which real time is first detected in 60 s of frames that
    /// arrive at `to_wall_time(media_time)`.
    fn find_detection_time(to_wall_time: impl Fn(f64) -> f64) -> Option<f64> {
        let mut detector = RealTimeDetector::default();
        (0..1500).map(|frame| f64::from(frame) / 25.0).find_map(|time| {
            detector.record_arrival(time, to_wall_time(time));
            detector.is_real_time().then(|| to_wall_time(time).round())
        })
    }

    #[test]
    fn detector_detects_real_time_with_backlog_bursts_and_pauses() {
        assert_eq!(find_detection_time(|time| time), Some(2.0));
        assert_eq!(find_detection_time(|time| (time - 10.0).max(time / 100.0)), Some(2.0));
        assert_eq!(find_detection_time(|time| (time / 6.0).floor() * 6.0), Some(12.0));
        let with_pause = |time| if time < 0.5 { time } else { time + 3.0 };
        assert_eq!(find_detection_time(with_pause), Some(14.0));
    }

    #[test]
    fn detector_resets_only_after_long_burst() {
        let mut detector = RealTimeDetector::default();
        for time in 0..5 {
            detector.record_arrival(time.into(), time.into());
        }
        detector.record_arrival(5.0, 4.0);
        assert!(detector.is_real_time());
        detector.record_arrival(7.0, 4.0);
        assert!(!detector.is_real_time());
    }

    #[test]
    fn detector_rejects_recordings() {
        for speed in [0.3, 0.8, 1.2, 50.0] {
            assert_eq!(find_detection_time(|time| time / speed), None, "{speed}");
        }
        assert_eq!(find_detection_time(|time| (time * 2.0).min(4.0 + time / 3.0)), None);
    }
}
