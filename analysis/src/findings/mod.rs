//! The few things about a run that are worth acting on. A healthy run has none.

mod calls;
mod causes;
mod evidence;
mod overheads;
mod own_code;
mod roofs;
mod shares;

use self::evidence::Evidence;
pub use self::evidence::Finding;
use crate::view::View;

/// The most findings of a run.
const MOST: usize = 5;

/// The findings of a run, by falling possible gain.
pub fn find(view: &View) -> Vec<Finding> {
    let run = Evidence::of(view);
    let of_run = [
        calls::launch_bound,
        calls::outliers,
        shares::copies,
        shares::fences,
        shares::rank_imbalance,
        calls::slowing,
    ];
    let mut findings: Vec<Finding> = of_run.iter().filter_map(|find| find(&run)).collect();
    findings.extend(own_code::find(&run));
    findings.extend(causes::of_kernels(&run, &findings));
    findings.extend(roofs::of_kernels(&run));
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    findings.truncate(MOST);
    findings
}
