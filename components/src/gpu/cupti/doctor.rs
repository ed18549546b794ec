//! What `kroof doctor` and `kroof list` say. They try the very code that a run uses.

use kroof_core::component::{CatalogueEntry, Check, Unavailable};
use kroof_core::settings::Settings;
use kroof_cuda::Driver;
use kroof_cuda::cupti::Chip;

use super::legacy;
use super::quantity::usual_suffix;
use super::runtime::{Cuda, count, load_cupti, start};
use super::settings::METRIC_NAMES;
use crate::gpu::{session::Session, vendor::Runtime};

/// Runs `work` in a session on the first GPU.
fn on_first_gpu<T>(
    settings: &Settings,
    work: impl FnOnce(&Session<Cuda>) -> Result<T, Unavailable>,
) -> Result<T, Unavailable> {
    kroof_cuda::gpus()?;
    Driver::load()?.with_gpu(0, |context| work(&start(context, settings)?))
}

pub fn check_activity(settings: &Settings) -> Vec<Check> {
    match kroof_cuda::gpus() {
        Err(why) => vec![Check::new("driver", Err(why))],
        Ok(gpus) => {
            let models: Vec<_> = gpus.into_iter().map(|gpu| gpu.model).collect();
            let cupti = on_first_gpu(settings, |session| Ok(session.runtime.describe()));
            vec![
                Check::new("driver", Ok(models.join(", "))),
                Check::new("CUPTI", cupti),
            ]
        }
    }
}

pub fn check_metrics(settings: &Settings) -> Vec<Check> {
    if !settings.is_set(&METRIC_NAMES) {
        return check_roofline(settings);
    }
    let resolve = |session: &_| count(session, settings, [true, false])?.request;
    match on_first_gpu(settings, resolve) {
        Err(why) => vec![Check::new("counters", Err(why))],
        Ok(request) => {
            let known = (request.known.iter()).map(|of| Check::new(&of.name, Ok(of.formula())));
            let unknown =
                (request.unknown.into_iter()).map(|(name, why)| Check::new(name, Err(why)));
            known.chain(unknown).collect()
        }
    }
}

pub fn check_roofline(settings: &Settings) -> Vec<Check> {
    let readable = |session: &_| {
        let counting = count(session, settings, [false, true])?;
        let passes = counting.roofline.map(|_| counting.passes)?;
        Ok(format!(
            "they can be read; the roofline takes {passes} passes"
        ))
    };
    vec![Check::new("counters", on_first_gpu(settings, readable))]
}

/// The first GPU's metrics and the legacy names, searched by name and by description.
pub fn catalogue(settings: &Settings, pattern: &str) -> Result<Vec<CatalogueEntry>, Unavailable> {
    let cupti = load_cupti(&kroof_cuda::gpus()?[0], settings, true)?;
    let today = Chip::of_gpu(cupti, 0)?.metrics()?.into_iter();
    let today = today.map(|info| CatalogueEntry {
        name: info.name + usual_suffix(info.kind),
        summary: info.description,
    });
    let old = legacy::all().map(|(name, formula)| CatalogueEntry {
        name: name.into(),
        summary: format!("= {formula}"),
    });
    let pattern = pattern.to_lowercase();
    let matches = |entry: &CatalogueEntry| {
        [&entry.name, &entry.summary]
            .iter()
            .any(|text| text.to_lowercase().contains(&pattern))
    };
    Ok(old.chain(today).filter(matches).collect())
}
