//! The column that names the kernels and explains the marks.

use kroof_analysis::roofline::Point;
use kroof_analysis::units::percent;
use kroof_core::profile::Level;
use kroof_core::text::printable;

use super::axes::Axes;
use super::kernels::{Kernel, NAMED};
use super::style::{BODY, FRAME, MUTED, Marker, NOTE, UNNAMED};
use crate::scene::Anchor::{self, End, Start};
use crate::scene::{Font, Scene};

const ROW: f64 = 19.0;
const NAME_INDENT: f64 = 41.0;
const NOTE_ROW: f64 = 15.5;

pub(super) const OFF_SCALE: &str = "An arrow at the frame: off the scale.";
pub(super) const LEVELS_LEFT_OUT: &str = "Levels with next to no traffic are left out.";

pub(super) struct Legend<'a> {
    pub scene: &'a mut Scene,
    pub left: f64,
    pub right: f64,
    /// The baseline of the last line.
    pub y: f64,
}

impl Legend<'_> {
    pub fn list(&mut self, kernels: &[Kernel]) {
        if kernels.is_empty() {
            return;
        }
        let compares = kernels.iter().any(|kernel| kernel.before.is_some());
        self.y += 10.0;
        let heading = if compares {
            "Change in time"
        } else {
            "Share of run"
        };
        self.write("Kernel", BODY.bold(), self.left, Start);
        self.write(heading, BODY.bold(), self.right, End);
        self.rule(6.0);
        // The longest kernels may take a second line, for as long as there is room beside the frame.
        let mut spare_lines = (NAMED + 5).saturating_sub(kernels.len().min(NAMED + 1));
        let titles: Vec<_> = (kernels.iter().take(NAMED))
            .map(|it| printable(&it.point.title()))
            .collect();
        for (kernel, title) in kernels.iter().zip(&titles) {
            let Some(number) = kernel.label() else { break };
            let (point, start) = (kernel.point, self.scene.checkpoint());
            let figure = match kernel.before {
                Some((.., seconds)) => {
                    format!("{:+.0}%", (point.measured_seconds / seconds - 1.0) * 100.0)
                        .replace('-', "−")
                }
                None if compares => "new".to_owned(),
                None => percent(point.share_of_run),
            };
            let marker = Marker {
                radius: 5.5,
                ..kernel.marker(Level::Core)
            };
            let rest = self.row(
                marker,
                &told_apart(title, &titles),
                &figure,
                spare_lines > 0,
            );
            self.write(&number, BODY.bold(), self.left + 18.0, End);
            if let Some(rest) = rest {
                (self.y, spare_lines) = (self.y + NOTE_ROW, spare_lines - 1);
                let x = self.left + NAME_INDENT;
                self.write(&BODY.fit(&rest, self.right - x), BODY, x, Start);
            }
            self.scene.group(start, &kernel.tag());
        }
        let unnamed: Vec<&Point> = kernels.iter().skip(NAMED).map(|it| it.point).collect();
        if !unnamed.is_empty() {
            let marker = Marker::of_level(Level::Core, 4.0, UNNAMED);
            let share = if compares { "" } else { &share_of(&unnamed) };
            self.row(marker, &format!("{} more", unnamed.len()), share, false);
        }
        self.rule(8.0);
        self.y += 4.0;
    }

    /// Text on the current line.
    fn write(&mut self, text: &str, font: Font, x: f64, anchor: Anchor) {
        self.scene.write(text, font, (x, self.y), anchor);
    }

    /// A line across the column, `gap` further down.
    fn rule(&mut self, gap: f64) {
        self.y += gap;
        (self.scene).line((self.left, self.y), (self.right, self.y), 0.75, FRAME);
    }

    /// Returns what is left of a name that `may_break`; any other is shortened.
    fn row(&mut self, marker: Marker, name: &str, figure: &str, may_break: bool) -> Option<String> {
        self.y += ROW;
        marker.draw(self.scene, (self.left + 29.0, self.y - 4.5));
        let room = self.right - self.left - NAME_INDENT - 9.0 - BODY.width(figure);
        let (first, rest) = if may_break {
            BODY.split(name, room)
        } else {
            (name, "")
        };
        self.write(&BODY.fit(first, room), BODY, self.left + NAME_INDENT, Start);
        self.write(figure, BODY, self.right, End);
        (!rest.is_empty()).then(|| rest.to_owned())
    }

    /// The shapes of the memory levels that are on the plot.
    pub fn levels(&mut self, kernels: &[Kernel]) {
        let is_drawn = |level: &Level| {
            kernels
                .iter()
                .flat_map(|k| &k.places)
                .any(|(drawn, _)| drawn == level)
        };
        let levels: Vec<Level> = Level::ALL.into_iter().filter(is_drawn).collect();
        if levels.iter().all(|&level| level == Level::Core) {
            return;
        }
        self.y += ROW;
        let mut x = self.left;
        for level in levels {
            Marker::of_level(level, 4.5, MUTED).draw(self.scene, (x + 6.0, self.y - 4.0));
            self.write(level.as_str(), BODY, x + 16.0, Start);
            x += BODY.width(level.as_str()) + 29.0;
        }
        self.y += 4.0;
    }

    /// Explains each mark that is on the plot, and the points that are not.
    pub fn explain(&mut self, kernels: &[Kernel], absent: &[&Point], axes: &Axes) {
        if kernels.iter().any(|it| it.is_off_scale(axes)) {
            self.note(OFF_SCALE);
        }
        if kernels.iter().any(|it| it.lacks_a_level(axes)) {
            self.note(LEVELS_LEFT_OUT);
        }
        notes(kernels, absent).iter().for_each(|it| self.note(it));
    }

    fn note(&mut self, text: &str) {
        for line in NOTE.wrap(text, self.right - self.left) {
            self.y += NOTE_ROW;
            self.write(&line, NOTE, self.left, Start);
        }
    }
}

/// `name`; or, if it is long and `others` have its ends, only those ends and the places where they differ.
fn told_apart(name: &str, others: &[String]) -> String {
    const END: usize = 8;
    let own: Vec<char> = name.chars().collect();
    let shared = |other: &String| {
        let head = name
            .chars()
            .zip(other.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let tail = name
            .chars()
            .rev()
            .zip(other.chars().rev())
            .take_while(|(a, b)| a == b);
        (head >= END && tail.count() >= END && other != name).then_some(head)
    };
    let forks: Vec<usize> = others.iter().filter_map(shared).collect();
    if forks.is_empty() || own.len() <= 5 * END {
        return name.into();
    }
    let is_kept = |at: usize| {
        at < END
            || at + END >= own.len()
            || forks.iter().any(|&fork| (fork - 3..fork + 6).contains(&at))
    };
    let spell = |(at, &character)| match is_kept(at) {
        true => Some(character),
        false => is_kept(at - 1).then_some('…'),
    };
    own.iter().enumerate().filter_map(spell).collect()
}

/// The notes that hold whatever the axes are.
pub(super) fn notes(kernels: &[Kernel], absent: &[&Point]) -> Vec<String> {
    let any = |test: fn(&Kernel) -> bool| kernels.iter().any(test);
    let marks = [
        (kernels.is_empty(), "No kernel has a place on the roofline."),
        (!kernels.is_empty(), "A marker's area follows its time."),
        (
            any(|k| k.before.is_some()),
            "Arrows run from before to after.",
        ),
        (any(|k| k.ranks().is_some()), "Bars span the ranks."),
        (any(|k| k.point.estimate), "Hollow: an estimate."),
        (
            any(|k| k.point.incomplete),
            "Hollow with ↑: not all work was counted.",
        ),
        (any(|k| k.point.above_roof), "! Above its roof."),
    ];
    let used = marks.into_iter().filter(|(is_used, _)| *is_used);
    let mut notes: Vec<String> = used.map(|(_, text)| text.into()).collect();
    let (idle, unknown): (Vec<&Point>, _) =
        absent.iter().partition(|point| point.flops == Some(0.0));
    for (points, why) in [(idle, "with no FLOPs"), (unknown, "not measured")] {
        if !points.is_empty() {
            let (count, share) = (points.len(), share_of(&points));
            notes.push(format!("Not drawn: {count} {why} ({share})."));
        }
    }
    notes
}

fn share_of(points: &[&Point]) -> String {
    percent(points.iter().map(|point| point.share_of_run).sum())
}
