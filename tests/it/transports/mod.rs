//! SFTP and Kafka as targets, and folders as sources.

mod kafka;
mod mistakes;
mod sftp;
mod sources;

use crate::rig::*;

const UNFINISHED: &str = "SELECT COUNT(*) FROM PSAPMSGPUBCON WHERE PUBCONSTATUS <> 4";

/// A hub that sends JOB to `node`, which must be named A, along `routing`.
fn hub_to(node: Table, routing: Table) -> Config {
    hub_config(&[]).node(node).transaction(routing)
}

fn plain_routing() -> Table {
    transaction("A JOB.v1 OA")
}

/// What `why` says of the message's contract, once an attempt has left that in the status.
fn why_in(gateway: &Gateway, instance: &str, status: &str) -> String {
    let contract = gateway.contract(instance, "A");
    let sql = format!(
        "SELECT DISTINCT STATUSSTRING FROM PSAPMSGPUBCON JOIN PSIBERR USING (IBTRANSACTIONID) \
         WHERE IBTRANSACTIONID = '{contract}'"
    );

    let mut why = String::new();
    wait_for("the contract is between two attempts", || {
        gateway.wait_for_rows(&sql, &[status]);
        let output = gateway.monitor(&format!("why {contract}"));
        why = output.out + &output.err;
        !why.contains("has been Started") && !why.contains("has been Working")
    });
    why
}

fn names_in(folder: &std::path::Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
