//! One blocking exchange over `wasi:http`.

use wasip2::{
    http::{
        outgoing_handler,
        types::{ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme},
    },
    io::streams::StreamError,
};

use super::{Request, Response, Target};

/// The most that `blocking-write-and-flush` takes.
const WRITE_CHUNK: usize = 4096;
const READ_CHUNK: u64 = 64 * 1024;

pub(super) fn send(request: &Request, target: &Target) -> Result<Response, String> {
    let outgoing = head(request, target)?;
    let body = outgoing.body().expect("the body is taken once");
    let pending = outgoing_handler::handle(outgoing, None).map_err(explain)?;
    // If the body cannot be written, the response says why.
    let stream = body.write().expect("the stream is taken once");
    let _ = request.body.chunks(WRITE_CHUNK).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
    drop(stream);
    let _ = OutgoingBody::finish(body, None);

    pending.subscribe().block();
    let incoming = pending.get().and_then(Result::ok).expect("the response is ready, and taken once");
    read(&incoming.map_err(explain)?)
}

fn head(request: &Request, target: &Target) -> Result<OutgoingRequest, String> {
    let headers = Fields::new();
    let length = (!request.body.is_empty()).then(|| ("content-length".to_owned(), request.body.len().to_string()));
    for (name, value) in request.headers.iter().filter(|(name, _)| name != "content-length").chain(&length) {
        headers
            .append(name, value.as_bytes())
            .map_err(|_| format!("the header {name:?} is malformed or not allowed"))?;
    }
    let outgoing = OutgoingRequest::new(headers);
    let scheme = if target.scheme == "http" { Scheme::Http } else { Scheme::Https };
    let slash = if target.rest.starts_with('/') { "" } else { "/" };
    outgoing
        .set_method(&method(&request.method))
        .and(outgoing.set_scheme(Some(&scheme)))
        .and(outgoing.set_authority(Some(target.authority)))
        .and(outgoing.set_path_with_query(Some(&[slash, target.rest].concat())))
        .map_err(|()| "the method or the URL is malformed")?;
    Ok(outgoing)
}

fn method(name: &str) -> Method {
    match name {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        other => Method::Other(other.into()),
    }
}

fn read(incoming: &IncomingResponse) -> Result<Response, String> {
    let mut response = Response::new(incoming.status(), &[], []);
    let text = |(name, value): (String, Vec<u8>)| (name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into());
    response.headers = incoming.headers().entries().into_iter().map(text).collect();
    let body = incoming.consume().expect("the body is taken once");
    let stream = body.stream().expect("the stream is taken once");
    loop {
        match stream.blocking_read(READ_CHUNK) {
            Ok(chunk) => response.body.extend(chunk),
            Err(StreamError::Closed) => return Ok(response),
            Err(StreamError::LastOperationFailed(error)) => return Err(error.to_debug_string()),
        }
    }
}

fn explain(code: ErrorCode) -> String {
    match code {
        ErrorCode::HttpRequestDenied => {
            "the host denied it; the registration's allowedHosts must name the server, and a preview may only GET"
                .into()
        }
        ErrorCode::HttpRequestBodySize(_) | ErrorCode::HttpResponseBodySize(_) => "the body is too large".into(),
        ErrorCode::ConnectionTimeout | ErrorCode::ConnectionReadTimeout | ErrorCode::HttpResponseTimeout => {
            "it timed out".into()
        }
        ErrorCode::InternalError(Some(cause)) => cause,
        other => format!("{other:?}").trim_start_matches("ErrorCode::").into(),
    }
}
