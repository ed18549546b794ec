//! The `kroof` command.

fn main() {}
