//! Demangles what `typeid` and CUDA give as names, and nothing that a person wrote.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// Back-references let a short symbol stand for a huge name.
const LONGEST: usize = 16 << 10;

/// The readable form of a mangled label, or of a mangled `Functor/Tag`.
pub(super) fn label(label: &str) -> Option<String> {
    if !label.starts_with(|c: char| c.is_ascii_digit() || matches!(c, 'N' | 'Z' | '_' | '*')) {
        return None;
    }
    let parts: Option<Vec<String>> = label.split('/').map(symbol).collect();
    Some(parts?.join("/"))
}

fn symbol(text: &str) -> Option<String> {
    let text = text.strip_prefix('*').unwrap_or(text);
    if text.len() > LONGEST
        || !text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte))
        || is_a_word(text)
    {
        return None;
    }
    let options = DemangleOptions::new().no_return_type();
    let options = if text.starts_with("_Z") {
        options.no_params()
    } else {
        options
    };
    let mut name = Bounded(String::new());
    Symbol::new(text)
        .ok()?
        .structured_demangle(&mut name, &options)
        .ok()?;
    Some(name.0)
}

/// `2nd` and `3D_x` are valid symbols too, but unlikely ones.
fn is_a_word(text: &str) -> bool {
    let name = text.trim_start_matches(|c: char| c.is_ascii_digit());
    name.len() < 3
        || name.len() < text.len()
            && ["D_", "d_", "rd_", "th_"]
                .iter()
                .any(|start| name.starts_with(start))
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
