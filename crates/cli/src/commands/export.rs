//! `clprof export`: a trace's events as rows, and its programs as files.

use crate::output::Output;
use crate::selection::SelectionArgs;
use crate::sites::SiteArgs;
use anyhow::Context;
use clprof_render::export::{Format, Source, Weight, What};
use clprof_terminal as terminal;
use clprof_text::{counted, printable};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Write a trace's calls, commands, counters or allocations as rows, its stacks folded, or its programs as files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clprof export --what commands -o commands.csv app.pftrace
  clprof export --what calls --format text --range frame app.pftrace | less
  clprof export --what stacks --weight peak -o memory.folded app.pftrace
  clprof export --what programs -o sources app.pftrace")]
pub struct Args {
    /// What to export
    #[arg(long, value_enum, ignore_case = true)]
    what: What,
    /// [default: by the extension of --output, or else csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// For stacks: what the number after each one is [default: device]
    #[arg(long, value_enum, ignore_case = true)]
    weight: Option<Weight>,
    /// The file, in place of standard output; for programs the folder, in place of the current one
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The traces
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    sites: SiteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = Format::choose(args.what, args.format, args.output.as_deref())?;
    let source = Source {
        traces: &args.traces,
        selection: &args.selection.into(),
        stacks: &args.sites.into(),
    };
    anyhow::ensure!(
        args.weight.is_none() || args.what == What::Stacks,
        "--weight is for --what stacks"
    );
    let warnings = if args.what == What::Programs {
        write_programs(source, args.output.as_deref().unwrap_or(Path::new(".")))?
    } else {
        let mut out = Output::create(args.output.as_deref(), &args.traces)?;
        let warnings = match args.what {
            What::Stacks => source.folded(args.weight.unwrap_or_default(), &mut out)?,
            what => source.rows(what, format, &mut out)?,
        };
        out.finish()?;
        warnings
    };
    warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    Ok(ExitCode::SUCCESS)
}

fn write_programs(source: Source, root: &Path) -> anyhow::Result<Vec<String>> {
    let mut files = 0;
    let warnings = source.programs(&mut |name, contents| {
        let path = root.join(name);
        let folder = path.parent().unwrap_or(root);
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let mut file = Output::create(Some(&path), source.traces)?;
        file.write_all(contents)?;
        files += 1;
        file.finish()
    })?;
    if files > 0 {
        terminal::say(format_args!("wrote {} into {}", counted(files, "file"), root.display()));
    }
    Ok(warnings)
}
