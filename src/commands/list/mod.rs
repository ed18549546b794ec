//! `kroof list`: the components, the settings, and what this machine can count.

mod listing;
mod reference;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use kroof_components::REGISTRY;
use kroof_core::component::{Descriptor, Unavailable};
use kroof_core::settings::{GENERAL, Setting, Settings, nearest};

pub use listing::Listing;

/// How many of a component's events the overview shows; a GPU has thousands.
const EVENTS_IN_OVERVIEW: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// `components`, `settings`, `events`, one component's name, or text to search for in all of them
    #[arg(value_name = "WHAT")]
    what: Option<String>,

    /// Text that the names must contain, as in `kroof list cupti_metrics dram`
    pattern: Option<String>,

    /// Print the settings reference as Markdown
    #[arg(long, conflicts_with = "what")]
    markdown: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = if args.markdown {
        reference::markdown()
    } else {
        listing(&args)?
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn listing(args: &Args) -> Result<String> {
    const TOPICS: [&str; 3] = ["components", "settings", "events"];
    let [what, pattern] = [&args.what, &args.pattern]
        .map(|word| word.as_deref().unwrap_or_default().trim().to_lowercase());
    let named: Vec<_> = REGISTRY
        .iter()
        .copied()
        .filter(|component| component.name == what || component.groups.contains(&what.as_str()))
        .collect();
    let topic = TOPICS
        .into_iter()
        .find(|topic| *topic == what || (what == "metrics" && *topic == "events"));
    let is_search = named.is_empty() && topic.is_none();
    if is_search && !pattern.is_empty() {
        bail!(
            "`{what}` is not one of {}, nor a component",
            TOPICS.join(", ")
        );
    }
    let pattern = if is_search { &what } else { &pattern };
    let matches = |name: &str| name.to_lowercase().contains(pattern);
    let wants = |wanted| topic.is_none_or(|topic| topic == wanted);
    let components = if named.is_empty() { REGISTRY } else { &named };

    let mut listing = Listing::default();
    if wants("components") {
        let rows = components
            .iter()
            .map(|component| (component.name, component.summary.to_owned()));
        listing.section(
            "Components, for -c or KROOF_COMPONENTS",
            rows.filter(|row| matches(row.0)),
        );
        if named.is_empty() {
            let rows = groups()
                .into_iter()
                .map(|(group, members)| (group, members.join(", ")));
            listing.section(
                "Names for several at once",
                rows.filter(|row| matches(row.0)),
            );
        }
    }
    if wants("settings") {
        let is_general =
            |setting: &Setting| GENERAL.iter().any(|general| general.name == setting.name);
        let settings = Settings::declared(components)
            .into_iter()
            .filter(|setting| named.is_empty() || !is_general(setting));
        listing.section(
            "Settings",
            settings
                .filter(|setting| matches(setting.name))
                .map(|setting| (setting.name, describe(setting))),
        );
    }
    if wants("events") {
        let limit = if what.is_empty() {
            EVENTS_IN_OVERVIEW
        } else {
            usize::MAX
        };
        let settings = Settings::from_environment(REGISTRY);
        let mut lacking = Vec::new();
        for component in components {
            if let Err(why) = events(&mut listing, component, &settings, pattern, limit) {
                lacking.push((events_heading(component), why));
            }
        }
        // What this machine lacks is beside the point of a search that has found something.
        if !is_search || pattern.is_empty() || listing.rows() == 0 {
            for (heading, why) in lacking {
                listing.heading(&heading);
                listing.paragraph("  ", &format!("Nothing: {why}"));
            }
        }
    }
    if listing.rows() == 0 && !pattern.is_empty() {
        let names = REGISTRY
            .iter()
            .map(|component| component.name)
            .chain(TOPICS);
        let guess = nearest(pattern, names)
            .first()
            .map(|name| format!("; did you mean {name}?"));
        bail!(
            "nothing here matches `{pattern}`{}\n{}",
            guess.unwrap_or_default(),
            listing.text().trim_end()
        );
    }
    Ok(listing.text())
}

fn events(
    listing: &mut Listing,
    component: &Descriptor,
    settings: &Settings,
    pattern: &str,
    limit: usize,
) -> Result<(), Unavailable> {
    let Some(catalogue) = component.catalogue else {
        return Ok(());
    };
    let entries = catalogue(settings, pattern)?;
    let rows = entries.iter().take(limit);
    listing.section(
        &events_heading(component),
        rows.map(|entry| (entry.name.as_str(), entry.summary.clone())),
    );
    if entries.len() > limit {
        let (more, name) = (entries.len() - limit, component.name);
        listing.paragraph(
            "  ",
            &format!("and {more} more: `kroof list {name} [PATTERN]`"),
        );
    }
    Ok(())
}

fn events_heading(component: &Descriptor) -> String {
    let setting = component
        .enabled_by
        .map(|setting| format!(", for {}", setting.name));
    format!(
        "What {} counts here{}",
        component.name,
        setting.unwrap_or_default()
    )
}

fn groups() -> BTreeMap<&'static str, Vec<&'static str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for component in REGISTRY {
        for &group in component.groups {
            groups.entry(group).or_default().push(component.name);
        }
    }
    groups
}

fn describe(setting: &Setting) -> String {
    let default = if setting.default.is_empty() {
        String::new()
    } else {
        format!("; default {}", setting.default)
    };
    format!("{} ({}{default})", setting.help, setting.form.describe())
}
