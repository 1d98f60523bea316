//! Reading, replacing and publishing the rows of a space's records.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use serde_json::{Map, Value};
use tokio::runtime::Handle;

use super::error::ApiResult;
use super::extract::{Caller, Id, InSpace, Input, JsonOrCsv, Parameters};
use super::{AdminState, ApiError, Role, api};
use crate::application::{Instance, Sync, message_name};
use crate::body::json;
use crate::broker::{Broker, Publication};
use crate::config::sheet::{MissingField, read_rows};
use crate::model::MemoryReservation;
use crate::records::{
    Change, InputRow, Record, RecordsError, Row, Selection, Tables, charge, rows_from_json,
};

/// What a value takes as JSON in memory, besides its text and its field's name.
const JSON_VALUE_OVERHEAD: usize = 160;

pub(super) async fn list(
    State(state): State<AdminState>,
    Extension(space): InSpace,
) -> ApiResult<api::Records> {
    let listed = state.harness.with_instance(&space, |instance| {
        let records = instance.application.records.all();
        let summaries = |tables: &Tables| records.map(|record| summary(record, tables)).collect();
        Ok(Json(api::Records {
            records: instance.rows.read::<_, RecordsError>(summaries)?,
            written: instance.rows.is_written(),
        }))
    });
    listed.await
}

pub(super) async fn rows(
    State(state): State<AdminState>,
    Extension(role): Extension<Role>,
    Extension(space): InSpace,
    Id(name): Id<String>,
    Parameters(range): Parameters<api::RowRange>,
) -> ApiResult<api::RecordRows> {
    role.check_sees_bodies()?;
    let mut memory = state.broker.memory().reservation();
    let wanted = range.search.map(|text| text.to_lowercase());

    // The database can page only what it chooses itself.
    let mut page = range.offset
        ..range
            .offset
            .saturating_add(range.limit.unwrap_or(usize::MAX));
    let mut selection = Selection::default();
    if wanted.is_none() {
        (selection.offset, selection.limit) = (range.offset, range.limit);
        page = 0..usize::MAX;
    }
    let is_wanted = move |row: &Row| {
        let has = |text: &String| row.iter().any(|value| value.to_lowercase().contains(text));
        wanted.as_ref().is_none_or(has)
    };

    let read = state.harness.with_instance(&space, move |instance| {
        let record = record(instance, &name)?;
        let mut rows = Vec::new();
        let mut places = 0..;
        instance.rows.read(|tables| {
            tables.select(record, &selection, |row| {
                if is_wanted(&row) && places.next().is_some_and(|place| page.contains(&place)) {
                    rows.push(json_row(record, &row, &mut memory)?);
                }
                Ok::<_, ApiError>(())
            })
        })?;
        Ok(Json(api::RecordRows { rows }))
    });
    read.await
}

pub(super) async fn replace(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Id(name): Id<String>,
    given: JsonOrCsv,
) -> ApiResult<api::Replaced> {
    let mut memory = state.broker.memory().reservation();
    let replaced = state.harness.with_instance(&space, move |instance| {
        let record = record(instance, &name)?;
        let rows = given_rows(&given, record, &mut memory)?;

        let mut counts = api::Replaced::default();
        let count = |change: &Change| {
            match (&change.before, &change.after) {
                (None, _) => counts.added += 1,
                (_, None) => counts.deleted += 1,
                _ => counts.changed += 1,
            }
            Ok::<_, RecordsError>(())
        };
        instance.rows.replace(record, rows, &mut memory, count)?;
        Ok(Json(counts))
    });
    replaced.await
}

pub(super) async fn publish(
    State(state): State<AdminState>,
    Extension(space): InSpace,
    Id(name): Id<String>,
    Extension(caller): Caller,
    Input(request): Input<api::SyncRequest>,
) -> ApiResult<api::Synced> {
    let catalog = state.broker.catalog();
    let message = message_name(&catalog, &request.operation)?;
    let mut output = SyncOutput {
        publication: Publication {
            name: request.operation.clone(),
            to: request.to.clone(),
            by: state.actor(&caller, &request.by)?,
            scope: space.scope(),
            in_one_lane: request.full.is_some(),
        },
        kept: (request.return_bodies).then(|| state.broker.memory().reservation()),
        broker: state.broker.clone(),
        synced: api::Synced {
            local_node: catalog.local_node().into(),
            ..api::Synced::default()
        },
    };

    let mut memory = state.broker.memory().reservation();
    let published = state.harness.with_instance(&space, move |instance| {
        let record = record(instance, &name)?;
        let sync = requested_sync(&request, record, &mut memory)?;
        let send = |text| output.take(text);
        let sent = if request.return_bodies {
            sync.preview(&message, record, &instance.rows, &mut memory, send)
        } else {
            sync.publish(&message, record, &instance.rows, &mut memory, send)
        };
        output.finish(sent)
    });
    published.await
}

/// Where the messages of a sync go.
struct SyncOutput {
    broker: Arc<Broker>,
    publication: Publication,
    /// Set if they are returned to the caller. It is charged for them.
    kept: Option<MemoryReservation>,
    synced: api::Synced,
}

impl SyncOutput {
    fn take(&mut self, text: String) -> Result<(), ApiError> {
        if let Some(memory) = &mut self.kept {
            memory.grow(2 * text.len())?;
            self.synced.bodies.push(text);
        } else {
            let publishing = self.broker.publish(&self.publication, text);
            let published = Handle::current().block_on(publishing)?;
            let is_stored = published.reply.is_none();
            (self.synced.transaction_ids).extend(is_stored.then_some(published.id));
            self.synced.targets = published.targets;
        }

        self.synced.messages += 1;
        Ok(())
    }

    fn finish(self, sent: Result<(), ApiError>) -> ApiResult<api::Synced> {
        match (sent, self.synced.messages) {
            (Ok(()), _) => Ok(Json(self.synced)),
            (Err(error), 0) => Err(error),
            (Err(error), count) => Err(error.after(&format!("it stopped after message {count}"))),
        }
    }
}

fn record<'i>(instance: &'i Instance, name: &str) -> Result<&'i Record, ApiError> {
    let record = instance.application.records.get(name);
    Ok(record.map_err(ApiError::not_found)?)
}

fn given_rows(
    given: &JsonOrCsv,
    record: &Record,
    memory: &mut MemoryReservation,
) -> Result<Vec<InputRow>, ApiError> {
    match given {
        JsonOrCsv::Csv(text) => Ok(read_rows(text, record, MissingField::IsBlank, memory)?),
        JsonOrCsv::Json(text) => {
            charge(memory, json::tree_size(text))?;
            let Input(api::RecordRows { rows }) = Input::parse(text)
                .map_err(|it| it.after("send {\"rows\": [...]}, or a CSV file as text/csv"))?;
            Ok(rows_from_json(record, &rows, memory)?)
        }
    }
}

fn requested_sync(
    request: &api::SyncRequest,
    record: &Record,
    memory: &mut MemoryReservation,
) -> Result<Sync, ApiError> {
    match (&request.full, &request.changes) {
        (Some(full), None) => Ok(Sync::Full(full.into())),
        (None, Some(text)) => {
            let rows = read_rows(text, record, MissingField::IsRefused, memory)?;
            Ok(Sync::Changes(rows))
        }
        _ => Err(ApiError::bad_request("give either full or changes")),
    }
}

fn summary(record: &Record, tables: &Tables) -> Result<api::RecordSummary, RecordsError> {
    let keys = record.keys.iter().map(|index| &record.fields[*index]);
    let fields = record.fields.iter().map(|field| api::RecordField {
        name: field.name.clone(),
        kind: field.kind,
    });

    Ok(api::RecordSummary {
        name: record.name.clone(),
        parent: record.parent.as_ref().map(|parent| parent.name.clone()),
        keys: keys.map(|field| field.name.clone()).collect(),
        fields: fields.collect(),
        count: tables.count(record)?,
    })
}

fn json_row(
    record: &Record,
    row: &Row,
    memory: &mut MemoryReservation,
) -> Result<Map<String, Value>, ApiError> {
    let cells = || record.fields.iter().zip(row);
    let size = cells().map(|(field, value)| field.name.len() + value.len() + JSON_VALUE_OVERHEAD);
    memory.grow(size.sum()).map_err(|refusal| {
        ApiError::from(refusal).after("ask for fewer rows, with limit and offset")
    })?;

    let members = cells().map(|(field, value)| (field.name.clone(), field.to_json(value)));
    Ok(members.collect())
}
