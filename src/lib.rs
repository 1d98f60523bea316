//! A PeopleSoft Integration Broker in one crate. As a library it starts a gateway inside a test:
//!
//! ```
//! use std::io::{Read, Write};
//!
//! let gateway = psigw::Gateway::start(r#"
//!     node = [{ name = "PAYROLL" }]
//!     transaction = [{ node = "PAYROLL", operation = "PERSON_SYNC", version = "v1", type = "IA" }]
//! "#)?;
//!
//! // Your sender goes here.
//! let address = gateway.url().trim_start_matches("http://");
//! let mut sender = std::net::TcpStream::connect(address)?;
//! sender.write_all(
//!     b"POST /PSIGW/HttpListeningConnector?From=PAYROLL&Operation=PERSON_SYNC.v1 HTTP/1.0\r\n\
//!       Content-Length: 23\r\n\r\n<EMPLID>KU0007</EMPLID>",
//! )?;
//! sender.read_to_end(&mut Vec::new())?;
//!
//! gateway.verify(r#"{"operation": "PERSON_SYNC", "xpath": "//EMPLID = 'KU0007'", "count": 1}"#)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/architecture.md` says what each module does, in the order in which they import each other.

#![warn(missing_docs)]

mod admin;
mod application;
mod body;
mod broker;
mod catalog;
mod cli;
mod config;
mod connector;
mod cpu_pool;
mod dispatcher;
mod harness;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod load;
mod model;
mod monitor;
mod net;
mod records;
mod request_handler;
mod server;
mod source;
mod store;
mod stub;
mod target;
mod transform;

#[doc(hidden)]
pub use cli::command_line;
pub use server::{Builder, Error, Gateway, Received};
