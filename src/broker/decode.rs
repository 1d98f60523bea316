//! The body of an admitted message: unpacked, checked, and made ready for the store.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::validate::validate;
use super::{Admitted, Broker, ConfigSnapshot};
use crate::body::{self, Packing, Payload, Segment, Warning, base64, partition};
use crate::config::Config;
use crate::cpu_pool;
use crate::model::{Field, IbInfo, MemoryReservation, Mode, Refusal};

/// A longer subqueue is stored as its digest.
const MAX_SUBQUEUE_BYTES: usize = 254;

/// An admitted message whose body is sound.
pub struct Decoded {
    pub admitted: Arc<Admitted>,
    pub segments: Vec<Payload>,
    /// What the checks let pass, for the journal's lint.
    pub warnings: Vec<Warning>,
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
}

/// The work of decoding, which owns what it needs so that it can go to another thread.
pub(super) struct Decoder {
    admitted: Arc<Admitted>,
    reservation: MemoryReservation,
    storing: Option<Box<Storing>>,
}

/// A [`ForStore`] in the making.
struct Storing {
    /// The sender's own, or else `None` until the first segment has been read.
    subqueue: Option<String>,
    /// Only a message with a key needs one.
    digest: Option<Sha256>,
}

impl Broker {
    /// `reservation` already holds the segments' bytes, and is kept until the result is dropped.
    pub async fn decode(
        &self,
        snapshot: &Arc<ConfigSnapshot>,
        admitted: Arc<Admitted>,
        ib_info: &IbInfo,
        segments: &[Segment],
        reservation: MemoryReservation,
    ) -> Result<Decoded, Refusal> {
        let is_stored = self.store.is_some() && admitted.route.mode() == Mode::Async;
        let mut decoder = Decoder::new(admitted, reservation);
        if is_stored {
            decoder.storing = Some(Box::new(Storing {
                subqueue: ib_info.get(Field::SubQueue).map(Into::into),
                digest: ib_info.duplicate_key().map(|_| Sha256::new()),
            }));
        }

        if segments.iter().map(expected_size).sum::<usize>() <= cpu_pool::MAX_INLINE_BYTES {
            return decoder.run(&snapshot.config, segments);
        }
        let snapshot = snapshot.clone();
        let segments = segments.to_vec();
        cpu_pool::run(move || decoder.run(&snapshot.config, &segments)).await
    }
}

impl Decoder {
    pub fn new(admitted: Arc<Admitted>, reservation: MemoryReservation) -> Self {
        Self {
            admitted,
            reservation,
            storing: None,
        }
    }

    pub fn run(mut self, config: &Config, sent: &[Segment]) -> Result<Decoded, Refusal> {
        let route = &self.admitted.route;
        let catalog = &config.catalog;
        let memory = self.reservation.budget().clone();
        let mut limits = config.settings.limits.for_bodies();

        let mut segments = Vec::with_capacity(sent.len());
        let mut warnings = Vec::new();
        for segment in sent {
            let inspect = |text: &str| {
                warnings.extend(validate(route, text, limits.xml_depth, &memory)?);
                if let Some(storing) = &mut self.storing {
                    let queue = catalog.queue(catalog.queue_name(&route.inbound.operation));
                    warnings.extend(storing.read(text, &queue.partition_by));
                }
                Ok(())
            };
            let payload = body::decode(
                segment,
                route.expect,
                limits,
                &mut self.reservation,
                inspect,
            )?;

            // The limit is for all segments together.
            limits.decoded.left = limits.decoded.left.saturating_sub(payload.size());
            segments.push(payload);
        }

        // Each segment is apt to earn the same ones.
        warnings.sort_by_key(|warning| warning.rule);
        warnings.dedup_by_key(|warning| warning.rule);

        let for_store = self.storing.map(|storing| storing.finish(&segments));
        Ok(Decoded {
            admitted: self.admitted,
            segments,
            warnings,
            for_store: for_store.unwrap_or_default(),
            _reservation: self.reservation,
        })
    }
}

impl Storing {
    fn read(&mut self, text: &str, partition_by: &[String]) -> Option<Warning> {
        if let Some(digest) = &mut self.digest {
            digest.update((text.len() as u64).to_be_bytes());
            digest.update(text);
        }
        if self.subqueue.is_some() || partition_by.is_empty() {
            return None;
        }

        let values = partition::first_values(text, partition_by);
        if values.iter().all(String::is_empty) {
            self.subqueue = Some(String::new());
            return Some(no_partition_key());
        }

        let subqueue = values.join("/");
        self.subqueue = Some(if subqueue.len() > MAX_SUBQUEUE_BYTES {
            base64::encode(&Sha256::digest(subqueue))
        } else {
            subqueue
        });
        partition::has_several_keys(text, partition_by).then(several_partition_keys)
    }

    fn finish(self, segments: &[Payload]) -> ForStore {
        let digest = self
            .digest
            .map(|digest| Bytes::copy_from_slice(&digest.finalize()));
        ForStore {
            compact: segments.iter().map(Payload::compact).collect(),
            subqueue: self.subqueue.unwrap_or_default(),
            digest: digest.unwrap_or_default(),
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
