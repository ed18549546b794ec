//! The tool library, which the command carries inside itself.

pub static BYTES: &[u8] = include_bytes!(env!("KROOF_TOOL_LIBRARY"));
