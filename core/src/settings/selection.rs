//! Which components the settings choose.

use super::general::GENERAL;
use super::value::{Problem, Setting, excerpt, nearest};

/// The component that the recorder itself implements.
pub(crate) const ALWAYS_ON: &str = "wall_clock";
/// The group of the components that run when `KROOF_COMPONENTS` is not set.
pub const DEFAULT_GROUP: &str = "default";

/// What the settings know of a component.
#[allow(missing_docs, reason = "the fields are those of its descriptor")]
pub struct Offer {
    pub name: &'static str,
    pub groups: &'static [&'static str],
    pub settings: &'static [Setting],
    pub enabled_by: Option<&'static Setting>,
}

/// An entry of a registry.
pub trait Selectable {
    /// How the user chooses and configures it.
    fn offer(&self) -> Offer;
}

/// A component that the settings ask for.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    /// Its place in the registry.
    pub index: usize,
    /// Its name.
    pub name: &'static str,
    /// Whether it was asked for itself, and not only as one of a group.
    pub named: bool,
}

pub(super) fn declared(offers: &[Offer]) -> Vec<&'static Setting> {
    let mut all: Vec<&Setting> = Vec::new();
    let of_components = offers.iter().flat_map(|offer| offer.settings);
    for setting in GENERAL.iter().chain(of_components) {
        if all.iter().all(|known| known.name != setting.name) {
            all.push(setting);
        }
    }
    all
}

/// A component's name as it is declared.
pub(super) fn normal(typed: &str) -> String {
    typed.to_ascii_lowercase().replace('-', "_")
}

/// The components that `list` names or a given setting enables, and the names that mean none.
pub(super) fn choose(
    offers: &[Offer],
    list: &[&str],
    is_set: impl Fn(&Setting) -> bool,
) -> (Vec<Choice>, Vec<Problem>) {
    let names: Vec<_> = offers.iter().map(|offer| offer.name).collect();
    let groups = offers.iter().flat_map(|offer| offer.groups);
    let valid: Vec<_> = names.iter().chain(groups).copied().collect();
    let (known, unknown): (Vec<&str>, Vec<_>) =
        (list.iter()).partition(|typed| valid.contains(&normal(typed).as_str()));
    let refuse = |typed: &str| {
        let advice = match &nearest(&normal(typed), valid.iter().copied())[..] {
            [] => format!("the components are {}", names.join(", ")),
            near => format!("did you mean {}?", near.join(" or ")),
        };
        Problem {
            code: "unknown_component",
            message: format!("there is no component `{}`; {advice}", excerpt(typed)),
            fatal: true,
        }
    };
    let listed = |name: &str| {
        known.iter().any(|typed| normal(typed) == name) || known.is_empty() && name == DEFAULT_GROUP
    };
    let choose = |(index, offer): (usize, &Offer)| {
        let name = offer.name;
        let named = name == ALWAYS_ON || listed(name) || offer.enabled_by.is_some_and(&is_set);
        let chosen = named || offer.groups.iter().any(|group| listed(group));
        chosen.then_some(Choice { index, name, named })
    };
    let choices = offers.iter().enumerate().filter_map(choose).collect();
    (choices, unknown.into_iter().take(8).map(refuse).collect())
}
