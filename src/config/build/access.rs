//! The keys of a node that say how it is reached: `oauth2`, `proxy` and `rate`.

use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, Uri};

use super::endpoint::url;
use super::secret::secret;
use crate::body::base64;
use crate::catalog::{Endpoint, OAuth2, Proxy};
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, NodeTable, OAuth2Table};
use crate::model::percent_decoded;

/// One request a day.
const MIN_RATE: f64 = 1.0 / 86_400.0;

/// `endpoint` with what only a node's can have.
pub(super) fn with_access(
    mut endpoint: Endpoint,
    table: &NodeTable,
    report: &mut Diagnostics,
) -> Endpoint {
    if let Some(given) = &table.oauth2 {
        if endpoint.headers.contains_key(AUTHORIZATION) {
            let message = "oauth2 sets the Authorization header. Remove basic, or that header.";
            report.error(given.span(), message);
        }
        endpoint.oauth2 = oauth2(given, report);
    }
    if let Some(rate) = &table.rate {
        endpoint.interval = report.ok(rate.span(), interval(**rate));
    }
    endpoint.proxy = proxy(table, report);

    let has_access = table.oauth2.is_some() || table.rate.is_some() || endpoint.proxy.is_some();
    if has_access && table.url.is_none() && table.reply_url.is_none() {
        let message = "oauth2, proxy and rate are for a node that has a url. Add one.";
        report.error(table.name.span(), message);
    }
    endpoint
}

fn oauth2(table: &At<OAuth2Table>, report: &mut Diagnostics) -> Option<OAuth2> {
    let token_url = url(&table.token_url, report);
    let client_secret = secret(&table.client_secret, &table.client_secret_env, report);
    if client_secret.is_none() && table.client_secret_env.is_none() {
        let message = "oauth2 needs a client_secret or a client_secret_env.";
        report.error(table.span(), message);
    }

    Some(OAuth2 {
        token_url: token_url?,
        client_id: table.client_id.clone(),
        client_secret: client_secret?,
        client_auth: table.client_auth,
        scope: table.scope.clone(),
        audience: table.audience.clone(),
    })
}

fn interval(rate: f64) -> Result<Duration, String> {
    if !(MIN_RATE..f64::INFINITY).contains(&rate) {
        let message = "rate is the most requests in a second, and at least one a day. Write a \
                       number such as 10 or 0.5.";
        return Err(message.into());
    }
    Ok(Duration::from_secs_f64(1.0 / rate))
}

/// Its URL may hold a password, and so is a secret.
fn proxy(table: &NodeTable, report: &mut Diagnostics) -> Option<Proxy> {
    let in_place = table.proxy.as_deref().cloned();
    let text = secret(&in_place, &table.proxy_env, report)?;

    let span = match &table.proxy {
        Some(given) => given.span(),
        None => table.proxy_env.as_ref()?.span(),
    };
    let parsed = parse_proxy(text.reveal()).ok_or_else(|| {
        "a proxy is written like \"http://proxy.example.edu:3128\", or \
         \"http://user:password@proxy.example.edu:3128\"."
            .into()
    });
    report.ok(span, parsed)
}

fn parse_proxy(text: &str) -> Option<Proxy> {
    let rest = text.strip_prefix("http://")?;
    let (credentials, server) = match rest.rsplit_once('@') {
        Some((credentials, server)) => (Some(credentials), server),
        None => (None, rest),
    };

    // What is wrongly written after the colon may be a password, which errors would show.
    let url: Uri = format!("http://{server}").parse().ok()?;
    let address = match url.port_u16() {
        Some(port) => format!("{}:{port}", url.host()?),
        None => url.host()?.into(),
    };
    if address != server.trim_end_matches('/') {
        return None;
    }

    let authorization = credentials.and_then(|credentials| {
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let value = base64::basic_credentials(&percent_decoded(user), &percent_decoded(password));
        HeaderValue::try_from(value).ok()
    });
    Some(Proxy { url, authorization })
}
