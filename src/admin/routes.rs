//! The table of routes, from which the router and the OpenAPI document are both made.

use axum::Router;
use axum::routing::{MethodFilter, MethodRouter, on};
use http::{Method, StatusCode, Uri};

#[cfg(test)]
use super::openapi::{Operation, Signature};
use super::{
    AdminState, ApiError, actions, calls, catalog, harness, journal, messages, metrics, preview,
    records, status, tools,
};
use crate::model::{clip, did_you_mean, list};

/// One method on one path.
pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    handler: MethodRouter<AdminState>,
    #[cfg(test)]
    pub summary: &'static str,
    /// Adds what the handler's signature says about its request and its reply.
    #[cfg(test)]
    pub describe: fn(&mut Operation),
}

/// A route's doc comment is its summary.
macro_rules! routes {
    ($(#[doc = $summary:literal] $method:ident $path:literal $handler:path;)+) => {
        vec![$(Route {
            method: Method::$method,
            path: $path,
            handler: on(MethodFilter::$method, $handler),
            #[cfg(test)]
            summary: $summary,
            #[cfg(test)]
            describe: |operation| $handler.describe(operation),
        }),+]
    };
}

pub(super) fn all() -> Vec<Route> {
    routes! {
        /// 200 once ready, and what needs a person. Without a needed token, only `ready`
        GET "/api/health" status::health;
        /// What this token may do, and which gateway this is
        GET "/api/session" status::session;
        /// Counters since the start
        GET "/api/stats" status::stats;
        /// This document
        GET "/api/openapi.json" status::openapi;
        /// Prometheus text
        GET "/metrics" metrics::scrape;

        /// The journal, oldest first
        GET "/api/requests" journal::list;
        /// One request in full
        GET "/api/requests/{number}" journal::show;
        /// The HTTP body with which that request can be sent again, without its passwords
        GET "/api/requests/{number}/resend" journal::resend;
        /// The stubs that this space sees, and its state
        GET "/api/stubs" harness::stubs;
        /// Add a stub
        POST "/api/stubs" harness::add_stub;
        /// Remove an added stub
        DELETE "/api/stubs/{id}" harness::remove_stub;
        /// The faults that this space sees
        GET "/api/faults" harness::faults;
        /// Add a fault
        POST "/api/faults" harness::add_fault;
        /// Remove an added fault
        DELETE "/api/faults/{id}" harness::remove_fault;
        /// Check what arrived. It answers 200 whether or not that holds
        POST "/api/verify" harness::verify;
        /// Forget this space's journal, state, own rows, and added stubs and faults
        POST "/api/reset" harness::reset;
        /// The named spaces in use
        GET "/api/spaces" harness::spaces;
        /// Reset this space, and free its place
        DELETE "/api/space" harness::remove_space;
        /// With --learn, the catalog seen so far
        GET "/api/learned" harness::learned;

        /// The records, with their fields and their numbers of rows in this space
        GET "/api/records" records::list;
        /// A record's rows in this space, in key order
        GET "/api/records/{name}" records::rows;
        /// Replace a record's rows in this space, from JSON or CSV. It publishes nothing
        PUT "/api/records/{name}" records::replace;
        /// Publish all of a record's rows, or what a CSV file changes in them
        POST "/api/records/{name}/publish" records::publish;

        /// The definitions, without secrets
        GET "/api/catalog" catalog::show;
        /// Which transaction a request would resolve to
        GET "/api/resolve" catalog::resolve;

        /// Instances and contracts, newest first. A search gives each instance before its contracts
        GET "/api/messages" messages::list;
        /// The message that an instance or contract belongs to, and why that item is where it is
        GET "/api/messages/{id}" messages::show;
        /// One segment of an item's body
        GET "/api/messages/{id}/body" messages::body;
        /// The first 20 requests that a contract becomes. It runs the steps, and sends nothing
        GET "/api/messages/{id}/preview" preview::show;
        /// Replace one segment of an item's body
        POST "/api/messages/{id}/edit" actions::edit;
        /// Who did what, newest first
        GET "/api/actions" actions::list;
        /// Act on ids, or on all that a filter matches. Each refusal is listed, under status 200
        POST "/api/actions" actions::act;
        /// Send one node again what it was sent in a period, under new ids
        POST "/api/replay" actions::replay;
        /// Index stored messages by today's search_by. Repeat it with `after` until `next` is null
        POST "/api/reindex" actions::reindex;
        /// Pause the domain, a queue, a node or a dispatcher
        POST "/api/pause" actions::pause;
        /// Resume the domain, a queue, a node or a dispatcher
        POST "/api/resume" actions::resume;
        /// Archive and purge now. Ages default to the config's
        POST "/api/archive" actions::archive;
        /// Logged synchronous calls, newest first
        GET "/api/calls" calls::list;
        /// One logged call
        GET "/api/calls/{id}" calls::show;

        /// Publish as the local node. With no body, one is generated
        POST "/api/publish" tools::publish;
        /// Wait until stored messages are delivered. It answers 200 whether or not they are
        POST "/api/wait" tools::wait;
        /// See whether a node answers
        POST "/api/ping" tools::ping;
        /// Send a test message to this gateway, as a sender would
        POST "/api/send" tools::send;
        /// Decode BASE64, or every body in a gateway log
        POST "/api/decode" tools::decode;
    }
}

pub(super) fn router(state: AdminState) -> Router {
    let mut router = Router::new();
    for route in all() {
        router = router.route(route.path, route.handler);
    }

    router
        .fallback(no_route)
        .method_not_allowed_fallback(no_route)
        .with_state(state)
}

async fn no_route(method: Method, url: Uri) -> ApiError {
    let routes = all();
    let path = url.path();

    let on_this_path = routes.iter().filter(|route| route.path == path);
    let methods = list(on_this_path.map(|route| &route.method));
    if !methods.is_empty() {
        let message = format!("{path} takes {methods}, and not {method}");
        return ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message);
    }

    let fix = if path.contains("/PSIGW/") {
        "This is the admin port. Senders use the other one.".into()
    } else {
        did_you_mean(path, routes.iter().map(|route| route.path))
            .unwrap_or_else(|| "/api/openapi.json lists them.".into())
    };
    let path = clip(path, 100);
    ApiError::not_found(format!("there is no route {method} {path}. {fix}"))
}
