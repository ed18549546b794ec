//! The settings that belong to no single component.

use super::value::{Form, Setting};

/// Declares each setting as a constant named like its variable, and lists them all.
macro_rules! general_settings {
    ($($name:ident: $form:expr, $default:literal, $help:literal;)*) => {
        $(
            #[doc = $help]
            pub const $name: Setting = Setting {
                name: concat!("KROOF_", stringify!($name)),
                form: $form,
                default: $default,
                help: $help,
            };
        )*
        /// The settings that belong to no single component.
        pub static GENERAL: &[Setting] = &[$($name),*];
    };
}

general_settings! {
    COMPONENTS: Form::List, "",
        "The components to run; `wall_clock` always does. Unset: also `cupti_activity` in a CUDA program";
    OUTPUT: Form::Path, "",
        "The folder for the results. Unset: one for each run under `kroof-output/`";
    OUTPUT_PREFIX: Form::Text, "",
        "Text to put in the names of the profiles, after `profile-`";
    RUN_ID: Form::Text, "",
        "Ties processes into one run. Unset: taken from the MPI launcher or Slurm";
    CACHE_DIR: Form::Path, "",
        "Holds the tool library and the roofs. Unset: `kroof` in the user's cache folder";
    FENCE: Form::Choice(&["auto", "on", "off"]), "auto",
        "Whether to fence around kernels; `auto` does so only on a back end that cannot be timed otherwise";
    TIME_EVERY_CALL: Form::Flag, "off",
        "Measure every call; else calls that are very short and very frequent are all counted, and a sample of them is measured";
    CHECKPOINT: Form::Number { min: 0.0, max: 1e6 }, "60",
        "Seconds between saves of a running profile; 0 for none";
    SIGNALS: Form::Flag, "on",
        "Save the profile when a signal, a crash or `_exit` ends the program";
    BACKTRACE: Form::Flag, "off",
        "Print a backtrace on a crash";
    SUMMARY: Form::Flag, "off",
        "Have the library print the slowest kernels to standard error at the end";
    QUIET: Form::Flag, "off",
        "Keep the library from printing its warnings and where it saved; they stay in the profile";
    FLAT: Form::Flag, "off",
        "Save one node for each label, all directly under the root";
    MAX_DEPTH: Form::Number { min: 0.0, max: 1e9 }, "",
        "Save the tree only to this depth; deeper time stays in the node above";
    FILTER: Form::Pattern, "",
        "Save only the labels that match; other kernels share one node";
    ONLY: Form::Pattern, "", "Measure only inside the regions whose label matches; the rest is left out";
    ONLY_CALLS: Form::Range, "", "Measure only these calls of those regions, counted from 1: `10-20`, `10-` or `10`";
    PATH_MEMORY_MB: Form::Number { min: 1.0, max: 1e6 }, "256",
        "The memory, in MB, that a process may use for call paths; further paths share an overflow node";
    ROOFLINE_EXACT: Form::Flag, "off",
        "Count every launch of this one run, which slows them all";
    ROOFLINE_FILTER: Form::Pattern, "",
        "Count only the kernels whose label matches";
    SIMULATE_CACHE: Form::Flag, "off",
        "Simulate this machine's caches, for a roofline point at each memory level";
    SOURCE_TEXT: Form::Flag, "on",
        "Let the command copy the hot source lines and their neighbours into profiles, pages and its output";
    DEBUG_DIR: Form::Path, "",
        "A folder of separate debug files, which the command searches before `/usr/lib/debug`";
    LAUNCHER: Form::Text, "",
        "Set by `kroof run` for the programs that it starts, to tell them that it will report";
}
