//! Wires the rooms together, owns the tasks, and shuts down in order.

mod embedded;
mod listeners;
mod options;
mod reload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use embedded::{Builder, Error, Gateway, Received};
use listeners::{AdminSide, SenderSide, Tls};
pub use options::Options;
use options::needs_token;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::admin::Admin;
use crate::broker::Broker;
use crate::config::{Config, Origin};
use crate::cpu_pool;
use crate::harness::{Harness, Learner, Recorder};
use crate::model::Kind;
use crate::net;
use crate::request_handler::RequestHandler;
use crate::store::{Count, Store, StoreError};

/// At shutdown, the time that requests in progress get.
const GRACE: Duration = Duration::from_secs(10);
const SAVE_RECORDING: Duration = Duration::from_millis(200);

/// A gateway that listens, and is ready to serve.
pub struct Server {
    pub url: String,
    pub admin_url: String,
    pub handler: Arc<RequestHandler>,
    admin: Arc<Admin>,
    tls: Arc<Tls>,
    listeners: [TcpListener; 2],
    options: Options,
    stamps: reload::Stamps,
    admin_address: SocketAddr,
    /// This gateway's APPSERVER_PATH.
    path: String,
}

async fn bind(address: &str, flag: &str) -> Result<(TcpListener, SocketAddr), String> {
    let refuse =
        |error| format!("cannot listen on {address}: {error}. Give {flag} another host:port.");
    let listener = net::bind(address).await.map_err(refuse)?;
    listener
        .local_addr()
        .map(|bound| (listener, bound))
        .map_err(refuse)
}

impl Server {
    pub async fn start(options: Options) -> Result<Self, String> {
        let config = options.load(None)?;
        let stamps = reload::stamps(&config.files);
        let (senders, address) = bind(&options.listen, "--listen").await?;
        let (administrators, admin_address) = bind(&options.admin, "--admin").await?;
        needs_token(&config, admin_address)?;
        let tls = Arc::new(Tls::new(&config)?);
        let scheme = |is_tls| if is_tls { "https" } else { "http" };
        let url = format!("{}://{address}", scheme(config.settings.tls.is_some()));
        let admin_url = format!("{}://{admin_address}", scheme(config.settings.access.tls));
        let path = format!("psigw/{address}");

        let store = match &options.store {
            Some(location) => {
                let store = Store::open(location)
                    .await
                    .map_err(|error| error.to_string())?;
                if matches!(options.config, Origin::Demo | Origin::Empty) {
                    refuse_foreign_backlog(&store, &config).await?;
                }
                join_store(&store, &config, &path)
                    .await
                    .map_err(|error| error.to_string())?;
                Some(store)
            }
            None => None,
        };
        let recorder = options
            .record
            .as_ref()
            .map(|(upstream, file)| Recorder::new(upstream, file))
            .transpose()?;
        let harness = Arc::new(Harness::new(&config));
        let broker = Arc::new(Broker::new(config, store, harness.clone()).await);
        let handler = Arc::new(
            RequestHandler::new(
                broker,
                harness,
                options.learn.then(Learner::default),
                recorder,
                address.ip().is_loopback(),
            )
            .await,
        );
        let admin = Arc::new(Admin::new(
            handler.clone(),
            &url,
            options.admin.rsplit_once(':').unwrap_or_default().0,
        ));
        Ok(Self {
            stamps,
            url,
            admin_url,
            handler,
            admin,
            tls,
            listeners: [senders, administrators],
            options,
            admin_address,
            path,
        })
    }

    /// Serves until `stop`. Then it answers the requests in progress, ends the deliveries, and leaves the store.
    pub async fn run(self, stop: CancellationToken) {
        let Self {
            handler,
            admin,
            tls,
            listeners: [senders, administrators],
            options,
            stamps,
            admin_address,
            path,
            ..
        } = self;
        let (broker, stop_dispatching) = (&handler.broker, CancellationToken::new());
        let dispatcher = tokio::spawn(broker.clone().dispatch(stop_dispatching.clone()));
        let listeners = [
            tokio::spawn(net::serve(
                senders,
                Arc::new(SenderSide {
                    handler: handler.clone(),
                    tls: tls.clone(),
                }),
                stop.clone(),
            )),
            tokio::spawn(net::serve(
                administrators,
                Arc::new(AdminSide {
                    admin,
                    handler: handler.clone(),
                    tls: tls.clone(),
                }),
                stop.clone(),
            )),
        ];
        let hints = async {
            if let Some(store) = broker.store() {
                store.relay_hints().await;
            }
        };
        let recording = async {
            while handler.recorder.is_some() {
                tokio::time::sleep(SAVE_RECORDING).await;
                save_recording(&handler).await;
            }
        };
        let chores = async {
            tokio::join!(
                reload::watch(&options, admin_address, &handler, &tls, stamps),
                broker.archive_on_schedule(),
                broker.stay_checked_in(&path),
                hints,
                recording
            )
        };
        stop.run_until_cancelled(chores).await;
        stop.cancelled().await;

        if tokio::time::timeout(GRACE, futures_util::future::join_all(listeners))
            .await
            .is_err()
        {
            tracing::warn!(
                "some requests were still unanswered after {} seconds, and were dropped",
                GRACE.as_secs()
            );
        }
        stop_dispatching.cancel();
        let _ = dispatcher.await;
        save_recording(&handler).await;
        if let Some(store) = broker.store().filter(|store| store.last_error().is_none()) {
            let _ = store.check_out(path).await;
        }
    }
}

/// Forgetting `--config` must not fail a hub's waiting messages for want of their nodes.
async fn refuse_foreign_backlog(store: &Store, config: &Config) -> Result<(), String> {
    let (catalog, overview) = (
        &config.catalog,
        store.overview().await.map_err(|error| error.to_string())?,
    );
    let is_foreign = |count: &&Count| {
        !catalog.has_operation(&count.operation)
            || (count.kind == Kind::Publication && catalog.node(&count.target).is_none())
    };
    match overview
        .counts
        .iter()
        .filter(|count| !count.status.is_finished())
        .find(is_foreign)
    {
        None => Ok(()),
        Some(count) => Err(format!(
            "the store {} has unfinished {} messages from another config. Give that config with --config, or another store with --store.",
            store.location(),
            count.operation
        )),
    }
}

async fn join_store(store: &Store, config: &Config, path: &str) -> Result<(), StoreError> {
    // Alone on its store, a gateway knows that every other row and claim is left over.
    let silence = if store.is_shared() {
        config.settings.delivery.lease.0
    } else {
        Duration::ZERO
    };
    let recover = async {
        if store.is_shared() {
            Ok(())
        } else {
            store.recover().await
        }
    };
    tokio::try_join!(
        recover,
        store.mirror(config.catalog.clone()),
        store.check_in(path.into(), silence)
    )
    .map(drop)
}

async fn save_recording(handler: &Arc<RequestHandler>) {
    if handler.recorder.is_some() {
        let saver = handler.clone();
        if let Some(Err(problem)) =
            cpu_pool::run(move || saver.recorder.as_ref().map(Recorder::save)).await
        {
            tracing::error!("{problem}");
        }
    }
}

/// One thread for each core, and on a single core no scheduler between threads.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    if has_cores {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    }
    .enable_all()
    .build()
}
