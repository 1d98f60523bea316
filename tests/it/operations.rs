//! Search, replay, alerts and named operators.
