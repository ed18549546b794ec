//! `kroof ceilings`: measures this machine's roofs, and caches them for later runs.

mod measure;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use kroof_analysis::roofline::roofs_table;
use kroof_analysis::terminal::Terminal;
use kroof_core::job::Job;
use kroof_core::profile::{CpuList, Gpu, Hardware, Latencies, Placement, Roof};
use kroof_core::settings::Settings;
use serde::Serialize;

use crate::stderr::say;
pub use measure::{Meter, this_host};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Measure on this many threads [default: OMP_NUM_THREADS, or one for each CPU]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,
    /// Spread the threads over these CPUs, such as 0-7,64-71 [default: all that kroof may use]
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuList>,
    /// Measure only the processors or only the GPUs [default: both]
    #[arg(long, ignore_case = true)]
    device: Option<Device>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Device {
    Cpu,
    Gpu,
}

#[derive(Serialize)]
#[serde(tag = "format", rename = "kroof-ceilings")]
struct Ceilings {
    version: u32,
    hardware: Hardware,
    roofs: Vec<Roof>,
    latencies: Option<Latencies>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::from_environment(kroof_components::REGISTRY);
    // Ranks that all measured would measure each other.
    if Job::detect(&settings)
        .local_rank
        .is_some_and(|rank| rank > 0)
    {
        return Ok(ExitCode::SUCCESS);
    }
    let mut hardware = Hardware {
        cpu: kroof_ceilings::cpu(),
        placement: args.placement()?,
        gpu: None,
    };
    let meter = Meter::new(&settings);
    let _turn = meter.take_turn();
    let (mut roofs, mut latencies) = (Vec::new(), None);
    if args.device != Some(Device::Gpu) {
        roofs = meter.measure_cpu(&hardware.cpu, &hardware.placement)?;
        if kroof_ceilings::HAS_LATENCIES {
            latencies = Some(meter.measure_latencies(&hardware.cpu, &hardware.placement.cpus)?);
        }
    }
    for gpu in args.gpus()? {
        match meter.measure_gpu(&gpu) {
            Ok(of_gpu) => roofs.extend(of_gpu),
            Err(error) if args.device.is_some() => return Err(error),
            Err(error) => say(format!("no roofs for {}: {error}", gpu.model)),
        }
        hardware.gpu.get_or_insert(gpu);
    }

    let text = match args.json {
        true => {
            serde_json::to_string_pretty(&Ceilings {
                version: 1,
                hardware,
                roofs,
                latencies,
            })? + "\n"
        }
        false => roofs_table(&roofs, &Terminal::of(io::stdout())),
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn placement(&self) -> Result<Placement> {
        let cpus = self
            .cpus
            .clone()
            .unwrap_or_else(kroof_ceilings::allowed_cpus);
        let available = cpus.len() as u32;
        ensure!(
            available > 0,
            "--cpus names no CPU; write a list such as 0-3,8"
        );
        let as_openmp = || {
            let list = std::env::var("OMP_NUM_THREADS").ok()?;
            list.split(',')
                .next()?
                .trim()
                .parse::<u32>()
                .ok()
                .filter(|&threads| threads > 0)
        };
        let threads = self
            .threads
            .or(as_openmp().map(|threads| threads.min(available)))
            .unwrap_or(available);
        ensure!(
            threads <= available,
            "--threads {threads} needs a CPU for each thread, but there are only {available} ({cpus}); \
             use --threads {available} or fewer, or name more with --cpus"
        );
        Ok(kroof_ceilings::placement(threads, &cpus))
    }

    /// One GPU of each model.
    fn gpus(&self) -> Result<Vec<Gpu>> {
        let all = match self.device {
            Some(Device::Cpu) => Vec::new(),
            Some(Device::Gpu) => kroof_cuda::gpus()?,
            None => kroof_cuda::gpus().unwrap_or_default(),
        };
        if all.is_empty() && self.device == Some(Device::Gpu) {
            bail!("no GPU is visible here; check CUDA_VISIBLE_DEVICES, or see `kroof doctor`");
        }
        let mut gpus: Vec<Gpu> = Vec::new();
        for gpu in all {
            if !gpus.iter().any(|known| known.same_model(&gpu)) {
                gpus.push(gpu);
            }
        }
        Ok(gpus)
    }
}
