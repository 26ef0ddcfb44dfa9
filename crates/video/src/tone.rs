//! Converts high-bit-depth and HDR samples to 8-bit RGB.

use std::sync::LazyLock;

const MAX_SAMPLE: f32 = 65_535.0;
/// The luminance of diffuse white in HDR video (ITU-R BT.2408), in cd/m².
const REFERENCE_WHITE: f32 = 203.0;
/// The nominal peak luminance of HLG, in cd/m². Its system gamma is then 1.2.
const HLG_PEAK: f32 = 1000.0;
/// Linear light above this fraction of reference white is compressed.
const KNEE: f32 = 0.6;
/// ITU-R BT.2087, for linear light.
const BT2020_TO_BT709: [[f32; 3]; 3] =
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const BT2020_LUMINANCE: [f32; 3] = [0.2627, 0.6780, 0.0593];

/// How 16-bit samples are mapped to 8 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ToneMap {
    /// Division by 257.
    Linear,
    /// Like `Linear`, but expands a narrow sample range, as from a thermal camera. `Some` is the
    /// range of the whole video, which keeps brightness constant across frames. `None` measures
    /// each frame.
    Normalize(Option<SampleRange>),
    /// Tone mapping to SDR with BT.709 primaries.
    Hdr { transfer: Transfer, is_bt2020: bool },
}

/// The transfer functions of ITU-R BT.2100.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Pq,
    Hlg,
}

impl ToneMap {
    /// Maps one frame. `Hdr` needs interleaved RGB; the others take any channel count.
    pub fn map_samples(self, samples: &[u16]) -> Vec<u8> {
        match self {
            Self::Linear => scale_window(samples, (0.0, MAX_SAMPLE)),
            Self::Normalize(range) => scale_window(
                samples,
                range.unwrap_or_else(|| SampleRange::measure(samples)).get_window(),
            ),
            Self::Hdr { transfer, is_bt2020 } => map_hdr(samples, transfer, is_bt2020),
        }
    }
}

fn scale_window(samples: &[u16], (black, white): (f32, f32)) -> Vec<u8> {
    let gain = 255.0 / (white - black);
    samples.iter().map(|&sample| ((f32::from(sample) - black) * gain + 0.5) as u8).collect()
}

/// The number of evenly spaced frames on which a video's sample range is measured.
pub(crate) const RANGE_FRAME_COUNT: usize = 16;

/// The lowest and highest samples of one or more frames.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct SampleRange {
    low: u16,
    high: u16,
}

impl SampleRange {
    /// Measures the 0.1 and 99.9 percentiles of `samples`, which excludes dead and hot pixels.
    pub fn measure(samples: &[u16]) -> Self {
        let mut histogram = vec![0usize; 1 << 16];
        samples.iter().for_each(|&sample| histogram[usize::from(sample)] += 1);
        let create_percentile_predicate = || {
            let mut total = 0;
            move |count: &usize| {
                total += count;
                total > samples.len() / 1000
            }
        };
        let low = histogram.iter().position(create_percentile_predicate()).unwrap_or(0) as u16;
        Self {
            low,
            high: histogram.iter().rposition(create_percentile_predicate()).unwrap_or(0) as u16,
        }
    }

    /// Returns the union of `ranges`, ignoring constant frames such as those with a closed shutter.
    pub fn merge(ranges: impl IntoIterator<Item = Self>) -> Option<Self> {
        let ranges = ranges.into_iter().filter(|range| range.low < range.high);
        ranges.reduce(|a, b| Self { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    /// The sample values that become black and white.
    fn get_window(self) -> (f32, f32) {
        if self.low == self.high {
            return (0.0, MAX_SAMPLE);
        }
        let (low, high) = (f32::from(self.low), f32::from(self.high));
        // A gain of at most 1 does not amplify sensor noise.
        let span = (high - low).max(255.0);
        let low = ((low + high - span) / 2.0).clamp(0.0, MAX_SAMPLE - span);
        // The expansion fades out between a quarter and half of the full range.
        let weight = (2.0 - 4.0 * span / MAX_SAMPLE).clamp(0.0, 1.0);
        (low * weight, MAX_SAMPLE - (MAX_SAMPLE - low - span) * weight)
    }
}

/// Tabulates `function` at 65,536 evenly spaced arguments in 0..=1.
fn build_table<T>(function: impl Fn(f32) -> T) -> Vec<T> {
    (0..=u16::MAX).map(|index| function(f32::from(index) / MAX_SAMPLE)).collect()
}

fn look_up<T: Copy>(table: &[T], argument: f32) -> T {
    table[usize::from((argument * MAX_SAMPLE + 0.5) as u16)]
}

/// The PQ EOTF, in units of reference white.
fn decode_pq(signal: f32) -> f32 {
    let power = signal.powf(32.0 / 2523.0);
    let ratio = (power - 107.0 / 128.0).max(0.0) / (2413.0 / 128.0 - 2392.0 / 128.0 * power);
    ratio.powf(8192.0 / 1305.0) * 10_000.0 / REFERENCE_WHITE
}

/// The inverse HLG OETF: scene light in 0..=1.
fn decode_hlg(signal: f32) -> f32 {
    if signal <= 0.5 {
        return signal * signal / 3.0;
    }
    (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0
}

fn map_hdr(samples: &[u16], transfer: Transfer, is_bt2020: bool) -> Vec<u8> {
    static PQ: LazyLock<Vec<f32>> = LazyLock::new(|| build_table(decode_pq));
    static HLG: LazyLock<Vec<f32>> = LazyLock::new(|| build_table(decode_hlg));
    static HLG_GAIN: LazyLock<Vec<f32>> =
        LazyLock::new(|| build_table(|luminance| luminance.powf(0.2) * HLG_PEAK / REFERENCE_WHITE));
    // The inverse of the BT.1886 EOTF.
    static SDR: LazyLock<Vec<u8>> =
        LazyLock::new(|| build_table(|light| (light.powf(1.0 / 2.4) * 255.0).round() as u8));

    let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let to_linear = if transfer == Transfer::Pq { &PQ[..] } else { &HLG[..] };
    let (hlg_gain, to_sdr) = (&HLG_GAIN[..], &SDR[..]);
    let map_pixel = |pixel: &[u16; 3]| {
        let mut light = pixel.map(|sample| to_linear[usize::from(sample)]);
        if transfer == Transfer::Hlg {
            let gain = look_up(hlg_gain, dot(BT2020_LUMINANCE, light));
            light = light.map(|channel| channel * gain);
        }
        if is_bt2020 {
            light = BT2020_TO_BT709.map(|row| dot(row, light));
        }
        // One gain for all channels preserves the hue.
        let peak = light[0].max(light[1]).max(light[2]);
        let excess = (peak - KNEE) / (1.0 - KNEE);
        let gain =
            if peak > KNEE { (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak } else { 1.0 };
        light.map(|channel| look_up(to_sdr, channel * gain))
    };
    samples.as_chunks().0.iter().map(map_pixel).collect::<Vec<_>>().into_flattened()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfer_functions_match_bt2408_reference_levels() {
        assert!((decode_pq(0.5807) - 1.0).abs() < 0.002);
        assert!((decode_pq(1.0) * REFERENCE_WHITE - 10_000.0).abs() < 1.0);
        assert!((decode_hlg(0.75).powf(1.2) * HLG_PEAK - REFERENCE_WHITE).abs() < 0.5);
    }

    #[test]
    fn normalize_keeps_full_range_frames_and_ignores_outliers() {
        let full_range: Vec<u16> = (0..=255).map(|level| level * 257).collect();
        assert_eq!(ToneMap::Normalize(None).map_samples(&full_range), Vec::from_iter(0..=255));

        let mut thermal = [[7000; 1000], [7200; 1000], [7510; 1000]].concat();
        thermal.extend([0, u16::MAX]);
        let levels = ToneMap::Normalize(None).map_samples(&thermal);
        assert_eq!([levels[0], levels[1000], levels[2000]], [0, 100, 255]);
    }
}
