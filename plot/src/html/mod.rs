//! The report as one page that needs no other file.
//!
//! What stands still is written here as markup. The scripts in `assets/` draw the tree, the flame
//! graph and the roofline from one JSON document in the page.

mod markup;
mod memory;
mod nodes;
mod points;
mod ranks;
mod run;
mod summary;

use kroof_analysis::roofline::Roofline;
use kroof_analysis::times::Breakdown;
use kroof_core::profile::{GPU_TIME, Profile};
use kroof_core::text::markup;
use serde::Serialize;

use markup::{advice, note, substitute};

const STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/views.css")
);
const SCRIPT: &str = concat!(
    include_str!("assets/common.js"),
    include_str!("assets/details.js"),
    include_str!("assets/tree.js"),
    include_str!("assets/flame.js"),
    include_str!("assets/chart.js"),
    include_str!("assets/roofline.js"),
);

/// What the scripts draw.
#[derive(Serialize)]
struct Data<'a> {
    /// The seconds that shares are shares of: the run, or more where threads or streams overlap.
    whole: f64,
    nodes: Vec<nodes::Row<'a>>,
    labels: Vec<nodes::Row<'a>>,
    rooflines: Vec<points::DeviceRoofline>,
}

/// The page for one profile, or for the merged ranks of one run.
pub fn page(profile: &Profile) -> String {
    let (breakdown, roofline) = (Breakdown::of(&profile.tree), Roofline::of(profile));
    let ranking = kroof_analysis::times::ranking(&profile.tree);
    let data = Data {
        whole: breakdown
            .whole()
            .max(profile.tree.total(GPU_TIME).unwrap_or(0.0)),
        nodes: nodes::tree(&profile.tree),
        labels: nodes::labels(&ranking, profile.ranks.as_ref()),
        rooflines: points::by_device(&roofline),
    };
    let roofline = if data.rooflines.is_empty() {
        advice(
            "No FLOPs or bytes were counted. For a roofline:",
            "kroof roofline -- ./app",
        )
    } else {
        include_str!("assets/roofline.html").to_owned()
            + &roofline
                .notes
                .iter()
                .map(|text| note(text))
                .collect::<String>()
    };
    let sections = [
        ("findings", "Findings", summary::findings(profile)),
        ("roofline", "Roofline", roofline),
        (
            "tree",
            "Call tree",
            summary::how_to_read_times(profile, &breakdown) + include_str!("assets/tree.html"),
        ),
        (
            "flame",
            "Flame graph",
            include_str!("assets/flame.html").into(),
        ),
        ("gpu", "GPU", memory::device(profile)),
        ("memory", "Memory", memory::section(profile)),
        ("ranks", "Ranks", ranks::section(profile)),
        ("warnings", "Warnings", run::warnings(profile)),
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
            ("{header}", &summary::header(profile, &breakdown)),
            ("{sections}", &body),
            ("{data}", &data),
            ("{script}", SCRIPT),
        ],
    )
}
