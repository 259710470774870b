//! One module for each command, with its `Args` and a `run`.

use std::process::ExitCode;

/// A row is `Variant = module,`. A command's help is the doc comment of its `Args`.
macro_rules! commands {
    ($($variant:ident = $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => $module::run(*args),)*
                }
            }
        }
    };
}

pub mod attach;
pub mod completions;
pub mod counters;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod inspect;
pub mod layer;
pub mod man;
pub mod merge;
pub mod open;
pub mod replay;
pub mod replay_worker;
pub mod report;
pub mod run;
pub mod top;
pub mod tune;

commands! {
    Run = run,
    Attach = attach,
    Top = top,
    Report = report,
    Open = open,
    Diff = diff,
    Export = export,
    Merge = merge,
    Replay = replay,
    Tune = tune,
    Inspect = inspect,
    ReplayWorker = replay_worker,
    Counters = counters,
    Doctor = doctor,
    Layer = layer,
    Completions = completions,
    Man = man,
}

/// The format that a file's extension names.
fn format_of<F: clap::ValueEnum>(file: &std::path::Path) -> Option<F> {
    F::from_str(file.extension()?.to_str()?, true).ok()
}
