//! Validates every output path of every command, before any work.
//!
//! An output has a supported extension, is not an input, and replaces only a file that sfmvit
//! wrote with the same kind of content. An XML file is never replaced.

mod content;

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use sfmvit::annotations::{ClipDataset, Dataset, SpanDataset};
use sfmvit::files::{AtomicFile, is_video_path};

use crate::partial;
pub use content::Content;

/// Extensions that indicate a file, and so are rejected for an output directory.
const FILE_EXTENSIONS: &str = "bin bpk ckpt csv engine gguf gz h5 html jpg json jsonl mlmodel mlpackage \
    mpk npz onnx pb pickle pkl png pt pth pyth safetensors tar tflite toml torchscript txt xml yaml yml zip";
/// The file stems, and the prefixes of file names, that a dataset reads in its root.
const DATASET_NAMES: &str =
    "train val test spans labels fps videos frames rawframes annotations dataset";
const DATASET_PREFIXES: &str = "ava_ chaos_ ar_ava_ frames_ videos_";

pub fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A pipe or a device, such as `/dev/null`.
pub fn is_device(path: &Path) -> bool {
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

pub fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The path with every link resolved, up to its last existing ancestor.
fn resolve_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve_path(parent).join(name),
        _ => path,
    })
}

/// The path with its directory resolved, and with everything resolved. They differ for a link.
fn list_aliases(path: &Path) -> [PathBuf; 2] {
    let directory =
        resolve_path(path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new(".")));
    [directory.join(path.file_name().unwrap_or_default()), resolve_path(path)]
}

/// Whether the directory that holds `path` is a dataset that would read it.
fn is_annotation(path: &Path) -> bool {
    path.parent().is_some_and(|directory| {
        is_dataset_member(directory, path)
            && (Dataset::is_dataset(directory)
                || ClipDataset::is_dataset(directory)
                || SpanDataset::is_dataset(directory))
    })
}

/// Whether a dataset in `root` would read `path`.
fn is_dataset_member(root: &Path, path: &Path) -> bool {
    let Some(name) = path.strip_prefix(root).ok().and_then(|rest| rest.iter().next()) else {
        return false;
    };
    let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_report = root.join(name) == path && get_extension(path) == "html";
    let has_known_stem =
        DATASET_NAMES.split(' ').any(|known| stem.trim_end_matches("_exclude") == known);
    !is_report
        && (has_known_stem || DATASET_PREFIXES.split(' ').any(|prefix| stem.starts_with(prefix)))
}

/// The paths that one command reads and writes.
#[derive(Default)]
pub struct Destinations {
    paths: Vec<PathBuf>,
    /// Inputs whose meaning a new image, video or text file inside them would change.
    media_directories: Vec<PathBuf>,
    dataset: Option<PathBuf>,
}

impl Destinations {
    pub fn with_inputs(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.paths.extend(paths.into_iter().map(|path| resolve_path(path.as_ref())));
        self
    }

    /// Videos and box files, which may be directories of frames or of labels.
    pub fn with_media(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = Vec::from_iter(paths.into_iter().map(|path| resolve_path(path.as_ref())));
        self.media_directories.extend(paths.iter().filter(|path| path.is_dir()).cloned());
        self.paths.extend(paths);
        self
    }

    pub fn with_dataset(self, root: &Path) -> Self {
        Self { dataset: Some(resolve_path(root)), ..self.with_media([root]) }
    }

    /// Validates the file that `flag` names, if it was given.
    pub fn validate_file(
        mut self,
        flag: &str,
        path: &Option<PathBuf>,
        content: Content,
    ) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(self) };
        if content.is_rows() && (is_stdout(path) || is_device(path)) {
            return Ok(self);
        }
        let (name, extension, resolved) = (path.display(), get_extension(path), resolve_path(path));
        ensure!(!is_stdout(path), "{flag} requires a file, and cannot write to standard output");
        self.reserve_path(flag, path)?;
        if is_device(path) {
            return Ok(self);
        }
        ensure!(!path.is_dir(), "{flag} {name} is a directory; expected a file");
        ensure!(
            content.has_extension(&extension),
            "{flag} {name} must have the extension {}",
            content.describe_extensions()
        );
        let is_media = extension == "txt" || matches!(content, Content::Rendering | Content::Image);
        let is_inside = |directory: &&PathBuf| resolved.starts_with(directory);
        if is_media && let Some(directory) = self.media_directories.iter().find(is_inside) {
            bail!(
                "{flag} {name} would become part of the input {}; write it elsewhere",
                directory.display()
            );
        }
        ensure!(!partial::is_locked(path), "another process is writing {name}");

        // Ground truth may be derived from sfmvit's rows, and a run's report has the same content type as others.
        let is_annotation = list_aliases(path).iter().any(|alias| is_annotation(alias));
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            ensure!(
                content != Content::Cvat,
                "{flag} {name} exists and may contain manual corrections, so it cannot be overwritten; remove it or choose another name"
            );
            let is_run_report = resolved.ends_with("report.html")
                && resolved.with_file_name("settings.toml").exists();
            ensure!(
                !is_annotation && !is_run_report && content.matches_file(path)?,
                "{flag} {name} exists and is not {} that this command wrote, so it cannot be overwritten; remove it or choose another name",
                content.describe()
            );
        }
        ensure!(
            !is_annotation || content != Content::Detections,
            "{flag} {name} would be read as ground truth of the dataset in its directory; choose another name"
        );
        AtomicFile::create(path)?;
        Ok(self)
    }

    /// Validates a directory to create. The library rejects one that is not empty.
    pub fn validate_directory(mut self, flag: &str, path: &Path) -> anyhow::Result<()> {
        let (name, extension) = (path.display(), get_extension(path));
        ensure!(
            !is_stdout(path),
            "{flag} creates a directory, and cannot write to standard output"
        );
        let has_file_extension = FILE_EXTENSIONS.split_whitespace().any(|known| known == extension)
            || is_video_path(path);
        ensure!(
            !has_file_extension || path.is_dir(),
            "{flag} {name}: this command creates a directory, not a .{extension} file; omit the extension"
        );
        self.reserve_path(flag, path)
    }

    fn reserve_path(&mut self, flag: &str, path: &Path) -> anyhow::Result<()> {
        let (name, resolved) = (path.display(), resolve_path(path));
        ensure!(
            !self.paths.contains(&resolved),
            "{flag} {name} is also an input or another output, so it cannot be overwritten"
        );
        ensure!(
            !self.dataset.as_ref().is_some_and(|root| list_aliases(path)
                .iter()
                .any(|alias| is_dataset_member(root, alias))),
            "{flag} {name} is part of the dataset, so it cannot be written; choose another name"
        );
        self.paths.push(resolved);
        Ok(())
    }
}
