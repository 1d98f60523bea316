//! A result that is fetched block by block. The query runs at once, so none is ever `queued`.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::request::{Format, Layout, QueryRequest};
use super::result::QueryResult;
use super::{run, write};
use crate::application::request::{Element, whole_number};
use crate::application::xsd::namespace;
use crate::application::{Call, Instance, failure, xml_reply};
use crate::body::Payload;
use crate::model::{MemoryReservation, Refusal, clip};

/// For one space. The oldest makes room.
const MAX_KEPT: usize = 100;

/// The results that one space's callers may fetch.
#[derive(Default)]
pub struct PolledResults(VecDeque<Arc<Polled>>);

struct Polled {
    id: String,
    result: QueryResult,
    layout: Layout,
    /// Ranges of rows. There is at least one.
    blocks: Vec<Range<usize>>,
    _room: MemoryReservation,
}

pub(super) fn start(instance: &Instance, call: &mut Call) -> Result<Payload, Refusal> {
    let document = call.document("QAS_EXEQRYSYNCPOLL_REQ_MSG")?;
    let root = Element::root(&document);
    let request = QueryRequest::of_body(root);
    let Format::Xml(layout) = request.format()? else {
        return Err(failure("A result that is polled is XMLP or WEBROWSET."));
    };
    let block_kilobytes = whole_number("BlockSizeKB", &root.value("BlockSizeKB"))?;

    let result = run(instance, &request, &mut call.memory)?;
    let size = result.rows.iter().map(QueryResult::row_size).sum();
    let id = Uuid::now_v7().to_string();
    let polled = Polled {
        _room: instance.application.records.reserve(size)?,
        blocks: blocks(&result, block_kilobytes.saturating_mul(1024)),
        id: id.clone(),
        result,
        layout,
    };

    let kept = &mut instance.polled.lock().0;
    kept.truncate(MAX_KEPT - 1);
    kept.push_front(polled.into());

    let fields = vec![("QueryInstance", id.as_str())];
    let reply = write::small_message("QAS_EXEQRYSYNCPOLL_RESP", [fields]);
    Ok(xml_reply(&reply))
}

pub(super) fn block(instance: &Instance, call: &mut Call) -> Result<Payload, Refusal> {
    let document = call.document("QAS_GETQUERYRESULTS_REQ_MSG")?;
    let root = Element::root(&document);
    let polled = instance.polled.lock().find(&root.value("QueryInstance"))?;

    let number = whole_number("BlockNumber", &root.value("BlockNumber"))?;
    let count = polled.blocks.len();
    if !(1..=count).contains(&number) {
        return Err(failure(format!(
            "BlockNumber is {number}, and this result has the blocks 1 to {count}."
        )));
    }

    let rows = polled.blocks[number - 1].clone();
    let status = if number == count {
        "finalBlockRetrieved"
    } else {
        "blockRetrieved"
    };
    let content = format!(
        "{}<QAS_QUERYRESULTS_STATUS_RESP xmlns=\"{}\"><status>{status}</status>\
         </QAS_QUERYRESULTS_STATUS_RESP>",
        polled.result.to_xml(polled.layout, rows),
        namespace("QAS_QUERYRESULTS_STATUS_RESP.VERSION_2")
    );
    Ok(xml_reply(&write::results_message("VERSION_2", &content)))
}

impl PolledResults {
    fn find(&self, id: &str) -> Result<Arc<Polled>, Refusal> {
        let found = self.0.iter().find(|polled| polled.id == id);
        found.cloned().ok_or_else(|| {
            failure(format!(
                "This space has no QueryInstance \"{}\". It keeps its last {MAX_KEPT}, until a \
                 reset or a reload.",
                clip(id, 60)
            ))
        })
    }
}

/// A block ends with the row that fills it. With no size, all rows are one block.
fn blocks(result: &QueryResult, block_bytes: usize) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let (mut start, mut size) = (0, 0);
    for (index, row) in result.rows.iter().enumerate() {
        if block_bytes > 0 && size >= block_bytes {
            blocks.push(start..index);
            (start, size) = (index, 0);
        }
        size += QueryResult::row_size(row);
    }

    blocks.push(start..result.rows.len());
    blocks
}
