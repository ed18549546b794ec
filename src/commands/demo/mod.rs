//! `kroof demo`: a program to profile where there is no Kokkos. It runs a few kernels with known
//! FLOPs, and reports them to the tool library through the same hooks as Kokkos.

mod host;

use std::env;
use std::ffi::{CStr, OsStr};
use std::hint::black_box;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::launch::{OLD_TOOLS_VARIABLE, TOOLS_VARIABLE};
use host::Tool;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Use small arrays, and finish at once
    #[arg(long)]
    quick: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tools = [TOOLS_VARIABLE, OLD_TOOLS_VARIABLE]
        .into_iter()
        .filter_map(env::var_os)
        .find(|list| !list.is_empty());
    let tools =
        tools.context("this is a program to profile: try `kroof roofline -- kroof demo`")?;
    let first = tools
        .as_bytes()
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or_default();
    let tool = Tool::start(OsStr::from_bytes(first))?;

    let (long, edge) = if args.quick {
        (1 << 12, 16)
    } else {
        (1 << 24, 256)
    };
    let input: Vec<f64> = (0..2 * long)
        .map(|i| 1.0 + (i % 1024) as f64 / 1024.0)
        .collect();
    let mut output = input[..long].to_vec();
    let (b, c) = input.split_at(long);
    let (square, short) = (edge * edge, long / 256);

    let mut counts = String::new();
    let mut repeat = |label: &CStr, calls: usize, flops: usize, kernel: &dyn Fn(&mut [f64])| {
        for _ in 0..calls {
            tool.kernel(label, || kernel(black_box(&mut output)));
        }
        counts += &format!(
            "{} calls={calls} flops={}\n",
            label.to_string_lossy(),
            calls * flops
        );
    };
    tool.region(c"built-in kernels", || {
        repeat(c"triad", 30, 2 * long, &|a| triad(a, b, c));
        repeat(c"stencil", 2000, 4 * square, &|v| {
            stencil(&mut v[..square], b, edge)
        });
        repeat(c"dgemm", 40, 2 * square * edge, &|product| {
            dgemm(&mut product[..square], b, c, edge)
        });
        repeat(c"polynomial", 1000, 2 * DEGREE * short, &|y| {
            polynomial(&mut y[..short], b)
        });
    });
    io::stdout().write_all(counts.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn triad(a: &mut [f64], b: &[f64], c: &[f64]) {
    for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
        *a = b + 3.0 * c;
    }
}

/// A Jacobi sweep; `u` has a row more than `v` on either side.
fn stencil(v: &mut [f64], u: &[f64], n: usize) {
    let [north, west, east, south] =
        [0, n - 1, n + 1, 2 * n].map(|start| &u[start..start + v.len()]);
    for (i, v) in v.iter_mut().enumerate() {
        *v = 0.25 * (north[i] + west[i] + east[i] + south[i]);
    }
}

/// Adds the product of `a` and `b` to `c`.
fn dgemm(c: &mut [f64], a: &[f64], b: &[f64], n: usize) {
    for (c_row, a_row) in c.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        for (a, b_row) in a_row.iter().zip(b.chunks_exact(n)) {
            for (c, b) in c_row.iter_mut().zip(b_row) {
                *c += a * b;
            }
        }
    }
}

const DEGREE: usize = 24;

fn polynomial(y: &mut [f64], x: &[f64]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = (0..DEGREE).fold(x, |sum, _| sum * x + 0.5);
    }
}
