//! How each kind of failure becomes a status and an [`api::Error`].

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};

use super::api;
use crate::broker::PublishError;
use crate::model::{Reason, Refusal};
use crate::monitor::MonitorError;
use crate::records::RecordsError;
use crate::store::StoreError;

/// A route's JSON reply, or its failure.
pub(super) type ApiResult<T> = Result<Json<T>, ApiError>;

/// A request that the admin side does not carry out.
pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    /// The same, with `preface` before its message.
    pub(super) fn after(self, preface: &str) -> Self {
        Self::new(self.status, format!("{preface}: {}", self.message))
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = Json(api::Error {
            error: self.message,
        });
        let mut response = (self.status, body).into_response();

        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer");
            let headers = response.headers_mut();
            headers.insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}

/// A mistake in the request.
impl From<String> for ApiError {
    fn from(message: String) -> Self {
        Self::bad_request(message)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.reason {
            Reason::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, refusal.full_explanation())
    }
}

impl From<PublishError> for ApiError {
    fn from(error: PublishError) -> Self {
        let status = match error {
            PublishError::NoRouting(_) => StatusCode::NOT_FOUND,
            PublishError::Inactive(_) | PublishError::Ambiguous(_) | PublishError::Refused(_) => {
                StatusCode::CONFLICT
            }
        };
        Self::new(status, error.to_string())
    }
}

impl From<RecordsError> for ApiError {
    fn from(error: RecordsError) -> Self {
        match error {
            RecordsError::Rows(_) => Self::bad_request(error.to_string()),
            _ => Refusal::from(error).into(),
        }
    }
}

impl From<MonitorError> for ApiError {
    fn from(error: MonitorError) -> Self {
        let status = match error {
            MonitorError::NotFound(_) => StatusCode::NOT_FOUND,
            MonitorError::Refused(_) => StatusCode::CONFLICT,
            MonitorError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        MonitorError::Store(error).into()
    }
}
