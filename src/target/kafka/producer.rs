//! The connections to the leaders of one topic's partitions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rskafka::BackoffConfig;
use rskafka::client::error::Error;
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder, Credentials, SaslConfig};
use rskafka::record::Record;
use tokio::sync::OnceCell;

use super::partition::partition_for;
use crate::catalog::{KafkaTopic, Sasl, SaslMechanism};
use crate::net::tls::{Trust, client_config, with_advice};

/// As Java's client does, it then learns of partitions that were added. That is also sooner than a
/// broker closes an idle connection.
const MAX_AGE: Duration = Duration::from_secs(300);

pub(in crate::target) struct Producer {
    client: Client,
    topic: String,
    /// Each is connected when it is first needed.
    partitions: Vec<OnceCell<PartitionClient>>,
    opened: Instant,
}

impl Producer {
    /// Fails with a sentence that says what to change.
    pub async fn open(topic: &KafkaTopic) -> Result<Self, String> {
        let explain = |error| explain(&error, topic);
        let client = builder(topic)?.build().await.map_err(explain)?;

        // Asking for one topic by name could make the broker create it.
        let topics = client.list_topics().await.map_err(explain)?;
        let found = topics.iter().find(|found| found.name == topic.name);
        let Some(found) = found.filter(|found| !found.partitions.is_empty()) else {
            return Err(format!(
                "Kafka has no topic {}, or psigw's user may not see it. Create it, or correct the \
                 url.",
                topic.name
            ));
        };

        Ok(Self {
            client,
            topic: topic.name.clone(),
            partitions: found.partitions.iter().map(|_| OnceCell::new()).collect(),
            opened: Instant::now(),
        })
    }

    pub fn is_fresh(&self) -> bool {
        self.opened.elapsed() < MAX_AGE
    }

    pub fn partition_count(&self) -> usize {
        self.partitions.len()
    }

    /// Returns once all in-sync replicas have the record.
    pub async fn produce(&self, record: Record) -> Result<(), Error> {
        let key = record.key.as_deref().unwrap_or_default();
        let index = partition_for(key, self.partitions.len());
        let connect = || {
            (self.client).partition_client(&self.topic, index as i32, UnknownTopicHandling::Error)
        };

        let partition = self.partitions[index].get_or_try_init(connect).await?;
        partition
            .produce(vec![record], Compression::NoCompression)
            .await?;
        Ok(())
    }
}

fn builder(topic: &KafkaTopic) -> Result<ClientBuilder, String> {
    // The dispatcher does the retrying, and shows it.
    let no_retries = BackoffConfig {
        deadline: Some(Duration::ZERO),
        ..BackoffConfig::default()
    };
    let mut builder = ClientBuilder::new(topic.brokers.clone())
        .client_id("psigw")
        .backoff_config(no_retries);

    if let Some(tls) = &topic.tls {
        let trust = Trust::usual(tls.ca.as_deref(), true);
        builder = builder.tls_config(Arc::new(client_config(trust, tls.identity.as_ref())?));
    }
    if let Some(sasl) = &topic.sasl {
        builder = builder.sasl_config(sasl_config(sasl));
    }
    Ok(builder)
}

fn sasl_config(sasl: &Sasl) -> SaslConfig {
    let credentials = Credentials::new(sasl.user.clone(), sasl.password.reveal().into());
    match sasl.mechanism {
        SaslMechanism::Plain => SaslConfig::Plain(credentials),
        SaslMechanism::ScramSha256 => SaslConfig::ScramSha256(credentials),
        SaslMechanism::ScramSha512 => SaslConfig::ScramSha512(credentials),
    }
}

pub(super) fn explain(error: &Error, topic: &KafkaTopic) -> String {
    // The library wraps a cause in a remark about its retries, at each of its layers.
    let text = error.to_string();
    let cause = text.rsplit("Source: ").next().unwrap_or_default();
    let brokers = topic.brokers.join(", ");

    if cause.starts_with("Sasl") {
        return format!(
            "{brokers} does not let psigw sign in ({cause}). Check kafka's sasl, user and password."
        );
    }
    with_advice(format!(
        "Check that {brokers} runs, and whether it wants TLS or SASL ({cause})."
    ))
}
