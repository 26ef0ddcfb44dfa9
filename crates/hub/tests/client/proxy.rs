use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::thread;

use super::*;

/// A SOCKS5 proxy that records each requested host, and always connects to one mock server.
struct SocksProxy {
    address: String,
    hosts: Arc<Mutex<Vec<String>>>,
}

impl SocksProxy {
    fn start(server: &MockServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let hosts = Arc::new(Mutex::new(Vec::new()));
        let (log, server_address) = (hosts.clone(), server.url.replace("http://", ""));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let host = accept_handshake(&client);
                log.lock().unwrap().push(host);
                let server = TcpStream::connect(&server_address).unwrap();
                let (mut reader, mut writer) = (client.try_clone()?, server.try_clone()?);
                thread::spawn(move || io::copy(&mut reader, &mut writer));
                thread::spawn(move || io::copy(&mut &server, &mut &client));
            }
            io::Result::Ok(())
        });
        Self { address, hosts }
    }

    fn get_hosts(&self) -> Vec<String> {
        self.hosts.lock().unwrap().clone()
    }
}

fn read_bytes<const N: usize>(mut stream: &TcpStream) -> [u8; N] {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn read_length_prefixed(stream: &TcpStream) -> Vec<u8> {
    let [length] = read_bytes(stream);
    (0..length).flat_map(|_| read_bytes::<1>(stream)).collect()
}

/// Performs the server's side of RFC 1928, and returns the requested host.
fn accept_handshake(mut stream: &TcpStream) -> String {
    assert_eq!(read_bytes(stream), [5]);
    let _methods = read_length_prefixed(stream);
    stream.write_all(&[5, 0]).unwrap();
    let host = match read_bytes(stream) {
        [5, 1, 0, 1] => IpAddr::from(read_bytes::<4>(stream)).to_string(),
        [5, 1, 0, 3] => String::from_utf8(read_length_prefixed(stream)).unwrap(),
        [5, 1, 0, 4] => IpAddr::from(read_bytes::<16>(stream)).to_string(),
        other => panic!("unexpected SOCKS request {other:?}"),
    };
    let _port = read_bytes::<2>(stream);
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    host
}

#[test]
fn fetch_uses_socks_proxy() {
    for variable in ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "http_proxy"] {
        for (scheme, is_resolved_locally) in [("socks5", true), ("socks5h", false)] {
            let server = MockServer::start(|_, _| Response::ok(CONTENT));
            let proxy = SocksProxy::start(&server);
            let endpoint = server.url.replace("127.0.0.1", "localhost");
            let proxy_url = format!("{scheme}://{}", proxy.address);
            let fixture = Fixture::new(&endpoint, &[(variable, &proxy_url)]);
            assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
            let [host] = proxy.get_hosts().try_into().unwrap();
            assert_eq!(host.parse::<IpAddr>().is_ok(), is_resolved_locally, "{host}");
        }
    }
}

#[test]
fn fetch_applies_no_proxy_to_each_redirect() {
    let storage = MockServer::start(|_, _| Response::ok(CONTENT));
    let proxy = SocksProxy::start(&storage);
    let hub =
        MockServer::start(move |_, _| redirect_to(&storage.url.replace("127.0.0.1", "localhost")));
    let proxy_url = format!("socks5h://{}", proxy.address);
    let fixture = Fixture::new(&hub.url, &[("ALL_PROXY", &proxy_url), ("NO_PROXY", "127.0.0.1")]);
    assert_eq!(fixture.fetch_pinned().unwrap(), CONTENT);
    assert_eq!((hub.get_request_count(), proxy.get_hosts()), (1, vec!["localhost".to_owned()]));
}

#[test]
fn fetch_tunnels_https_through_http_proxy_without_token() {
    for (status, expected_count) in [(407, 1), (503, 5)] {
        let hub = MockServer::start(|_, _| Response::ok(CONTENT));
        let proxy = MockServer::start(move |_, _| Response::from_status(status, ""));
        let variables = [("HTTPS_PROXY", proxy.url.as_str()), ("HF_TOKEN", "hf_secret")];
        let fixture = Fixture::new(&hub.url.replace("http", "https"), &variables);
        let message = unwrap_cause(fixture.fetch_pinned()).to_string();
        assert!(message.contains("proxy") && message.contains(&status.to_string()), "{message}");
        assert_eq!(proxy.get_headers("authorization"), vec![""; expected_count]);
    }
}

#[test]
fn fetch_rejects_invalid_proxy_url() {
    let server = MockServer::start(|_, _| Response::ok(CONTENT));
    let fixture = Fixture::new(&server.url, &[("ALL_PROXY", "socks6://user:secret@localhost")]);
    let error = fixture.fetch_pinned().unwrap_err();
    assert!(error.to_string().contains("ALL_PROXY is not a valid proxy URL"), "{error}");
    assert!(!format!("{error:?} {:?}", fixture.client).contains("secret"));
    assert_eq!(server.get_request_count(), 0);
}
