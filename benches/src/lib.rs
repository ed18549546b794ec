//! Speed, memory and accuracy figures, measured side by side.
//!
//! Run one with `cargo bench -p kroof-benches --bench NAME -- ARGUMENTS`.

/// The user's arguments, without the flag that `cargo bench` adds.
pub fn arguments() -> impl Iterator<Item = String> {
    std::env::args().skip(1).filter(|word| word != "--bench")
}
