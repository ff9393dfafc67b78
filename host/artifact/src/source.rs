//! Where a plugin comes from.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
};

use pintle_model::reply::Problem;

use crate::{
    digest::Digest,
    failure::{Reason, excerpt},
};

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// The value of a registration's `image`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Registry(Reference),
    /// A path inside the plugin folder.
    File(String),
}

/// An image in a registry, completed as Docker does: on Docker Hub without a host, `latest` without a tag or digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub(crate) registry: String,
    pub(crate) repository: String,
    pub(crate) tag: Option<String>,
    pub(crate) digest: Option<Digest>,
}

impl Source {
    /// Reads `[oci://]HOST/PATH[:TAG][@DIGEST]` or `file://NAME`.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("oci", text));
        // Checked first, since every other message repeats the text.
        if scheme != "file" && rest.rsplit_once('@').is_some_and(|(_, after)| after.contains(['.', '/'])) {
            return Err(Reason::InvalidImage
                .because("only a digest may follow the @ in an image; a login belongs in pullSecret or `docker login`")
                .into());
        }
        let parsed = match scheme {
            "oci" => Reference::parse(rest).map(Self::Registry),
            "file" if rest.split('/').all(is_file_segment) => Ok(Self::File(rest.to_owned())),
            "file" => Err("a file is named from inside --plugin-dir, as in file://crontab.wasm".into()),
            _ => Err("leave the scheme out, as in registry.example.com/plugins/crontab:1.0.0".into()),
        };
        parsed.map_err(|why| {
            Reason::InvalidImage.because(format_args!("{:?} is not an image: {why}", excerpt(text))).into()
        })
    }

    /// Whether one of `allowed`, each a host or a host and leading path segments, covers this source.
    /// An empty list sets no limit, and a file comes from no registry, so both pass.
    pub fn is_within(&self, allowed: &[String]) -> bool {
        let Self::Registry(reference) = self else { return true };
        allowed.is_empty()
            || allowed.iter().any(|entry| {
                let (host, path) = split_location(entry);
                host == reference.registry && reference.is_under(path)
            })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(reference) => reference.fmt(f),
            Self::File(name) => write!(f, "file://{name}"),
        }
    }
}

impl Reference {
    fn parse(text: &str) -> Result<Self, String> {
        let (text, digest) = match text.split_once('@') {
            Some((text, digest)) => (text, Some(Digest::parse(digest).map_err(|failure| failure.message)?)),
            None => (text, None),
        };
        let (name, tag) = match text.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (text, digest.is_none().then_some("latest")),
        };
        let (registry, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (canonical_host(host), path),
            _ => (DOCKER_HUB.to_owned(), name),
        };
        if !is_host(&registry) {
            return Err("the registry must be a host name or an address, with an optional port".into());
        }
        if path.len() > 255 || !path.split('/').all(is_path_segment) {
            return Err("the path must be at most 255 lower-case letters, digits and inner . _ - /".into());
        }
        if !tag.is_none_or(is_tag) {
            return Err("the tag must be 1 to 128 letters, digits and . _ -, and cannot begin with . or -".into());
        }
        let official = registry == DOCKER_HUB && !path.contains('/');
        let repository = if official { format!("library/{path}") } else { path.to_owned() };
        Ok(Self { registry, repository, tag: tag.map(str::to_owned), digest })
    }

    /// `HOST/PATH`, with no tag or digest.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// Whether it has a digest, so that what it names can never change.
    pub fn is_pinned(&self) -> bool {
        self.digest.is_some()
    }

    /// Whether the repository begins with these whole segments.
    pub(crate) fn is_under(&self, path: &str) -> bool {
        path.is_empty()
            || self.repository.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub(crate) fn is_loopback(&self) -> bool {
        is_loopback(split_port(&self.registry).0)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        self.digest.as_ref().map_or(Ok(()), |digest| write!(f, "@{digest}"))
    }
}

/// The host and the path of an entry in a list of registries, however it was spelt.
pub(crate) fn split_location(entry: &str) -> (String, &str) {
    let entry = entry.trim();
    let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest);
    let (host, path) = entry.split_once('/').unwrap_or((entry, ""));
    (canonical_host(host), path.trim_end_matches('/'))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host.to_owned(),
    }
}

fn split_port(registry: &str) -> (&str, Option<&str>) {
    match registry.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (registry, None),
    }
}

fn is_host(registry: &str) -> bool {
    let (host, port) = split_port(registry);
    let host_is_legal = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.len() <= 253 && host.split('.').all(pintle_model::id::is_dns_label),
    };
    host_is_legal && port.is_none_or(|port| !port.starts_with('+') && port.parse::<u16>().is_ok())
}

fn is_path_segment(segment: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |text: &str| matches!(text, "." | "_" | "__") || text.bytes().all(|c| c == b'-');
    segment.starts_with(is_word) && segment.ends_with(is_word) && segment.split(is_word).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-".contains(&c))
}

fn is_file_segment(segment: &str) -> bool {
    !matches!(segment, "" | "..") && !segment.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_completed_as_docker_does_and_read_back_the_same() {
        let digest = Digest::of(b"");
        let cases = [
            ("crontab".to_owned(), "docker.io/library/crontab:latest".to_owned()),
            ("acme/crontab:1".into(), "docker.io/acme/crontab:1".into()),
            ("index.docker.io/acme/a__b--c.d".into(), "docker.io/acme/a__b--c.d:latest".into()),
            (" oci://Example.COM:5000/a/b:V1.0_x\r\n".into(), "example.com:5000/a/b:V1.0_x".into()),
            ("localhost/a".into(), "localhost/a:latest".into()),
            ("[::1]:5000/a".into(), "[::1]:5000/a:latest".into()),
            (format!("example.com/a@{digest}"), format!("example.com/a@{digest}")),
            (format!("example.com/a:1@{digest}"), format!("example.com/a:1@{digest}")),
            ("file://team/my plugin@2.wasm".into(), "file://team/my plugin@2.wasm".into()),
        ];
        for (text, complete) in cases {
            let source = Source::parse(&text).unwrap();
            assert_eq!(source.to_string(), complete);
            assert_eq!(Source::parse(&complete).unwrap(), source);
        }
    }

    #[test]
    fn what_is_no_image_is_refused_with_the_part_at_fault() {
        let cases = [
            ("", "the path"),
            ("example.com/Crontab", "the path"),
            ("example.com/a/../b", "the path"),
            ("example.com/a?b", "the path"),
            ("example.com/a:", "the tag"),
            ("example.com/a:1+2", "the tag"),
            ("example.com:99999/a", "the registry"),
            ("example.com#.other.com/a", "the registry"),
            ("example.com/a@sha256:abc", "64 lower-case"),
            ("https://example.com/a", "leave the scheme out"),
            ("file:///etc/a.wasm", "--plugin-dir"),
            ("file://../a.wasm", "--plugin-dir"),
            ("file://", "--plugin-dir"),
        ];
        for (text, expected) in cases {
            let problem = Source::parse(text).unwrap_err();
            assert_eq!(problem.reason, "InvalidImage");
            assert!(problem.message.contains(expected), "{text}: {problem}");
        }
    }

    #[test]
    fn a_login_written_into_an_image_is_not_repeated() {
        for text in ["https://me:hunter2@example.com/a", "me:hunter2@example.com/a", "me:hunter2@shared.example.com/a"]
        {
            assert!(!Source::parse(text).unwrap_err().message.contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn allowed_registries_match_whole_hosts_and_whole_segments() {
        let within = |image: &str, entry: &str| Source::parse(image).unwrap().is_within(&[entry.to_owned()]);
        assert!(within("example.com/team/a:1", "example.com"));
        assert!(within("example.com/team/a:1", "oci://Example.com/team/"));
        assert!(within("example.com/team/a:1", "example.com/team/a"));
        assert!(within("crontab", "index.docker.io/library"));
        assert!(!within("example.com/team-b/a:1", "example.com/team"));
        assert!(!within("example.com.other.org/a:1", "example.com"));
        assert!(!within("example.com:5000/a:1", "example.com"));
        assert!(!within("example.com/a:1", ""));
    }
}
