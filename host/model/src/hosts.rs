//! The hosts that a plugin may reach.

use url::{Host, Url};

const HTTPS_PORT: u16 = 443;

/// A registration's `allowedHosts`. The empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowedHosts(Vec<Entry>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    /// `None` allows both HTTP and HTTPS.
    scheme: Option<String>,
    host: Host,
    /// Whether this stands for the names under `host`, rather than for `host` itself.
    wildcard: bool,
    port: u16,
}

impl AllowedHosts {
    /// Each entry is `host`, `host:port` or `scheme://host[:port]`, where the host may be `*.suffix`.
    /// A bare host means HTTPS on 443; any other port without a scheme allows both HTTP and HTTPS.
    pub fn parse(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let entry = |text: &str| Entry::parse(text).map_err(|cause| format!("{text:?} {cause}"));
        entries.into_iter().map(|text| entry(text.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the parsed URL. The caller must request that one, because another parser may read the text differently.
    /// An error names only the origin, since the rest of a URL may hold a token.
    pub fn check(&self, url: &str) -> Result<Url, String> {
        let mut url = Url::parse(url).map_err(|error| format!("the URL is invalid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(format!("only http and https are allowed, not {}", url.scheme()));
        }
        if has_user_info(&url) {
            return Err("a URL may not hold a user name or password; send an Authorization header".into());
        }
        if !self.0.iter().any(|entry| entry.allows(&url)) {
            return Err(format!("{} is not in the registration's allowedHosts", url.origin().ascii_serialization()));
        }
        url.set_fragment(None);
        Ok(url)
    }
}

fn has_user_info(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

impl Entry {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const FORMS: &str = "is not host, host:port, *.suffix or one of these after http:// or https://";
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme), rest),
            None => (None, text),
        };
        let wildcard = rest.starts_with("*.");
        let rest = rest.strip_prefix("*.").unwrap_or(rest);
        let url = Url::parse(&format!("{}://{rest}", scheme.unwrap_or("https"))).map_err(|_| FORMS)?;
        let (Some(host), Some(port), "http" | "https") = (url.host(), url.port_or_known_default(), url.scheme()) else {
            return Err(FORMS);
        };
        if has_user_info(&url) || url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err("holds more than a host; a whole host is allowed or none of it, so leave out the rest");
        }
        let legal = match host {
            Host::Domain(name) => name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c)),
            _ => !wildcard,
        };
        if !legal {
            return Err(FORMS);
        }
        let scheme = if scheme.is_some() || port == HTTPS_PORT { Some(url.scheme().to_owned()) } else { None };
        Ok(Self { scheme, host: host.to_owned(), wildcard, port })
    }

    fn allows(&self, url: &Url) -> bool {
        let host_matches = match (url.host(), &self.host) {
            (Some(Host::Domain(name)), Host::Domain(suffix)) if self.wildcard => {
                name.strip_suffix(suffix.as_str()).is_some_and(|front| front.len() > 1 && front.ends_with('.'))
            }
            (host, allowed) => host.is_some_and(|host| host.to_owned() == *allowed),
        };
        host_matches
            && url.port_or_known_default() == Some(self.port)
            && self.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts() -> AllowedHosts {
        AllowedHosts::parse(["API.example.com", "*.example.org", "127.0.0.1:8080", "http://plain.test/", "[::1]:81"])
            .unwrap()
    }

    #[test]
    fn a_listed_host_is_allowed_under_its_normal_spelling() {
        let cases = [
            ("HTTPS://Api.Example.com:443/a?b#c", "https://api.example.com/a?b"),
            ("https://a.b.example.org", "https://a.b.example.org/"),
            ("http://127.0.0.1:8080/", "http://127.0.0.1:8080/"),
            ("https://0x7f.1:8080/", "https://127.0.0.1:8080/"),
            ("http://plain.test:80", "http://plain.test/"),
            ("http://[0::1]:81", "http://[::1]:81/"),
            (r"https://api.example.com\@other.test/", "https://api.example.com/@other.test/"),
        ];
        for (url, normal) in cases {
            assert_eq!(hosts().check(url).unwrap().as_str(), normal);
        }
    }

    #[test]
    fn no_spelling_gets_round_the_list() {
        for url in [
            "http://api.example.com",
            "http://api.example.com:443",
            "https://api.example.com:8443",
            "https://api.example.com@other.test",
            "https://user:word@api.example.com",
            "https://api.example.com.other.test",
            "https://other.test#@api.example.com",
            "https://example.org",
            "https://.example.org",
            "https://notexample.org",
            "https://plain.test",
            "http://127.0.0.1:8081",
            "http://localhost:8080",
            "ws://127.0.0.1:8080",
            "api.example.com",
        ] {
            assert!(hosts().check(url).is_err(), "{url}");
        }
        assert!(AllowedHosts::default().check("https://api.example.com").is_err());
    }

    #[test]
    fn a_refusal_does_not_repeat_a_token() {
        let error = hosts().check("https://other.test/?token=hunter2").unwrap_err();
        assert_eq!(error, "https://other.test is not in the registration's allowedHosts");
    }

    #[test]
    fn an_entry_that_is_not_a_host_is_refused() {
        for entry in ["*", "a.*.test", "*.10.0.0.1", "ftp://a.test", "a.test/v1", "me@a.test", "a.test:x", "10.0.0.0/8"]
        {
            assert!(AllowedHosts::parse([entry]).is_err(), "{entry}");
        }
    }
}
