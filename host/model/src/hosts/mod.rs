//! The hosts that a plugin may reach.

mod entry;
pub mod own;

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use self::{
    entry::{Entry, Hosts},
    own::Target,
};

/// A registration's `allowedHosts`. The empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowedHosts(Vec<Entry>);

/// Where a request may go.
#[derive(Debug)]
pub struct Destination {
    /// The caller must request this URL, because another parser may read the text differently.
    pub url: Url,
    /// `None` if the host is allowed by name. Otherwise the request may go only to an address that this allows.
    pub lookup: Option<Lookup>,
}

/// The ways in which a host that is not listed by name may still be allowed.
#[derive(Debug, Default)]
pub struct Lookup {
    /// It is allowed if this turns out to be the parent's own.
    pub own: Option<Target>,
    ranges: Vec<IpNet>,
}

impl Destination {
    /// Names only the origin, since the rest of a URL may hold a token.
    pub fn refusal(url: &Url) -> String {
        format!("{} is not in the registration's allowedHosts", url.origin().ascii_serialization())
    }
}

impl Lookup {
    pub fn has_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// An IPv4 address that is written as IPv6 is judged as the IPv4 address that it reaches.
    pub fn is_in_range(&self, address: IpAddr) -> bool {
        self.ranges.iter().any(|range| range.contains(&address.to_canonical()))
    }
}

impl AllowedHosts {
    /// Each entry is `[scheme://]hosts[:port]`, where the hosts are a name, `*.suffix`, an address range,
    /// `parent/services` or `parent/pods`. With neither scheme nor port it means HTTPS on 443; any other port without a
    /// scheme allows both HTTP and HTTPS.
    pub fn parse(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let entry = |text: &str| Entry::parse(text).map_err(|cause| format!("{text:?} {cause}"));
        entries.into_iter().map(|text| entry(text.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, url: &str) -> Result<Destination, String> {
        let mut url = Url::parse(url).map_err(|error| format!("the URL is invalid: {error}"))?;
        url.set_fragment(None);
        let ("http" | "https", Some(host)) = (url.scheme(), url.host()) else {
            return Err(format!("only http and https are allowed, not {}", url.scheme()));
        };
        if has_user_info(&url) {
            return Err("a URL may not hold a user name or password; send an Authorization header".into());
        }
        let fitting = || self.0.iter().filter(|entry| entry.allows_scheme_and_port(&url)).map(|entry| &entry.hosts);
        if fitting().any(|hosts| hosts.names(&host)) {
            return Ok(Destination { url, lookup: None });
        }

        let target = Target::of(&host);
        let mut lookup = Lookup::default();
        for hosts in fitting() {
            match (hosts, &target) {
                (Hosts::Range(range), _) => lookup.ranges.push(*range),
                (Hosts::OwnServices, Some(Target::Service(_)))
                | (Hosts::OwnPods, Some(Target::Member { .. } | Target::Address(_))) => lookup.own.clone_from(&target),
                _ => {}
            }
        }
        if lookup.own.is_none() && !lookup.has_ranges() {
            return Err(Destination::refusal(&url));
        }
        Ok(Destination { url, lookup: Some(lookup) })
    }
}

fn has_user_info(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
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
            assert_eq!(hosts().check(url).unwrap().url.as_str(), normal);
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
    fn a_range_allows_only_its_addresses_on_its_port() {
        let hosts = AllowedHosts::parse(["10.0.0.0/8", "192.0.2.0/24:8200", "http://[fd00::]/8:*", "::/0:81"]).unwrap();
        for (url, address, allowed) in [
            ("https://a.test", "10.255.0.1", true),
            ("https://a.test", "::ffff:10.0.0.1", true),
            ("https://a.test", "11.0.0.1", false),
            ("https://a.test", "192.0.2.1", false),
            ("http://a.test:443", "10.0.0.1", false),
            ("http://a.test:8200", "192.0.2.1", true),
            ("http://a.test:7", "fd00::1", true),
            ("https://a.test:7", "fd00::1", false),
            ("http://a.test:81", "::ffff:127.0.0.1", false),
        ] {
            let lookup = hosts.check(url).ok().map(|destination| destination.lookup.unwrap());
            let address = address.parse().unwrap();
            assert_eq!(lookup.is_some_and(|lookup| lookup.is_in_range(address)), allowed, "{url} at {address}");
        }
    }

    #[test]
    fn own_services_and_own_pods_are_allowed_apart() {
        let hosts = AllowedHosts::parse(["parent/services:80", "https://parent/pods:*"]).unwrap();
        let own = |url| hosts.check(url).ok().and_then(|destination| destination.lookup.unwrap().own);
        let service = crate::id::Name::new("shop", "db");
        assert_eq!(own("http://db.shop.svc.cluster.local./"), Some(Target::Service(service.clone())));
        assert_eq!(own("https://db-0.db.shop.svc:1"), Some(Target::Member { service, hostname: "db-0".into() }));
        assert_eq!(own("https://192.0.2.1"), Some(Target::Address([192, 0, 2, 1].into())));
        for url in ["http://db-0.db.shop.svc", "https://db.shop.svc", "http://192.0.2.1", "http://db.shop", "http://db"]
        {
            assert_eq!(own(url), None, "{url}");
        }
    }

    #[test]
    fn a_refusal_does_not_repeat_a_token() {
        let error = hosts().check("https://other.test/?token=hunter2").unwrap_err();
        assert_eq!(error, "https://other.test is not in the registration's allowedHosts");
    }

    #[test]
    fn an_entry_that_is_not_a_host_is_refused() {
        for entry in [
            "*",
            "a.*.test",
            "*.10.0.0.1",
            "ftp://a.test",
            "a.test/v1",
            "me@a.test",
            "a.test:x",
            "a.test:*",
            "10.0.0.1/8",
            "10.0.0.0/33",
            "10.0.0.0/8:x",
            "parent/nodes",
        ] {
            assert!(AllowedHosts::parse([entry]).is_err(), "{entry}");
        }
    }
}
