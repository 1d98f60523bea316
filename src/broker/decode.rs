//! The body of an admitted message: unpacked, checked, and made ready for the store.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::validate::validate;
use super::{Admitted, Broker, ConfigSnapshot};
use crate::body::search::{Terms, collect_terms};
use crate::body::{self, Expect, Packing, Payload, Segment, Warning, base64, partition};
use crate::catalog::Route;
use crate::config::Config;
use crate::cpu_pool;
use crate::model::{Field, IbInfo, MemoryBudget, MemoryReservation, Mode, Refusal, RequestContext};
use crate::stub::Call;
use crate::transform::Screening;

/// A longer subqueue is stored as its digest.
const MAX_SUBQUEUE_BYTES: usize = 254;

/// An admitted message whose body is sound.
pub struct Decoded {
    /// Its route lacks the routings that turned it away.
    pub admitted: Arc<Admitted>,
    /// As they were sent.
    pub segments: Vec<Payload>,
    /// What the checks let pass, for the journal's lint.
    pub warnings: Vec<Warning>,
    pub(super) screening: Screening,
    /// The segments of a call after its inbound transform. Empty if it has none.
    pub(super) transformed: Vec<Call>,
    /// Filled only for a message that is bound for the store.
    pub(super) for_store: ForStore,
    _reservation: MemoryReservation,
}

/// What the store needs of a body, found while its text is at hand.
#[derive(Default)]
pub(super) struct ForStore {
    pub compact: Vec<Payload>,
    pub subqueue: String,
    /// Tells a repeat from another message under the same key.
    pub digest: Bytes,
    pub terms: Terms,
}

/// The work of decoding, which owns what it needs so that it can go to another thread.
pub(super) struct Decoder {
    admitted: Arc<Admitted>,
    reservation: MemoryReservation,
    is_stored: bool,
    /// Only a stored message with a key needs one.
    digest: Option<Box<Sha256>>,
}

/// Checks each segment against its schema, and finds the subqueue.
#[derive(Default)]
pub(super) struct Inspector {
    /// `None` while it is looked for in the body.
    subqueue: Option<String>,
    warnings: Vec<Warning>,
}

impl Broker {
    /// `reservation` already holds the segments' bytes, and is kept until the result is dropped.
    /// Only a route with rules asks for the `context`.
    pub async fn decode(
        &self,
        snapshot: &Arc<ConfigSnapshot>,
        admitted: Arc<Admitted>,
        ib_info: &IbInfo,
        segments: &[Segment],
        reservation: MemoryReservation,
        context: impl FnOnce(&Admitted) -> RequestContext,
    ) -> Result<Decoded, Refusal> {
        let has_rules = admitted.route.has_rules();
        let is_stored = self.store.is_some() && admitted.route.mode() == Mode::Async;
        let decoder = Decoder {
            is_stored,
            digest: (is_stored && ib_info.duplicate_key().is_some()).then(Box::default),
            ..Decoder::new(admitted, reservation)
        };
        let inspector = Inspector {
            subqueue: if is_stored {
                ib_info.get(Field::SubQueue).map(Into::into)
            } else {
                Some(String::new())
            },
            warnings: Vec::new(),
        };

        if !has_rules {
            return decoder
                .run_anywhere(snapshot, segments, Some(inspector))
                .await;
        }
        Box::pin(async {
            let decoded = decoder.run_anywhere(snapshot, segments, None).await?;
            let context = context(&decoded.admitted);
            let is_partial = ib_info.chunk().is_some_and(|chunk| chunk.count > 1)
                && decoded.admitted.route.mode() == Mode::Async;
            self.screen(snapshot, decoded, inspector, context, is_partial)
                .await
        })
        .await
    }
}

impl Decoder {
    pub fn new(admitted: Arc<Admitted>, reservation: MemoryReservation) -> Self {
        Self {
            admitted,
            reservation,
            is_stored: false,
            digest: None,
        }
    }

    /// With no `inspector` it takes any text, and leaves the checks to the caller.
    pub fn run(
        mut self,
        config: &Config,
        sent: &[Segment],
        mut inspector: Option<Inspector>,
    ) -> Result<Decoded, Refusal> {
        let route = &self.admitted.route;
        let memory = self.reservation.budget().clone();
        let mut limits = config.settings.limits.for_bodies();
        let expect = match route.expect {
            Expect::Xml if inspector.is_none() => Expect::Utf8Text,
            expect => expect,
        };

        let search_by = match &route.operation {
            Some(operation) if self.is_stored => operation.search_by.as_slice(),
            _ => &[],
        };

        let mut for_store = ForStore::default();
        let mut segments = Vec::with_capacity(sent.len());
        for segment in sent {
            let inspect = |text: &str| {
                if let Some(digest) = &mut self.digest {
                    digest.update((text.len() as u64).to_be_bytes());
                    digest.update(text);
                }
                collect_terms(text, search_by, &mut for_store.terms);
                match &mut inspector {
                    Some(inspector) => inspector.read(config, route, text, &memory),
                    None => Ok(()),
                }
            };
            let payload = body::decode(segment, expect, limits, &mut self.reservation, inspect)?;

            // The limit is for all segments together.
            limits.decoded.left = limits.decoded.left.saturating_sub(payload.size());
            segments.push(payload);
        }

        if self.is_stored {
            for_store.compact = segments.iter().map(Payload::compact).collect();
        }
        if let Some(digest) = self.digest {
            for_store.digest = Bytes::copy_from_slice(&digest.finalize());
        }
        let decoded = Decoded {
            admitted: self.admitted,
            segments,
            warnings: Vec::new(),
            screening: Screening::default(),
            transformed: Vec::new(),
            for_store,
            _reservation: self.reservation,
        };
        Ok(match inspector {
            Some(inspector) => inspector.finish(decoded),
            None => decoded,
        })
    }

    /// Here if the body is small, and else in the pool.
    async fn run_anywhere(
        self,
        snapshot: &Arc<ConfigSnapshot>,
        segments: &[Segment],
        inspector: Option<Inspector>,
    ) -> Result<Decoded, Refusal> {
        if segments.iter().map(expected_size).sum::<usize>() <= cpu_pool::MAX_INLINE_BYTES {
            return self.run(&snapshot.config, segments, inspector);
        }
        let snapshot = snapshot.clone();
        let segments = segments.to_vec();
        cpu_pool::run(move || self.run(&snapshot.config, &segments, inspector)).await
    }
}

impl Inspector {
    pub fn read(
        &mut self,
        config: &Config,
        route: &Route,
        text: &str,
        memory: &MemoryBudget,
    ) -> Result<(), Refusal> {
        // A REST call such as GET has its data in the URL.
        let has_no_body = text.is_empty() && route.expect == Expect::Utf8Text;
        if let Some(operation) = route.operation.as_ref().filter(|_| !has_no_body) {
            let max_depth = config.settings.limits.xml_depth;
            let warnings = validate(operation, route.inbound.name(), text, max_depth, memory)?;
            self.warnings.extend(warnings);
        }

        if self.subqueue.is_none() {
            let catalog = &config.catalog;
            let queue = catalog.queue(catalog.queue_name(&route.inbound.operation));
            self.find_subqueue(text, &queue.partition_by);
        }
        Ok(())
    }

    pub fn finish(mut self, mut decoded: Decoded) -> Decoded {
        // Each segment is apt to earn the same ones.
        self.warnings.sort_by_key(|warning| warning.rule);
        self.warnings.dedup_by_key(|warning| warning.rule);

        decoded.warnings.append(&mut self.warnings);
        decoded.for_store.subqueue = self.subqueue.unwrap_or_default();
        decoded
    }

    fn find_subqueue(&mut self, text: &str, partition_by: &[String]) {
        if partition_by.is_empty() {
            return;
        }

        let values = partition::first_values(text, partition_by);
        if values.iter().all(String::is_empty) {
            self.subqueue = Some(String::new());
            self.warnings.push(no_partition_key());
            return;
        }

        let subqueue = values.join("/");
        self.subqueue = Some(if subqueue.len() > MAX_SUBQUEUE_BYTES {
            base64::encode(&Sha256::digest(subqueue))
        } else {
            subqueue
        });
        if partition::has_several_keys(text, partition_by) {
            self.warnings.push(several_partition_keys());
        }
    }
}

/// A guess at a segment's plain size, for choosing the thread that decodes it.
fn expected_size(segment: &Segment) -> usize {
    let is_plain_xml = segment.packing == Packing::Undeclared && segment.bytes.starts_with(b"<");
    let ratio = if is_plain_xml {
        1
    } else {
        cpu_pool::EXPECTED_RATIO
    };
    segment.bytes.len() * ratio
}

fn no_partition_key() -> Warning {
    let explanation = "No partition_by field of its queue could be read from the body, so it is \
                       not kept in order with the messages that have one. Check the field's name, \
                       and that the body is sound XML or a JSON object.";
    Warning {
        rule: "no-partition-key",
        explanation: explanation.into(),
    }
}

fn several_partition_keys() -> Warning {
    let explanation = "The body has several values of its queue's partition_by fields, and only \
                       the first chooses its lane. So a later message about one of the others can \
                       overtake it. Send one key in each message, or take partition_by off the \
                       queue.";
    Warning {
        rule: "several-partition-keys",
        explanation: explanation.into(),
    }
}
