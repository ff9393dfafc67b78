//! Notes a call's answers, and gives them again.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_model::{
    call::{BoxFuture, Call, HttpError, HttpRequest, HttpResponse, Imports, Query, ReadError, ServerVersion},
    credentials::{Tls, TokenRequest},
    id::ObjectId,
    reply::Problem,
};

use super::format::{Answer, Bytes, Response, is_secret_kind};

/// Passes each question on, and keeps the answer.
pub struct Tap {
    source: Arc<dyn Imports>,
    keeps_everything: bool,
    answers: Mutex<Vec<Answer>>,
}

impl Tap {
    /// Returns the call with the tap in place.
    pub fn everything(call: Call) -> (Call, Arc<Self>) {
        Self::install(call, true)
    }

    /// Keeps only what the redactor must know, since a list can be large.
    pub fn secrets_only(call: Call) -> (Call, Arc<Self>) {
        Self::install(call, false)
    }

    fn install(call: Call, keeps_everything: bool) -> (Call, Arc<Self>) {
        let tap = Arc::new(Self { source: call.imports, keeps_everything, answers: Mutex::default() });
        (Call { imports: tap.clone(), ..call }, tap)
    }

    pub fn take(&self) -> Vec<Answer> {
        std::mem::take(&mut self.answers.lock())
    }
}

impl Imports for Tap {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        let value = self.source.secret(key);
        let mut answers = self.answers.lock();
        // No limit counts these questions, so only a key's first hit is kept. A miss replays as one anyway.
        let known = answers.iter().any(|answer| matches!(answer, Answer::Secret { key: known, .. } if known == key));
        if let Some(value) = value.as_ref().filter(|_| !known) {
            answers.push(Answer::Secret { key: key.to_owned(), value: Bytes(value.clone()) });
        }
        value
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move {
            let result = self.source.get(id.clone()).await;
            if self.keeps_everything || is_secret_kind(&id.api_version, &id.kind) {
                self.answers.lock().push(Answer::Get { id, result: result.clone() });
            }
            result
        })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move {
            let result = self.source.list(query.clone()).await;
            if self.keeps_everything || is_secret_kind(&query.api_version, &query.kind) {
                self.answers.lock().push(Answer::List { query, result: result.clone() });
            }
            result
        })
    }

    fn is_served(&self, api_version: String, kind: String) -> BoxFuture<'_, Result<bool, ReadError>> {
        Box::pin(async move {
            let result = self.source.is_served(api_version.clone(), kind.clone()).await;
            if self.keeps_everything {
                self.answers.lock().push(Answer::Served { api_version, kind, result: result.clone() });
            }
            result
        })
    }

    fn version(&self) -> BoxFuture<'_, Result<ServerVersion, String>> {
        Box::pin(async move {
            let result = self.source.version().await;
            if self.keeps_everything {
                self.answers.lock().push(Answer::Version { result: result.clone() });
            }
            result
        })
    }

    fn token(&self, request: TokenRequest) -> BoxFuture<'_, Result<String, ReadError>> {
        Box::pin(async move {
            let result = self.source.token(request.clone()).await;
            if self.keeps_everything || result.is_ok() {
                self.answers.lock().push(Answer::Token { request, result: result.clone() });
            }
            result
        })
    }

    fn set_tls(&self, tls: &Tls) -> Result<(), Problem> {
        let result = self.source.set_tls(tls);
        let keys = tls.private_texts().map(str::to_owned).collect();
        self.answers.lock().push(Answer::Tls { keys, result: result.clone() });
        result
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        if !self.keeps_everything {
            return self.source.http(request);
        }
        Box::pin(async move {
            let (method, url) = (request.method.clone(), request.url.clone());
            let result = self.source.http(request).await;
            let kept = result.clone().map(|HttpResponse { status, headers, body }| Response {
                status,
                headers: headers.into_iter().map(|(name, value)| (name, Bytes(value))).collect(),
                body: Bytes(body),
            });
            self.answers.lock().push(Answer::Http { method, url, result: kept });
            result
        })
    }
}

/// Answers from a recording. Another build may ask in another order, or more often.
pub struct Playback(Mutex<Vec<(Answer, bool)>>);

impl Playback {
    pub fn new(answers: &[Answer]) -> Self {
        Self(Mutex::new(answers.iter().map(|answer| (answer.clone(), false)).collect()))
    }

    /// The first fitting answer that was not given yet, or else the last one.
    fn next<T>(&self, fits: impl Fn(&Answer) -> Option<T>) -> Option<T> {
        let mut last = None;
        for (answer, given) in self.0.lock().iter_mut() {
            let Some(found) = fits(answer) else { continue };
            last = Some(found);
            if !std::mem::replace(given, true) {
                break;
            }
        }
        last
    }
}

/// An outage, not an absence: nothing is known of what the cluster would have said.
fn unrecorded<T>(what: String) -> Result<T, ReadError> {
    Err(ReadError::Unavailable(no_answer_for(&what)))
}

fn no_answer_for(what: &str) -> String {
    format!("the recorded call did not ask for {what}, so there is no answer")
}

impl Imports for Playback {
    fn secret(&self, wanted: &str) -> Option<Vec<u8>> {
        self.next(|answer| match answer {
            Answer::Secret { key, value } if key == wanted => Some(value.0.clone()),
            _ => None,
        })
    }

    fn get(&self, wanted: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        let found = self.next(|answer| match answer {
            Answer::Get { id, result } if *id == wanted => Some(result.clone()),
            _ => None,
        });
        Box::pin(async move { found.unwrap_or_else(|| unrecorded(wanted.to_string())) })
    }

    fn list(&self, wanted: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        let found = self.next(|answer| match answer {
            Answer::List { query, result } if *query == wanted => Some(result.clone()),
            _ => None,
        });
        Box::pin(async move { found.unwrap_or_else(|| unrecorded(format!("this list of {}", wanted.kind))) })
    }

    fn is_served(&self, wanted_version: String, wanted_kind: String) -> BoxFuture<'_, Result<bool, ReadError>> {
        let found = self.next(|answer| match answer {
            Answer::Served { api_version, kind, result } if (api_version, kind) == (&wanted_version, &wanted_kind) => {
                Some(result.clone())
            }
            _ => None,
        });
        let missing = move || unrecorded(format!("the discovery of {wanted_version} {wanted_kind}"));
        Box::pin(async move { found.unwrap_or_else(missing) })
    }

    fn version(&self) -> BoxFuture<'_, Result<ServerVersion, String>> {
        let found = self.next(|answer| match answer {
            Answer::Version { result } => Some(result.clone()),
            _ => None,
        });
        Box::pin(async move { found.unwrap_or_else(|| Err(no_answer_for("the server's version"))) })
    }

    fn token(&self, wanted: TokenRequest) -> BoxFuture<'_, Result<String, ReadError>> {
        let found = self.next(|answer| match answer {
            Answer::Token { request, result } if *request == wanted => Some(result.clone()),
            _ => None,
        });
        Box::pin(
            async move { found.unwrap_or_else(|| unrecorded(format!("this token of {}", wanted.service_account))) },
        )
    }

    /// The recorded verdict comes first, since a key in a recording is blanked.
    fn set_tls(&self, tls: &Tls) -> Result<(), Problem> {
        let found = self.next(|answer| match answer {
            Answer::Tls { result, .. } => Some(result.clone()),
            _ => None,
        });
        found.unwrap_or_else(|| tls.check())
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        let found = self.next(|answer| match answer {
            Answer::Http { method, url, result } if (method, url) == (&request.method, &request.url) => {
                Some(result.clone())
            }
            _ => None,
        });
        let result =
            found.unwrap_or_else(|| Err(HttpError::Denied("the recorded call did not make this request".into())));
        Box::pin(async move {
            result.map(|Response { status, headers, body }| HttpResponse {
                status,
                headers: headers.into_iter().map(|(name, value)| (name, value.0)).collect(),
                body: body.0,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn request(url: &str) -> HttpRequest {
        HttpRequest { method: "GET".into(), url: url.into(), ..HttpRequest::default() }
    }

    fn answer(status: u16) -> Answer {
        let response =
            Response { status, headers: vec![("etag".into(), Bytes(vec![0xFF]))], body: Bytes(vec![0, 0x80]) };
        Answer::Http { method: "GET".into(), url: "https://a.test/".into(), result: Ok(response) }
    }

    #[test]
    fn repeated_requests_get_their_answers_in_order_and_are_taped_byte_for_byte() {
        let stored = serde_json::to_string(&[answer(404), answer(200)]).unwrap();
        let imports = Arc::new(Playback::new(&serde_json::from_str::<Vec<Answer>>(&stored).unwrap()));
        let (_, tap) = Tap::everything(Call { circumstances: Default::default(), limits: Default::default(), imports });
        for status in [404, 200, 200] {
            assert_eq!(tap.http(request("https://a.test/")).now_or_never().unwrap().unwrap().status, status);
        }
        assert_eq!(tap.take(), [answer(404), answer(200), answer(200)]);
    }

    #[test]
    fn an_unrecorded_read_is_an_outage_and_not_an_absence() {
        let id = ObjectId { api_version: "v1".into(), kind: "Secret".into(), namespace: None, name: "a".into() };
        assert!(matches!(Playback::new(&[]).get(id).now_or_never(), Some(Err(ReadError::Unavailable(_)))));
    }
}
