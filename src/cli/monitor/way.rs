//! What a search found: each message, with its way to each target.

use super::show::{cells, contract_status, time};
use crate::admin::api;
use crate::cli::output::indented_table;
use crate::model::printable;

pub(super) fn ways(messages: &[api::Message]) -> String {
    let each: Vec<_> = messages.iter().map(way).collect();
    each.join("\n")
}

fn way(message: &api::Message) -> String {
    let instance = &message.instance.item;
    let mut heading = format!(
        "{}  {}.{} from {}, received {}",
        instance.id,
        instance.operation,
        instance.version,
        instance.sender,
        time(instance.created)
    );
    if let Some(original) = message.header.replay_of {
        heading += &format!(", a replay of {original}");
    }
    if instance.archived {
        heading += " (archived)";
    }

    let mut rows: Vec<_> = message.contracts.iter().map(stop).collect();
    for routing in &message.turned_away {
        let target = routing.node.as_deref().unwrap_or("anybody");
        rows.push(cells(&[
            &format!("to {target}"),
            &"Filtered out",
            &time(instance.created),
            &"",
        ]));
    }
    if rows.is_empty() {
        let place = format!("in the queue {}", instance.queue);
        rows.push(cells(&[
            &place,
            &instance.status.label(),
            &time(instance.updated),
        ]));
    }
    format!("{}\n{}", printable(&heading), indented_table(rows))
}

fn stop(contract: &api::History) -> Vec<String> {
    let item = &contract.item;
    cells(&[
        &format!("to {}", item.target),
        &contract_status(contract),
        &time(item.updated),
        &item.id,
    ])
}
