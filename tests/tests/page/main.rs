//! `kroof report --html` in headless Chromium and Firefox, used with the mouse and the keyboard.

mod browser;
mod caveats;
mod chromium;
mod consistency;
mod controls;
mod firefox;
mod plot;
mod sizes;
mod why;

use browser::Browser;
use chromium::Chromium;
use firefox::Firefox;
use kroof_tests::{Kokkos, Mpi, Program, Sandbox, assert_near, number, read_json, repository};
use serde_json::{Value, json};

/// The roofline's markers that are shown.
const MARKERS: &str = ".point [data-level]";
const NAMES: &str = "#body [role=row] > :first-child";
const SELECTED: &str = "#body [aria-selected=true] > :first-child";

/// What depends on the browser. Each is started once for all of these.
fn use_the_page(mut page: Browser) {
    for check in [
        the_tree_sorts_collapses_and_filters,
        the_roofline_and_the_flame_graph_are_to_scale_and_respond,
        sizes::nothing_is_cut_off,
        sizes::a_link_to_the_tree_lands_in_view,
        sizes::long_names_stay_apart,
        sizes::paper_has_every_row_and_column,
        controls::the_history_restores_views_with_their_controls,
        controls::the_colour_scheme_outlasts_a_reload,
        controls::the_keyboard_reaches_the_links_of_tables,
        plot::a_filter_rescales_the_axes,
        plot::markers_that_overlap_can_each_be_reached,
    ] {
        check(&mut page);
        page.assert_clean();
    }
}

#[test]
fn the_page_works_in_chromium() {
    use_the_page(Browser::new(Chromium::start()));
}

#[test]
fn the_page_works_in_firefox() {
    use_the_page(Browser::new(Firefox::start()));
}

/// The page of the profiles at `path`, in Chromium.
fn open(path: impl AsRef<std::path::Path>) -> Browser {
    let mut page = Browser::new(Chromium::start());
    page.show(path);
    page
}

/// The cells of the tree's `row`, counted from 1, beneath these headings.
fn cells<const N: usize>(page: &mut Browser, row: usize, headings: [&str; N]) -> [String; N] {
    let all = page.texts("#headings button");
    let cells = page.texts(&format!("#body [role=row]:nth-child({row}) > *"));
    headings.map(|heading| cells[all.iter().position(|it| it == heading).expect(heading)].clone())
}

fn node(kind: &str, label: &str, seconds: f64, children: Vec<Value>) -> Value {
    let time = json!({ "total": seconds, "mean": seconds / 10.0 });
    json!({ "name": label, "label": label, "kind": kind, "calls": 10, "metrics": { "wall_time": time }, "children": children })
}

fn kernel(label: &str, seconds: f64, flops: f64, bytes: Value) -> Value {
    let mut kernel = node("parallel_for", label, seconds, Vec::new());
    kernel["work"] = json!({ "device": "cpu", "source": "instructions", "counted_calls": 10, "seconds": seconds, "flops": flops, "bytes": bytes });
    kernel
}

/// A profile under roofs of 100 GFLOP/s, 100 GB/s (L1) and 10 GB/s (DRAM).
fn profile(tree: Value) -> Value {
    let roof = |name, kind, value| json!({ "name": name, "device": "cpu", "kind": kind, "value": value, "hardware": "a CPU" });
    let roofs = [
        roof("fp64", "compute", 1e11),
        roof("L1", "bandwidth", 1e11),
        roof("DRAM", "bandwidth", 1e10),
    ];
    json!({ "format": "kroof-profile", "version": 1, "complete": true, "ended_by": "finalize", "roofs": roofs, "tree": tree })
}

fn open_json(profile: &Value) -> Browser {
    let sandbox = Sandbox::new();
    open(sandbox.write("profile.json", profile.to_string()))
}

/// A run of 10 s. `stream` does 1 GFLOP/s at 0.1 FLOP/byte, which is on the DRAM roof.
fn small_run() -> Value {
    let stream = kernel("stream", 6.0, 6e9, json!({ "L1": 12e10, "DRAM": 6e10 }));
    let dense = kernel("dense", 2.0, 1e11, json!({ "L1": 1e11, "DRAM": 1e10 }));
    let setup = node(
        "region",
        "begin",
        2.0,
        vec![kernel(
            "fill",
            2.0,
            0.0,
            json!({ "L1": 2e10, "DRAM": 2e10 }),
        )],
    );
    profile(node(
        "root",
        "app",
        10.0,
        vec![setup, node("region", "solve", 8.0, vec![dense, stream])],
    ))
}

fn the_tree_sorts_collapses_and_filters(page: &mut Browser) {
    page.show_json(&small_run());
    assert_eq!(
        page.texts(NAMES),
        ["app", "solve", "stream", "dense", "begin", "fill"]
    );
    assert_eq!(
        cells(page, 2, ["Share", "Total", "Self", "Calls", "Mean"]),
        ["80.0%", "8.00 s", "0 s", "10", "800 ms"]
    );
    page.click("#headings button");
    assert_eq!(
        page.texts(NAMES),
        ["app", "begin", "fill", "solve", "dense", "stream"]
    );
    page.click("#body [role=row]:nth-child(2) .twisty");
    assert_eq!(
        page.texts(NAMES),
        ["app", "begin", "solve", "dense", "stream"]
    );

    page.press("ArrowDown ArrowDown");
    assert_eq!(
        [page.text(SELECTED), page.text("#details h3")],
        ["dense", "dense"]
    );
    page.press("ArrowLeft ArrowLeft Home ArrowDown ArrowRight");
    assert_eq!(page.texts(NAMES), ["app", "begin", "fill", "solve"]);
    page.press("Tab Tab Tab Tab Enter");
    assert_eq!(
        [
            page.text("[aria-sort=descending]"),
            page.texts(NAMES).remove(1)
        ],
        ["Total", "solve"]
    );

    page.type_into("#tree-filter", " STRE");
    assert_eq!(page.texts(NAMES), ["app", "solve", "stream"]);
    page.press("Tab ArrowDown");
    assert_eq!(page.texts(NAMES), ["stream"]);
}

fn the_roofline_and_the_flame_graph_are_to_scale_and_respond(page: &mut Browser) {
    page.show_json(&small_run());
    let stream_at_dram = ".point[aria-label=stream] [data-level=DRAM] > :last-child";
    let ticks = "[['0.1', 'middle'], ['1', 'end']].map(([text, anchor]) => [...document.querySelectorAll(`#chart [text-anchor=${anchor}]`)].find(t => t.textContent == text))";
    let expected = page.eval(&format!(
        "(([x, y]) => [+x.getAttribute('x'), +y.getAttribute('y')])({ticks})"
    ));
    let centre = page.on(
        stream_at_dram,
        "['x', 'y'].map(axis => [...e.points].reduce((sum, p) => sum + p[axis] / 3, 0))",
    );
    // A label's baseline lies a little below its tick.
    for (axis, slack) in [(0, 0.5), (1, 6.0)] {
        assert!(
            (number(&centre[axis]) - number(&expected[axis])).abs() < slack,
            "{centre} {expected}"
        );
    }
    page.hover(stream_at_dram);
    let tip = page.text("#tip");
    assert!(
        [
            "stream",
            "GFLOP/s1.00",
            "limited byDRAM",
            "100.0%",
            "DRAM traffic10.0 GB/s"
        ]
        .iter()
        .all(|part| tip.contains(part)),
        "{tip}"
    );
    assert!(page.text("#chart").contains("1 with no FLOPs"));
    assert_eq!(page.texts(MARKERS).len(), 4);
    page.click("#levels [value=L1]");
    assert_eq!(page.texts(MARKERS).len(), 2);
    page.press("Tab Tab ArrowRight");
    assert_eq!(page.text("#tip strong"), "dense");
    page.press("Enter");
    assert_eq!(page.text(SELECTED), "dense");
    page.type_into("#roofline-filter", "den");
    assert_eq!(page.texts(MARKERS).len(), 1);

    let percent_wide = |page: &mut Browser, name: &str| {
        page.on(
            &format!(".frame[aria-label^={name}]"),
            "Math.round(100 * e.offsetWidth / e.parentElement.offsetWidth)",
        )
    };
    assert_eq!(percent_wide(page, "stream"), 60);
    page.click(".frame[aria-label^=solve]");
    assert_eq!(percent_wide(page, "stream"), 75);
    page.press("ArrowDown ArrowRight Enter");
    assert_eq!(percent_wide(page, "dense"), 100);
    page.press("Escape");
    assert_eq!(percent_wide(page, "dense"), 20);
}

#[test]
fn hostile_labels_stay_text() {
    let text = "\"'></script></title><!--<script>window.hit=1</script><img src=x onerror=window.hit=1>{data}&amp;";
    let mut hostile = kernel(text, 8.0, 8e6, json!({ "core": 8e6, "DRAM": 8e6 }));
    hostile["metrics"][text] = json!({ "total": 1.0, "unit": text, "reason": text });
    let others = [
        "__proto__",
        "",
        "\u{1b}[31m\u{202e}\u{2028}",
        &"wide".repeat(5000),
    ]
    .map(|label| kernel(label, 0.1, 1e8, json!({ "core": 1e8 })));
    let mut profile = profile(node("root", text, 10.0, [&[hostile], &others[..]].concat()));
    let views = json!([{ "label": text, "path": [text], "count": 1, "bytes": 8 }]);
    profile["memory"] = json!({ "spaces": [{ "name": text, "live": views, "peak": { "views": views } }], "copies": [{ "from": text, "to": text }] });
    profile["metadata"] =
        json!({ "command": [text], "host": text, "run": text, "declared": { text: text } });
    profile["components"] = json!([{ "name": text, "status": "failed", "reason": text }]);
    profile["warnings"] = json!([{ "code": text, "count": 1, "message": text }]);
    profile["roofs"][0]["hardware"] = json!(text);

    let mut page = open_json(&profile);
    page.hover(".point[data-point='0'] [data-level] > :last-child");
    for place in [
        "h1",
        ".notice",
        "#findings",
        "#tip",
        "#verdicts",
        "#body",
        "#frames",
        "#memory",
        "#warnings",
        "#run",
    ] {
        assert!(
            page.text(place).contains(text),
            "{place}: {}",
            page.text(place)
        );
    }
    page.click("#findings [data-label]");
    assert_eq!(
        (
            page.text(SELECTED).as_str(),
            page.on(SELECTED, "e.parentElement.ariaLevel")
        ),
        (text, json!("2"))
    );
    assert_eq!(page.texts(NAMES).len(), 6);
    assert_eq!(
        page.eval("[window.hit, document.images.length, document.scripts.length]"),
        json!([null, 0, 2])
    );
    assert!(!page.text("main").contains(['\u{1b}', '\u{202e}']));
    page.resize(400, 900);
    assert_eq!(
        page.eval("document.documentElement.scrollWidth <= innerWidth"),
        true
    );
    page.assert_clean();
}

#[test]
fn ten_thousand_nodes_make_few_elements_and_all_can_be_reached() {
    let kernels = |region| {
        (0..99)
            .map(|index| {
                kernel(
                    &format!("kernel {region}.{index}"),
                    0.01,
                    1e7,
                    json!({ "core": 1e7 }),
                )
            })
            .collect()
    };
    let regions = (0..100)
        .map(|region| node("region", &format!("region {region}"), 1.0, kernels(region)))
        .collect();
    let mut page = open_json(&profile(node("root", "app", 100.0, regions)));
    page.click("#expand");
    assert_eq!(page.text("#row-count"), "10001 of 10001 rows");
    assert!(number(&page.eval("document.querySelectorAll(':not(#chart *)').length")) < 6000.0);
    assert_eq!(page.text("#point-count"), "2000 of 9900 drawn");
    page.press("Tab Tab End");
    assert_eq!(page.text(SELECTED), "kernel 99.98");
    page.type_into("#tree-filter", "kernel 57.42");
    assert_eq!(page.texts(NAMES), ["app", "region 57", "kernel 57.42"]);
    page.assert_clean();
}

#[test]
fn a_profile_from_a_real_gpu_shows_the_device() {
    let path = repository("tests/fixtures/h100/profile.json");
    let profile = read_json(&path);
    let mut children = profile["tree"]["children"].as_array().unwrap().iter();
    let triad = &children.find(|node| node["label"] == "triad").unwrap()["metrics"];
    let mut page = open(path);

    page.type_into("#tree-filter", "triad");
    let [total] = cells(&mut page, 2, ["Total"]);
    let milliseconds: f64 = total.trim_end_matches(" ms").parse().unwrap();
    assert_near(
        milliseconds / 1e3,
        number(&triad["gpu_time"]["total"]),
        0.01,
    );
    assert!(page.texts(".frame").contains(&format!("triad ({total})")));

    // Two FLOPs for three doubles.
    assert_eq!(page.text("#verdicts h3"), "On the GPU");
    page.type_into("#roofline-filter", "triad");
    assert_eq!(page.texts(MARKERS).len(), 3);
    let (headings, verdict) = (page.texts("#verdicts th"), page.texts("#verdicts td"));
    let cell = |heading| &verdict[headings.iter().position(|it| it == heading).unwrap()];
    assert_near(cell("FLOP/B").parse().unwrap(), 2.0 / 24.0, 0.05);
    assert_eq!(cell("limited by"), "DRAM");

    assert!(page.text("#tree").contains("Times leave out the ~2.18 s"));
    assert!(page.text("#gpu").contains("device to host"));
    let listed = |row: &String| row.starts_with(&format!("triad{total}"));
    assert!(page.texts("#gpu tr").iter().any(listed));
    let caption = "17 of 20 calls by their time, on a logarithmic scale. Not drawn: 3 that counting disturbed.";
    page.click("#body [role=row]:nth-child(2)");
    assert!(page.text("#details").contains(caption));
    assert!(page.text("#run").contains("NVIDIA H"));
    page.assert_clean();
}

#[test]
fn a_real_mpi_run_shows_its_ranks_and_memory() {
    let sandbox = Sandbox::new();
    let app = Program::kokkos(Kokkos::V3, "tests/programs/memory/views.cpp").build();
    sandbox
        .kroof(["run", "-c", "memory", "-o", "out", "--"])
        .args(Mpi::OpenMpi.launcher(3))
        .arg(app)
        .succeeds();
    let mut page = open(sandbox.path("out"));
    assert_eq!(page.texts("#ranks .bars i").len(), 3);
    assert!(
        page.text("#memory")
            .contains("workspace24.0 MB1solve > factor")
    );
    assert!(page.texts("#headings button").contains(&"Imbalance".into()));
    assert!(page.text("#tree").contains("sums over the 3 ranks"));
    assert!(page.text("#roofline").contains("kroof roofline"));
    page.assert_clean();
}
