//! Reads a request's body, query and path, with errors that name the fix.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::{ApiError, Identity};
use crate::body::text;
use crate::config::friendlier;
use crate::harness::Space;

/// The space that the request's path or header names.
pub(super) type InSpace = Extension<Arc<Space>>;

/// Whose token the request has.
pub(super) type Caller = Extension<Identity>;

/// A JSON body, whatever its Content-Type. An empty one is `{}`.
pub(super) struct Input<T>(pub T);

/// A record's rows, still to be parsed: JSON, unless its Content-Type is `text/csv`.
pub(super) enum JsonOrCsv {
    Json(String),
    Csv(String),
}

/// The query's parameters.
pub(super) struct Parameters<T>(pub T);

/// The one variable in a route's path.
pub(super) struct Id<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        Self::parse(&body_text(request).await?)
    }
}

impl<T: DeserializeOwned> Input<T> {
    pub fn parse(text: &str) -> Result<Self, ApiError> {
        if text.trim_start().starts_with('[') {
            return Err(ApiError::bad_request(
                "the body is a list, and must be a JSON object that holds it under its key",
            ));
        }

        let json = if text.trim().is_empty() { "{}" } else { text };
        serde_json::from_str(json).map(Self).map_err(json_mistake)
    }
}

impl<S: Sync> FromRequest<S> for JsonOrCsv {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let media_type = request.headers().get(http::header::CONTENT_TYPE);
        if media_type.is_some_and(|it| it.as_bytes().to_ascii_lowercase().starts_with(b"text/csv"))
        {
            return body_text(request).await.map(Self::Csv);
        }
        body_text(request).await.map(Self::Json)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match Query::try_from_uri(&head.uri) {
            Ok(Query(parameters)) => Ok(Self(parameters)),
            Err(error) => Err(ApiError::bad_request(friendlier(&error.body_text()))),
        }
    }
}

impl<S: Send + Sync, T: FromStr<Err: Display>> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let variable = Path::<String>::from_request_parts(head, state).await;
        let Path(text) = variable.map_err(|error| error.body_text())?;

        match text.parse() {
            Ok(id) => Ok(Self(id)),
            Err(error) => Err(ApiError::not_found(error.to_string())),
        }
    }
}

async fn body_text(request: Request) -> Result<String, ApiError> {
    // The listener has read the body already, within its limit.
    let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await;
    let bytes = bytes.map_err(|error| error.to_string())?;
    Ok(text::read(&bytes, None)?.into_owned())
}

fn json_mistake(error: serde_json::Error) -> ApiError {
    if !error.is_data() {
        return ApiError::bad_request(format!("the body is not JSON: {error}"));
    }

    // Where in the body a value stood says nothing to somebody who used a command.
    let message = error.to_string();
    let (problem, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
    ApiError::bad_request(friendlier(problem))
}
