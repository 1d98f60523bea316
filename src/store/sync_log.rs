//! The log of synchronous calls.

use jiff::Timestamp;

use super::query::Conditions;
use super::sql::{Database, Result, Row, StoreError, values};
use super::tables::{ERROR_COLUMNS, error_record, payload};
use super::{ErrorRecord, Filter, LoggedCall, Store};
use crate::body::Payload;
use crate::model::{Refusal, Status, TransactionId};

const SELECT: &str = "SELECT GUID, IB_OPERATIONNAME, VERSIONNAME, TRXTYPE, PUBNODE, DESTPUBNODE, PUBLISHTIMESTAMP, LASTUPDDTTM, STATUSSTRING FROM PSIBLOGHDR";
const PURGED_AT_ONCE: usize = 500;

/// A logged call with what was kept of it.
pub struct CallDetail {
    pub call: LoggedCall,
    pub request: Option<Payload>,
    pub response: Option<Payload>,
    pub errors: Vec<ErrorRecord>,
}

impl Store {
    /// Does not wait, because a synchronous call never waits for the store. Returns false if the writer's queue is full.
    pub fn log_call(
        &self,
        call: LoggedCall,
        [request, response]: [Option<Payload>; 2],
        error: Option<Refusal>,
    ) -> bool {
        let mut lease = self.waiting.reservation();
        if lease
            .grow(
                request
                    .iter()
                    .chain(&response)
                    .map(Payload::footprint)
                    .sum::<usize>()
                    + 1024,
            )
            .is_err()
        {
            return false;
        }
        drop(self.writer.run(Vec::new(), move |tx| {
            let _held_until_written = &lease;
            tx.write(
                "INSERT INTO PSIBLOGHDR VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                values![
                    call.id,
                    &call.operation,
                    &call.version,
                    &call.kind,
                    &call.sender,
                    &call.target,
                    call.started,
                    call.ended,
                    call.status.in_tables()
                ],
            )?;
            for (body, part) in [&request, &response]
                .into_iter()
                .zip(0_i64..)
                .filter_map(|(body, part)| Some((body.as_ref()?, part)))
            {
                tx.write(
                    "INSERT INTO PSIBLOGDATA VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                    values![
                        call.id,
                        part,
                        body.size(),
                        body.content_type().unwrap_or_default(),
                        body.encoding().name(),
                        body.zlib()
                    ],
                )?;
            }
            error
                .iter()
                .try_for_each(|error| tx.insert_error("PSIBLOGERR", call.id, 1, error))
        }));
        true
    }

    pub async fn calls(&self, filter: Filter) -> Result<Vec<LoggedCall>> {
        let read = move |database: &mut dyn Database| {
            let mut conditions = Conditions::default();
            conditions.add(
                "STATUSSTRING = ?",
                filter.statuses.first().map(|status| status.in_tables()),
            );
            conditions.add("IB_OPERATIONNAME = ?", filter.operation.as_ref());
            conditions.add("VERSIONNAME = ?", filter.version.as_ref());
            conditions.add("(PUBNODE = ? OR DESTPUBNODE = ?)", filter.node.as_ref());
            conditions.add("PUBLISHTIMESTAMP >= ?", filter.since);
            conditions.add("PUBLISHTIMESTAMP < ?", filter.until);
            let sql = format!("{SELECT} {}", conditions.paged("GUID", &filter));
            database
                .read(&sql, &conditions.values)?
                .into_iter()
                .map(logged_call)
                .collect()
        };
        self.read(&self.monitor, read).await
    }

    pub async fn call(&self, id: TransactionId) -> Result<Option<CallDetail>> {
        let read = move |database: &mut dyn Database| {
            let Some(row) = database.read_one(&format!("{SELECT} WHERE GUID = ?1"), values![id])?
            else {
                return Ok(None);
            };
            let mut part = |part: i64| {
                let sql = "SELECT UNCOMPDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, PUBDATALONG FROM PSIBLOGDATA WHERE GUID = ?1 AND PSIGW_PART = ?2";
                database
                    .read_bodies(sql, values![id, part])
                    .map(|mut rows| rows.first_mut().map(payload))
            };
            let (request, response) = (part(0)?, part(1)?);
            let errors = database.read(
                &format!("SELECT {ERROR_COLUMNS} FROM PSIBLOGERR WHERE GUID = ?1"),
                values![id],
            )?;
            Ok(Some(CallDetail {
                call: logged_call(row)?,
                request,
                response,
                errors: errors.into_iter().map(error_record).collect(),
            }))
        };
        self.read(&self.monitor, read).await
    }

    /// Deletes the calls made before `before`. Returns how many.
    pub async fn purge_calls(&self, before: Timestamp) -> Result<usize> {
        let mut purged = 0;
        loop {
            let batch = self
                .calls(Filter {
                    until: Some(before),
                    oldest_first: true,
                    limit: PURGED_AT_ONCE,
                    ..Filter::default()
                })
                .await?;
            if batch.is_empty() {
                return Ok(purged);
            }
            purged += batch.len();
            let tables = [
                ("PSIBLOGHDR", "GUID"),
                ("PSIBLOGDATA", "GUID"),
                ("PSIBLOGERR", "GUID"),
                ("PSIBERRP", "IBTRANSACTIONID"),
            ];
            let statements =
                tables.map(|(table, id)| format!("DELETE FROM {table} WHERE {id} = ?1"));
            let job = self.writer.run(Vec::new(), move |tx| {
                batch.iter().try_for_each(|call| {
                    statements
                        .iter()
                        .try_for_each(|sql| tx.write(sql, values![call.id]))
                })
            });
            job.await?;
        }
    }
}

fn logged_call(mut row: Row) -> Result<LoggedCall> {
    Ok(LoggedCall {
        id: row.id()?,
        operation: row.text(),
        version: row.text(),
        kind: row.text(),
        sender: row.text(),
        target: row.text(),
        started: row.time(),
        ended: row.time(),
        status: status_in_tables(&row.text())?,
    })
}

fn status_in_tables(text: &str) -> Result<Status> {
    let status = Status::ALL.iter().find(|status| status.in_tables() == text);
    status.copied().ok_or_else(|| {
        StoreError::new(format!(
            "a call has the status {text}, which psigw never writes"
        ))
    })
}
