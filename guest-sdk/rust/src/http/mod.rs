//! Requests to systems outside the cluster, over `wasi:http`. It needs the feature `http`.
//!
//! The host lets through only requests to the registration's `allowedHosts`, follows no redirect, and in a preview
//! allows only GET and HEAD. A call may be repeated at any time, so make requests that can be.
//!
//! ```
//! # use pintle_sdk::{http::{Request, encode}, prelude::*};
//! # fn reconcile(cx: &Context, name: &str) -> Result<()> {
//! let url = format!("https://dns.example.com/records/{}", encode(name));
//! cx.send(&Request::new("PUT", url).json(&json!({ "address": "192.0.2.1" })))?.success()?;
//! # Ok(())
//! # }
//! ```

mod tls;
#[cfg(target_arch = "wasm32")]
mod wasi;

use std::{fmt::Write, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
pub use tls::Tls;

use crate::{
    context::Context,
    error::{Error, Result},
    json,
    types::Time,
};

/// However long a server asks for, one wrong header must not stall a parent for good.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// A request, for [`Context::send`].
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// With the scheme `https` or `http`.
    pub url: String,
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body, which may be empty.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Sets the body, and its content type, to JSON.
    #[must_use]
    pub fn json(self, body: &impl Serialize) -> Self {
        Self { body: json::text(body).into(), ..self.header("content-type", "application/json") }
    }
}

/// A whole response.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// The body, which may be empty.
    pub body: Vec<u8>,
    retry_after: Option<Duration>,
}

impl Response {
    /// A response, as a test's server gives it.
    pub fn new(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name.to_ascii_lowercase(), value.into())).collect();
        Self { status, headers, body: body.into(), retry_after: None }
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The response if its status is 2xx. Otherwise an error that has the host try again, after the `Retry-After` if
    /// there is one (an hour at most). The error leaves out the body, which everybody who can see the parent would see.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let error = Error::retry("HttpStatus", format_args!("the server answered with the status {}", self.status));
        Err(self.retry_after.into_iter().fold(error, Error::after))
    }

    /// The body, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::parse(&String::from_utf8_lossy(&self.body))
            .map_err(|misfit| Error::retry("HttpBody", format_args!("the server's answer is unexpected: {misfit}")))
    }
}

impl Context<'_> {
    /// Sends a request and waits for the whole response. Any status is `Ok`: see [`Response::success`].
    pub fn send(&self, request: &Request) -> Result<Response> {
        let target = Target::of(&request.url)?;
        #[cfg(target_arch = "wasm32")]
        let sent = wasi::send(request, &target);
        #[cfg(not(target_arch = "wasm32"))]
        let sent = self.host.send(request);
        let mut response = sent.map_err(|cause| {
            // The query is left out, since it may hold a token.
            let Target { scheme, authority, rest } = target;
            let path = rest.split('?').next().unwrap_or_default();
            Error::retry("HttpFailed", format_args!("{} {scheme}://{authority}{path}: {cause}", request.method))
        })?;
        response.retry_after = response.header("retry-after").and_then(|value| delay(value.trim(), self.now()));
        Ok(response)
    }
}

fn delay(retry_after: &str, now: Time) -> Option<Duration> {
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(retry_after).ok();
    let delay = retry_after.parse().ok().map(Duration::from_secs).or_else(|| Some(Time(date()?).since(now)))?;
    Some(delay.clamp(Duration::from_secs(1), MAX_RETRY_AFTER))
}

struct Target<'a> {
    scheme: &'a str,
    authority: &'a str,
    /// The path and the query.
    rest: &'a str,
}

impl<'a> Target<'a> {
    fn of(url: &'a str) -> Result<Self> {
        let (scheme, url) = url.split('#').next().unwrap_or_default().split_once("://").unwrap_or_default();
        let (authority, rest) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
        if !matches!(scheme, "http" | "https") || authority.is_empty() || authority.contains('@') {
            return Err(Error::invalid(
                "InvalidUrl",
                "a URL must begin with https:// or http:// and a host, with no login",
            ));
        }
        Ok(Self { scheme, authority, rest })
    }
}

/// Percent-encodes text, so that it stays one segment of a path or one value of a query. No encoding disarms the
/// segments `.` and `..`, so refuse those.
pub fn encode(text: &str) -> String {
    text.bytes().fold(String::new(), |mut encoded, byte| {
        let _ = match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            true => write!(encoded, "{}", char::from(byte)),
            false => write!(encoded, "%{byte:02X}"),
        };
        encoded
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        let seconds = |value| delay(value, "2030-01-01T00:00:00Z".parse().unwrap()).map(|delay| delay.as_secs());
        assert_eq!(seconds("120"), Some(120));
        assert_eq!(seconds("Tue, 01 Jan 2030 00:00:30 GMT"), Some(30));
        assert_eq!(seconds("Mon, 31 Dec 2029 00:00:00 GMT"), Some(1));
        assert_eq!(seconds("99999999"), Some(3600));
        assert_eq!(seconds("soon"), None);
    }

    #[test]
    fn encoded_text_cannot_leave_its_segment() {
        assert_eq!(encode("a/b?c#d é%.-"), "a%2Fb%3Fc%23d%20%C3%A9%25.-");
    }

    #[test]
    fn a_login_in_a_url_is_refused_and_not_repeated() {
        let error = Target::of("https://user:hunter2@example.com/").err().unwrap();
        assert!(!error.message().contains("hunter2"));
    }
}
