//! A request as a person describes it, to `send`, `load` or the web monitor.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;

use super::{Connector, Outgoing, compose};
use crate::body::Payload;
use crate::model::{Field, FieldSource, IbInfo, Mode};

const UNSAFE_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'{')
    .add(b'}')
    .add(b'`');

/// Everything about a request but its URL and its body.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestSpec {
    /// By default the one that the URL names, else HttpListeningConnector.
    pub connector: Option<Connector>,
    pub from: Option<String>,
    pub password: Option<String>,
    pub operation: Option<String>,
    #[serde(rename = "type")]
    pub mode: Option<Mode>,
    pub version: Option<String>,
    pub to: Option<String>,
    pub message_id: Option<String>,
    pub user: Option<String>,
    pub user_password: Option<String>,
    /// For REST.
    pub method: Option<String>,
    /// For REST: the filled URI template.
    pub path: Option<String>,
    /// Each as "Name: value".
    pub headers: Vec<String>,
    pub compress: Option<bool>,
    pub wrapper: bool,
}

/// A request that lacks only its body.
#[derive(Clone)]
pub struct PreparedRequest {
    pub url: Uri,
    pub connector: Connector,
    pub ib_info: IbInfo,
    method: Option<Method>,
    headers: HeaderMap,
    compress: Option<bool>,
    wrapper: bool,
}

/// A URL, from one or from `host:port`. A bare number would be read as an IP address, so it is
/// refused.
pub fn whole_url(given: &str) -> Result<String, String> {
    let url = if given.contains("://") {
        given.to_owned()
    } else {
        format!("http://{given}")
    };

    let authority = url.split(['/', '?']).nth(2).unwrap_or_default();
    let host = authority.trim_start_matches(':');
    if host.bytes().all(|byte| byte.is_ascii_digit()) {
        let port = if host.is_empty() { "8000" } else { host };
        return Err(format!("it names no host. Write it like 127.0.0.1:{port}"));
    }
    Ok(url)
}

/// A gateway's URL up to `/PSIGW`, from that or from the URL of one of its connectors.
pub fn gateway_url(given: &str) -> Result<String, String> {
    let url = whole_url(given)?;
    let start = url.split("/PSIGW").next().unwrap_or_default();
    let start = start.trim_end_matches('/');

    let is_address =
        |url: Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none();
    if !start.parse().is_ok_and(is_address) {
        return Err("give a gateway's address, such as https://psft.example.edu".into());
    }
    Ok(start.into())
}

impl RequestSpec {
    pub fn ib_info(&self) -> IbInfo {
        let fields = [
            (Field::Node, self.from.as_deref()),
            (Field::Password, self.password.as_deref()),
            (Field::Operation, self.operation.as_deref()),
            (Field::Mode, self.mode.map(Mode::word)),
            (Field::Version, self.version.as_deref()),
            (Field::To, self.to.as_deref()),
            (Field::ExternalMessageId, self.message_id.as_deref()),
            (Field::User, self.user.as_deref()),
            (Field::UserPassword, self.user_password.as_deref()),
        ];

        let mut ib_info = IbInfo::default();
        for (field, value) in fields {
            ib_info.set_if_absent(field, value.unwrap_or_default(), FieldSource::Header);
        }
        ib_info
    }

    /// `url` is a connector's, or only a gateway's address.
    pub fn address(&self, url: &str) -> Result<PreparedRequest, String> {
        let (connector, url) = self.connector_and_url(&whole_url(url)?);
        let url = parse_url(&url)?;
        let method = self.method.as_deref().map(parse_method).transpose()?;

        let headers = self.headers.iter().map(|line| parse_header(line));
        let headers = headers
            .collect::<Option<_>>()
            .ok_or("a header is written as \"Name: value\"")?;

        let ib_info = self.ib_info();
        ib_info.check().map_err(|refusal| refusal.explanation)?;
        Ok(PreparedRequest {
            url,
            connector,
            ib_info,
            method,
            headers,
            compress: self.compress,
            wrapper: self.wrapper,
        })
    }

    /// Adds to `given` what it leaves out: the connector's path, and a REST operation's.
    fn connector_and_url(&self, given: &str) -> (Connector, String) {
        let (before_query, query) = given.split_at(given.find('?').unwrap_or(given.len()));
        let located = Connector::locate(before_query);
        let connector = self
            .connector
            .or(located.map(|(connector, _)| connector))
            .unwrap_or(Connector::Http);

        let mut url = before_query.to_owned();
        if located.is_none()
            && let Some(gateway) = gateway_address(before_query)
        {
            url = format!("{gateway}/PSIGW/{}", connector.name());
        }

        let names_an_operation = located.is_some_and(|(_, tail)| tail.contains('.'));
        if connector == Connector::Rest
            && !names_an_operation
            && let Some(tail) = self.rest_tail()
        {
            url = format!("{}/{tail}", url.trim_end_matches('/'));
        }
        (connector, url + query)
    }

    /// `[NODE/]OPERATION[.version]/path`.
    fn rest_tail(&self) -> Option<String> {
        let mut tail = self.operation.clone()?;
        if let Some(node) = &self.to {
            tail = format!("{node}/{tail}");
        }
        if let Some(version) = &self.version {
            tail = format!("{tail}.{version}");
        }

        let path = self.path.as_deref().unwrap_or_default();
        Some(format!("{tail}/{}", path.trim_start_matches('/')))
    }
}

impl PreparedRequest {
    /// A method was chosen, and it is one that has a body.
    pub fn sends_a_body(&self) -> bool {
        matches!(
            self.method,
            Some(Method::POST | Method::PUT | Method::PATCH)
        )
    }

    pub fn request(&self, bodies: &[Payload]) -> Request<Bytes> {
        let (mut headers, body) = compose(&Outgoing {
            connector: self.connector,
            ib_info: &self.ib_info,
            bodies,
            compress: self.compress,
            wrapper: self.wrapper,
        });
        headers.extend(self.headers.clone());

        let usual_method = if self.connector == Connector::Rest && body.is_empty() {
            Method::GET
        } else {
            Method::POST
        };

        let mut request = Request::new(body);
        *request.method_mut() = self.method.clone().unwrap_or(usual_method);
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = headers;
        request
    }
}

/// What comes before `/PSIGW`, if `url` ends there, or has no path but a space's.
fn gateway_address(url: &str) -> Option<&str> {
    let url = url.trim_end_matches('/');
    if let Some(address) = url.strip_suffix("/PSIGW") {
        return Some(address);
    }

    let path: Vec<&str> = url.split('/').skip(3).collect();
    matches!(path[..], [] | ["s", _]).then_some(url)
}

fn parse_url(text: &str) -> Result<Uri, String> {
    let encoded = utf8_percent_encode(text, UNSAFE_IN_URL).to_string();
    match encoded.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(url),
        _ => Err("the URL is not valid. Write it like http://127.0.0.1:8000".into()),
    }
}

fn parse_method(text: &str) -> Result<Method, String> {
    let method = text.to_uppercase().parse();
    method.map_err(|_| format!("\"{text}\" is not an HTTP method"))
}

fn parse_header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}
