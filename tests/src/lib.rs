//! End-to-end tests, and the harness that they share with the benchmarks.
