//! Streams from local servers that check credentials.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use sfmvit_video::{Error, Live, Video};
use tempfile::tempdir;

use crate::common::{generate_file, read_frames, serve_once};

const CREDENTIALS: &str = "admin:top'secret";
const AUTHORIZATION: &str = "Authorization: Basic YWRtaW46dG9wJ3NlY3JldA==";
const CHALLENGE: &str = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\"";

/// Reads the lines of an HTTP or RTSP request. Returns none if the connection is closed.
fn read_request(reader: &mut BufReader<&TcpStream>) -> Vec<String> {
    reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn assert_no_secret_in_process_list() {
    #[cfg(target_os = "linux")]
    {
        let children = crate::common::list_children();
        assert!(children.iter().any(|child| child.arguments.contains("framecrc")));
        assert!(children.iter().all(|child| !child.arguments.contains("secret")));
    }
}

/// Serves `body` to a client with valid credentials and key, and returns the host and port.
fn start_http_server(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, _) = listener.accept()?;
            let request = read_request(&mut BufReader::new(&client));
            assert_no_secret_in_process_list();
            let (status, body) = if !request.iter().any(|line| line == AUTHORIZATION) {
                (CHALLENGE, &[][..])
            } else if !request[0].starts_with("GET /video?key=secret ") {
                ("403 Forbidden", &[][..])
            } else {
                ("200 OK", &body[..])
            };
            let length = body.len();
            let response_header = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
            );
            // A rejected client may disconnect before the end of the response.
            let _ = client.write_all(&[response_header.as_bytes(), body].concat());
        }
    });
    host
}

#[test]
fn live_sends_http_credentials_only_to_server() {
    let directory = tempdir().unwrap();
    let variable_rate =
        "-f lavfi -i testsrc2=s=64x48:d=4 -vf select=not(between(n\\,20\\,69)) -c:v libx264";
    for name in ["a.mkv", "a.ts", "a.flv"] {
        let path = generate_file(&directory, name, variable_rate);
        let host = start_http_server(fs::read(&path).unwrap());
        let source = format!("http://{CREDENTIALS}@{host}/video?key=secret");
        let video = Video::live(&source).unwrap();
        assert_eq!((video.id(), video.name()), (&*host, format!("http://{host}")));
        assert!(!format!("{video:?} {:?}", Video::open(&source)).contains("secret"));
        let actual: Vec<_> = video.frames().unwrap().map(Result::unwrap).collect();
        assert_eq!(actual, read_frames(&path).unwrap(), "{name}");
    }
    let host = start_http_server(Vec::new());
    for (source, expected) in [
        (format!("http://admin:wrong-secret@{host}/video?key=secret"), "401"),
        (format!("http://{CREDENTIALS}@{host}/video?key=wrong secret"), "403"),
        (format!("http://{CREDENTIALS}@{host}/video\nsecret"), "line break"),
    ] {
        let error = Video::live(source).unwrap_err();
        let message = format!("{error} {error:?}");
        assert!(message.contains(expected) && !message.contains("secret"), "{message}");
    }
}

/// Sends each H.264 NAL unit as one interleaved RTP packet, with timestamps at 10 fps.
fn send_rtp(mut client: &TcpStream, bitstream: &[u8]) -> io::Result<()> {
    let starts = (3..bitstream.len()).filter(|&end| bitstream[end - 3..end] == [0, 0, 1]);
    let starts: Vec<_> = starts.chain([bitstream.len() + 3]).collect();
    let mut timestamp = 9000u32;
    for (sequence, &[start, next]) in (1u16..).zip(starts.array_windows()) {
        let unit = &bitstream[start..next - 3];
        let is_slice = matches!(unit[0] & 0x1f, 1 | 5);
        let packet: [&[u8]; 7] = [
            b"$\0",
            &(unit.len() as u16 + 12).to_be_bytes(),
            &[0x80, 96 | u8::from(is_slice) << 7],
            &sequence.to_be_bytes(),
            &timestamp.to_be_bytes(),
            &[0, 0, 0, 1],
            unit,
        ];
        client.write_all(&packet.concat())?;
        timestamp += 9000 * u32::from(is_slice);
    }
    Ok(())
}

/// Streams `bitstream` over TCP to an authorised client and then stalls. Sends to `transports`
/// whether each requested transport is TCP.
fn run_rtsp_server(
    client: TcpStream,
    bitstream: &[u8],
    transports: &mpsc::Sender<bool>,
) -> io::Result<()> {
    const SDP: &str = "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\n\
        a=rtpmap:96 H264/90000\r\na=control:track1\r\n";
    let mut reader = BufReader::new(&client);
    loop {
        let request = read_request(&mut reader);
        let Some(sequence) = request.iter().find(|line| line.starts_with("CSeq")) else {
            return Ok(());
        };
        let method = request[0].split(' ').next().unwrap();
        let is_tcp = request.iter().any(|line| line.contains("RTP/AVP/TCP"));
        if method == "SETUP" {
            transports.send(is_tcp).unwrap();
        }
        let (status, body) = match method {
            _ if !request.iter().any(|line| line == AUTHORIZATION) => (CHALLENGE, ""),
            "DESCRIBE" => ("200 OK\r\nContent-Type: application/sdp", SDP),
            "SETUP" if is_tcp => ("200 OK\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1", ""),
            "SETUP" => ("461 Unsupported Transport", ""),
            _ => ("200 OK", ""),
        };
        write!(&client, "RTSP/1.0 {status}\r\n{sequence}\r\nSession: 1\r\n")?;
        write!(&client, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        if method == "PLAY" {
            send_rtp(&client, bitstream)?;
        }
    }
}

#[test]
fn live_preserves_rtsp_transport_timestamps_and_timeout() {
    let arguments = "-f lavfi -i testsrc2=s=64x48:r=10:d=20 -bf 0";
    let bitstream = fs::read(generate_file(&tempdir().unwrap(), "a.h264", arguments)).unwrap();
    let (sender, transports) = mpsc::channel();
    let open = |credentials: &str| {
        let (bitstream, sender) = (bitstream.clone(), sender.clone());
        let host = serve_once(move |client| run_rtsp_server(client, &bitstream, &sender));
        let live = Live { timeout: Duration::from_secs(5), ..Live::default() };
        Video::live_with(format!("rtsp://{credentials}@{host}/main"), live)
    };
    let video = open(CREDENTIALS).unwrap();
    assert_no_secret_in_process_list();
    let mut actual: Vec<_> = video.frames().unwrap().collect();
    assert!(matches!(actual.pop(), Some(Err(Error::Stalled { .. }))));
    assert!(actual.len() > 150);
    assert_eq!(actual[100].as_ref().unwrap().time, 10.0);
    // ffmpeg 4 supports no options in a concat script, so it requests UDP first.
    let version = Command::new("ffmpeg").arg("-version").output().unwrap().stdout;
    assert_eq!(transports.recv().unwrap(), !version.starts_with(b"ffmpeg version 4."));

    let error = open("admin:wrong-secret").unwrap_err();
    let message = format!("{error} {error:?}");
    assert!(message.contains("401") && !message.contains("secret"), "{message}");
}
