//! Runs several tools in turn, and prints their figures side by side.

use std::path::PathBuf;

use kroof_tests::{Invocation, Kokkos, Program, Sandbox, tool_library};

const NAME_WIDTH: usize = 44;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Floor,
    Kroof,
    Peer,
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub role: Role,
    /// Empty for no tool.
    pub library: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl Tool {
    pub fn new(name: &str, role: Role, library: PathBuf) -> Self {
        Self {
            name: name.into(),
            role,
            library,
            variables: Vec::new(),
        }
    }

    pub fn none() -> Self {
        Self::new("no tool", Role::Floor, PathBuf::new())
    }

    pub fn kroof(name: &str) -> Self {
        Self::new(name, Role::Kroof, tool_library().into())
    }

    /// A tool whose hooks only evaluate the C expression `read`.
    pub fn floor(name: &str, read: &str) -> Self {
        let program = Program::c("benches/programs/floor_tool.c").flags([format!("-DREAD={read}")]);
        Self::new(name, Role::Floor, program.build_library("libfloor.so"))
    }

    pub fn configure(&self, command: Invocation) -> Invocation {
        self.variables
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value))
    }

    /// `command`, a program on `kokkos`, with this tool loaded.
    pub fn load(&self, kokkos: Kokkos, command: Invocation) -> Invocation {
        self.configure(command)
            .env(kokkos.tool_variable(), &self.library)
    }

    fn width(&self) -> usize {
        self.name.len().max(8) + 2
    }
}

pub struct Contest<'a>(&'a [Tool]);

impl<'a> Contest<'a> {
    /// Prints the table's head.
    pub fn new(title: &str, tools: &'a [Tool]) -> Self {
        let names: String = tools
            .iter()
            .map(|tool| format!("{:>1$}", tool.name, tool.width()))
            .collect();
        let has_peer = tools.iter().any(|tool| tool.role == Role::Peer);
        println!(
            "\n{title:NAME_WIDTH$}{names}{}",
            if has_peer {
                "  kroof / fastest peer"
            } else {
                ""
            }
        );
        Self(tools)
    }

    /// Prints and returns each tool's least figure; none for a tool that failed in any round.
    pub fn row(
        &self,
        name: &str,
        rounds: usize,
        measure: impl Fn(&Tool, &Sandbox) -> Option<f64>,
    ) -> Vec<Option<f64>> {
        let least = |figures: Vec<f64>| figures.into_iter().fold(f64::INFINITY, f64::min);
        self.row_by(least, name, rounds, measure)
    }

    /// The same with another `summary` of the rounds.
    pub fn row_by(
        &self,
        summary: fn(Vec<f64>) -> f64,
        name: &str,
        rounds: usize,
        measure: impl Fn(&Tool, &Sandbox) -> Option<f64>,
    ) -> Vec<Option<f64>> {
        let mut all = vec![Some(Vec::new()); self.0.len()];
        for _ in 0..rounds {
            for (tool, figures) in self.0.iter().zip(&mut all) {
                *figures = figures.take().and_then(|mut figures| {
                    figures.push(measure(tool, &Sandbox::new())?);
                    Some(figures)
                });
            }
        }
        let summaries = Vec::from_iter(all.into_iter().map(|it| it.map(summary)));
        self.print(name, &summaries);
        summaries
    }

    pub fn print(&self, name: &str, figures: &[Option<f64>]) {
        let cell = |(tool, figure): (&Tool, &Option<f64>)| {
            format!(
                "{:>1$}",
                figure.map_or("crashes".into(), |figure| format!("{figure:.1}")),
                tool.width()
            )
        };
        let best = |role| {
            self.0
                .iter()
                .zip(figures)
                .filter(|entry| entry.0.role == role)
                .filter_map(|entry| *entry.1)
                .reduce(f64::min)
        };
        let ratio = best(Role::Kroof)
            .zip(best(Role::Peer))
            .map(|(ours, theirs)| format!("{:>22.2}", ours / theirs));
        let cells: String = self.0.iter().zip(figures).map(cell).collect();
        println!("{name:NAME_WIDTH$}{cells}{}", ratio.unwrap_or_default());
    }
}
