//! Connections to whichever of a URL's hosts can be written to.

use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{AsyncMessage, Client, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{self, Host};
use crate::store::error::{Result, StoreError};

/// For each host, unless the URL has a `connect_timeout`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const LISTEN_RETRY_DELAY: Duration = Duration::from_secs(1);

type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// The hosts of one URL.
pub(super) struct Server {
    /// Tried one by one here, because the driver's own time limit would not get past a host that
    /// accepts and stays silent.
    hosts: Vec<Host>,
    tls: MakeRustlsConnect,
}

impl Server {
    pub fn from_url(url: &str) -> Result<Self> {
        let (hosts, tls) = url::parse(url)?;
        Ok(Self {
            hosts,
            tls: MakeRustlsConnect::new(tls),
        })
    }

    /// The first host that takes a connection. The error says what was wrong with each.
    pub async fn connect(&self) -> Result<(Client, Connection)> {
        let mut errors = Vec::new();
        for host in &self.hosts {
            match self.connect_to(host).await {
                Ok(connected) => return Ok(connected),
                Err(error) if self.hosts.len() == 1 => return Err(error),
                Err(error) => errors.push(format!("{}: {error}", host.address)),
            }
        }
        Err(StoreError::new(errors.join("; ")))
    }

    /// Asks the server to give up the client's statement. A backend that waits, as for a standby,
    /// does not notice that its connection has closed, and would be left behind.
    pub async fn cancel(&self, client: &Client) {
        let token = client.cancel_token();
        // A server that is away cannot be told.
        let _ = timeout(CONNECT_TIMEOUT, token.cancel_query(self.tls.clone())).await;
    }

    async fn connect_to(&self, host: &Host) -> Result<(Client, Connection)> {
        let limit = host.config.get_connect_timeout().copied();
        let limit = limit.unwrap_or(CONNECT_TIMEOUT);
        match timeout(limit, host.config.connect(self.tls.clone())).await {
            Ok(connected) => Ok(connected?),
            Err(_) => Err(no_answer(limit)),
        }
    }
}

pub(super) fn no_answer(limit: Duration) -> StoreError {
    StoreError::new(format!("no answer within {} seconds", limit.as_secs()))
}

/// Wakes `work` on every NOTIFY, and connects again whenever it must. It never returns for a valid
/// URL.
pub async fn listen(url: &str, work: &Notify) {
    let Ok(server) = Server::from_url(url) else {
        return;
    };

    loop {
        // Hints are not needed, and the writer reports a server that is away.
        let _ = relay_notifications(&server, work).await;
        tokio::time::sleep(LISTEN_RETRY_DELAY).await;
    }
}

/// Returns when the connection ends.
async fn relay_notifications(server: &Server, work: &Notify) -> Result<()> {
    let (client, mut connection) = server.connect().await?;
    let mut messages = stream::poll_fn(|context| connection.poll_message(context));

    let relay = async {
        while let Some(message) = messages.try_next().await? {
            if matches!(message, AsyncMessage::Notification(_)) {
                work.notify_one();
            }
        }
        Ok(())
    };
    tokio::try_join!(client.batch_execute("LISTEN psigw"), relay)?;
    Ok(())
}
