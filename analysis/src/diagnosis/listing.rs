//! A kernel's instructions in address order, each with its counts and its successors.

use std::collections::{BTreeMap, HashMap};
use std::ops::Index;

use kroof_core::profile::{
    Access, Address, Block, Execution, Instruction, MemoryOperand, Operation, Owner, Place,
    Registers, SourceLine, Storage,
};

use crate::program::Program;

/// One instruction that ran. Counts are totals over all calls and threads.
pub(super) struct Step<'a> {
    pub address: Address,
    pub instruction: &'a Instruction,
    pub place: &'a Place,
    pub owner: Owner,
    pub executions: f64,
    pub access: Option<&'a Access>,
    /// The step after it in memory, if that ran.
    pub next: Option<usize>,
    /// The step that its branch, jump or call goes to, if that ran.
    pub target: Option<usize>,
    /// The part of its executions that go there.
    pub taken: f64,
    /// Whether a block ends with it.
    pub ends_block: bool,
    mispredicted: f64,
    /// The executions in which its block met a subnormal number.
    pub subnormal: f64,
}

impl<'a> Step<'a> {
    pub fn operation(&self) -> Operation {
        self.instruction.operation
    }

    pub fn memory(&self) -> MemoryOperand {
        self.instruction.memory.unwrap_or_default()
    }

    /// Whether it loads or stores in this kind of memory.
    pub fn touches(&self, storage: Storage) -> bool {
        (self.instruction.memory).is_some_and(|memory| memory.storage == storage)
    }

    /// Whether it loads or stores a fixed place in its function's stack frame.
    pub fn is_frame_slot(&self) -> bool {
        self.touches(Storage::Frame) && self.memory().address == Registers::default()
    }

    /// How often its branch is mispredicted. A processor keeps a stack of return addresses.
    pub fn mispredictions(&self) -> f64 {
        f64::from(self.operation() != Operation::Return) * self.mispredicted
    }

    pub fn is_float(&self) -> bool {
        use Operation::*;
        matches!(
            self.operation(),
            FloatAdd | FloatMultiply | FloatFma | FloatDivide | FloatSqrt | FloatOther
        )
    }

    pub fn is_division(&self) -> bool {
        use Operation::*;
        matches!(self.operation(), IntegerDivide | FloatDivide | FloatSqrt)
    }

    /// Its loads or stores; each lane of a gather is one.
    pub fn accesses(&self) -> f64 {
        match self.operation() {
            Operation::Gather => self.executions * f64::from(self.instruction.lanes.max(1)),
            _ => self.executions,
        }
    }

    /// A count of its traced accesses, for each of them.
    pub fn part(&self, count: impl Fn(&Access) -> u64) -> f64 {
        (self.access).map_or(0.0, |access| {
            count(access) as f64 / access.traced.max(1) as f64
        })
    }

    /// Scales what its traced accesses did to the View `label` to all of them.
    pub fn bytes(&self, by_view: &BTreeMap<String, u64>, label: &str) -> f64 {
        self.all(|_| by_view.get(label).copied().unwrap_or(0))
    }

    /// Scales a count of its traced accesses to all of them.
    pub fn all(&self, count: impl Fn(&Access) -> u64) -> f64 {
        self.accesses() * self.part(count)
    }

    /// The Views that it touches, each with its part of the bytes. `""` is other memory.
    pub fn views(&self) -> impl Iterator<Item = (&'a str, f64)> + use<'a> {
        let mut sums = BTreeMap::<_, f64>::new();
        for (label, &bytes) in self
            .access
            .into_iter()
            .flat_map(|it| it.read.iter().chain(&it.written))
        {
            *sums.entry(label.as_str()).or_default() += bytes as f64;
        }
        let all: f64 = sums.values().sum();
        (sums.into_iter()).map(move |(label, bytes)| (label, bytes / all.max(1.0)))
    }

    /// The names of the library functions that it is part of, outermost first.
    pub fn frames(&self) -> impl Iterator<Item = &str> {
        frames(self.place)
    }

    /// The steps that can run after it.
    pub fn successors(&self) -> impl Iterator<Item = usize> {
        let next = self.next.filter(|_| self.falls_through());
        next.into_iter().chain(self.target)
    }

    fn falls_through(&self) -> bool {
        !matches!(self.operation(), Operation::Jump | Operation::Return)
    }
}

pub(super) fn frames(place: &Place) -> impl Iterator<Item = &str> {
    let symbol = place.symbol.iter().filter(|_| place.line.is_none());
    symbol.chain(&place.inlined).map(String::as_str)
}

/// The line of an instruction that is not just the loop of a `parallel_for` or the like.
pub(super) fn own_line(place: &Place) -> Option<&SourceLine> {
    let name = place
        .inlined
        .first()
        .and_then(|name| name.rsplit("::").next());
    let is_loop = matches!(
        name,
        Some("parallel_for" | "parallel_reduce" | "parallel_scan")
    );
    place.line.as_ref().filter(|_| !is_loop)
}

fn ratio(part: u64, whole: u64) -> f64 {
    (part as f64 / whole.max(1) as f64).min(1.0)
}

/// The steps, which refer to each other by their place in it.
#[derive(Default)]
pub(super) struct Listing<'a> {
    pub steps: Vec<Step<'a>>,
    numbers: HashMap<Address, usize>,
}

impl<'a> Index<usize> for Listing<'a> {
    type Output = Step<'a>;

    fn index(&self, number: usize) -> &Step<'a> {
        &self.steps[number]
    }
}

impl<'a> Listing<'a> {
    pub fn new(execution: &'a Execution, program: &Program<'a>) -> Self {
        let mut steps = BTreeMap::new();
        // Blocks overlap, so several may end in one branch.
        let mut endings: HashMap<Address, Vec<&Block>> = HashMap::new();
        for (&start, block) in execution.blocks.iter().filter(|it| it.1.executions > 0.0) {
            let mut address = start;
            for left in (0..block.instructions).rev() {
                let known = program.code.instructions.get(&address);
                let Some(instruction) = known.filter(|it| it.length > 0) else {
                    break;
                };
                let step = steps.entry(address).or_insert_with(|| Step {
                    address,
                    instruction,
                    place: program.place(address),
                    owner: program.owner(address),
                    executions: 0.0,
                    access: execution.accesses.get(&address),
                    next: None,
                    target: None,
                    taken: 0.0,
                    ends_block: false,
                    mispredicted: 0.0,
                    subnormal: 0.0,
                });
                step.executions += block.executions;
                step.subnormal += block.executions * ratio(block.subnormal, block.traced);
                if left == 0 {
                    step.ends_block = true;
                    step.mispredicted += block.executions * ratio(block.mispredicted, block.traced);
                    endings.entry(address).or_default().push(block);
                }
                address = after(address, instruction);
            }
        }
        let mut listing = Self {
            numbers: steps.keys().copied().zip(0..).collect(),
            steps: steps.into_values().collect(),
        };
        for number in 0..listing.steps.len() {
            let blocks = endings.get(&listing[number].address);
            listing.link(number, blocks.map_or(&[], Vec::as_slice));
        }
        listing
    }

    fn link(&mut self, number: usize, ending_here: &[&Block]) {
        let step = &self[number];
        let direct = (step.instruction.target).map(|offset| step.address.at(offset));
        let indirect = || ending_here.iter().find_map(|block| block.destination);
        let target = direct.or_else(indirect).and_then(|to| self.number(to));
        let next = self.number(after(step.address, step.instruction));
        let sum = |count: fn(&Block) -> u64| ending_here.iter().map(|it| count(it) as f64).sum();
        let (taken, traced): (f64, f64) = (sum(|it| it.taken), sum(|it| it.traced));
        let executions = |number: Option<usize>| number.map_or(0.0, |it| self[it].executions);
        let taken = match step.operation() {
            Operation::Jump | Operation::Call | Operation::Return => 1.0,
            Operation::Branch if traced > 0.0 => (taken / traced).min(1.0),
            Operation::Branch => 1.0 - (executions(next) / step.executions).min(1.0),
            _ => 0.0,
        };
        let step = &mut self.steps[number];
        (step.next, step.target, step.taken) = (next, target, taken);
    }

    pub fn number(&self, address: Address) -> Option<usize> {
        self.numbers.get(&address).copied()
    }

    /// For each step, the one that most often ran just before it, and how often that was.
    pub fn predecessors(&self) -> Vec<Option<(usize, f64)>> {
        let mut best = vec![None; self.steps.len()];
        for (number, step) in self.steps.iter().enumerate() {
            // What follows a call is reached by a return, whose time is the call's.
            let onward = match step.operation() {
                Operation::Call => 1.0,
                _ => 1.0 - step.taken,
            };
            for (to, part) in [(step.next, onward), (step.target, step.taken)] {
                let flow = part * step.executions;
                if let Some(to) = to
                    && flow > best[to].map_or(0.0, |(_, most)| most)
                {
                    best[to] = Some((number, flow));
                }
            }
        }
        best
    }

    /// The steps that can run between `entry` and its return, without going past those that `stop`.
    pub fn reach(&self, entry: usize, stop: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut seen = vec![false; self.steps.len()];
        let (mut reached, mut pending) = (Vec::new(), vec![entry]);
        while let Some(number) = pending.pop() {
            if !std::mem::replace(&mut seen[number], true) && !stop(number) {
                reached.push(number);
                pending.extend(self[number].successors());
            }
        }
        reached
    }

    /// Divides the `amounts` of the steps that each of `calls` reaches among those calls, by how
    /// often each was made. Returns what each call gets, and takes that from `amounts`.
    pub fn charge(&self, calls: &[(usize, Vec<usize>)], amounts: &mut [f64]) -> Vec<f64> {
        let mut callers = vec![0.0; self.steps.len()];
        for (call, reached) in calls {
            (reached.iter()).for_each(|&step| callers[step] += self[*call].executions);
        }
        let charged = |(call, reached): &(usize, Vec<usize>)| {
            let part = |&step: &usize| amounts[step] * self[*call].executions / callers[step];
            reached.iter().map(part).sum()
        };
        let charged = calls.iter().map(charged).collect();
        for (amount, _) in amounts.iter_mut().zip(callers).filter(|it| it.1 > 0.0) {
            *amount = 0.0;
        }
        charged
    }
}

fn after(address: Address, instruction: &Instruction) -> Address {
    address.at(address.offset.wrapping_add(instruction.length.into()))
}
