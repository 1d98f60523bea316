//! One write transaction, and the bookkeeping that keeps the counts and the sequence numbers in
//! step with the PeopleSoft rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashMap;
use jiff::Timestamp;

use super::database::Database;
use super::error::Result;
use super::pause::read_pauses;
use super::tables::item_table;
use super::value::{Value, time_text, values};
use super::{Item, Pause};
use crate::model::{Kind, Status};

/// This process's MACHINENAME.
pub(super) static MACHINE: LazyLock<String> =
    LazyLock::new(|| gethostname::gethostname().to_string_lossy().into());

/// Locked by changes that belong to no queue. It sorts first.
pub(super) const NO_QUEUE: &str = "";

/// A write transaction, which the jobs of one group commit share. Each operation adds its own
/// methods, in its own file.
pub(super) struct Tx<'d> {
    pub database: &'d mut dyn Database,
    pub now: Timestamp,
    /// `now` as it is stored, formatted once.
    pub now_text: String,
    pub pauses: Vec<Pause>,
    pub effects: Effects,
    /// Whether a kind has any lane in a queue. Mostly it has none, which saves a look-up for each
    /// message.
    pub has_lanes: HashMap<(Kind, CompactString), bool>,
    locked_queues: HashMap<String, Sequence>,
    count_changes: BTreeMap<CountKey, i64>,
}

/// Whether a commit waits for the disk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    /// For all that somebody is told has been stored.
    Synced,
    /// For work that is merely done again if a power cut undoes its record.
    Unsynced,
}

/// What a transaction did, as far as the rest of the process cares.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    pub made_work: bool,
    /// A commit that wrote nothing says nothing about a full disk.
    pub wrote: bool,
}

/// A queue's last QUEUESEQID.
struct Sequence {
    stored: i64,
    current: i64,
}

/// The key of a row of PSIGW_COUNT.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CountKey {
    kind: Kind,
    status: Status,
    target: CompactString,
    queue: CompactString,
    operation: CompactString,
    sender: CompactString,
}

impl<'d> Tx<'d> {
    /// Locks `queues`, in the order given.
    pub fn begin<'q>(
        database: &'d mut dyn Database,
        durability: Durability,
        queues: impl IntoIterator<Item = &'q String>,
    ) -> Result<Self> {
        match durability {
            Durability::Synced => database.begin()?,
            Durability::Unsynced => database.begin_unsynced()?,
        }

        let mut locked_queues = HashMap::default();
        for queue in queues {
            let last = database.lock_queue(queue)?;
            locked_queues.insert(queue.clone(), Sequence::new(last));
        }

        // After the locks, so that times follow the order of commits within a queue.
        let now = database.now()?;
        let pauses = read_pauses(database)?;
        Ok(Self {
            database,
            now,
            now_text: time_text(now),
            pauses,
            effects: Effects::default(),
            has_lanes: HashMap::default(),
            locked_queues,
            count_changes: BTreeMap::new(),
        })
    }

    pub fn commit(mut self) -> Result<Effects> {
        self.write_counts()?;
        self.write_sequences()?;
        if self.effects.made_work {
            self.database.announce_work();
        }

        self.database.commit()?;
        Ok(self.effects)
    }

    pub fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.effects.wrote = true;
        self.database.write(sql, parameters)
    }

    pub fn insert(&mut self, table: &str, row: &[(&str, Value)]) -> Result<()> {
        self.effects.wrote = true;
        self.database.insert(table, row)
    }

    pub fn has_locked(&self, queue: &str) -> bool {
        self.locked_queues.contains_key(queue)
    }

    /// Locks one more queue, unless another process has it. It never waits, so it cannot deadlock.
    pub fn try_lock(&mut self, queue: &str) -> Result<bool> {
        if self.has_locked(queue) {
            return Ok(true);
        }
        let Some(last) = self.database.try_lock_queue(queue)? else {
            return Ok(false);
        };

        self.locked_queues.insert(queue.into(), Sequence::new(last));
        Ok(true)
    }

    /// Numbers come from the locked row, because identity columns and clocks do not follow the
    /// order of commits.
    pub fn next_sequence(&mut self, queue: &str) -> i64 {
        let sequence = self
            .locked_queues
            .get_mut(queue)
            .expect("a job names the queues that it writes to");
        sequence.current += 1;
        sequence.current
    }

    pub fn is_paused(&self, kind: Kind, queue: &str, target: &str) -> bool {
        let mut pauses = self.pauses.iter();
        pauses.any(|pause| pause.stops(kind, queue, target))
    }

    /// Adds `change` to the count of live items like this one.
    pub fn count(&mut self, item: &Item, change: i64) {
        let key = CountKey {
            kind: item.kind,
            status: item.status,
            target: item.target.as_str().into(),
            queue: item.queue.as_str().into(),
            operation: item.operation.as_str().into(),
            sender: item.sender.as_str().into(),
        };
        *self.count_changes.entry(key).or_default() += change;
    }

    /// Changes a live item and the counts, and writes its status and retries to its row. The caller
    /// settles its lane.
    pub fn set_status(&mut self, item: &mut Item, status: Status) -> Result<()> {
        self.count(item, -1);
        item.status = status;
        item.updated = self.now;
        self.count(item, 1);

        let sql = &item_table(item.kind).statements().set_status;
        let label = status.in_tables();
        self.write(
            sql,
            values![item.id, status, label, item.retries, self.now, &*MACHINE],
        )
    }

    fn write_counts(&mut self) -> Result<()> {
        let sql = "INSERT INTO PSIGW_COUNT AS C \
                   (KIND, TARGET, QUEUENAME, IB_OPERATIONNAME, PUBNODE, STATUS, ITEMS) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) \
                   ON CONFLICT (KIND, TARGET, QUEUENAME, IB_OPERATIONNAME, PUBNODE, STATUS) \
                   DO UPDATE SET ITEMS = C.ITEMS + ?7";

        for (key, change) in std::mem::take(&mut self.count_changes) {
            if change == 0 {
                continue;
            }
            let parameters = values![
                key.kind,
                key.target.as_str(),
                key.queue.as_str(),
                key.operation.as_str(),
                key.sender.as_str(),
                key.status,
                change,
            ];
            self.write(sql, parameters)?;
        }
        Ok(())
    }

    fn write_sequences(&mut self) -> Result<()> {
        let sql = "INSERT INTO PSIGW_QUEUE (QUEUENAME, LASTSEQID) VALUES (?1, ?2) \
                   ON CONFLICT (QUEUENAME) DO UPDATE SET LASTSEQID = ?2";

        for (queue, sequence) in &self.locked_queues {
            if sequence.current != sequence.stored {
                self.database.write(sql, values![queue, sequence.current])?;
            }
        }
        Ok(())
    }
}

impl Sequence {
    fn new(stored: i64) -> Self {
        Self {
            stored,
            current: stored,
        }
    }
}
