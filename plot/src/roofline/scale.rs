//! What the axes span: the roofs and the bulk of the kernels. An outlier stays off the scale.

use serde::Serialize;

use super::kernels::Kernel;
use crate::scene::Xy;

/// No kernel stretches an axis beyond this many decades.
const MOST_DECADES: f64 = 6.5;
/// The empty decades that an axis crosses for a long kernel, and for any other.
const GAPS: [f64; 2] = [2.0, 1.0];
/// A long kernel has this share of the run.
const LONG: f64 = 0.01;

/// The least and the greatest power of ten on each axis.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(super) struct Scale {
    pub x: (f64, f64),
    pub y: (f64, f64),
}

impl Scale {
    /// Starts from the roofs and the median kernel, and grows to each neighbour, the nearest first.
    pub fn choose(of_roofs: &[Xy], kernels: &[Kernel]) -> Self {
        let roofs = of_roofs.iter().filter_map(|&it| logarithms(it));
        let roofs = roofs.map(Self::at).reduce(Self::join);
        let mut places = Vec::new();
        for kernel in kernels {
            let share = kernel.point.share_of_run;
            if kernel.number.is_some() || share > LONG / 10.0 {
                let gap = GAPS[usize::from(share < LONG && kernel.before.is_none())];
                let own = kernel.extent().filter_map(logarithms).enumerate();
                places.extend(own.map(|(nth, it)| (Self::at(it), gap, nth == 0)));
            }
        }
        let firsts = places.iter().filter(|it| it.2).map(|it| it.0).collect();
        let bulk = median(firsts, roofs.unwrap_or_default());
        let mut scale = match (roofs, bulk) {
            (Some(roofs), Some(bulk)) => roofs.grown(bulk).unwrap_or(roofs),
            _ => roofs.or(bulk).unwrap_or_default(),
        };
        // Long kernels have the first claim on the decades that are left.
        for least in GAPS {
            loop {
                let reached = places.iter().filter_map(|&(place, gap, is_first)| {
                    // A further level far to the right has next to no traffic.
                    let is_idle = !is_first && place.x.0 > roofs.unwrap_or(scale).x.1 + 1.0;
                    let distance = scale.distance(place);
                    let is_near = gap >= least && distance > 0.0 && distance <= gap && !is_idle;
                    Some((distance, scale.grown(place).filter(|_| is_near)?))
                });
                match reached.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some((_, grown)) => scale = grown,
                    None => break,
                }
            }
        }
        if !scale.x.0.is_finite() {
            scale.x = (0.0, 0.0);
        }
        scale
    }

    /// An infinite intensity claims nothing of the horizontal axis.
    fn at((x, y): Xy) -> Self {
        Self {
            x: if x.is_finite() { (x, x) } else { (x, -x) },
            y: (y, y),
        }
    }

    fn join(self, other: Self) -> Self {
        let join = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
        Self {
            x: join(self.x, other.x),
            y: join(self.y, other.y),
        }
    }

    /// The same with `place` in it, unless that makes an axis too long.
    fn grown(self, place: Self) -> Option<Self> {
        let new = self.join(place);
        let fits = |old: (f64, f64), new: (f64, f64)| new == old || new.1 - new.0 <= MOST_DECADES;
        (fits(self.x, new.x) && fits(self.y, new.y)).then_some(new)
    }

    /// The decades by which `place` lies outside.
    fn distance(self, place: Self) -> f64 {
        let beyond = |own: (f64, f64), at: (f64, f64)| (own.0 - at.0).max(at.1 - own.1);
        let x = Some(beyond(self.x, place.x)).filter(|x| x.is_finite());
        beyond(self.y, place.y).max(x.unwrap_or(0.0)).max(0.0)
    }
}

/// None for a place that no machine reaches.
fn logarithms((x, y): Xy) -> Option<Xy> {
    let (x, y) = (x.log10(), y.log10());
    ((x.abs() < 30.0 || x == f64::INFINITY) && y.abs() < 30.0).then_some((x, y))
}

/// The middle one of `places` by distance from `origin`; of two, the nearer.
fn median(mut places: Vec<Scale>, origin: Scale) -> Option<Scale> {
    places.sort_by(|a, b| origin.distance(*a).total_cmp(&origin.distance(*b)));
    places.get(places.len().saturating_sub(1) / 2).copied()
}
