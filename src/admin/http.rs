//! Reading parameters and writing errors, the same way on every route.

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::body::{Payload, redact, text};
use crate::broker::PublishError;
use crate::config::friendlier;
use crate::model::{Reason, Refusal};
use crate::monitor::MonitorError;
use crate::store::StoreError;

pub(super) type Answer<T = axum::Json<Value>> = Result<T, ApiError>;

pub(super) fn answer(value: impl serde::Serialize) -> Answer {
    serde_json::to_value(value)
        .map(axum::Json)
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// `{"error": "..."}`, with a status.
pub struct ApiError(StatusCode, String);

impl ApiError {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, message.into())
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.0, axum::Json(json!({ "error": self.1 }))).into_response();
        let challenge = (
            header::WWW_AUTHENTICATE,
            header::HeaderValue::from_static("Bearer"),
        );
        response
            .headers_mut()
            .extend((self.0 == StatusCode::UNAUTHORIZED).then_some(challenge));
        response
    }
}

/// A mistake in the request.
impl From<String> for ApiError {
    fn from(message: String) -> Self {
        Self(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.reason {
            Reason::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, refusal.full_explanation())
    }
}

impl From<PublishError> for ApiError {
    fn from(error: PublishError) -> Self {
        match error {
            PublishError::NoRouting(text) => MonitorError::NotFound(text),
            PublishError::Refused(text) => MonitorError::Refused(text),
        }
        .into()
    }
}

impl From<MonitorError> for ApiError {
    fn from(error: MonitorError) -> Self {
        let status = match error {
            MonitorError::NotFound(_) => StatusCode::NOT_FOUND,
            MonitorError::Refused(_) => StatusCode::CONFLICT,
            MonitorError::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        MonitorError::Store(error).into()
    }
}

/// A JSON body, whatever its Content-Type. An empty one is `{}`.
pub(super) struct Input<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX)
            .await
            .map_err(|error| error.to_string())?;
        let text = text::read(&bytes, None)?;
        let parsed = serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text });
        parsed.map(Self).map_err(|error| {
            // Where in the body a value stood says nothing to somebody who used a command.
            let message = error.to_string();
            let problem = friendlier(
                message
                    .rsplit_once(" at line ")
                    .map_or(&message, |(problem, _)| problem),
            );
            if error.is_data() {
                problem
            } else {
                format!("the body is not JSON: {error}")
            }
            .into()
        })
    }
}

pub(super) struct Parameters<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Query::try_from_uri(&head.uri)
            .map(|Query(value)| Self(value))
            .map_err(|error| friendlier(&error.body_text()).into())
    }
}

/// The one variable in a route's path.
pub(super) struct Id<T>(pub T);

impl<S: Send + Sync, T: std::str::FromStr<Err: std::fmt::Display>> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Path(text) = Path::<String>::from_request_parts(head, state)
            .await
            .map_err(|error| error.body_text())?;
        text.parse()
            .map(Self)
            .map_err(|error: T::Err| ApiError::not_found(error.to_string()))
    }
}

/// Up to `most` bytes of a body, with stars for any password.
pub(super) fn shown(body: &Payload, most: usize) -> Value {
    let (text, is_clipped) = body.start(most);
    let text = if body.encoding() == encoding_rs::UTF_8 {
        text.into()
    } else {
        text::declare_utf8(text.into())
    };
    json!({ "text": redact(&text), "size": body.size(), "truncated": is_clipped, "content_type": body.media_type() })
}
