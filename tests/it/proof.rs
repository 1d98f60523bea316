//! Profiles, probes, comparisons and recordings.
