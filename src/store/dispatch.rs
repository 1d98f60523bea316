//! One turn of a dispatcher: what came of its claims, and which of them it still works on.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::{Claim, Claims};
use super::database::Rows;
use super::destination::PlannedContract;
use super::error::Result;
use super::lane::{Lane, NEVER, THIS_LANE};
use super::tables::{contract_tables, item_table};
use super::transaction::{Durability, Tx};
use super::value::values;
use super::{Item, Store, TargetId};
use crate::body::Payload;
use crate::model::{Kind, Reason, Refusal, RoutingType, Status};

/// The statuses of a contract that a worker has.
pub const IN_PROGRESS: [Status; 2] = [Status::Started, Status::Working];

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
    /// Whether small bodies are read along with their claims.
    pub reads_contents: bool,
}

/// What came of one attempt at a contract.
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
    /// What was not sent, and by what it was filtered out.
    pub filtered: Option<String>,
}

/// What the store says of a claim that a worker believes it has.
enum ClaimState {
    /// Its process stalled, and another took the work over.
    Lost,
    /// The lane is still claimed, but somebody has changed or deleted the contract with SQL.
    MovedOn,
    InProgress(Status),
}

impl Store {
    /// Records the batch, and hands out as much new work as it has capacity for. It does not wait
    /// for the disk: what a power cut undoes of it is delivered again.
    pub async fn dispatch(&self, batch: Arc<DispatchBatch>) -> Result<Claims> {
        let finished = batch.finished.iter().map(|finish| &finish.claim);
        let queues = finished
            .chain(&batch.renewed)
            .map(|claim| claim.item.queue.clone())
            .collect();
        let job = move |tx: &mut Tx| tx.dispatch(&batch);
        self.writer
            .run_with(Durability::Unsynced, queues, job)
            .await
    }

    /// Frees the claims of the process that had this store before. Only for a store that is not
    /// shared.
    pub async fn recover(&self) -> Result<()> {
        self.writer.run(Vec::new(), |tx| tx.recover()).await
    }

    /// Takes a node that has answered off the list of those that are down.
    pub async fn note_node_up(&self, node: String) -> Result<()> {
        let job = move |tx: &mut Tx| tx.mark_node_up(&node);
        self.writer.run(Vec::new(), job).await
    }
}

impl Tx<'_> {
    fn dispatch(&mut self, batch: &DispatchBatch) -> Result<Claims> {
        let started = Instant::now();
        let finished = batch.finished.iter().map(|finish| &finish.claim);
        let mut states = self.claim_states(finished.chain(&batch.renewed))?;
        let renewed_states = states.split_off(batch.finished.len());

        self.finish_all(&batch.finished, states)?;
        for (claim, state) in batch.renewed.iter().zip(renewed_states) {
            if let ClaimState::InProgress(status) = state {
                self.renew(claim.item_in(status), batch.lease)?;
            }
        }
        for target in &batch.retry_now {
            self.make_due(target)?;
        }

        let claims = self.hand_out(batch)?;
        Ok(Claims {
            took: started.elapsed(),
            ..claims
        })
    }

    fn recover(&mut self) -> Result<()> {
        for table in contract_tables() {
            for status in IN_PROGRESS {
                let sql = table.select(false, &format!("WHERE {}", table.has_status(status)));
                for mut item in table.items(false, self.database.read(&sql, &[])?)? {
                    self.set_status(&mut item, Status::Retry)?;
                    self.release(&[(Lane::of(&item), Duration::ZERO)])?;
                }
            }
        }
        Ok(())
    }

    fn claim_states<'c>(
        &mut self,
        claims: impl Iterator<Item = &'c Claim>,
    ) -> Result<Vec<ClaimState>> {
        let query = |Claim { item, token }: &'c Claim| {
            let sql = item_table(item.kind)
                .statements()
                .status_if_claimed
                .as_str();
            (sql, Lane::of(item).key_and(values![*token, item.id]))
        };
        let results = self
            .database
            .read_together(&Vec::from_iter(claims.map(query)))?;

        let state = |rows: Rows| {
            Ok(match rows?.pop().map(|mut row| row.status()) {
                None => ClaimState::Lost,
                Some(Ok(status)) if IN_PROGRESS.contains(&status) => ClaimState::InProgress(status),
                Some(_) => ClaimState::MovedOn,
            })
        };
        results.into_iter().map(state).collect()
    }

    fn finish_all(&mut self, finished: &[Finish], states: Vec<ClaimState>) -> Result<()> {
        let mut nodes_up = BTreeSet::new();
        let mut lanes = Vec::new();
        for (finish, state) in finished.iter().zip(states) {
            match state {
                ClaimState::Lost => continue,
                ClaimState::MovedOn => {}
                ClaimState::InProgress(status) => {
                    self.finish(finish.claim.item_in(status), finish)?
                }
            }
            self.note_node_state(finish, &mut nodes_up)?;
            lanes.push((Lane::of(&finish.claim.item), finish.wait));
        }
        self.release(&lanes)
    }

    fn finish(&mut self, mut item: Item, finish: &Finish) -> Result<()> {
        item.retries = finish.retries;
        self.set_status(&mut item, finish.status)?;
        if let Some(error) = &finish.error {
            self.record_error(item.id, error, finish.is_uncounted())?;
        }
        if let Some(explanation) = &finish.filtered {
            self.record_filtering(item.id, explanation)?;
        }
        if let Some(body) = &finish.reply {
            let reply = PlannedContract::reply_to(&item.sender);
            self.insert_contract(&mut item, &reply)?;
            self.insert_original(item.id, 1, body)?;
        }
        Ok(())
    }

    /// Keeps PSNODESDOWN true. `nodes_up` has those that this batch has already taken out of it.
    fn note_node_state<'f>(
        &mut self,
        finish: &'f Finish,
        nodes_up: &mut BTreeSet<&'f str>,
    ) -> Result<()> {
        let contract = &finish.claim.item;
        if contract.kind != Kind::Publication {
            return Ok(());
        }

        let node = contract.target.as_str();
        let reason = finish.error.as_ref().map(|error| error.reason);
        if reason == Some(Reason::TargetUnreachable) {
            nodes_up.remove(node);
            self.mark_node_down(contract)?;
        } else if !finish.is_uncounted() && nodes_up.insert(node) {
            self.mark_node_up(node)?;
        }
        Ok(())
    }

    fn mark_node_down(&mut self, contract: &Item) -> Result<()> {
        let sql = "INSERT INTO PSNODESDOWN (MSGNODENAME, TRXTYPE, IB_OPERATIONNAME, VERSIONNAME, \
                   EXTOPERATIONNAME, ROUTINGDEFNNAME) VALUES (?1, ?2, ?3, ?4, ?5, ?6) \
                   ON CONFLICT DO NOTHING";
        let name = contract.name().to_string();
        let parameters = values![
            &contract.target,
            RoutingType::OutboundAsync.word(),
            &contract.operation,
            &contract.version,
            &name,
            &contract.routing,
        ];
        self.write(sql, parameters)
    }

    fn mark_node_up(&mut self, node: &str) -> Result<()> {
        let sql = "DELETE FROM PSNODESDOWN WHERE MSGNODENAME = ?1";
        self.write(sql, values![node])
    }

    fn renew(&mut self, mut item: Item, lease: Duration) -> Result<()> {
        let sql = format!("UPDATE PSIGW_LANE SET DUE = ?5 WHERE {THIS_LANE}");
        self.write(&sql, &Lane::of(&item).key_and(values![self.now + lease]))?;
        if item.status == Status::Started {
            self.set_status(&mut item, Status::Working)?;
        }
        Ok(())
    }

    /// Ends the waits of a target's lanes, in the queues that no other process has just now.
    fn make_due(&mut self, target: &TargetId) -> Result<()> {
        let kind = target.kind();
        let name = target.name();
        let select = "SELECT DISTINCT QUEUENAME FROM PSIGW_COUNT WHERE KIND = ?1 AND TARGET = ?2";
        let update = "UPDATE PSIGW_LANE SET DUE = ?4 WHERE KIND = ?1 AND TARGET = ?2 \
                      AND QUEUENAME = ?3 AND DUE > ?4 AND DUE < ?5 AND CLAIM = ' '";

        for mut row in self.database.read(select, values![kind, name])? {
            let queue = row.text()?;
            if self.try_lock(&queue)? {
                self.write(update, values![kind, name, &queue, self.now, NEVER])?;
            }
        }
        Ok(())
    }
}

impl Claim {
    /// Nothing else of a contract changes while it is claimed.
    fn item_in(&self, status: Status) -> Item {
        Item {
            status,
            ..Item::clone(&self.item)
        }
    }
}

impl Finish {
    /// The attempt used up no retry, so it may be repeated without end.
    fn is_uncounted(&self) -> bool {
        self.status == Status::Retry && self.retries == self.claim.item.retries
    }
}
