//! The one thread that writes, and its group commit.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::database::Database;
use super::error::{Cause, Result, StoreError};
use super::transaction::{Durability, Effects, Tx};
use super::worker::{Task, Thread, answer, with_retries};

const MAX_JOBS_PER_COMMIT: usize = 1024;

/// Group commit with no timer: it takes whatever is waiting, commits it as one transaction, and
/// then answers everyone. What needs no sync goes first, in a transaction of its own.
pub(super) struct Writer(Thread<Request>);

/// What the writer tells the rest of the process.
#[derive(Default)]
pub(super) struct Signals {
    pub work: Notify,
    pub last_error: Mutex<Option<String>>,
}

/// What the writer is asked to do.
enum Request {
    Job(Box<dyn Job>, Durability),
    Maintenance(Task),
}

/// The requests that wait for the writer, by kind.
struct Inbox {
    receiver: mpsc::Receiver<Request>,
    unsynced: Vec<Box<dyn Job>>,
    synced: VecDeque<Box<dyn Job>>,
    tasks: Vec<Task>,
}

/// The writer's thread.
struct Committer {
    database: Box<dyn Database>,
    inbox: Inbox,
    signals: Arc<Signals>,
}

/// A change that shares a transaction with others.
trait Job: Send {
    /// Those that must be locked for it.
    fn queues(&self) -> &[String];
    fn run(&mut self, tx: &mut Tx) -> Result<()>;
    /// Answers the caller.
    fn finish(self: Box<Self>, committed: Result<()>);
}

impl Writer {
    pub fn start(database: Box<dyn Database>, signals: Arc<Signals>) -> Result<Self> {
        let work = move |receiver| {
            let inbox = Inbox::new(receiver);
            Committer {
                database,
                inbox,
                signals,
            }
            .run();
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
        self.run_with(Durability::Synced, queues, change)
    }

    pub fn run_with<T, F>(
        &self,
        durability: Durability,
        queues: Vec<String>,
        change: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (caller, receiver) = oneshot::channel();
        let job = PendingJob {
            queues,
            change,
            result: None,
            caller,
        };
        self.0.submit(Request::Job(Box::new(job), durability));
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

impl Committer {
    fn run(mut self) {
        while self.inbox.wait() {
            let unsynced = std::mem::take(&mut self.inbox.unsynced);
            self.commit_and_answer(unsynced, Durability::Unsynced, 0);

            let mut synced = Vec::new();
            self.inbox
                .take_synced(&mut synced, MAX_JOBS_PER_COMMIT, |_| true);
            self.commit_and_answer(synced, Durability::Synced, MAX_JOBS_PER_COMMIT);

            for task in self.inbox.tasks.drain(..) {
                task(self.database.as_mut());
            }
        }
    }

    /// Jobs that come while it waits for its locks join in, until there are `max_jobs`.
    fn commit_and_answer(
        &mut self,
        mut jobs: Vec<Box<dyn Job>>,
        durability: Durability,
        max_jobs: usize,
    ) {
        if jobs.is_empty() {
            return;
        }

        let committed = with_retries(self.database.as_mut(), |database| {
            // Sorted, so that two processes never wait for each other.
            let queues: BTreeSet<_> = jobs.iter().flat_map(|job| job.queues()).collect();
            let mut tx = Tx::begin(database, durability, queues)?;

            let is_locked = |queue: &String| tx.has_locked(queue);
            self.inbox.take_synced(&mut jobs, max_jobs, is_locked);
            for job in &mut jobs {
                job.run(&mut tx)?;
            }
            tx.commit()
        });

        match &committed {
            Ok(effects) => self.signals.note_commit(*effects),
            // Halving finds the job at fault, so that only it fails.
            Err(error) if matches!(error.cause, Cause::Data | Cause::Damaged) && jobs.len() > 1 => {
                let later = jobs.split_off(jobs.len() / 2);
                self.commit_and_answer(jobs, durability, 0);
                self.commit_and_answer(later, durability, 0);
                return;
            }
            Err(error) if error.is_about_the_data() => {
                tracing::error!("the store refused a write: {error}");
            }
            Err(error) => self.signals.note_failure(error),
        }

        for job in jobs {
            job.finish(committed.clone().map(drop));
        }
    }
}

impl Inbox {
    fn new(receiver: mpsc::Receiver<Request>) -> Self {
        Self {
            receiver,
            unsynced: Vec::new(),
            synced: VecDeque::new(),
            tasks: Vec::new(),
        }
    }

    /// Returns true once something waits, and false when nothing ever will again.
    fn wait(&mut self) -> bool {
        if self.unsynced.is_empty() && self.synced.is_empty() && self.tasks.is_empty() {
            let Ok(request) = self.receiver.recv() else {
                return false;
            };
            self.sort_in(request);
        }
        self.collect();
        true
    }

    /// Adds to `jobs` in the order of arrival, up to the first that needs a queue it may not have.
    fn take_synced(
        &mut self,
        jobs: &mut Vec<Box<dyn Job>>,
        max_jobs: usize,
        may_have: impl Fn(&String) -> bool,
    ) {
        self.collect();
        while jobs.len() < max_jobs
            && let Some(job) = (self.synced).pop_front_if(|job| job.queues().iter().all(&may_have))
        {
            jobs.push(job);
        }
    }

    fn collect(&mut self) {
        while let Ok(request) = self.receiver.try_recv() {
            self.sort_in(request);
        }
    }

    fn sort_in(&mut self, request: Request) {
        match request {
            Request::Job(job, Durability::Synced) => self.synced.push_back(job),
            Request::Job(job, Durability::Unsynced) => self.unsynced.push(job),
            Request::Maintenance(task) => self.tasks.push(task),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::migrate::migrate;
    use crate::store::sqlite::Sqlite;

    #[tokio::test]
    async fn a_synced_job_never_shares_an_unsynced_commit() {
        const FULL: i64 = 2;
        let folder = tempfile::tempdir().unwrap();
        let mut database = Sqlite::writer(&folder.path().join("psigw.db")).unwrap();
        migrate(&mut database).unwrap();
        let writer = Writer::start(Box::new(database), Arc::default()).unwrap();

        let is_synced = |tx: &mut Tx| {
            let row = tx.database.read_one("PRAGMA synchronous", &[])?;
            Ok(row.unwrap().int::<i64>()? == FULL)
        };
        let durabilities = [Durability::Unsynced, Durability::Synced].repeat(50);
        let submit = |&durability| writer.run_with(durability, Vec::new(), is_synced);
        let answers: Vec<_> = durabilities.iter().map(submit).collect();

        for (answer, durability) in answers.into_iter().zip(durabilities) {
            assert_eq!(answer.await.unwrap(), durability == Durability::Synced);
        }
    }
}
