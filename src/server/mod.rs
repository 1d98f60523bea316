//! Wires the modules together, owns the tasks, and shuts down in order.

mod app;
mod embedded;
mod fallback_token;
mod listeners;
mod options;
mod reload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use app::App;
pub use embedded::{Builder, Error, Gateway, Received};
pub use fallback_token::FallbackToken;
use listeners::{AdminSide, SenderSide};
pub use options::Options;
use reload::ConfigWatcher;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::admin::Admin;
use crate::harness::Recorder;
use crate::request_handler::RequestHandler;
use crate::{cpu_pool, dispatcher, net, source};

/// At shutdown, the time that requests in progress get.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const SAVE_RECORDING_INTERVAL: Duration = Duration::from_millis(200);

/// A gateway that listens, and is ready to serve.
pub struct Server {
    pub url: String,
    pub admin_url: String,
    app: Arc<App>,
    admin: Arc<Admin>,
    sender_listener: TcpListener,
    admin_listener: TcpListener,
    watcher: ConfigWatcher,
}

impl Server {
    pub async fn start(options: Options) -> Result<Self, String> {
        let config = options.load()?;
        let stamps = reload::stamps(&config.files);
        let (sender_listener, address) = bind(&options.listen, "--listen").await?;
        let (admin_listener, admin_address) = bind(&options.admin, "--admin").await?;
        options::check_admin_access(&config, admin_address)?;

        let url = url_of(address, config.settings.tls.is_some());
        let admin_url = url_of(admin_address, config.settings.access.tls);
        let app = Arc::new(App::start(config, &options, address).await?);
        let (admin_host, _) = options.admin.rsplit_once(':').unwrap_or_default();
        let admin = Admin::new(app.for_admin(&url), admin_host).into();

        Ok(Self {
            url,
            admin_url,
            watcher: ConfigWatcher::new(app.clone(), options, admin_address, stamps),
            app,
            admin,
            sender_listener,
            admin_listener,
        })
    }

    pub fn handler(&self) -> Arc<RequestHandler> {
        self.app.handler.clone()
    }

    /// Serves until `stop`. Then it answers the requests in progress, ends the deliveries, and
    /// leaves the store.
    pub async fn run(self, stop: CancellationToken) {
        let app = self.app;
        let stop_dispatching = CancellationToken::new();
        let dispatching = dispatcher::run(
            app.broker.clone(),
            app.dispatcher.clone(),
            stop_dispatching.clone(),
        );
        let dispatcher = tokio::spawn(dispatching);

        let sender_side = Arc::new(SenderSide { app: app.clone() });
        let admin_side = Arc::new(AdminSide {
            app: app.clone(),
            admin: self.admin,
        });
        let listeners = [
            tokio::spawn(net::serve(self.sender_listener, sender_side, stop.clone())),
            tokio::spawn(net::serve(self.admin_listener, admin_side, stop.clone())),
        ];
        stop.run_until_cancelled(chores(&app, self.watcher)).await;
        stop.cancelled().await;

        let answered = futures_util::future::join_all(listeners);
        if tokio::time::timeout(SHUTDOWN_GRACE, answered)
            .await
            .is_err()
        {
            let seconds = SHUTDOWN_GRACE.as_secs();
            tracing::warn!(
                "some requests were still unanswered after {seconds} seconds, and were dropped"
            );
        }
        stop_dispatching.cancel();
        let _ = dispatcher.await;
        save_recording(&app.handler).await;
        app.leave_store().await;
    }
}

/// One thread for each core, and on a single core no scheduler between threads.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let mut builder = if has_cores {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    builder.enable_all().build()
}

async fn bind(address: &str, flag: &str) -> Result<(TcpListener, SocketAddr), String> {
    let refuse =
        |error| format!("cannot listen on {address}: {error}. Give {flag} another host:port.");
    let listener = net::bind(address).await.map_err(refuse)?;
    let bound = listener.local_addr().map_err(refuse)?;
    Ok((listener, bound))
}

fn url_of(address: SocketAddr, is_tls: bool) -> String {
    let scheme = if is_tls { "https" } else { "http" };
    format!("{scheme}://{address}")
}

/// What a gateway does on a schedule.
async fn chores(app: &App, watcher: ConfigWatcher) {
    let relay_hints = async {
        if let Some(store) = app.broker.store() {
            store.relay_hints().await;
        }
    };
    let keep_recording_saved = async {
        while app.handler.recorder.is_some() {
            tokio::time::sleep(SAVE_RECORDING_INTERVAL).await;
            save_recording(&app.handler).await;
        }
    };

    tokio::join!(
        watcher.watch(),
        app.monitor.sample_backlog(),
        app.monitor.archive_on_schedule(),
        app.monitor.stay_checked_in(&app.path),
        app.monitor.send_alerts(&app.path),
        source::watch(&app.handler, &app.monitor),
        relay_hints,
        keep_recording_saved,
    );
}

async fn save_recording(handler: &Arc<RequestHandler>) {
    if handler.recorder.is_none() {
        return;
    }

    let handler = handler.clone();
    let saved = cpu_pool::run(move || handler.recorder.as_ref().map(Recorder::save));
    if let Some(Err(problem)) = saved.await {
        tracing::error!("{problem}");
    }
}
