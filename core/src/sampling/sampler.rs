//! Chooses the launches of one path to count, where they tell the most for their cost.

use super::budget::Budget;
use super::estimate::{Estimate, Observed};
use super::forecast::Forecast;
use super::samples::Samples;
use super::strata::{Stratum, bin_of};

/// There are 2^1 strata to an octave.
const STRATUM_BITS: u32 = 1;
/// So many of the first counts steer the sampling.
const STEERING_COUNTS: usize = 2;
/// The relative standard error beyond which samples are not worth their cost.
const ENOUGH: f64 = 0.007;
/// The share of the time in launches without a match, at which half of all are counted to catch one.
const SUSPICIOUS: f64 = 0.03;
/// The other launches give the native time.
const MOST_CHANCE: f64 = 0.75;
/// Work that seems steady is counted so often each time that the launches grow by the factor e.
const STEADY_SAMPLES: f64 = 4.0;
/// The relative deviation to expect of a stratum before its first sample, and after any number.
const FIRST_DOUBT: f64 = 0.3;
const LEAST_DOUBT: f64 = 0.01;
/// Work that varies may drift by this share within a stratum, though successive samples agree.
const DRIFT: f64 = 0.2;
/// A kernel with less of the run is sampled as if it had this much.
const LEAST_SHARE: f64 = 0.01;
/// Those samples go on when the budget is spent, if one costs less than this share of the kernel's time.
const TRIFLE: f64 = 0.001;
/// A smaller slowdown cannot be told from noise, and must not make counting seem free.
const LEAST_SLOWDOWN: f64 = 1.1;
/// A chance is set again after launches of so many seconds, each taken to last at least a 64th of it.
const CHANCE_LASTS: f64 = 100e-6;

/// A launch that has begun.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Ticket {
    /// Whether it should be counted. Any other launch may be, for a reason other than its size.
    pub is_due: bool,
    /// Its number among the launches of its path, from 0.
    pub number: u64,
    /// Its stratum, and its number there.
    key: u16,
    place: u64,
    expected_seconds: f64,
}

/// The schedule and the samples of one path, in bounded memory.
#[derive(Debug, Default)]
pub struct Sampler {
    observed: Observed,
    forecast: Forecast,
    /// The launches that have ended, and their native time.
    ended: f64,
    seconds: f64,
    /// The part of that time in counted launches.
    counted_seconds: f64,
    /// The least that counting has added around a launch.
    overhead: Option<f64>,
    slowdown: Option<f64>,
    /// Half a standard error more, which is what the budget is charged.
    most_slowdown: f64,
    /// The native time beyond which a launch is like no counted one, and the excess of all such.
    reach: Option<f64>,
    unmatched_seconds: f64,
}

impl Sampler {
    /// The budget that it is tuned for, by a `clock` that tells seconds.
    pub fn budget(clock: fn() -> f64) -> Budget {
        Budget::with_clock(0.03, 0.15, clock).spread_over(4.0)
    }

    /// Notes a launch. The first is always due, so that every kernel gets a value, and the second
    /// never, so that it gets a native time.
    pub fn launch(&mut self, budget: &Budget) -> Ticket {
        let (number, expected_seconds) = (self.observed.launches, self.forecast.seconds());
        self.observed.launches += 1;
        // The first launch is often unlike the rest, and stands for itself alone.
        let key = match number {
            0 => 0,
            _ => 1 + bin_of(expected_seconds, STRATUM_BITS),
        };
        let known = self.observed.strata.get(&key);
        let chance = known
            .is_none_or(|stratum| stratum.chance_lasts <= 0.0)
            .then(|| match number {
                0 => 1.0,
                1 => 0.0,
                _ => self.chance(
                    known.unwrap_or(&Stratum::default()),
                    expected_seconds,
                    budget,
                ),
            });
        let stratum = self.observed.strata.entry(key).or_default();
        if let Some(chance) = chance {
            (stratum.chance, stratum.chance_lasts) =
                (chance, if number < 64 { 0.0 } else { CHANCE_LASTS });
        }
        stratum.chance_lasts -= expected_seconds.max(CHANCE_LASTS / 64.0);
        Ticket {
            is_due: stratum.draw(key),
            number,
            key,
            place: stratum.launches - 1,
            expected_seconds,
        }
    }

    /// The chance to count a launch of `stratum`: what precision needs, or what the budget allows.
    fn chance(&self, stratum: &Stratum, expected_seconds: f64, budget: &Budget) -> f64 {
        let seconds = stratum.mean_seconds().unwrap_or(expected_seconds).max(1e-9);
        let cost = self.overhead.unwrap_or(0.0) + (self.slowdown() - 1.0) * seconds;
        let funds = budget.funds();
        // Launches like no counted one are worth an overdraft, which the later run pays back.
        let is_new =
            stratum.samples.count() == 0 && self.reach.is_some_and(|reach| seconds > reach);
        if is_new && funds.balance > 0.0 && cost < funds.balance + funds.allowance {
            return 1.0;
        }
        let (launches, total) = (self.observed.launches as f64, self.seconds.max(1e-9));
        let steady = (STEADY_SAMPLES / launches).min(0.4);
        if cost > funds.balance {
            return if cost < TRIFLE * total { steady } else { 0.0 };
        }
        let samples = stratum.samples.count() as f64;
        let doubt = seconds * (FIRST_DOUBT / (1.0 + samples).powi(2)).max(LEAST_DOUBT);
        let (deviation, drift) = match self.observed.varies {
            true => (self.deviation(stratum).max(doubt), DRIFT * seconds),
            false => (0.0, 0.0),
        };
        let unmatched = self.unmatched_seconds;

        let for_precision =
            |error: f64, wanted: f64| 1.0 / (1.0 + (wanted * total / error).powi(2));
        let needed = steady
            .max(if samples == 0.0 { 1.0 } else { 0.0 })
            .max(for_precision(deviation.max(drift) * launches.sqrt(), ENOUGH).min(MOST_CHANCE))
            .max(for_precision(unmatched, SUSPICIOUS).min(MOST_CHANCE));

        // Neyman's allocation, for the least sum of each kernel's relative variance times its share
        // of the run. Its factor follows the balance, and so settles where the budget is just spent.
        let deviation = deviation
            .max(doubt)
            .max(drift / 4.0)
            .max(unmatched / launches.sqrt());
        let share = (total / funds.run_seconds).clamp(LEAST_SHARE, 1.0);
        let factor = 0.3 * (1.0 + (funds.balance / funds.allowance).min(4.0) / 2.0).powi(20);
        needed.min(factor * deviation / (share * cost).sqrt())
    }

    /// The deviation of the work of a launch in `stratum`, as the time that so much work takes.
    fn deviation(&self, stratum: &Stratum) -> f64 {
        let samples = &self.observed.samples;
        let of_count = |index| {
            let rate = samples.sum(index) / self.counted_seconds;
            stratum
                .variance(index, 0.0, rate, samples.range(index))
                .sqrt()
                / rate
        };
        // A count that is always 0 gives NaN, which `max` passes over.
        (0..STEERING_COUNTS).map(of_count).fold(0.0, f64::max)
    }

    fn slowdown(&self) -> f64 {
        self.slowdown.unwrap_or(1.5).max(LEAST_SLOWDOWN)
    }

    /// Ends a launch that ran natively for `seconds`, without any time off the processor.
    pub fn add_native(&mut self, ticket: Ticket, seconds: f64) {
        self.add_time(ticket, seconds);
        self.observed.matching.add_native(seconds);
        (self.observed.slowdown).add_native(seconds, ticket.expected_seconds);
        if let Some(reach) = self.reach.filter(|&reach| seconds > reach) {
            self.unmatched_seconds += seconds - reach / 2.0;
        }
    }

    /// Ends a launch that was counted, in `seconds` and with `overhead` seconds more around it.
    /// Every launch has the same list of `counts`, of which the first two steer the sampling.
    pub fn add_counted(
        &mut self,
        ticket: Ticket,
        counts: &[f64],
        seconds: f64,
        overhead: f64,
        budget: &Budget,
    ) {
        // The first launch also waits for translation.
        if ticket.number == 0 {
            return self.add_untimed(ticket, counts, budget);
        }
        self.add_sample(ticket, counts);
        let observed = &mut self.observed;
        let stratum = observed.strata.entry(ticket.key).or_default();
        let weight =
            (1.0 / stratum.chance - 1.0).clamp(1.0 / MOST_CHANCE - 1.0, stratum.launches as f64);
        observed
            .slowdown
            .add_counted(seconds, ticket.expected_seconds, weight);
        observed.matching.add_counted(seconds, counts);
        let count = observed.samples.count();
        if count < 32 || count.is_multiple_of(16) {
            self.slowdown = observed.slowdown.factor(0.0);
            self.most_slowdown = observed.slowdown.factor(0.5).unwrap_or(0.0);
        }
        let slowdown = self.slowdown();
        self.reach = self.observed.matching.reach(slowdown);
        self.unmatched_seconds = self.observed.matching.unmatched_seconds(slowdown);
        self.overhead = Some(self.overhead.map_or(overhead, |least| least.min(overhead)));
        let native = seconds / slowdown;
        budget.spend(
            overhead + seconds - seconds / self.most_slowdown.clamp(slowdown, 1.2 * slowdown),
        );
        self.counted_seconds += native;
        self.add_time(ticket, native);
    }

    /// Ends a launch that was counted, but whose time says little of its size.
    pub fn add_untimed(&mut self, ticket: Ticket, counts: &[f64], budget: &Budget) {
        budget.spend((self.slowdown() - 1.0) * ticket.expected_seconds);
        self.add_sample(ticket, counts);
        // The forecast must stay in step with the program's cycles.
        if ticket.expected_seconds > 0.0 {
            self.counted_seconds += ticket.expected_seconds;
            self.add_time(ticket, ticket.expected_seconds);
        }
    }

    fn add_sample(&mut self, ticket: Ticket, counts: &[f64]) {
        let stratum = self.observed.strata.entry(ticket.key).or_default();
        stratum.samples.add(ticket.place, counts);
        stratum.chance_lasts = 0.0;
        self.observed.samples.add(ticket.number, counts);
    }

    /// The native time of the launches that have ended.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    fn add_time(&mut self, ticket: Ticket, seconds: f64) {
        self.ended += 1.0;
        self.seconds += seconds;
        self.forecast.add(seconds, self.seconds / self.ended);
        let expected = if ticket.expected_seconds > 0.0 {
            ticket.expected_seconds
        } else {
            seconds
        };
        (self.observed.strata.entry(ticket.key).or_default()).add_time(seconds, expected);
    }

    /// Says that the samples differ by more than is to be expected of equal launches.
    pub fn set_varying(&mut self) {
        self.observed.varies = true;
    }

    /// The counted launches.
    pub fn samples(&self) -> &Samples {
        &self.observed.samples
    }

    /// The totals over `calls` launches; none without a sample.
    pub fn estimate(&self, calls: u64) -> Option<Estimate> {
        self.observed
            .estimate(calls, self.seconds, self.counted_seconds)
    }
}
