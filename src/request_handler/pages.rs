//! Requests that carry no message.

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode, header};

use crate::broker::ConfigSnapshot;
use crate::connector::{self, Connector, Wire, describe};

/// What a GET for a status page or a service's description gets, and what a method that the connector lacks does.
pub(super) fn page(
    setup: &ConfigSnapshot,
    head: &Parts,
    connector: Connector,
    tail: &str,
    is_tls: bool,
) -> Option<Response<Bytes>> {
    if head.method == Method::POST {
        return None;
    }
    let is_get = head.method == Method::GET || head.method == Method::HEAD;
    let wire = Wire::new(head, tail, Bytes::new());
    let base = || {
        let forwarded = |name| {
            head.headers
                .get(name)?
                .to_str()
                .ok()?
                .split(',')
                .next()
                .map(str::trim)
        };
        let scheme = if forwarded("x-forwarded-proto").map_or(is_tls, |scheme| scheme == "https") {
            "https"
        } else {
            "http"
        };
        let host = forwarded("x-forwarded-host")
            .or(head.uri.authority().map(|host| host.as_str()))
            .or(forwarded("host"))
            .unwrap_or("localhost");
        format!(
            "{scheme}://{host}{}/PSIGW",
            head.uri.path().split("/PSIGW/").next().unwrap_or_default()
        )
    };
    match connector {
        Connector::PeopleSoft | Connector::Ps81 if is_get => Some(connector::status_page()),
        // A HEAD must not publish anything.
        Connector::Http if head.method == Method::HEAD => Some(connector::status_page()),
        _ if is_get || connector == Connector::Rest => {
            describe::serve(&setup.config.catalog, connector, &wire, base)
        }
        _ => {
            let mut page = connector::explained(
                StatusCode::METHOD_NOT_ALLOWED,
                &format!(
                    "{} takes POST and GET, and not {}.",
                    connector.name(),
                    head.method
                ),
            );
            page.headers_mut()
                .insert(header::ALLOW, header::HeaderValue::from_static("GET, POST"));
            Some(page)
        }
    }
}
