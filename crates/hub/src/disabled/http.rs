//! Replaces the `http` module without the `download` feature. No `Session` can be constructed.

use std::convert::Infallible;
use std::path::Path;

use crate::file::Metadata;
use crate::{Cause, Client, Progress, RemoteFile};

pub(crate) struct Session<'a>(&'a Infallible);

impl Session<'_> {
    pub fn new(_: &Client) -> Result<Self, Cause> {
        Err(Cause::FeatureDisabled)
    }

    pub fn get_metadata(&self, _: &str) -> Result<Metadata, Cause> {
        match *self.0 {}
    }

    pub fn download(&self, _: RemoteFile, _: &Path, _: Progress) -> Result<(), Cause> {
        match *self.0 {}
    }
}
