//! Interprets ffmpeg's log, in bounded memory.

use std::collections::VecDeque;

/// The maximum number of frames by which a corruption message may precede its gap. It exceeds the
/// combined delay of ffmpeg's queues, decoder threads and frame reordering.
const CORRUPTION_WINDOW: u64 = 64;
/// The window for demuxer messages, which is larger because ffmpeg reads several seconds while
/// probing the input.
const CONTAINER_CORRUPTION_WINDOW: u64 = 1024;

/// `strerror` and dynamic loader messages that indicate a system failure, not invalid input.
const SYSTEM_ERRORS: [&str; 8] = [
    "Too many open files",
    "Cannot allocate memory",
    "Not enough space",
    "Out of memory",
    "Resource temporarily unavailable",
    "Permission denied",
    "error while loading shared libraries",
    "Library not loaded",
];

/// A logged indication of data loss, in ascending severity. Valid files also log these, so one
/// counts as damage only where frames are missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Corruption {
    /// A packet was shorter than declared, or a transport stream's continuity counter skipped.
    CorruptPacket,
    /// The decoder concealed an error or lacked a reference frame.
    ConcealedFrame,
    /// The decoder rejected a packet.
    RejectedPacket,
    /// The demuxer lost synchronisation.
    InvalidContainer,
}

impl Corruption {
    const MESSAGES: [(Self, &[&str]); 4] = [
        (Self::CorruptPacket, &["Packet corrupt (stream", "corrupt input packet"]),
        (
            Self::ConcealedFrame,
            &[
                "corrupt decoded frame",
                "error while decoding MB",
                "Missing reference picture",
                "reference picture missing",
                "co located POCs unavailable",
                "Could not find ref with POC",
            ],
        ),
        (
            Self::RejectedPacket,
            &[
                "Error while decoding stream",
                "Error submitting packet to decoder",
                "Decoding error",
            ],
        ),
        (
            Self::InvalidContainer,
            &[
                "EBML number",
                "exceeds containing master element",
                "exceeds max length",
                "Unknown-sized element",
                "Invalid track number",
                "Packet mismatch",
                "could not find sync byte",
                "ff asf bad header",
                "CRC mismatch",
                "cannot find sync word",
                "Last frame must have been damaged",
            ],
        ),
    ];
}

#[derive(Default)]
pub(crate) struct Log {
    last_errors: VecDeque<String>,
    frame_count: u64,
    /// `frame_count` at the latest occurrence of each kind, indexed like `Corruption::MESSAGES`.
    corruption_frames: [Option<u64>; 4],
    /// The first message about a lack of resources or permissions.
    pub system_error: Option<String>,
    /// Whether the demuxer reported an unexpected end of file.
    pub has_unexpected_eof: bool,
    /// Whether the muxer failed to write the trailer or close the output.
    pub has_incomplete_output: bool,
}

impl Log {
    pub fn parse_line(&mut self, line: &str) {
        // Another thread may log a timestamp between a message and its prefix.
        self.has_unexpected_eof |=
            line.ends_with(": partial file") || line.contains("File ended prematurely");
        self.has_incomplete_output |=
            line.contains("] Error writing trailer") || line.contains("] Error closing file");
        for (corruption, messages) in Corruption::MESSAGES {
            if messages.iter().any(|message| line.contains(message)) {
                self.corruption_frames[corruption as usize] = Some(self.frame_count);
            }
        }
        if self.system_error.is_none() {
            let matched = SYSTEM_ERRORS.iter().find(|message| line.contains(*message));
            self.system_error = matched.map(ToString::to_string);
        }
        let error = line.split_once("[error] ").or(line.split_once("[fatal] "));
        if let Some((_, message)) = error {
            // The caller's message names the file already.
            let message = match message.rsplit_once(": ") {
                Some((_, reason)) if message.starts_with("file:") => reason,
                _ => message,
            };
            let message = message.trim_end_matches(['.', ' ']).to_owned();
            if !self.last_errors.contains(&message) {
                self.last_errors.push_back(message);
            }
            if self.last_errors.len() > 3 {
                self.last_errors.pop_front();
            }
        }
    }

    /// Counts a decoded frame, and returns the most severe corruption logged shortly before it.
    pub(super) fn count_frame(&mut self) -> Option<Corruption> {
        let corruption = self.get_recent_corruption();
        if self.frame_count == 0 {
            // A valid capture that starts inside a GOP logs these until its first intra frame.
            self.corruption_frames[Corruption::ConcealedFrame as usize] = None;
            self.corruption_frames[Corruption::RejectedPacket as usize] = None;
        }
        self.frame_count += 1;
        corruption
    }

    pub(super) fn is_recent(&self, corruption: Corruption) -> bool {
        let window = match corruption {
            Corruption::InvalidContainer => CONTAINER_CORRUPTION_WINDOW,
            _ => CORRUPTION_WINDOW,
        };
        self.corruption_frames[corruption as usize]
            .is_some_and(|frame| self.frame_count - frame <= window)
    }

    pub(super) fn get_recent_corruption(&self) -> Option<Corruption> {
        Corruption::MESSAGES
            .iter()
            .map(|&(corruption, _)| corruption)
            .rfind(|&kind| self.is_recent(kind))
    }

    /// Joins ffmpeg's most recent error messages, if it logged any.
    pub fn join_errors(&self) -> Option<String> {
        (!self.last_errors.is_empty()).then(|| Vec::from(self.last_errors.clone()).join("; "))
    }
}
