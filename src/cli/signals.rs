//! Stopping a command that runs until it is told to.

use tokio_util::sync::CancellationToken;

/// A shell's exit status for a command that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The first SIGINT or SIGTERM asks for a clean stop, and the second ends the process at once.
pub(super) fn stop_on_signal() -> Result<CancellationToken, String> {
    let mut signals =
        Signals::listen().map_err(|error| format!("cannot listen for signals: {error}"))?;

    let stop = CancellationToken::new();
    let stop_asked = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        stop_asked.cancel();

        signals.next().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(stop)
}

/// Ties this process to the one that holds the other end of its standard input. Every system closes
/// a pipe when its holder ends, even by a kill. Nobody is then left to wait for a clean stop.
pub(super) fn exit_when_stdin_closes() {
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(0);
    });
}

/// The signals that ask a process to stop.
#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        // A write past the limit on a file's size must fail as on a full disk, and not end the
        // process. The handler stays when its stream is dropped.
        const SIGXFSZ: i32 = 25;
        drop(signal(SignalKind::from_raw(SIGXFSZ))?);

        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
