//! The words that every other room shares. No I/O.

mod action;
mod budget;
mod context;
mod duration;
mod ib_info;
mod id;
mod keyword;
mod refusal;
mod routing;
mod secret;
mod status;
mod wording;

pub use action::LongAction;
pub use budget::{MemoryBudget, MemoryReservation};
pub use context::{Pairs, RequestContext};
pub use duration::HumanDuration;
pub use ib_info::{Field, FieldSource, IbInfo};
pub use id::TransactionId;
pub(crate) use keyword::keywords;
pub use refusal::{Reason, Refusal};
pub use routing::{ANONYMOUS, ANY_NODE, LogLevel, Mode, Routing, RoutingType, is_named};
pub use secret::Secret;
pub use status::{Action, Kind, Status};
pub use wording::{clip, did_you_mean, list, printable};
