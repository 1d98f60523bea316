//! Who may use the admin side.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::{ApiError, api};
use crate::config::{Access, OperatorRole};
use crate::model::{clip, keywords};

/// Payloads are hostile: nothing but the monitor's own files may run, load or frame anything.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// What the role operate may post to, besides an edit. Every other change needs the role admin.
const OPERATING_ROUTES: [&str; 8] = [
    "/api/actions",
    "/api/decode",
    "/api/pause",
    "/api/ping",
    "/api/replay",
    "/api/resume",
    "/api/verify",
    "/api/wait",
];

keywords! {
    /// What a request's token allows.
    pub enum Role {
        /// Has no token where one is needed. Gets only the sign-in page and a bare health check.
        Unauthenticated = "none",
        /// Sees no bodies and takes no actions.
        Reader = "read-only",
        Administrator = "full",
    }
}

/// Whose token a request has.
#[derive(Clone)]
pub struct Identity {
    pub(super) role: Role,
    pub(super) operator: Option<api::Operator>,
}

impl From<Role> for Identity {
    fn from(role: Role) -> Self {
        Self {
            role,
            operator: None,
        }
    }
}

impl Identity {
    /// The name under which an action is recorded. Nobody can pass for a named operator.
    pub(super) fn actor(&self, claimed: &api::Actor, access: &Access) -> Result<String, String> {
        if let Some(operator) = &self.operator {
            return Ok(operator.name.clone());
        }

        let name = claimed.name()?;
        if access
            .operators
            .iter()
            .any(|operator| operator.name.eq_ignore_ascii_case(&name))
        {
            return Ok(format!("{name} (by the admin token)"));
        }
        Ok(name)
    }
}

impl Role {
    pub(super) fn sees_bodies(self) -> bool {
        self == Self::Administrator
    }

    pub(super) fn check_sees_bodies(self) -> Result<(), ApiError> {
        if !self.sees_bodies() {
            return Err(ApiError::forbidden("a read-only token sees no bodies"));
        }
        Ok(())
    }
}

/// `path` is the request's, without its space.
pub(super) fn admit(
    head: &Parts,
    path: &str,
    access: &Access,
    own_host: &str,
) -> Result<Identity, ApiError> {
    let request = RequestHead { head, path };
    request.check_host(access, own_host)?;
    request.check_site()?;

    let identity = request.identity(access)?;
    request.check_permission(&identity)?;
    Ok(identity)
}

/// Adds the headers that every reply of the admin side has.
pub(super) fn harden(headers: &mut HeaderMap) {
    let fixed = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in fixed {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

/// A request, as far as its head tells who sent it and what for.
struct RequestHead<'a> {
    head: &'a Parts,
    path: &'a str,
}

impl RequestHead<'_> {
    /// A page can point its own name at this address, and would then count as the same site.
    fn check_host(&self, access: &Access, own_host: &str) -> Result<(), ApiError> {
        let authority = self.authority().parse::<Authority>().ok();
        let host = authority.as_ref().map_or("", Authority::host);
        let host = host.trim_matches(['[', ']']);

        let configured = access.hosts.iter().map(String::as_str);
        let is_known = configured
            .chain(["localhost", own_host])
            .any(|known| known.eq_ignore_ascii_case(host));
        if is_known || host.parse::<IpAddr>().is_ok() {
            return Ok(());
        }

        Err(ApiError::forbidden(format!(
            "the admin side does not answer under the name \"{}\". If it is yours, add it to \
             admin.hosts.",
            clip(host, 100)
        )))
    }

    fn check_site(&self) -> Result<(), ApiError> {
        let is_own = |origin: &str| match origin.split_once("://") {
            Some((_, site)) => site.eq_ignore_ascii_case(self.authority()),
            None => false,
        };
        let is_foreign_origin = self.header("origin").is_some_and(|origin| !is_own(origin));
        let fetch_site = self.header("sec-fetch-site");
        let is_foreign_site = !matches!(fetch_site, None | Some("same-origin" | "none"));

        // A link from elsewhere may open the monitor's page, which holds no data.
        if is_foreign_origin || (is_foreign_site && !self.opens_page()) {
            return Err(ApiError::forbidden(
                "the admin side refuses requests from another site's page",
            ));
        }
        Ok(())
    }

    fn identity(&self, access: &Access) -> Result<Identity, ApiError> {
        if !access.needs_token() {
            return Ok(Role::Administrator.into());
        }

        let Some(offered) = self.bearer_token() else {
            if self.opens_page() || (self.only_reads() && self.path == "/api/health") {
                return Ok(Role::Unauthenticated.into());
            }
            return Err(unauthorized(
                "this gateway needs its admin token. Send Authorization: Bearer TOKEN; commands \
                 take it from PSIGW_TOKEN.",
            ));
        };

        if let Some(operator) = access.operators.iter().find(|it| it.token.matches(offered)) {
            return Ok(Identity {
                role: match operator.role {
                    OperatorRole::View => Role::Reader,
                    OperatorRole::Operate | OperatorRole::Admin => Role::Administrator,
                },
                operator: Some(api::Operator {
                    name: operator.name.clone(),
                    role: operator.role,
                }),
            });
        }

        let shared = [
            (&access.token, Role::Administrator),
            (&access.read_token, Role::Reader),
        ];
        let mut shared = shared.into_iter();
        match shared.find(|(token, _)| token.as_ref().is_some_and(|it| it.matches(offered))) {
            Some((_, role)) => Ok(role.into()),
            None => Err(unauthorized("the admin token is wrong")),
        }
    }

    fn check_permission(&self, identity: &Identity) -> Result<(), ApiError> {
        if self.only_reads() {
            return Ok(());
        }
        if identity.role != Role::Administrator {
            return Err(ApiError::forbidden("a read-only token takes no actions"));
        }

        let is_edit = self.path.starts_with("/api/messages/") && self.path.ends_with("/edit");
        let is_operating = is_edit || OPERATING_ROUTES.contains(&self.path);
        match &identity.operator {
            Some(operator) if operator.role == OperatorRole::Operate && !is_operating => {
                Err(ApiError::forbidden(format!(
                    "this needs the role admin, and {} has the role operate",
                    operator.name
                )))
            }
            _ => Ok(()),
        }
    }

    /// A value that is not text matches nothing, but still counts as given.
    fn header(&self, name: &str) -> Option<&str> {
        let value = self.head.headers.get(name)?;
        Some(value.to_str().unwrap_or("?"))
    }

    fn authority(&self) -> &str {
        let in_url = self.head.uri.authority().map(Authority::as_str);
        in_url.or(self.header("host")).unwrap_or("localhost")
    }

    fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
    }

    fn only_reads(&self) -> bool {
        matches!(self.head.method, Method::GET | Method::HEAD)
    }

    /// It asks for a file of the web monitor, and for nothing of the API.
    fn opens_page(&self) -> bool {
        let is_api = self.path.starts_with("/api/") || self.path == "/metrics";
        self.only_reads() && !is_api
    }
}

fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, message)
}
