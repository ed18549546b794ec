//! One device's kernels under its roofs: what is shown, and the order in which it is drawn.

use std::collections::HashMap;

use kroof_analysis::roofline::{Point, Roofline};
use kroof_core::profile::Device;
use kroof_core::text::printable;

use super::axes::{Axes, Axis};
use super::kernels::{Kernel, NAMED, places_of};
use super::labels::Labels;
use super::legend::Legend;
use super::roofs::Roofs;
use super::scale::Scale;
use super::style::{LABEL, MUTED, TICK};
use super::{MARGIN, WIDTH};
use crate::scene::{Anchor::Start, Font, Scene};

pub(super) const FRAME_SIDES: (f64, f64) = (88.0, 680.0);
const FRAME_HEIGHT: f64 = 450.0;
/// Beyond this many, further markers would only hide one another.
pub(super) const MOST_MARKERS: usize = 2000;

pub(super) struct Panel<'a> {
    /// What the roofs were measured on, and what counted the work.
    pub captions: [String; 2],
    /// Of the horizontal and the vertical axis.
    pub titles: [&'static str; 2],
    pub roofs: Roofs,
    /// The longest first.
    pub kernels: Vec<Kernel<'a>>,
    /// The points that have no place.
    pub absent: Vec<&'a Point>,
    pub scale: Scale,
}

impl<'a> Panel<'a> {
    /// One for each device on which a point has a place, and at least one.
    pub fn all(roofline: &'a Roofline, before: &[Point]) -> Vec<Self> {
        let of = |device| Self::of(roofline, device, before);
        let mut panels = Vec::from([Device::Gpu, Device::Cpu].map(of));
        panels.retain(|panel| !panel.kernels.is_empty());
        if panels.is_empty() {
            let first = roofline.points.first();
            panels.push(of(first.map_or(Device::Cpu, |point| point.device)));
        }
        panels
    }

    fn of(roofline: &'a Roofline, device: Device, before: &[Point]) -> Self {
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
        let kernels: Vec<Kernel> = (numbered.into_iter().enumerate())
            .map(|(nth, it)| Kernel::new(nth, it, drawn[0], before.get(&it.1.key()).copied()))
            .collect();
        let triad = roofline.triad(device);
        let roofs = Roofs::for_points(roofline.roofs_on(device).chain(&triad), &drawn);
        let captions = [
            roofline.describe_roofs(device),
            roofline.describe_counts(device),
        ];
        let performance = match roofline.ranks {
            ..=1 => "Performance (GFLOP/s)",
            _ => "Performance per rank (GFLOP/s)",
        };
        Self {
            captions: captions.map(|caption| printable(&caption)),
            titles: ["Arithmetic intensity (FLOP/byte)", performance],
            scale: Scale::choose(&roofs.extent(), &kernels),
            roofs,
            kernels,
            absent,
        }
    }

    /// Adds the panel beneath what `scene` has.
    pub fn draw(mut self, scene: &mut Scene) {
        let mut y = scene.size.1;
        let fonts = [
            LABEL,
            Font {
                colour: MUTED,
                ..TICK
            },
        ];
        for (caption, font) in self.captions.iter().zip(fonts) {
            for line in font.wrap(caption, WIDTH - 2.0 * MARGIN).iter().take(3) {
                y += font.size + 6.0;
                scene.write(line, font, (MARGIN, y), Start);
            }
        }
        let top = y + 16.0;
        let axes = Axes {
            x: Axis::around(self.scale.x, FRAME_SIDES),
            y: Axis::around(self.scale.y, (top + FRAME_HEIGHT, top)),
        };
        (self.kernels.iter_mut()).for_each(|kernel| kernel.drop_distant_levels(&axes));
        axes.draw(scene, self.titles[0], self.titles[1]);
        self.fill_frame(scene, &axes);

        let mut legend = Legend {
            scene,
            left: FRAME_SIDES.1 + 20.0,
            right: WIDTH - MARGIN,
            y: top,
        };
        legend.list(&self.kernels);
        legend.levels(&self.kernels);
        legend.explain(&self.kernels, &self.absent, &axes);
        scene.size.1 = legend.y.max(top + FRAME_HEIGHT + 46.0) + MARGIN;
    }

    /// Markers come last, so that a label which finds no free place still hides none.
    fn fill_frame(&self, scene: &mut Scene, axes: &Axes) {
        let kernels = &self.kernels[..self.kernels.len().min(MOST_MARKERS)];
        let (named, unnamed) = kernels.split_at(kernels.len().min(NAMED));
        let mut labels = Labels::new(axes);
        (kernels.iter()).for_each(|kernel| kernel.reserve_room(axes, &mut labels));
        self.roofs.draw_lines(scene, axes, &mut labels);
        for draw in [Kernel::draw_lines, Kernel::draw_number] {
            (named.iter()).for_each(|kernel| draw(kernel, scene, axes, &mut labels));
        }
        self.roofs.draw_labels(scene, axes, &mut labels);
        // Grey markers lie beneath all others, and large ones beneath small ones.
        (unnamed.iter().chain(named)).for_each(|kernel| kernel.draw_markers(scene, axes));
    }
}
