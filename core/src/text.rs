//! Keeps users' text as text.

/// `text` with its control characters spelt out, so that a terminal does not act on them.
pub fn printable(text: &str) -> String {
    let spell = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(spell).collect()
}
