//! The top of the page: the run at a glance, and the findings.

use kroof_analysis::findings::{self, Finding};
use kroof_analysis::run_text::{self, Names};
use kroof_analysis::times::{Breakdown, is_on_device};
use kroof_analysis::units::{bytes, count, counted, percent, seconds};
use kroof_core::profile::{Profile, Status, TOOL_TIME};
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
    if let Some(how) = run_text::incomplete(profile) {
        let names = Names::of(&profile.tree);
        let running = profile.running.iter().take(4);
        let running: String = running
            .map(|path| format!(" Running: {}.", names.place(path)))
            .collect();
        notices.push(markup(&format!("Incomplete: {how}.{running}")));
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
    let tiles = [
        (
            "Run time",
            Some(seconds(run_text::run_seconds(profile, parts))),
        ),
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

pub(super) fn findings(profile: &Profile) -> String {
    let findings = findings::find(profile);
    let each_rank = if profile.ranks.is_some() {
        " a rank"
    } else {
        ""
    };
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
            "<article class=\"finding\"><div class=\"quiet\"><strong>{share}</strong>{time}{each_rank} at stake</div>\
             <div><h3>{title}</h3><p>{evidence}</p><p class=\"quiet\">{advice}{}</p></div></article>\n",
            link.unwrap_or_default()
        )
    };
    findings.iter().map(article).collect()
}

pub(super) fn how_to_read_times(profile: &Profile, parts: &Breakdown) -> String {
    let mut remarks = vec!["Total includes what ran inside a row, and Self does not.".into()];
    if profile.tree.walk().any(is_on_device) {
        remarks.push(
            "A GPU kernel's time is that on the device; on the host it is only launched.".into(),
        );
    }
    remarks.extend(run_text::caveats(profile, parts));
    if (profile.tree.metrics.get(TOOL_TIME)).is_some_and(|time| time.estimate) {
        remarks.push("A time from which an estimate of kroof's own was taken has a ~ too.".into());
    }
    if profile.ranks.is_some() {
        remarks.push("Imbalance is the slowest rank over the mean.".into());
    }
    note(&remarks.join(" "))
}
