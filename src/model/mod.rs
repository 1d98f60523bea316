//! The words that every other module shares. No I/O.

mod action;
mod budget;
mod context;
mod destination;
mod duration;
mod http_text;
mod ib_info;
mod id;
mod keyword;
mod name;
mod refusal;
mod routing;
mod secret;
mod status;
mod wording;

pub use action::LongAction;
pub use budget::{MemoryBudget, MemoryPromise, MemoryReservation};
pub use context::{Pairs, RequestContext};
pub use destination::Destination;
pub use duration::HumanDuration;
pub use http_text::{form_pairs, percent_decoded, utf8_or_latin1};
pub use ib_info::{Chunk, Field, FieldSource, IbInfo};
pub use id::TransactionId;
pub(crate) use keyword::keywords;
pub use name::{MAX_NAME_BYTES, OperationName, is_valid_name};
pub use refusal::{CatalogueEntry, ErrorForm, Reason, Refusal};
pub use routing::{ANONYMOUS, ANY_NODE, LogLevel, Mode, Routing, RoutingType, RulesId};
pub use secret::Secret;
pub use status::{Action, Kind, Status};
pub use wording::{clip, did_you_mean, list, printable};
