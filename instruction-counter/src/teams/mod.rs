//! Carries the count into every member of an OpenMP parallel region.
//!
//! A compiler turns a parallel region into a function, and hands that to the OpenMP runtime. When
//! counted code makes that call, it goes native, and the OpenMP runtime gets a function of ours
//! instead. Each thread of the team then counts the region's function in a cache of its own. So
//! the team is the one that the program asked for, of whatever size and however nested, and its
//! idle workers are never touched.

mod openmp;
mod team;

pub use openmp::OPENMP;
