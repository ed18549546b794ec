//! What the command says beside its results.

use std::ffi::OsStr;
use std::io::{self, Write};

use kroof_core::text::printable;

/// One write, so that ranks do not interleave; a closed stderr must not cost the program's status.
pub fn say(message: String) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _ = io::stderr().write_all(format!("kroof: {}\n", lines.join("\n")).as_bytes());
}

pub fn shown(text: impl AsRef<OsStr>) -> String {
    printable(&text.as_ref().to_string_lossy())
}
