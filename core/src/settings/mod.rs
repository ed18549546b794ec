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
pub use selection::{Choice, DEFAULT_GROUP, Offer, Selectable};
pub use value::{Form, Problem, Setting, compile_pattern, nearest, split_list};

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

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
    pub fn from_environment(registry: &[&impl Selectable]) -> Self {
        Self::from_variables(std::env::vars_os(), registry)
    }

    /// Reads `variables`, of which a later one replaces an earlier one of the same name.
    pub fn from_variables<N: Into<OsString>, V: Into<OsString>>(
        variables: impl IntoIterator<Item = (N, V)>,
        registry: &[&impl Selectable],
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
        let offers: Vec<_> = registry.iter().map(|entry| entry.offer()).collect();
        settings.problems = timemory::translate(&mut given, &offers);
        let known = selection::declared(&offers);
        for (name, text) in given
            .into_iter()
            .filter(|entry| entry.0.starts_with("KROOF_"))
        {
            settings.take(name, &text, &known);
        }
        if settings.is_set(&ONLY_CALLS) && !settings.is_set(&ONLY) {
            settings.problems.push(Problem {
                code: "bad_setting",
                message: "KROOF_ONLY_CALLS needs KROOF_ONLY, which says whose calls are meant"
                    .into(),
                fatal: true,
            });
        }
        let (chosen, problems) = selection::choose(&offers, &settings.list(&COMPONENTS), |one| {
            settings.is_set(one)
        });
        settings.components = chosen;
        settings.problems.extend(problems);
        settings
    }

    /// The general settings and those of `registry`, each once.
    pub fn declared(registry: &[&impl Selectable]) -> Vec<&'static Setting> {
        let offers: Vec<_> = registry.iter().map(|entry| entry.offer()).collect();
        selection::declared(&offers)
    }

    fn take(&mut self, name: String, text: &str, known: &[&Setting]) {
        if let Some(setting) = known.iter().find(|setting| setting.name == name) {
            match setting.form.clean(text) {
                Ok(value) => drop(self.values.insert(name, value)),
                Err(why) => {
                    self.problems.push(Problem {
                        code: "bad_setting",
                        message: format!("{name}={}: {why}", value::excerpt(text)),
                        fatal: true,
                    });
                    // A mistyped "off" must not let the text out.
                    if name == SOURCE_TEXT.name {
                        self.values.insert(name, "off".into());
                    }
                }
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

    /// A range, if it was given.
    pub fn range(&self, setting: &Setting) -> Option<std::ops::RangeInclusive<u64>> {
        value::parse_range(self.values.get(setting.name)?)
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
        compile_pattern(self.values.get(setting.name)?).ok()
    }

    /// The chosen components, in the registry's order.
    pub fn components(&self) -> &[Choice] {
        &self.components
    }

    /// Whether the component called `name` is chosen.
    pub fn chooses(&self, name: &str) -> bool {
        self.components.iter().any(|choice| choice.name == name)
    }

    /// The folder for the tool library and the roofs; none if the user has no home folder.
    pub fn cache_dir(&self) -> Option<PathBuf> {
        let absolute = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let user_cache =
            || absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        self.path(&CACHE_DIR)
            .or_else(|| Some(user_cache()?.join("kroof")))
    }
}
