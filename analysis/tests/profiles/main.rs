//! Made-up profiles whose right answers are known, through reading, merging, reports and comparisons.

mod comparing;
mod counts;
mod exports;
mod findings;
mod made_up;
mod merging;
mod pairing;
mod points;
mod reading;
mod reports;
mod runs;
mod verdicts;
