//! What single operations cost on a processor, as the command measured them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::instruction::Operation;

/// The costs that bound a kernel's time from below. All are seconds on one thread, at their best.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Latencies {
    /// One clock cycle: an integer addition that waits for the one before.
    pub cycle: f64,
    /// One instruction, in a loop of independent integer, floating-point and load instructions.
    pub issue: f64,
    /// One load from L1, among independent ones.
    pub load_interval: f64,
    /// One store to L1, among independent ones.
    pub store_interval: f64,
    /// A store, and the load that waits for its value.
    pub store_to_load: f64,
    /// Arithmetic, by operation and width.
    pub operations: Vec<OperationCost>,
    /// Loads that no prefetcher foresees, by the size of the data, smallest first.
    pub scattered_loads: Vec<ScatteredLoad>,
    /// An atomic update of a line that no other thread touches.
    pub atomic: f64,
    /// An atomic update of a line that a thread on another core updates at the same time; null
    /// with one core.
    pub contended_atomic: Option<f64>,
    /// What a mispredicted branch adds.
    pub branch_miss: f64,
    /// What a subnormal operand adds to a multiplication.
    pub subnormal: f64,
    /// The first touch of a page of the ordinary size.
    pub page_fault: f64,
    /// Other work was competing, so the true costs may be lower. Such values are never cached.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub contended: bool,
}

impl Latencies {
    /// Those of an ordinary server core at 3 GHz, which stand in where none were measured.
    pub fn ordinary() -> Self {
        let cycle = 1.0 / 3e9;
        let operations = [
            (Operation::IntegerMultiply, 3.0, 1.0),
            (Operation::IntegerDivide, 12.0, 7.0),
            (Operation::FloatAdd, 3.0, 0.5),
            (Operation::FloatMultiply, 3.0, 0.5),
            (Operation::FloatFma, 4.0, 0.5),
            (Operation::FloatDivide, 13.0, 4.5),
            (Operation::FloatSqrt, 20.0, 8.5),
            (Operation::FloatOther, 1.0, 0.5),
            (Operation::Shuffle, 1.0, 0.5),
            (Operation::Gather, 20.0, 4.0),
        ];
        let operation = |(operation, latency, interval): (_, f64, f64)| OperationCost {
            operation,
            element_bytes: 8,
            lanes: 0,
            latency: latency * cycle,
            interval: interval * cycle,
        };
        let loads = [
            (14, 5.0, 1.0),
            (18, 14.0, 2.0),
            (22, 50.0, 5.0),
            (28, 350.0, 25.0),
        ];
        let load = |(power, latency, interval): (u32, f64, f64)| ScatteredLoad {
            footprint: 1 << power,
            latency: latency * cycle,
            interval: interval * cycle,
        };
        Self {
            cycle,
            issue: cycle / 5.0,
            load_interval: cycle / 3.0,
            store_interval: cycle / 2.0,
            store_to_load: 8.0 * cycle,
            operations: operations.map(operation).into(),
            scattered_loads: loads.map(load).into(),
            atomic: 8.0 * cycle,
            contended_atomic: Some(60.0 * cycle),
            branch_miss: 16.0 * cycle,
            subnormal: 0.0,
            page_fault: 5e-7,
            contended: false,
        }
    }

    /// The cost of `operation`, at the measured width that is nearest: first that of the vector,
    /// then that of an element. None for an operation that was not measured.
    pub fn cost(
        &self,
        operation: Operation,
        element_bytes: u8,
        lanes: u8,
    ) -> Option<OperationCost> {
        let width = |bytes: u8, lanes: u8| u32::from(bytes) * u32::from(lanes);
        let distance = |cost: &&OperationCost| {
            (
                width(cost.element_bytes, cost.lanes).abs_diff(width(element_bytes, lanes)),
                cost.element_bytes.abs_diff(element_bytes),
            )
        };
        let costs = self.operations.iter();
        let costs = costs.filter(|cost| cost.operation == operation);
        costs.min_by_key(distance).copied()
    }

    /// The cost of a scattered load in `footprint` bytes, interpolated in the logarithm of the size.
    pub fn scattered_load(&self, footprint: u64) -> Option<ScatteredLoad> {
        let loads = &self.scattered_loads;
        let larger = loads.partition_point(|load| load.footprint < footprint);
        let below = loads.get(larger.saturating_sub(1))?;
        let above = loads.get(larger).unwrap_or(below);
        let steps = |to: u64| (to as f64 / below.footprint as f64).ln();
        let part = match above.footprint > below.footprint {
            true => steps(footprint) / steps(above.footprint),
            false => 0.0,
        };
        Some(ScatteredLoad {
            footprint,
            latency: below.latency + part * (above.latency - below.latency),
            interval: below.interval + part * (above.interval - below.interval),
        })
    }

    /// Whether the values could be measurements; a damaged file may hold any number.
    pub fn is_sound(&self) -> bool {
        let basics = [
            self.cycle,
            self.issue,
            self.load_interval,
            self.store_interval,
            self.store_to_load,
            self.atomic,
            self.page_fault,
        ];
        let (operations, loads) = (&self.operations, &self.scattered_loads);
        let mut times = (basics.into_iter().chain(self.contended_atomic))
            .chain(operations.iter().flat_map(|it| [it.latency, it.interval]))
            .chain(loads.iter().flat_map(|it| [it.latency, it.interval]));
        times.all(|time| (1e-13..1.0).contains(&time))
            && [self.branch_miss, self.subnormal]
                .iter()
                .all(|added| (0.0..1.0).contains(added))
            && loads.iter().all(|load| load.footprint > 0)
            && loads.is_sorted_by_key(|load| load.footprint)
    }
}

/// The cost of one arithmetic instruction.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationCost {
    /// What it does.
    pub operation: Operation,
    /// The size of an element.
    pub element_bytes: u8,
    /// How many elements it works on; 0 for a scalar instruction.
    pub lanes: u8,
    /// Its time when it waits for the one before.
    pub latency: f64,
    /// Its time among independent ones.
    pub interval: f64,
}

/// The cost of a load from a random place in data of one size, on pages of the ordinary size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScatteredLoad {
    /// The size of the data.
    pub footprint: u64,
    /// Its time when its address comes from the load before.
    pub latency: f64,
    /// Its time among independent ones.
    pub interval: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_and_footprints_that_were_not_measured_take_their_neighbours() {
        let divide = |(element_bytes, lanes, latency)| OperationCost {
            operation: Operation::FloatDivide,
            element_bytes,
            lanes,
            latency,
            interval: 1.0,
        };
        let load = |(footprint, latency)| ScatteredLoad {
            footprint,
            latency,
            interval: 1.0,
        };
        let all = Latencies {
            operations: [(4, 0, 10.0), (8, 0, 13.0), (4, 8, 11.0), (8, 4, 14.0)]
                .map(divide)
                .into(),
            scattered_loads: [(100, 2.0), (400, 6.0)].map(load).into(),
            ..Latencies::default()
        };
        let latency = |(bytes, lanes)| {
            all.cost(Operation::FloatDivide, bytes, lanes)
                .unwrap()
                .latency
        };
        assert_eq!([(8, 0), (2, 0), (8, 8)].map(latency), [13.0, 10.0, 14.0]);
        assert_eq!(all.cost(Operation::Gather, 8, 4), None);
        let latency = |footprint| all.scattered_load(footprint).unwrap().latency;
        assert_eq!(
            [0, 100, 200, 400, 999].map(latency),
            [2.0, 2.0, 4.0, 6.0, 6.0]
        );
    }
}
