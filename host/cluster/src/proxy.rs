//! Chooses the proxy for the API server as kubectl does.
//!
//! kube's own choice differs. It applies `NO_PROXY` to a `proxy-url` too, refuses a list with an empty entry, does not
//! match subdomains, and sends loopback addresses to the proxy.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// The kubeconfig's `proxy-url` always holds. Without one, `variable` is asked for the environment's settings.
pub(crate) fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, String> {
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty());
    let (source, url) = match proxy_url.filter(|url| !url.is_empty()) {
        Some(url) => ("proxy-url", url.to_owned()),
        None => {
            let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
            match either_case(name) {
                Some(url) if !is_exempt(server, &either_case("NO_PROXY").unwrap_or_default()) => (name, url),
                _ => return Ok(None),
            }
        }
    };
    match Matcher::builder().all(url).build().intercept(server) {
        Some(proxy) if matches!(proxy.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h")) => {
            Ok(Some(proxy))
        }
        // The URL is not quoted, since it may hold a password.
        _ => Err(format!("{source} is not an http, https or socks5 URL")),
    }
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        return true;
    }
    let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    no_proxy.split(',').map(str::trim).any(|entry| {
        // The matcher knows names, addresses and ranges, but neither ports nor a leading `*`.
        let pattern = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']);
        entry == "*" || Matcher::builder().all("any-proxy").no(pattern).build().intercept(server).is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        Ok(choose(&server.parse().unwrap(), proxy_url, variable)?.map(|proxy| proxy.uri().to_string()))
    }

    #[test]
    fn no_proxy_exempts_names_subdomains_addresses_ranges_and_ports() {
        let cases = [
            ("https://api.corp.test", "", false),
            ("https://api.corp.test", ",other.test, corp.test,", true),
            ("https://api.corp.test", ".corp.test", true),
            ("https://api.corp.test", "*.CORP.test", true),
            ("https://api.corp.test", "orp.test", false),
            ("https://api.corp.test", "corp.test:443", true),
            ("https://api.corp.test:6443", "corp.test:443", false),
            ("https://192.0.2.7:6443", "192.0.2.0/24", true),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://192.0.2.7:6443", "192.0.2.8", false),
            ("https://192.0.2.7:6443", "a.test,*", true),
            ("https://[2001:db8::1]:6443", "2001:db8::/32", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost:6443", "", true),
        ];
        for (server, no_proxy, exempt) in cases {
            let proxy = chosen(server, None, &[("HTTPS_PROXY", "proxy.test:3128"), ("no_proxy", no_proxy)]).unwrap();
            assert_eq!(proxy.is_none(), exempt, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn proxy_url_comes_before_the_environment_and_each_scheme_has_its_own_variable() {
        let variables = [("https_proxy", "secure.test:1"), ("HTTP_PROXY", "plain.test:2"), ("NO_PROXY", "near.test")];
        let proxy = |server, proxy_url| chosen(server, proxy_url, &variables).unwrap().unwrap();
        assert_eq!(proxy("https://near.test", Some("socks5://own.test:3")), "socks5://own.test:3/");
        assert_eq!(proxy("https://far.test", None), "http://secure.test:1/");
        assert_eq!(proxy("http://far.test", None), "http://plain.test:2/");
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_refused_and_not_quoted() {
        let error = chosen("https://far.test", None, &[("HTTPS_PROXY", "ftp://me:hunter2@proxy.test")]).unwrap_err();
        assert_eq!(error, "HTTPS_PROXY is not an http, https or socks5 URL");
    }
}
