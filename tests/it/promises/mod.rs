//! What a released psigw stored or read, every later one must open whole.
//!
//! The fixtures never change.

mod format_1;
mod format_2;
