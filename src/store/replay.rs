//! Sending a node again what it was sent, as new messages.

use jiff::Timestamp;

use super::content::{ORIGINAL, Revision, segments_of};
use super::database::Database;
use super::destination::PlannedContract;
use super::error::{Result, StoreError};
use super::filter::{Conditions, FilterColumns};
use super::lane::Lane;
use super::search::header_terms;
use super::tables::{data_table, find_live_or_archived, header_of, item_table};
use super::transaction::Tx;
use super::value::values;
use super::{Bulk, Filter, Header, Item, Store};
use crate::model::{Kind, Status, TransactionId};

const ACTION: &str = "replay";

/// A publication contract that is Done.
pub struct Sent {
    pub contract: Item,
    /// The instance that came from a sender: its own, unless it is itself a replay.
    pub original: TransactionId,
}

impl Store {
    /// One page of the contracts that match `filter`, and were delivered in the period.
    pub async fn sent(
        &self,
        filter: Filter,
        since: Timestamp,
        until: Option<Timestamp>,
    ) -> Result<Vec<Sent>> {
        let read = move |database: &mut dyn Database| {
            let table = item_table(Kind::Publication);
            let mut conditions = Conditions::default();
            conditions.add(table.has_status(Status::Done));
            conditions.add_if("LASTUPDDTTM >= ?", Some(since));
            conditions.add_if("LASTUPDDTTM < ?", until);

            let columns = FilterColumns {
                id: "IBTRANSACTIONID",
                target: table.target,
                created: "CREATEDTTM",
            };
            let (rest, parameters) = conditions.finish(&filter, columns);
            let rows = database.read(&table.select(filter.archived, &rest), &parameters)?;

            let mut sent = Vec::new();
            for contract in table.items(filter.archived, rows)? {
                let plan = header_of(database, contract.archived, contract.instance)?.plan;
                let original = plan.replay_of.unwrap_or(contract.instance);
                sent.push(Sent { contract, original });
            }
            Ok(sent)
        };
        self.read(&self.monitor, read).await
    }

    /// Makes a new message of each contract, in order and in one commit. `queues` has all of theirs.
    /// Returns how many were still there.
    pub async fn replay(
        &self,
        queues: Vec<String>,
        contracts: Vec<TransactionId>,
        by: String,
        bulk: Bulk,
    ) -> Result<usize> {
        let job = move |tx: &mut Tx| {
            let mut count = 0;
            for id in &contracts {
                if let Some(contract) = find_live_or_archived(tx.database, Kind::Publication, *id)?
                {
                    let replay = tx.replay(&contract)?;
                    let detail = format!("of {} to {}", contract.instance, contract.target);
                    tx.record_action(&replay.text(), &by, ACTION, &detail, Some(&bulk))?;
                    count += 1;
                }
            }
            tx.record_bulk(&bulk, &by, ACTION, count)?;
            Ok(count)
        };
        self.writer.run(queues, job).await
    }
}

impl Tx<'_> {
    /// Returns the new instance's id. It joins the end of the lane that the contract was in.
    fn replay(&mut self, contract: &Item) -> Result<TransactionId> {
        let header = replay_header(self.database, contract)?;
        let id = TransactionId::generate();
        let mut instance = Item {
            id,
            kind: Kind::Instance,
            instance: id,
            target: String::new(),
            routing: String::new(),
            sequence: self.next_sequence(&contract.queue),
            status: Status::New,
            retries: 0,
            created: self.now,
            updated: self.now,
            archived: false,
            ..contract.clone()
        };
        if self.is_clear(Lane::of(&instance))? {
            instance.status = Status::Done;
        }

        let plan = serde_json::to_string(&header.plan).map_err(StoreError::new)?;
        self.insert_instance_row(&instance, &header, &plan)?;
        self.count(&instance, 1);
        self.copy_body(contract, id)?;

        let sql = "INSERT INTO PSIGW_SEARCH (TERM, IBTRANSACTIONID) \
                   SELECT TERM, ?2 FROM PSIGW_SEARCH WHERE IBTRANSACTIONID = ?1";
        self.write(sql, values![contract.instance, id])?;
        self.index_more(id, &header_terms(&header))?;

        self.start_instance(instance, &header.plan)?;
        Ok(id)
    }

    /// Gives `instance` the body that `contract` delivered, edits and all.
    fn copy_body(&mut self, contract: &Item, instance: TransactionId) -> Result<()> {
        const KEPT: &str = "IB_SEGMENTINDEX, SEGMENTNO, SUBSEGMENTNO, UNCOMPMIMEDATALEN, \
                            PSIGW_CONTENTTYPE, PSIGW_CHARSET, MIMEDATALONG";
        let sql = format!(
            "INSERT INTO {} (IBTRANSACTIONID, DATASEQNO, {KEPT}) SELECT ?1, {ORIGINAL}, {KEPT} \
             FROM {} WHERE IBTRANSACTIONID = ?2 AND IB_SEGMENTINDEX = ?3 AND DATASEQNO = ?4",
            data_table(false),
            data_table(contract.archived)
        );

        for segment in segments_of(self.database, contract, Revision::Latest)? {
            self.write(
                &sql,
                values![instance, segment.owner, segment.number, segment.revision],
            )?;
        }
        Ok(())
    }
}

/// The original's, with the contract's node as its only destination.
fn replay_header(database: &mut dyn Database, contract: &Item) -> Result<Header> {
    let mut header = header_of(database, contract.archived, contract.instance)?;
    header.destination.clone_from(&contract.target);

    let plan = &mut header.plan;
    plan.destinations = vec![PlannedContract {
        kind: contract.kind,
        target: contract.target.clone(),
        routing: contract.routing.clone(),
    }];
    plan.reply = None;
    plan.screening.turned_away.clear();
    plan.replay_of.get_or_insert(contract.instance);
    Ok(header)
}
