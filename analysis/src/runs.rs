//! Finds the profiles beneath some paths, and groups them into runs.
//!
//! MPI launches that share a run id are told apart, since in one launch a rank is one process. Further
//! initialisations of Kokkos, and the processes of a run without MPI, are added up and are not ranks. Two
//! saves of one profile, or a merged profile beside its ranks, count once. A damaged file is an error,
//! unless an earlier run left it in another folder.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::time::UNIX_EPOCH;

use kroof_core::profile::{Metadata, Origin, Profile};
use kroof_core::text::printable;

use crate::merge::Merger;
use crate::namesakes::{self, Namesakes};
use crate::read::{Head, read_head, read_profile};
use crate::{Error, units};

/// How many levels of folders are searched.
const MAX_FOLDER_DEPTH: usize = 4;
/// The most files that are parsed at once.
const MAX_READERS: usize = 4;

/// The profiles of one run.
#[derive(Debug)]
pub struct Run {
    /// In the order of their ranks, and never empty.
    parts: Vec<Part>,
}

/// One file of a run.
#[derive(Debug)]
struct Part {
    path: PathBuf,
    run: String,
    /// None in a merged profile.
    rank: Option<u32>,
    ranks: Option<u32>,
    /// The host and the process id.
    process: (String, u32),
    /// Whether that is a forked worker, which goes with the process that started its program.
    forked_from: Option<u32>,
    /// Tells apart the files of a rank that do not say which process wrote them.
    repeat: u32,
    initialisation: u32,
    started: f64,
    modified: f64,
    is_checkpoint: bool,
    imported: Option<Origin>,
    namesakes: Namesakes,
    /// The content of a pipe, which can be read only once.
    piped: Option<Box<Profile>>,
}

/// Every run beneath `paths`, oldest first. There is at least one.
pub fn find_runs(paths: &[PathBuf]) -> Result<Vec<Run>, Error> {
    let mut parts = Vec::new();
    for path in list_files(paths)? {
        parts.push(Part::read(path)?);
    }
    Ok(group(parts))
}

/// The newest run beneath `paths` and, if that leaves anything out, a sentence that says so.
pub fn newest_run(paths: &[PathBuf]) -> Result<(Run, Option<String>), Error> {
    let (mut parts, mut unreadable) = (Vec::new(), Vec::new());
    for path in list_files(paths)? {
        match Part::read(path.clone()) {
            Ok(part) => parts.push(part),
            Err(error) => unreadable.push((path, error)),
        }
    }
    let mut runs = group(parts);
    let newest = runs.pop();
    let mut notes = Vec::new();
    if let (Some(newest), false) = (&newest, runs.is_empty()) {
        notes.push(format!(
            "Found {} runs; using the newest, {}.",
            runs.len() + 1,
            newest.describe()
        ));
    }
    // What an earlier run left damaged in another folder need not stand in the way.
    let is_from_earlier_run = |path: &PathBuf| {
        newest.as_ref().is_some_and(|run| {
            !paths.contains(path)
                && modified(path) < run.started()
                && run.files().all(|file| file.parent() != path.parent())
        })
    };
    let skipped = unreadable.len();
    if let Some((_, error)) = unreadable
        .into_iter()
        .find(|(path, _)| !is_from_earlier_run(path))
    {
        return Err(error);
    }
    if skipped > 0 {
        notes.push(format!(
            "Left out {} of earlier runs.",
            units::counted(skipped as u64, "unreadable file")
        ));
    }
    let newest = newest.expect("each listed file gives a run or an error");
    Ok((newest, (!notes.is_empty()).then(|| notes.join(" "))))
}

impl Run {
    /// The value of `metadata.run`.
    pub fn id(&self) -> &str {
        &self.parts[0].run
    }

    /// The other tool that measured it, if it was imported.
    pub fn origin(&self) -> Option<&Origin> {
        self.parts[0].imported.as_ref()
    }

    /// Its files, in the order of their ranks.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().map(|part| part.path.as_path())
    }

    /// The folder of its first file.
    pub fn folder(&self) -> &Path {
        let first = &self.parts[0];
        first
            .path
            .parent()
            .filter(|folder| first.piped.is_none() && *folder != Path::new(""))
            .unwrap_or(Path::new("."))
    }

    /// Each of its profiles, unmerged, in the order of their ranks.
    pub fn profiles(&self) -> impl Iterator<Item = Result<Profile, Error>> {
        let all = self.namesakes();
        self.parts.iter().map(move |part| part.load(&all))
    }

    fn namesakes(&self) -> Namesakes {
        let mut all = Namesakes::new();
        self.parts
            .iter()
            .for_each(|part| namesakes::extend(&mut all, &part.namesakes));
        all
    }

    /// The whole run as one profile, merged if it has several files or should have.
    pub fn load(&self) -> Result<Profile, Error> {
        let all = &self.namesakes();
        if let [only] = &self.parts[..]
            && (only.rank.is_none() || only.ranks <= Some(1))
        {
            return only.load(all);
        }
        let readers = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MAX_READERS)
            .min(self.parts.len());
        std::thread::scope(|scope| {
            let start_reader = |first: usize| {
                let (sender, receiver) = sync_channel(0);
                let share = self.parts.iter().skip(first).step_by(readers);
                let read = move || {
                    share
                        .map(|part| part.load(all))
                        .all(|profile| sender.send(profile).is_ok())
                };
                std::thread::Builder::new()
                    .spawn_scoped(scope, read)
                    .ok()
                    .map(|_| receiver)
            };
            let queues: Vec<_> = (0..readers).map(start_reader).collect();
            let mut profiles = self
                .parts
                .iter()
                .zip(queues.iter().cycle())
                .map(|(part, queue)| {
                    queue
                        .as_ref()
                        .and_then(|queue| queue.recv().ok())
                        .unwrap_or_else(|| part.load(all))
                });
            let mut merger = Merger::new(profiles.next().expect("a run has a file")?);
            profiles.try_for_each(|profile| profile.map(|profile| merger.add(profile)))?;
            Ok(merger.finish())
        })
    }

    fn started(&self) -> f64 {
        let start = |part: &Part| {
            if part.started > 0.0 {
                part.started
            } else {
                part.modified
            }
        };
        self.parts.iter().map(start).fold(f64::INFINITY, f64::min)
    }

    fn describe(&self) -> String {
        let place = if self.parts.len() == 1 {
            &self.parts[0].path
        } else {
            self.folder()
        };
        let (id, started) = (self.id(), units::date(self.started()));
        printable(format!("{id} of {started}, in {}", place.display()).trim_start())
    }
}

impl Part {
    fn read(path: PathBuf) -> Result<Self, Error> {
        let piped = if path.is_file() {
            None
        } else {
            Some(Box::new(read_profile(&path)?))
        };
        let Head { metadata, ended_by } = piped
            .as_deref()
            .map_or_else(|| read_head(&path), |profile| Ok(Head::of(profile)))?;
        let Metadata {
            run,
            rank,
            ranks,
            host,
            pid,
            forked_from,
            initialisation,
            started,
            imported,
            namesakes,
            ..
        } = metadata;
        let (modified, is_checkpoint) = (modified(&path), ended_by == "checkpoint");
        Ok(Self {
            path,
            run,
            rank,
            ranks,
            process: (host, pid),
            forked_from,
            repeat: 0,
            initialisation,
            started,
            modified,
            is_checkpoint,
            imported,
            namesakes,
            piped,
        })
    }

    fn load(&self, all: &Namesakes) -> Result<Profile, Error> {
        let piped = self.piped.as_deref().cloned();
        let mut profile = piped.map_or_else(|| read_profile(&self.path), Ok)?;
        namesakes::renumber(&mut profile, all);
        Ok(profile)
    }

    /// Whether it names no process and no start, so that nothing shows it to be a copy of another.
    fn is_anonymous(&self) -> bool {
        self.process.1 == 0 && self.started == 0.0
    }

    /// Whether both are saves of one initialisation, such as a checkpoint and the final profile.
    fn is_copy_of(&self, other: &Self) -> bool {
        (self.rank, &self.process, self.initialisation, self.started)
            == (
                other.rank,
                &other.process,
                other.initialisation,
                other.started,
            )
    }
}

fn modified(path: &Path) -> f64 {
    let time = path.metadata().and_then(|about| about.modified()).ok();
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .map_or(0.0, |since| since.as_secs_f64())
}

/// The files that `paths` name, and the `profile*.json` in their folders, each once.
fn list_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    let mut empty_folder = None;
    for path in paths {
        let before = files.len();
        if path
            .metadata()
            .map_err(|error| Error::new(path, error))?
            .is_dir()
        {
            files.extend(files_in(path, |name| {
                name.starts_with("profile") && name.ends_with(".json")
            })?);
        } else {
            files.push(path.clone());
        }
        if files.len() == before {
            empty_folder.get_or_insert(path.as_path());
        }
    }
    if files.is_empty() {
        let cause = "no profile*.json here; `kroof run -- PROGRAM` makes one, and a profile of another name must be given as a file";
        return Err(Error::new(empty_folder.unwrap_or(Path::new(".")), cause));
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// The files beneath `folder` whose name, in lower case, `is_wanted`.
pub(crate) fn files_in(folder: &Path, is_wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    list_folder(folder, MAX_FOLDER_DEPTH, is_wanted, &mut files)
        .map_err(|error| Error::new(folder, error))?;
    Ok(files)
}

fn list_folder(
    folder: &Path,
    levels: usize,
    is_wanted: fn(&str) -> bool,
    files: &mut Vec<PathBuf>,
) -> std::io::Result<()> {
    let mut entries = folder.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let (name, path) = (
            entry.file_name().to_string_lossy().to_ascii_lowercase(),
            entry.path(),
        );
        if is_wanted(&name) && path.is_file() {
            files.push(path);
        } else if levels > 1 && !name.starts_with('.') && path.is_dir() {
            match list_folder(&path, levels - 1, is_wanted, files) {
                // A shared folder can hold other users' runs.
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {}
                other => other?,
            }
        }
    }
    Ok(())
}

fn group(parts: Vec<Part>) -> Vec<Run> {
    let mut by_id: BTreeMap<_, Vec<Part>> = BTreeMap::new();
    let mut whole = Vec::new();
    for part in parts {
        if part.rank.is_none() || part.run.is_empty() {
            whole.push(part);
        } else {
            by_id
                .entry((part.run.clone(), part.ranks))
                .or_default()
                .push(part);
        }
    }
    let mut runs = Vec::new();
    for mut parts in by_id.into_values() {
        // The last save of an initialisation comes first, and stays.
        parts.sort_by(|a, b| {
            let order = (a.rank.cmp(&b.rank)).then(a.started.total_cmp(&b.started));
            order
                .then((&a.process, a.initialisation).cmp(&(&b.process, b.initialisation)))
                .then(a.is_checkpoint.cmp(&b.is_checkpoint))
                .then_with(|| {
                    if a.is_anonymous() {
                        a.path.cmp(&b.path)
                    } else {
                        b.modified.total_cmp(&a.modified)
                    }
                })
        });
        parts.dedup_by(|later, kept| {
            later.is_copy_of(kept) && (later.is_checkpoint || !later.is_anonymous())
        });
        for alike in parts.chunk_by_mut(Part::is_copy_of) {
            (0..)
                .zip(alike)
                .for_each(|(repeat, part)| part.repeat = repeat);
        }
        runs.extend(split_launches(parts).into_iter().map(|parts| Run { parts }));
    }
    // A merged profile beside its ranks, or beside a copy, is not a further run.
    let mut known: HashSet<_> = runs
        .iter()
        .map(|run| (run.id().to_owned(), run.started().to_bits()))
        .collect();
    whole.sort_by(|a, b| b.modified.total_cmp(&a.modified));
    let alone = whole.into_iter().map(|part| Run { parts: vec![part] });
    runs.extend(alone.filter(|run| {
        run.id().is_empty() || known.insert((run.id().to_owned(), run.started().to_bits()))
    }));
    runs.sort_by(|a, b| a.started().total_cmp(&b.started()));
    runs
}

/// Tells apart MPI launches that share an id: in one launch, a rank is one process.
///
/// `parts` come, and go, in the order of rank and start.
fn split_launches(parts: Vec<Part>) -> Vec<Vec<Part>> {
    if parts
        .iter()
        .all(|part| part.rank == Some(0) && part.ranks.is_none() && part.repeat == 0)
    {
        return vec![parts];
    }
    let (mut launches, mut pending) = (Vec::new(), vec![parts]);
    while let Some(parts) = pending.pop() {
        // For each file, which of its rank's processes wrote it, and when that process began.
        let mut processes = Vec::with_capacity(parts.len());
        let mut per_rank = HashSet::new();
        for of_rank in parts.chunk_by(|a, b| a.rank == b.rank) {
            let (mut seen, mut firsts) = (BTreeMap::new(), BTreeMap::new());
            for part in of_rank {
                let family = (
                    &part.process.0,
                    part.forked_from.unwrap_or(part.process.1),
                    part.repeat,
                );
                // Containers give different processes one id, and each has its first initialisation.
                let firsts: &mut usize = firsts.entry(family).or_default();
                *firsts += usize::from(part.initialisation == 0 && part.forked_from.is_none());
                let next = (seen.len(), part.started);
                processes.push(*seen.entry((family, (*firsts).max(1))).or_insert(next));
            }
            per_rank.insert(seen.len());
        }
        let mut starts: Vec<f64> = processes.iter().map(|process| process.1).collect();
        starts.sort_by(f64::total_cmp);
        let longest_pause = starts
            .windows(2)
            .filter(|pair| pair[0] < pair[1])
            .max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
        // Where a launch lost a rank, counting each rank's processes would mix launches up.
        let cut = longest_pause
            .filter(|_| per_rank.len() > 1)
            .map(|pair| pair[1]);
        let mut pieces: BTreeMap<usize, Vec<Part>> = BTreeMap::new();
        for (part, (number, started)) in parts.into_iter().zip(processes) {
            pieces
                .entry(cut.map_or(number, |cut| usize::from(started >= cut)))
                .or_default()
                .push(part);
        }
        if cut.is_some() {
            &mut pending
        } else {
            &mut launches
        }
        .extend(pieces.into_values());
    }
    launches
}
