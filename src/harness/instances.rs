//! Each space's own instance of the application: its rows, polled results and process runs.

use std::panic::resume_unwind;
use std::sync::Arc;

use super::{Harness, Space};
use crate::application::Instance;

/// Each has a thread. More than this would only wait for each other.
pub(super) const MAX_RUNNING_CALLS: usize = 64;

impl Harness {
    /// Runs `work` on a thread where it may block. Once begun it runs to its end, so a caller who
    /// hangs up leaves no save unpublished and no sync without its trailer.
    pub async fn with_instance<T: Send + 'static>(
        &self,
        space: &Space,
        work: impl FnOnce(&Instance) -> T + Send + 'static,
    ) -> T {
        let permit = self.running_calls.clone().acquire_owned().await;
        let instance = self.instance(space);

        let running = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&instance)
        });
        match running.await {
            Ok(result) => result,
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    /// After a reload, every space starts again from the files.
    pub(super) fn drop_instances(&self) {
        for space in self.named.read().values().chain([&self.unnamed]) {
            space.instance.lock().take();
        }
    }

    fn instance(&self, space: &Space) -> Arc<Instance> {
        let mut instance = space.instance.lock();
        let new = || Instance::new(self.configured.load().application.clone()).into();
        instance.get_or_insert_with(new).clone()
    }
}
