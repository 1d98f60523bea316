//! Who may use the admin side.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::ApiError;
use crate::config::Access;
use crate::model::{clip, keywords};

keywords! {
    pub enum Role {
        /// Has no token where one is needed, and gets only the sign-in page and a bare health check.
        Unauthenticated = "none",
        /// Sees no bodies and takes no actions.
        Reader = "read-only",
        Administrator = "full",
    }
}

impl Role {
    pub(super) fn sees_bodies(self) -> Result<(), ApiError> {
        (self == Self::Administrator)
            .then_some(())
            .ok_or_else(|| ApiError::new(StatusCode::FORBIDDEN, "a read-only token sees no bodies"))
    }
}

pub(super) fn admit(
    head: &Parts,
    path: &str,
    access: &Access,
    own_host: &str,
) -> Result<Role, ApiError> {
    let value = |name: &str| {
        head.headers
            .get(name)
            .map(|value| value.to_str().unwrap_or("?"))
    };
    let is_read = head.method == Method::GET || head.method == Method::HEAD;
    let is_api = path.starts_with("/api/") || path == "/metrics";
    let authority = head
        .uri
        .authority()
        .map(Authority::as_str)
        .or(value("host"))
        .unwrap_or("localhost");

    // A page can point its own name at this address, and would then count as the same site.
    let host = authority
        .parse::<Authority>()
        .map(|authority| authority.host().trim_matches(['[', ']']).to_owned())
        .unwrap_or_default();
    let mut known = access
        .hosts
        .iter()
        .map(String::as_str)
        .chain(["localhost", own_host]);
    if host.parse::<IpAddr>().is_err() && !known.any(|known| known.eq_ignore_ascii_case(&host)) {
        let explanation = format!(
            "the admin side does not answer under the name \"{}\". If it is yours, add it to admin.hosts.",
            clip(&host, 100)
        );
        return Err(ApiError::new(StatusCode::FORBIDDEN, explanation));
    }
    let is_foreign_origin = value("origin").is_some_and(|origin| {
        !origin
            .split_once("://")
            .is_some_and(|(_, site)| site.eq_ignore_ascii_case(authority))
    });
    let is_foreign_site =
        value("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    // A link from elsewhere may open the monitor's page, which holds no data.
    if is_foreign_origin || (is_foreign_site && (is_api || !is_read)) {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "the admin side refuses requests from another site's page",
        ));
    }

    let Some(token) = &access.token else {
        return Ok(Role::Administrator);
    };
    let bearer = value("authorization")
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer"));
    let offered = bearer.map(|(_, token)| token.trim());
    match offered {
        Some(offered) if token.matches(offered) => Ok(Role::Administrator),
        Some(offered)
            if access
                .read_token
                .as_ref()
                .is_some_and(|token| token.matches(offered)) =>
        {
            is_read.then_some(Role::Reader).ok_or_else(|| {
                ApiError::new(StatusCode::FORBIDDEN, "a read-only token takes no actions")
            })
        }
        None if is_read && (!is_api || path == "/api/health") => Ok(Role::Unauthenticated),
        None => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "this gateway needs its admin token. Send Authorization: Bearer TOKEN; commands take it from PSIGW_TOKEN.",
        )),
        Some(_) => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "the admin token is wrong",
        )),
    }
}

/// Payloads are hostile: nothing but the monitor's own files may run, load or frame anything.
pub(super) fn harden(headers: &mut HeaderMap) {
    const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
        base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
    let fixed = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
}
