//! The terminal, the page and the exports give a kernel the same figures.

use kroof_tests::{Sandbox, assert_near, number, read_json, repository};

use super::{cells, open};

/// The cells of each row of `text` that is about `name`.
fn rows<'a>(text: &'a str, name: &str) -> Vec<Vec<&'a str>> {
    let split = |line: &'a str| line.split("  ").map(str::trim).filter(|it| !it.is_empty());
    let rows = text.lines().map(|line| split(line).collect::<Vec<_>>());
    rows.filter(|row| row.first() == Some(&name)).collect()
}

/// On the H100, `triad` had launches that counting slowed, and far less time on the host than on the GPU.
#[test]
fn a_kernel_has_one_time_and_one_share() {
    let (sandbox, path) = (
        Sandbox::new(),
        repository("tests/fixtures/h100/profile.json"),
    );
    let print = |words: &[&str]| sandbox.kroof(words).arg(&path).succeeds().stdout;
    let (report, verdicts) = (print(&["report"]), print(&["roofline", "-o", "out"]));
    let (report, verdict) = (rows(&report, "triad"), &rows(&verdicts, "triad")[0]);

    let mut page = open(&path);
    page.type_into("#tree-filter", "triad");
    page.type_into("#roofline-filter", "triad");
    let tree = ["Name", "Kind", "Calls", "Total", "Share", "Self"];
    let [.., total, share, _] = cells(&mut page, 2, tree);
    assert_eq!(cells(&mut page, 2, tree), report[0][..6]);
    assert_eq!(report[1][1..3], [&total, &share]);
    assert_eq!(verdict[1..3], [&share, &total]);
    let mut on_page = page.texts("#verdicts td");
    on_page.retain(|cell| !cell.is_empty());
    assert_eq!(on_page, *verdict);

    let json = read_json(sandbox.path("out/roofline.json"));
    let mut points = json["points"].as_array().unwrap().iter();
    let point = points.find(|point| point["name"] == "triad").unwrap();
    let seconds = number(&point["measured_seconds"]);
    assert_eq!(format!("{:.1} ms", 1e3 * seconds), total);
    let percent = 100.0 * number(&point["share_of_run"]);
    assert_eq!(format!("{percent:.1}%"), share);

    let export = |format| print(&["export", "--format", format]);
    let stack = format!("GPU;<program root>;triad {:.0}\n", 1e6 * seconds);
    assert!(export("folded").contains(&stack), "{stack}");
    let csv = export("csv");
    let line = |text| csv.lines().find(|it| it.contains(text)).unwrap().split(',');
    let mut fields = line("id,").zip(line(",triad,"));
    let (_, field) = fields.find(|field| field.0 == "gpu_time.total").unwrap();
    assert_near(field.parse().unwrap(), seconds, 1e-9);
}
