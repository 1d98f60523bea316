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
    /// These two are for REST.
    pub method: Option<String>,
    pub path: Option<String>,
    /// Each as "Name: value".
    pub headers: Vec<String>,
    pub compress: Option<bool>,
    pub wrapper: bool,
}

/// A letter that lacks only its body.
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

/// A URL, from one or from `host:port`. A bare number would be read as an IP address, so it is refused.
pub fn whole_url(given: &str) -> Result<String, String> {
    let url = if given.contains("://") {
        given.to_owned()
    } else {
        format!("http://{given}")
    };
    let host = url
        .split(['/', '?'])
        .nth(2)
        .unwrap_or_default()
        .trim_start_matches(':');
    match host.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Err(format!(
            "it names no host. Write it like 127.0.0.1:{}",
            if host.is_empty() { "8000" } else { host }
        )),
        false => Ok(url),
    }
}

impl RequestSpec {
    pub fn ib_info(&self) -> IbInfo {
        let mode = self.mode.map(|mode| mode.word().to_owned());
        let fields = [
            (Field::Node, &self.from),
            (Field::Password, &self.password),
            (Field::Operation, &self.operation),
            (Field::Mode, &mode),
            (Field::Version, &self.version),
            (Field::To, &self.to),
            (Field::ExternalMessageId, &self.message_id),
            (Field::User, &self.user),
            (Field::UserPassword, &self.user_password),
        ];
        let mut ib_info = IbInfo::default();
        fields.into_iter().for_each(|(field, value)| {
            ib_info.set_if_absent(
                field,
                value.as_deref().unwrap_or_default(),
                FieldSource::Header,
            )
        });
        ib_info
    }

    /// `url` is a connector's, or only a gateway's address.
    pub fn address(&self, url: &str) -> Result<PreparedRequest, String> {
        let mut url = whole_url(url)?;
        let (path, query) = url
            .split_once('?')
            .map_or((url.clone(), String::new()), |(path, query)| {
                (path.into(), format!("?{query}"))
            });
        let named = Connector::locate(&path);
        let connector = self
            .connector
            .or(named.map(|(connector, _)| connector))
            .unwrap_or(Connector::Http);
        let base = path.trim_end_matches('/').trim_end_matches("/PSIGW");
        let is_only_an_address = base
            .splitn(4, '/')
            .nth(3)
            .is_none_or(|rest| rest.starts_with("s/") && rest.matches('/').count() == 1)
            || path.trim_end_matches('/').ends_with("/PSIGW");
        url = if named.is_none() && is_only_an_address {
            format!("{base}/PSIGW/{}", connector.name())
        } else {
            path.clone()
        };
        if let Some(operation) = self.operation.as_ref().filter(|_| {
            connector == Connector::Rest && !named.is_some_and(|(_, tail)| tail.contains('.'))
        }) {
            let version = self
                .version
                .as_ref()
                .map(|version| format!(".{version}"))
                .unwrap_or_default();
            let node = self
                .to
                .as_ref()
                .map(|node| format!("/{node}"))
                .unwrap_or_default();
            url = format!(
                "{}{node}/{operation}{version}/{}",
                url.trim_end_matches('/'),
                self.path
                    .as_deref()
                    .unwrap_or_default()
                    .trim_start_matches('/')
            );
        }
        let url = utf8_percent_encode(&(url + &query), UNSAFE_IN_URL)
            .to_string()
            .parse::<Uri>()
            .ok();
        let url = url
            .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
            .ok_or("the URL is not valid. Write it like http://127.0.0.1:8000")?;
        let method = self
            .method
            .as_ref()
            .map(|method| {
                method
                    .to_uppercase()
                    .parse()
                    .map_err(|_| format!("\"{method}\" is not an HTTP method"))
            })
            .transpose()?;
        let header = |line: &String| {
            let (name, value) = line.split_once(':')?;
            HeaderName::try_from(name.trim())
                .ok()
                .zip(HeaderValue::try_from(value.trim()).ok())
        };
        let headers = self
            .headers
            .iter()
            .map(header)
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
}

impl PreparedRequest {
    /// A method was chosen, and it is one that has a body.
    pub fn sends_a_body(&self) -> bool {
        self.method
            .as_ref()
            .is_some_and(|method| [Method::POST, Method::PUT, Method::PATCH].contains(method))
    }

    pub fn request(&self, bodies: &[Payload]) -> Request<Bytes> {
        let Self {
            connector,
            compress,
            wrapper,
            ..
        } = *self;
        let (mut headers, body) = compose(&Outgoing {
            connector,
            ib_info: &self.ib_info,
            bodies,
            compress,
            wrapper,
        });
        headers.extend(self.headers.clone());
        let usual = if connector == Connector::Rest && body.is_empty() {
            Method::GET
        } else {
            Method::POST
        };
        let mut request = Request::new(body);
        (
            *request.method_mut(),
            *request.uri_mut(),
            *request.headers_mut(),
        ) = (
            self.method.clone().unwrap_or(usual),
            self.url.clone(),
            headers,
        );
        request
    }
}
