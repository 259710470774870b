//! End-to-end tests; see docs/testing.md. Each module lists its tests in a function `tests`.

mod checks;
mod harness;

mod advice;
mod annotations;
mod applications;
mod attach;
mod bad_times;
mod call_log;
mod capture;
mod choosing;
mod clkp;
mod clocks;
mod compilation;
mod conclusions;
mod counters;
mod diff;
mod doctor;
mod dumps;
mod endings;
mod export;
mod extensions;
mod folders;
mod foreign;
mod growing;
mod growth;
mod hazards;
mod inspect;
mod inspect_nvidia;
mod install;
mod loaders;
mod memory;
mod merge;
mod mock;
mod nvidia_code;
mod objects;
mod open;
mod options;
mod output;
mod perfetto;
mod processes;
mod python;
mod real_programs;
mod recipes;
mod relations;
mod replay;
mod report;
mod run_losses;
mod rusticl_oclgrind;
mod sampling;
mod sanitizers;
mod scale;
mod selection;
mod signals;
mod sites;
mod sizes;
mod standby;
mod stored_traces;
mod system;
mod telemetry;
mod timeline;
mod top;
mod transparency;

fn main() -> std::process::ExitCode {
    harness::main(&[
        // One line for each module.
        advice::tests,
        annotations::tests,
        applications::tests,
        attach::tests,
        bad_times::tests,
        call_log::tests,
        choosing::tests,
        clkp::tests,
        capture::tests,
        clocks::tests,
        compilation::tests,
        conclusions::tests,
        counters::tests,
        diff::tests,
        doctor::tests,
        dumps::tests,
        endings::tests,
        export::tests,
        extensions::tests,
        folders::tests,
        foreign::tests,
        growing::tests,
        growth::tests,
        hazards::tests,
        inspect::tests,
        inspect_nvidia::tests,
        install::tests,
        loaders::tests,
        memory::tests,
        merge::tests,
        mock::tests,
        nvidia_code::tests,
        objects::tests,
        open::tests,
        options::tests,
        output::tests,
        perfetto::tests,
        processes::tests,
        python::tests,
        real_programs::tests,
        recipes::tests,
        relations::tests,
        replay::tests,
        report::tests,
        run_losses::tests,
        rusticl_oclgrind::tests,
        sampling::tests,
        sanitizers::tests,
        scale::tests,
        selection::tests,
        signals::tests,
        sites::tests,
        sizes::tests,
        standby::tests,
        stored_traces::tests,
        system::tests,
        telemetry::tests,
        timeline::tests,
        top::tests,
        transparency::tests,
    ])
}
