//! What `kroof doctor` and `kroof list` say of the counters. They try the same plans as a run does.

use super::settings::Choices;
use kroof_core::component::{CatalogueEntry, Check, Unavailable};
use kroof_counters::{Group, Interface, cpu_id, hardware_counters};

pub(super) fn checks(choices: &Choices) -> Vec<Check> {
    let (groups, bad_file) = choices.groups();
    let through = if choices.interface == Interface::Perf {
        "perf_event"
    } else {
        "PAPI"
    };
    let plan = match choices.checked_plan(&choices.named_events(), &groups) {
        Ok(plan) => plan,
        Err(problem) => return vec![Check::new(through, Err(problem))],
    };
    let findings = [vec!["works".to_owned()], plan.notes()].concat();
    let mut checks = vec![Check::new(through, Ok(findings.join("; ")))];
    if choices.interface == Interface::Perf {
        checks.push(Check::new(
            "hardware counters",
            hardware_counters().map(|()| format!("work on {}", cpu_id())),
        ));
    }
    checks.extend(bad_file.map(|problem| Check::new("event groups", Err(problem))));
    for metric in plan.metrics() {
        let remarks = (metric.failure.iter().chain(&metric.doubts)).map(|it| format!("; {it}"));
        let counts = format!("counts{}", String::from_iter(remarks));
        checks.push(Check::new(
            &metric.name,
            metric.problem().cloned().map_or(Ok(counts), Err),
        ));
    }
    checks
}

pub(super) fn catalogue(
    choices: &Choices,
    pattern: &str,
) -> Result<Vec<CatalogueEntry>, Unavailable> {
    let (groups, bad_file) = choices.groups();
    bad_file.map_or(Ok(()), Err)?;
    let matches = |name: &str| name.to_lowercase().contains(&pattern.to_lowercase());
    let mut entries = Vec::new();
    for group in groups
        .available(choices.interface.name())
        .into_iter()
        .filter(|group| matches(&group.name))
    {
        let problem = choices
            .plan(&[&group.name], &groups)?
            .problems()
            .into_iter()
            .next();
        let doubt = problem.map(|problem| format!(". Not counted here: {}", problem.reason));
        entries.push(CatalogueEntry {
            name: group.name.clone(),
            summary: describe(group) + &doubt.unwrap_or_default(),
        });
    }
    let events = choices
        .interface
        .countable_events(&groups)?
        .into_iter()
        .filter(|(name, _)| matches(name));
    entries.extend(events.map(|(name, summary)| CatalogueEntry { name, summary }));
    Ok(entries)
}

fn describe(group: &Group) -> String {
    let equations = |pairs: &std::collections::BTreeMap<String, String>, between: &str| {
        let telling = pairs.iter().filter(|(name, value)| name != value);
        telling
            .map(|(name, value)| format!("{name} = {value}"))
            .collect::<Vec<_>>()
            .join(between)
    };
    let (metrics, events) = (
        equations(&group.metrics, "; "),
        equations(&group.events, ", "),
    );
    let summary = if group.summary.is_empty() {
        "Group"
    } else {
        &group.summary
    };
    format!(
        "{summary}: {metrics}{}{events}",
        if events.is_empty() { "" } else { "; where " }
    )
}
