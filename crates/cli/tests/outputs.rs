//! No command loses a file or a result, even if a stream closes or a child process dies.

mod common;

use std::fs;
use std::io::{self, Write};
use std::process::{Child, Stdio};

use common::scene::{BOXES, DETECT, create_scene};
use common::{Workspace, YOLO_MODEL};

const TRUTH: &str = "street,1,0.15,0.1,0.45,0.9,1,0\n";

fn read_bytes(workspace: &Workspace, name: &str) -> Vec<u8> {
    fs::read(workspace.get_path(name)).unwrap()
}

#[test]
fn commands_reject_overwriting_inputs_and_other_file_types() {
    let workspace = create_scene();
    for name in ["set/videos", "frames"] {
        fs::create_dir_all(workspace.get_path(name)).unwrap();
    }
    for name in ["set/videos/street.mp4", "other.mp4"] {
        fs::copy(workspace.get_path("street.mp4"), workspace.get_path(name)).unwrap();
    }
    workspace.run_ffmpeg("-i street.mp4 -frames:v 2 frames/%d.png");
    workspace.run_ffmpeg("-i street.mp4 -frames:v 1 photo.png");
    let rows = workspace.run_ok(&format!("{DETECT} street.mp4"));
    workspace
        .write_file("rows.csv", &rows)
        .write_file("truth.csv", TRUTH)
        .write_file("notes.html", "<p>mine");
    workspace.write_file("excluded.csv", "street,0902\n");
    // Ground truth may keep a detector's scores.
    workspace.write_file("set/val.csv", &rows).write_file("set/labels.txt", "walk\ntalk\nrun\n");

    let (test, eval) = (
        "test --model model --data set",
        "eval --truth truth.csv --detections rows.csv --labels labels.txt",
    );
    let (detect, prune) = (format!("{DETECT} street.mp4"), "prune rows.csv --capacity 1");
    let (people, classify) =
        (format!("people street.mp4 --detector {YOLO_MODEL}"), "classify frames --model model");
    for (command, flag, target, expected_text) in [
        (test, "-o", "set/val.csv", "dataset"),
        (test, "-o", "set/test.csv", "dataset"),
        (test, "-o", "set/ava_val_v2.2.csv", "dataset"),
        (&detect, "-o", "set/test.csv", "ground truth"),
        (&people, "-o", "excluded.csv", "overwritten"),
        (test, "--report", "model/config.json", ".html"),
        (test, "--report", "t.csv", ".html"),
        (test, "--report", "notes.html", "overwritten"),
        (eval, "--report", "street.mp4", ".html"),
        (prune, "-o", "street.mp4", ".csv"),
        (prune, "-o", "truth.csv", "overwritten"),
        (prune, "-o", "kept.jsonl", ".csv"),
        (&detect, "--render", "other.mp4", "overwritten"),
        (&detect, "--render", "-", "standard output"),
        (&detect, "-o", "set/val.csv", "overwritten"),
        (&detect, "-o", "labels.txt", "overwritten"),
        (&detect, "-o", "out.json", ".csv"),
        (&people, "-o", "rows.csv", "overwritten"),
        (classify, "--explain", "frames/1.png", "part of the input"),
        (classify, "--explain", "frames/3.png", "part of the input"),
        (classify, "--explain", "photo.png", "overwritten"),
        ("convert model", "-o", "m.onnx", "directory"),
        ("export-yolo --data set", "-o", "people.zip", "directory"),
        ("train --model sfmvit-tiny --data set", "--out", "set/videos/run", "dataset"),
    ] {
        let before = (fs::read(workspace.get_path(target)).ok(), workspace.list_directory(""));
        workspace.assert_rejects(&format!("{command} {flag} {target}"), expected_text);
        assert!(
            before == (fs::read(workspace.get_path(target)).ok(), workspace.list_directory("")),
            "{command} {target}"
        );
    }

    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../rows.csv", workspace.get_path("set/train.csv")).unwrap();
        workspace.assert_rejects(&format!("{test} -o set/train.csv"), "dataset");
    }

    // A command may overwrite its own earlier output.
    for command in [
        format!("{detect} -o out.jsonl --render out.mp4"),
        format!("{detect} -o set/rows.csv --render out.gif"),
        format!("{people} -o people.csv"),
        format!("{eval} --report out.html"),
    ] {
        workspace.run_ok(&command);
        workspace.run_ok(&command);
    }
}

#[test]
fn detect_keeps_complete_result_when_rerun_fails() {
    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i testsrc2=s=160x120:r=25:d=9 -g 25 -pix_fmt yuv420p -movflags +faststart long.mp4",
    );
    let long_boxes: String = (0..9).map(|time| format!("long,{time},0.1,0.1,0.4,0.9\n")).collect();
    workspace.write_file("boxes.csv", &(BOXES.to_owned() + &long_boxes));
    let detect = format!("{DETECT} long.mp4 -o out.csv --render out.gif");
    workspace.run_ok(&detect);
    let before = ["out.csv", "out.gif"].map(|name| read_bytes(&workspace, name));

    let mut bytes = read_bytes(&workspace, "long.mp4");
    let third = bytes.len() / 3;
    bytes[third..2 * third].fill(0);
    fs::write(workspace.get_path("long.mp4"), bytes).unwrap();
    workspace.assert_rejects(&detect, "frames are missing from");
    workspace.assert_rejects(&format!("{DETECT} street.mp4 missing.mp4 -o out.csv"), "unchanged");
    assert!(before == ["out.csv", "out.gif"].map(|name| read_bytes(&workspace, name)));

    // With no earlier result, the rows of the decodable frames are written.
    workspace.assert_rejects(&detect.replace("out.", "new."), "frames are missing from");
    let rows = workspace.read_file("new.csv");
    assert!(
        rows.contains("long,0001") && !rows.contains("long,0004") && rows.contains("long,0008"),
        "{rows}"
    );
    assert!(workspace.get_path("new.gif").exists());
}

#[cfg(unix)]
#[test]
fn detect_keeps_journals_when_ffmpeg_is_killed() {
    use std::os::unix::fs::PermissionsExt;

    let workspace = create_scene();
    fs::copy(workspace.get_path("street.mp4"), workspace.get_path("second.mp4")).unwrap();
    workspace.write_file("boxes.csv", &(BOXES.to_owned() + &BOXES.replace("street", "second")));
    fs::create_dir(workspace.get_path("bin")).unwrap();
    let script = "#!/bin/sh\ncase \"$*\" in *second*) kill -9 $$;; esac\nPATH=${PATH#*:} exec ffmpeg \"$@\"\n";
    fs::set_permissions(
        workspace.write_file("bin/ffmpeg", script).get_path("bin/ffmpeg"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let path =
        format!("{}:{}", workspace.get_path("bin").display(), std::env::var("PATH").unwrap());

    let detect = format!("{DETECT} street.mp4 second.mp4");
    let killed = workspace
        .create_command(&format!("{detect} -o out.csv"))
        .env("PATH", path)
        .output()
        .unwrap();
    let message = String::from_utf8(killed.stderr).unwrap();
    assert!(
        killed.status.code() == Some(1) && message.contains("ffmpeg was interrupted"),
        "{message}"
    );
    assert!(!workspace.get_path("out.csv").exists());
    let resumed = workspace.run_command(&format!("{detect} -o out.csv"));
    assert!(String::from_utf8(resumed.stderr).unwrap().contains("street.mp4: resuming"));
    assert_eq!(workspace.read_file("out.csv"), workspace.run_ok(&detect));
}

#[test]
fn detect_writes_files_when_streams_are_closed() {
    let workspace = create_scene();
    let create_closed_pipe = || io::pipe().unwrap().1;
    let mut command = workspace.create_command(&format!("{DETECT} street.mp4 --render out.gif"));
    assert!(
        command
            .stdout(create_closed_pipe())
            .stderr(create_closed_pipe())
            .status()
            .unwrap()
            .success()
    );
    assert!(workspace.get_path("out.gif").exists());
    let status = workspace
        .create_command(&format!("{DETECT} missing.mp4"))
        .stderr(create_closed_pipe())
        .status();
    assert_eq!(status.unwrap().code(), Some(1));
}

#[test]
fn eval_and_prune_read_json_lines_from_detect() {
    let workspace = create_scene();
    let detect = format!("{DETECT} street.mp4 --labels labels.txt");
    workspace
        .write_file("rows.csv", &workspace.run_ok(&format!("{detect} -o -")))
        .write_file("truth.csv", TRUTH);
    workspace.write_file("rows.jsonl", &workspace.run_ok(&format!("{detect} --format jsonl")));
    assert!(!workspace.get_path("-").exists());
    let evaluate = |name| {
        workspace.run_json(&format!("eval --truth truth.csv --labels labels.txt --detections {name}"))
            ["map"]
            .clone()
    };
    assert_eq!(evaluate("rows.jsonl"), evaluate("rows.csv"));
    workspace.run_ok("prune rows.jsonl --capacity 1 -o kept.jsonl");
    assert_eq!(workspace.read_file("kept.jsonl").matches("\"score\"").count(), 2);
}

#[test]
fn detect_explains_empty_summary() {
    let output =
        create_scene().run_command(&format!("{DETECT} street.mp4 --summary --threshold 1"));
    assert!(
        output.stdout.is_empty()
            && String::from_utf8(output.stderr)
                .unwrap()
                .contains("no action reached --threshold 1")
    );
}

/// Writes a stream to `child`, waits until `live.csv` exceeds `old_size`, and leaves its standard input open.
fn stream_until_rows_appear(workspace: &Workspace, child: &mut Child, old_size: u64) {
    child.stdin.as_mut().unwrap().write_all(&read_bytes(workspace, "stream.mkv")).unwrap();
    while workspace.get_path("live.csv").metadata().map_or(0, |metadata| metadata.len()) <= old_size
    {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn live_job_appends_to_and_locks_output() {
    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i color=red:s=64x48:r=25:d=20 -pix_fmt yuv420p stream.mkv");
    let earlier = "stdin,0000,0.1,0.1,0.2,0.2,,0.5\n";
    workspace.write_file("live.csv", &format!("{earlier}stdin,0001,0."));
    let people = format!("people --detector {YOLO_MODEL} -o live.csv");
    let mut child =
        workspace.create_command(&format!("{people} -")).stdin(Stdio::piped()).spawn().unwrap();
    stream_until_rows_appear(&workspace, &mut child, 2 * earlier.len() as u64);
    workspace.assert_rejects(&format!("{people} -"), "another process");
    workspace.assert_rejects(&format!("{people} street.mp4"), "another process");
    assert!(child.wait().unwrap().success());
    assert!(
        workspace.read_file("live.csv").starts_with(&format!("{earlier}stdin@"))
            && !workspace.get_path("live.csv.partial").exists()
    );
}

#[cfg(unix)]
#[test]
fn live_job_ignores_sighup_under_nohup() {
    use std::process::Command;

    let workspace = create_scene();
    workspace.run_ffmpeg("-f lavfi -i color=red:s=64x48:r=25:d=20 -pix_fmt yuv420p stream.mkv");
    let mut command = Command::new("nohup");
    command.args([
        env!("CARGO_BIN_EXE_sfmvit"),
        "people",
        "-",
        "--detector",
        YOLO_MODEL,
        "-o",
        "live.csv",
    ]);
    let mut child = command
        .current_dir(workspace.get_path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    stream_until_rows_appear(&workspace, &mut child, 0);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -HUP {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(child.try_wait().unwrap().is_none());
    assert!(child.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn stream_password_is_hidden_from_process_list_and_messages() {
    let (workspace, server) = (create_scene(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://user:hunter2@{}/stream", server.local_addr().unwrap());
    let mut command = workspace.create_command(&format!("people {url} --detector {YOLO_MODEL}"));
    let child = command.env_remove("http_proxy").stderr(Stdio::piped()).spawn().unwrap();
    let connection = server.accept().unwrap();
    let arguments = fs::read_to_string(format!("/proc/{}/cmdline", child.id())).unwrap();
    drop((connection, server));
    let messages =
        [child.wait_with_output().unwrap(), workspace.run_command(&format!("models {url}"))];
    let messages = messages.map(|output| String::from_utf8(output.stderr).unwrap());
    assert!(
        arguments.contains("people") && messages.iter().all(|message| message.contains("error"))
    );
    assert!(!(arguments + &messages.concat()).contains("hunter2"));
}
