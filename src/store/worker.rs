//! The threads that own the connections.

use std::sync::mpsc;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use super::database::Database;
use super::error::{Cause, Result, StoreError};

const MAX_TRIES: usize = 3;

/// Runs queries one after another, each in a snapshot of its own.
pub(super) struct Reader(Thread<Task>);

/// Work that has the connection to itself.
pub(super) type Task = Box<dyn FnOnce(&mut dyn Database) + Send>;

impl Reader {
    pub fn start(mut database: Box<dyn Database>) -> Result<Self> {
        let work = move |queries: mpsc::Receiver<Task>| {
            for query in queries {
                query(database.as_mut());
            }
        };
        Thread::start("psigw-reader", work).map(Self)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        mut query: impl FnMut(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, receiver) = oneshot::channel();
        self.0.submit(Box::new(move |database| {
            if caller.is_closed() {
                return;
            }

            let result = with_retries(database, |database| {
                database.begin_snapshot()?;
                let found = query(database)?;
                database.commit()?;
                Ok(found)
            });
            let _ = caller.send(result);
        }));
        answer(receiver).await
    }
}

/// Runs `transaction`, and again after a transient error.
pub(super) fn with_retries<T>(
    database: &mut dyn Database,
    mut transaction: impl FnMut(&mut dyn Database) -> Result<T>,
) -> Result<T> {
    let mut tries = 1;
    loop {
        let error = match transaction(database) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };

        database.rollback();
        if error.cause != Cause::Transient || tries == MAX_TRIES {
            return Err(error);
        }
        tries += 1;
    }
}

pub(super) async fn answer<T>(receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
    let answer = receiver.await;
    answer.unwrap_or_else(|_| Err(StoreError::new("the store has stopped")))
}

/// A thread that works through a channel, and is waited for on drop.
pub(super) struct Thread<T> {
    sender: Option<mpsc::Sender<T>>,
    handle: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Thread<T> {
    pub fn start(
        name: &str,
        work: impl FnOnce(mpsc::Receiver<T>) + Send + 'static,
    ) -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let handle = std::thread::Builder::new()
            .name(name.into())
            .spawn(|| work(receiver))
            .map_err(StoreError::new)?;

        Ok(Self {
            sender: Some(sender),
            handle: Some(handle),
        })
    }

    /// If the thread is gone, the work is dropped, which its caller sees as an error.
    pub fn submit(&self, work: T) {
        if let Some(sender) = &self.sender {
            let _ = sender.send(work);
        }
    }
}

impl<T> Drop for Thread<T> {
    fn drop(&mut self) {
        // Closing the channel ends the thread, once it has done what waits.
        self.sender = None;
        if let Some(handle) = self.handle.take() {
            let _ = handle.join();
        }
    }
}
