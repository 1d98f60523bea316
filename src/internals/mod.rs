//! Entry points for this repository's benchmarks and fuzz targets. Nothing here is promised.

mod fast_path;
pub mod fuzz;

pub use fast_path::*;

use crate::model::{MemoryBudget, MemoryReservation};

fn uncharged() -> MemoryReservation {
    MemoryBudget::unlimited().reservation()
}
