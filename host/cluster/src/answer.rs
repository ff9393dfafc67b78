//! Reads the body of an answer.

use http::StatusCode;
use http_body_util::BodyExt;
use kube::client::Body;

use crate::ApiError;

/// The status of the error for an answer that passes its limit.
pub(crate) const TOO_LARGE: u16 = StatusCode::PAYLOAD_TOO_LARGE.as_u16();
/// What a plugin reads is held as the answer's text, and as the objects in it.
const COPIES: usize = 2;

pub(crate) fn too_large() -> ApiError {
    ApiError::answered(TOO_LARGE, "the answer is too large")
}

pub(crate) async fn read_text(body: Body) -> Result<String, ApiError> {
    let bytes = body.collect_bytes().await.map_err(|error| ApiError::transport(&error))?;
    into_text(bytes.into())
}

/// Charges the bytes to the current call's memory as they come, and reads no further than `max_bytes`.
pub(crate) async fn read_for_plugin(mut body: Body, max_bytes: usize) -> Result<String, ApiError> {
    // One growing buffer would leave each of its earlier sizes behind, for the allocator to return some time later.
    let (mut chunks, mut length) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let chunk = frame.map_err(|error| ApiError::transport(&error))?.into_data().unwrap_or_default();
        length += chunk.len();
        if length > max_bytes {
            return Err(too_large());
        }
        pintle_budget::charge(COPIES * chunk.len()).await;
        chunks.push(chunk.to_vec());
    }
    into_text(chunks.concat())
}

fn into_text(bytes: Vec<u8>) -> Result<String, ApiError> {
    String::from_utf8(bytes).map_err(|_| ApiError::unanswered("the API server's answer is not UTF-8"))
}
