//! The config file's shape. Doc comments here become the JSON Schema's descriptions.

mod application;
mod at;
mod transport;

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, de};

use super::sheet::read_date;
use super::{ArchiveSettings, DeliverySettings, Limits, OperatorRole};
use crate::body::rowset::Records;
use crate::catalog::{ClientAuth, NodeKind};
use crate::model::{HumanDuration, LogLevel, RoutingType, Secret};
use crate::stub::{FaultSpec, StubSpec, When};
use crate::transform::RequestSpec;
pub use application::{ComponentTable, ProcessTable, QueryTable, RecordTable};
pub use at::At;
pub use transport::{KafkaTable, SourceTable, SshTable};

/// Declares tables of the file: public structs that refuse unknown keys.
macro_rules! table {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($(#[$doc:meta])* $key:ident: $kind:ty,)* }
    )+) => {$(
        #[derive(Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $key: $kind,)* }
    )+};
}
use table;

/// The keys that say how to call an HTTP server.
pub struct EndpointKeys<'a> {
    pub url: Option<&'a At<String>>,
    pub backup_urls: &'a [At<String>],
    pub headers: Option<&'a At<IndexMap<String, Secret>>>,
    pub basic: Option<&'a At<BasicTable>>,
    pub compress: bool,
    pub ca: Option<&'a At<PathBuf>>,
    pub identity: Option<&'a At<TlsTable>>,
}

/// Declares a table that has the [`EndpointKeys`] too. serde's `flatten` would lose both the line
/// numbers and the check for unknown keys.
macro_rules! endpoint_table {
    ($(#[$meta:meta])* struct $name:ident { $($keys:tt)* }) => {
        table! {
            $(#[$meta])*
            struct $name {
                $($keys)*
                /// Where messages are posted.
                url: Option<At<String>>,
                /// Tried in order when `url` cannot be reached.
                #[serde(default)]
                backup_urls: Vec<At<String>>,
                /// Extra HTTP headers.
                headers: Option<At<IndexMap<String, Secret>>>,
                /// HTTP Basic authentication.
                basic: Option<At<BasicTable>>,
                /// Sends bodies as BASE64 of zlib.
                #[serde(default)]
                compress: bool,
                /// A PEM file of the authorities to trust, in place of the system's.
                ca: Option<At<PathBuf>>,
                /// The client certificate that psigw presents.
                identity: Option<At<TlsTable>>,
            }
        }

        impl $name {
            pub fn endpoint(&self) -> EndpointKeys<'_> {
                EndpointKeys {
                    url: self.url.as_ref(),
                    backup_urls: &self.backup_urls,
                    headers: self.headers.as_ref(),
                    basic: self.basic.as_ref(),
                    compress: self.compress,
                    ca: self.ca.as_ref(),
                    identity: self.identity.as_ref(),
                }
            }
        }
    };
}

endpoint_table! {
    /// A system that sends to the gateway, or that the gateway sends to.
    struct NodeTable {
        name: At<String>,
        /// Asked of the node when it sends, and presented when sending to a `peoplesoft` node.
        password: Option<Secret>,
        /// The environment variable that holds the password.
        password_env: Option<At<String>>,
        /// Accepted from the node beside `password`, while that is being changed.
        old_password: Option<Secret>,
        old_password_env: Option<At<String>>,
        /// A PEM file of the node's client certificates. It must present one when it sends.
        certificate: Option<At<PathBuf>>,
        #[serde(default)]
        kind: NodeKind,
        #[serde(default = "yes")]
        active: bool,
        /// In place of `url`: each message becomes a file here.
        folder: Option<At<PathBuf>>,
        /// Where the replies to its asynchronous requests go. By default, `url`.
        reply_url: Option<At<String>>,
        /// Each request carries a token, which psigw gets with these client credentials.
        oauth2: Option<At<OAuth2Table>>,
        /// The most requests that it is sent in a second.
        rate: Option<At<f64>>,
        /// An HTTP proxy, as `http://HOST:PORT` or `http://USER:PASSWORD@HOST:PORT`.
        proxy: Option<At<Secret>>,
        /// The environment variable that holds the proxy's URL.
        proxy_env: Option<At<String>>,
        /// For an `sftp://` url.
        ssh: Option<At<SshTable>>,
        /// For a `kafka://` url.
        kafka: Option<At<KafkaTable>>,
    }
}

endpoint_table! {
    /// An HTTP endpoint that stands in for PeopleCode.
    struct HandlerTable {
        /// Its ACTIONNAME.
        name: At<String>,
    }
}

table! {
    /// A gateway's settings and its catalog.
    #[derive(Default)]
    #[serde(default)]
    #[cfg_attr(test, schemars(title = "psigw config"))]
    struct File {
        gateway: GatewayTable,
        /// Turns on TLS for senders.
        tls: Option<At<TlsTable>>,
        admin: Option<At<AdminTable>>,
        operator: Vec<OperatorTable>,
        alert: Vec<At<AlertTable>>,
        limits: Option<At<Limits>>,
        delivery: Option<At<DeliverySettings>>,
        archive: Option<At<ArchiveSettings>>,
        node: Vec<NodeTable>,
        transaction: Vec<TransactionTable>,
        operation: Vec<OperationTable>,
        user: Vec<UserTable>,
        queue: Vec<QueueTable>,
        service: Vec<ServiceTable>,
        source: Vec<SourceTable>,
        record: Vec<RecordTable>,
        query: Vec<QueryTable>,
        component: Vec<ComponentTable>,
        process: Vec<ProcessTable>,
        stub: Vec<At<StubSpec>>,
        fault: Vec<At<FaultSpec>>,
    }

    /// The gateway itself.
    #[derive(Default)]
    struct GatewayTable {
        /// This gateway's own node name. By default PSFT_LOCAL.
        local_node: Option<At<String>>,
        /// Whether explanations sent to senders may name other catalog entries.
        /// By default, only on loopback.
        full_explanations: Option<bool>,
        /// A file of your gateway's own error numbers, texts and statuses, as `psigw probe` prints.
        profile: Option<At<PathBuf>>,
    }

    /// A certificate and its key.
    struct TlsTable {
        /// A PEM certificate chain.
        certificate: At<PathBuf>,
        /// Its PEM private key.
        key: At<PathBuf>,
    }

    /// Who may use the admin API and the web monitor.
    struct AdminTable {
        /// Allows everything. Needed off loopback.
        token: Option<Secret>,
        token_env: Option<At<String>>,
        /// Sees no bodies and takes no actions.
        read_token: Option<Secret>,
        read_token_env: Option<At<String>>,
        /// Host names under which the admin side answers, besides localhost and IP addresses.
        #[serde(default)]
        hosts: Vec<String>,
        /// Serves the admin side with the certificate of `[tls]`.
        #[serde(default)]
        tls: bool,
    }

    /// A person or a program with a token of its own for the admin side.
    struct OperatorTable {
        /// Its actions are recorded under this name.
        name: At<String>,
        token: Option<Secret>,
        token_env: Option<At<String>>,
        role: OperatorRole,
    }

    /// A webhook that is told when a problem begins, and when it ends.
    struct AlertTable {
        /// It gets a POST of JSON.
        url: Option<Secret>,
        /// The environment variable that holds the URL.
        url_env: Option<At<String>>,
        /// How long a problem must last. By default 5m.
        after: Option<HumanDuration>,
        /// A backlog is a problem once its oldest item is this old. By default 15m.
        backlog_age: Option<HumanDuration>,
    }

    /// A user and password for HTTP Basic authentication.
    struct BasicTable {
        user: String,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

    /// OAuth2's client credentials grant.
    struct OAuth2Table {
        token_url: At<String>,
        client_id: String,
        client_secret: Option<Secret>,
        client_secret_env: Option<At<String>>,
        /// Where the id and the secret are sent: in a Basic header, or in the body.
        #[serde(default)]
        client_auth: ClientAuth,
        /// Several are separated by spaces.
        scope: Option<String>,
        /// For a service that asks which API the token is for.
        audience: Option<String>,
    }

    /// Lets one version of an operation come from a node, or go to it.
    struct TransactionTable {
        /// A node, or "*" for any.
        node: At<String>,
        operation: At<String>,
        version: At<String>,
        /// Inbound or outbound, asynchronous or synchronous.
        #[serde(rename = "type")]
        kind: RoutingType,
        /// The name that the other side uses.
        external_name: Option<At<String>>,
        /// The first day, in UTC, on which this transaction counts.
        #[serde(default, deserialize_with = "date")]
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        effective: Option<Date>,
        #[serde(default = "yes")]
        active: bool,
        /// How much of a synchronous call is stored.
        #[serde(default)]
        log: LogLevel,
        /// Its ROUTINGDEFNNAME.
        routing: Option<At<String>>,
        /// Conditions, as a stub has. The transaction takes a message only if they hold.
        when: Option<At<When>>,
        /// An XPath. Each element that it selects is sent as a message of its own.
        split: Option<At<String>>,
        /// Steps that change the body, each fed by the last.
        #[serde(default)]
        transform: Vec<At<StepEntry>>,
        /// The method, path, headers or file name of what is sent.
        request: Option<At<RequestSpec>>,
        /// Steps that change the answer to a synchronous call.
        #[serde(default)]
        response_transform: Vec<At<StepEntry>>,
    }

    /// More about an operation than its transactions say.
    struct OperationTable {
        name: At<String>,
        /// Settles a request that gives no version.
        default_version: Option<At<String>>,
        /// By default, a queue of the operation's own name.
        queue: Option<At<String>>,
        /// The service whose WSDL describes it. By default, one of the operation's own name.
        service: Option<At<String>>,
        /// If given, one of these users must sign in.
        users: Option<Vec<At<String>>>,
        rest: Option<At<RestTable>>,
        /// Elements or JSON fields, at any depth, by whose values a stored message can be found.
        #[serde(default)]
        search_by: Vec<At<String>>,
        /// The handler's answer to an asynchronous request is posted to the requesting node.
        #[serde(default)]
        async_reply: bool,
        /// HTTP endpoints that stand in for PeopleCode.
        #[serde(default)]
        handler: Vec<HandlerTable>,
        /// What the bodies of each version must be.
        #[serde(default)]
        version: Vec<VersionTable>,
    }

    /// How an operation is called on the REST connector.
    struct RestTable {
        method: String,
        /// URI templates such as "employee/{id}" or "find?name={name}".
        #[serde(default)]
        templates: Vec<String>,
        /// The status of a success. By default 200.
        status: Option<u16>,
        /// Compresses replies for clients that accept gzip.
        #[serde(default)]
        gzip: bool,
    }

    /// What the bodies of one version of an operation must be.
    struct VersionTable {
        name: At<String>,
        request: Option<SchemaTable>,
        response: Option<SchemaTable>,
        /// In place of `request`: records, each with its fields and their types.
        /// The first is level 0.
        rowset: Option<Records>,
        /// The rowset's root element. By default, the operation's name.
        message: Option<String>,
    }

    /// One top-level element of a schema.
    struct SchemaTable {
        /// An XSD, or a WSDL that holds or imports the schemas.
        schema: At<PathBuf>,
        /// The root element, as `name` or `{namespace}name`. By default, the first.
        element: Option<String>,
    }

    /// Someone who may sign in to call an operation.
    struct UserTable {
        name: At<String>,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

    /// How the messages of a queue are ordered and kept.
    struct QueueTable {
        name: At<String>,
        #[serde(default = "yes")]
        ordered: bool,
        /// Fields whose values split the queue into lanes.
        #[serde(default)]
        partition_by: Vec<String>,
        /// With false, finished messages are deleted, not archived.
        #[serde(default = "yes")]
        archive: bool,
    }

    /// A service whose WSDL is a file.
    struct ServiceTable {
        name: At<String>,
        /// Served as it is, with the gateway's address.
        wsdl: At<PathBuf>,
    }
}

/// One step of a transform.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "a step is a file's name, or { command = [\"program\", \"argument\"] }")]
pub enum StepEntry {
    /// A stylesheet (.xsl or .xslt), or a template (.jinja).
    File(PathBuf),
    /// A program that reads the body on standard input, and prints the result.
    Command { command: Vec<String> },
}

fn yes() -> bool {
    true
}

/// Takes a TOML date, or one in quotes.
fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };

    let date = read_date(&text, None)
        .map_err(|error| de::Error::custom(format!("{error}. Write it as YYYY-MM-DD.")))?;
    Ok(Some(date))
}
