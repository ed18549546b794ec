//! Measures what single operations cost: the least of many short trials, spread over half a second,
//! so that some escape whatever else the machine does.

mod instructions;
mod loops;
mod memory;
mod sharing;

use std::thread;

use kroof_core::profile::{CpuList, Latencies};

use crate::error::Error;
use crate::topology::Topology;
use crate::{load, sys};
use instructions::Instructions;
use memory::Memory;

const MEMORY_ROUNDS: u32 = 4;
const INSTRUCTION_ROUNDS_BETWEEN: u32 = 5;
/// Unknown caches are taken to be this large.
const UNKNOWN_CACHES: usize = 64 << 20;

/// The latencies on the first of `cpus`.
pub(crate) fn measure(cpus: &CpuList) -> Result<Latencies, Error> {
    let topology = Topology::of_this_node();
    let pair = topology.place(2, cpus);
    let mut pinned = pair.pinned.iter();
    let cpu = pinned.next().ok_or(Error::NoCpus)?;
    let rival = pinned.next().filter(|_| pair.placement.cores > 1);
    let cached = (topology.caches().map(|cache| cache.bytes as usize)).reduce(|a, b| a + b);
    let on_own_thread = move || {
        sys::pin(cpu).map_err(|_| Error::Pin(cpu))?;
        let mut latencies = alone(cpu, cached.unwrap_or(UNKNOWN_CACHES))?;
        latencies.contended_atomic = rival.and_then(sharing::contended_atomic);
        Ok(latencies)
    };
    (thread::Builder::new().spawn(on_own_thread))
        .map_err(Error::Thread)?
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn alone(cpu: u32, cached_bytes: usize) -> Result<Latencies, Error> {
    let own = CpuList::from_iter([cpu]);
    let (neighbours, turns) = (load::Neighbours::watch(&own), load::Turns::watch());
    let mut instructions = Instructions::new();
    let mut memory = Memory::new(cached_bytes, load::free_memory())
        .map_err(|_| Error::Memory(4 * cached_bytes))?;
    for _ in 0..MEMORY_ROUNDS {
        memory.round();
        (0..INSTRUCTION_ROUNDS_BETWEEN).for_each(|_| instructions.round());
    }
    Ok(Latencies {
        scattered_loads: memory.loads,
        page_fault: memory.page_fault,
        contended: turns.were_lost() || neighbours.were_busy(),
        ..instructions.latencies()
    })
}

#[cfg(test)]
mod tests {
    use kroof_core::profile::Operation::*;

    use super::*;

    /// The margins are wide enough for every x86-64 processor, and for a busy one.
    #[test]
    fn costs_stand_in_the_relations_that_all_processors_keep() {
        let all = measure(&crate::allowed_cpus()).unwrap();
        let cycle = all.cycle;
        assert!(all.is_sound() && (1e-10..2e-9).contains(&cycle), "{all:#?}");
        let holds = |relation: bool| assert!(relation, "{all:#?}");
        holds(all.issue < cycle && all.load_interval < all.store_to_load);
        holds(all.store_interval < all.atomic && all.atomic < all.page_fault);
        holds(all.branch_miss > 4.0 * cycle && all.branch_miss < 100.0 * cycle);
        holds(all.contended_atomic.is_none_or(|time| time > all.atomic));
        for bytes in [4, 8] {
            let cost = |operation, lanes| all.cost(operation, bytes, lanes).unwrap();
            holds(cost(IntegerDivide, 0).interval > 2.0 * cost(IntegerMultiply, 0).interval);
            for lanes in [0, 16 / bytes] {
                let product = cost(FloatMultiply, lanes);
                holds(product.latency > 1.5 * cycle && product.interval < product.latency / 1.4);
                holds(cost(FloatDivide, lanes).latency > 1.5 * product.latency);
                holds(cost(FloatSqrt, lanes).interval > 1.5 * product.interval);
            }
        }
        let [near, .., far] = all.scattered_loads[..] else {
            panic!("{all:#?}")
        };
        holds(near.latency > 2.0 * cycle && far.latency > 5.0 * near.latency);
        holds(far.interval > near.interval && far.interval < far.latency / 1.5);
    }
}
