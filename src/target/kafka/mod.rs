//! A node that is a Kafka topic. Each segment becomes a record, whose key is the subqueue.

mod partition;
mod producer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use futures_util::future::BoxFuture;
pub(super) use producer::Producer;
use rskafka::chrono::DateTime;
use rskafka::client::error::{Error, ProtocolError};
use rskafka::record::Record;

use super::addressing::Addressing;
use super::connections::Connection;
use super::pace::Pace;
use super::{Attempt, DeliveryError, OutboundMessage, Target};
use crate::body::Payload;
use crate::catalog::KafkaTopic;
use crate::model::{Chunk, Reason, Refusal};
use crate::transform::RequestOverrides;

/// A broker hangs up on a request of 100 MiB by default, which would look like an outage.
const MAX_RECORD_BYTES: usize = 99 << 20;

pub(super) struct KafkaTarget<'a> {
    pub node: &'a str,
    pub local_node: &'a str,
    pub topic: &'a KafkaTopic,
    pub wire_name: String,
    pub producer: Arc<Connection<Producer>>,
    pub timeout: Duration,
}

impl Target for KafkaTarget<'_> {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        Box::pin(async { Attempt::without_answer(self.deliver(message).await) })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async {
            let connected = self.connect(|_| false).await;
            let count = connected
                .map_err(DeliveryError::into_refusal)?
                .partition_count();
            let partitions = if count == 1 {
                "partition"
            } else {
                "partitions"
            };
            Ok(format!(
                "The topic {} has {count} {partitions}.",
                self.topic.name
            ))
        })
    }
}

impl KafkaTarget<'_> {
    async fn deliver(&self, message: &OutboundMessage) -> Result<(), DeliveryError> {
        if let Some(interval) = self.topic.interval {
            Pace::of(self.node, self.topic).wait_turn(interval).await;
        }

        let producer = self.connect(Producer::is_fresh).await?;
        for (index, (body, chunk)) in message.chunks().enumerate() {
            if body.size() > MAX_RECORD_BYTES {
                return Err(self.too_large(body.size()));
            }

            let record = self.record(message, body, chunk, message.overrides.get(index))?;
            let producing = producer.produce(record);
            if let Err(error) = self
                .producer
                .within(self.timeout, &producer, producing)
                .await?
            {
                return Err(self.classify(&error, body.size(), &producer).await);
            }
        }
        Ok(())
    }

    async fn connect(
        &self,
        is_usable: fn(&Producer) -> bool,
    ) -> Result<Arc<Producer>, DeliveryError> {
        let open = Producer::open(self.topic);
        self.producer.get(is_usable, open, self.timeout).await
    }

    fn record(
        &self,
        message: &OutboundMessage,
        body: &Payload,
        chunk: Option<Chunk>,
        overrides: Option<&RequestOverrides>,
    ) -> Result<Record, DeliveryError> {
        let addressing = Addressing {
            local_node: self.local_node,
            node: Some(self.node),
            wire_name: &self.wire_name,
            password: None,
        };

        let mut headers = BTreeMap::new();
        for given in addressing.ib_info(message, chunk).iter() {
            headers.insert(given.field.word().into(), given.value.as_bytes().into());
        }
        let content_type = format!("{}; charset={}", body.media_type(), body.encoding().name());
        headers.insert("content-type".into(), content_type.into());
        for (name, value) in overrides.iter().flat_map(|overrides| &overrides.headers) {
            headers.insert(name.to_string(), value.as_bytes().into());
        }

        // The time of sending, since a topic's retention counts from it.
        let now = jiff::Timestamp::now().as_millisecond();
        Ok(Record {
            key: Some(message.subqueue.as_bytes().into()),
            value: Some(body.bytes().ok_or_else(DeliveryError::damaged_body)?.into()),
            headers,
            timestamp: DateTime::from_timestamp_millis(now).unwrap_or_default(),
        })
    }

    /// What is not about one record counts as an outage, such as too few replicas being in sync.
    async fn classify(
        &self,
        error: &Error,
        size: usize,
        producer: &Arc<Producer>,
    ) -> DeliveryError {
        let topic = &self.topic.name;
        let cause = match error {
            Error::ServerError { protocol_error, .. } => match protocol_error {
                ProtocolError::MessageTooLarge | ProtocolError::RecordListTooLarge => {
                    return self.too_large(size);
                }
                ProtocolError::InvalidRecord | ProtocolError::CorruptMessage => {
                    let explanation =
                        format!("The topic {topic} refuses the record: {protocol_error}.");
                    return DeliveryError::Permanent(Refusal::new(
                        Reason::TargetError,
                        explanation,
                    ));
                }
                _ => format!("The topic {topic} cannot be written: {protocol_error}."),
            },
            _ => producer::explain(error, self.topic),
        };

        self.producer.discard(producer).await;
        self.producer.unreachable(cause)
    }

    fn too_large(&self, size: usize) -> DeliveryError {
        let explanation = format!(
            "The record of {} is too large for the topic {}. Raise its max.message.bytes, or split \
             the message in its routing, and then resubmit.",
            ByteSize(size as u64),
            self.topic.name
        );
        DeliveryError::Permanent(Refusal::new(Reason::TooLarge, explanation))
    }
}
