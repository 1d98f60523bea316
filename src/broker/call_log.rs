//! Logs the synchronous calls whose routings ask for it.

use jiff::Timestamp;

use super::call::CallResult;
use super::{Admitted, Broker, Decoded};
use crate::body::Payload;
use crate::catalog::Route;
use crate::cpu_pool;
use crate::model::{LogLevel, Reason, Refusal, Routing, Status, TransactionId};
use crate::store::LoggedCall;
use crate::target::OutboundMessage;

impl Broker {
    pub(super) async fn log_call(
        &self,
        decoded: &Decoded,
        message: &OutboundMessage,
        result: &CallResult,
    ) {
        let admitted = &decoded.admitted;
        let (Some(_), Some(routing)) = (&self.store, logging_routing(&admitted.route)) else {
            return;
        };

        let status = match &result.answer {
            Ok(_) => Status::Done,
            Err(refusal) if refusal.reason == Reason::TargetTimeout => Status::Timeout,
            Err(_) => Status::Error,
        };
        let call = LoggedCall {
            ended: Timestamp::now() + result.reply_delay,
            status,
            ..self.logged_call(admitted, routing, message.id, message.created)
        };

        let mut bodies = [None, None];
        if routing.log == LogLevel::Detail {
            let answer = result
                .answer
                .as_ref()
                .ok()
                .map(|answer| answer.body.clone());
            bodies = for_the_log([decoded.segments.first().cloned(), answer]).await;
        }
        self.write_log(call, bodies, result.answer.as_ref().err().cloned());
    }

    /// Logs a call that was admitted, and then refused before it was made. `body` is small.
    pub fn log_refused_call(
        &self,
        admitted: &Admitted,
        (id, started): (TransactionId, Timestamp),
        body: Option<&Payload>,
        refusal: &Refusal,
    ) {
        let Some(routing) = logging_routing(&admitted.route) else {
            return;
        };

        let call = LoggedCall {
            status: Status::Error,
            ..self.logged_call(admitted, routing, id, started)
        };
        let body = body.filter(|_| routing.log == LogLevel::Detail);
        let request = body.map(|body| body.without_passwords().compact());
        self.write_log(call, [request, None], Some(refusal.clone()));
    }

    /// The record of a call that is Done now.
    fn logged_call(
        &self,
        admitted: &Admitted,
        routing: &Routing,
        id: TransactionId,
        started: Timestamp,
    ) -> LoggedCall {
        let target = match admitted.route.nodes().next() {
            Some(node) => node.into(),
            None => self.catalog().local_node().into(),
        };
        LoggedCall {
            id,
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            kind: routing.kind.word().into(),
            sender: admitted.sender.to_string(),
            target,
            started,
            ended: Timestamp::now(),
            status: Status::Done,
        }
    }

    fn write_log(&self, call: LoggedCall, bodies: [Option<Payload>; 2], error: Option<Refusal>) {
        let id = call.id;
        if let Some(store) = &self.store
            && !store.log_call(call, bodies, error)
        {
            tracing::warn!(
                "the synchronous call {id} was not logged, because too much is waiting for the store"
            );
        }
    }
}

/// The routing that asks for the fullest log, the outbound one first.
fn logging_routing(route: &Route) -> Option<&Routing> {
    let to_nodes = route
        .hops
        .iter()
        .filter(|hop| hop.destination.node().is_some());
    let routings = to_nodes.map(|hop| &*hop.routing).chain([&*route.inbound]);

    [LogLevel::Detail, LogLevel::Header]
        .into_iter()
        .find_map(|level| routings.clone().find(|routing| routing.log == level))
}

async fn for_the_log(bodies: [Option<Payload>; 2]) -> [Option<Payload>; 2] {
    let size = bodies.iter().flatten().map(Payload::size).sum();
    let prepare = |body: Option<Payload>| Some(body?.without_passwords().compact());
    cpu_pool::run_if_large(size, move || bodies.map(prepare)).await
}
