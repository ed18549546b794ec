//! `--kokkos-tools-args` and `--kokkos-tools-help`: the settings, given as arguments.

use std::borrow::Cow;
use std::fmt::Write;

use kroof_components::REGISTRY;
use kroof_core::settings::{Form, Settings, nearest};

use crate::sys::standard_error::write_error;

/// What kroof makes of the tool's arguments.
#[derive(Default)]
pub struct Parsed {
    /// The variables that they set.
    pub given: Vec<(String, String)>,
    /// The places of the words that are kroof's.
    pub taken: Vec<usize>,
    pub mistakes: Vec<String>,
}

/// With `are_shared`, a word that kroof has no use for is left to the other tools.
///
/// `--components=memory`, `--components memory`, `-c memory`, `components=memory` and
/// `KROOF_COMPONENTS=memory` are the same. The program's name may come first, or not.
pub fn parse(words: &[Cow<str>], are_shared: bool) -> Parsed {
    let (declared, mut parsed) = (Settings::declared(REGISTRY), Parsed::default());
    let is_name = |word: &str| word.starts_with('-') || word.contains('=');
    let mut words = (words.iter().map(|word| word.trim()).enumerate())
        .filter(|(_, word)| !word.is_empty())
        .skip_while(|(_, word)| !is_name(word))
        .peekable();
    while let Some((place, word)) = words.next() {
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

        let Some(setting) = declared
            .iter()
            .find(|setting| setting.name.strip_prefix("KROOF_") == Some(name))
        else {
            if are_shared {
                continue;
            }
            words.next_if(|next| value.is_none() && !is_name(next.1));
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
            parsed
                .mistakes
                .push(format!("`{word}` is not an argument of kroof; {advice}"));
            continue;
        };
        parsed.taken.push(place);
        let suits = |word: &str| {
            let is_stray_number = matches!(setting.form, Form::List) && word.parse::<f64>().is_ok();
            !is_stray_number
                && Settings::from_variables([(setting.name, word)], REGISTRY)
                    .problems()
                    .is_empty()
        };
        let mut next = |is_needed: bool| {
            let is_ours = |word: &str| !is_name(word) && (is_needed || !are_shared || suits(word));
            let (place, word) = words.next_if(|next| is_ours(next.1))?;
            parsed.taken.push(place);
            Some(word)
        };
        let value = value.or_else(|| next(!matches!(setting.form, Form::Flag)));
        let mut value = value.map(String::from);
        // Kokkos splits on spaces, which may also stand between a list's items.
        while let (Form::List, Some(list)) = (setting.form, &mut value)
            && let Some(item) = next(false)
        {
            *list = format!("{list},{item}");
        }
        match value.or(matches!(setting.form, Form::Flag).then(|| "on".into())) {
            Some(value) => parsed.given.push((setting.name.into(), value)),
            None => parsed.mistakes.push(format!(
                "`{word}` needs a value: {}",
                setting.form.describe()
            )),
        }
    }
    parsed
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
