//! The JSON API and the web monitor. `schemas/admin.openapi.json` describes the routes.

mod actions;
mod catalog;
mod csv;
mod guard;
mod http;
mod journal;
mod messages;
mod selection;
mod status;
mod testing;
mod tools;
mod web;

use std::sync::Arc;

use ::http::request::Parts;
use ::http::{Method, Response, StatusCode};
use axum::Router;
use axum::routing::{MethodFilter, MethodRouter, on};
use bytes::Bytes;
use http_body_util::BodyExt;
use tower_service::Service;

pub use self::guard::Role;
pub use self::http::ApiError;
use crate::broker::Broker;
use crate::harness::{Harness, split_space};
use crate::model::did_you_mean;
use crate::monitor::Monitor;
use crate::request_handler::RequestHandler;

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

fn routes() -> Vec<(Method, &'static str, MethodRouter<AdminState>)> {
    macro_rules! routes {
        ($($method:ident $path:literal $handler:path;)+) => { vec![$((Method::$method, $path, on(MethodFilter::$method, $handler))),+] };
    }
    routes! {
        GET "/api/health" status::health;
        GET "/api/session" status::session;
        GET "/api/stats" status::stats;
        GET "/api/openapi.json" status::openapi;
        GET "/metrics" status::metrics;
        GET "/api/requests" journal::list;
        GET "/api/requests/{number}" journal::show;
        GET "/api/stubs" testing::stubs;
        POST "/api/stubs" testing::add_stub;
        DELETE "/api/stubs/{id}" testing::remove_stub;
        GET "/api/faults" testing::faults;
        POST "/api/faults" testing::add_fault;
        DELETE "/api/faults/{id}" testing::remove_fault;
        POST "/api/verify" testing::verify;
        POST "/api/reset" testing::reset;
        GET "/api/spaces" testing::spaces;
        DELETE "/api/space" testing::remove_space;
        GET "/api/learned" testing::learned;
        GET "/api/catalog" catalog::show;
        GET "/api/resolve" catalog::resolve;
        GET "/api/messages" messages::list;
        GET "/api/messages/{id}" messages::show;
        GET "/api/messages/{id}/body" messages::body;
        POST "/api/messages/{id}/edit" actions::edit;
        GET "/api/actions" actions::list;
        POST "/api/actions" actions::act;
        POST "/api/pause" actions::pause;
        POST "/api/resume" actions::resume;
        POST "/api/archive" actions::archive;
        GET "/api/calls" messages::calls;
        GET "/api/calls/{id}" messages::call;
        POST "/api/publish" tools::publish;
        POST "/api/ping" tools::ping;
        POST "/api/send" tools::send;
        POST "/api/decode" tools::decode;
    }
}

impl Admin {
    pub fn new(state: AdminState, own_host: &str) -> Self {
        let router = routes()
            .into_iter()
            .fold(Router::new(), |router, (_, path, handler)| {
                router.route(path, handler)
            });
        let router = router
            .fallback(no_route)
            .method_not_allowed_fallback(no_route)
            .with_state(state.clone());
        Self {
            router,
            state,
            own_host: own_host.into(),
        }
    }

    /// Decides, before the body is read, whether a request may go on.
    pub fn admit(&self, head: &Parts) -> Result<Role, ApiError> {
        guard::admit(
            head,
            split_space(head.uri.path(), &head.headers).1,
            &self.state.broker.snapshot().config.settings.access,
            &self.own_host,
        )
    }

    pub async fn respond(
        &self,
        mut head: Parts,
        admitted: Result<(Role, Bytes), ApiError>,
    ) -> Response<Bytes> {
        let response = match admitted
            .and_then(|(role, body)| self.prepare(&mut head, role).map(|page| (page, body)))
        {
            Err(error) => axum::response::IntoResponse::into_response(error),
            Ok((Some(page), _)) => page,
            Ok((None, body)) => {
                let Ok(response) = self
                    .router
                    .clone()
                    .call(::http::Request::from_parts(
                        head,
                        axum::body::Body::from(body),
                    ))
                    .await;
                response
            }
        };
        let (mut parts, body) = response.into_parts();
        guard::harden(&mut parts.headers);
        Response::from_parts(
            parts,
            body.collect()
                .await
                .map(|body| body.to_bytes())
                .unwrap_or_default(),
        )
    }

    /// Takes the space out of the path, and gives the routes their role and space. A file of the web monitor needs no route.
    fn prepare(
        &self,
        head: &mut Parts,
        role: Role,
    ) -> Result<Option<axum::response::Response>, ApiError> {
        let (space, path) = split_space(head.uri.path(), &head.headers);
        if let Some(page) = web::file(&head.method, head.uri.path(), path) {
            return Ok(Some(page));
        }
        let url = head
            .uri
            .query()
            .map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
        let space = self.state.harness.space(if role == Role::Unauthenticated {
            ""
        } else {
            space
        })?;
        head.uri = url
            .parse()
            .map_err(|_| ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))?;
        head.extensions.insert(role);
        head.extensions.insert(space);
        Ok(None)
    }
}

async fn no_route(method: Method, url: ::http::Uri) -> ApiError {
    let (routes, path) = (routes(), url.path());
    let methods = crate::model::list(
        routes
            .iter()
            .filter(|(_, known, _)| *known == path)
            .map(|(method, ..)| method),
    );
    let fix = match did_you_mean(path, routes.iter().map(|(_, path, _)| *path)) {
        _ if !methods.is_empty() => {
            return ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("{path} takes {methods}, and not {method}"),
            );
        }
        _ if path.contains("/PSIGW/") => {
            "This is the admin port. Senders use the other one.".into()
        }
        near => near.unwrap_or_else(|| "/api/openapi.json lists them.".into()),
    };
    ApiError::new(
        StatusCode::NOT_FOUND,
        format!(
            "there is no route {method} {}. {fix}",
            crate::model::clip(path, 100)
        ),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_openapi_document_lists_exactly_the_routes() {
        let document: serde_json::Value = serde_json::from_str(super::status::OPENAPI).unwrap();
        let paths = document["paths"].as_object().unwrap().iter();
        let documented: BTreeSet<_> = paths
            .flat_map(|(path, item)| {
                item.as_object()
                    .unwrap()
                    .keys()
                    .map(move |method| format!("{method} {path}"))
            })
            .collect();
        let served: BTreeSet<_> = super::routes()
            .iter()
            .map(|(method, path, _)| format!("{} {path}", method.as_str().to_lowercase()))
            .collect();
        assert_eq!(documented, served);
    }
}
