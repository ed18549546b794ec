//! The top of the page: the run at a glance, and the findings.

use kroof_analysis::findings::Finding;
use kroof_analysis::times::{Breakdown, is_on_device};
use kroof_analysis::units::{bytes, count, counted, percent, seconds};
use kroof_core::profile::{Profile, Status};
use kroof_core::text::markup;

use super::markup::{note, pairs};

pub(super) fn header(profile: &Profile, parts: &Breakdown) -> String {
    format!(
        "<h1>{}</h1><p class=\"quiet\"><code>{}</code></p>\n{}<section aria-label=\"Summary\">{}{}</section>",
        markup(&profile.tree.name),
        markup(&kroof_analysis::terminal::shorten(
            &profile.metadata.command.join(" "),
            300
        )),
        notices(profile),
        tiles(profile, parts),
        breakdown(parts)
    )
}

/// What changes the meaning of everything below.
fn notices(profile: &Profile) -> String {
    let mut notices = Vec::new();
    if !profile.complete {
        let running: Vec<_> = profile
            .running
            .iter()
            .take(4)
            .map(|path| path.join(" > "))
            .collect();
        let running = if running.is_empty() {
            String::new()
        } else {
            format!(" It was in {}.", running.join("; "))
        };
        notices.push(markup(&format!(
            "This profile is incomplete: it ends with {}, before Kokkos was finalized.{running}",
            profile.ended_by
        )));
    }
    for component in profile
        .components
        .iter()
        .filter(|component| component.status != Status::Active)
    {
        let fate = if component.status == Status::Failed {
            "stopped during the run"
        } else {
            "measured nothing"
        };
        let why: Vec<_> = component
            .reason
            .iter()
            .chain(&component.remedy)
            .map(String::as_str)
            .collect();
        notices.push(markup(&format!(
            "{} {fate}: {}",
            component.name,
            why.join("; ")
        )));
    }
    if !profile.warnings.is_empty() {
        notices.push(format!(
            "This run has <a href=\"#warnings\">{}</a>.",
            counted(profile.warnings.len() as u64, "warning")
        ));
    }
    notices
        .iter()
        .map(|notice| format!("<p class=\"notice\">{notice}</p>\n"))
        .collect()
}

fn tiles(profile: &Profile, parts: &Breakdown) -> String {
    let kernels = profile.tree.walk().filter(|node| node.kind.is_kernel());
    let longest_rank = profile
        .ranks
        .iter()
        .flat_map(|ranks| &ranks.each)
        .map(|rank| rank.seconds)
        .reduce(f64::max);
    let tiles = [
        ("Run time", Some(seconds(longest_rank.unwrap_or(parts.run)))),
        (
            "Left out: kroof's own time",
            (parts.share(parts.tool) > 0.1).then(|| {
                seconds(
                    parts.tool
                        / profile
                            .ranks
                            .as_ref()
                            .map_or(1.0, |ranks| ranks.count.max(1).into()),
                )
            }),
        ),
        (
            "Ranks",
            profile.ranks.as_ref().map(|ranks| ranks.count.to_string()),
        ),
        (
            "Threads",
            profile.metadata.threads.map(|threads| threads.to_string()),
        ),
        (
            "Kernel launches",
            Some(count(
                kernels
                    .map(|node| node.calls as f64)
                    .fold(0.0, |sum, calls| sum + calls),
            )),
        ),
        (
            "GPU busy",
            profile
                .gpu
                .as_ref()
                .and_then(|gpu| Some(percent(1.0 - gpu.idle_share?))),
        ),
        (
            "Peak RSS",
            profile
                .memory
                .as_ref()
                .and_then(|memory| Some(bytes(memory.peak_rss? as f64))),
        ),
    ];
    pairs(
        "tiles",
        tiles.map(|(name, value)| (name, value.unwrap_or_default())),
    )
}

fn breakdown(parts: &Breakdown) -> String {
    let named = [
        ("kernel", "kernels", parts.kernels),
        ("device", "GPU launches", parts.launches),
        ("copy", "deep copies", parts.copies),
        ("fence", "fences", parts.fences),
        ("region", "outside kernels", parts.outside),
        ("unresolved", "folded", parts.unresolved),
    ];
    let (mut stack, mut legend) = (String::new(), String::new());
    for (class, name, time) in named.into_iter().filter(|part| part.2 > 0.0) {
        let share = parts.share(time);
        stack += &format!(
            "<span class=\"{class}\" style=\"flex:{:.3}\"></span>",
            100.0 * share
        );
        legend += &format!(
            "<span><span class=\"swatch {class}\"></span>{name} {}</span>",
            markup(&percent(share))
        );
    }
    format!(
        "<div class=\"stack\">{stack}</div><p class=\"legend\"><span class=\"quiet\">The host's time:</span>{legend}</p>"
    )
}

pub(super) fn findings(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return note("Nothing stands out in this run.");
    }
    let article = |finding: &Finding| {
        let link = finding.label.as_ref().map(|label| {
            format!(
                " <button class=\"link\" data-label=\"{}\">Show in the tree</button>",
                markup(label)
            )
        });
        let [share, time, title, evidence, advice] = [
            &*percent(finding.share),
            &seconds(finding.seconds),
            &finding.title,
            &finding.evidence,
            finding.advice,
        ]
        .map(markup);
        format!(
            "<article class=\"finding\"><div class=\"quiet\"><strong>{share}</strong>{time} at stake</div>\
             <div><h3>{title}</h3><p>{evidence}</p><p class=\"quiet\">{advice}{}</p></div></article>\n",
            link.unwrap_or_default()
        )
    };
    findings.iter().map(article).collect()
}

pub(super) fn how_to_read_times(profile: &Profile) -> String {
    let remarks = [
        (
            true,
            "Total includes what ran inside a row, and Self does not.",
        ),
        (
            profile.ranks.is_some(),
            "Times and calls are sums over the ranks; imbalance is the slowest rank over the mean.",
        ),
        (
            profile.tree.walk().any(is_on_device),
            "A GPU kernel's time is that on the device; on the host it is only launched.",
        ),
        (
            profile.tree.walk().any(|node| node.tool_seconds() > 0.0),
            "The time that kroof took is left out.",
        ),
    ];
    note(
        &remarks
            .iter()
            .filter(|remark| remark.0)
            .map(|remark| remark.1)
            .collect::<Vec<_>>()
            .join(" "),
    )
}
