//! Identifies container formats, and detects truncation from the sizes that a container declares.
//!
//! ffmpeg decodes the available data of a truncated file and exits successfully.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::error::{Error, Result};

/// The number of bytes that contain the type and size of any top-level element.
const HEADER_SIZE: usize = 24;
/// The minimum number of trailing zero bytes for `Integrity::has_zero_tail`.
const MIN_ZERO_TAIL_SIZE: usize = 512;
const SYNC_BYTE: [u8; 1] = [0x47];
const ASF_HEADER: &[u8] = &[0x30, 0x26, 0xb2, 0x75];
const ASF_DATA: &[u8] = &[0x36, 0x26, 0xb2, 0x75];
const EBML: &[u8] = &[0x1a, 0x45, 0xdf, 0xa3];
const MATROSKA_SEGMENT: &[u8] = &[0x18, 0x53, 0x80, 0x67];

/// Parses an element's size from its header. Returns `None` for an unknown element.
type SizeParser = fn(&[u8; HEADER_SIZE]) -> Option<u64>;

/// The container formats that need specific handling.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Container {
    Mp4,
    Matroska,
    Avi,
    MpegTs,
    /// Concatenated images, such as raw MJPEG. They store no frame rate.
    ImageSequence,
    /// A raw bitstream, such as H.264. It may store a frame rate.
    ElementaryStream,
    Other,
}

impl Container {
    /// `format_name` is ffmpeg's name for the demuxer.
    pub fn from_format(format_name: &str) -> Self {
        match format_name.split(',').next().unwrap_or_default() {
            "mov" => Self::Mp4,
            "matroska" => Self::Matroska,
            "avi" => Self::Avi,
            "mpegts" => Self::MpegTs,
            "mjpeg" | "mjpeg_2000" | "mpjpeg" | "image2" | "image2pipe" => Self::ImageSequence,
            name if name.ends_with("_pipe") => Self::ImageSequence,
            "h263" | "h264" | "hevc" | "vvc" | "obu" | "av1" | "mpegvideo" | "m4v" | "vc1" => {
                Self::ElementaryStream
            }
            _ => Self::Other,
        }
    }

    /// Whether seeking is exact and every packet has a presentation timestamp. Other containers
    /// estimate seek offsets or omit those timestamps.
    pub fn is_seekable(self) -> bool {
        matches!(self, Self::Mp4 | Self::Matroska)
    }
}

/// The result of checking a file's bytes for truncation.
#[derive(Debug, Clone, Default)]
pub(super) struct Integrity {
    /// A description of the truncation, for MP4, QuickTime, Matroska, WebM, AVI, WMV and MPEG-TS.
    pub truncation: Option<String>,
    /// The file is a fragmented MP4, whose duration is that of the fragments that can be read.
    pub is_fragmented: bool,
    /// The file ends in zeros: padding, or preallocated space that was never written.
    pub has_zero_tail: bool,
}

impl Integrity {
    pub fn inspect(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::inspect_file).map_err(Error::read(path))
    }

    fn inspect_file(mut file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let has_zero_tail = match length.checked_sub(MIN_ZERO_TAIL_SIZE as u64) {
            Some(offset) => read_at(&mut file, offset)? == [0; MIN_ZERO_TAIL_SIZE],
            None => false,
        };
        let (declared, is_fragmented) = match get_transport_stream_length(&mut file, length)? {
            Some(declared) => (declared, false),
            None => read_declared_length(&mut file, length)?,
        };
        let truncation = if declared > length {
            Some(format!("it has {length} bytes, but its container declares at least {declared}"))
        } else if has_zero_tail {
            let offset = find_zeroed_transport_packet(&mut file, length)?;
            offset.map(|offset| format!("it is zeroed from the packet at byte {offset}"))
        } else {
            // ffmpeg silently stops at a zeroed fragment header.
            let is_zeroed = is_fragmented
                && length - declared > MIN_ZERO_TAIL_SIZE as u64
                && read_at(&mut file, declared)? == [0; HEADER_SIZE];
            is_zeroed.then(|| format!("the fragment at byte {declared} is zeroed"))
        };
        Ok(Self { truncation, is_fragmented, has_zero_tail })
    }
}

pub(super) fn read_at<const N: usize>(file: &mut File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Returns the length through the end of the last packet, if the file is MPEG-TS and ends inside
/// that packet.
fn get_transport_stream_length(file: &mut File, length: u64) -> io::Result<Option<u64>> {
    // M2TS puts a 4-byte timestamp before each packet.
    'layouts: for (packet_size, prefix_size) in [(188, 0), (192, 4)] {
        let last_packet = length / packet_size * packet_size;
        if last_packet < 3 * packet_size || last_packet + prefix_size >= length {
            continue;
        }
        for offset in [0, packet_size, 2 * packet_size, last_packet - packet_size, last_packet] {
            if read_at(file, offset + prefix_size)? != SYNC_BYTE {
                continue 'layouts;
            }
        }
        return Ok(Some(last_packet + packet_size));
    }
    Ok(None)
}

/// Returns the offset of the MPEG-TS packet inside which the trailing zeros start. Returns `None`
/// for padding, which starts at a packet boundary.
fn find_zeroed_transport_packet(file: &mut File, length: u64) -> io::Result<Option<u64>> {
    const PACKET_SIZE: u64 = 188;
    for index in 0..3 {
        if read_at(file, index * PACKET_SIZE)? != SYNC_BYTE {
            return Ok(None);
        }
    }
    let (mut written, mut zeroed) = (0, length / PACKET_SIZE);
    while zeroed - written > 1 {
        let middle = written.midpoint(zeroed);
        if read_at(file, middle * PACKET_SIZE)? == SYNC_BYTE {
            written = middle;
        } else {
            zeroed = middle;
        }
    }
    Ok((read_at(file, zeroed * PACKET_SIZE - 4)? == [0; 4]).then_some(written * PACKET_SIZE))
}

/// Sums the sizes of the top-level elements, stopping at the first unknown one because some cameras
/// append proprietary data. Also returns whether any element is an MP4 fragment.
fn read_declared_length(file: &mut File, length: u64) -> io::Result<(u64, bool)> {
    let (mut end, mut is_fragmented) = (0, false);
    let mut parse_size: Option<SizeParser> = None;
    while end <= length && length - end >= HEADER_SIZE as u64 {
        let header = read_at(file, end)?;
        is_fragmented |= &header[4..8] == b"moof";
        let parse_size = parse_size.get_or_insert(match &header[..4] {
            b"RIFF" => parse_riff_chunk_size,
            EBML => parse_matroska_element_size,
            ASF_HEADER => parse_asf_object_size,
            _ => parse_mp4_box_size,
        });
        let Some(size) = parse_size(&header) else { break };
        end = end.saturating_add(size);
    }
    Ok((end, is_fragmented))
}

fn parse_big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn parse_mp4_box_size(header: &[u8; HEADER_SIZE]) -> Option<u64> {
    const BOX_TYPES: [&[u8]; 10] =
        [b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"uuid", b"sidx", b"styp"];
    let size = match parse_big_endian(&header[..4]) {
        1 => parse_big_endian(&header[8..16]),
        size => size,
    };
    // Size 0 means "to the end of the file".
    (BOX_TYPES.contains(&&header[4..8]) && size >= 8).then_some(size)
}

fn parse_riff_chunk_size(header: &[u8; HEADER_SIZE]) -> Option<u64> {
    let size = u32::from_le_bytes([header[4], header[5], header[6], header[7]]);
    // The size excludes the 8-byte chunk header, but some muxers include it. Not adding it accepts
    // both forms and ends the traversal. A muxer that cannot seek writes `u32::MAX`.
    (header.starts_with(b"RIFF") && size != u32::MAX && size >= 8).then_some(size.into())
}

fn parse_matroska_element_size(header: &[u8; HEADER_SIZE]) -> Option<u64> {
    let width = header[4].leading_zeros() as usize + 1;
    if width > 8 || ![EBML, MATROSKA_SEGMENT].contains(&&header[..4]) {
        return None;
    }
    // A live recording sets all size bits, which means an unknown size.
    let unknown = (1 << (7 * width)) - 1;
    let size = parse_big_endian(&header[4..4 + width]) & unknown;
    (size != unknown).then_some(4 + width as u64 + size)
}

fn parse_asf_object_size(header: &[u8; HEADER_SIZE]) -> Option<u64> {
    let size = u64::from_le_bytes(*header.last_chunk()?);
    ([ASF_HEADER, ASF_DATA].contains(&&header[..4]) && size >= HEADER_SIZE as u64).then_some(size)
}
