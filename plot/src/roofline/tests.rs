//! Plots of made-up runs. Set `KROOF_TEST_PICTURES` to a folder to keep them for a look.

use kroof_analysis::roofline::{Roofline, Survey};
use kroof_core::profile::{
    Device, Kind, Metric, Node, Profile, Roof, RoofKind, Source, WALL_TIME, Work,
};

use super::RooflinePlot;
use super::panel::FRAME_SIDES;

fn kernel(label: &str, seconds: f64, gflops: f64, intensities: &[(&str, f64)]) -> Node {
    let flops = gflops * 1e9 * seconds;
    let work = Work {
        device: Some(Device::Cpu),
        source: Some(Source::Instructions),
        seconds: Some(seconds),
        flops: Some(flops),
        flops_by_precision: [("fp64".into(), flops)].into(),
        bytes: intensities
            .iter()
            .map(|&(level, intensity)| (level.into(), flops / intensity))
            .collect(),
        simulated: intensities.len() > 1,
        ..Work::default()
    };
    let metrics = [(WALL_TIME.into(), Metric::of_total(seconds))].into();
    Node {
        calls: 10,
        metrics,
        work: Some(work.into()),
        ..Node::new(Kind::ParallelFor, label)
    }
}

fn with(mut node: Node, change: fn(&mut Work)) -> Node {
    change(node.work.as_mut().unwrap());
    node
}

fn roofs(device: Device, hardware: &str, rates: &[(&str, f64)]) -> Vec<Roof> {
    let kind = |name: &str| {
        if name.starts_with("fp") {
            RoofKind::Compute
        } else {
            RoofKind::Bandwidth
        }
    };
    rates
        .iter()
        .map(|&(name, rate)| Roof::new(name, device, kind(name), rate * 1e9, hardware))
        .collect()
}

fn profile(children: Vec<Node>) -> Profile {
    let rates = [
        ("fp64", 96.0),
        ("fp64_no_fma", 82.0),
        ("fp64_scalar", 24.0),
        ("fp32", 192.0),
        ("L1", 410.0),
        ("L2", 266.0),
        ("L3", 221.0),
        ("DRAM", 33.0),
    ];
    let roofs = roofs(Device::Cpu, "A processor", &rates);
    Profile {
        roofs,
        ..Profile::new(Node {
            children,
            ..Node::new(Kind::Root, "app")
        })
    }
}

fn three() -> Vec<Node> {
    vec![
        kernel("triad", 3.0, 2.0, &[("core", 1.0 / 12.0)]),
        kernel("dgemm", 2.0, 60.0, &[("core", 2.0)]),
        kernel("stencil", 0.5, 9.0, &[("core", 0.125)]),
    ]
}

/// The plot's SVG.
fn drawn(name: &str, plot: &RooflinePlot) -> String {
    let svg = plot.svg().to_owned();
    if let Some(folder) = std::env::var_os("KROOF_TEST_PICTURES") {
        let file = std::path::Path::new(&folder).join(name);
        std::fs::write(file.with_extension("svg"), &svg).unwrap();
        std::fs::write(file.with_extension("png"), plot.png().unwrap()).unwrap();
    }
    assert!(
        !svg.contains("NaN") && !svg.contains("2147483647"),
        "{name}"
    );
    svg
}

fn svg_of(name: &str, profile: &Profile) -> String {
    drawn(name, &RooflinePlot::of(&Roofline::of(profile)))
}

/// The value of `attribute` on the line of `svg` that has `text`, in the scene's units.
fn coordinate(svg: &str, text: &str, attribute: &str, nth: usize) -> f64 {
    let line = svg
        .lines()
        .filter(|line| line.contains(text))
        .nth(nth)
        .unwrap();
    let value = line
        .split(&format!(" {attribute}=\""))
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    value.parse::<f64>().unwrap()
}

/// The centres of the round markers of `colour` within the frame.
fn centres(svg: &str, colour: &str) -> Vec<(f64, f64)> {
    let discs = svg
        .lines()
        .filter(|line| line.starts_with("<circle") && line.contains(colour));
    let centre = |line| (coordinate(line, "", "cx", 0), coordinate(line, "", "cy", 0));
    discs
        .map(centre)
        .filter(|&(x, _)| x < FRAME_SIDES.1)
        .collect()
}

#[test]
fn a_point_lies_where_the_axes_say() {
    let svg = svg_of("three", &profile(three()));
    let [(x, y)] = centres(&svg, "#D55E00")[..] else {
        panic!("dgemm has one marker")
    };
    let x_of = |tick| coordinate(&svg, &format!("\"middle\">{tick}<"), "x", 0);
    let y_of = |tick| coordinate(&svg, &format!("\"end\">{tick}<"), "y", 0) - 4.5;
    let intensity = 10f64.powf((x - x_of("1")) / (x_of("10") - x_of("1")));
    let gflops = 10.0 * 10f64.powf((y - y_of("10")) / (y_of("100") - y_of("10")));
    assert!(
        (intensity / 2.0 - 1.0).abs() < 0.01 && (gflops / 60.0 - 1.0).abs() < 0.01,
        "{intensity} {gflops}"
    );
    for text in [
        "DRAM: 33.0 GB/s",
        "fp64 no FMA: 82.0 GFLOP/s",
        "Cache-aware",
        "executed instructions",
        ">stencil<",
    ] {
        assert!(svg.contains(text), "{text}");
    }
}

#[test]
fn the_png_has_the_points_too() {
    let png = RooflinePlot::of(&Roofline::of(&profile(three())))
        .png()
        .unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(png))
        .read_info()
        .unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    assert_eq!(reader.next_frame(&mut pixels).unwrap().width, 2000);
    let area = |colour: [u8; 3]| {
        pixels
            .as_chunks::<4>()
            .0
            .iter()
            .filter(|pixel| pixel[..3] == colour)
            .count()
    };
    // Without the embedded font, the title's band would be blank.
    let title = &pixels.as_chunks::<4>().0[..2000 * 68];
    assert!(title.iter().filter(|pixel| pixel[0] == 0x1a).count() > 1000);
    // Triad has six times the time of the stencil; each also has a marker in the legend.
    assert!(
        area([0x00, 0x72, 0xb2]) > 2 * area([0x00, 0x9e, 0x73]) && area([0x00, 0x9e, 0x73]) > 400
    );
}

#[test]
fn the_legend_of_fifty_kernels_names_the_longest_and_sums_the_rest() {
    let one = |nth: u32| {
        let scatter = |step: u32| f64::from(nth * step % 50) / 50.0;
        let intensity = 0.03 * 200f64.powf(scatter(17).powi(2));
        let gflops = (33.0 * intensity).min(60.0) * (0.15 + 1.5 * scatter(29));
        kernel(
            &format!("PairLJCutKokkos::compute_{nth}"),
            0.88f64.powi(nth as i32),
            gflops,
            &[("core", intensity)],
        )
    };
    let svg = svg_of("fifty", &profile((0..50).map(one).collect()));
    assert!(svg.contains("compute_49: &lt;0.1%"));
    assert!(svg.contains("15<") && !svg.contains("_16<") && svg.contains(">34 more<"));
    assert_eq!(centres(&svg, "#A8A8A8").len(), 34);
    let rows: Vec<f64> = (0..16)
        .map(|nth| coordinate(&svg, "\">Pair", "y", nth))
        .collect();
    assert!(rows.windows(2).all(|pair| pair[1] - pair[0] > 15.0));
}

#[test]
fn labels_stay_text_and_stray_points_stay_off_the_scale() {
    let core = |intensity| [("core", intensity)];
    let mut run = profile(vec![
        kernel("</text><script>alert(1)</script>&", 3.0, 2.0, &core(0.1)),
        kernel("\u{1b}[2J\0\n核心 \u{202e}é", 2.0, 1e-9, &core(1e-11)),
        kernel(
            &"Kokkos::Impl::ViewValueFunctor<".repeat(400),
            1.0,
            50.0,
            &core(f64::INFINITY),
        ),
        with(kernel("estimated", 0.9, 4.0, &core(0.5)), |work| {
            work.estimate = true
        }),
        with(kernel("incomplete", 0.8, 1.0, &core(1.0)), |work| {
            work.incomplete = Some("threads".into())
        }),
        kernel("too fast", 0.7, 130.0, &core(4.0)),
        kernel("copy", 0.6, 0.0, &core(1.0)),
        Node {
            work: None,
            ..kernel("uncounted", 0.5, 1.0, &[])
        },
    ]);
    run.tree.name = "<b>app</b>".into();
    let svg = svg_of("strange", &run);
    assert!(!svg.contains("<script") && !svg.contains("<b>") && svg.len() < 100_000);
    assert!(!svg.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
    assert_eq!(
        (centres(&svg, "#D55E00"), centres(&svg, "#009E73")),
        (vec![], vec![])
    );
    for text in [
        "off the scale",
        ">6!<",
        "an estimate",
        "1 with no FLOPs",
        "1 not measured",
    ] {
        assert!(svg.contains(text), "{text}");
    }
}

/// How many powers of ten each axis of the first panel names.
fn decades(svg: &str) -> [usize; 2] {
    let ticks = svg.lines().filter(|line| line.contains("font-size=\"13\""));
    ["\"middle\">", "\"end\">"].map(|anchor| ticks.clone().filter(|it| it.contains(anchor)).count())
}

#[test]
fn an_outlier_of_any_kind_is_an_arrow_and_stretches_no_axis() {
    // GFLOP/s and FLOP/byte, of the longest kernel of the run.
    let outliers = [
        (1e-3, 1.0),
        (1e5, 1.0),
        (2.0, 1e-4),
        (2.0, 1e5),
        (1e-3, 1e-4),
        (1e-40, 1e40),
    ];
    for has_roofs in [true, false] {
        let plot = |kernels| {
            let mut run = profile(kernels);
            run.roofs.retain(|_| has_roofs);
            svg_of("outlier", &run)
        };
        let usual = decades(&plot(three()));
        for (gflops, intensity) in outliers {
            let mut kernels = three();
            kernels.push(kernel("outlier", 9.0, gflops, &[("core", intensity)]));
            let svg = plot(kernels);
            assert_eq!(decades(&svg), usual, "{gflops} {intensity} {has_roofs}");
            let is_arrow = |line: &str| line.starts_with("<polygon") && line.contains("#0072B2");
            assert!(svg.lines().any(is_arrow) && centres(&svg, "#0072B2").is_empty());
            assert!(svg.contains("off the scale") && centres(&svg, "#D55E00").len() == 1);
        }
    }
}

#[test]
fn a_trail_of_ever_slower_kernels_ends_at_the_frame() {
    let one = |nth| kernel(&format!("k{nth}"), 1.0, 0.1f64.powi(nth), &[("core", 1.0)]);
    let svg = svg_of("trail", &profile((0..12).map(one).collect()));
    assert!((5..=8).contains(&decades(&svg)[1]) && svg.contains("off the scale"));
}

#[test]
fn labels_of_roofs_that_coincide_cover_no_line_and_no_marker() {
    let one = |nth| {
        kernel(
            &format!("k{nth}"),
            1.0,
            90.0,
            &[("core", 8.0 + f64::from(nth))],
        )
    };
    let mut kernels: Vec<_> = (0..40).map(one).collect();
    kernels.push(kernel("long", 1e4, 2.0, &[("core", 0.1)]));
    let mut run = profile(kernels);
    run.roofs = roofs(
        Device::Cpu,
        "A processor",
        &[("fp64", 100.0), ("fp32", 100.0), ("DRAM", 30.0)],
    );
    run.roofs[2].triad_fraction = Some(0.97);
    let svg = svg_of("coincident", &run);
    let roof = coordinate(&svg, "\"end\">100<", "y", 0) - 4.5;
    for label in ["fp64: ", "fp32: "] {
        let [x, y] = ["x", "y"].map(|axis| coordinate(&svg, label, axis, 0));
        assert!(!(y - 10.0..y + 2.0).contains(&roof), "{label}");
        let is_under =
            |at: &(f64, f64)| (x..x + 120.0).contains(&at.0) && (y - 12.0..y + 3.0).contains(&at.1);
        assert!(!centres(&svg, "#A8A8A8").iter().any(is_under), "{label}");
    }
    // How far a label's baseline is above the DRAM roof, the only bold line that slopes.
    let bold = svg
        .lines()
        .filter(|line| line.contains("stroke-width=\"2\""));
    let ends = |line: &str| -> Vec<f64> {
        let numbers = line.split('"').nth(1).unwrap().split([' ', ',']);
        numbers.map(|it| it.parse().unwrap()).collect()
    };
    let dram = bold.map(ends).find(|it| it[1] != it[3]).unwrap();
    let (dx, dy) = (dram[2] - dram[0], dram[3] - dram[1]);
    let above = |label| {
        let [x, y] = ["x", "y"].map(|axis| coordinate(&svg, label, axis, 0));
        ((x - dram[0]) * dy - (y - dram[1]) * dx) / dx.hypot(dy)
    };
    assert!(above("DRAM: ") > 3.0 && above("STREAM triad: ") < -12.0);
}

#[test]
fn the_legend_tells_apart_names_that_differ_only_in_the_middle() {
    let one = |scalar| {
        let name = format!(
            "Tpetra::Details::PackArrayMultiColumn<View<{scalar}**, LayoutLeft, HostSpace>>::apply"
        );
        kernel(&name, 1.0, 2.0, &[("core", 0.1)])
    };
    let svg = svg_of("alike", &profile(["double", "float"].map(one).into()));
    let legend = svg.split_once("</desc>").unwrap().1;
    assert!(legend.contains("double") && legend.contains("float"));
}

#[test]
fn points_are_drawn_without_roofs_and_roofs_without_points() {
    let svg = svg_of(
        "no-roofs",
        &Profile {
            roofs: Vec::new(),
            ..profile(three())
        },
    );
    assert!(svg.contains("roofs were not measured") && centres(&svg, "#0072B2").len() == 1);
    assert!(svg_of("no-points", &profile(Vec::new())).contains("DRAM: 33.0 GB/s"));
    assert!(svg_of("nothing", &Profile::new(Node::default())).contains("No kernel has a place"));
}

#[test]
fn host_and_device_each_lie_under_their_own_roofs() {
    let on_gpu = |node| {
        with(node, |work| {
            (work.device, work.source, work.simulated) =
                (Some(Device::Gpu), Some(Source::Cupti), false)
        })
    };
    let mut run = profile(vec![
        on_gpu(kernel(
            "triad",
            3.0,
            250.0,
            &[("L1", 0.083), ("L2", 0.07), ("DRAM", 0.084)],
        )),
        on_gpu(kernel(
            "dgemm",
            2.0,
            5200.0,
            &[("L1", 0.25), ("L2", 3.0), ("DRAM", 170.0)],
        )),
        kernel(
            "stencil",
            1.0,
            9.0,
            &[
                ("core", 0.125),
                ("L1", 0.125),
                ("L2", 0.2),
                ("L3", 0.3),
                ("DRAM", 0.4),
            ],
        ),
    ]);
    let rates = [
        ("fp64", 33_400.0),
        ("fp64_no_fma", 16_700.0),
        ("fp32", 65_900.0),
        ("fp16", 120_000.0),
        ("L1", 33_200.0),
        ("L2", 7_800.0),
        ("DRAM", 3_230.0),
    ];
    run.roofs.extend(roofs(Device::Gpu, "A GPU", &rates));
    let svg = svg_of("two-devices", &run);
    let order = [
        "A GPU",
        "DRAM: 3.23 TB/s",
        "A processor",
        "simulated traffic",
        "DRAM: 33.0 GB/s",
    ];
    assert!(order.map(|text| coordinate(&svg, text, "y", 0)).is_sorted());
}

#[test]
fn ranks_get_bars_and_a_change_gets_arrows() {
    let mut survey = Survey::default();
    for rank in 0..2 {
        let slowed = 1.0 + f64::from(rank);
        let mut run = profile(vec![
            kernel("spmv", slowed, 2.0 / slowed, &[("core", 0.1)]),
            three().remove(1),
        ]);
        run.metadata.rank = Some(rank);
        survey.add(&run);
    }
    let svg = drawn("ranks", &RooflinePlot::of(&survey.finish(|_| {})));
    assert!(svg.contains("Bars span the ranks") && svg.contains("DRAM: 16.5 GB/s"));

    let mut before = three();
    before[1] = kernel("dgemm", 20.0, 6.0, &[("core", 0.125)]);
    before.pop();
    let [before, after] = [before, three()].map(|kernels| Roofline::of(&profile(kernels)));
    let svg = drawn("change", &RooflinePlot::of_change(&before, &after));
    assert!(svg.contains(">−90%<") && svg.contains(">new<") && svg.contains("Arrows run"));
}
