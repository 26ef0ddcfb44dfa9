use std::fs;
use std::path::Path;

use sfmvit_video::{Error, Frame, Result, Video, list_videos};
use tempfile::{TempDir, tempdir};

fn create_files(names: impl IntoIterator<Item = impl AsRef<Path>>) -> TempDir {
    let directory = tempdir().unwrap();
    for name in names {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "content").unwrap();
    }
    directory
}

fn list_ids(directory: &TempDir, names: &[&str]) -> Result<Vec<String>> {
    let videos = list_videos(names.iter().map(|name| directory.path().join(name)))?;
    Ok(videos.into_iter().map(|video| video.id).collect())
}

#[test]
fn list_videos_expands_video_directories_but_not_frame_directories() {
    let card = ["card/b.MP4", "card/a.mov", "card/thumb1.jpg", "card/._a.mov", "card/notes.txt"];
    let frames = (1..=9).map(|number| format!("frames/{number}.png"));
    let photos = (1..=9).map(|number| format!("camera/IMG_{number}.JPG"));
    let others = card.into_iter().chain(["frames/source.mp4", "camera/IMG_10.MOV"]);
    let directory = create_files(frames.chain(photos).chain(others.map(String::from)));
    let ids = list_ids(&directory, &["frames", "card", "missing.mp4", "camera"]).unwrap();
    assert_eq!(ids, ["frames", "a", "b", "missing", "IMG_10"]);

    let error = Video::open(directory.path().join("card")).unwrap_err();
    assert!(matches!(error, Error::VideoDirectory { .. }), "{error}");
}

#[test]
fn list_videos_assigns_shortest_unique_ids() {
    for (names, expected) in [
        (&["a/c.mp4", "b/c.mp4", "c.avi", "a/d.mp4"][..], &["a/c", "b/c", "c", "d"][..]),
        (&["c.mp4", "c.avi"], &["c.mp4", "c.avi"]),
        (&["a/c.mp4", "a/c.avi", "b/c.mp4"], &["a/c.mp4", "a/c.avi", "b/c"]),
        (&["x/a/c.mp4", "y/a/c.mp4", "y/b/c.mp4"], &["x/a/c", "y/a/c", "b/c"]),
    ] {
        assert_eq!(list_ids(&create_files(names), names).unwrap(), expected);
    }
    let frame = Frame::new(1, 1, vec![0; 3]).unwrap();
    assert_eq!(Video::from_frames("c", [frame], 25.0).unwrap().with_id("a/c").id(), "a/c");
}

#[test]
fn list_videos_rejects_duplicates() {
    let directory = create_files(["a/c.mp4", "c.mp4", "c.avi", "c.mp4.avi"]);
    for names in [["a/c.mp4", "a/../a/c.mp4"], ["a", "a/c.mp4"]] {
        assert!(matches!(list_ids(&directory, &names), Err(Error::DuplicateVideo { .. })));
    }
    let ids = list_ids(&directory, &["c.mp4", "c.avi", "c.mp4.avi"]);
    assert!(matches!(ids, Err(Error::DuplicateId { .. })));
}

#[test]
fn list_videos_keeps_live_sources_and_redacts_passwords() {
    let sources = ["-", "rtsp://admin:secret@camera/main", "ftp://admin:secret@camera/secret"];
    let videos = list_videos(sources).unwrap();
    assert!(videos.iter().map(|video| &video.path).eq(sources.map(Path::new)));
    assert!(videos.iter().map(|video| &video.id).eq(["stdin", "camera", "camera"]));
    assert!(!format!("{videos:?}").contains("secret"));
}
