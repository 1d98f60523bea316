//! The built-in services as a destination like any other.

use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use super::Harness;
use crate::application::Call;
use crate::body::Payload;
use crate::broker::{Broker, Publication, PublishError};
use crate::model::{Reason, Refusal};
use crate::target::{Attempt, DeliveryError, OutboundMessage, Target};

/// Answers a call from the rows of the space that it came in.
pub struct ApplicationTarget {
    harness: Arc<Harness>,
    /// For publishing what is saved. The broker holds this target, and is made after it.
    broker: OnceLock<Weak<Broker>>,
}

impl ApplicationTarget {
    pub fn new(harness: Arc<Harness>) -> Self {
        Self {
            harness,
            broker: OnceLock::new(),
        }
    }

    pub fn connect(&self, broker: &Arc<Broker>) {
        self.broker.get_or_init(|| Arc::downgrade(broker));
    }

    /// A call is answered by its first segment.
    async fn answer(&self, message: &OutboundMessage) -> Result<Payload, Refusal> {
        let broker = self.broker.get().and_then(Weak::upgrade);
        let broker = broker.ok_or_else(|| Refusal::new(Reason::Busy, "psigw is stopping."))?;
        let space = self.harness.space(&message.context.space)?;
        let publication = Publication {
            by: message.user.clone(),
            scope: space.scope(),
            ..Publication::default()
        };

        let (operation, context) = (message.operation.clone(), message.context.clone());
        let (_, body) = message.segments[0].clone();
        let answered = self.harness.with_instance(&space, move |instance| {
            let mut call = Call {
                operation: &operation,
                user: &publication.by,
                context: &context,
                body: &body.text(),
                memory: broker.memory().reservation(),
            };
            instance.answer(&mut call, &mut |name, text| {
                let name = name.into();
                publish_save(
                    &broker,
                    &Publication {
                        name,
                        ..publication.clone()
                    },
                    text,
                )
            })
        });
        answered.await
    }
}

impl Target for ApplicationTarget {
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            let answer = self.answer(message).await;
            answer
                .map(Into::into)
                .map_err(DeliveryError::Permanent)
                .into()
        })
    }

    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>> {
        Box::pin(async { Ok("The built-in services are part of this gateway.".into()) })
    }
}

/// As in PeopleSoft, a save stands though all of its subscribers are inactive.
fn publish_save(broker: &Broker, publication: &Publication, text: String) -> Result<(), Refusal> {
    match Handle::current().block_on(broker.publish(publication, text)) {
        Ok(_) | Err(PublishError::Inactive(_)) => Ok(()),
        Err(PublishError::Refused(refusal)) if refusal.reason == Reason::Busy => Err(refusal),
        Err(error) => {
            let name = &publication.name;
            let explanation = format!("Nothing was saved, because {name} could not be published.");
            Err(Refusal::new(Reason::HandlerError, explanation).with_hint(error.to_string()))
        }
    }
}
