//! The threads that own the connections.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use super::Signals;
use super::sql::{Cause, Database, Result, StoreError};
use super::transaction::Tx;

const LARGEST_BATCH: usize = 1024;
const TRIES: usize = 3;

/// A thread that works through a channel, and is waited for on drop.
struct Thread<Job> {
    jobs: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
}

impl<Job: Send + 'static> Thread<Job> {
    fn start(name: &str, work: impl FnOnce(mpsc::Receiver<Job>) + Send + 'static) -> Result<Self> {
        let (jobs, received) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name(name.into())
            .spawn(|| work(received))
            .map_err(StoreError::new)?;
        Ok(Self {
            jobs: Some(jobs),
            thread: Some(thread),
        })
    }

    /// If the thread is gone, the job is dropped, which its caller sees as an error.
    fn submit(&self, job: Job) {
        let _ = self.jobs.as_ref().map(|jobs| jobs.send(job));
    }
}

impl<Job> Drop for Thread<Job> {
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn answer<T>(receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
    receiver
        .await
        .unwrap_or_else(|_| Err(StoreError::new("the store has stopped")))
}

/// Runs `transaction`, and again after an error that passes.
fn with_retries<T>(
    database: &mut dyn Database,
    mut transaction: impl FnMut(&mut dyn Database) -> Result<T>,
) -> Result<T> {
    let mut tries = 1;
    loop {
        match transaction(database).inspect_err(|_| database.rollback()) {
            Err(error) if error.cause == Cause::Transient && tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

type Query = Box<dyn FnOnce(&mut dyn Database) + Send>;

pub(super) struct Reader(Thread<Query>);

impl Reader {
    pub fn start(mut database: Box<dyn Database>) -> Result<Self> {
        Thread::<Query>::start("psigw-reader", move |queries| {
            queries
                .into_iter()
                .for_each(|query| query(database.as_mut()))
        })
        .map(Self)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        mut query: impl FnMut(&mut dyn Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.0.submit(Box::new(move |database| {
            if !sender.is_closed() {
                let _ = sender.send(with_retries(database, |database| {
                    database.begin_snapshot()?;
                    let found = query(database)?;
                    database.commit().map(|()| found)
                }));
            }
        }));
        answer(receiver).await
    }
}

/// Group commit with no timer: it takes whatever is waiting, commits it as one transaction, and then answers everyone.
pub(super) struct Writer(Thread<Box<dyn Job>>);

trait Job: Send {
    fn queues(&self) -> &[String];
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Pending<T, F> {
    queues: Vec<String>,
    change: F,
    result: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnMut(&mut Tx) -> Result<T> + Send> Job for Pending<T, F> {
    fn queues(&self) -> &[String] {
        &self.queues
    }

    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        self.result = Some((self.change)(tx)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { result, caller, .. } = *self;
        if let Some(result) = committed.map(|()| result).transpose() {
            let _ = caller.send(result);
        }
    }
}

impl Writer {
    pub fn start(mut database: Box<dyn Database>, signals: Arc<Signals>) -> Result<Self> {
        let work = move |jobs: mpsc::Receiver<Box<dyn Job>>| {
            while let Ok(first) = jobs.recv() {
                settle(
                    database.as_mut(),
                    [first]
                        .into_iter()
                        .chain(jobs.try_iter().take(LARGEST_BATCH))
                        .collect(),
                    &signals,
                );
            }
        };
        Thread::start("psigw-writer", work).map(Self)
    }

    /// Queues `change` at once; it runs whether or not the future is polled, and perhaps more than once before it commits.
    /// `queues` are locked for it.
    pub fn run<T, F>(
        &self,
        queues: Vec<String>,
        change: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (caller, receiver) = oneshot::channel();
        self.0.submit(Box::new(Pending {
            queues,
            change,
            result: None,
            caller,
        }));
        answer(receiver)
    }
}

/// What a transaction did, as far as the rest of the process cares.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub made_work: bool,
    /// A commit that wrote nothing says nothing about a full disk.
    pub wrote: bool,
}

fn settle(database: &mut dyn Database, mut batch: Vec<Box<dyn Job>>, signals: &Signals) {
    let committed = with_retries(database, |database| commit(database, &mut batch));
    match &committed {
        // Halving finds the job at fault, so that only it fails.
        Err(error) if error.is_about_the_data() && batch.len() > 1 => {
            let later = batch.split_off(batch.len() / 2);
            return [batch, later]
                .into_iter()
                .for_each(|half| settle(database, half, signals));
        }
        Err(error) if error.is_about_the_data() => {
            tracing::error!("the store refused a write: {error}")
        }
        _ => signals.note(&committed),
    }
    batch
        .into_iter()
        .for_each(|job| job.finish(committed.clone().map(drop)));
}

fn commit(database: &mut dyn Database, batch: &mut [Box<dyn Job>]) -> Result<Effects> {
    // Sorted, so that two processes never wait for each other.
    let queues: BTreeSet<_> = batch.iter().flat_map(|job| job.queues()).collect();
    let mut tx = Tx::begin(database, queues)?;
    batch.iter_mut().try_for_each(|job| job.run(&mut tx))?;
    tx.commit()
}

impl Signals {
    fn note(&self, committed: &Result<Effects>) {
        let mut last_error = self.last_error.lock();
        match committed {
            Ok(effects) => {
                if effects.wrote && last_error.take().is_some() {
                    tracing::info!("the store works again");
                }
                if effects.made_work {
                    self.work.notify_one();
                }
            }
            Err(error) => {
                if last_error.replace(error.to_string()).is_none() {
                    tracing::error!(
                        "the store cannot be written: {error}. Asynchronous senders get busy until it can."
                    );
                }
            }
        }
    }
}
