//! Go's `net/url`, which takes and gives other texts than the WHATWG standard does.

use std::net::Ipv6Addr;

use bstr::ByteSlice;

use super::{NIL_DEREFERENCE, string};
use crate::Type::{Map as Dict, String as Text};
use crate::format::quote;
use crate::{Context, Function, Map, Result, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[Text], |_, args| {
        Ok(parse(args[0].bytes()).map_err(|error| format!("unable to parse url: {error}"))?.into())
    }),
    Function::new("urlJoin", &[Dict], join),
    // Helm looks up no name unless it is given `--enable-dns`.
    Function::new("getHostByName", &[Text], |_, _| string("")),
];

/// The signs that each part may hold unescaped, beside letters, digits and `-_.~`.
const HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const PATH: &[u8] = b"$&+,/:;=@";
const USER: &[u8] = b"$&+,;=";
const FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";

fn is_plain(byte: u8, signs: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || signs.contains(&byte)
}

fn escape(text: &[u8], signs: &[u8]) -> String {
    text.iter()
        .map(|&byte| if is_plain(byte, signs) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}

/// A host may escape only what is not ASCII, and the percent sign.
fn unescape(mut text: &[u8], is_host: bool) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    while let Some(&byte) = text.first() {
        if byte != b'%' {
            if is_host && byte.is_ascii() && !is_plain(byte, HOST) {
                return Err(format!("invalid character {} in host name", quote(&[byte])));
            }
            out.push(byte);
            text = &text[1..];
            continue;
        }
        let (escape, rest) = text.split_at(text.len().min(3));
        match hex::decode(&escape[1..]).as_deref() {
            Ok(&[byte]) if !is_host || !byte.is_ascii() || byte == b'%' => out.push(byte),
            _ => return Err(format!("invalid URL escape {}", quote(escape))),
        }
        text = rest;
    }
    Ok(out)
}

/// Splits at the first `separator`, which neither side keeps.
fn cut(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    text.split_once_str(&[separator]).unwrap_or((text, b""))
}

fn parse(text: &[u8]) -> Result<Map, String> {
    let names = ["scheme", "userinfo", "host", "hostname", "path", "query", "opaque", "fragment"];
    let url: Map = names.into_iter().map(|name| (name, "".into())).collect();
    let (reference, fragment) = cut(text, b'#');
    parse_reference(reference, &url).map_err(|error| format!("parse {}: {error}", quote(reference)))?;
    let fragment = unescape(fragment, false).map_err(|error| format!("parse {}: {error}", quote(text)))?;
    url.insert("fragment", Str::from(fragment));
    Ok(url)
}

fn parse_reference(text: &[u8], url: &Map) -> Result<(), String> {
    let set = |name: &str, part: &[u8]| url.insert(name, Str::from(part));
    if text.iter().any(u8::is_ascii_control) {
        return Err("net/url: invalid control character in URL".into());
    }
    let fits_scheme = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = match text.split_once_str(":") {
        Some(([], _)) => return Err("missing protocol scheme".into()),
        Some((scheme, rest)) if scheme[0].is_ascii_alphabetic() && scheme.iter().all(fits_scheme) => (scheme, rest),
        _ => (&b""[..], text),
    };
    let scheme = scheme.to_ascii_lowercase();
    set("scheme", &scheme);
    let (mut rest, query) = cut(rest, b'?');
    set("query", query);

    if !rest.starts_with(b"/") && !scheme.is_empty() {
        set("opaque", rest);
        return Ok(());
    }
    if cut(rest, b'/').0.contains(&b':') {
        return Err("first path segment in URL cannot contain colon".into());
    }
    if rest.starts_with(b"//") && !(scheme.is_empty() && rest.starts_with(b"///")) {
        let (authority, _) = cut(&rest[2..], b'/');
        rest = &rest[2 + authority.len()..];
        let (user, host) = authority.rsplit_once_str("@").unwrap_or((b"", authority));
        let host = parse_host(host, &scheme)?;
        let name =
            host.rfind_byte(b':').filter(|colon| is_port(&host[*colon..])).map_or(&*host, |colon| &host[..colon]);
        set("hostname", name.strip_prefix(b"[").and_then(|name| name.strip_suffix(b"]")).unwrap_or(name));
        set("host", &host);
        set("userinfo", normalize_user(user)?.as_bytes());
    }
    set("path", &unescape(rest, false)?);
    Ok(())
}

fn is_port(text: &[u8]) -> bool {
    text.is_empty() || (text[0] == b':' && text[1..].iter().all(u8::is_ascii_digit))
}

fn parse_host(host: &[u8], scheme: &[u8]) -> Result<Vec<u8>, String> {
    let port_start = match host.rfind_byte(b'[') {
        Some(0) => host.rfind_byte(b']').ok_or("missing ']' in host")? + 1,
        Some(_) => return Err("invalid IP-literal".into()),
        // Other schemes, such as a database's, may list several hosts with their ports.
        None if matches!(scheme, b"http" | b"https") => host.find_byte(b':').unwrap_or(host.len()),
        None => host.rfind_byte(b':').unwrap_or(host.len()),
    };
    if !is_port(&host[port_start..]) {
        return Err(format!("invalid port {} after host", quote(&host[port_start..])));
    }
    if host.starts_with(b"[") {
        let address = unescape(&host[1..port_start - 1], true)?;
        if address.ends_with(b"%") || cut(&address, b'%').0.to_str_lossy().parse::<Ipv6Addr>().is_err() {
            return Err("invalid IP-literal".into());
        }
    }
    unescape(host, true)
}

fn normalize_user(user: &[u8]) -> Result<String, String> {
    if !user.iter().all(|byte| is_plain(*byte, b":!$&'()*+,;=%@")) {
        return Err("net/url: invalid userinfo".into());
    }
    let parts = user.splitn_str(2, ":").map(|part| Ok(escape(&unescape(part, false)?, USER)));
    Ok(parts.collect::<Result<Vec<_>, String>>()?.join(":"))
}

fn join(_: &mut Context, args: &[Value]) -> Result<Value> {
    let get = |key: &str| match args[0].map().get(key) {
        None => Ok(Str::default()),
        Some(Value::String(part)) => Ok(part),
        Some(Value::Nil) => Err(NIL_DEREFERENCE.to_owned()),
        Some(other) => Err(format!("unable to parse {key} key, must be of type string, but {} found", other.kind())),
    };
    let (scheme, host, path) = (get("scheme")?, get("host")?, get("path")?);
    let (query, opaque, fragment) = (get("query")?, get("opaque")?, get("fragment")?);
    let mut user = get("userinfo")?.to_vec();
    if !user.is_empty() {
        let parsed = parse(&[b"proto://", &*user, b"@host"].concat());
        let parsed = parsed.map_err(|error| format!("unable to parse userinfo in dict: {error}"))?;
        user = parsed.get_or_zero(b"userinfo").bytes().to_vec();
    }

    let mut out = scheme.to_vec();
    if !scheme.is_empty() {
        out.push(b':');
    }
    out.extend_from_slice(&opaque);
    if opaque.is_empty() {
        if !host.is_empty() || !user.is_empty() || (!scheme.is_empty() && !path.is_empty()) {
            out.extend(b"//");
        }
        if !user.is_empty() {
            out.extend(user);
            out.push(b'@');
        }
        out.extend(escape(&host, HOST).bytes());
        if !host.is_empty() && !path.is_empty() && !path.starts_with(b"/") {
            out.push(b'/');
        }
        if out.is_empty() && cut(&path, b'/').0.contains(&b':') {
            out.extend(b"./");
        }
        out.extend(escape(&path, if *path == *b"*" { b"*" } else { PATH }).bytes());
    }
    for (sign, part) in [(b'?', &*query), (b'#', escape(&fragment, FRAGMENT).as_bytes())] {
        if !part.is_empty() {
            out.push(sign);
            out.extend_from_slice(part);
        }
    }
    string(out)
}
