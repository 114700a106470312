//! The parts of a request, refused in the APIs' own form when they are wrong.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use serde::de::DeserializeOwned;

use crate::failure::Failure;

/// In the order that an answer prefers them.
pub(crate) const JSON_TYPES: [&str; 3] =
    ["application/vnd.schemaregistry.v1+json", "application/vnd.schemaregistry+json", "application/json"];

pub(crate) struct Body<T>(pub T);
pub(crate) struct InPath<T>(pub T);
pub(crate) struct InQuery<T>(pub T);

pub(crate) fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Without its parameters.
pub(crate) fn media_type(text: &str) -> String {
    text.split(';').next().unwrap_or_default().trim().to_lowercase()
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let kind = header(request.headers(), CONTENT_TYPE).map(media_type);
        if let Some(kind) =
            kind.filter(|kind| kind != "application/octet-stream" && !JSON_TYPES.contains(&kind.as_str()))
        {
            let why = format!("The body is sent as {kind:?}. Send it with Content-Type: application/json.");
            return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
        }
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|error| Failure::new(error.status(), error.body_text()))?;
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map(Self).map_err(|error| {
            match error.is_data() {
                true => Failure::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    format!("The body is not what this route takes: {error}."),
                ),
                false => Failure::new(StatusCode::BAD_REQUEST, format!("The body is not JSON: {error}.")),
            }
        })
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(path)| Self(path)).map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for InQuery<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(query)| Self(query)).map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.body_text()))
    }
}
