//! The body of an admitted request: unpacked, checked, and made ready for the store.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{Admitted, Broker, ConfigSnapshot};
use crate::body::xml::{self, MAX_TREE_BYTES};
use crate::body::{self, Expect, Packing, Payload, Segment, base64, json};
use crate::connector::Request;
use crate::cpu_pool;
use crate::model::{Field, MemoryBudget, MemoryReservation, Mode, Reason, Refusal};

const LONGEST_SUBQUEUE: usize = 254;

pub struct Decoded {
    pub admitted: Admitted,
    pub segments: Vec<Payload>,
    /// The rest is filled only for a message that is bound for the store.
    pub(super) compact: Vec<Payload>,
    pub(super) subqueue: String,
    /// Its queue has partition fields, and it has a value for none.
    pub lacks_subqueue: bool,
    pub(super) digest: Bytes,
    _reservation: MemoryReservation,
}

impl Broker {
    /// `reservation` already holds the request's bytes, and is kept until the result is dropped.
    pub async fn decode(
        &self,
        setup: &Arc<ConfigSnapshot>,
        admitted: Admitted,
        request: &Request,
        reservation: MemoryReservation,
    ) -> Result<Decoded, Refusal> {
        let is_packed = |segment: &Segment| {
            segment.packing != Packing::Undeclared || !segment.bytes.starts_with(b"<")
        };
        let work = request
            .segments
            .iter()
            .map(|segment| {
                segment.bytes.len()
                    * if is_packed(segment) {
                        cpu_pool::EXPECTED_RATIO
                    } else {
                        1
                    }
            })
            .sum::<usize>();
        let is_stored = self.store.is_some() && admitted.transaction.kind.mode() == Mode::Async;
        let job = Job {
            admitted,
            reservation,
            is_stored,
            subqueue: request
                .ib_info
                .get(Field::SubQueue)
                .filter(|_| is_stored)
                .map(Into::into),
            digest: (is_stored && request.ib_info.duplicate_key().is_some()).then(Box::default),
        };
        if work <= cpu_pool::MAX_INLINE_BYTES {
            return job.run(setup, &request.segments, &self.memory);
        }
        let (setup, segments, memory) =
            (setup.clone(), request.segments.clone(), self.memory.clone());
        cpu_pool::run(move || job.run(&setup, &segments, &memory)).await
    }
}

struct Job {
    admitted: Admitted,
    reservation: MemoryReservation,
    is_stored: bool,
    subqueue: Option<String>,
    digest: Option<Box<Sha256>>,
}

impl Job {
    fn run(
        self,
        setup: &ConfigSnapshot,
        sent: &[Segment],
        memory: &MemoryBudget,
    ) -> Result<Decoded, Refusal> {
        let Self {
            admitted,
            mut reservation,
            is_stored,
            mut subqueue,
            mut digest,
        } = self;
        let (catalog, row) = (&setup.config.catalog, &admitted.transaction);
        let partition_by = || {
            &catalog
                .queue(catalog.queue_name(&row.operation))
                .partition_by
        };
        let mut limits = setup.config.settings.limits.for_bodies();
        let mut segments = Vec::with_capacity(sent.len());
        for segment in sent {
            let payload =
                body::decode(segment, admitted.expect, limits, &mut reservation, |text| {
                    validate(&admitted, text, limits.xml_depth, memory)?;
                    if is_stored && subqueue.is_none() {
                        subqueue = Some(partition(text, partition_by()));
                    }
                    if let Some(digest) = &mut digest {
                        digest.update((text.len() as u64).to_be_bytes());
                        digest.update(text);
                    }
                    Ok(())
                })?;
            limits.decoded.left = limits.decoded.left.saturating_sub(payload.size());
            segments.push(payload);
        }
        let compact = if is_stored {
            segments.iter().map(Payload::compact).collect()
        } else {
            Vec::new()
        };
        let digest = digest
            .map(|digest| Bytes::copy_from_slice(&digest.finalize()))
            .unwrap_or_default();
        let lacks_subqueue = subqueue.as_deref() == Some("") && !partition_by().is_empty();
        Ok(Decoded {
            admitted,
            segments,
            compact,
            subqueue: subqueue.unwrap_or_default(),
            lacks_subqueue,
            digest,
            _reservation: reservation,
        })
    }
}

pub(super) fn validate(
    admitted: &Admitted,
    text: &str,
    max_depth: u32,
    memory: &MemoryBudget,
) -> Result<(), Refusal> {
    let messages = admitted
        .operation
        .as_ref()
        .and_then(|operation| operation.versions.get(&admitted.transaction.version));
    // A REST call such as GET has its data in the URL.
    let Some(messages) =
        messages.filter(|_| !(text.is_empty() && admitted.expect == Expect::Utf8Text))
    else {
        return Ok(());
    };
    let name = admitted.transaction.versioned_name();
    let invalid = |what: &str, breach| {
        Refusal::new(
            Reason::InvalidBody,
            format!("The body breaks the {what} of {name}: {breach}"),
        )
    };
    if let Some(rowset) = &messages.rowset {
        rowset
            .check(text, max_depth)
            .map_err(|breach| invalid("rowset definition", breach))?;
    }
    if let Some(schema) = &messages.request {
        if text.len() > MAX_TREE_BYTES {
            let explanation = format!(
                "{name} has a schema, which is checked on bodies of up to {} MiB. Send this one in segments.",
                MAX_TREE_BYTES >> 20
            );
            return Err(Refusal::new(Reason::TooLarge, explanation));
        }
        let mut tree = memory.reservation();
        tree.grow(xml::tree_size(text))?;
        schema
            .check(text, max_depth)
            .map_err(|breach| invalid("request schema", breach))?;
    }
    Ok(())
}

/// The subqueue that a queue's partition fields give, from XML or from a JSON object.
fn partition(text: &str, fields: &[String]) -> String {
    if fields.is_empty() {
        return String::new();
    }
    let wrapped = text[..text.floor_char_boundary(512)]
        .to_ascii_lowercase()
        .contains("psnonxml");
    let unwrapped = wrapped.then(|| xml::non_xml_text(text)).flatten();
    let text = unwrapped.as_deref().unwrap_or(text);
    let values = if text.trim_start().starts_with('{') {
        json::field_values(text, fields)
    } else {
        xml::first_values(text, fields)
    };
    match values.join("/") {
        _ if values.iter().all(String::is_empty) => String::new(),
        joined if joined.len() > LONGEST_SUBQUEUE => base64::encode(&Sha256::digest(joined)),
        joined => joined,
    }
}
