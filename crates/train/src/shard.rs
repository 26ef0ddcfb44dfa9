//! Dividing a list of videos among jobs.

use std::str::FromStr;

use crate::error::{Error, Result};

/// Every `count`th video of a list, written `I/N` with `I` from 1 to `N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole list.
    pub const ALL: Self = Self { index: 1, count: 1 };

    /// Whether the shard contains the video at the 0-based `video_index`.
    pub fn contains(self, video_index: usize) -> bool {
        video_index % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse_shard = |(index, count): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        match text.split_once('/').and_then(parse_shard) {
            Some(shard) if (1..=shard.count).contains(&shard.index) => Ok(shard),
            _ => Err(Error::InvalidSettings(format!(
                "a shard is I/N with I from 1 to N, such as 1/4; got {text:?}"
            ))),
        }
    }
}
