//! Opening a model by path or name.

use std::path::{Path, PathBuf};

use sfmvit_architectures::{Error as ArchitectureError, Preset};
use sfmvit_hub::{Progress, RemoteFile};
use sfmvit_import::transformers::{self, CONFIG_FILE, Family};
use sfmvit_weights::Weights;

use super::settings::Hub;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::pinned::{SIGLIP2_BASE, XCLIP_BASE};
use crate::published::{Location, PublishedModel};
use crate::text::get_everyday_actions;

impl Model {
    /// Opens a model directory, a training run (its best model), a checkpoint of a
    /// [published](PublishedModel) family, or a VideoMAE, SigLIP or X-CLIP directory of
    /// `transformers`. Names and shapes are checked now, and values are read on loading.
    ///
    /// If no such path exists, `name` is that of a published model or a Hugging Face repository,
    /// which is downloaded on first use. [`Hub::open`] does the same and reports progress.
    pub fn open(name: impl AsRef<Path>) -> Result<Self> {
        Hub::default().open(name, &mut |_, _| ())
    }
}

impl Hub {
    /// [`Model::open`] with these settings. `progress` is called during downloads.
    pub fn open(&self, name: impl AsRef<Path>, progress: Progress) -> Result<Model> {
        let name = name.as_ref();
        if is_missing(name)
            && let Some(published) = name.to_str().and_then(PublishedModel::from_name)
            && let Location::Streams { repositories } = published.location
        {
            let mut directories = Vec::new();
            for repository in repositories {
                directories.push(self.fetch_repository(repository, progress)?);
            }
            return self.open_streams(&directories, progress);
        }
        let model = Model::open_path(&self.resolve_name(name, progress)?)?;
        Ok(model.with_text_cache(&self.get_text_cache_directory()))
    }

    /// An open-vocabulary model from a SigLIP model and an X-CLIP model of one image size, in that
    /// order. Each name is a directory or a Hugging Face repository. `sfmvit-open` is one such pair.
    pub fn open_streams(&self, names: &[impl AsRef<Path>], progress: Progress) -> Result<Model> {
        let mut directories = Vec::new();
        for name in names {
            directories.push(self.resolve_name(name.as_ref(), progress)?);
        }
        let imported = transformers::open_text_model(&directories, get_everyday_actions())?;
        Ok(Model::from_imported(imported)?.with_text_cache(&self.get_text_cache_directory()))
    }

    fn get_text_cache_directory(&self) -> PathBuf {
        self.cache_directory.join("text-embeddings")
    }

    /// The local file or directory for `name`, which is downloaded if necessary.
    fn resolve_name(&self, name: &Path, progress: Progress) -> Result<PathBuf> {
        match name.to_str() {
            _ if !is_missing(name) => Ok(name.into()),
            Some(name) if let Some(published) = PublishedModel::from_name(name) => {
                self.fetch_published(published, progress)
            }
            Some(name) if Preset::from_name(name).is_some() => {
                Err(Error::UntrainedPreset { name: name.into() })
            }
            Some(name) if is_repository_name(name) => self.fetch_repository(name, progress),
            _ => Err(Error::ModelNotFound { name: name.into() }),
        }
    }

    fn fetch_published(&self, model: &PublishedModel, progress: Progress) -> Result<PathBuf> {
        let name = model.name;
        match model.location {
            Location::Streams { .. } => {
                Err(ArchitectureError::InvalidConfig(format!("{name} is not a single stream"))
                    .into())
            }
            Location::HuggingFace { repository } => self.fetch_repository(repository, progress),
            Location::ManualDownload { url, file_name } => {
                match self.cache_directory.join(file_name) {
                    path if path.exists() => Ok(path),
                    path => Err(Error::ManualDownload { name, file_name, url, path }),
                }
            }
            Location::Direct { url, sha256_prefix } => {
                let file_name = url.rsplit('/').next().unwrap_or(url);
                let path = self.cache_directory.join(file_name);
                let url = match &self.mirror {
                    Some(mirror) => format!("{}/{file_name}", mirror.trim_end_matches('/')),
                    None => url.to_owned(),
                };
                let file = RemoteFile {
                    name,
                    url: &url,
                    size: None,
                    sha256_prefix,
                    validate: Some(&validate_checkpoint),
                };
                self.client.fetch_url(file, &path, progress)?;
                Ok(path)
            }
        }
    }

    /// The snapshot directory of the repository `name`. Once it is complete, no request is made.
    fn fetch_repository(&self, name: &str, progress: Progress) -> Result<PathBuf> {
        let client = &self.client;
        let pinned_files =
            [SIGLIP2_BASE, XCLIP_BASE].into_iter().find(|files| files[0].repository == name);
        if let Some(files) = pinned_files {
            for file in files {
                client.fetch(file, progress)?;
            }
            return Ok(client.get_snapshot_directory(name, files[0].revision));
        }

        if let Some(commit) = client.read_main_ref(name)
            && let directory = client.get_snapshot_directory(name, &commit)
            && is_complete_snapshot(&directory)
        {
            return Ok(directory);
        }

        let commit = client.resolve_main(name, CONFIG_FILE)?;
        let directory = client.get_snapshot_directory(name, &commit);
        // An unsupported model is rejected before its weights are downloaded.
        client.fetch_first(name, &commit, &[CONFIG_FILE], progress)?;
        for file_names in Family::read(&directory)?.get_required_files() {
            client.fetch_first(name, &commit, file_names, progress)?;
        }
        client.write_main_ref(name, &commit)?;
        Ok(directory)
    }
}

fn is_complete_snapshot(directory: &Path) -> bool {
    let has_any =
        |file_names: &&[&str]| file_names.iter().any(|name| directory.join(name).exists());
    Family::read(directory).is_ok_and(|family| family.get_required_files().iter().all(has_any))
}

fn validate_checkpoint(path: &Path) -> Result<(), String> {
    Weights::open(path).map(drop).map_err(|_| "it does not open as a checkpoint".to_owned())
}

fn is_missing(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false))
}

/// Whether `name` has the form `owner/repository`, and is not a mistyped path in a local directory.
fn is_repository_name(name: &str) -> bool {
    let is_identifier = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, repository)| {
        is_identifier(owner) && is_identifier(repository) && !Path::new(owner).exists()
    })
}
