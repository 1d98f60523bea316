//! The log of synchronous calls.

use super::content::read_payload;
use super::database::Database;
use super::error::Result;
use super::filter::{Conditions, FilterColumns, MAX_COUNTED, count_rows};
use super::history::ErrorTable;
use super::transaction::Tx;
use super::value::{Row, Value, columns, damaged, read_all, values};
use super::{ErrorRecord, Filter, LoggedCall, Store, Total, waiting_bytes};
use crate::body::Payload;
use crate::model::{Refusal, Status, TransactionId};

const SELECT_CALLS: &str = "SELECT GUID, IB_OPERATIONNAME, VERSIONNAME, TRXTYPE, PUBNODE, \
                            DESTPUBNODE, PUBLISHTIMESTAMP, LASTUPDDTTM, STATUSSTRING \
                            FROM PSIBLOGHDR";

/// A logged call with what was kept of it.
pub struct CallDetail {
    pub call: LoggedCall,
    pub request: Option<Payload>,
    pub response: Option<Payload>,
    pub errors: Vec<ErrorRecord>,
}

/// Which of a call's bodies a row holds, as its PSIGW_PART.
#[derive(Clone, Copy)]
enum Part {
    Request = 0,
    Response = 1,
}

impl Store {
    /// Does not wait, because a synchronous call never waits for the store. Returns false if the
    /// writer's queue is full.
    pub fn log_call(
        &self,
        call: LoggedCall,
        [request, response]: [Option<Payload>; 2],
        error: Option<Refusal>,
    ) -> bool {
        let mut reservation = self.waiting.reservation();
        let bytes = waiting_bytes(request.iter().chain(&response));
        if reservation.grow(bytes).is_err() {
            return false;
        }

        let job = move |tx: &mut Tx| {
            let _held_until_written = &reservation;
            tx.insert_call(&call)?;
            if let Some(body) = &request {
                tx.insert_call_body(call.id, Part::Request, body)?;
            }
            if let Some(body) = &response {
                tx.insert_call_body(call.id, Part::Response, body)?;
            }
            if let Some(error) = &error {
                tx.insert_error(ErrorTable::OF_CALLS, call.id, 1, error)?;
            }
            Ok(())
        };
        drop(self.writer.run(Vec::new(), job));
        true
    }

    /// Newest first, unless the filter says otherwise.
    pub async fn calls(&self, filter: Filter) -> Result<Vec<LoggedCall>> {
        self.read(&self.monitor, move |database| list_calls(database, &filter))
            .await
    }

    /// How many calls match, on all pages.
    pub async fn total_calls(&self, filter: Filter) -> Result<Total> {
        let filter = Filter {
            after: None,
            limit: MAX_COUNTED,
            ..filter
        };
        let read = move |database: &mut dyn Database| {
            let (sql, parameters) = select_calls(&filter);
            count_rows(database, &sql, &parameters)
        };
        self.read(&self.monitor, read).await
    }

    pub async fn call(&self, id: TransactionId) -> Result<Option<CallDetail>> {
        self.read(&self.monitor, move |database| call_detail(database, id))
            .await
    }
}

impl Tx<'_> {
    pub(super) fn delete_call(&mut self, id: TransactionId) -> Result<()> {
        for sql in [
            "DELETE FROM PSIBLOGHDR WHERE GUID = ?1",
            "DELETE FROM PSIBLOGDATA WHERE GUID = ?1",
            "DELETE FROM PSIBLOGERR WHERE GUID = ?1",
            "DELETE FROM PSIBERRP WHERE IBTRANSACTIONID = ?1",
        ] {
            self.write(sql, values![id])?;
        }
        Ok(())
    }

    fn insert_call(&mut self, call: &LoggedCall) -> Result<()> {
        let row = columns![
            "GUID" => call.id,
            "IB_OPERATIONNAME" => &call.operation,
            "VERSIONNAME" => &call.version,
            "TRXTYPE" => &call.kind,
            "PUBNODE" => &call.sender,
            "DESTPUBNODE" => &call.target,
            "PUBLISHTIMESTAMP" => call.started,
            "LASTUPDDTTM" => call.ended,
            "STATUSSTRING" => call.status.in_tables(),
        ];
        self.insert("PSIBLOGHDR", row)
    }

    fn insert_call_body(&mut self, id: TransactionId, part: Part, body: &Payload) -> Result<()> {
        let row = columns![
            "GUID" => id,
            "PSIGW_PART" => part as i64,
            "UNCOMPDATALEN" => body.size(),
            "PSIGW_CONTENTTYPE" => body.content_type().unwrap_or_default(),
            "PSIGW_CHARSET" => body.encoding().name(),
            "PUBDATALONG" => body.zlib(),
        ];
        self.insert("PSIBLOGDATA", row)
    }
}

pub(super) fn list_calls(database: &mut dyn Database, filter: &Filter) -> Result<Vec<LoggedCall>> {
    let (sql, parameters) = select_calls(filter);
    logged_calls(database.read(&sql, &parameters)?)
}

fn select_calls(filter: &Filter) -> (String, Vec<Value<'_>>) {
    let mut conditions = Conditions::default();
    let status = filter.statuses.first().map(|status| status.in_tables());
    conditions.add_if("STATUSSTRING = ?", status);

    let columns = FilterColumns {
        id: "GUID",
        target: "DESTPUBNODE",
        created: "PUBLISHTIMESTAMP",
    };
    let (rest, parameters) = conditions.finish(filter, columns);
    (format!("{SELECT_CALLS} {rest}"), parameters)
}

fn call_detail(database: &mut dyn Database, id: TransactionId) -> Result<Option<CallDetail>> {
    let rows = database.read(&format!("{SELECT_CALLS} WHERE GUID = ?1"), values![id])?;
    let Some(call) = logged_calls(rows)?.pop() else {
        return Ok(None);
    };

    Ok(Some(CallDetail {
        call,
        request: call_body(database, id, Part::Request)?,
        response: call_body(database, id, Part::Response)?,
        errors: ErrorTable::OF_CALLS.read(database, id)?,
    }))
}

fn call_body(
    database: &mut dyn Database,
    id: TransactionId,
    part: Part,
) -> Result<Option<Payload>> {
    const THIS_PART: &str = "FROM PSIBLOGDATA WHERE GUID = ?1 AND PSIGW_PART = ?2";
    let key = values![id, part as i64];

    let sql = format!("SELECT LENGTH(PUBDATALONG) {THIS_PART}");
    let Some(mut size) = database.read_one(&sql, key)? else {
        return Ok(None);
    };

    let sql =
        format!("SELECT UNCOMPDATALEN, PSIGW_CONTENTTYPE, PSIGW_CHARSET, PUBDATALONG {THIS_PART}");
    let mut row = database.read_body(&sql, key, size.int()?)?;
    row.as_mut().map(read_payload).transpose()
}

fn logged_calls(rows: Vec<Row>) -> Result<Vec<LoggedCall>> {
    let calls = read_all(rows, |row| {
        Ok(LoggedCall {
            id: row.id()?,
            operation: row.text()?,
            version: row.text()?,
            kind: row.text()?,
            sender: row.text()?,
            target: row.text()?,
            started: row.time()?,
            ended: row.time()?,
            status: status_named(&row.text()?)?,
        })
    });
    calls.map_err(|error| error.at("PSIBLOGHDR"))
}

/// The status that has this STATUSSTRING.
fn status_named(text: &str) -> Result<Status> {
    let status = Status::ALL.iter().find(|status| status.in_tables() == text);
    status.copied().ok_or_else(|| damaged(text, "a status"))
}
