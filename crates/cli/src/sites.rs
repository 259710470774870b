//! The options by which `report` and `export` choose the site of a stack.

use clprof_analysis::stacks::StackOptions;
use clprof_format::stack::CodeFilter;
use regex_lite::Regex;

#[derive(clap::Args)]
#[command(next_help_heading = "Call sites")]
pub struct SiteArgs {
    /// Only frames whose file, module or function contains a match can be sites
    #[arg(long, value_name = "REGEX")]
    own_code: Option<Regex>,
    /// Frames whose file, module or function contains a match are not sites
    #[arg(long, value_name = "REGEX")]
    library_code: Option<Regex>,
    /// Leave out the text of the program's source lines
    #[arg(long)]
    hide_source_lines: bool,
}

impl From<SiteArgs> for StackOptions {
    fn from(SiteArgs { own_code, library_code, hide_source_lines }: SiteArgs) -> Self {
        Self { code: CodeFilter { own: own_code, library: library_code }, hide_source_lines }
    }
}
