//! What an HTTP target is sent.

use http::{HeaderMap, HeaderValue, Method, Uri, header};
use indexmap::IndexSet;

use super::{HttpTarget, Protocol, Recipient};
use crate::body::Payload;
use crate::connector::{Connector, Outgoing, compose_in_parts, is_soap_envelope};
use crate::cpu_pool;
use crate::model::{
    ANONYMOUS, Chunk, Field, FieldSource, IbInfo, Mode, Reason, Refusal, form_pairs,
};
use crate::net::RequestBody;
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
    ) -> Result<Post, DeliveryError> {
        let ib_info = self.ib_info(message, chunk);
        let protocol = self.protocol;
        let compress = self.endpoint.compress;
        let size = bodies.iter().map(Payload::size).sum();
        let write = move || match protocol {
            Protocol::Plain => write_plain(&ib_info, &bodies[0], compress),
            Protocol::PeopleSoft => Ok(write(Connector::PeopleSoft, &ib_info, &bodies, None)),
        };
        let mut post = cpu_pool::run_if_large(size, write).await?;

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
        Ok(post)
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
        let mut ib_info = IbInfo::default();
        let mut set = |field, value: &str| ib_info.set_if_absent(field, value, FieldSource::Header);

        set(Field::Operation, &self.wire_name);
        set(Field::Mode, message.mode.word());
        match self.recipient {
            Recipient::Node(node) => {
                set(Field::Node, self.local_node);
                set(Field::To, &node.name);
                set(Field::VisitedNodes, &self.trail(message));
                if let (Protocol::PeopleSoft, Some(password)) = (self.protocol, &node.password) {
                    set(Field::Password, password.reveal());
                }
            }
            // A handler is part of the local node, so it sees the real sender.
            Recipient::Handler(_) => {
                set(Field::Node, &message.sender);
                set(Field::To, self.local_node);
            }
        }

        set(Field::TransactionId, &message.id.text());
        // It lets a gateway at the other end tell a repeat, and join segments.
        if message.mode == Mode::Async {
            set(Field::ExternalMessageId, &message.key());
        }
        if let Some(chunk) = chunk {
            set(Field::DataChunk, &chunk.number.to_string());
            set(Field::DataChunkCount, &chunk.count.to_string());
        }

        let created = message.created.strftime("%Y-%m-%dT%H:%M:%S%.6f+0000");
        set(Field::OrigNode, &message.original_node);
        set(Field::OrigUser, &message.user);
        set(Field::OrigTimeStamp, &created.to_string());
        set(Field::SubQueue, &message.subqueue);
        ib_info
    }

    /// The nodes that the message has been at, ending with this one.
    fn trail(&self, message: &OutboundMessage) -> String {
        let mut nodes: Vec<_> = message.trail.split('|').collect();
        nodes.retain(|node| !["", ANONYMOUS, self.local_node].contains(node));
        nodes.push(self.local_node);
        nodes.join("|")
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

fn write_plain(ib_info: &IbInfo, body: &Payload, compress: bool) -> Result<Post, DeliveryError> {
    let mut post = write(
        Connector::Http,
        ib_info,
        std::slice::from_ref(body),
        Some(compress),
    );
    if post.body.size() == 0 && body.size() > 0 {
        let explanation = "The stored body is damaged, and does not unzip. Edit it, or cancel it.";
        return Err(DeliveryError::Permanent(Refusal::new(
            Reason::BadCompression,
            explanation,
        )));
    }

    post.headers
        .insert("nonrepudiation", HeaderValue::from_static("N"));
    // SOAP 1.1 requires an action. The sender's own may hold a password, and is not kept.
    let action = format!("\"{}\"", ib_info.get(Field::Operation).unwrap_or_default());
    if is_soap_envelope(body)
        && let Ok(action) = HeaderValue::try_from(action)
    {
        post.headers.insert("soapaction", action);
    }
    Ok(post)
}
