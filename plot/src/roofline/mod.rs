//! The roofline as a figure: one panel for each device, under that device's roofs.

mod axes;
mod kernels;
mod labels;
mod legend;
mod roofs;
mod style;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use kroof_analysis::roofline::{Point, Roofline};
use kroof_analysis::terminal::shorten;
use kroof_analysis::units::percent;
use kroof_core::profile::Device;
use kroof_core::text::printable;

use crate::scene::{self, Anchor::Start, DrawError, Font, Scene, Xy};
use axes::{Axes, Axis};
use kernels::{Kernel, NAMED, places_of};
use labels::Labels;
use legend::Legend;
use roofs::Roofs;
use style::{LABEL, MUTED, TICK, TITLE};

const WIDTH: f64 = 1000.0;
const MARGIN: f64 = 14.0;
const FRAME_SIDES: (f64, f64) = (88.0, 680.0);
const FRAME_HEIGHT: f64 = 450.0;
/// Beyond this many, further markers would only hide one another.
const MOST_MARKERS: usize = 2000;

const MOST_DESCRIBED: usize = 100;

/// A roofline, laid out and ready to be written.
pub struct RooflinePlot(String);

impl RooflinePlot {
    /// The plot of one run.
    pub fn of(roofline: &Roofline) -> Self {
        Self::new(format!("Roofline of {}", roofline.program), roofline, &[])
    }

    /// An arrow for each kernel from `before` to `after`, under the roofs of `after`.
    pub fn of_change(before: &Roofline, after: &Roofline) -> Self {
        Self::new(
            format!("Roofline of {}, before and after", after.program),
            after,
            &before.points,
        )
    }

    /// The plot as an SVG document. What belongs to a point has its place in the roofline as `data-point`.
    pub fn svg(&self) -> &str {
        &self.0
    }

    /// The plot as a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, DrawError> {
        scene::png(&self.0)
    }

    fn new(title: String, roofline: &Roofline, before: &[Point]) -> Self {
        let title = TITLE.fit(&printable(&title), WIDTH - 2.0 * MARGIN);
        let mut scene = Scene::default();
        scene.write(&title, TITLE, (MARGIN, 30.0), Start);
        scene.size = (WIDTH, 34.0);
        let has_places = |&device: &Device| {
            roofline
                .points_on(device)
                .any(|point| !places_of(point).is_empty())
        };
        let mut devices: Vec<Device> = [Device::Gpu, Device::Cpu]
            .into_iter()
            .filter(has_places)
            .collect();
        if devices.is_empty() {
            let first = roofline.points.first();
            devices.push(first.map_or(Device::Cpu, |point| point.device));
        }
        devices
            .into_iter()
            .for_each(|device| add_panel(&mut scene, roofline, device, before));
        let described = roofline.points.iter().take(MOST_DESCRIBED).map(describe);
        Self(scene.svg(&title, &Vec::from_iter(described).join(" ")))
    }
}

/// A point in words, for those who cannot see the plot.
fn describe(point: &Point) -> String {
    let verdict = point.limited_by.as_ref().zip(point.fraction_of_roof);
    let verdict = verdict.map_or(String::new(), |(roof, part)| {
        format!(", at {} of the {roof} roof", point.qualified(percent(part)))
    });
    format!(
        "{}: {} of the run{verdict}.",
        shorten(&point.title(), 200),
        percent(point.share_of_run)
    )
}

fn add_panel(scene: &mut Scene, roofline: &Roofline, device: Device, before: &[Point]) {
    let mut y = scene.size.1;
    let captions = [
        (roofline.describe_roofs(device), LABEL),
        (
            roofline.describe_counts(device),
            Font {
                colour: MUTED,
                ..TICK
            },
        ),
    ];
    for (caption, font) in captions {
        for line in font
            .wrap(&printable(&caption), WIDTH - 2.0 * MARGIN)
            .into_iter()
            .take(3)
        {
            y += font.size + 6.0;
            scene.write(&line, font, (MARGIN, y), Start);
        }
    }
    let top = y + 16.0;

    let (absent, drawn): (Vec<&Point>, Vec<&Point>) = roofline
        .points_on(device)
        .partition(|point| places_of(point).is_empty());
    let mut numbered: Vec<_> = roofline.points.iter().enumerate().collect();
    numbered.retain(|(_, point)| point.device == device && !places_of(point).is_empty());
    let before: HashMap<_, _> = before.iter().map(|point| (point.key(), point)).collect();
    // A kernel that was long before the change keeps its place in the legend.
    let weight = |point: &Point| {
        let earlier = before
            .get(&point.key())
            .map_or(0.0, |earlier| earlier.measured_seconds);
        earlier.max(point.measured_seconds)
    };
    if !before.is_empty() {
        numbered.sort_by(|a, b| weight(b.1).total_cmp(&weight(a.1)));
    }
    let mut kernels: Vec<Kernel> = (numbered.into_iter().enumerate())
        .map(|(nth, it)| Kernel::new(nth, it, drawn[0], before.get(&it.1.key()).copied()))
        .collect();
    let triad = roofline.triad(device);
    let roofs = Roofs::for_points(roofline.roofs_on(device).chain(&triad), &drawn);
    let axes = choose_axes(&roofs.extent(), &kernels, top);
    kernels
        .iter_mut()
        .for_each(|kernel| kernel.drop_distant_levels(&axes));

    let rank = if roofline.ranks > 1 { " per rank" } else { "" };
    axes.draw(
        scene,
        "Arithmetic intensity (FLOP/byte)",
        &format!("Performance{rank} (GFLOP/s)"),
    );
    let mut labels = Labels::new(&axes);
    roofs.draw_lines(scene, &axes, &mut labels);
    // Grey markers lie beneath all others, and large ones beneath small ones.
    let (named, unnamed) =
        kernels[..kernels.len().min(MOST_MARKERS)].split_at(kernels.len().min(NAMED));
    for kernel in unnamed {
        kernel.draw_markers(scene, &axes, &mut labels);
    }
    for draw in [
        Kernel::draw_lines,
        Kernel::draw_markers,
        Kernel::draw_number,
    ] {
        (named.iter()).for_each(|kernel| draw(kernel, scene, &axes, &mut labels));
    }
    roofs.draw_labels(scene, &axes, &mut labels);

    let mut legend = Legend {
        scene,
        left: FRAME_SIDES.1 + 20.0,
        right: WIDTH - MARGIN,
        y: top,
    };
    if kernels.is_empty() {
        legend.note("No kernel has a place on the roofline.");
    } else {
        legend.list(&kernels);
    }
    legend.levels(&kernels);
    legend.explain(&kernels, &absent, &axes);
    scene.size.1 = legend.y.max(top + FRAME_HEIGHT + 46.0) + MARGIN;
}

/// Axes for the roofs and the kernels. A stray point may not squeeze the rest into a corner.
fn choose_axes(of_roofs: &[Xy], kernels: &[Kernel], top: f64) -> Axes {
    let usable = |value: f64| (1e-30..1e30).contains(&value);
    let mut anchors = of_roofs.to_vec();
    if anchors.is_empty() {
        let mut places = kernels.iter().flat_map(Kernel::extent);
        anchors.extend(places.find(|&(x, y)| usable(x) && usable(y)));
    }
    let span = |part: fn(&Xy) -> f64, below: f64, above: f64| {
        let values = || anchors.iter().map(part);
        values().fold(f64::INFINITY, f64::min) / below..=values().fold(0.0, f64::max) * above
    };
    let mut places = anchors.clone();
    for kernel in kernels
        .iter()
        .filter(|kernel| kernel.number.is_some() || kernel.point.share_of_run > 1e-3)
    {
        // The longer a kernel, the further the axes stretch for it.
        let reach = if kernel.point.share_of_run > 0.01 || of_roofs.is_empty() {
            1e3
        } else {
            30.0
        };
        let (xs, ys) = (
            span(|place| place.0, reach, reach),
            span(|place| place.1, 10.0 * reach, 1e3),
        );
        let near = span(|place| place.0, reach, 10.0);
        let has_near_level = kernel.places.iter().any(|(_, (x, _))| near.contains(x));
        let xs = if has_near_level && !of_roofs.is_empty() {
            near
        } else {
            xs
        };
        places.extend(
            kernel
                .extent()
                .filter(|(x, y)| ys.contains(y) && (xs.contains(x) || x.is_infinite())),
        );
    }
    Axes {
        x: Axis::around(places.iter().map(|place| place.0), FRAME_SIDES),
        y: Axis::around(
            places.iter().map(|place| place.1),
            (top + FRAME_HEIGHT, top),
        ),
    }
}
