//! The config file's shape. Doc comments here become the JSON Schema's descriptions.

use std::ops::{Deref, Range};
use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::{Deserialize, Deserializer};

use super::{ArchiveSettings, DeliverySettings, Limits};
use crate::body::rowset::Records;
use crate::catalog::NodeKind;
use crate::model::{LogLevel, RoutingType, Secret};
use crate::stub::{FaultSpec, StubSpec};

/// A value and where in the file it stands.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct At<T>(toml::Spanned<T>);

impl<T> At<T> {
    pub fn span(&self) -> Range<usize> {
        self.0.span()
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

#[cfg(test)]
impl<T: schemars::JsonSchema> schemars::JsonSchema for At<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

macro_rules! table {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $key:ident: $kind:ty,)* })+) => {$(
        #[derive(Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name { $($(#[$doc])* pub $key: $kind,)* }
    )+};
}

/// The keys that say how to call an HTTP server.
pub struct EndpointKeys<'a> {
    pub url: &'a Option<At<String>>,
    pub backup_urls: &'a [At<String>],
    pub headers: &'a Option<At<IndexMap<String, Secret>>>,
    pub basic: &'a Option<At<BasicTable>>,
    pub compress: bool,
    pub ca: &'a Option<At<PathBuf>>,
    pub identity: &'a Option<At<TlsTable>>,
}

/// A table with those keys. serde's `flatten` would lose both line numbers and the check for unknown keys.
macro_rules! endpoint_table {
    (struct $name:ident { $($keys:tt)* }) => {
        table! {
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
                let Self { url, backup_urls, headers, basic, compress, ca, identity, .. } = self;
                EndpointKeys { url, backup_urls, headers, basic, compress: *compress, ca, identity }
            }
        }
    };
}

endpoint_table! {
    struct NodeTable {
        name: At<String>,
        /// Asked of the node when it sends, and presented when sending to a `peoplesoft` node.
        password: Option<Secret>,
        /// The environment variable that holds the password.
        password_env: Option<At<String>>,
        /// A PEM file of the client certificates with which the node may send. It must present one.
        certificate: Option<At<PathBuf>>,
        #[serde(default)]
        kind: NodeKind,
        #[serde(default = "yes")]
        active: bool,
        /// In place of `url`: each message becomes a file here.
        folder: Option<At<PathBuf>>,
        /// Where the replies to its asynchronous requests go. By default, `url`.
        reply_url: Option<At<String>>,
    }
}

endpoint_table! {
    struct HandlerTable {
        /// Its ACTIONNAME.
        name: At<String>,
    }
}

table! {
    #[derive(Default)]
    #[serde(default)]
    #[cfg_attr(test, schemars(title = "psigw config"))]
    struct File {
        gateway: GatewayTable,
        /// Turns on TLS for senders.
        tls: Option<At<TlsTable>>,
        admin: Option<At<AdminTable>>,
        limits: Option<At<Limits>>,
        delivery: Option<At<DeliverySettings>>,
        archive: Option<At<ArchiveSettings>>,
        node: Vec<NodeTable>,
        transaction: Vec<TransactionTable>,
        operation: Vec<OperationTable>,
        user: Vec<UserTable>,
        queue: Vec<QueueTable>,
        service: Vec<ServiceTable>,
        stub: Vec<At<StubSpec>>,
        fault: Vec<At<FaultSpec>>,
    }

    #[derive(Default)]
    struct GatewayTable {
        /// This gateway's own node name. By default PSFT_LOCAL.
        local_node: Option<At<String>>,
        /// Whether explanations sent to senders may name other catalog entries. By default, only on loopback.
        full_explanations: Option<bool>,
    }

    struct TlsTable {
        /// A PEM certificate chain.
        certificate: At<PathBuf>,
        /// Its PEM private key.
        key: At<PathBuf>,
    }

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

    struct BasicTable {
        user: String,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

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
        /// The first day, in UTC, on which this row counts.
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
    }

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
        /// An asynchronous request's handler answers, and the answer is posted to the requesting node.
        #[serde(default)]
        async_reply: bool,
        /// HTTP endpoints that stand in for PeopleCode.
        #[serde(default)]
        handler: Vec<HandlerTable>,
        /// What the bodies of each version must be.
        #[serde(default)]
        version: Vec<VersionTable>,
    }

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

    struct VersionTable {
        name: At<String>,
        request: Option<SchemaTable>,
        response: Option<SchemaTable>,
        /// In place of `request`: records, each with its fields and their types. The first is level 0.
        rowset: Option<Records>,
        /// The rowset's root element. By default, the operation's name.
        message: Option<String>,
    }

    struct SchemaTable {
        /// An XSD, or a WSDL that holds or imports the schemas.
        schema: At<PathBuf>,
        /// The root element, as `name` or `{namespace}name`. By default, the first.
        element: Option<String>,
    }

    struct UserTable {
        name: At<String>,
        password: Option<Secret>,
        password_env: Option<At<String>>,
    }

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

    struct ServiceTable {
        name: At<String>,
        /// Served as it is, with the gateway's address.
        wsdl: At<PathBuf>,
    }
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
    let date = super::import::read_date(&text, None).map(Some);
    date.map_err(|problem| serde::de::Error::custom(format!("{problem}. Write it as YYYY-MM-DD.")))
}
