//! The library that Kokkos loads.
