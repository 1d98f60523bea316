//! Work on large bodies leaves the I/O threads, so that small messages do not wait behind it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tokio::sync::oneshot;

/// Up to this many bytes, the work costs less than handing it over.
pub const MAX_INLINE_BYTES: usize = 64 * 1024;
/// How much a compressed body is taken to grow, when choosing the thread that decodes it.
pub const EXPECTED_RATIO: usize = 8;

/// Runs work on about `bytes` bytes: at once if they are few, else in the pool.
pub async fn run_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes <= MAX_INLINE_BYTES {
        work()
    } else {
        run(work).await
    }
}

/// One thread for each core takes job after job with its buffers warm. More would only take more
/// memory.
pub fn run<T, F>(work: F) -> impl Future<Output = T> + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    rayon_core::spawn_fifo(move || {
        if !sender.is_closed() {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
        }
    });

    async {
        let result = receiver.await.expect("a job that is waited for answers");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
