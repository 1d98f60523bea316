//! Handing work out, and recording what came of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::query::header_of;
use super::sql::{Result, values};
use super::tables::TABLES;
use super::transaction::{Lane, THIS_LANE, Tx};
use super::{Destination, Item, Store};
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
    /// A further publication contract with a body of its own: the reply to an asynchronous request.
    pub reply: Option<(Destination, Payload)>,
}

/// All that a dispatcher has to say, so that a result and the next claim share one commit.
#[derive(Default)]
pub struct DispatchBatch {
    pub finished: Vec<Finish>,
    /// Claims still being worked on. Their items show as Working from now on.
    pub renewed: Vec<Claim>,
    pub lease: Duration,
    /// How many more claims each target can take, where that is not `default_capacity`.
    pub capacity: HashMap<(Kind, String), usize>,
    pub default_capacity: usize,
}

#[derive(Default)]
pub struct Claims {
    pub claims: Vec<Claim>,
    /// Work was passed over because another process had its queue.
    pub was_contended: bool,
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
        self.hand_out(turn)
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
            finish
                .error
                .iter()
                .try_for_each(|error| self.record_error(item.id, error))?;
            if let Some((destination, body)) = &finish.reply {
                self.insert_contract(&mut item, destination)?;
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
        } else if claimed.kind == Kind::Publication && reached.insert(&claimed.target) {
            self.write(
                "DELETE FROM PSNODESDOWN WHERE MSGNODENAME = ?1",
                values![&claimed.target],
            )?;
        }
        self.release(Lane::of(claimed), finish.wait)?;
        self.settle_lane(Lane::of(claimed))
    }

    /// A node may be down for weeks, so a repeat of that error only moves its time.
    fn record_error(&mut self, id: TransactionId, error: &Refusal) -> Result<()> {
        let last = self.database.read_one(
            "SELECT SEQNO, PSIGW_REASON FROM PSIBERR WHERE IBTRANSACTIONID = ?1 ORDER BY SEQNO DESC LIMIT 1",
            values![id],
        )?;
        let (number, reason) = last
            .map(|mut row| (row.int(), row.text()))
            .unwrap_or_default();
        if error.reason != Reason::TargetUnreachable || reason != error.reason.word() {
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
        let (mut handout, mut capacities) = (Claims::default(), turn.capacity.clone());
        for mut row in channels {
            let (kind, target, queue) = (row.kind(), row.text(), row.text());
            let mut to_route = if turn.default_capacity == 0 {
                0
            } else {
                ROUTED_AT_ONCE
            };
            let capacity = if kind == Kind::Instance {
                &mut to_route
            } else {
                capacities
                    .entry((kind, target.clone()))
                    .or_insert(turn.default_capacity)
            };
            if *capacity == 0 || self.is_paused(kind, &queue, &target) {
                continue;
            }
            if !self.try_lock(&queue)? {
                handout.was_contended = true;
                continue;
            }
            let due = "SELECT LANE FROM PSIGW_LANE WHERE KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 AND DUE <= ?4 ORDER BY DUE LIMIT ?5";
            for mut row in self
                .database
                .read(due, values![kind, &target, &queue, self.now, *capacity])?
            {
                let lane = Lane {
                    kind,
                    target: &target,
                    queue: &queue,
                    name: &row.text(),
                };
                if kind == Kind::Instance {
                    self.route(lane, capacity)?;
                } else if let Some(claim) = self.claim(lane, turn.lease)? {
                    *capacity -= 1;
                    handout.claims.push(claim);
                }
            }
        }
        Ok(handout)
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
