//! `kroof doctor`: what works on this machine, why the rest does not, and the remedy.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::Result;
use kroof_components::REGISTRY;
use kroof_core::component::{Check, Unavailable};
use kroof_core::job::{DEFAULT_OUTPUT, Job};
use kroof_core::settings::{CACHE_DIR, OUTPUT, Settings};

use super::list::Listing;
use crate::launch::{self, OLD_TOOLS_VARIABLE, TOOLS_VARIABLE};
use crate::tool_library;

#[derive(Debug, clap::Args)]
pub struct Args {}

/// Exits with 1 if `kroof run` would be refused here. A component that cannot work does not count.
pub fn run(_: Args) -> Result<ExitCode> {
    let settings = Settings::from_environment(REGISTRY);
    let mut essentials = vec![
        Check::new("tool library", library(&settings)),
        Check::new("output", output(&settings)),
    ];
    essentials.extend(settings_checks(&settings, true));
    let mut page = Listing::default();
    page.heading(&format!(
        "kroof {} on {}",
        env!("CARGO_PKG_VERSION"),
        kroof_ceilings::cpu().model
    ));
    let advisory = settings_checks(&settings, false)
        .chain([Check::new("Kokkos variables", kokkos_variables())])
        .chain(place(&settings));
    for check in essentials.iter().cloned().chain(advisory) {
        print(&mut page, &check);
    }

    print(&mut page, &Check::new("roofs", Ok(roofs(&settings))));

    page.heading("Components");
    for component in REGISTRY {
        let mut checks = (component.check)(&settings);
        if checks.is_empty() {
            checks.push(Check::new("", Ok("needs nothing from this machine".into())));
        }
        for Check { subject, outcome } in checks {
            let subject = if subject.is_empty() || subject == component.name {
                component.name.into()
            } else {
                format!("{} ({subject})", component.name)
            };
            print(&mut page, &Check { subject, outcome });
        }
    }
    io::stdout().write_all(page.text().as_bytes())?;
    Ok(ExitCode::from(u8::from(
        essentials.iter().any(|check| check.outcome.is_err()),
    )))
}

fn print(page: &mut Listing, Check { subject, outcome }: &Check) {
    match outcome {
        Ok(found) => page.paragraph("  ok  ", &format!("{subject}: {found}")),
        Err(Unavailable { reason, remedy }) => {
            page.paragraph("  no  ", &format!("{subject}: {reason}"));
            page.paragraph("      ", &format!("Remedy: {remedy}"));
        }
    }
}

fn library(settings: &Settings) -> Result<String, Unavailable> {
    let remedy = format!(
        "set {} to a writable folder on a file system that allows execution",
        CACHE_DIR.name
    );
    let path = tool_library::install(settings, false)
        .map_err(|error| Unavailable::new(format!("{error:#}"), &remedy))?;
    // SAFETY: it is our own library, which does nothing until a hook is called.
    let loaded = unsafe { libloading::Library::new(&path) };
    loaded
        .map_err(|error| Unavailable::new(format!("{:#}", anyhow::Error::new(error)), &remedy))?;
    Ok(with_reach(&path, CACHE_DIR.name))
}

fn output(settings: &Settings) -> Result<String, Unavailable> {
    let folder = settings
        .path(&OUTPUT)
        .unwrap_or_else(|| DEFAULT_OUTPUT.into());
    let made = launch::make_writable(&folder).map_err(|error| {
        let reason = format!(
            "cannot write in {}: {}",
            folder.display(),
            error.root_cause()
        );
        Unavailable::new(
            reason,
            format!("name another folder with -o or {}", OUTPUT.name),
        )
    })?;
    let found = with_reach(&folder, OUTPUT.name);
    let _ = made.iter().try_for_each(fs::remove_dir);
    Ok(found)
}

fn with_reach(path: &Path, setting: &str) -> String {
    let reach = if tool_library::is_node_local(path) {
        format!(" (on this node only: for several nodes, set {setting})")
    } else {
        String::new()
    };
    format!("{}{reach}", path.display())
}

fn settings_checks(settings: &Settings, fatal: bool) -> impl Iterator<Item = Check> {
    let problems = settings
        .problems()
        .iter()
        .filter(move |problem| problem.fatal == fatal);
    problems.map(|problem| {
        let why = Unavailable::new(&problem.message, "correct or unset the variable");
        Check::new("settings", Err(why))
    })
}

fn kokkos_variables() -> Result<String, Unavailable> {
    let [current, old] = [TOOLS_VARIABLE, OLD_TOOLS_VARIABLE]
        .map(|name| env::var_os(name).map(|list| (name, list.to_string_lossy().into_owned())));
    if let (Some((_, current)), Some((_, old))) = (&current, &old)
        && current != old
    {
        let reason = format!(
            "{TOOLS_VARIABLE} and {OLD_TOOLS_VARIABLE} differ, which aborts Kokkos 4.6 and later"
        );
        return Err(Unavailable::new(
            reason,
            format!("unset {OLD_TOOLS_VARIABLE}, or use `kroof run`"),
        ));
    }
    let Some((name, list)) = current.or(old).filter(|(_, list)| !list.is_empty()) else {
        return Ok("not set, which suits `kroof run` and `kroof roofline`".into());
    };
    let is_missing = |tool: &&str| tool.contains('/') && !Path::new(tool).is_file();
    if let Some(tool) = list.split(';').find(is_missing) {
        return Err(Unavailable::new(
            format!("{name} lists {tool}, which does not exist"),
            format!("export {name}=$(kroof lib-path)"),
        ));
    }
    if !list.split(';').next().is_some_and(tool_library::is_ours) {
        return Err(Unavailable::new(
            format!("Kokkos loads only the first tool of {name}={list}, which is not kroof"),
            "put the path from `kroof lib-path` first, or use `kroof run`",
        ));
    }
    Ok(format!("{name}={list}"))
}

fn roofs(settings: &Settings) -> String {
    let (cpu, cpus) = (kroof_ceilings::cpu(), kroof_ceilings::allowed_cpus());
    let cache = settings
        .cache_dir()
        .map(|folder| kroof_ceilings::RoofCache::new(&folder));
    let is_cached = |&threads: &u32| {
        cache.as_ref().is_some_and(|cache| {
            cache
                .of_cpu(&cpu, &kroof_ceilings::placement(threads, &cpus))
                .is_some()
        })
    };
    let cached: Vec<_> = (1..=cpus.len() as u32)
        .filter(is_cached)
        .map(|threads| threads.to_string())
        .collect();
    if cached.is_empty() {
        "none cached yet; `kroof roofline` and `kroof ceilings` measure them".into()
    } else {
        format!("cached for these numbers of threads: {}", cached.join(", "))
    }
}

fn place(settings: &Settings) -> Option<Check> {
    let job = Job::detect(settings);
    let ranks = job
        .ranks
        .map_or("an unknown number".into(), |ranks| ranks.to_string());
    let place = format!("rank {} of {ranks}, in the run {}", job.rank?, job.run);
    Some(Check::new("MPI", Ok(place)))
}
