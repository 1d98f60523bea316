//! The real binary, through real sockets and real databases. Requests are literal bytes, because psigw's own
//! client shares the server's code and would share its mistakes.

mod applications;
mod backlog;
mod bodies;
mod commands;
mod connectors;
mod crashes;
mod deliveries;
mod engine;
mod examples;
mod files;
mod fuzz_inputs;
mod harness;
mod import;
mod imports_in_order;
mod journal;
mod leftovers;
mod limits;
mod load;
mod manual;
mod memory;
mod mistakes;
mod monitor;
mod operating;
mod operations;
mod promises;
mod proof;
mod rig;
mod routings;
mod schemas;
mod senders;
mod services;
mod store;
mod targets;
mod transports;
mod xpath;
