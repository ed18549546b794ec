//! The `KROOF_*` variables: declared as data, read once, and checked against their declarations.
//!
//! Names and words are taken in any letter case, and stray spaces, quotes and line ends are ignored.
//! A value that cannot be understood becomes a [`Problem`], and the setting keeps its default.

mod general;
mod selection;
mod timemory;
mod value;

pub use general::*;
pub(crate) use selection::ALWAYS_ON;
pub use selection::Choice;
pub use value::{Form, nearest, split_list};

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::component::Descriptor;

/// One environment variable.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    /// Its name.
    pub name: &'static str,
    /// What it takes.
    pub form: Form,
    /// The value when it is not given; empty for none.
    pub default: &'static str,
    /// What it does, in one line.
    pub help: &'static str,
}

/// Something wrong with, or worth knowing about, the settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The code of its warning in the profile.
    pub code: &'static str,
    /// What is wrong, with the nearest valid choices.
    pub message: String,
    /// Whether the launcher refuses to start the program over it.
    pub fatal: bool,
}

/// The settings of one run.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The valid values that were given, in their clean form.
    values: BTreeMap<String, String>,
    /// The values that are not Unicode, which only a path may be.
    raw: BTreeMap<String, OsString>,
    components: Vec<Choice>,
    problems: Vec<Problem>,
}

impl Settings {
    /// Reads this process's environment.
    pub fn from_environment(registry: &[&'static Descriptor]) -> Self {
        Self::from_variables(std::env::vars_os(), registry)
    }

    /// Reads `variables`, of which a later one replaces an earlier one of the same name.
    pub fn from_variables<N: Into<OsString>, V: Into<OsString>>(
        variables: impl IntoIterator<Item = (N, V)>,
        registry: &[&'static Descriptor],
    ) -> Self {
        let mut settings = Self::default();
        let mut given = BTreeMap::new();
        for (name, value) in variables {
            let (name, value) = (
                name.into().to_string_lossy().to_ascii_uppercase(),
                value.into(),
            );
            let text = value::trim(&value.to_string_lossy()).to_owned();
            if text.is_empty() {
                given.remove(&name);
                continue;
            }
            if value.to_str().is_none() {
                settings.raw.insert(name.clone(), value);
            }
            given.insert(name, text);
        }
        settings.problems = timemory::translate(&mut given, registry);
        let known = Self::declared(registry);
        for (name, text) in given
            .into_iter()
            .filter(|entry| entry.0.starts_with("KROOF_"))
        {
            settings.take(name, &text, &known);
        }
        settings.choose_components(registry);
        settings
    }

    /// The general settings and those of `registry`, each once.
    pub fn declared(registry: &[&'static Descriptor]) -> Vec<&'static Setting> {
        let mut all: Vec<&Setting> = Vec::new();
        for setting in GENERAL
            .iter()
            .chain(registry.iter().flat_map(|component| component.settings))
        {
            if all.iter().all(|known| known.name != setting.name) {
                all.push(setting);
            }
        }
        all
    }

    fn take(&mut self, name: String, text: &str, known: &[&Setting]) {
        if let Some(setting) = known.iter().find(|setting| setting.name == name) {
            match setting.form.clean(text) {
                Ok(value) => drop(self.values.insert(name, value)),
                Err(why) => self.refuse(
                    "bad_setting",
                    format!("{name}={}: {why}", value::excerpt(text)),
                ),
            }
            return;
        }
        // Only a near miss is surely a typing error: a site may keep variables of its own here.
        let suffix = |name: &'static str| name.trim_start_matches("KROOF_");
        let near = nearest(
            name.trim_start_matches("KROOF_"),
            known.iter().map(|setting| suffix(setting.name)),
        );
        let advice = if near.is_empty() {
            "`kroof list` shows the settings".into()
        } else {
            format!("did you mean KROOF_{}?", near.join(" or KROOF_"))
        };
        let message = format!("{} is not a setting; {advice}", value::excerpt(&name));
        self.problems.push(Problem {
            code: "unknown_setting",
            message,
            fatal: !near.is_empty(),
        });
    }

    fn refuse(&mut self, code: &'static str, message: String) {
        self.problems.push(Problem {
            code,
            message,
            fatal: true,
        });
    }

    /// What was wrong with the variables.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The valid settings that were given, by name.
    pub fn given(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// Whether the user gave `setting`.
    pub fn is_set(&self, setting: &Setting) -> bool {
        self.values.contains_key(setting.name)
    }

    /// Its value or default. A choice comes spelt as it was declared.
    pub fn text(&self, setting: &Setting) -> &str {
        self.values
            .get(setting.name)
            .map_or(setting.default, String::as_str)
    }

    /// Whether a flag is on.
    pub fn flag(&self, setting: &Setting) -> bool {
        self.text(setting) == "on"
    }

    /// A number; none if it was not given and has no default.
    pub fn number(&self, setting: &Setting) -> Option<f64> {
        self.text(setting).parse().ok()
    }

    /// The items of a list as they were typed, each once.
    pub fn list(&self, setting: &Setting) -> Vec<&str> {
        split_list(self.text(setting))
    }

    /// A path, if it was given.
    pub fn path(&self, setting: &Setting) -> Option<PathBuf> {
        let text = self.values.get(setting.name)?;
        Some(
            self.raw
                .get(setting.name)
                .map_or_else(|| text.into(), PathBuf::from),
        )
    }

    /// A regular expression, if it was given.
    pub fn pattern(&self, setting: &Setting) -> Option<regex_lite::Regex> {
        value::compile(self.values.get(setting.name)?).ok()
    }
}
