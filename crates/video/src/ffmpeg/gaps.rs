//! Classifies the interval between two frames as a frame duration, a clock jump or damage.

use super::log::Corruption;
use crate::timeline::Gap;

/// An interval up to this many seconds is never a clock jump. ffmpeg uses the same threshold for
/// timestamp discontinuities.
const MIN_CLOCK_JUMP: f64 = 10.0;
/// A longer interval is a clock jump, unless the nominal frame rate is that low.
const MAX_FRAME_INTERVAL: f64 = 600.0;
/// Between those limits, a frame may last this many times the longest earlier frame. A screen
/// recording or slide show has long frames throughout, whereas a jump interrupts a steady rate.
const MAX_INTERVAL_GROWTH: f64 = 10.0;

#[derive(Default)]
pub(crate) struct GapDetector {
    previous_interval: f64,
    longest_interval: Option<f64>,
}

impl GapDetector {
    /// Returns `times` with each clock jump shortened to one frame.
    pub fn remove_clock_jumps(times: &[f64], fps: f64) -> Vec<f64> {
        let (mut detector, mut removed_duration) = (Self::default(), 0.0);
        let mut adjusted = Vec::from_iter(times.first().copied());
        for &[previous, next] in times.array_windows() {
            if let Some(gap) = detector.detect_gap(previous, next, fps, None) {
                removed_duration += gap.range.end - gap.range.start;
            }
            adjusted.push(next - removed_duration);
        }
        adjusted
    }

    /// Returns the gap, if any, between frames at `previous` and `next` seconds. `corruption` was
    /// logged before the frame at `next`.
    pub(super) fn detect_gap(
        &mut self,
        previous: f64,
        next: f64,
        fps: f64,
        corruption: Option<Corruption>,
    ) -> Option<Gap> {
        let (interval, expected) = (next - previous, self.previous_interval.max(1.0 / fps));
        let is_damage = match corruption {
            // Concatenated recordings also break a transport stream's continuity counter.
            Some(Corruption::CorruptPacket) if interval > MAX_FRAME_INTERVAL => false,
            Some(_) => interval > 1.5 * expected,
            None => false,
        };
        let interval_limit = MAX_INTERVAL_GROWTH * self.longest_interval.unwrap_or(0.0);
        if is_damage
            || interval > interval_limit.clamp(MIN_CLOCK_JUMP, MAX_FRAME_INTERVAL).max(3.0 / fps)
        {
            // A long first interval is either an incorrect first timestamp or the rate of a slide
            // show.
            if !is_damage && interval <= MAX_FRAME_INTERVAL {
                self.longest_interval.get_or_insert(interval);
            }
            return Some(Gap { range: previous + 1.0 / fps..next, is_damage });
        }
        self.previous_interval = interval;
        self.longest_interval = Some(self.longest_interval.unwrap_or(0.0).max(interval));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_gap_ends(times: &[f64], fps: f64) -> Vec<f64> {
        let mut detector = GapDetector::default();
        let gaps = times.array_windows().filter_map(|&[a, b]| detector.detect_gap(a, b, fps, None));
        gaps.map(|gap| gap.range.end).collect()
    }

    #[test]
    fn detect_gap_reports_only_outlier_intervals() {
        assert_eq!(find_gap_ends(&[0.0, 0.04, 30.0, 30.04, 60.0], 25.0), [30.0, 60.0]);
        assert_eq!(find_gap_ends(&[0.0, 0.04, 9.0, 60.0, 400.0, 2000.0], 25.0), [2000.0]);
        assert_eq!(find_gap_ends(&[0.0, 20.0, 50.0], 25.0), [20.0]);
        assert_eq!(find_gap_ends(&[0.0, 500.0, 500.04], 25.0), [500.0]);
        assert!(find_gap_ends(&[0.0, 900.0, 1800.0], 1.0 / 900.0).is_empty());
    }
}
