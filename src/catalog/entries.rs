use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};

use super::{KafkaTopic, Named, SftpServer, UriTemplate};
use crate::body::rowset;
use crate::body::schema::{Schema, SchemaSet};
use crate::model::{Secret, keywords};

keywords! {
    /// Which protocol a node speaks.
    #[derive(Default)]
    pub enum NodeKind {
        #[default]
        External = "external",
        PeopleSoft = "peoplesoft",
    }
}

keywords! {
    /// Where a token service wants the client's id and secret.
    #[derive(Default)]
    pub enum ClientAuth {
        #[default]
        Basic = "basic",
        Body = "body",
    }
}

/// A system that sends or receives messages.
#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
    pub active: bool,
    pub password: Option<Secret>,
    /// Accepted from it too, while its password is being changed.
    pub old_password: Option<Secret>,
    /// The DER certificates of which it must present one. Empty if it need not.
    pub certificates: Vec<Vec<u8>>,
    pub target: Option<Target>,
    /// Where the replies to its asynchronous requests go.
    pub reply_to: Option<Arc<Endpoint>>,
}

/// Where a node takes its messages.
#[derive(Clone, PartialEq)]
pub enum Target {
    Http(Arc<Endpoint>),
    Folder(PathBuf),
    Sftp(Arc<SftpServer>),
    Kafka(Arc<KafkaTopic>),
}

/// An HTTP server that psigw calls.
#[derive(Clone, Default, PartialEq)]
pub struct Endpoint {
    /// The first, then the backups.
    pub urls: Vec<Uri>,
    /// Includes Basic authentication.
    pub headers: HeaderMap,
    pub compress: bool,
    pub tls: ClientTls,
    pub proxy: Option<Proxy>,
    pub oauth2: Option<OAuth2>,
    /// The least time from one request to the next.
    pub interval: Option<Duration>,
}

/// An HTTP proxy that requests go through.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    /// With no user or password.
    pub url: Uri,
    pub authorization: Option<HeaderValue>,
}

/// How psigw gets the tokens that an endpoint asks for.
#[derive(Clone, PartialEq)]
pub struct OAuth2 {
    pub token_url: Uri,
    pub client_id: String,
    pub client_secret: Secret,
    pub client_auth: ClientAuth,
    pub scope: Option<String>,
    pub audience: Option<String>,
}

/// The TLS settings for an endpoint, as PEM text.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ClientTls {
    /// Trusted in place of the system's roots.
    pub ca: Option<Vec<u8>>,
    /// A certificate chain and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// What holds for an operation on all of its routings.
#[derive(Clone, Default)]
pub struct Operation {
    pub default_version: Option<String>,
    pub queue: Option<String>,
    pub service: Option<String>,
    /// If given, one of these must sign in.
    pub users: Option<Vec<String>>,
    pub rest: Option<Rest>,
    /// The fields by whose values a stored message can be found.
    pub search_by: Vec<String>,
    pub handlers: Named<Arc<Endpoint>>,
    /// An asynchronous request's handler answers, and the requesting node is sent the answer.
    pub async_reply: bool,
    pub versions: Named<Messages>,
    /// Set if one of the built-in services answers it.
    pub built_in: Option<BuiltIn>,
}

/// Who may call an operation of a built-in service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    /// Any sender, even where the catalog has no ANONYMOUS node.
    Open,
    /// Those whom the config's own transactions let in.
    Restricted,
}

/// How a REST operation is called and answered.
#[derive(Clone)]
pub struct Rest {
    pub method: Method,
    pub templates: Vec<UriTemplate>,
    pub status: StatusCode,
    pub gzip: bool,
}

/// What the bodies of one version of an operation must be.
#[derive(Clone, Default)]
pub struct Messages {
    pub request: Option<Schema>,
    pub response: Option<Schema>,
    pub rowset: Option<rowset::Definition>,
    /// The schemas only describe a built-in service, which is more lenient than they are.
    pub is_described_only: bool,
}

/// How the asynchronous messages of some operations wait their turn.
#[derive(Clone)]
pub struct Queue {
    pub ordered: bool,
    pub partition_by: Vec<String>,
    /// If not, finished messages are deleted.
    pub archive: bool,
}

/// A service whose WSDL was imported.
#[derive(Clone)]
pub struct Service {
    /// File names and texts: the WSDL first, then those that it imports.
    pub wsdls: Vec<(String, String)>,
    pub schemas: Arc<SchemaSet>,
}
