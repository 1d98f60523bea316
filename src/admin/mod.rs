//! The JSON API and the web monitor.
//!
//! `routes` lists the routes, `api` holds their requests and replies, and `guard` decides who may
//! use them. Most other files hold the handlers of one group of routes.

mod actions;
pub mod api;
mod backlog_metrics;
mod calls;
mod catalog;
mod error;
mod extract;
mod guard;
mod harness;
mod journal;
mod messages;
mod metrics;
#[cfg(test)]
mod openapi;
mod preview;
mod records;
mod reply;
mod resend;
mod routes;
mod selection;
mod status;
mod tools;
mod visibility;
mod web;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::BodyExt;
use tower_service::Service;

pub use self::error::ApiError;
pub use self::guard::{Identity, Role};
use crate::broker::Broker;
use crate::harness::{Harness, split_space};
use crate::monitor::Monitor;
use crate::request_handler::RequestHandler;

/// Answers the requests that come to the admin port.
pub struct Admin {
    router: Router,
    state: AdminState,
    /// The host in `--admin`, under which it answers besides those of the config.
    own_host: String,
}

/// What every route can reach.
#[derive(Clone)]
pub struct AdminState {
    pub broker: Arc<Broker>,
    pub monitor: Arc<Monitor>,
    pub harness: Arc<Harness>,
    pub handler: Arc<RequestHandler>,
    /// Of the senders' listener.
    pub gateway_url: Arc<str>,
}

impl AdminState {
    /// The name under which an action is recorded.
    fn actor(&self, identity: &Identity, claimed: &api::Actor) -> Result<String, String> {
        identity.actor(claimed, &self.broker.snapshot().config.settings.access)
    }
}

impl Admin {
    pub fn new(state: AdminState, own_host: &str) -> Self {
        Self {
            router: routes::router(state.clone()),
            state,
            own_host: own_host.into(),
        }
    }

    /// Decides, before the body is read, whether a request may go on.
    pub fn admit(&self, head: &Parts) -> Result<Identity, ApiError> {
        let (_, path) = split_space(head.uri.path(), &head.headers);
        let snapshot = self.state.broker.snapshot();
        guard::admit(head, path, &snapshot.config.settings.access, &self.own_host)
    }

    /// `admitted` is the identity that `admit` gave and the body, or why either could not be had.
    pub async fn respond(
        &self,
        head: Parts,
        admitted: Result<(Identity, Bytes), ApiError>,
    ) -> Response<Bytes> {
        let response = match admitted {
            Ok((identity, body)) => self.route(head, identity, body).await.into_response(),
            Err(error) => error.into_response(),
        };

        let (mut head, body) = response.into_parts();
        guard::harden(&mut head.headers);
        let body = body.collect().await.unwrap_or_default();
        Response::from_parts(head, body.to_bytes())
    }

    async fn route(
        &self,
        mut head: Parts,
        identity: Identity,
        body: Bytes,
    ) -> Result<Response<Body>, ApiError> {
        let (space_name, path) = split_space(head.uri.path(), &head.headers);
        if let Some(file) = web::file(&head.method, head.uri.path(), path) {
            return Ok(file);
        }

        // Naming a space makes it, and a stranger must not use up their number.
        let space = match identity.role {
            Role::Unauthenticated => self.state.harness.space("")?,
            Role::Reader | Role::Administrator => self.state.harness.space(space_name)?,
        };
        let url_without_space = match head.uri.query() {
            Some(query) => format!("{path}?{query}"),
            None => path.to_owned(),
        };
        head.uri = url_without_space
            .parse()
            .map_err(|_| ApiError::not_found("there is no such route"))?;
        head.extensions.insert(identity.role);
        head.extensions.insert(identity);
        head.extensions.insert(space);

        let request = Request::from_parts(head, Body::from(body));
        let Ok(response) = self.router.clone().call(request).await;
        Ok(response)
    }
}
