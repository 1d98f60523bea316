//! The threads that own the connections.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::database::Database;
use super::error::{Cause, Result, StoreError};
use super::transaction::{Effects, Tx};

const MAX_JOBS_PER_COMMIT: usize = 1024;
const MAX_TRIES: usize = 3;

/// Runs queries one after another, each in a snapshot of its own.
pub(super) struct Reader(Thread<Task>);

/// Group commit with no timer: it takes whatever is waiting, commits it as one transaction, and
/// then answers everyone.
pub(super) struct Writer(Thread<Request>);

/// What the writer tells the rest of the process.
#[derive(Default)]
pub(super) struct Signals {
    pub work: Notify,
    pub last_error: Mutex<Option<String>>,
}

/// Work that has the connection to itself.
type Task = Box<dyn FnOnce(&mut dyn Database) + Send>;

/// What the writer is asked to do.
enum Request {
    Job(Box<dyn Job>),
    Maintenance(Task),
}

/// A change that shares a transaction with others.
trait Job: Send {
    /// Those that must be locked for it.
    fn queues(&self) -> &[String];
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    /// Answers the caller.
    fn finish(self: Box<Self>, committed: Result<()>);
}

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

impl Writer {
    pub fn start(mut database: Box<dyn Database>, signals: Arc<Signals>) -> Result<Self> {
        let work = move |requests: mpsc::Receiver<Request>| {
            while let Ok(first) = requests.recv() {
                let waiting = [first].into_iter().chain(requests.try_iter());
                serve(database.as_mut(), waiting, &signals);
            }
        };
        Thread::start("psigw-writer", work).map(Self)
    }

    /// Queues `change` at once, to run with `queues` locked. It runs whether or not the future is
    /// polled, and perhaps more than once before it commits.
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
        self.0.submit(Request::Job(Box::new(PendingJob {
            queues,
            change,
            result: None,
            caller,
        })));
        answer(receiver)
    }

    /// Runs `task` between two transactions.
    pub async fn maintain<T: Send + 'static>(
        &self,
        task: fn(&mut dyn Database) -> Result<T>,
    ) -> Result<T> {
        let (caller, receiver) = oneshot::channel();
        self.0
            .submit(Request::Maintenance(Box::new(move |database| {
                let _ = caller.send(task(database));
            })));
        answer(receiver).await
    }
}

/// Commits the jobs among the `waiting` requests, and then runs the others.
fn serve(database: &mut dyn Database, waiting: impl Iterator<Item = Request>, signals: &Signals) {
    let mut jobs = Vec::new();
    let mut tasks = Vec::new();
    for request in waiting.take(MAX_JOBS_PER_COMMIT) {
        match request {
            Request::Job(job) => jobs.push(job),
            Request::Maintenance(task) => tasks.push(task),
        }
    }

    if !jobs.is_empty() {
        commit_and_answer(database, jobs, signals);
    }
    for task in tasks {
        task(database);
    }
}

fn commit_and_answer(database: &mut dyn Database, mut jobs: Vec<Box<dyn Job>>, signals: &Signals) {
    let committed = with_retries(database, |database| commit(database, &mut jobs));

    match &committed {
        Ok(effects) => signals.note_commit(*effects),
        // Halving finds the job at fault, so that only it fails.
        Err(error) if matches!(error.cause, Cause::Data | Cause::Damaged) && jobs.len() > 1 => {
            let later = jobs.split_off(jobs.len() / 2);
            commit_and_answer(database, jobs, signals);
            commit_and_answer(database, later, signals);
            return;
        }
        Err(error) if error.is_about_the_data() => {
            tracing::error!("the store refused a write: {error}");
        }
        Err(error) => signals.note_failure(error),
    }

    for job in jobs {
        job.finish(committed.clone().map(drop));
    }
}

fn commit(database: &mut dyn Database, jobs: &mut [Box<dyn Job>]) -> Result<Effects> {
    // Sorted, so that two processes never wait for each other.
    let queues: BTreeSet<_> = jobs.iter().flat_map(|job| job.queues()).collect();

    let mut tx = Tx::begin(database, queues)?;
    for job in jobs {
        job.run(&mut tx)?;
    }
    tx.commit()
}

/// Runs `transaction`, and again after a transient error.
fn with_retries<T>(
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

async fn answer<T>(receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
    let answer = receiver.await;
    answer.unwrap_or_else(|_| Err(StoreError::new("the store has stopped")))
}

impl Signals {
    fn note_commit(&self, effects: Effects) {
        if effects.wrote && self.last_error.lock().take().is_some() {
            tracing::info!("the store works again");
        }
        if effects.made_work {
            self.work.notify_one();
        }
    }

    fn note_failure(&self, error: &StoreError) {
        let earlier = self.last_error.lock().replace(error.to_string());
        if earlier.is_none() {
            tracing::error!(
                "the store cannot be written: {error}. Asynchronous senders get busy until it can."
            );
        }
    }
}

/// A change, and its result while that waits for the commit.
struct PendingJob<T, F> {
    queues: Vec<String>,
    change: F,
    result: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnMut(&mut Tx) -> Result<T> + Send> Job for PendingJob<T, F> {
    fn queues(&self) -> &[String] {
        &self.queues
    }

    fn run(&mut self, tx: &mut Tx) -> Result<()> {
        self.result = Some((self.change)(tx)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let answer = match (committed, self.result) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(result)) => Ok(result),
            (Ok(()), None) => unreachable!("a job runs before it is committed"),
        };
        let _ = self.caller.send(answer);
    }
}

/// A thread that works through a channel, and is waited for on drop.
struct Thread<T> {
    sender: Option<mpsc::Sender<T>>,
    handle: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Thread<T> {
    fn start(name: &str, work: impl FnOnce(mpsc::Receiver<T>) + Send + 'static) -> Result<Self> {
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
    fn submit(&self, work: T) {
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
