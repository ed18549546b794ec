use std::path::PathBuf;

use kroof_analysis::runs::{find_runs, newest_run};
use kroof_core::profile::{Profile, WALL_TIME};
use tempfile::TempDir;

use crate::made_up::*;

/// A start time at which every file of a test is already old.
const FUTURE: f64 = 1e10;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn paths(&self) -> [PathBuf; 1] {
        [self.0.path().into()]
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn save(&self, name: &str, profile: &Profile) -> PathBuf {
        self.write(name, &serde_json::to_string(profile).unwrap())
    }

    fn save_all(&self, profiles: impl IntoIterator<Item = Profile>) {
        for (number, profile) in profiles.into_iter().enumerate() {
            self.save(&format!("profile{number}.json"), &profile);
        }
    }

    /// The seconds of each run, oldest first.
    fn seconds(&self) -> Vec<f64> {
        find_runs(&self.paths())
            .unwrap()
            .iter()
            .map(|run| run.load().unwrap().tree.total(WALL_TIME).unwrap())
            .collect()
    }
}

/// A process of its own for each start.
fn process(id: &str, started: f64, seconds: f64) -> Profile {
    let mut profile = run(seconds, []);
    (
        profile.metadata.run,
        profile.metadata.started,
        profile.metadata.pid,
    ) = (id.into(), started, started as u32);
    profile
}

#[test]
fn of_two_runs_in_one_folder_the_newest_is_taken_and_named() {
    let folder = Folder::new();
    folder.save_all([
        as_rank(process("new", 200.0, 1.0), 0, 2),
        as_rank(process("old", 100.0, 2.0), 1, 2),
    ]);
    folder.write("roofline.json", "{}");
    let (run, note) = newest_run(&folder.paths()).unwrap();
    assert_has(
        &note.unwrap(),
        "Found 2 runs; using the newest, new of 1970-01-01 00:03:20 UTC",
    );
    let ranks = run.load().unwrap().ranks.unwrap();
    assert_eq!((ranks.count, ranks.missing), (1, vec![1]));
}

#[test]
fn launches_that_share_an_id_are_not_mistaken_for_ranks() {
    let launch = |ranks: &[(u32, f64)], seconds| {
        ranks
            .iter()
            .map(|&(rank, started)| as_rank(process("id", started, seconds), rank, 2))
            .collect::<Vec<_>>()
    };
    let overlapping = Folder::new();
    overlapping.save_all(
        [
            launch(&[(0, 1.0), (1, 5.0)], 1.0),
            launch(&[(0, 2.0), (1, 6.0)], 4.0),
        ]
        .concat(),
    );
    assert_eq!(overlapping.seconds(), [2.0, 8.0]);
    let lost_a_rank = Folder::new();
    lost_a_rank.save_all(
        [
            launch(&[(0, 1.0)], 1.0),
            launch(&[(1, 50.0), (0, 51.0)], 4.0),
        ]
        .concat(),
    );
    assert_eq!(lost_a_rank.seconds(), [1.0, 8.0]);
}

#[test]
fn processes_and_initialisations_without_mpi_add_up_and_are_no_ranks() {
    let mut second = process("id", 1.0, 2.0);
    second.metadata.initialisation = 1;
    let folder = Folder::new();
    folder.save_all([process("id", 1.0, 1.0), second, process("id", 9.0, 4.0)]);
    let merged = newest_run(&folder.paths()).unwrap().0.load().unwrap();
    assert_eq!(
        (
            merged.tree.total(WALL_TIME),
            merged.tree.calls,
            merged.ranks
        ),
        (Some(7.0), 3, None)
    );
    assert_has(
        &merged.warnings[0].message,
        "3 processes or initialisations",
    );
}

#[test]
fn copies_and_merged_profiles_count_once() {
    let folder = Folder::new();
    let ranks = [0, 1].map(|rank| as_rank(process("id", 1.0, 1.0), rank, 2));
    folder.save_all(ranks.clone());
    folder.save("backup/profile0.json", &ranks[0]);
    let merged = folder.save("profile-merged.json", &merge(ranks));
    assert_eq!(folder.seconds(), [2.0]);
    let (run, note) = newest_run(&[merged.clone(), merged]).unwrap();
    assert_eq!((run.load().unwrap().ranks.unwrap().count, note), (2, None));
}

#[test]
fn a_final_profile_wins_over_a_checkpoint_that_was_copied_later() {
    let folder = Folder::new();
    let checkpoint = Profile {
        complete: false,
        ended_by: "checkpoint".into(),
        ..process("id", 1.0, 1.0)
    };
    folder.save_all([process("id", 1.0, 5.0), checkpoint]);
    assert_eq!(folder.seconds(), [5.0]);
}

#[test]
fn damage_stops_a_command_unless_it_is_in_an_earlier_run() {
    let folder = Folder::new();
    assert_has(
        &newest_run(&folder.paths()).unwrap_err().to_string(),
        "no profile*.json here",
    );
    folder.write("old/profile.json", "");
    folder.save("new/profile.json", &process("new", FUTURE, 1.0));
    assert_has(
        &newest_run(&folder.paths()).unwrap().1.unwrap(),
        "Left out 1 unreadable file",
    );
    assert_has(
        &find_runs(&folder.paths()).unwrap_err().to_string(),
        "old/profile.json: the file is empty",
    );
    folder.write("new/profile1.json", "{");
    assert_has(
        &newest_run(&folder.paths()).unwrap_err().to_string(),
        "new/profile1.json: damaged",
    );
}

#[test]
fn a_rank_that_is_cut_short_after_its_metadata_is_named() {
    let folder = Folder::new();
    let ranks = (0..9).map(|rank| as_rank(process("id", 1.0, 1.0), rank, 9));
    folder.save_all(ranks.clone());
    let whole = serde_json::to_string(&ranks.into_iter().nth(3)).unwrap();
    folder.write("profile3.json", &whole[..whole.len() - 9]);
    assert_has(
        &newest_run(&folder.paths())
            .unwrap()
            .0
            .load()
            .unwrap_err()
            .to_string(),
        "profile3.json: damaged: the JSON is cut short",
    );
}

#[test]
fn repeats_that_name_no_process_are_neither_dropped_nor_added_up() {
    let folder = Folder::new();
    folder.save_all([1.0, 2.0, 4.0].map(|seconds| process("id", 0.0, seconds)));
    let mut seconds = folder.seconds();
    seconds.sort_by(f64::total_cmp);
    assert_eq!(seconds, [1.0, 2.0, 4.0]);
}
