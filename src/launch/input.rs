//! Standard input, which a program that runs again must read from the same place.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;

pub struct Input(Option<(File, u64)>);

impl Input {
    pub fn mark() -> Self {
        let file = io::stdin()
            .as_fd()
            .try_clone_to_owned()
            .map(File::from)
            .ok();
        Self(file.and_then(|mut file| file.stream_position().ok().map(|start| (file, start))))
    }

    /// A pipe cannot be rewound; if the program reads one, its runs are found to differ.
    pub fn rewind(&self) {
        if let Some((file, start)) = &self.0 {
            let _ = (&*file).seek(SeekFrom::Start(*start));
        }
    }
}
