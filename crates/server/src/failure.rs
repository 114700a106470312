//! An error as the APIs answer it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use frazil_compat::Invalid;
use frazil_registry::{Error, ErrorKind};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Failure {
    /// Its first three digits are the status.
    pub error_code: u32,
    pub message: String,
    /// Where a schema is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<Box<Invalid>>,
}

/// A failure's message, which goes along with its response so that the console can make a page of it.
#[derive(Clone)]
pub(crate) struct Explanation(pub String);

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::coded(status.as_u16().into(), message)
    }

    pub fn coded(error_code: u32, message: impl Into<String>) -> Self {
        Self { error_code, message: message.into(), invalid: None }
    }

    pub fn status(&self) -> StatusCode {
        let status = if self.error_code < 1000 { self.error_code } else { self.error_code / 100 };
        StatusCode::from_u16(status as u16).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let error_code = match error.kind {
            ErrorKind::NoSubject => 40401,
            ErrorKind::NoVersion => 40402,
            ErrorKind::NoSchema => 40403,
            ErrorKind::SubjectDeleted => 40404,
            ErrorKind::SubjectNotDeleted => 40405,
            ErrorKind::VersionDeleted => 40406,
            ErrorKind::VersionNotDeleted => 40407,
            ErrorKind::NoConfig => 40408,
            ErrorKind::NoMode => 40409,
            ErrorKind::NoAccount => 40490,
            ErrorKind::Incompatible => 409,
            ErrorKind::Outdated => 40990,
            ErrorKind::InvalidSchema => 42201,
            ErrorKind::InvalidVersion => 42202,
            ErrorKind::InvalidLevel => 42203,
            ErrorKind::InvalidMode => 42204,
            ErrorKind::NotPermitted => 42205,
            ErrorKind::Referenced => 42206,
            ErrorKind::IdMismatch => 42207,
            ErrorKind::InvalidSubject => 42208,
            ErrorKind::TooLarge => 42209,
            ErrorKind::InvalidRules => 42210,
            ErrorKind::ContextNotEmpty => 42211,
            ErrorKind::InvalidValue => 422,
            ErrorKind::Failed => 50001,
            ErrorKind::Unavailable => 503,
        };
        if error.kind.is_ours() {
            tracing::warn!("{error}");
        }
        Self { error_code, message: error.to_string(), invalid: error.invalid }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status(), Extension(Explanation(self.message.clone())), Json(self)).into_response()
    }
}
