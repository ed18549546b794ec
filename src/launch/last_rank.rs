//! Finds the last rank to finish, whose `kroof run` is the one that reports.
//!
//! Ranks meet in pairs, as in a knockout tournament. The first to reach a meeting leaves a mark in
//! the output folder and is done; the second removes the mark and goes on to the next round. Whoever
//! passes the final knows that all have finished. No rank waits or lists the folder, and making a
//! directory is atomic on every shared file system.

use std::path::Path;
use std::{fs, io};

/// Call once for each rank of `run`, when its program has ended.
pub fn is_last(folder: &Path, run: &str, rank: u32, ranks: u32) -> io::Result<bool> {
    let (mut place, mut players) = (rank, ranks);
    while players > 1 {
        let has_opponent = place ^ 1 < players;
        if has_opponent {
            let mark = folder.join(format!(".finished-{run}-{players}-{}", place / 2));
            match fs::create_dir(&mark) {
                Ok(()) => return Ok(false),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => fs::remove_dir(mark)?,
                Err(error) => return Err(error),
            }
        }
        (place, players) = (place / 2, players.div_ceil(2));
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_rank_wins_and_no_mark_is_left() {
        let folder = tempfile::tempdir().unwrap();
        for ranks in [1, 2, 3, 4, 6, 9, 16, 33] {
            // These strides share no factor with any of the sizes, so each visits every rank.
            for stride in [1, 5, 7, 31] {
                for turn in 1..=ranks {
                    let last = is_last(folder.path(), "run", turn * stride % ranks, ranks).unwrap();
                    assert_eq!(
                        last,
                        turn == ranks,
                        "turn {turn} of {ranks}, stride {stride}"
                    );
                }
                assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
            }
        }
    }
}
