//! Transferring one file: resuming, retrying and verifying.

use std::io::{Read, Write};
use std::path::Path;

use ureq::http::Method;

use super::partial::{BUFFER_SIZE, PartialFile};
use super::retry::Backoff;
use super::{Response, Session, get_header};
use crate::{Cause, Download, Progress, RemoteFile};

/// The download size limit: several times the largest model, so that a server cannot fill the disk.
const MAX_BYTES: u64 = 20_000_000_000;

struct Transfer<'a> {
    session: &'a Session<'a>,
    file: RemoteFile<'a>,
    partial: PartialFile,
    /// Whether the partial file holds bytes from more than one response.
    is_resumed: bool,
}

impl Session<'_> {
    pub fn download(&self, file: RemoteFile, path: &Path, progress: Progress) -> Result<(), Cause> {
        let partial = PartialFile::open(path).map_err(Cause::from_write_error(path))?;
        let mut transfer = Transfer { session: self, file, partial, is_resumed: false };
        // Another process may finish the same file at any time.
        if !file.is_cached_at(path) {
            transfer.receive_verified(progress)?;
            // On Windows the rename fails if that process has the file open.
            match transfer.partial.commit(path) {
                Ok(()) => return Ok(()),
                Err(cause) if !file.is_cached_at(path) => {
                    return Err(Cause::from_write_error(path)(cause));
                }
                Err(_) => {}
            }
        }
        transfer.reset("")
    }
}

impl Transfer<'_> {
    fn receive_verified(&mut self, progress: Progress) -> Result<(), Cause> {
        self.receive_with_retries(progress)?;
        let result = self.verify_or_reset();
        if result.is_err() && self.is_resumed {
            // The earlier bytes may have been corrupt, or from another version of the file.
            self.receive_with_retries(progress)?;
            return self.verify_or_reset();
        }
        result
    }

    fn receive_with_retries(&mut self, progress: Progress) -> Result<(), Cause> {
        let mut backoff = Backoff::new(self.session.client.retry_delay);
        // Only a new maximum length counts as progress. Otherwise a server that ignores `Range`
        // could be retried forever.
        let mut max_length = self.partial.get_length();
        while let Err(cause) = self.receive(progress) {
            if self.partial.get_length() > max_length {
                max_length = self.partial.get_length();
                backoff.record_progress();
            }
            backoff.wait_before_retry(cause)?;
        }
        Ok(())
    }

    /// Makes one attempt to complete the partial file.
    fn receive(&mut self, progress: Progress) -> Result<(), Cause> {
        let offset = self.partial.get_length();
        // A checksum detects a changed file. Without one, only the validator can.
        let has_checksum = !self.file.sha256_prefix.is_empty();
        if offset > 0 && (has_checksum || !self.partial.validator.is_empty()) {
            self.is_resumed = true;
            let range = format!("bytes={offset}-");
            let mut headers = vec![("range", range.as_str())];
            if !has_checksum {
                headers.push(("if-range", self.partial.validator.as_str()));
            }
            match self.session.send(Method::GET, self.file.url, &headers) {
                Ok(response) if response.status() != 206 => {
                    return self.receive_from_start(response, progress);
                }
                Ok(response) => {
                    // Some servers implement `Range` and ignore `If-Range`.
                    if (has_checksum || get_validator(&response) == self.partial.validator)
                        && let Some((start, size)) = parse_content_range(&response)
                        && start == offset
                    {
                        return self.write_body(response, offset, Some(size), progress);
                    }
                }
                // No bytes follow `offset`, so the file may be complete.
                Err(Cause::Status { status: 416, .. }) if has_checksum => return Ok(()),
                Err(Cause::Status { status: 416, .. }) => {}
                Err(cause) => return Err(cause),
            }
        }
        self.receive_from_start(self.session.send(Method::GET, self.file.url, &[])?, progress)
    }

    fn receive_from_start(&mut self, response: Response, progress: Progress) -> Result<(), Cause> {
        if response.status() != 200 {
            return Err(Cause::Status { status: response.status().as_u16(), retry_after: None });
        }
        self.is_resumed = false;
        self.reset(get_validator(&response))?;
        let size = response.body().content_length().or(self.file.size);
        self.write_body(response, 0, size, progress)
    }

    fn write_body(
        &self,
        response: Response,
        mut length: u64,
        size: Option<u64>,
        progress: Progress,
    ) -> Result<(), Cause> {
        let to_cause = Cause::from_write_error(&self.partial.path);
        let mut writer = self.partial.open_writer(length).map_err(&to_cause)?;
        let limit = MAX_BYTES.saturating_sub(length);
        let mut reader = response.into_body().into_with_config().limit(limit).reader();
        let mut buffer = vec![0; BUFFER_SIZE];
        while let count @ 1.. = reader.read(&mut buffer).map_err(ureq::Error::from)? {
            writer.write_all(&buffer[..count]).map_err(&to_cause)?;
            length += count as u64;
            progress(Download { name: self.file.name, size }, length);
        }
        match size {
            Some(size) if length < size => {
                Err(Cause::Connection(format!("the response ended at byte {length} of {size}")))
            }
            _ => Ok(()),
        }
    }

    fn verify_or_reset(&mut self) -> Result<(), Cause> {
        self.verify().or_else(|cause| self.reset("").and(Err(cause)))
    }

    fn verify(&self) -> Result<(), Cause> {
        let (path, expected) = (&self.partial.path, self.file.sha256_prefix);
        if !expected.is_empty() {
            let actual = self.partial.compute_sha256().map_err(Cause::from_write_error(path))?;
            if !actual.starts_with(expected) {
                return Err(Cause::Checksum { actual, expected: expected.into() });
            }
        }
        self.file.validate.map_or(Ok(()), |validate| validate(path).map_err(Cause::Validation))
    }

    fn reset(&mut self, validator: &str) -> Result<(), Cause> {
        self.partial.reset(validator).map_err(Cause::from_write_error(&self.partial.path))
    }
}

/// The value for `If-Range`, which does not accept a weak `ETag`. Empty if there is none.
fn get_validator(response: &Response) -> &str {
    let etag = get_header(response, "etag").filter(|etag| !etag.starts_with("W/"));
    etag.or(get_header(response, "last-modified")).unwrap_or_default()
}

/// The start offset and the file size in `Content-Range: bytes START-END/SIZE`.
fn parse_content_range(response: &Response) -> Option<(u64, u64)> {
    let range = get_header(response, "content-range")?.strip_prefix("bytes ")?;
    Some((range.split_once('-')?.0.parse().ok()?, range.split_once('/')?.1.parse().ok()?))
}
