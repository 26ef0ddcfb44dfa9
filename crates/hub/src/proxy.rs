//! Proxy selection. `ureq`'s own prefers `ALL_PROXY` to `HTTPS_PROXY`, connects directly if a proxy
//! URL is invalid, and does not match subdomains in `NO_PROXY`.

use std::fmt;

use crate::Environment;

/// Proxy settings. The default is no proxy. `Debug` output omits URLs, which may hold passwords.
#[derive(Clone, Debug, Default)]
pub struct Proxies {
    http: Option<ProxyVariable>,
    https: Option<ProxyVariable>,
    no_proxy: String,
}

#[derive(Clone)]
pub(crate) struct ProxyVariable {
    pub name: String,
    pub url: String,
}

impl Proxies {
    /// Reads `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, lowercase names first.
    /// A request uses its scheme's variable, else `ALL_PROXY`, else the other scheme's.
    pub fn from_environment(environment: &Environment) -> Self {
        let read_variable = |name: &str| {
            let mut names = [name.to_lowercase(), name.to_owned()].into_iter();
            names.find_map(|name| environment.get_text(&name).map(|value| (name, value)))
        };
        let read_proxy = |names: [&str; 3]| {
            let (name, url) = names.into_iter().find_map(read_variable)?;
            Some(ProxyVariable { name, url: url.trim().into() })
        };
        Self {
            http: read_proxy(["HTTP_PROXY", "ALL_PROXY", "HTTPS_PROXY"]),
            https: read_proxy(["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"]),
            no_proxy: read_variable("NO_PROXY").unwrap_or_default().1.to_lowercase(),
        }
    }

    /// Returns the proxy for a request, or `None` for a direct connection. `host` must be lowercase.
    pub(crate) fn select(&self, is_https: bool, host: &str, port: u16) -> Option<&ProxyVariable> {
        let is_excluded =
            self.no_proxy.split([',', ' ']).any(|entry| matches_host(entry, host, port));
        if is_https { &self.https } else { &self.http }.as_ref().filter(|_| !is_excluded)
    }
}

/// Whether a `NO_PROXY` entry is `*`, or names `host` or a parent domain, with an optional port.
fn matches_host(entry: &str, host: &str, port: u16) -> bool {
    let [domain, host] = [entry.strip_suffix(&format!(":{port}")).unwrap_or(entry), host]
        .map(|name| name.trim_start_matches("*.").trim_matches(['.', '[', ']']));
    match domain.strip_suffix('*') {
        Some(prefix) => host.starts_with(prefix),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

impl fmt::Debug for ProxyVariable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_variable(variables: &[(&str, &str)], is_https: bool, host: &str) -> Option<String> {
        let proxies = Proxies::from_environment(&variables.iter().copied().collect());
        proxies.select(is_https, host, 443).map(|proxy| proxy.name.clone())
    }

    #[test]
    fn select_prefers_scheme_variable_to_all_proxy() {
        let variables = [("ALL_PROXY", "a"), ("HTTPS_PROXY", "b"), ("https_proxy", "c")];
        assert_eq!(select_variable(&variables, true, "host").unwrap(), "https_proxy");
        assert_eq!(select_variable(&variables[..2], true, "host").unwrap(), "HTTPS_PROXY");
        assert_eq!(select_variable(&variables, false, "host").unwrap(), "ALL_PROXY");
        assert_eq!(select_variable(&[("HTTPS_PROXY", "")], true, "host"), None);
    }

    #[test]
    fn select_matches_no_proxy_hosts_subdomains_and_ports() {
        for (no_proxy, host, is_direct) in [
            ("*", "hub.example", true),
            ("other, HUB.example", "hub.example", true),
            ("hub.example", "cdn.hub.example", true),
            (".hub.example", "hub.example", true),
            ("*.hub.example", "cdn.hub.example", true),
            ("hub.example:443", "hub.example", true),
            ("::1", "[::1]", true),
            ("192.0.2.*", "192.0.2.7", true),
            ("hub.example:80", "hub.example", false),
            ("hub.example", "github.example", false),
            ("other,,", "hub.example", false),
        ] {
            let variables = [("ALL_PROXY", "proxy"), ("NO_PROXY", no_proxy)];
            assert_eq!(select_variable(&variables, true, host).is_none(), is_direct, "{no_proxy}");
        }
    }
}
