//! What an HTTP target is sent.

use http::{HeaderMap, HeaderValue, Method, Uri, header};
use indexmap::IndexSet;

use super::{HttpTarget, Protocol, Recipient};
use crate::body::Payload;
use crate::connector::{Connector, Outgoing, compose_in_parts, is_soap_envelope};
use crate::cpu_pool;
use crate::model::{Chunk, Field, IbInfo, Reason, Refusal, form_pairs};
use crate::net::RequestBody;
use crate::target::addressing::Addressing;
use crate::target::{DeliveryError, OutboundMessage};
use crate::transform::RequestOverrides;

/// A request that lacks only its URL and its token.
pub(super) struct Post {
    pub method: Method,
    /// What its routing appends to the URL.
    pub path: Option<String>,
    pub headers: HeaderMap,
    pub body: RequestBody,
}

impl HttpTarget<'_> {
    pub(super) async fn prepare(
        &self,
        message: &OutboundMessage,
        bodies: Vec<Payload>,
        chunk: Option<Chunk>,
        overrides: Option<&RequestOverrides>,
    ) -> Post {
        let ib_info = self.ib_info(message, chunk);
        let protocol = self.protocol;
        let compress = self.endpoint.compress;
        let size = bodies.iter().map(Payload::size).sum();
        let write = move || match protocol {
            Protocol::Plain => write_plain(&ib_info, &bodies[0], compress),
            Protocol::PeopleSoft => write(Connector::PeopleSoft, &ib_info, &bodies, None),
        };
        let mut post = cpu_pool::run_if_large(size, write).await;

        let headers = &mut post.headers;
        if let Some(cookies) = self.cookies(message) {
            headers.insert(header::COOKIE, cookies);
        }
        // With no such header, a server may choose any coding.
        headers.insert(
            header::ACCEPT_ENCODING,
            HeaderValue::from_static("identity"),
        );
        headers.extend(self.endpoint.headers.clone());
        headers.insert(header::CONTENT_LENGTH, post.body.size().into());

        if let Some(overrides) = overrides {
            post.apply(overrides);
        }
        post
    }

    /// A routing with a `path` says all that is added to the URL.
    pub(super) fn url_for(
        &self,
        url: &Uri,
        message: &OutboundMessage,
        path: Option<&str>,
    ) -> Result<Uri, DeliveryError> {
        let Some(path) = path else {
            return Ok(self.with_parameters(url, message));
        };

        with_path(url, path).parse().map_err(|error| {
            let explanation = format!("The routing's request.path does not make a URL: {error}.");
            DeliveryError::Permanent(Refusal::new(Reason::HandlerError, explanation))
        })
    }

    /// A sender adds parameters, encoded, and can change nothing else of the URL. A node gets only
    /// the variables of a REST call, and a handler gets the query too.
    fn with_parameters(&self, url: &Uri, message: &OutboundMessage) -> Uri {
        let mut added: IndexSet<_> = message.context.variables.iter().collect();
        if let Recipient::Handler(_) = self.recipient {
            added.extend(&message.context.query);
        }
        for (fixed, _) in form_pairs(url.query().unwrap_or_default().as_bytes()) {
            added.retain(|(name, _)| *name != fixed);
        }
        if added.is_empty() {
            return url.clone();
        }

        let separator = if url.query().is_some() { '&' } else { '?' };
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(added)
            .finish();
        format!("{url}{separator}{query}")
            .parse()
            .unwrap_or_else(|_| url.clone())
    }

    fn ib_info(&self, message: &OutboundMessage, chunk: Option<Chunk>) -> IbInfo {
        let node = match self.recipient {
            Recipient::Node(node) => Some(node),
            Recipient::Handler(_) => None,
        };
        let addressing = Addressing {
            local_node: self.local_node,
            node: node.map(|node| node.name.as_str()),
            wire_name: &self.wire_name,
            password: node
                .and_then(|node| node.password.as_ref())
                .filter(|_| self.protocol == Protocol::PeopleSoft),
        };
        addressing.ib_info(message, chunk)
    }

    /// Only a handler gets them. HTTP/2 may split them over headers, and HTTP/1.1 takes one.
    fn cookies(&self, message: &OutboundMessage) -> Option<HeaderValue> {
        let headers = message.context.headers.iter();
        let cookies: Vec<_> = headers
            .filter(|(name, _)| name == "cookie")
            .map(|(_, value)| value.as_str())
            .collect();
        if cookies.is_empty() || !matches!(self.recipient, Recipient::Handler(_)) {
            return None;
        }
        HeaderValue::try_from(cookies.join("; ")).ok()
    }
}

impl Post {
    fn apply(&mut self, overrides: &RequestOverrides) {
        if let Some(method) = &overrides.method {
            self.method = method.clone();
        }
        if !overrides.sends_body() {
            self.body = Vec::new().into();
            for name in [
                header::CONTENT_LENGTH,
                header::CONTENT_TYPE,
                header::CONTENT_ENCODING,
            ] {
                self.headers.remove(name);
            }
        }

        self.path.clone_from(&overrides.path);
        self.headers.extend(overrides.headers.clone());
    }
}

/// The URL's own query comes before that of `addition`.
fn with_path(url: &Uri, addition: &str) -> String {
    let (path, query) = addition.split_once('?').unwrap_or((addition, ""));
    let text = url.to_string();
    let (base, own_query) = text.split_once('?').unwrap_or((&text, ""));

    let mut whole = match path {
        "" => base.to_owned(),
        _ => format!("{}/{path}", base.trim_end_matches('/')),
    };
    let queries = [own_query, query].into_iter();
    for (separator, query) in "?&".chars().zip(queries.filter(|query| !query.is_empty())) {
        whole.push(separator);
        whole += query;
    }
    whole
}

fn write(
    connector: Connector,
    ib_info: &IbInfo,
    bodies: &[Payload],
    compress: Option<bool>,
) -> Post {
    let outgoing = Outgoing {
        connector,
        ib_info,
        bodies,
        compress,
        wrapper: false,
    };
    let (headers, parts) = compose_in_parts(&outgoing);
    Post {
        method: Method::POST,
        path: None,
        headers,
        body: parts.into(),
    }
}

fn write_plain(ib_info: &IbInfo, body: &Payload, compress: bool) -> Post {
    let mut post = write(
        Connector::Http,
        ib_info,
        std::slice::from_ref(body),
        Some(compress),
    );

    post.headers
        .insert("nonrepudiation", HeaderValue::from_static("N"));
    // SOAP 1.1 requires an action. The sender's own may hold a password, and is not kept.
    let action = format!("\"{}\"", ib_info.get(Field::Operation).unwrap_or_default());
    if is_soap_envelope(body)
        && let Ok(action) = HeaderValue::try_from(action)
    {
        post.headers.insert("soapaction", action);
    }
    post
}
