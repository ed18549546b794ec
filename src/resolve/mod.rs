//! Gives the profiles that a command reads their functions, lines, source text and hotspots.

mod write_back;

use std::collections::HashSet;

use anyhow::Result;
use kroof_analysis::explain::Unnamed;
use kroof_analysis::hotspots;
use kroof_analysis::roofline::{Machine, Roofline, Survey};
use kroof_analysis::runs::Run;
use kroof_components::REGISTRY;
use kroof_core::profile::{Address, Code, Profile};
use kroof_core::settings::{DEBUG_DIR, SOURCE_TEXT, Settings};
use kroof_symbols::{Resolver, sampled_addresses};

pub use write_back::update_if_safe;

/// This many of a run's profiles keep what was found for all of its ranks. A thousand copies would
/// be slow to write and large.
const MOST_COPIES: usize = 16;
/// A line with less of its kernel's time is not hot, and its text is not taken.
const HOT_SHARE: f64 = 0.01;

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct SourceArgs {
    /// Show no source text, and add none to the profiles, as KROOF_SOURCE_TEXT=off does
    #[arg(long)]
    pub no_source: bool,
}

impl SourceArgs {
    /// The variable that records the choice in a program's profiles, for later commands.
    pub fn variable(self) -> Option<(&'static str, &'static str)> {
        self.no_source.then_some((SOURCE_TEXT.name, "off"))
    }
}

/// A run whose ranks have been surveyed one by one.
pub struct Gathered<'a> {
    run: &'a Run,
    survey: Survey,
    sampled: HashSet<Address>,
    allows_text: bool,
}

/// Reads each profile of `run` once, and lets `visit` see it.
pub fn gather(run: &Run, mut visit: impl FnMut(&Profile)) -> Result<Gathered<'_>> {
    let mut gathered = Gathered {
        run,
        survey: Survey::default(),
        sampled: HashSet::new(),
        allows_text: true,
    };
    for profile in run.profiles() {
        let profile = profile?;
        gathered.survey.add(&profile);
        gathered.sampled.extend(sampled_addresses(&profile.tree));
        gathered.allows_text &= allows_text(&profile);
        visit(&profile);
    }
    Ok(gathered)
}

/// Reads runs, and leaves their profiles able to explain themselves on another machine.
pub struct Reader {
    resolver: Resolver,
    /// Whether to take source text, if this command was told. Else the run's own setting holds.
    with_text: Option<bool>,
}

impl Reader {
    pub fn new(args: SourceArgs) -> Self {
        let settings = Settings::from_environment(REGISTRY);
        let with_text = match args.no_source {
            true => Some(false),
            false => settings
                .is_set(&SOURCE_TEXT)
                .then(|| settings.flag(&SOURCE_TEXT)),
        };
        Self {
            resolver: Resolver::new(settings.path(&DEBUG_DIR)),
            with_text,
        }
    }

    /// `run` as one profile, to be shown.
    pub fn load(&mut self, run: &Run) -> Result<Profile> {
        let (mut profile, unnamed) = self.load_as_saved(run)?;
        unnamed.show_in_tree(&mut profile.tree);
        Ok(profile)
    }

    /// `run` with its lines and their text, but without the diagnoses, which take far longer. Nothing is saved.
    pub fn load_lines(&mut self, run: &Run) -> Result<Profile> {
        let mut profile = run.load()?;
        self.resolver.resolve(&mut profile.code, []);
        if self.with_text.unwrap_or(allows_text(&profile)) {
            let lines = profile.code.locations.iter();
            let lines = Vec::from_iter(lines.filter_map(|it| it.place.line.clone()));
            let lines = lines.iter().map(|it| (it.file.as_str(), it.line));
            self.resolver.add_source_text(&mut profile.code, lines);
        } else {
            profile.code.sources.clear();
        }
        Ok(profile)
    }

    /// `run` as one profile, with the names that a file has.
    pub fn load_as_saved(&mut self, run: &Run) -> Result<(Profile, Unnamed)> {
        let mut profile = run.load()?;
        if profile.code.modules.is_empty() {
            return Ok((profile, Unnamed::default()));
        }
        let sampled = sampled_addresses(&profile.tree);
        let is_new = self.resolver.resolve(&mut profile.code, sampled);
        let (roofline, allows_text) = (Roofline::of(&profile), allows_text(&profile));
        self.complete(run, &mut profile.code, &roofline, allows_text, is_new);
        profile.hotspots = hotspots::of(&profile);
        if run.files().nth(1).is_some() {
            hotspots::add_waiting(&mut profile, run.profiles())?;
        }
        Ok((profile, Unnamed::of(&roofline)))
    }

    /// The roofline of a gathered run. `supply_roofs` may add to the roofs of each node.
    pub fn roofline(
        &mut self,
        gathered: Gathered,
        supply_roofs: impl FnMut(&mut Machine),
    ) -> Roofline {
        let Gathered {
            run,
            mut survey,
            sampled,
            allows_text,
        } = gathered;
        let is_new = self.resolver.resolve(survey.code_mut(), sampled);
        let mut code = survey.code_mut().clone();
        let mut roofline = survey.finish(supply_roofs);
        self.complete(run, &mut code, &roofline, allows_text, is_new);
        roofline.sources = code.sources;
        Unnamed::of(&roofline).show_in_roofline(&mut roofline);
        roofline
    }

    /// Gives `code` the text of the hot lines, or takes all text away, and saves what is new.
    fn complete(
        &mut self,
        run: &Run,
        code: &mut Code,
        roofline: &Roofline,
        run_allows_text: bool,
        mut is_new: bool,
    ) {
        if self.with_text.unwrap_or(run_allows_text) {
            let diagnoses = roofline.points.iter().flat_map(|point| &point.diagnosis);
            let hot = (diagnoses.flat_map(|diagnosis| &diagnosis.lines))
                .filter(|line| line.share >= HOT_SHARE)
                .filter_map(|line| Some((line.file.as_deref()?, line.line?)));
            is_new |= self.resolver.add_source_text(code, hot);
        } else {
            code.sources.clear();
        }
        if is_new {
            // The instructions stay with the ranks that ran them.
            let found = Code {
                instructions: Default::default(),
                ..code.clone()
            };
            let add = |profile: &mut Profile| {
                profile.code.absorb(&found);
                profile.hotspots = hotspots::of(profile);
                true
            };
            for file in run.files().take(MOST_COPIES) {
                update_if_safe(file, add);
            }
        }
    }
}

fn allows_text(profile: &Profile) -> bool {
    let setting = profile.metadata.settings.get(SOURCE_TEXT.name);
    setting.is_none_or(|value| value == "on")
}
