//! `--kokkos-tools-args` and `--kokkos-tools-help`: the settings, given as arguments.

use std::borrow::Cow;
use std::fmt::Write;

use kroof_components::REGISTRY;
use kroof_core::settings::{Form, Settings, nearest};

use crate::sys::process::write_error;

/// The variables that `words` set, and a message for each word that sets none.
///
/// `--components=memory`, `--components memory`, `-c memory`, `components=memory` and
/// `KROOF_COMPONENTS=memory` are the same. The program's name may come first, or not.
pub fn parse(words: &[Cow<str>]) -> (Vec<(String, String)>, Vec<String>) {
    let declared = Settings::declared(REGISTRY);
    let (mut given, mut unknown) = (Vec::new(), Vec::new());
    let is_name = |word: &str| word.starts_with('-') || word.contains('=');
    let mut words = words
        .iter()
        .map(|word| word.trim())
        .filter(|word| !word.is_empty())
        .skip_while(|word| !is_name(word))
        .peekable();
    while let Some(word) = words.next() {
        let (name, value) = word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value)));
        let name = match name {
            "-c" => "COMPONENTS".into(),
            "-o" => "OUTPUT".into(),
            _ => name
                .trim_start_matches('-')
                .to_ascii_uppercase()
                .replace('-', "_"),
        };
        let name = name.trim_start_matches("KROOF_");
        let mut value = value
            .or_else(|| words.next_if(|next| !is_name(next)))
            .map(String::from);
        let Some(setting) = declared
            .iter()
            .find(|setting| setting.name.strip_prefix("KROOF_") == Some(name))
        else {
            let near = nearest(
                name,
                declared
                    .iter()
                    .map(|setting| setting.name.trim_start_matches("KROOF_")),
            );
            let advice = near
                .first()
                .map_or("--kokkos-tools-help lists them".into(), |near| {
                    format!("did you mean {}?", flag_of(near))
                });
            unknown.push(format!("`{word}` is not an argument of kroof; {advice}"));
            continue;
        };
        // Kokkos splits on spaces, which may also stand between a list's items.
        while let (Form::List, Some(list), Some(item)) = (
            setting.form,
            &mut value,
            words.peek().filter(|next| !is_name(next)),
        ) {
            *list = format!("{list},{item}");
            words.next();
        }
        match value.or(matches!(setting.form, Form::Flag).then(|| "on".into())) {
            Some(value) => given.push((setting.name.into(), value)),
            None => unknown.push(format!(
                "`{word}` needs a value: {}",
                setting.form.describe()
            )),
        }
    }
    (given, unknown)
}

fn flag_of(name: &str) -> String {
    format!(
        "--{}",
        name.trim_start_matches("KROOF_")
            .to_ascii_lowercase()
            .replace('_', "-")
    )
}

pub fn print_help() {
    let mut text = format!(
        "kroof {}: profiles this program. Read the result with `kroof report kroof-output`.\n\n\
         Each setting is a variable, or an argument as in --kokkos-tools-args=\"{}=memory\":\n",
        env!("CARGO_PKG_VERSION"),
        flag_of("COMPONENTS"),
    );
    for setting in Settings::declared(REGISTRY) {
        let _ = writeln!(
            text,
            "  {} ({})\n      {}",
            setting.name,
            setting.form.describe(),
            setting.help
        );
    }
    text.push_str("\nComponents:\n");
    for component in REGISTRY {
        let _ = writeln!(text, "  {:16}{}", component.name, component.summary);
    }
    write_error(&text);
}
