//! The keys that say how to call an HTTP server, which nodes and handlers share.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Uri};

use super::certificate::{authorities, identity};
use super::secret::secret;
use crate::body::base64;
use crate::catalog::{ClientTls, Endpoint};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, BasicTable, EndpointKeys};
use crate::model::{Secret, extra_header_name};

pub(super) fn endpoint(keys: EndpointKeys, report: &mut Diagnostics) -> Endpoint {
    if let (None, [backup, ..]) = (keys.url, keys.backup_urls) {
        report.error(
            backup.span(),
            "backup_urls stand in for a url. Add the url.",
        );
    }

    let urls = keys.url.into_iter().chain(keys.backup_urls);
    Endpoint {
        urls: urls.filter_map(|given| url(given, report)).collect(),
        headers: headers(&keys, report),
        compress: keys.compress,
        tls: ClientTls {
            ca: keys.ca.and_then(|path| authorities(path, report)),
            identity: keys.identity.and_then(|table| identity(table, report)),
        },
        ..Endpoint::default()
    }
}

pub(super) fn url(given: &At<String>, report: &mut Diagnostics) -> Option<Uri> {
    if given.contains(['{', '}']) {
        report.warn(
            given.span(),
            "a url is no template, so its braces are sent as they are written. Remove them, or \
             write %7B and %7D if they are meant.",
        );
    }
    report.ok(given.span(), parse_url(given.trim()))
}

fn parse_url(text: &str) -> Result<Uri, String> {
    let url = text
        .parse::<Uri>()
        .ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or(
            "this is not an http:// or https:// URL. Write it like \"http://127.0.0.1:9000/in\". \
             A node's url may also start with sftp:// or kafka://.",
        )?;

    let authority = url.authority().map_or("", |authority| authority.as_str());
    if authority.contains('@') {
        return Err("a URL holds no user or password. Put them in \
                    basic = { user = \"...\", password = \"...\" }."
            .into());
    }
    Ok(url)
}

/// The extra headers, and the one for Basic authentication.
fn headers(keys: &EndpointKeys, report: &mut Diagnostics) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(table) = keys.headers {
        for (name, value) in table.iter() {
            let value = HeaderValue::try_from(value.reveal()).ok();
            let Some((name, value)) = extra_header_name(name).zip(value) else {
                let message = format!("the header \"{name}\" cannot be sent as it is.");
                report.error(table.span(), message);
                continue;
            };
            headers.append(name, value);
        }
    }

    if let Some(basic) = keys.basic
        && let Some(value) = basic_authorization(basic, report)
    {
        headers.append(AUTHORIZATION, value);
    }
    headers
}

fn basic_authorization(basic: &BasicTable, report: &mut Diagnostics) -> Option<HeaderValue> {
    let password = secret(&basic.password, &basic.password_env, report);
    let password = password.as_ref().map_or("", Secret::reveal);

    HeaderValue::try_from(base64::basic_credentials(&basic.user, password)).ok()
}
