//! The settings reference, generated from the descriptors.

use kroof_components::REGISTRY;
use kroof_core::settings::{GENERAL, Setting};

/// The whole of `docs/settings.md`.
pub fn markdown() -> String {
    let row = |cells: &[&str]| {
        let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let head = |cells: &[&str]| format!("{}|{}\n", row(cells), "---|".repeat(cells.len()));
    let code = |names: &[&str]| {
        names
            .iter()
            .filter(|name| !name.is_empty())
            .map(|name| format!("`{name}`"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let table = |settings: &[Setting]| {
        let rows = settings.iter().map(|setting| {
            row(&[
                &code(&[setting.name]),
                &setting.form.describe(),
                &code(&[setting.default]),
                setting.help,
            ])
        });
        head(&["Variable", "Takes", "Default", "Meaning"]) + &rows.collect::<String>()
    };

    let mut page = String::from(
        "# Settings\n\n\
         <!-- Generated from the components' descriptors: kroof list --markdown > docs/settings.md -->\n\n\
         kroof is set up through environment variables; `kroof list` prints the same in the terminal.\n\
         Words may be in any letter case, and the items of a list stand between commas, semicolons or\n\
         spaces. A mistake gets a message with the nearest valid choices: `kroof run` then refuses to\n\
         start the program, while inside a running program the setting keeps its default.\n\n\
         ## Components\n\n\
         Choose them with `KROOF_COMPONENTS` or `kroof run -c`. `kroof doctor` says which work here.\n\n",
    );
    page += &head(&["Component", "Measures", "Also chosen by"]);
    for component in REGISTRY {
        let choosers: Vec<_> = component
            .groups
            .iter()
            .copied()
            .chain(component.enabled_by.map(|setting| setting.name))
            .collect();
        page += &row(&[
            &code(&[component.name]),
            component.summary,
            &code(&choosers),
        ]);
    }
    page += &format!("\n## General settings\n\n{}", table(GENERAL));
    for component in REGISTRY
        .iter()
        .filter(|component| !component.settings.is_empty())
    {
        page += &format!(
            "\n## Settings of `{}`\n\n{}",
            component.name,
            table(component.settings)
        );
    }
    page
}
