//! One request of a probe, as bytes.

use bytes::Bytes;
use http::{HeaderValue, Method, Request};

use crate::body::base64;
use crate::body::xml::escape;
use crate::model::{Cause, Connector, Reason};

/// All invented names start so, which lets an administrator find them in the logs.
pub(super) const INVENTED: &str = "PSIGW_PROBE";
pub(super) const OPERATION: &str = "PSIGW_PROBE_OP.v1";
pub(super) const STRANGER: &str = "PSIGW_PROBE_NODE";
pub(super) const ELSEWHERE: &str = "PSIGW_PROBE_DEST";
pub(super) const USER: &str = "PSIGW_PROBE_USER";
pub(super) const NOT_A_PASSWORD: &str = "PSIGW_PROBE_SECRET";
pub(super) const BODY: &str = "<PSIGW_PROBE/>";
pub(super) const SOAP_11: &str = "http://schemas.xmlsoap.org/soap/envelope/";
pub(super) const SOAP_12: &str = "http://www.w3.org/2003/05/soap-envelope";

/// One harmless request.
pub struct Probe {
    pub name: String,
    pub(super) connector: Connector,
    pub(super) purpose: Purpose,
    method: Method,
    /// What follows the connector's name in the URL.
    tail: String,
    headers: Vec<(&'static str, Vec<u8>)>,
    pub(super) body: Bytes,
}

/// What a reply is used for, besides being compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Comparison,
    /// Shows whether the caller is let in.
    Ping,
    /// Shows how this cause is worded.
    Lesson(Cause),
}

/// The credentials and the body of a request, whatever its connector.
#[derive(Clone, Copy, Default)]
pub(super) struct Message<'a> {
    pub node: Option<&'a str>,
    pub password: Option<&'a str>,
    pub operation: Option<&'a str>,
    pub is_ping: bool,
    pub to: Option<&'a str>,
    pub user: Option<&'a str>,
    pub body: &'a str,
}

impl Probe {
    /// `gateway` is the URL up to `/PSIGW`.
    pub fn request(&self, gateway: &str) -> Result<Request<Bytes>, String> {
        let url = format!("{gateway}/PSIGW/{}{}", self.connector.name(), self.tail);
        let mut request = Request::builder().method(&self.method).uri(url);
        for (name, value) in &self.headers {
            let value = HeaderValue::from_bytes(value)
                .map_err(|_| format!("the value for {name} cannot stand in a header"))?;
            request = request.header(*name, value);
        }
        request
            .body(self.body.clone())
            .map_err(|error| error.to_string())
    }

    pub(super) fn new(connector: Connector, message: Message) -> Self {
        match connector {
            Connector::Http => Self::post(connector, message.body.to_owned())
                .credentials(message)
                .optional("OperationName", message.operation),
            Connector::Soap => Self::post(connector, envelope(SOAP_11, message))
                .credentials(message)
                .optional("SOAPAction", message.operation),
            Connector::PeopleSoft => Self::post(connector, mime(message)),
            Connector::Ps81 => Self::post(connector, tools_81(message)),
            Connector::Rest => {
                let path = [message.to, message.operation].into_iter().flatten();
                let path: String = path.map(|part| format!("/{part}")).collect();
                let basic = message.user.map(|user| {
                    let pair = format!("{user}:{NOT_A_PASSWORD}");
                    format!("Basic {}", base64::encode(pair.as_bytes()))
                });
                Self::get(connector, &format!("{path}/"))
                    .optional("Authorization", basic.as_deref())
            }
        }
    }

    pub(super) fn get(connector: Connector, tail: &str) -> Self {
        Self {
            name: String::new(),
            connector,
            purpose: Purpose::Comparison,
            method: Method::GET,
            tail: tail.into(),
            headers: Vec::new(),
            body: Bytes::new(),
        }
    }

    pub(super) fn post(connector: Connector, body: impl Into<Bytes>) -> Self {
        let content_type = match connector {
            Connector::PeopleSoft => "text/plain; charset=UTF-8",
            _ => "text/xml; charset=UTF-8",
        };
        let probe = Self {
            method: Method::POST,
            ..Self::get(connector, "")
        };
        probe.with_body(body).header("content-type", content_type)
    }

    fn credentials(self, message: Message) -> Self {
        self.optional("From", message.node)
            .optional("Password", message.password)
            .optional("To", message.to)
            .optional("OperationType", message.is_ping.then_some("ping"))
    }

    fn optional(self, name: &'static str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    pub(super) fn header(mut self, name: &'static str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    pub(super) fn with_body(self, body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    pub(super) fn at(self, tail: String) -> Self {
        Self { tail, ..self }
    }

    pub(super) fn named(self, name: &str) -> Self {
        Self {
            name: format!("{name} ({})", self.connector),
            ..self
        }
    }

    pub(super) fn for_ping(self) -> Self {
        Self {
            purpose: Purpose::Ping,
            ..self.named("a ping")
        }
    }

    pub(super) fn teaching(self, reason: Reason) -> Self {
        self.for_cause(Cause::Reason(reason))
    }

    pub(super) fn for_cause(self, cause: Cause) -> Self {
        Self {
            purpose: Purpose::Lesson(cause),
            ..self.named(&cause.to_string())
        }
    }
}

impl<'a> Message<'a> {
    /// The caller's password goes with no other node.
    pub(super) fn sent_by(self, node: Option<&'a str>) -> Self {
        Self {
            node,
            password: None,
            ..self
        }
    }
}

fn element(name: &str, value: Option<&str>) -> String {
    value.map_or(String::new(), |value| {
        format!("<{name}>{}</{name}>", escape(value))
    })
}

/// An IBRequest or an IBInfo, with no content.
pub(super) fn fields(root: &str, message: Message) -> String {
    format!(
        "<?xml version=\"1.0\"?><{root}>{}{}<From>{}{}</From><To>{}</To></{root}>",
        element("ExternalOperationName", message.operation),
        element("OperationType", message.is_ping.then_some("ping")),
        element("RequestingNode", message.node),
        element("Password", message.password),
        element("DestinationNode", message.to),
    )
}

pub(super) fn mime(message: Message) -> String {
    const BOUNDARY: &str = "Integration_Server_MIME_Boundary";
    let part = |id: &str, content: &str| {
        format!(
            "--{BOUNDARY}\r\nContent-Type: text/plain; charset=UTF-8\r\n\
             Content-Transfer-Encoding: 8bit\r\nContent-ID: {id}\r\n\r\n{content}\r\n"
        )
    };

    let listing = "<ContentSections><ContentSection><ID>ContentSection0</ID></ContentSection>\
                   </ContentSections></IBInfo>";
    format!(
        "Message-ID: <{INVENTED}@psigw>\r\nMime-Version: 1.0\r\n\
         Content-Type: multipart/related; boundary=\"{BOUNDARY}\"\r\n\
         Content-ID: PeopleSoft-Internal-Mime-Message\r\nPeopleSoft-ToolsRelease: 8.55\r\n\r\n\
         {}{}--{BOUNDARY}--\r\n",
        part(
            "IBInfo",
            &fields("IBInfo", message).replace("</IBInfo>", listing)
        ),
        part("ContentSection0", BODY)
    )
}

pub(super) fn envelope(namespace: &str, message: Message) -> String {
    let header = message.user.map_or(String::new(), |user| {
        format!(
            "<s:Header><w:Security xmlns:w=\"http://docs.oasis-open.org/wss/2004/01/\
             oasis-200401-wss-wssecurity-secext-1.0.xsd\"><w:UsernameToken>\
             <w:Username>{user}</w:Username><w:Password>{NOT_A_PASSWORD}</w:Password>\
             </w:UsernameToken></w:Security></s:Header>"
        )
    });
    format!("<s:Envelope xmlns:s=\"{namespace}\">{header}<s:Body>{BODY}</s:Body></s:Envelope>")
}

fn tools_81(message: Message) -> String {
    format!(
        "<?xml version=\"1.0\"?><request version=\"1.0\"><from node=\"{}\" password=\"{}\"/>\
         <operations><invoke opnum=\"1\" member=\"Publish\"><variable type=\"object\"><publication>\
         <subject>{OPERATION}</subject></publication></variable></invoke></operations></request>",
        escape(message.node.unwrap_or_default()),
        escape(message.password.unwrap_or_default()),
    )
}
