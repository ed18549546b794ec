//! What `kroof doctor` and `kroof list` say. They try the very code that a run uses.

use kroof_core::component::{CatalogueEntry, Check, Unavailable};
use kroof_core::settings::Settings;
use kroof_cuda::Driver;
use kroof_cuda::cupti::Chip;

use super::quantity::usual_suffix;
use super::session::{Session, load_cupti};
use super::{METRIC_NAMES, legacy};

fn check(subject: &str, outcome: Result<String, Unavailable>) -> Check {
    Check {
        subject: subject.into(),
        outcome,
    }
}

/// Runs `work` in a session on the first card.
fn on_first_card<T>(
    settings: &Settings,
    work: impl FnOnce(&Session) -> Result<T, Unavailable>,
) -> Result<T, Unavailable> {
    kroof_cuda::gpus()?;
    Driver::load()?.with_card(0, |context| {
        Ok(Session::start(context, settings).and_then(|session| work(&session)))
    })?
}

pub fn check_activity(settings: &Settings) -> Vec<Check> {
    match kroof_cuda::gpus() {
        Err(why) => vec![check("driver", Err(why.into()))],
        Ok(cards) => {
            let models: Vec<_> = cards.into_iter().map(|card| card.model).collect();
            let cupti = on_first_card(settings, |session| Ok(session.cupti.describe()));
            vec![
                check("driver", Ok(models.join(", "))),
                check("CUPTI", cupti),
            ]
        }
    }
}

pub fn check_metrics(settings: &Settings) -> Vec<Check> {
    if !settings.is_set(&METRIC_NAMES) {
        return check_roofline(settings);
    }
    match on_first_card(settings, |session| {
        session.count(settings, true, false)?.request.transpose()
    }) {
        Err(why) => vec![check("counters", Err(why))],
        Ok(request) => {
            let request = request.unwrap_or_default();
            let known = request
                .known
                .iter()
                .map(|quantity| check(&quantity.name, Ok(quantity.formula())));
            known
                .chain(
                    request
                        .unknown
                        .iter()
                        .map(|(name, why)| check(name, Err(why.clone()))),
                )
                .collect()
        }
    }
}

pub fn check_roofline(settings: &Settings) -> Vec<Check> {
    let readable = |session: &Session| {
        let counting = session.count(settings, false, true)?;
        counting.roofline.transpose()?;
        let passes = counting
            .collector
            .map_or(0, |collector| collector.pass_count);
        Ok(format!(
            "they can be read; the roofline takes {passes} passes"
        ))
    };
    vec![check("counters", on_first_card(settings, readable))]
}

/// The first card's metrics and the legacy names, searched by name and by description.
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
