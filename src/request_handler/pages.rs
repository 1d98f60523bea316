//! Requests that carry no message.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode, header};

use crate::catalog::Catalog;
use crate::connector::{self, Connector, Wire, describe};

/// The reply to a request for a status page or a service's description, or with a method that its
/// connector does not take.
pub(super) fn page(
    catalog: &Catalog,
    head: &Parts,
    connector: Connector,
    tail: &str,
    is_tls: bool,
) -> Option<Response<Bytes>> {
    if head.method == Method::POST {
        return None;
    }

    let is_get = head.method == Method::GET || head.method == Method::HEAD;
    match connector {
        Connector::PeopleSoft | Connector::Ps81 if is_get => Some(connector::status_page()),
        // A HEAD must not publish anything.
        Connector::Http if head.method == Method::HEAD => Some(connector::status_page()),
        _ if is_get || connector == Connector::Rest => {
            let wire = Wire::new(head, tail, Bytes::new());
            describe::serve(catalog, connector, &wire, || base_url(head, is_tls))
        }
        _ => Some(wrong_method(connector, &head.method)),
    }
}

/// The gateway's URL up to `/PSIGW`, as the client sees it through any proxy.
fn base_url(head: &Parts, is_tls: bool) -> String {
    let first_value = |name| {
        let values = head.headers.get(name)?.to_str().ok()?;
        values.split(',').next().map(str::trim)
    };

    let is_https = first_value("x-forwarded-proto").map_or(is_tls, |scheme| scheme == "https");
    let scheme = if is_https { "https" } else { "http" };
    let host = first_value("x-forwarded-host")
        .or(head.uri.authority().map(|host| host.as_str()))
        .or(first_value("host"))
        .unwrap_or("localhost");
    let prefix = head.uri.path().split("/PSIGW/").next().unwrap_or_default();
    format!("{scheme}://{host}{prefix}/PSIGW")
}

fn wrong_method(connector: Connector, method: &Method) -> Response<Bytes> {
    let explanation = format!("{} takes POST and GET, and not {method}.", connector.name());
    let mut page = connector::explained(StatusCode::METHOD_NOT_ALLOWED, &explanation);
    page.headers_mut()
        .insert(header::ALLOW, HeaderValue::from_static("GET, POST"));
    page
}
