//! The parts of a running gateway, and how they are put together.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;

use super::Options;
use super::listeners::Acceptors;
use crate::admin::AdminState;
use crate::broker::Broker;
use crate::config::{Config, Limits, Origin};
use crate::dispatcher::DispatcherHandle;
use crate::harness::{ApplicationTarget, Harness, Learner, Recorder, StubTarget};
use crate::model::{Kind, MemoryBudget};
use crate::monitor::Monitor;
use crate::request_handler::RequestHandler;
use crate::store::{Count, Store, StoreError};
use crate::target::LocalTargets;

/// What the listeners and the chores share.
pub(super) struct App {
    pub broker: Arc<Broker>,
    pub dispatcher: DispatcherHandle,
    pub monitor: Arc<Monitor>,
    pub harness: Arc<Harness>,
    pub handler: Arc<RequestHandler>,
    pub acceptors: ArcSwap<Acceptors>,
    /// This gateway's APPSERVER_PATH.
    pub path: String,
}

impl App {
    /// `address` is the senders'.
    pub async fn start(
        config: Config,
        options: &Options,
        address: SocketAddr,
    ) -> Result<Self, String> {
        let acceptors = Acceptors::new(&config)?;
        let path = format!("psigw/{address}");
        let store = open_store(options, &config, &path).await?;
        let learner = options.learn.then(Learner::default);
        let recorder = options.record.as_ref().map(Recorder::new).transpose()?;

        let memory = MemoryBudget::new(Limits::bytes(config.settings.limits.memory));
        let harness = Arc::new(Harness::new(&config));
        let stubs = Arc::new(StubTarget {
            harness: harness.clone(),
            memory: memory.clone(),
        });
        let application = Arc::new(ApplicationTarget::new(harness.clone()));
        let local_targets = LocalTargets {
            stubs,
            application: application.clone(),
        };
        let broker = Arc::new(Broker::new(config, store, memory, local_targets).await);
        application.connect(&broker);

        let dispatcher = DispatcherHandle::default();
        let monitor = Monitor::new(broker.clone(), dispatcher.clone());
        let is_loopback = address.ip().is_loopback();
        let handler = RequestHandler::new(
            broker.clone(),
            harness.clone(),
            learner,
            recorder,
            is_loopback,
        )
        .await;

        Ok(Self {
            broker,
            dispatcher,
            monitor: monitor.into(),
            harness,
            handler: handler.into(),
            acceptors: ArcSwap::from_pointee(acceptors),
            path,
        })
    }

    pub fn for_admin(&self, gateway_url: &str) -> AdminState {
        AdminState {
            broker: self.broker.clone(),
            monitor: self.monitor.clone(),
            harness: self.harness.clone(),
            handler: self.handler.clone(),
            gateway_url: gateway_url.into(),
        }
    }

    pub async fn reconfigure(&self, config: Config, acceptors: Acceptors) {
        if config.settings.limits.memory != self.broker.snapshot().config.settings.limits.memory {
            tracing::warn!("limits.memory changes only at a restart");
        }

        self.acceptors.store(acceptors.into());
        self.harness.reconfigure(&config);
        self.broker.reconfigure(config).await;
    }

    /// A store that is away is not waited for.
    pub async fn leave_store(&self) {
        if let Some(store) = self.broker.store()
            && store.last_error().is_none()
        {
            let _ = store.check_out(self.path.clone()).await;
        }
    }
}

async fn open_store(
    options: &Options,
    config: &Config,
    path: &str,
) -> Result<Option<Store>, String> {
    let Some(location) = &options.store else {
        return Ok(None);
    };

    let store = Store::open(location)
        .await
        .map_err(|error| error.to_string())?;
    if matches!(
        options.config,
        Origin::Demo | Origin::Empty | Origin::Data(_)
    ) {
        refuse_foreign_backlog(&store, config).await?;
    }
    join_store(&store, config, path)
        .await
        .map_err(|error| error.to_string())?;
    Ok(Some(store))
}

/// Forgetting `--config` must not fail a hub's waiting messages for want of their nodes.
async fn refuse_foreign_backlog(store: &Store, config: &Config) -> Result<(), String> {
    let catalog = &config.catalog;
    let is_foreign = |count: &&Count| {
        let lacks_node = count.kind == Kind::Publication && catalog.node(&count.target).is_none();
        !count.status.is_finished() && (lacks_node || !catalog.has_operation(&count.operation))
    };

    let overview = store.overview().await.map_err(|error| error.to_string())?;
    match overview.counts.iter().find(is_foreign) {
        None => Ok(()),
        Some(count) => Err(format!(
            "the store {} has unfinished {} messages from another config. Give that config with \
             --config, or another store with --store.",
            store.location(),
            count.operation
        )),
    }
}

/// Alone on its store, a gateway knows that every other row and claim is left over.
async fn join_store(store: &Store, config: &Config, path: &str) -> Result<(), StoreError> {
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

    // Asked for together, they share a commit.
    tokio::try_join!(
        recover,
        store.mirror(config.catalog.clone()),
        store.check_in(path.into(), silence)
    )?;
    Ok(())
}
