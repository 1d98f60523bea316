//! Handing work out, and recording what came of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::destination::PlannedContract;
use super::query::header_of;
use super::sql::{Result, values};
use super::tables::{TABLES, table};
use super::transaction::{Lane, NEVER, THIS_LANE, Tx};
use super::{Item, Store, TargetId};
use crate::body::Payload;
use crate::model::{Kind, Reason, Refusal, Status, TransactionId};

/// How many instances of one queue get their contracts in one turn.
const ROUTED_AT_ONCE: usize = 256;

/// The right to work on the head of one lane. It lasts while it is renewed.
#[derive(Clone, Debug)]
pub struct Claim {
    pub item: Item,
    token: TransactionId,
}

#[derive(Clone)]
pub struct Finish {
    pub claim: Claim,
    pub status: Status,
    pub retries: u32,
    /// Until a Retry is due.
    pub wait: Duration,
    pub error: Option<Refusal>,
    /// The reply to an asynchronous request, which gets a contract of its own.
    pub reply: Option<Payload>,
}

impl Finish {
    /// The attempt used up no retry, so it may be repeated without end.
    fn is_uncounted(&self) -> bool {
        self.status == Status::Retry && self.retries == self.claim.item.retries
    }
}

/// All that a dispatcher has to say, so that a result and the next claim share one commit.
#[derive(Default)]
pub struct DispatchBatch {
    pub finished: Vec<Finish>,
    /// Claims still being worked on. Their items show as Working from now on.
    pub renewed: Vec<Claim>,
    pub lease: Duration,
    /// How many more claims each target can take, where that is not `default_capacity`.
    pub capacity: HashMap<TargetId, usize>,
    pub default_capacity: usize,
    /// Targets whose contracts in Retry are due at once.
    pub retry_now: Vec<TargetId>,
}

#[derive(Default)]
pub struct Claims {
    pub claims: Vec<Claim>,
    /// Work was passed over because another process had its queue.
    pub was_contended: bool,
}

/// The lanes that one queue has for one target's name.
#[derive(Clone, Copy)]
struct Channel<'a> {
    kind: Kind,
    target: &'a str,
    queue: &'a str,
}

impl<'a> Channel<'a> {
    fn lane(self, name: &'a str) -> Lane<'a> {
        Lane {
            kind: self.kind,
            target: self.target,
            queue: self.queue,
            name,
        }
    }
}

impl Store {
    pub async fn dispatch(&self, turn: Arc<DispatchBatch>) -> Result<Claims> {
        let claims = turn
            .finished
            .iter()
            .map(|finish| &finish.claim)
            .chain(&turn.renewed);
        let queues = claims.map(|claim| claim.item.queue.clone()).collect();
        self.writer.run(queues, move |tx| tx.dispatch(&turn)).await
    }

    /// Frees the claims of the process that had this store before. Only for a store that is not shared.
    pub async fn recover(&self) -> Result<()> {
        let recover = |tx: &mut Tx| {
            for table in &TABLES[1..] {
                let in_progress = table.select(
                    false,
                    &format!("WHERE {0} IN (2, 3) AND {0} <> 4", table.status),
                );
                for mut item in table.items(false, tx.database.read(&in_progress, &[])?)? {
                    let retries = item.retries;
                    tx.set_status(&mut item, Status::Retry, retries)?;
                    tx.release(Lane::of(&item), Duration::ZERO)?;
                    tx.settle_lane(Lane::of(&item))?;
                }
            }
            Ok(())
        };
        self.writer.run(Vec::new(), recover).await
    }
}

impl Tx<'_> {
    fn dispatch(&mut self, turn: &DispatchBatch) -> Result<Claims> {
        let mut reached = BTreeSet::new();
        for finish in &turn.finished {
            if self.holds(&finish.claim)? {
                self.finish(finish, &mut reached)?;
            }
        }
        for claim in &turn.renewed {
            if let Some(mut item) = self
                .holds(claim)?
                .then(|| self.current(claim))
                .transpose()?
                .flatten()
            {
                self.write(
                    &format!("UPDATE PSIGW_LANE SET DUE = ?5 WHERE {THIS_LANE}"),
                    &Lane::of(&claim.item).and(values![self.now + turn.lease]),
                )?;
                if item.status == Status::Started {
                    self.set_status(&mut item, Status::Working, claim.item.retries)?;
                }
            }
        }
        for target in &turn.retry_now {
            self.make_due(target)?;
        }
        self.hand_out(turn)
    }

    /// Ends the waits of a target's lanes, in the queues that no other process has just now.
    fn make_due(&mut self, target: &TargetId) -> Result<()> {
        let sql = "SELECT DISTINCT QUEUENAME FROM PSIGW_COUNT WHERE KIND = ?1 AND TARGET = ?2";
        for mut row in self
            .database
            .read(sql, values![target.kind(), target.name()])?
        {
            let queue = row.text();
            if self.try_lock(&queue)? {
                self.write(
                    "UPDATE PSIGW_LANE SET DUE = ?4 WHERE KIND = ?1 AND TARGET = ?2 \
                     AND QUEUENAME = ?3 AND DUE > ?4 AND DUE < ?5 AND CLAIM = ' '",
                    values![target.kind(), target.name(), &queue, self.now, NEVER],
                )?;
            }
        }
        Ok(())
    }

    /// A process that stalled, and whose work was taken over, no longer does.
    fn holds(&mut self, claim: &Claim) -> Result<bool> {
        let sql = format!("SELECT 1 FROM PSIGW_LANE WHERE {THIS_LANE} AND CLAIM = ?5");
        Ok(self
            .database
            .read_one(&sql, &Lane::of(&claim.item).and(values![claim.token]))?
            .is_some())
    }

    fn current(&mut self, claim: &Claim) -> Result<Option<Item>> {
        let item = super::query::find_in(self.database, claim.item.kind, false, claim.item.id)?;
        Ok(item.filter(|item| matches!(item.status, Status::Started | Status::Working)))
    }

    fn release(&mut self, lane: Lane, wait: Duration) -> Result<()> {
        self.write(
            &format!("UPDATE PSIGW_LANE SET CLAIM = ' ', DUE = ?5 WHERE {THIS_LANE}"),
            &lane.and(values![self.now + wait]),
        )
    }

    fn finish<'f>(&mut self, finish: &'f Finish, reached: &mut BTreeSet<&'f str>) -> Result<()> {
        let claimed = &finish.claim.item;
        if let Some(mut item) = self.current(&finish.claim)? {
            self.set_status(&mut item, finish.status, finish.retries)?;
            if let Some(error) = &finish.error {
                self.record_error(item.id, error, finish.is_uncounted())?;
            }
            if let Some(body) = &finish.reply {
                self.insert_contract(&mut item, &PlannedContract::reply_to(&claimed.sender))?;
                self.insert_segment(item.id, 1, 0, body)?;
            }
        }
        let is_down = finish
            .error
            .as_ref()
            .is_some_and(|error| error.reason == Reason::TargetUnreachable);
        if claimed.kind == Kind::Publication && is_down {
            reached.remove(claimed.target.as_str());
            self.write(
                "INSERT INTO PSNODESDOWN VALUES (?1, 'OA', ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
                values![
                    &claimed.target,
                    &claimed.operation,
                    &claimed.version,
                    &format!("{}.{}", claimed.operation, claimed.version),
                    &claimed.routing
                ],
            )?;
        } else if claimed.kind == Kind::Publication
            && !finish.is_uncounted()
            && reached.insert(&claimed.target)
        {
            self.write(
                "DELETE FROM PSNODESDOWN WHERE MSGNODENAME = ?1",
                values![&claimed.target],
            )?;
        }
        self.release(Lane::of(claimed), finish.wait)?;
        self.settle_lane(Lane::of(claimed))
    }

    /// A node may be down for weeks, so a repeat of an uncounted error only moves its time.
    fn record_error(
        &mut self,
        id: TransactionId,
        error: &Refusal,
        is_uncounted: bool,
    ) -> Result<()> {
        let last = self.database.read_one(
            "SELECT SEQNO, PSIGW_REASON FROM PSIBERR WHERE IBTRANSACTIONID = ?1 ORDER BY SEQNO DESC LIMIT 1",
            values![id],
        )?;
        let (number, reason) = last
            .map(|mut row| (row.int(), row.text()))
            .unwrap_or_default();
        if !is_uncounted || reason != error.reason.word() {
            return self.insert_error("PSIBERR", id, number + 1, error);
        }
        let sql = "UPDATE PSIBERR SET ERRORTIMESTAMP = ?3, PSIGW_EXPLANATION = ?4 WHERE IBTRANSACTIONID = ?1 AND SEQNO = ?2";
        self.write(
            sql,
            values![id, number, self.now, &error.full_explanation()],
        )
    }

    fn hand_out(&mut self, turn: &DispatchBatch) -> Result<Claims> {
        let mut channels = self.database.read(
            "SELECT KIND, TARGET, QUEUENAME FROM (SELECT DISTINCT KIND, TARGET, QUEUENAME FROM PSIGW_COUNT) C WHERE \
             (SELECT MIN(DUE) FROM PSIGW_LANE L WHERE L.KIND = C.KIND AND L.TARGET = C.TARGET AND L.QUEUENAME = C.QUEUENAME) <= ?1",
            values![self.now],
        )?;
        // So that one busy queue does not take all of a target's workers for good.
        fastrand::shuffle(&mut channels);

        let mut handout = Claims::default();
        let mut capacities = turn.capacity.clone();
        for mut row in channels {
            let kind = row.kind();
            let target = row.text();
            let queue = row.text();
            if turn.default_capacity == 0 || self.is_paused(kind, &queue, &target) {
                continue;
            }

            let channel = Channel {
                kind,
                target: &target,
                queue: &queue,
            };
            if kind == Kind::Instance {
                handout.was_contended |= !self.route_all(channel)?;
                continue;
            }

            let targets = self.targets_in(channel)?;
            for target in &targets {
                let capacity = capacities
                    .entry(target.clone())
                    .or_insert(turn.default_capacity);
                if *capacity == 0 {
                    continue;
                }
                if !self.try_lock(&queue)? {
                    handout.was_contended = true;
                    break;
                }

                let operation = match target {
                    TargetId::Handler { operation, .. } if targets.len() > 1 => Some(operation),
                    _ => None,
                };
                for name in self.due_lanes(channel, operation, *capacity)? {
                    if let Some(claim) = self.claim(channel.lane(&name), turn.lease)? {
                        *capacity -= 1;
                        handout.claims.push(claim);
                    }
                }
            }
        }
        Ok(handout)
    }

    /// A node has a channel to itself. Handlers of one name share it if they share a queue.
    fn targets_in(&mut self, channel: Channel) -> Result<Vec<TargetId>> {
        let Channel {
            kind,
            target,
            queue,
        } = channel;
        if kind == Kind::Publication {
            return Ok(vec![TargetId::Node(target.into())]);
        }

        let rows = self.database.read(
            "SELECT DISTINCT IB_OPERATIONNAME FROM PSIGW_COUNT WHERE KIND = ?1 AND TARGET = ?2 \
             AND QUEUENAME = ?3 AND STATUS IN (?4, ?5, ?6, ?7) AND ITEMS > 0",
            values![
                kind,
                target,
                queue,
                Status::New,
                Status::Retry,
                Status::Started,
                Status::Working
            ],
        )?;
        let targets = rows
            .into_iter()
            .map(|mut row| TargetId::new(kind, target, &row.text()));
        Ok(targets.collect())
    }

    /// The names of the lanes that are due, or only of those that `operation` heads.
    fn due_lanes(
        &mut self,
        channel: Channel,
        operation: Option<&String>,
        limit: usize,
    ) -> Result<Vec<String>> {
        let mut parameters =
            values![channel.kind, channel.target, channel.queue, self.now, limit].to_vec();
        let mut of_operation = String::new();
        if let Some(operation) = operation {
            let contracts = table(channel.kind);
            parameters.push(operation.into());
            of_operation = format!(
                "AND ?6 = (SELECT IB_OPERATIONNAME FROM {} C WHERE C.{} = L.TARGET \
                 AND C.QUEUENAME = L.QUEUENAME AND C.PSIGW_LANE = L.LANE AND C.{} NOT IN (4, 8) \
                 ORDER BY QUEUESEQID LIMIT 1)",
                contracts.name, contracts.target, contracts.status
            );
        }

        let sql = format!(
            "SELECT LANE FROM PSIGW_LANE L WHERE KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 \
             AND DUE <= ?4 {of_operation} ORDER BY DUE LIMIT ?5"
        );
        let rows = self.database.read(&sql, &parameters)?;
        Ok(rows.into_iter().map(|mut row| row.text()).collect())
    }

    /// Makes the contracts of a queue's waiting instances. False if another process has the queue.
    fn route_all(&mut self, channel: Channel) -> Result<bool> {
        if !self.try_lock(channel.queue)? {
            return Ok(false);
        }

        let mut capacity = ROUTED_AT_ONCE;
        for name in self.due_lanes(channel, None, capacity)? {
            self.route(channel.lane(&name), &mut capacity)?;
        }
        Ok(true)
    }

    /// The broker's work: contracts for the waiting instances at the front of a lane.
    fn route(&mut self, lane: Lane, capacity: &mut usize) -> Result<()> {
        if *capacity == 0 {
            return Ok(());
        }
        for mut instance in lane
            .front(self.database, *capacity)?
            .into_iter()
            .take_while(|instance| !instance.status.is_blocked())
        {
            let destinations = header_of(self.database, false, instance.id)?
                .plan
                .destinations;
            self.set_status(&mut instance, Status::Done, 0)?;
            self.make_contracts(instance, &destinations)?;
            self.effects.made_work = true;
            *capacity -= 1;
        }
        self.settle_lane(lane)
    }

    /// A head that is Started or Working in a due lane has lost its worker, and is taken over.
    fn claim(&mut self, lane: Lane, lease: Duration) -> Result<Option<Claim>> {
        let Some(mut item) = lane
            .front(self.database, 1)?
            .pop()
            .filter(|head| !head.status.is_blocked())
        else {
            self.release(lane, Duration::ZERO)?;
            return self.settle_lane(lane).map(|()| None);
        };
        let (token, retries) = (TransactionId::generate(), item.retries);
        self.write(
            &format!("UPDATE PSIGW_LANE SET CLAIM = ?5, DUE = ?6 WHERE {THIS_LANE}"),
            &lane.and(values![token, self.now + lease]),
        )?;
        self.set_status(&mut item, Status::Started, retries)?;
        Ok(Some(Claim { item, token }))
    }
}
