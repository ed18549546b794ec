//! Gathers a run's profiles, one at a time, into a roofline.

use std::collections::{BTreeSet, HashMap, HashSet};

use kroof_core::profile::{Code, Device, Kind, Node, Profile, Roof, Status, Work};

use super::document::Roofline;
use super::kernel::{Kernel, Setting, Uncounted};
use super::machines::{Machine, Machines};
use super::point::key;
use super::regions::Regions;
use crate::idle::Idle;
use crate::program::Program;
use crate::times::{Breakdown, device_of, self_seconds};
use crate::units;

/// The kernels and machines of the profiles added so far.
#[derive(Default)]
pub struct Survey {
    program: String,
    run: String,
    /// Summed over the ranks.
    seconds: f64,
    kernels: Vec<Kernel>,
    places: HashMap<(String, Device, Kind), usize>,
    regions: Regions,
    idle: Idle,
    machines: Machines,
    uncounted: HashMap<Device, Uncounted>,
    notes: BTreeSet<String>,
    code: Code,
}

impl Roofline {
    /// The roofline of one profile, merged or not, under the roofs that it carries.
    pub fn of(profile: &Profile) -> Self {
        let mut survey = Survey::default();
        survey.add(profile);
        survey.finish(|_| {})
    }
}

fn is_uncounted_region(node: &Node) -> bool {
    node.kind == Kind::Region && node.work.as_ref().is_some_and(|it| it.incomplete.is_some())
}

/// The labels whose own code lacks counts only at places with little of its time. Those places would
/// rob the rest of a verdict.
fn mostly_counted_regions(root: &Node) -> HashSet<&str> {
    let mut seconds = HashMap::<&str, (f64, f64)>::new();
    for node in root
        .walk()
        .filter(|it| it.kind == Kind::Region && it.work.is_some())
    {
        let (uncounted, all) = seconds.entry(&node.label).or_default();
        let own = self_seconds(node).unwrap_or(0.0);
        *all += own;
        *uncounted += if is_uncounted_region(node) { own } else { 0.0 };
    }
    seconds.retain(|_, (uncounted, all)| *uncounted < Work::MOST_UNCOUNTED * *all);
    seconds.into_keys().collect()
}

impl Survey {
    /// Adds one process, or the merged ranks of a run.
    pub fn add(&mut self, profile: &Profile) {
        if self.program.is_empty() {
            self.program.clone_from(&profile.tree.name);
            self.run.clone_from(&profile.metadata.run);
        }
        let rank = self.machines.add(profile);
        self.code.absorb(&profile.code);
        self.regions.add(&profile.tree);
        self.idle.add(profile);
        self.seconds += Breakdown::of(&profile.tree).whole();
        if !profile.complete {
            let note = format!(
                "The run did not finish ({}); the points cover it up to there.",
                profile.ended_by
            );
            self.notes.insert(note);
        }
        let differences = profile
            .warnings
            .iter()
            .filter(|warning| warning.code == super::exact::RUNS_DIFFER);
        if let Some(warning) = differences.take(1).find(|_| self.notes.len() < 4) {
            self.notes.insert(warning.message.clone());
        }
        for device in [Device::Cpu, Device::Gpu] {
            self.uncounted
                .entry(device)
                .or_insert_with(|| why_uncounted(profile, device));
        }

        let labels = profile.ranks.iter().flat_map(|ranks| &ranks.labels);
        let spreads: HashMap<_, _> = labels
            .map(|entry| ((entry.kind, &entry.label), &entry.spread))
            .collect();
        let summed = profile
            .ranks
            .as_ref()
            .filter(|it| it.each.is_empty() && spreads.is_empty());
        let mostly_counted = mostly_counted_regions(&profile.tree);
        let mut pending = vec![&profile.tree];
        while let Some(node) = pending.pop() {
            if is_uncounted_region(node) && mostly_counted.contains(node.label.as_str()) {
                self.kernel(node).omits_places = true;
            } else if node.work.is_some() || node.kind.is_kernel() || node.kind == Kind::GpuKernel {
                let kernel = self.kernel(node);
                kernel.add(node, rank);
                kernel.summed_ranks = summed.map(|ranks| ranks.count);
                if let Some(spread) = spreads.get(&(node.kind, &node.label)) {
                    kernel.set_spread(spread);
                }
            }
            // The device kernels beneath a Kokkos kernel are parts of it.
            let is_part = |child: &Node| node.kind.is_kernel() && child.kind == Kind::GpuKernel;
            pending.extend(node.children.iter().rev().filter(|child| !is_part(child)));
        }
    }

    /// The code of all profiles so far, for the command to resolve.
    pub fn code_mut(&mut self) -> &mut Code {
        &mut self.code
    }

    fn kernel(&mut self, node: &Node) -> &mut Kernel {
        let (label, device, kind) = key(&node.label, device_of(node), node.kind);
        let place = *self
            .places
            .entry((label.to_owned(), device, kind))
            .or_insert(self.kernels.len());
        if place == self.kernels.len() {
            self.kernels.push(Kernel::new(node, device));
        }
        &mut self.kernels[place]
    }

    /// The roofline. `supply_roofs` may add to the roofs of each node that the run used.
    pub fn finish(mut self, supply_roofs: impl FnMut(&mut Machine)) -> Roofline {
        let devices: BTreeSet<Device> = self.kernels.iter().map(Kernel::device).collect();
        let counted = self
            .kernels
            .iter()
            .filter(|kernel| kernel.has_counts())
            .map(Kernel::device)
            .collect();
        let shares = self.machines.shares(&counted, supply_roofs);
        let roofs = shares.mean_roofs(&devices);
        let ranks = self.machines.rank_count();
        let seconds = self.seconds / f64::from(ranks);
        let hosts: Vec<_> = shares.machines().iter().map(|it| it.host(&roofs)).collect();
        let setting = Setting {
            run_seconds: seconds,
            run_ranks: ranks,
            roofs: &roofs,
            shares: &shares,
            program: &Program::new(&self.code),
            hosts: &hosts,
        };
        let mut points: Vec<_> = (self.kernels.into_iter())
            .map(|kernel| {
                let uncounted = &self.uncounted[&kernel.device()];
                kernel.into_point(uncounted, &setting)
            })
            .collect();
        points.sort_by(|a, b| {
            b.share_of_run
                .total_cmp(&a.share_of_run)
                .then(b.measured_seconds.total_cmp(&a.measured_seconds))
        });

        if roofs.iter().any(|roof| roof.contended) {
            self.notes.insert(
                "Other work competed while the roofs were measured, so they may be too low and were \
                 not cached; run `kroof ceilings` when the machine is idle."
                    .into(),
            );
        }
        let is_best_trial = |roof: &Roof| roof.triad_fraction.is_some() && roof.streams.is_empty();
        if roofs.iter().any(is_best_trial) {
            let note = "The bandwidth roofs are best trials of an earlier release, which no kernel sustains; `kroof ceilings` measures sustained ones for later runs.";
            self.notes.insert(note.into());
        }
        self.notes.extend(shares.note());
        let missing = self.machines.missing_ranks();
        if !missing.is_empty() {
            self.notes.insert(format!(
                "No profile was found of {}.",
                units::ranks(&missing)
            ));
        }
        let notes = self.notes.into_iter().collect();
        let gpu_idle = self.idle.ranked(setting.program, ranks.into());
        Roofline {
            version: 1,
            program: self.program,
            run: self.run,
            ranks,
            seconds,
            notes,
            roofs,
            points,
            totals: self.regions.finish(ranks),
            gpu_idle,
            sources: self.code.sources,
        }
    }
}

fn why_uncounted(profile: &Profile, device: Device) -> Uncounted {
    let name = format!("{device}_roofline");
    let component = profile.components.iter().find(|it| it.name == name);
    let is_filtered = (profile.metadata.settings).contains_key("KROOF_ROOFLINE_FILTER");
    let (reason, remedy) = match component {
        None => (
            format!("{name} was not among the run's components"),
            Some("run the program under `kroof roofline --`, or with KROOF_COMPONENTS=roofline"),
        ),
        Some(component) if component.status != Status::Active => (
            (component.reason.clone()).unwrap_or_else(|| format!("{name} did not work")),
            component.remedy.as_deref(),
        ),
        Some(_) => (
            "no launch was counted".into(),
            is_filtered.then_some("let KROOF_ROOFLINE_FILTER match its label"),
        ),
    };
    let remedy = remedy.map(Into::into);
    Uncounted { reason, remedy }
}
