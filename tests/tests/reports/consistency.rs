//! On random runs, every output's figures can be true, and agree with the calls that the run was made of.

use std::collections::{BTreeMap, HashMap};

use kroof_core::profile::{Kind, Metric, NATIVE_TIME, Node, Profile, TOOL_TIME, WALL_TIME, Work};
use kroof_core::statistics::Statistics;
use kroof_tests::{Sandbox, number, read_json};
use serde_json::{Value, json};

const TICK: f64 = 1e-7;
/// How far a figure of three digits may be from its value.
const ROUNDING: f64 = 0.006;

/// Makes up runs, call by call.
struct Dice(u64);

/// The calls of one node: each as recorded, in ticks, and whether counting slowed it.
#[derive(Default)]
struct Place {
    calls: Vec<(u64, bool)>,
    /// The ticks of its own code, and of kroof beside them.
    own: u64,
    tool: u64,
    children: BTreeMap<(Kind, String), Place>,
}

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) % limit
    }

    /// One call at `place`, with those inside it. The number in a label says how its calls go.
    fn call(&mut self, place: &mut Place, kind: Kind, habit: u64, depth: usize) -> (u64, bool) {
        let own = match habit {
            0 => self.below(4) / 3 * 50,
            1 => 10_000,
            _ => 10_u64.pow(self.below(6) as u32) * (1 + self.below(9)),
        };
        let mut is_slowed = kind.is_kernel() && habit >= 2 && self.below(3) == 0;
        let tool = if is_slowed {
            3 * own + 10
        } else {
            u64::from(habit == 1) * 300
        };
        let mut ticks = own + tool;
        let inner: &[Kind] = match kind {
            Kind::Root | Kind::Region if depth < 3 => {
                &[Kind::Region, Kind::ParallelFor, Kind::DeepCopy, Kind::Fence]
            }
            Kind::DeepCopy => &[Kind::ParallelFor, Kind::Fence],
            Kind::ParallelFor if habit == 3 => &[Kind::Fence],
            _ => &[],
        };
        let count = match kind {
            Kind::Root => 12,
            _ => self.below(2 * inner.len() as u64 + 1),
        };
        for _ in 0..count {
            let (kind, habit) = (
                inner[self.below(inner.len() as u64) as usize],
                self.below(4),
            );
            let child = place
                .children
                .entry((kind, format!("{}{habit}", kind.as_str())));
            let (nested, slowed) = self.call(child.or_default(), kind, habit, depth + 1);
            (ticks, is_slowed) = (ticks + nested, is_slowed || slowed);
        }
        (place.own, place.tool) = (place.own + own, place.tool + tool);
        place.calls.push((ticks, is_slowed));
        (ticks, is_slowed)
    }
}

/// The calls and the true self time of each label.
type Truth = HashMap<String, (f64, f64)>;

impl Place {
    /// The node that the recorder would make of it.
    fn node(&self, kind: Kind, label: &str, truth: &mut Truth) -> Node {
        let children = self
            .children
            .iter()
            .map(|((kind, label), it)| it.node(*kind, label, truth));
        let mut node = Node {
            calls: self.calls.len() as u64,
            children: children.collect(),
            ..Node::new(kind, label)
        };
        let [mut all, mut native] = [(); 2].map(|()| Statistics::default());
        for &(ticks, is_slowed) in &self.calls {
            all.add(ticks);
            if !is_slowed {
                native.add(ticks);
            }
        }
        let [own, tool] = [self.own, self.tool].map(|ticks| ticks as f64 * TICK);
        let nested: f64 = node
            .children
            .iter()
            .filter_map(|it| it.total(TOOL_TIME))
            .sum();
        let wall = Metric {
            exclusive: Some(own + tool),
            ..all.metric(TICK)
        };
        let tool = Metric {
            exclusive: Some(tool),
            ..Metric::of_total(tool + nested)
        };
        node.metrics = [(WALL_TIME.into(), wall), (TOOL_TIME.into(), tool)].into();
        if native.count() < node.calls {
            let native = Metric {
                total: None,
                measured_calls: Some(native.count()),
                ..native.metric(TICK)
            };
            node.metrics.insert(NATIVE_TIME.into(), native);
        }
        node.work = kind.is_kernel().then(|| {
            Box::new(Work {
                flops: Some(1e3),
                counted_calls: 1,
                ..Work::default()
            })
        });
        let sums = truth.entry(label.into()).or_default();
        *sums = (sums.0 + node.calls as f64, sums.1 + own);
        node
    }
}

/// Writes a run's ranks into `folder`.
fn random_run(sandbox: &Sandbox, folder: &str, dice: &mut Dice, ranks: u32) -> Truth {
    let mut truth = Truth::new();
    std::fs::create_dir(sandbox.path(folder)).unwrap();
    for rank in 0..ranks {
        let mut root = Place::default();
        dice.call(&mut root, Kind::Root, 1, 0);
        let mut profile = Profile::new(root.node(Kind::Root, "app", &mut truth));
        let metadata = &mut profile.metadata;
        (metadata.run, metadata.rank, metadata.ranks) = (folder.into(), Some(rank), Some(ranks));
        sandbox.write(
            format!("{folder}/profile{rank}.json"),
            json!(profile).to_string(),
        );
    }
    truth
}

/// A table's row, by heading. Times are in seconds, and shares from 0 to 1.
type Row = HashMap<String, f64>;

fn figure(text: &str) -> Option<f64> {
    let text = text.trim_start_matches('~');
    let units = [
        (" ns", 1e-9),
        (" µs", 1e-6),
        (" ms", 1e-3),
        (" s", 1.0),
        ("%", 0.01),
        ("", 1.0),
    ];
    let value =
        |(unit, size): (&str, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * size);
    units.into_iter().find_map(value)
}

/// The rows beneath the `title` in a report. Empty cells come last in a row.
fn table(report: &str, title: &str) -> Vec<(String, Row)> {
    let lines = report.lines().skip_while(|&line| line != title).skip(1);
    let mut rows = lines
        .map(|line| Vec::from_iter(line.split("  ").map(str::trim).filter(|it| !it.is_empty())))
        .take_while(|cells| cells.len() > 1);
    let headings = rows.next().expect(title);
    let row = |cells: Vec<&str>| {
        let figures = headings
            .iter()
            .zip(&cells)
            .filter_map(|(&name, cell)| Some((name.into(), figure(cell)?)));
        (cells[0].into(), figures.collect())
    };
    rows.map(row).collect()
}

/// The same for one of the page's tables, with the numbers behind the text.
fn grid(grid: &Value) -> Vec<(String, Row)> {
    let row = |row: &Value| {
        let cells = items(&grid["columns"]).zip(items(&row["cells"]));
        let figures = cells.filter_map(|(column, cell)| {
            Some((column["heading"].as_str()?.into(), cell[1].as_f64()?))
        });
        (row["name"].as_str().unwrap().into(), figures.collect())
    };
    items(&grid["rows"]).map(row).collect()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn nodes(node: &Value) -> Vec<&Value> {
    std::iter::once(node)
        .chain(items(&node["children"]).flat_map(nodes))
        .collect()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, fraction: f64, what: impl std::fmt::Debug) {
    assert!(
        (actual - expected).abs() <= fraction * expected + 1e-12,
        "{actual} is not {expected}: {what:?}"
    );
}

/// Both the mean and the percentiles lie between the extremes, and nothing is a sliver of a tick.
#[track_caller]
fn assert_ordered(
    value: impl Fn(&str) -> Option<f64>,
    names: [&str; 5],
    slack: f64,
    what: impl std::fmt::Debug,
) {
    let [min, mean, median, p99, max] = names.map(value);
    for chain in [&[min, mean, max][..], &[min, median, p99, max]] {
        let chain = Vec::from_iter(chain.iter().flatten().copied());
        assert!(
            chain.windows(2).all(|it| it[0] <= it[1] * (1.0 + slack)),
            "{what:?}"
        );
        assert!(chain.iter().all(|&it| it == 0.0 || it > 1e-30), "{what:?}");
    }
}

/// `time` is the heading of the time that the rows' calls add up to.
fn check_rows(rows: &[(String, Row)], time: &str, slack: f64) {
    for entry @ (_, row) in rows {
        assert_ordered(
            |name| row.get(name).copied(),
            ["Min", "Mean", "Median", "p99", "Max"],
            slack,
            entry,
        );
        if let Some(mean) = row.get("Mean") {
            assert_close(mean * row["Calls"], row[time], 2.0 * slack, entry);
        }
    }
}

fn check_ranking(rows: &[(String, Row)], truth: &Truth, slack: f64) {
    assert_eq!(rows.len(), truth.len());
    check_rows(rows, "Self", slack);
    let run: f64 = truth.values().map(|it| it.1).sum();
    for entry @ (name, row) in rows {
        let (calls, own) = truth[name.trim_end_matches(" (own code)")];
        assert_eq!(
            (row["Calls"], row.contains_key("Mean")),
            (calls, !name.ends_with(')'))
        );
        assert_close(row["Self"], own, slack, entry);
        let share = row.get("Self share").copied().unwrap_or(0.0);
        assert!((share - own / run).abs() <= slack / 10.0, "{entry:?}");
    }
}

fn check_reports(sandbox: &Sandbox, truth: &Truth) {
    let run: f64 = truth.values().map(|it| it.1).sum();
    let print = |words: &str| sandbox.kroof(words.split(' ')).succeeds().stdout;
    let report = print("report a --all");
    check_ranking(&table(&report, "Ranking by self time"), truth, ROUNDING);
    let tree = table(&report, "Call tree");
    assert_close(tree[0].1["Total"], run, ROUNDING, &report);
    assert_close(
        tree.iter().map(|it| it.1["Self"]).sum(),
        run,
        ROUNDING,
        &report,
    );
    let parts = table(&report, "Where the time went");
    let parts = parts.iter().filter(|it| it.0.starts_with("in "));
    assert_close(
        parts.filter_map(|it| it.1.get("Share")).sum(),
        1.0,
        ROUNDING,
        &report,
    );

    print("report a --html page.html");
    let page = sandbox.read("page.html");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    check_ranking(&grid(&data["labels"]), truth, 1e-9);
    check_rows(&grid(&data["tree"]), "Total", 1e-9);

    print("merge a -o merged.json");
    assert_eq!(print("report merged.json --all"), report);
    let merged = read_json(sandbox.path("merged.json"));
    for node in nodes(&merged["tree"]) {
        for spread in node["metrics"]
            .as_object()
            .unwrap()
            .values()
            .chain([&node["ranks"]])
        {
            assert_ordered(
                |name| spread[name].as_f64(),
                ["min", "mean", "p50", "p99", "max"],
                0.0,
                spread,
            );
        }
    }
}

fn check_exports(sandbox: &Sandbox, truth: &Truth) {
    let export = |format| {
        sandbox
            .kroof(["export", "a", "--format", format])
            .succeeds()
    };
    let mut sums = HashMap::<(&str, String), f64>::new();
    let mut add = |format, name: &str, seconds| {
        *sums
            .entry((format, name.replace("<program root>", "app")))
            .or_default() += seconds;
    };
    for node in nodes(&export("hatchet").json()[0]) {
        let [time, tool] = ["time", "tool_time"].map(|it| number(&node["metrics"][it]));
        add(
            "hatchet",
            node["frame"]["name"].as_str().unwrap(),
            time - tool,
        );
    }
    let csv = export("csv").stdout;
    for line in csv.lines().skip(1) {
        let row: HashMap<_, _> = csv
            .lines()
            .next()
            .unwrap()
            .split(',')
            .zip(line.split(','))
            .collect();
        let of = |metric, part: &str| row.get(&*format!("{metric}.{part}"))?.parse::<f64>().ok();
        for metric in [WALL_TIME, NATIVE_TIME, "ranks"] {
            assert_ordered(
                |part| of(metric, part),
                ["min", "mean", "p50", "p99", "max"],
                0.0,
                line,
            );
        }
        add(
            "csv",
            row["name"],
            of(WALL_TIME, "self").unwrap() - of(TOOL_TIME, "self").unwrap(),
        );
    }
    let folded = export("folded").stdout;
    for (stack, microseconds) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        add(
            "folded",
            stack.rsplit(';').next().unwrap(),
            1e-6 * microseconds.parse::<f64>().unwrap(),
        );
    }
    for (label, &(calls, own)) in truth {
        // Each stack is rounded to a microsecond.
        for (format, slack) in [("hatchet", 1e-9), ("csv", 1e-9), ("folded", 1e-6 * calls)] {
            let sum = sums.get(&(format, label.clone())).unwrap_or(&0.0);
            assert!(
                (sum - own).abs() <= slack,
                "{label} in {format}: {sum} is not {own}"
            );
        }
    }
}

fn check_roofline(sandbox: &Sandbox, truth: &Truth) {
    sandbox.kroof(["roofline", "a", "-o", "out"]).succeeds();
    let (roofline, csv) = (
        read_json(sandbox.path("out/roofline.json")),
        sandbox.read("out/roofline.csv"),
    );
    let run: f64 = truth.values().map(|it| it.1).sum();
    for (point, line) in items(&roofline["points"]).zip(csv.lines().skip(1)) {
        for (name, cell) in csv.lines().next().unwrap().split(',').zip(line.split(',')) {
            assert!(
                !point[name].is_number() || point[name].as_f64() == cell.parse().ok(),
                "{name} in {line}"
            );
        }
        let seconds = &point["ranks"]["seconds"];
        assert_ordered(
            |name| seconds[name].as_f64(),
            ["min", "mean", "p50", "p99", "max"],
            0.0,
            point,
        );
        assert!(number(&point["counted_calls"]) <= number(&point["calls"]));
        // That kernel's point takes in its fences.
        if point["label"] != "parallel_for3" {
            let share = truth[point["label"].as_str().unwrap()].1 / run;
            assert_close(
                point["share_of_run"].as_f64().unwrap_or(0.0),
                share,
                1e-9,
                point,
            );
        }
    }
}

/// Against another random run, with either side first.
fn check_diffs(sandbox: &Sandbox, truth: &Truth, ranks: u32) {
    let [there, back] = [["a", "b"], ["b", "a"]].map(|sides| {
        sandbox
            .kroof(["diff", "--format", "json"])
            .args(sides)
            .succeeds()
            .json()["changes"]
            .take()
    });
    assert_eq!(items(&there).count(), items(&back).count());
    for change in items(&there) {
        let is_same = |it: &&Value| {
            ["label", "inclusive"]
                .iter()
                .all(|key| it[key] == change[key])
        };
        let mirror = items(&back).find(is_same).unwrap();
        assert_eq!(
            [&change["before"], &change["after"]],
            [&mirror["after"], &mirror["before"]]
        );
        for side in [change, mirror]
            .into_iter()
            .filter(|it| !it["noise"].is_null())
        {
            let size = (number(&side["after"]) / number(&side["before"]) - 1.0).abs();
            let excess = size / number(&side["noise"]) - 1.0;
            let counts = change["verdict"] != "no_difference";
            assert!(excess.abs() < 1e-9 || (excess > 0.0) == counts, "{side}");
        }
        let known = truth.get(change["label"].as_str().unwrap());
        if let Some(&(_, own)) =
            known.filter(|_| change["inclusive"] == false && change["estimate"] == false)
        {
            assert_close(
                number(&change["before"]) * f64::from(ranks),
                own,
                1e-9,
                change,
            );
        }
    }
}

/// Set `KROOF_FUZZ_ROUNDS` for a longer search.
#[test]
fn every_output_of_a_random_run_can_be_true_and_agrees_with_the_others() {
    let rounds = std::env::var("KROOF_FUZZ_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        println!("round {round}");
        let (sandbox, mut dice, ranks) = (
            Sandbox::with_roofs(),
            Dice(u64::from(round) + 1),
            1 + round % 3,
        );
        let [truth, _] = ["a", "b"].map(|folder| random_run(&sandbox, folder, &mut dice, ranks));
        check_reports(&sandbox, &truth);
        check_exports(&sandbox, &truth);
        check_roofline(&sandbox, &truth);
        check_diffs(&sandbox, &truth, ranks);
    }
}
