//! Counts executed FLOPs and bytes without hardware counters.
