//! HTTP requests: redirects, authorization, proxies and error statuses.

mod download;
mod partial;
mod retry;

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ureq::http::{HeaderValue, Method, Request, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use self::retry::Backoff;
use crate::file::Metadata;
use crate::{Cause, Client, Token};

type Response = ureq::http::Response<ureq::Body>;

const MAX_REDIRECTS: usize = 10;
const MIN_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const COMMIT_HEADER: &str = "x-repo-commit";
/// Characters that are invalid in a URL, but that servers leave unescaped in `Location`.
const UNESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'|').add(b'{').add(b'}').add(b'^');

pub(crate) struct Session<'a> {
    client: &'a Client,
    agent: Agent,
    hub_origin: Option<Origin>,
}

#[derive(PartialEq)]
struct Origin {
    is_https: bool,
    host: String,
    port: u16,
}

impl Origin {
    fn from_uri(uri: &Uri) -> Option<Self> {
        let is_https = uri.scheme_str()?.eq_ignore_ascii_case("https");
        let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
        Some(Self { is_https, host: uri.host()?.to_lowercase(), port })
    }
}

impl<'a> Session<'a> {
    pub fn new(client: &'a Client) -> Result<Self, Cause> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let connect_timeout = Some((client.timeout / 10).max(MIN_CONNECT_TIMEOUT));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_resolve(connect_timeout)
            .timeout_connect(connect_timeout)
            .timeout_per_read(Some(client.timeout))
            .http_status_as_error(false)
            // `ureq` either drops the token on every redirect or keeps it for other ports.
            .max_redirects(0);
        let hub_origin = client.endpoint.parse().ok().and_then(|uri| Origin::from_uri(&uri));
        Ok(Self { client, agent: config.build().into(), hub_origin })
    }

    pub fn get_metadata(&self, url: &str) -> Result<Metadata, Cause> {
        let mut backoff = Backoff::new(self.client.retry_delay);
        let response = loop {
            match self.send(Method::HEAD, url, &[]) {
                Ok(response) => break response,
                Err(cause) => backoff.wait_before_retry(cause)?,
            }
        };
        let get_hex = |name: &str, length: usize| {
            let text = get_header(&response, name)?.trim_start_matches("W/").trim_matches('"');
            let is_hex = text.len() == length && text.bytes().all(|c| c.is_ascii_hexdigit());
            is_hex.then(|| text.to_lowercase())
        };
        let commit = get_hex(COMMIT_HEADER, 40)
            .ok_or_else(|| Cause::Protocol("the response has no valid X-Repo-Commit".into()))?;
        let sha256 = get_hex("x-linked-etag", 64).or(get_hex("etag", 64)).unwrap_or_default();
        Ok(Metadata { commit, sha256 })
    }

    /// Follows redirects, and returns an error status as an error.
    fn send(&self, method: Method, url: &str, headers: &[(&str, &str)]) -> Result<Response, Cause> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let (uri, origin) = parse_url(&url)?;
            let is_hub = self.hub_origin.as_ref() == Some(&origin);
            // Credentials in the URL use the same header as the token.
            let has_credentials =
                uri.authority().is_some_and(|authority| authority.as_str().contains('@'));
            let token = self.client.token.as_ref().filter(|_| is_hub && !has_credentials);

            let mut response = self.send_once(&method, &uri, &origin, headers, token)?;
            if token.is_some() && response.status() == 401 {
                // An expired token must not block public files.
                response = self.send_once(&method, &uri, &origin, headers, None)?;
            }
            let location = response.headers().get("location");
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return check_status(response, is_hub, token.is_some());
            };
            url = resolve_location(&url, location.as_bytes())
                .ok_or_else(|| Cause::Protocol("a redirect has an invalid Location".into()))?;
            // The metadata is on the hub's redirect. The storage server's ETag is not a checksum.
            let has_metadata = response.headers().contains_key(COMMIT_HEADER);
            if method == Method::HEAD && has_metadata && parse_url(&url)?.1 != origin {
                return Ok(response);
            }
        }
        Err(ureq::Error::TooManyRedirects.into())
    }

    fn send_once(
        &self,
        method: &Method,
        uri: &Uri,
        origin: &Origin,
        headers: &[(&str, &str)],
        token: Option<&Token>,
    ) -> Result<Response, Cause> {
        // Byte ranges and checksums refer to the uncompressed file.
        let mut request =
            Request::builder().method(method).uri(uri).header("accept-encoding", "identity");
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        if let Some(Token(token)) = token {
            let mut value =
                HeaderValue::try_from(format!("Bearer {token}")).or(Err(Cause::InvalidToken))?;
            value.set_sensitive(true);
            request = request.header("authorization", value);
        }
        let proxy =
            self.client.proxies.select(origin.is_https, &origin.host, origin.port).map(|proxy| {
                Proxy::new(&proxy.url).or(Err(Cause::InvalidProxy { variable: proxy.name.clone() }))
            });
        let request = self.agent.configure_request(request.body(()).map_err(ureq::Error::from)?);
        Ok(self.agent.run(request.proxy(proxy.transpose()?).build())?)
    }
}

fn parse_url(url: &str) -> Result<(Uri, Origin), Cause> {
    let parsed =
        url.parse().ok().and_then(|uri| Origin::from_uri(&uri).map(|origin| (uri, origin)));
    parsed.ok_or_else(|| Cause::Protocol("invalid URL; expected http(s)://host/path".into()))
}

fn resolve_location(base_url: &str, location: &[u8]) -> Option<String> {
    let [base_url, location] =
        [base_url.as_bytes(), location].map(|url| percent_encode(url, UNESCAPED).to_string());
    let base_url = UriAbsoluteStr::new(base_url.split('#').next()?).ok()?;
    Some(UriReferenceStr::new(&location).ok()?.resolve_against(base_url).to_string())
}

fn get_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn check_status(response: Response, is_hub: bool, has_token: bool) -> Result<Response, Cause> {
    let status = response.status().as_u16();
    Err(match (status, get_header(&response, "x-error-code")) {
        (200..300, _) => return Ok(response),
        (_, Some("GatedRepo")) if is_hub => Cause::Gated { status, has_token },
        (401 | 403, _) | (_, Some("RepoNotFound")) if is_hub => {
            Cause::Unauthorized { status, has_token }
        }
        _ => {
            let retry_after = get_header(&response, "retry-after")
                .and_then(|value| retry::parse_retry_after(value, SystemTime::now()));
            Cause::Status { status, retry_after }
        }
    })
}

impl From<ureq::Error> for Cause {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::{ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Timeout};
        let message = error.to_string();
        match error {
            Timeout(_) => Self::Timeout(message),
            Io(error) => match error.kind() {
                ErrorKind::TimedOut => Self::Timeout(message),
                // A rejected certificate or proxy password.
                ErrorKind::InvalidData | ErrorKind::PermissionDenied => Self::Protocol(message),
                _ => Self::Connection(message),
            },
            // `ureq` reports the proxy's status only as text.
            ConnectProxyFailed(reason) if !reason.contains("responded 4") => {
                Self::Connection(message)
            }
            HostNotFound | ConnectionFailed => Self::Connection(message),
            _ => Self::Protocol(message),
        }
    }
}
