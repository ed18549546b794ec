//! The report as one page that needs no other file.
//!
//! What stands still is written here as markup. The scripts in `assets/` arrange the tree, the flame
//! graph and the roofline from one JSON document in the page, whose figures are already text.

mod charts;
mod details;
mod histogram;
mod markup;
mod nodes;
mod points;
mod run;
mod summary;
mod why;

use kroof_analysis::report::{gpu, overview, own_code};
use kroof_analysis::section::{Detail, Section};
use kroof_analysis::view::View;
use kroof_core::profile::Profile;
use kroof_core::text::markup;
use serde::Serialize;

use crate::roofline::Figure;
use markup::{blocks, substitute};

const STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/views.css")
);
const SCRIPT: &str = concat!(
    include_str!("assets/common.js"),
    include_str!("assets/window.js"),
    include_str!("assets/history.js"),
    include_str!("assets/names.js"),
    include_str!("assets/why.js"),
    include_str!("assets/details.js"),
    include_str!("assets/tree.js"),
    include_str!("assets/flame.js"),
    include_str!("assets/plot.js"),
    include_str!("assets/roofline.js"),
);

/// What the scripts draw.
#[derive(Serialize)]
struct Data<'a> {
    tree: nodes::Grid<'a>,
    labels: nodes::Grid<'a>,
    verdicts: Vec<points::Verdicts>,
    figure: Option<Figure>,
}

/// The page for one profile, or for the merged ranks of one run.
pub fn page(profile: &Profile) -> String {
    let view = &View::of(profile);
    let data = Data {
        tree: nodes::tree(view),
        labels: nodes::labels(view),
        verdicts: view.roofline.iter().flat_map(points::by_device).collect(),
        figure: view
            .roofline
            .as_ref()
            .filter(|it| it.has_counts())
            .map(Figure::of),
    };
    let untitled = |section: Section| blocks(section.0.iter().skip(1));
    let tree = summary::how_to_read_times(view) + include_str!("assets/tree.html");
    let flame = include_str!("assets/flame.html").into();
    let roofline = points::section(view.roofline.as_ref());
    let sections = [
        ("findings", "Findings", summary::findings(view)),
        ("why", "Why and where", why::section(view)),
        ("roofline", "Roofline", roofline),
        ("tree", "Call tree", tree),
        ("flame", "Flame graph", flame),
        (
            "functions",
            "Outside kernels",
            untitled(own_code::functions(view, Detail::Page)),
        ),
        (
            "course",
            "Over the run",
            untitled(own_code::courses(view, Detail::Page)),
        ),
        ("gpu", "GPU", untitled(gpu::section(view, Detail::Page))),
        ("memory", "Memory", charts::memory(view)),
        ("ranks", "Ranks", charts::ranks(view)),
        ("warnings", "Warnings", untitled(overview::warnings(view))),
        ("run", "Run", run::section(profile)),
    ];
    let (mut links, mut body) = (String::new(), String::new());
    for (id, title, content) in sections.into_iter().filter(|section| !section.2.is_empty()) {
        links += &format!("<a href=\"#{id}\">{title}</a>");
        body += &format!(
            "<section id=\"{id}\" aria-label=\"{title}\"><h2>{title}</h2>\n{content}</section>\n"
        );
    }
    // JSON has `<` only inside strings, where the escape keeps a label from ending the element.
    let data = serde_json::to_string(&data)
        .unwrap_or_default()
        .replace('<', "\\u003c");
    substitute(
        include_str!("assets/page.html"),
        &[
            ("{title}", &markup(&profile.tree.name)),
            ("{style}", STYLE),
            ("{links}", &links),
            ("{header}", &summary::header(view)),
            ("{sections}", &body),
            ("{data}", &data),
            ("{script}", SCRIPT),
        ],
    )
}
