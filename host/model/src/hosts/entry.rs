//! One entry of `allowedHosts`.

use ipnet::IpNet;
use url::{Host, Url};

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;
const FORMS: &str = "is not a host, *.suffix, an address range such as 10.0.0.0/8, parent/services or parent/pods, \
                     with perhaps http:// or https:// before it and :port after it";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// `None` allows both HTTP and HTTPS.
    scheme: Option<String>,
    pub hosts: Hosts,
    /// `None` allows every port.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Hosts {
    One(Host),
    /// The names under this one, but not itself.
    Under(String),
    Range(IpNet),
    OwnServices,
    OwnPods,
}

impl Entry {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_ascii_lowercase()), rest),
            None => (None, text),
        };
        let default_port = match scheme.as_deref() {
            None | Some("https") => HTTPS_PORT,
            Some("http") => HTTP_PORT,
            Some(_) => return Err(FORMS.into()),
        };
        let (hosts, port) = match parse_group(rest, default_port)? {
            Some(group) => group,
            None => parse_name(scheme.as_deref().unwrap_or("https"), rest)?,
        };
        let scheme = if scheme.is_none() && port == Some(HTTPS_PORT) { Some("https".into()) } else { scheme };
        Ok(Self { scheme, hosts, port })
    }

    pub fn allows_scheme_and_port(&self, url: &Url) -> bool {
        self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && self.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
    }
}

impl Hosts {
    /// Whether the host is allowed by its name, wherever that leads.
    pub fn names(&self, host: &Host<&str>) -> bool {
        match (self, host) {
            (Self::One(allowed), host) => host.to_owned() == *allowed,
            (Self::Under(suffix), Host::Domain(name)) => {
                name.strip_suffix(suffix.as_str()).is_some_and(|front| front.len() > 1 && front.ends_with('.'))
            }
            _ => false,
        }
    }
}

/// Reads the forms that have a slash in them. `None` if the text is not one of those.
fn parse_group(text: &str, default_port: u16) -> Result<Option<(Hosts, Option<u16>)>, String> {
    let Some((before, after)) = text.split_once('/').filter(|(_, after)| !after.is_empty()) else { return Ok(None) };
    let (after, port) = after.split_once(':').map_or((after, None), |(after, port)| (after, Some(port)));
    let address = before.trim_matches(['[', ']']);
    let hosts = match (before, after) {
        ("parent", "services") => Hosts::OwnServices,
        ("parent", "pods") => Hosts::OwnPods,
        ("parent", _) => return Err("is neither parent/services nor parent/pods".into()),
        _ => match format!("{address}/{after}").parse::<IpNet>() {
            Ok(range) if range == range.trunc() => Hosts::Range(range),
            Ok(range) => return Err(format!("is not the start of its range; did you mean \"{}\"?", range.trunc())),
            Err(_) => return Ok(None),
        },
    };
    let port = match port {
        None => Some(default_port),
        Some("*") => None,
        Some(port) => Some(port.parse().map_err(|_| "has a port that is neither a number up to 65535 nor *")?),
    };
    Ok(Some((hosts, port)))
}

fn parse_name(scheme: &str, text: &str) -> Result<(Hosts, Option<u16>), &'static str> {
    let suffix = text.strip_prefix("*.");
    let url = Url::parse(&format!("{scheme}://{}", suffix.unwrap_or(text))).map_err(|_| FORMS)?;
    if super::has_user_info(&url) || url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
        return Err("holds more than a host; a whole host is allowed or none of it, so leave out the rest");
    }
    let is_legal = |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c));
    let hosts = match url.host().ok_or(FORMS)? {
        Host::Domain(name) if !is_legal(name) => return Err(FORMS),
        Host::Domain(name) if suffix.is_some() => Hosts::Under(name.into()),
        _ if suffix.is_some() => return Err(FORMS),
        host => Hosts::One(host.to_owned()),
    };
    Ok((hosts, Some(url.port_or_known_default().ok_or(FORMS)?)))
}
