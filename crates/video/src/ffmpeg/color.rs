//! Selects the pixel format that ffmpeg outputs, and converts that output to 8-bit RGB.

use crate::tone::{SampleRange, ToneMap, Transfer};

/// ffmpeg 8 and later fail to scale frames with reserved or logarithmic tags. Earlier versions
/// ignore both tags.
pub(super) const CLEAR_COLOR_TAGS: &str = "setparams=color_primaries=unknown:color_trc=unknown";

/// A pixel format of ffmpeg's raw output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum PixelFormat {
    Rgb24,
    Rgb48,
    Gray16,
}

impl PixelFormat {
    pub const ALL: [Self; 3] = [Self::Rgb24, Self::Rgb48, Self::Gray16];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Rgb24 => "rgb24",
            Self::Rgb48 => "rgb48le",
            Self::Gray16 => "gray16le",
        }
    }

    pub fn get_bytes_per_pixel(self) -> usize {
        match self {
            Self::Rgb24 => 3,
            Self::Rgb48 => 6,
            Self::Gray16 => 2,
        }
    }
}

/// A source's colour properties, using ffmpeg's names. An unknown property is empty.
#[derive(Debug, Clone, Default)]
pub(super) struct ColorTags {
    pub pixel_format: String,
    pub matrix: String,
    pub transfer: String,
    pub primaries: String,
    /// Measured in a recorded video of more than 8 bits.
    pub sample_range: Option<SampleRange>,
}

impl ColorTags {
    fn is_high_bit_depth_gray(&self) -> bool {
        self.pixel_format.starts_with("gray") && self.pixel_format != "gray"
    }

    pub fn select_conversion(&self) -> Conversion {
        let is_bt2020 = !["bt709", "bt470bg", "smpte170m"].contains(&self.primaries.as_str());
        let is_16_bit = ["16le", "16be", "48le", "48be", "64le", "64be"]
            .iter()
            .any(|suffix| self.pixel_format.ends_with(suffix));
        let select_hdr = |transfer| (PixelFormat::Rgb48, ToneMap::Hdr { transfer, is_bt2020 });
        let (format, tone_map) = match self.transfer.as_str() {
            _ if self.is_high_bit_depth_gray() => {
                (PixelFormat::Gray16, ToneMap::Normalize(self.sample_range))
            }
            "smpte2084" => select_hdr(Transfer::Pq),
            "arib-std-b67" => select_hdr(Transfer::Hlg),
            _ if is_16_bit => (PixelFormat::Rgb48, ToneMap::Normalize(self.sample_range)),
            _ => (PixelFormat::Rgb24, ToneMap::Linear),
        };
        Conversion { format, tone_map }
    }

    /// Builds a filter that replaces tags unsupported by ffmpeg's scaler with the nearest supported
    /// ones.
    pub fn build_retag_filter(&self) -> String {
        let matrix = match self.matrix.as_str() {
            "" | "gbr" | "bt709" | "fcc" | "bt470bg" | "smpte170m" | "smpte240m" | "bt2020nc" => "",
            "bt2020c" | "ictcp" => ":colorspace=bt2020nc",
            _ => ":colorspace=unknown",
        };
        // A limited-range tag would clip sensor values below 4,096.
        let range = if self.is_high_bit_depth_gray() { ":range=pc" } else { "" };
        format!("{CLEAR_COLOR_TAGS}{matrix}{range}")
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Conversion {
    pub format: PixelFormat,
    pub tone_map: ToneMap,
}

impl Conversion {
    pub fn convert_to_rgb24(self, bytes: Vec<u8>) -> Vec<u8> {
        let samples: Vec<u16> = match (self.format, self.tone_map) {
            (PixelFormat::Rgb24, ToneMap::Linear | ToneMap::Normalize(_)) => return bytes,
            (PixelFormat::Rgb24, _) => bytes.iter().map(|&byte| u16::from(byte) * 257).collect(),
            (PixelFormat::Rgb48, _) => parse_samples(&bytes).collect(),
            (PixelFormat::Gray16, _) => parse_samples(&bytes).flat_map(|gray| [gray; 3]).collect(),
        };
        self.tone_map.map_samples(&samples)
    }
}

pub(super) fn parse_samples(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes)
}
