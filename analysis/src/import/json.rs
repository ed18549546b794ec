//! Reads JSON that was printed by hand, and is not always valid.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::read::explain_json;
use crate::whole_numbers::as_integers;

/// A line of kokkos-tools' with a label, whose quotes or backslashes they do not escape.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?m)^(\s*"(kernel-name|name)"\s*:\s*)"(.*)",(\s*)$"#));
static NOT_A_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"("\s*:\s*)-?(?:nan|NaN|inf|Infinity)\b"#));

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Whether some object in `text` has `key`. The text may be damaged.
pub(super) fn has_key(text: &str, key: &str) -> bool {
    let quoted = format!("\"{key}\"");
    let mut after = text.split(&quoted).skip(1);
    after.any(|rest| rest.trim_start().starts_with(':'))
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).or_else(|_| {
        let text = NOT_A_NUMBER.replace_all(text, "${1}null");
        let text = match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
            Err(error) if error.is_syntax() => LABEL.replace_all(&text, escape_label),
            _ => text,
        };
        serde_json::from_str(&as_integers(&text)).map_err(|error| explain_json(&error))
    })
}

fn escape_label(line: &Captures) -> String {
    // The space-time stack escapes the quotes, and nothing else.
    let label = match &line[2] {
        "name" => line[3].replace("\\\"", "\""),
        _ => line[3].into(),
    };
    format!(
        "{}{},{}",
        &line[1],
        serde_json::Value::from(label),
        &line[4]
    )
}
