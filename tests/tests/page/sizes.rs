//! The page in windows of many sizes, and on paper.

use kroof_tests::{read_json, repository};
use serde_json::{Value, json};

use super::{Browser, NAMES, SELECTED, kernel, node, profile};

const SIZES: [(u32, u32); 5] = [(320, 568), (390, 844), (844, 390), (1024, 768), (1366, 650)];

/// What reaches beyond the window, or has more to its side than it shows. A frame of the flame graph is as wide as its time.
const CUT_OFF: &str = "[...document.querySelectorAll('nav *, main *:not(svg *, option, optgroup, .frame, .frame *)')]
    .filter(e => e.checkVisibility() && (e.getBoundingClientRect().right > document.documentElement.clientWidth + 1
        || getComputedStyle(e).overflowX != 'visible' && !e.matches('input, select') && e.scrollWidth > e.clientWidth + 1))
    .map(e => e.outerHTML.slice(0, 200)).slice(0, 5)";

/// For each element that `selector` matches, the text that is not cut from it.
fn seen(page: &mut Browser, selector: &str) -> Vec<String> {
    let texts = format!(
        "[...document.querySelectorAll('{selector}')].map(e => [...e.childNodes].map(it => it.className == 'cut' ? '…' : it.textContent).join(''))"
    );
    serde_json::from_value(page.eval(&texts)).unwrap()
}

/// Kernels of the examples with their diagnoses, one of them with a name that has no place to break.
fn diagnosed() -> Value {
    let mangled = format!("_ZN6Kokkos4Impl{}E", "11ParallelForI".repeat(20));
    let mut run = read_json(repository("tests/fixtures/causes/profile.json"));
    let kernels = run["tree"]["children"].as_array_mut().unwrap();
    kernels.retain(|it| it["label"] == "heat_flux" || it["label"] == "cell_mass");
    let text = run.to_string();
    serde_json::from_str(&text.replace("\"heat_flux\"", &format!("\"{mangled}\""))).unwrap()
}

pub fn nothing_is_cut_off(page: &mut Browser) {
    let lines = |selector| {
        format!(
            "[...document.querySelectorAll('{selector}')].filter(e => e.offsetHeight > 28).map(e => e.textContent)"
        )
    };
    let gains = "[...document.querySelectorAll('.finding > :first-child')].filter(e => {
        const words = new Range(); words.selectNode(e.lastChild); return words.getClientRects().length > 1 || e.scrollWidth > e.clientWidth }).length";
    let fixture = |name| read_json(repository(format!("tests/fixtures/{name}.json")));
    let slow = kernel("slow", 0.246, 8e3, json!({ "core": 8e3, "DRAM": 8e3 }));
    let mut with_gain = profile(node("root", "app", 0.25, vec![slow]));
    with_gain["ranks"] = json!({ "count": 2 });
    for (run, part) in [
        (fixture("h100/profile"), "#gpu"),
        (fixture("version-1/merged"), "#ranks"),
        (diagnosed(), ".why:not([open]) .cut"),
        (with_gain, ".finding"),
    ] {
        page.show_json(&run);
        page.text(part);
        page.eval("document.querySelectorAll('details:not(.why)').forEach(it => it.open = true)");
        for (width, height) in SIZES {
            page.resize(width, height);
            assert_eq!(page.eval(CUT_OFF), json!([]), "at {width}");
            assert_eq!(
                page.eval(&lines(".why:not([open]) > summary > :is(strong, code)")),
                json!([]),
                "at {width}"
            );
            assert_eq!(page.eval(gains), 0, "at {width}");
        }
    }
}

/// Sixty kernels, of which `k59` is the shortest.
fn many_kernels() -> Value {
    let one = |nth| {
        kernel(
            &format!("k{nth}"),
            1.0 - 0.01 * f64::from(nth),
            1e9,
            json!({ "DRAM": 1e9 }),
        )
    };
    profile(node("root", "app", 50.0, (0..60).map(one).collect()))
}

pub fn a_link_to_the_tree_lands_in_view(page: &mut Browser) {
    let is_seen = "[1, e.offsetHeight - 1].every(down => (box => e.contains(document.elementFromPoint(box.x + 9, box.y + down)))(e.getBoundingClientRect()))";
    page.show_json(&many_kernels());
    for (width, height) in SIZES {
        page.resize(width, height);
        page.click("#verdicts tr:last-child button");
        assert_eq!(page.text(SELECTED), "k59");
        assert_eq!(page.on(SELECTED, is_seen), true, "at {width}");
        page.press("Home");
        assert_eq!(page.on(SELECTED, is_seen), true, "at {width}");
    }
}

pub fn long_names_stay_apart(page: &mut Browser) {
    let one = |(scalar, index, step)| {
        let name = format!(
            "Tpetra::Details::PackArrayMultiColumnVariableStride<View<{scalar}**, LayoutLeft, Device<OpenMP, HostSpace>>, {index}>::operator_apply_{step}"
        );
        kernel(&name, 1.0, 1e9, json!({ "DRAM": 1e9 }))
    };
    let kinds = [
        ("double", "int", 1),
        ("double", "int", 2),
        ("double", "long", 1),
        ("float", "int", 1),
        ("float", "long", 1),
    ];
    page.show_json(&profile(node("root", "app", 5.0, kinds.map(one).into())));
    for (width, height) in [(390, 844), (1024, 768)] {
        page.resize(width, height);
        assert_eq!(page.eval(CUT_OFF), json!([]), "at {width}");
        let places = [
            NAMES,
            ".entry > span:not(.number)",
            "#verdicts button",
            ".frame",
        ];
        for selector in places
            .into_iter()
            .filter(|&it| width > 1000 || it != ".frame")
        {
            let mut names = seen(page, selector);
            names.retain(|name| name.starts_with('T'));
            assert!(
                names.iter().all(|name| name.ends_with(['1', '2'])),
                "{names:?}"
            );
            names.sort();
            names.dedup();
            assert_eq!(names.len(), kinds.len(), "{selector} at {width}: {names:?}");
        }
    }
}

pub fn paper_has_every_row_and_column(page: &mut Browser) {
    page.show_json(&many_kernels());
    page.resize(390, 844);
    let paper = page.printed();
    let (roofline, tree) = paper.split_once("Call tree").unwrap();
    let row = |text: &str| {
        let line = text
            .lines()
            .rfind(|line| line.trim_start().starts_with("k59 "));
        Vec::from_iter(line.expect(&paper).split_whitespace()).join(" ")
    };
    // 1 GFLOP and 1 GB in 0.41 s of 50, under 10 GB/s.
    assert_eq!(
        row(roofline),
        "k59 0.8% 410 ms 2.44 2.44 1.00 DRAM 24.4% 0.6%"
    );
    assert_eq!(row(tree), "k59 for 10 410 ms 0.8% 410 ms 41.0 ms");
    page.wait_for("!document.documentElement.className");
    assert_eq!(page.eval(CUT_OFF), json!([]));
}
