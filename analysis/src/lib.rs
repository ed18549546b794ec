//! Reads, merges, compares and explains profiles.
