//! The top of the page: the run at a glance, and the findings.

use kroof_analysis::findings::{self, Finding};
use kroof_analysis::report::{gpu, overview};
use kroof_analysis::section::Detail;
use kroof_analysis::terminal::shorten;
use kroof_analysis::units::{about, bytes, count, counted, percent, seconds};
use kroof_analysis::view::View;
use kroof_core::profile::{Kind, Lack, Node, Status};
use kroof_core::text::markup;

use super::markup::{blocks, note, pairs};

pub(super) fn header(view: &View) -> String {
    let name = markup(&view.profile.tree.name);
    let command = markup(&shorten(&view.profile.metadata.command.join(" "), 300));
    let (notices, tiles, breakdown) = (notices(view), tiles(view), breakdown(view));
    format!(
        "<h1>{name}</h1><p class=\"quiet\"><code>{command}</code></p>\n{notices}\
         <section aria-label=\"Summary\">{tiles}{breakdown}</section>"
    )
}

/// What changes the meaning of everything below.
fn notices(view: &View) -> String {
    let components = view.profile.components.iter();
    let inactive = overview::components(components.filter(|it| it.status != Status::Active));
    let warnings = match view.profile.warnings.len() as u64 {
        0 => String::new(),
        many => format!(
            "<p>This run has <a href=\"#warnings\">{}</a>.</p>",
            counted(many, "warning")
        ),
    };
    let ending = overview::ending(view, Detail::Largest);
    let origin = view.origin().map(|it| format!("<p>{}</p>", markup(&it)));
    [
        origin.unwrap_or_default(),
        blocks(&ending.0),
        blocks(&inactive.0),
        warnings,
    ]
    .iter()
    .filter(|notice| !notice.is_empty())
    .map(|notice| format!("<div class=\"notice\">{notice}</div>\n"))
    .collect()
}

fn tiles(view: &View) -> String {
    let profile = view.profile;
    let is_launch = |node: &&Node| {
        node.kind.is_kernel() || node.kind == Kind::GpuKernel && view.lacks(Lack::Host)
    };
    let kernels = profile.tree.walk().filter(is_launch);
    let launches = kernels.fold(0.0, |sum, node| sum + node.calls as f64);
    let tool = (view.parts.share(view.parts.tool) > 0.1).then(|| view.tool_time());
    let ranks = profile.ranks.as_ref().map(|ranks| ranks.count.to_string());
    let threads = profile.metadata.threads.map(|threads| threads.to_string());
    let idle = profile
        .gpu
        .as_ref()
        .and_then(|gpu| Some(about(gpu.is_estimate(), percent(gpu.idle_share?))));
    let rss = profile.memory.as_ref().and_then(|memory| memory.peak_rss);
    let tiles = [
        ("Run time", Some(seconds(view.run_seconds()))),
        ("Left out: kroof's own time", tool),
        ("Ranks", ranks),
        ("Threads", threads),
        ("Kernel launches", Some(count(launches))),
        ("GPU idle", idle),
        ("Peak RSS", rss.map(|rss| bytes(rss as f64))),
    ];
    pairs(
        "tiles",
        tiles.map(|(name, it)| (name, it.unwrap_or_default())),
    )
}

fn breakdown(view: &View) -> String {
    if view.lacks(Lack::Host) {
        return String::new();
    }
    let classes = ["kernel", "device", "copy", "fence", "unresolved", "region"];
    let (mut stack, mut legend) = (String::new(), String::new());
    for ((name, time), class) in view.parts.named().into_iter().zip(classes) {
        if time > 0.0 {
            let (width, share) = (100.0 * view.parts.share(time), markup(&view.share(time)));
            stack += &format!("<span class=\"{class}\" style=\"flex:{width:.3}\"></span>");
            legend += &format!("<span><span class=\"swatch {class}\"></span>{name} {share}</span>");
        }
    }
    format!(
        "<div class=\"stack\">{stack}</div><p class=\"legend\"><span class=\"quiet\">The host's time:</span>{legend}</p>"
    )
}

pub(super) fn findings(view: &View) -> String {
    let findings = findings::find(view);
    if findings.is_empty() {
        return note("Nothing stands out in this run.");
    }
    let article = |finding: &Finding| {
        let link = finding.label.as_deref().map_or(String::new(), |label| {
            let label = markup(label);
            format!(" <button class=\"link\" data-label=\"{label}\">Show in the tree</button>")
        });
        let [share, gain] = [percent(finding.share), finding.gain(view)].map(|it| markup(&it));
        let [title, evidence, advice] =
            [&finding.title, &finding.evidence, &finding.advice].map(|it| markup(it));
        format!(
            "<article class=\"finding\"><div class=\"gain\"><strong>{share}</strong>{gain}</div>\
             <div><h3>{title}</h3><p>{evidence}</p><p class=\"quiet\">{advice}{link}</p></div></article>\n"
        )
    };
    findings.iter().map(article).collect()
}

pub(super) fn how_to_read_times(view: &View) -> String {
    let mut remarks = vec!["Total includes what ran inside a row, and Self does not.".into()];
    remarks.extend(view.parts.has_gpu.then(|| gpu::KERNEL_TIMES.into()));
    remarks.extend(view.caveats());
    if view.profile.ranks.is_some() {
        remarks.push("Imbalance is the most that any rank spends in a row, over the mean.".into());
    }
    note(&remarks.join(" "))
}
