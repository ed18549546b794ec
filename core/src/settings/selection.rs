//! Which components the settings choose.

use super::{COMPONENTS, Settings, nearest, value::excerpt};
use crate::component::{DEFAULT_GROUP, Descriptor};

/// The component that the recorder itself implements.
pub(crate) const ALWAYS_ON: &str = "wall_clock";

/// A component that the settings ask for.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    /// Which.
    pub descriptor: &'static Descriptor,
    /// Whether it was asked for itself, and not only as one of a group.
    pub named: bool,
}

impl Settings {
    /// The chosen components, in the registry's order.
    pub fn components(&self) -> &[Choice] {
        &self.components
    }

    /// Whether the component called `name` is chosen.
    pub fn chooses(&self, name: &str) -> bool {
        self.components
            .iter()
            .any(|choice| choice.descriptor.name == name)
    }

    pub(super) fn choose_components(&mut self, registry: &[&'static Descriptor]) {
        let mut valid: Vec<&str> = registry.iter().map(|component| component.name).collect();
        valid.extend(registry.iter().flat_map(|component| component.groups));
        let mut words: Vec<String> = Vec::new();
        let mut unknown = Vec::new();
        for typed in self.list(&COMPONENTS) {
            let word = typed.to_ascii_lowercase().replace('-', "_");
            if valid.contains(&word.as_str()) {
                words.push(word);
            } else if unknown.len() < 8 {
                let near = nearest(&word, valid.iter().copied());
                let advice = if near.is_empty() {
                    let names: Vec<_> = registry.iter().map(|component| component.name).collect();
                    format!("the components are {}", names.join(", "))
                } else {
                    format!("did you mean {}?", near.join(" or "))
                };
                unknown.push(format!(
                    "there is no component `{}`; {advice}",
                    excerpt(typed)
                ));
            }
        }
        unknown
            .into_iter()
            .for_each(|message| self.refuse("unknown_component", message));

        let listed = |name: &str| {
            words.iter().any(|word| word == name) || (words.is_empty() && name == DEFAULT_GROUP)
        };
        let choose = |&descriptor: &&'static Descriptor| {
            let named = descriptor.name == ALWAYS_ON
                || listed(descriptor.name)
                || descriptor
                    .enabled_by
                    .is_some_and(|setting| self.is_set(setting));
            (named || descriptor.groups.iter().any(|group| listed(group)))
                .then_some(Choice { descriptor, named })
        };
        self.components = registry.iter().filter_map(choose).collect();
    }
}
