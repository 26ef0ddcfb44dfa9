//! Running the command in a temporary directory, and the fixtures that tests share.

// Each test binary uses only a part of this module.
#![allow(unused)]

pub mod datasets;
pub mod scene;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A YOLO model that detects a person in red frames.
pub const YOLO_MODEL: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../yolo/tests/models/fixed.onnx");

/// A temporary working directory for the command. Every `name` is relative to it.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, content: &str) -> &Self {
        fs::write(self.get_path(name), content).unwrap();
        self
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    /// Copies the files of the directory `tests/fixtures/{fixture}` to the new directory `name`.
    pub fn copy_fixture(&self, fixture: &str, name: &str) {
        let directory = self.get_path(name);
        fs::create_dir(&directory).unwrap();
        for entry in get_fixture_path(fixture).read_dir().unwrap().flatten() {
            fs::copy(entry.path(), directory.join(entry.file_name())).unwrap();
        }
    }

    /// The sorted names in the directory `name`, including hidden ones.
    pub fn list_directory(&self, name: &str) -> Vec<String> {
        let entries = self.get_path(name).read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// An offline `sfmvit` command, with its caches in the workspace.
    pub fn create_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sfmvit"));
        command
            .current_dir(self.0.path())
            .env("HF_HUB_OFFLINE", "1")
            .env("HF_HUB_CACHE", self.get_path("hub"))
            .env("SFMVIT_CACHE", self.get_path("checkpoints"))
            .env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
            .env("no_proxy", "*")
            .args(arguments.split_whitespace());
        command
    }

    pub fn run_command(&self, arguments: &str) -> Output {
        self.create_command(arguments).output().unwrap()
    }

    /// Asserts that the command succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_ok(&self, arguments: &str) -> String {
        let output = self.run_command(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// [`Self::run_ok`] with `--json`.
    #[track_caller]
    pub fn run_json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run_ok(&format!("{arguments} --json"))).unwrap()
    }

    /// Asserts that the command exits with code 1, and prints one error and `expected_text`.
    #[track_caller]
    pub fn assert_rejects(&self, arguments: &str, expected_text: &str) {
        let output = self.run_command(arguments);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{arguments}: {stderr}");
        let error_count = stderr.lines().filter(|line| line.starts_with("error: ")).count();
        assert!(stderr.contains(expected_text) && error_count == 1, "{arguments}: {stderr}");
    }

    #[track_caller]
    pub fn run_ffmpeg(&self, arguments: &str) {
        let mut command = Command::new("ffmpeg");
        command.current_dir(self.0.path()).args(["-v", "error"]).args(arguments.split(' '));
        assert!(command.status().unwrap().success());
    }
}

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

/// A workspace's files in memory. In a `LazyLock`, it is generated once and copied for each test,
/// and leaves nothing on disk.
pub struct Snapshot(Vec<(PathBuf, Vec<u8>)>);

impl Snapshot {
    /// Captures the files that `generate` writes to an empty workspace.
    pub fn capture(generate: impl FnOnce(&Workspace)) -> Self {
        let workspace = Workspace::new();
        generate(&workspace);
        let root = workspace.0.path();
        let (mut files, mut pending) = (Vec::new(), vec![root.to_owned()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else {
                files.push((path.strip_prefix(root).unwrap().into(), fs::read(&path).unwrap()));
            }
        }
        Self(files)
    }

    pub fn create_workspace(&self) -> Workspace {
        let workspace = Workspace::new();
        self.copy_to(&workspace);
        workspace
    }

    pub fn copy_to(&self, workspace: &Workspace) {
        for (path, content) in &self.0 {
            let path = workspace.0.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
}
