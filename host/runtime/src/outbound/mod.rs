//! A plugin's HTTP requests.

mod client;
mod route;

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_cluster::own::OwnAddresses;
use pintle_model::{
    call::{HttpError, HttpRequest, HttpResponse},
    credentials::Tls,
    registration::Registration,
};
use reqwest::{Client, Method, Response, header::HOST};
use url::{Origin, Position};

pub use self::client::{PluginClient, check_tls};
use self::route::Route;

/// A plugin may not set these, since the host frames the message and the URL alone says where it goes.
const RESERVED_HEADERS: [&str; 8] =
    ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "keep-alive", "proxy-authorization"];
/// How many clients of its own a call keeps. Each may hold a connection open.
const MAX_CLIENTS: usize = 8;

/// Sends one request of a plugin that runs with no cluster.
pub async fn send(registration: &Registration, preview: bool, request: HttpRequest) -> Result<HttpResponse, HttpError> {
    let (plugin, call) = (PluginClient::default(), CallClients::default());
    Outbound { registration, plugin: &plugin, call: &call, own: None, preview }.send(request).await
}

/// What one call has looked up and connected to. Its connections and keys end with it.
#[derive(Default)]
pub struct CallClients {
    routes: Mutex<HashMap<Origin, Route>>,
    clients: Mutex<VecDeque<(Settings, Client)>>,
}

/// Requests share a connection only if they agree in all of this.
#[derive(PartialEq)]
struct Settings {
    tls: Option<Arc<Tls>>,
    route: Route,
}

pub struct Outbound<'a> {
    pub registration: &'a Registration,
    pub plugin: &'a PluginClient,
    pub call: &'a CallClients,
    /// `None` where there is no cluster to ask.
    pub own: Option<OwnAddresses<'a>>,
    /// Whether only those methods are allowed that change nothing.
    pub preview: bool,
}

impl Outbound<'_> {
    /// Sends a request if the registration allows it. A redirect is handed to the plugin, whose next request is checked anew.
    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let destination = self.registration.allowed_hosts.check(&request.url).map_err(HttpError::Denied)?;
        let method = self.check_method(&request.method)?;
        let route = self.route(&destination).await?;

        let mut url = destination.url;
        let authority = url[Position::BeforeHost..Position::AfterPort].to_owned();
        if let Some(port) = route.port() {
            // A Pod may listen on another port than its Service. The client would prefer the URL's port to the address's.
            url.set_port(Some(port)).expect("an HTTP URL can have a port");
        }
        let client = self.client(Settings { tls: request.tls, route })?;
        let mut builder = client.request(method, url).header(HOST, authority);
        for (name, value) in request.headers {
            if !RESERVED_HEADERS.iter().any(|reserved| name.eq_ignore_ascii_case(reserved)) {
                builder = builder.header(name, value);
            }
        }
        let limits = &self.registration.limits;
        let response = builder.timeout(limits.timeout).body(request.body).send().await.map_err(failed)?;
        read(response, limits.http_body).await
    }

    fn check_method(&self, method: &str) -> Result<Method, HttpError> {
        let method = Method::from_bytes(method.as_bytes()).map_err(|error| HttpError::Failed(error.to_string()))?;
        if method == Method::CONNECT {
            return Err(HttpError::Denied("CONNECT would reach hosts that are not allowed".into()));
        }
        if self.preview && ![Method::GET, Method::HEAD].contains(&method) {
            return Err(HttpError::Denied(format!("a preview may send only GET and HEAD, not {method}")));
        }
        Ok(method)
    }

    fn client(&self, settings: Settings) -> Result<Client, HttpError> {
        let ca_bundle = self.registration.ca_bundle.as_deref();
        if settings.tls.is_none() && settings.route == Route::ByName {
            return self.plugin.get(ca_bundle);
        }
        let mut clients = self.call.clients.lock();
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == settings) {
            return Ok(client.clone());
        }
        let client = client::build(ca_bundle, settings.tls.as_deref(), &settings.route)?;
        clients.truncate(MAX_CLIENTS - 1);
        clients.push_front((settings, client.clone()));
        Ok(client)
    }
}

async fn read(mut response: Response, max_bytes: usize) -> Result<HttpResponse, HttpError> {
    let headers =
        response.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(HttpError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(HttpResponse { status: response.status().as_u16(), headers, body })
}

/// Leaves out the URL, whose query may hold a token.
fn failed(error: reqwest::Error) -> HttpError {
    if error.is_timeout() {
        return HttpError::Timeout;
    }
    let mut cause = format!("{:#}", anyhow::Error::from(error.without_url()));
    if cause.contains("UnknownIssuer") {
        cause += "; give the server's authority as the registration's caBundle, or to set-tls if the plugin calls that";
    }
    HttpError::Failed(cause)
}
