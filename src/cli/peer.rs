//! A gateway that `probe` and `compare` send requests to: the real one, or a psigw of their own.

use bytes::Bytes;
use clap::Args;
use http::{Request, Response};

use super::request_flags::TlsFlags;
use crate::body::DecodeLimits;
use crate::harness::compare::Difference;
use crate::model::{Field, HumanDuration, MemoryBudget};
use crate::net::tls::{Trust, client_config};
use crate::net::{Client, Failure, HeaderCase};
use crate::server::{Builder, Gateway};

/// How the real gateway is reached.
#[derive(Args)]
pub(super) struct PeerFlags {
    /// How long to wait for each reply
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    timeout: HumanDuration,
    #[command(flatten)]
    tls: TlsFlags,
}

pub(super) struct Peer {
    /// Up to `/PSIGW`.
    pub url: String,
    client: Client,
    header_case: HeaderCase,
    /// A psigw stops when this is dropped.
    _own: Option<Gateway>,
}

impl PeerFlags {
    pub async fn real(&self, url: &str) -> Result<Peer, String> {
        let tls = self
            .tls
            .config(&url.parse().map_err(|_| "the URL is not valid")?)?;
        Ok(self.peer(url.into(), tls, None).await)
    }

    /// Starts a psigw on loopback.
    pub async fn psigw(&self, builder: Builder) -> Result<Peer, String> {
        let own = builder.start().map_err(|error| error.to_string())?;
        // A config's certificate is for the name that senders use, and this is our own listener.
        let tls = client_config(Trust::Anyone, None)?;
        Ok(self.peer(own.url().into(), tls, Some(own)).await)
    }

    async fn peer(&self, url: String, tls: rustls::ClientConfig, own: Option<Gateway>) -> Peer {
        Peer {
            url,
            client: Client::new(tls, self.timeout.0),
            header_case: HeaderCase::of(Field::header_names()).await,
            _own: own,
        }
    }
}

impl Peer {
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        self.header_case.apply(request.extensions_mut());
        let max_bytes = DecodeLimits::GENEROUS.wire.whole;
        let mut memory = MemoryBudget::unlimited().reservation();
        self.client.send(request, max_bytes, &mut memory).await
    }
}

/// Three lines, set in by two spaces.
pub(super) fn in_words(difference: &Difference) -> String {
    let Difference {
        aspect,
        gateway,
        psigw,
    } = difference;
    format!("  {aspect}\n    gateway: {gateway}\n    psigw:   {psigw}\n")
}
