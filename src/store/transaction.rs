//! One write transaction, and the bookkeeping that keeps lanes and counts in step with the PeopleSoft rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use jiff::Timestamp;

use super::sql::{Database, Result, Row, Value, stamp, values};
use super::tables::table;
use super::worker::Effects;
use super::{Item, Pause};
use crate::body::Payload;
use crate::model::{Kind, Refusal, Status, TransactionId};

pub(super) static MACHINE: LazyLock<String> =
    LazyLock::new(|| gethostname::gethostname().to_string_lossy().into());

/// The DUE of a lane whose head waits for a person.
pub(super) const NEVER: &str = "9000-01-01 00:00:00.000000";
/// Locked by changes that belong to no queue. It sorts first.
pub(super) const NO_QUEUE: &str = "";
pub(super) const THIS_LANE: &str = "KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 AND LANE = ?4";

pub(super) struct Tx<'d> {
    pub database: &'d mut dyn Database,
    pub now: Timestamp,
    pub stamp: String,
    pub pauses: Vec<Pause>,
    pub effects: Effects,
    /// The locked queues, each with its last QUEUESEQID as stored and as it is now.
    queues: HashMap<String, (i64, i64)>,
    /// By kind, status, and target, queue, operation and sender joined by NULs.
    counts: BTreeMap<(Kind, Status, String), i64>,
    /// Whether a kind has any lane in a queue. Mostly it has none, which saves a look-up for each message.
    has_lanes: HashMap<(Kind, String), bool>,
}

/// Where an item stands in line.
#[derive(Clone, Copy)]
pub(super) struct Lane<'a> {
    pub kind: Kind,
    pub target: &'a str,
    pub queue: &'a str,
    pub name: &'a str,
}

impl<'a> Lane<'a> {
    pub fn of(item: &'a Item) -> Self {
        Self {
            kind: item.kind,
            target: &item.target,
            queue: &item.queue,
            name: &item.lane,
        }
    }

    /// The parameters of [`THIS_LANE`], and `more` behind them.
    pub fn and(self, more: &[Value<'a>]) -> Vec<Value<'a>> {
        [values![self.kind, self.target, self.queue, self.name], more].concat()
    }

    /// Its first unfinished items.
    pub fn front(self, database: &mut dyn Database, most: usize) -> Result<Vec<Item>> {
        let table = table(self.kind);
        table.items(
            false,
            database.read(
                &table.statements().front_of_lane,
                values![self.target, self.queue, self.name, most],
            )?,
        )
    }
}

pub(super) fn read_pauses(database: &mut dyn Database) -> Result<Vec<Pause>> {
    let pause = |mut row: Row| {
        Some(Pause {
            scope: row.text().parse().ok()?,
            name: row.text(),
        })
    };
    Ok(database
        .read(
            "SELECT SCOPE, NAME FROM PSIGW_PAUSE ORDER BY SCOPE, NAME",
            &[],
        )?
        .into_iter()
        .filter_map(pause)
        .collect())
}

impl<'d> Tx<'d> {
    pub fn begin<'q>(
        database: &'d mut dyn Database,
        locked: impl IntoIterator<Item = &'q String>,
    ) -> Result<Self> {
        database.begin()?;
        let mut queues = HashMap::default();
        for queue in locked {
            queues.extend(
                database
                    .lock_queue(queue, true)?
                    .map(|last| (queue.clone(), (last, last))),
            );
        }
        let (now, pauses) = (database.now()?, read_pauses(database)?);
        let (effects, counts, has_lanes) = Default::default();
        Ok(Self {
            database,
            now,
            stamp: stamp(now),
            pauses,
            effects,
            queues,
            counts,
            has_lanes,
        })
    }

    pub fn commit(mut self) -> Result<Effects> {
        for ((kind, status, names), change) in std::mem::take(&mut self.counts)
            .into_iter()
            .filter(|(_, change)| *change != 0)
        {
            let key = names.split('\0').map(Value::from);
            let parameters: Vec<_> = [kind.into()]
                .into_iter()
                .chain(key)
                .chain([status.into(), change.into()])
                .collect();
            self.write(
                "INSERT INTO PSIGW_COUNT AS C VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) \
                 ON CONFLICT (KIND, TARGET, QUEUENAME, IB_OPERATIONNAME, PUBNODE, STATUS) DO UPDATE SET ITEMS = C.ITEMS + ?7",
                &parameters,
            )?;
        }
        for (queue, (_, last)) in self
            .queues
            .iter()
            .filter(|(_, (stored, last))| stored != last)
        {
            let sql = "INSERT INTO PSIGW_QUEUE VALUES (?1, ?2) ON CONFLICT (QUEUENAME) DO UPDATE SET LASTSEQID = ?2";
            self.database.write(sql, values![queue, *last])?;
        }
        if self.effects.made_work {
            self.database.announce_work()?;
        }
        self.database.commit().map(|()| self.effects)
    }

    pub fn write(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        self.effects.wrote = true;
        self.database.write(sql, parameters)
    }

    /// Locks one more queue, unless another process has it. It never waits, so it cannot deadlock.
    pub fn try_lock(&mut self, queue: &str) -> Result<bool> {
        if !self.queues.contains_key(queue) {
            self.queues.extend(
                self.database
                    .lock_queue(queue, false)?
                    .map(|last| (queue.to_owned(), (last, last))),
            );
        }
        Ok(self.queues.contains_key(queue))
    }

    /// Numbers come from the locked row, because identity columns and clocks do not follow the order of commits.
    pub fn next_sequence(&mut self, queue: &str) -> i64 {
        let (_, last) = self
            .queues
            .get_mut(queue)
            .expect("a job names the queues that it writes to");
        *last += 1;
        *last
    }

    pub fn is_paused(&self, kind: Kind, queue: &str, target: &str) -> bool {
        self.pauses
            .iter()
            .any(|pause| pause.stops(kind, queue, target))
    }

    pub fn count(&mut self, item: &Item, change: i64) {
        let names = [
            item.target.as_str(),
            &item.queue,
            &item.operation,
            &item.sender,
        ]
        .join("\0");
        *self
            .counts
            .entry((item.kind, item.status, names))
            .or_default() += change;
    }

    pub fn set_status(&mut self, item: &mut Item, status: Status, retries: u32) -> Result<()> {
        self.count(item, -1);
        (item.status, item.retries, item.updated) = (status, retries, self.now);
        self.count(item, 1);
        self.write(
            &table(item.kind).statements().set_status,
            values![
                item.id,
                status,
                status.in_tables(),
                retries,
                self.now,
                &*MACHINE
            ],
        )
    }

    /// Nothing is paused, and nothing waits in the lane, so a new item could start at once.
    pub fn is_clear(&mut self, lane: Lane) -> Result<bool> {
        if self.is_paused(lane.kind, lane.queue, lane.target) {
            return Ok(false);
        }
        let key = (lane.kind, lane.queue.to_owned());
        if !self.has_lanes.contains_key(&key) {
            let sql = "SELECT 1 FROM PSIGW_LANE WHERE KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 LIMIT 1";
            let found = self
                .database
                .read_one(sql, values![lane.kind, lane.target, lane.queue])?;
            self.has_lanes.insert(key.clone(), found.is_some());
        }
        Ok(!self.has_lanes[&key]
            || self
                .database
                .read_one(
                    &format!("SELECT 1 FROM PSIGW_LANE WHERE {THIS_LANE}"),
                    &lane.and(&[]),
                )?
                .is_none())
    }

    /// Makes sure that the lane of a new item exists. One that does keeps its due time.
    pub fn join_lane(&mut self, lane: Lane) -> Result<()> {
        self.has_lanes
            .insert((lane.kind, lane.queue.to_owned()), true);
        self.effects.made_work |= !self.is_paused(lane.kind, lane.queue, lane.target);
        self.write(
            "INSERT INTO PSIGW_LANE VALUES (?1, ?2, ?3, ?4, ?5, ' ') ON CONFLICT DO NOTHING",
            &lane.and(values![self.now]),
        )
    }

    /// Brings an unclaimed lane's row in line with its head. A head in Retry keeps the due time that it has.
    pub fn settle_lane(&mut self, lane: Lane) -> Result<()> {
        let due = match lane
            .front(self.database, 1)?
            .first()
            .map(|head| head.status)
        {
            None => {
                return self.write(
                    &format!("DELETE FROM PSIGW_LANE WHERE {THIS_LANE} AND CLAIM = ' '"),
                    &lane.and(&[]),
                );
            }
            Some(Status::Retry) => {
                let sql = format!("UPDATE PSIGW_LANE SET DUE = ?5 WHERE {THIS_LANE} AND DUE = ?6");
                return self.write(&sql, &lane.and(values![self.now, NEVER]));
            }
            Some(status) if status.is_blocked() => NEVER.into(),
            Some(_) => self.now.into(),
        };
        self.has_lanes
            .insert((lane.kind, lane.queue.to_owned()), true);
        self.write(
            "INSERT INTO PSIGW_LANE AS L VALUES (?1, ?2, ?3, ?4, ?5, ' ') \
             ON CONFLICT (KIND, TARGET, QUEUENAME, LANE) DO UPDATE SET DUE = ?5 WHERE L.CLAIM = ' '",
            &lane.and(&[due]),
        )
    }

    /// `revision` 0 is the body as it came, and each edit adds one.
    pub fn insert_segment(
        &mut self,
        owner: TransactionId,
        number: u32,
        revision: i64,
        body: &Payload,
    ) -> Result<()> {
        self.write(
            "INSERT INTO PSAPMSGPUBDATA VALUES (?1, ?2, ?2, 0, ?3, ?4, ?5, ?6, ?7)",
            values![
                owner,
                number,
                revision,
                body.size(),
                body.content_type().unwrap_or_default(),
                body.encoding().name(),
                body.zlib()
            ],
        )
    }

    /// Adds a row to PSIBERR or PSIBLOGERR, and its parameters.
    pub fn insert_error(
        &mut self,
        table: &str,
        id: TransactionId,
        number: i64,
        error: &Refusal,
    ) -> Result<()> {
        self.write(
            &format!("INSERT INTO {table} VALUES (?1, 1, ?2, ?3, ?4, ?5, ?6, ?7)"),
            values![
                id,
                number,
                self.now,
                u32::from(error.entry.set),
                error.entry.number,
                error.reason.word(),
                &error.full_explanation()
            ],
        )?;
        let mut parameters = error.parameters.iter().zip(1_i64..);
        parameters.try_for_each(|(text, place)| {
            self.write(
                "INSERT INTO PSIBERRP VALUES (?1, ?2, ?3, ?4)",
                values![id, number, place, text],
            )
        })
    }

    pub fn record_action(
        &mut self,
        subject: &str,
        by: &str,
        action: &str,
        detail: &str,
    ) -> Result<()> {
        self.write(
            "INSERT INTO PSIGW_ACTION VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            values![
                TransactionId::generate(),
                subject,
                self.now,
                by,
                action,
                detail
            ],
        )
    }
}
