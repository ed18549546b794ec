//! CPU counters through perf_event and PAPI.
