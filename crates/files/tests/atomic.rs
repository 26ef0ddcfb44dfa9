//! Atomic output files.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use sfmvit_files::AtomicFile;
use tempfile::TempDir;

fn write_file(directory: &Path, name: &str, content: &str) -> PathBuf {
    let path = directory.join(name);
    fs::write(&path, content).unwrap();
    path
}

#[test]
fn atomic_file_changes_directory_only_on_commit() {
    let directory = TempDir::new().unwrap();
    let path = write_file(directory.path(), "out.csv", "old");
    let read_state =
        || (fs::read_to_string(&path).unwrap(), directory.path().read_dir().unwrap().count());

    AtomicFile::create(&path).unwrap().write_all(b"half").unwrap();
    assert_eq!(read_state(), ("old".into(), 1));
    AtomicFile::write(&path, "new").unwrap();
    assert_eq!(read_state(), ("new".into(), 1));
}

#[test]
fn create_rejects_unwritable_path() {
    let directory = TempDir::new().unwrap();
    assert!(
        AtomicFile::create(directory.path().join("absent/out.csv"))
            .unwrap_err()
            .to_string()
            .starts_with("cannot write")
    );
    assert!(
        AtomicFile::create(directory.path()).unwrap_err().to_string().starts_with("cannot write")
    );
}

#[cfg(unix)]
#[test]
fn write_preserves_permissions_and_follows_symlinks() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let directory = TempDir::new().unwrap();
    let read_mode = |name: &str| {
        fs::metadata(directory.path().join(name)).unwrap().permissions().mode() & 0o777
    };
    let regular_path = write_file(directory.path(), "plain", "");
    AtomicFile::write(directory.path().join("new"), "").unwrap();
    assert_eq!(read_mode("new"), read_mode("plain"));

    fs::set_permissions(&regular_path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("plain", directory.path().join("link")).unwrap();
    AtomicFile::write(directory.path().join("link"), "through").unwrap();
    assert_eq!(
        (fs::read_to_string(&regular_path).unwrap().as_str(), read_mode("plain")),
        ("through", 0o640)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn write_appends_to_redirected_descriptor() {
    use std::os::fd::AsRawFd;

    let directory = TempDir::new().unwrap();
    let path = write_file(directory.path(), "log", "before ");
    let file = fs::File::options().append(true).open(&path).unwrap();
    AtomicFile::write(format!("/dev/fd/{}", file.as_raw_fd()), "after").unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "before after");
}
