//! The model directory: `config.json` and `model.safetensors`.
//!
//! Each of the two files records its own format and is upgraded by it, so they can be replaced one at
//! a time.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sfmvit_architectures::{Error as ArchitectureError, ModelConfig};
use sfmvit_files::{AtomicFile, WriteError};
use sfmvit_import::transformers;
use sfmvit_weights::{StorageDtype, Weights};

use crate::error::{Error, Result};
use crate::migration::{FORMAT, mark_current_format, migrate_weights};
use crate::model::Model;
use crate::text::get_everyday_actions;

const CONFIG_FILE: &str = "config.json";
const WEIGHTS_FILE: &str = "model.safetensors";

impl Model {
    /// Opens a checkpoint, a model directory, a training run or a `transformers` directory.
    pub(crate) fn open_path(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::from_checkpoint(Weights::open(path)?);
        }
        let directory = Self::find_directory(path)
            .ok_or_else(|| Error::MissingConfigFile { path: path.into() })?;
        let config_path = directory.join(CONFIG_FILE);
        if read_json(&config_path)?.get("model_type").is_some() {
            return Self::from_imported(transformers::open_model(
                &directory,
                get_everyday_actions(),
            )?);
        }
        let (config, _) = read_config(&config_path)?;
        Self::new(config, migrate_weights(Weights::open(directory.join(WEIGHTS_FILE))?)?)
    }

    /// `path` if it is a model directory, or the directory of the best model if it is a training run.
    pub fn find_directory(path: &Path) -> Option<PathBuf> {
        [path.to_owned(), path.join("best")]
            .into_iter()
            .find(|directory| directory.join(CONFIG_FILE).exists())
    }

    /// Writes a new model directory atomically. `directory` must be empty or not exist.
    pub fn save(&self, directory: impl AsRef<Path>, dtype: StorageDtype) -> Result<()> {
        let directory = directory.as_ref();
        if self.config().head.is_open_vocabulary() {
            return Err(ArchitectureError::OpenVocabulary { operation: "converted" }.into());
        }
        if directory.exists() && fs::remove_dir(directory).is_err() {
            return Err(Error::OutputExists { path: directory.into() });
        }
        let to_error = |cause| WriteError::new(directory, cause);
        let parent = directory
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        fs::create_dir_all(parent).map_err(to_error)?;
        let temporary_directory =
            tempfile::Builder::new().prefix(".sfmvit").tempdir_in(parent).map_err(to_error)?;
        let staging_directory = temporary_directory.path().join("model");
        fs::create_dir(&staging_directory).map_err(to_error)?;
        self.write_weights(&staging_directory, dtype)?;
        self.write_config(&staging_directory)?;
        Ok(fs::rename(staging_directory, directory).map_err(to_error)?)
    }

    /// As [`save`](Self::save), but if `directory` has a model with the same configuration, its
    /// weights are replaced atomically and the directory is upgraded to the current format.
    pub fn update(&self, directory: impl AsRef<Path>, dtype: StorageDtype) -> Result<()> {
        let directory = directory.as_ref();
        match read_config(&directory.join(CONFIG_FILE)) {
            Ok((config, format)) if config == *self.config() => {
                // The configuration is written first, so that an earlier release reports a newer
                // format rather than missing tensors, even if this is interrupted.
                if format < FORMAT {
                    self.write_config(directory)?;
                }
                self.write_weights(directory, dtype)
            }
            _ => self.save(directory, dtype),
        }
    }

    fn write_config(&self, directory: &Path) -> Result<()> {
        let mut json = serde_json::to_value(self.config()).expect("a configuration is valid JSON");
        json["format"] = FORMAT.into();
        Ok(AtomicFile::write(directory.join(CONFIG_FILE), format!("{json:#}\n"))?)
    }

    fn write_weights(&self, directory: &Path, dtype: StorageDtype) -> Result<()> {
        Ok(mark_current_format(self.weights().clone()).save(directory.join(WEIGHTS_FILE), dtype)?)
    }
}

fn create_config_error(path: &Path, cause: impl ToString) -> Error {
    Error::InvalidConfigFile { path: path.into(), cause: cause.to_string() }
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&sfmvit_annotations::read_text(path)?)
        .map_err(|cause| create_config_error(path, cause))
}

/// Reads and validates a configuration, and returns it with its format.
fn read_config(path: &Path) -> Result<(ModelConfig, u64)> {
    let mut json = read_json(path)?;
    let format = match json.as_object_mut().and_then(|fields| fields.remove("format")?.as_u64()) {
        Some(format @ 1..=FORMAT) => format,
        Some(format) if format > FORMAT => {
            return Err(Error::NewerFormat { path: path.into(), format });
        }
        _ => {
            return Err(create_config_error(
                path,
                "it has no `format`, so sfmvit did not write it",
            ));
        }
    };
    let config: ModelConfig =
        serde_json::from_value(json).map_err(|cause| create_config_error(path, cause))?;
    config.validate().map_err(|cause| create_config_error(path, cause))?;
    Ok((config, format))
}

#[cfg(test)]
mod tests {
    use sfmvit_architectures::Preset;

    use super::*;
    use crate::migration::{FORMAT_KEY, RENAMES};

    fn create_model(seed: u64) -> Model {
        Model::random(Preset::SfmvitTiny.to_config(), seed).unwrap()
    }

    /// Saves `model` with the tensor names and shapes of `format`.
    fn save_in_old_format(model: &Model, directory: &Path, format: u64) {
        let mut weights = model.weights().clone();
        for (_, old, new) in RENAMES.iter().filter(|(since, ..)| *since == 3) {
            weights = weights.map_names(|name| name.replace(new, old));
        }
        for tensor in weights.tensors.values_mut() {
            if let &[outputs, inputs] = tensor.shape() {
                *tensor = tensor.clone().reshape(&[outputs, 1, 1, 1, inputs]);
            }
        }
        assert_eq!(weights.tensors["head.acar.own.weight"].shape().len(), 5);
        if format > 1 {
            weights.metadata.insert(FORMAT_KEY.into(), format.to_string());
        }
        weights.save(directory.join(WEIGHTS_FILE), StorageDtype::F32).unwrap();
        let mut json = serde_json::to_value(model.config()).unwrap();
        json["format"] = format.into();
        fs::write(directory.join(CONFIG_FILE), json.to_string()).unwrap();
    }

    #[track_caller]
    fn assert_equal_weights(actual: &Weights, expected: &Weights) {
        assert!(actual.shapes().eq(expected.shapes()));
        for (name, _) in expected.shapes() {
            assert_eq!(actual.read(name).unwrap(), expected.read(name).unwrap(), "{name}");
        }
    }

    #[track_caller]
    fn assert_stored_in_current_format(directory: &Path, expected: &Model) {
        assert_eq!(read_config(&directory.join(CONFIG_FILE)).unwrap().1, FORMAT);
        let weights = Weights::open(directory.join(WEIGHTS_FILE)).unwrap();
        assert_eq!(weights.metadata[FORMAT_KEY], FORMAT.to_string());
        assert_equal_weights(&weights, expected.weights());
    }

    #[test]
    fn save_and_update_write_current_format_for_old_models() {
        for format in [1, 2] {
            let [source, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let model = create_model(0);
            save_in_old_format(&model, source.path(), format);
            let opened = Model::open_path(source.path()).unwrap();

            opened.save(copy.path(), StorageDtype::F32).unwrap();
            assert_stored_in_current_format(copy.path(), &model);
            opened.update(source.path(), StorageDtype::F32).unwrap();
            assert_stored_in_current_format(source.path(), &model);
        }
    }

    #[test]
    fn update_keeps_old_weights_readable_after_failure() {
        let (directory, model) = (tempfile::tempdir().unwrap(), create_model(0));
        save_in_old_format(&model, directory.path(), 1);
        let mut weights = create_model(1).weights().clone();
        let tensor = weights.tensors.get_mut("head.acar.reduce.weight").unwrap();
        *tensor = tensor.clone().map(tensor.shape(), |values| vec![1e9; values.len()]);
        let overflowing = Model::new(model.config().clone(), weights).unwrap();

        assert!(overflowing.update(directory.path(), StorageDtype::F16).is_err());
        assert_eq!(read_config(&directory.path().join(CONFIG_FILE)).unwrap().1, FORMAT);
        assert_equal_weights(
            Model::open_path(directory.path()).unwrap().weights(),
            model.weights(),
        );
    }
}
