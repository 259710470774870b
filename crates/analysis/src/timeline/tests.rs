//! Scripted runs, whose right answers can be read off the script.

use super::*;
use crate::Query;
use clprof_format::read::Ids;
use clprof_format::schema::{Device, End, Lost, Process, Queue, Recording, Trimmed, UserEvent};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::ops::Range;
use std::sync::LazyLock;

/// One process, which starts at 0. Queues 10 and up are on device 1, the others on device 0.
struct Script {
    analysis: TimelineAnalysis,
    context: Context<'static>,
}

static QUERY: LazyLock<Query> = LazyLock::new(Query::default);

fn kernel(id: u64, queue: u64) -> Command<'static> {
    Command { id, device: queue / 10, queue, wait_ns: Some(0), ..Command::default() }
}

impl Script {
    fn new(options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.into()).collect();
        Self { analysis: TimelineAnalysis::default(), context: Context::new(&QUERY) }
            .fact(0, AnyFact::Process(Process { options, ..<_>::default() }))
    }

    fn event(mut self, name: &str, span: Range<u64>, kind: Kind) -> Self {
        let (start_ns, duration_ns, arguments) =
            (span.start, span.end - span.start, <_>::default());
        let event =
            Event { process: 0, start_ns, duration_ns, name, arguments, device_track: 0, kind };
        self.context.add(&event);
        self.analysis.add(&event, &self.context);
        self
    }

    fn fact(self, at: u64, fact: AnyFact) -> Self {
        self.event("", at..at, Kind::Fact(&fact))
    }

    fn call(self, name: &str, span: Range<u64>, command: Option<u64>) -> Self {
        let call = Call { thread: 1, command, ..Call::default() };
        self.event(name, span, Kind::Call(call))
    }

    fn ran(self, name: &str, queued: u64, span: Range<u64>, command: Command) -> Self {
        let wait_ns = Some(span.start - queued);
        self.event(name, span, Kind::Command(Command { wait_ns, ..command }))
    }

    fn untimed(self, at: u64, command: Command) -> Self {
        self.event("k", at..at, Kind::Command(Command { state: State::Untimed, ..command }))
    }

    fn end(self, at: u64) -> Timeline {
        self.fact(at, AnyFact::End(End::default())).cut()
    }

    fn cut(self) -> Timeline {
        self.analysis.finish(&self.context).unwrap()
    }
}

/// Kernels, transfers, idle, untimed and unrecorded.
fn split(device: &DeviceTime) -> [u64; 5] {
    let DeviceTime { kernels_ns, transfers_ns, idle_ns, untimed_ns, unrecorded_ns, .. } = *device;
    let parts = [kernels_ns, transfers_ns, idle_ns, untimed_ns, unrecorded_ns];
    assert_eq!(parts.iter().sum::<u64>(), device.wall_ns);
    parts
}

fn causes(device: &DeviceTime) -> Vec<(Cause, u64)> {
    device.idle.iter().map(|idle| (idle.cause, idle.total_ns)).collect()
}

#[test]
fn the_host_is_the_cause_until_a_command_is_queued() {
    let script = Script::new(&[])
        .ran("k", 100, 107..150, kernel(1, 0))
        .call("clBuildProgram", 0..60, None)
        .call("clCreateBuffer", 70..80, None);
    let device = &script.end(150).devices[0];
    use Cause::*;
    assert_eq!(causes(device), [(Building, 60), (Elsewhere, 30), (InCall, 10), (Latency, 7)]);
    assert_eq!(device.idle_in_calls[0].name, "clCreateBuffer");
    assert_eq!(device.launch_latency.as_ref().unwrap().p50_ns, 7);
    assert_eq!((device.longest_gaps[0].duration_ns, device.longest_gaps[0].cause), (107, Building));
}

#[test]
fn without_all_calls_the_host_is_not_said_to_be_elsewhere() {
    let timeline =
        Script::new(&["exclude-calls=clBuild*"]).ran("k", 9, 9..10, kernel(1, 0)).end(10);
    assert_eq!(causes(&timeline.devices[0]), [(Cause::HostUnknown, 9)]);
}

#[test]
fn a_wait_list_is_the_cause_until_it_is_met() {
    let script = Script::new(&[])
        .ran(
            "marker",
            0,
            41..41,
            Command { class: Class::Sync, user_events: Ids::Spaced("1"), ..kernel(2, 0) },
        )
        .fact(40, AnyFact::UserEvent(UserEvent { event: 1, error: None }))
        .ran("a", 0, 42..100, kernel(3, 0))
        .ran("b", 0, 103..110, Command { waits_for: Ids::Spaced("3"), ..kernel(4, 10) });
    let devices = script.end(110).devices;
    assert_eq!(
        causes(&devices[0]),
        [(Cause::UserEvent, 40), (Cause::Elsewhere, 10), (Cause::Latency, 2)]
    );
    assert_eq!(causes(&devices[1]), [(Cause::OtherQueue, 100), (Cause::Latency, 3)]);
    assert!(devices[1].launch_latency.is_none());
}

#[test]
fn untimed_launches_are_not_idle_time() {
    let script = Script::new(&["sample=4"])
        .ran("k", 0, 0..10, kernel(1, 0))
        .untimed(2, kernel(2, 0))
        .ran("k", 3, 20..30, kernel(3, 0))
        .untimed(4, kernel(4, 0))
        .call("clFinish", 5..45, None);
    let timeline = script.end(100);
    assert_eq!(split(&timeline.devices[0]), [20, 0, 55, 25, 0]);
    assert!(timeline.critical_paths.is_empty());
}

#[test]
fn a_finish_proves_nothing_about_another_queue() {
    let script = Script::new(&[]).ran("k", 0, 0..10, kernel(1, 0)).untimed(20, kernel(2, 1));
    let timeline = script.call("clFinish", 30..40, None).end(100);
    assert_eq!(split(&timeline.devices[0]), [10, 0, 10, 80, 0]);
}

#[test]
fn an_unused_queue_changes_nothing() {
    let script = Script::new(&[]).fact(0, AnyFact::Queue(Queue { queue: 1, ..<_>::default() }));
    let timeline = script.untimed(20, kernel(1, 0)).call("clFinish", 30..40, None).end(100);
    assert_eq!(split(&timeline.devices[0]), [0, 0, 80, 20, 0]);
}

#[test]
fn a_finish_ends_the_untimed_commands_of_the_queue_that_it_names() {
    let run = |queue| {
        let finish = Kind::Call(Call { queue: Some(queue), ..Call::default() });
        let script = Script::new(&[]).ran("k", 0, 0..10, kernel(1, 0)).untimed(20, kernel(2, 1));
        split(&script.event("clFinish", 30..40, finish).end(100).devices[0])
    };
    assert_eq!([run(1), run(0)], [[10, 0, 70, 20, 0], [10, 0, 10, 80, 0]]);
}

const MS: u64 = 1_000_000;

fn on_platform(platform: &str) -> Script {
    Script::new(&[])
        .fact(0, AnyFact::Device(Device { platform: platform.into(), ..<_>::default() }))
}

fn shaped(id: u64, local: u64) -> Command<'static> {
    Command { program: Some(ProgramId(0)), local: Some([local, 1, 1]), ..kernel(id, 0) }
}

#[test]
fn only_the_first_launch_of_a_shape_on_pocl_waits_to_be_compiled() {
    let run = |platform| {
        on_platform(platform)
            .ran("k", 0, 100 * MS..101 * MS, shaped(1, 16))
            .ran("k", 101 * MS, 131 * MS..132 * MS, shaped(2, 16))
            .ran("k", 132 * MS, 182 * MS..183 * MS, shaped(3, 32))
            .end(183 * MS)
    };
    let timeline = run("Portable Computing Language");
    assert_eq!(
        causes(&timeline.devices[0]),
        [(Cause::Compiling, 150 * MS), (Cause::Latency, 30 * MS)]
    );
    let program = &timeline.compilation.programs[0];
    assert_eq!((program.first_launches, program.total_ns), (2, 150 * MS));
    assert_eq!(program.kernels, ["k"]);
    assert_eq!(causes(&run("NVIDIA CUDA").devices[0]), [(Cause::Latency, 180 * MS)]);
}

#[test]
fn untimed_launches_behind_a_first_one_do_not_hide_its_compilation() {
    let timeline = on_platform("Portable Computing Language")
        .untimed(MS, shaped(2, 16))
        .ran("k", 0, 100 * MS..101 * MS, shaped(1, 16))
        .call("clFinish", 2 * MS..103 * MS, None)
        .end(103 * MS);
    assert_eq!(split(&timeline.devices[0]), [MS, 0, 100 * MS, 2 * MS, 0]);
    assert_eq!(timeline.compilation.total_ns, 100 * MS);
}

#[test]
fn a_launch_that_ends_with_a_query_for_binaries_was_held_up() {
    let timeline = on_platform("Portable Computing Language")
        .ran("held", 0, 0..300 * MS, shaped(1, 1))
        .call("clGetProgramInfo", 2 * MS..301 * MS, None)
        .call("clGetProgramInfo", 310 * MS..400 * MS, None)
        .ran("long", 350 * MS, 350 * MS..900 * MS, shaped(2, 1))
        .end(900 * MS);
    let held_up =
        timeline.compilation.held_up.iter().map(|held| (held.kernel.as_str(), held.total_ns));
    assert_eq!(held_up.collect::<Vec<_>>(), [("held", 300 * MS)]);
    assert_eq!(timeline.compilation.programs[0].binaries_ns, 389 * MS);
    assert_eq!(
        causes(&timeline.devices[0]),
        [(Cause::Compiling, 41 * MS), (Cause::Elsewhere, 9 * MS)]
    );
}

#[test]
fn a_first_launch_on_another_queue_holds_up_only_a_launch_that_is_unusually_long() {
    let run = |usual_ns| {
        let timeline = on_platform("Portable Computing Language")
            .ran("held", 0, 0..usual_ns, shaped(1, 1))
            .ran("held", 300 * MS, 300 * MS..550 * MS, shaped(2, 1))
            .ran("new", 302 * MS, 550 * MS..551 * MS, Command { queue: 1, ..shaped(3, 1) })
            .end(551 * MS);
        (timeline.compilation.held_up.len(), timeline.compilation.total_ns)
    };
    assert_eq!([run(3 * MS), run(240 * MS)], [(1, 248 * MS), (0, 0)]);
}

#[test]
fn a_launch_that_waits_beside_a_build_does_not_count_its_time_again() {
    let timeline = on_platform("Portable Computing Language")
        .call("clBuildProgram", 10 * MS..70 * MS, None)
        .ran("k", 0, 100 * MS..101 * MS, shaped(1, 1))
        .end(101 * MS);
    let totals = timeline.compilation.programs.iter().map(|program| program.total_ns);
    assert_eq!(
        (Vec::from_iter(totals), timeline.compilation.total_ns),
        (vec![60 * MS, 40 * MS], 100 * MS)
    );
}

#[test]
fn builds_side_by_side_count_once_in_the_total() {
    let script = Script::new(&[]).call("clBuildProgram", 0..30 * MS, None).call(
        "clBuildProgram",
        MS..40 * MS,
        None,
    );
    let compilation = script.end(40 * MS).compilation;
    assert_eq!((compilation.total_ns, compilation.programs[0].build_ns), (40 * MS, 69 * MS));
}

#[test]
fn a_build_lasts_until_its_callback() {
    let rest = AsyncBuild { duration_ns: 30 * MS, ..AsyncBuild::default() };
    let timeline = Script::new(&[])
        .call("clBuildProgram", 0..MS, None)
        .fact(31 * MS, AnyFact::AsyncBuild(rest))
        .ran("k", 40 * MS, 40 * MS..41 * MS, kernel(1, 0))
        .end(41 * MS);
    assert_eq!(
        causes(&timeline.devices[0]),
        [(Cause::Building, 31 * MS), (Cause::Elsewhere, 9 * MS)]
    );
    assert_eq!(timeline.compilation.total_ns, 31 * MS);
}

#[test]
fn a_wait_that_the_sample_cannot_explain_casts_doubt_on_its_estimate() {
    let run = |slow_ns: u64| {
        let script = (0..5).fold(Script::new(&["sample=auto"]), |script, turn| {
            let at = turn * 10 * MS;
            script
                .ran("k", at, at..at + 5000, kernel(2 * turn + 1, 0))
                .untimed(at + 10, kernel(2 * turn + 2, 0))
                .call("clFinish", at + 20..at + 5000 + slow_ns, None)
        });
        script.end(50 * MS).overruns_ns.get("k").copied()
    };
    assert_eq!([run(5000), run(5000 + MS)], [None, Some(5 * MS)]);
}

#[test]
fn short_pieces_of_a_gap_are_drawn_as_one_stretch() {
    let mut stretches = stretches::Stretches::new(2);
    let pieces = [
        (0..5 * MS, Cause::Building),
        (5 * MS..5 * MS + 10, Cause::InCall),
        (5 * MS + 10..5 * MS + 90, Cause::Elsewhere),
        (9 * MS..9 * MS + 7, Cause::Latency),
    ];
    pieces.into_iter().for_each(|(piece, cause)| stretches.add(piece, cause));
    let kept: Vec<_> =
        stretches.finish().iter().map(|kept| (kept.duration_ns, kept.cause)).collect();
    assert_eq!(
        (kept, stretches.is_partial),
        (vec![(5 * MS, Cause::Building), (90, Cause::Elsewhere)], true)
    );
}

#[test]
fn what_was_not_recorded_is_not_idle_time() {
    let run =
        |script: Script| split(&script.ran("k", 60, 60..70, kernel(1, 0)).end(100).devices[0]);
    for filter in ["kernels=k", "exclude-kernels=j", "dispatches=1", "domains=api,kernels"] {
        assert_eq!(run(Script::new(&[filter])), [10, 0, 0, 0, 90], "{filter}");
    }
    let after = |at, fact| Script::new(&[]).fact(at, fact);
    assert_eq!(run(after(80, AnyFact::Lost(Lost { records: 1 }))), [10, 0, 0, 0, 90]);
    assert_eq!(run(after(50, AnyFact::Trimmed(Trimmed::default()))), [10, 0, 30, 0, 60]);
    let paused = after(20, AnyFact::Recording(Recording { on: false }));
    assert_eq!(
        run(paused.fact(50, AnyFact::Recording(Recording { on: true }))),
        [10, 0, 50, 0, 40]
    );
}

#[test]
fn a_cut_trace_is_unknown_from_its_first_missing_command() {
    let script = Script::new(&[]).call("clEnqueueTask", 20..21, Some(1));
    let timeline = script.ran("k", 50, 50..60, kernel(2, 1)).cut();
    assert_eq!(split(&timeline.devices[0]), [10, 0, 20, 0, 30]);
}

fn path(timeline: &Timeline) -> Vec<(&str, u64, u64)> {
    let steps = timeline.critical_paths[0].steps.iter();
    steps.map(|step| (step.name.as_str(), step.count, step.total_ns)).collect()
}

#[test]
fn the_critical_path_takes_the_longer_side_of_a_diamond() {
    let script = Script::new(&[])
        .fact(0, AnyFact::Queue(Queue { out_of_order: true, ..<_>::default() }))
        .ran("join", 0, 50..55, Command { waits_for: Ids::Spaced("2 3"), ..kernel(4, 0) })
        .ran("short", 0, 45..50, Command { waits_for: Ids::Spaced("1"), ..kernel(3, 0) })
        .ran("long", 0, 10..40, Command { waits_for: Ids::Spaced("1"), ..kernel(2, 0) })
        .ran("fork", 0, 0..10, kernel(1, 0));
    assert_eq!(path(&script.end(55)), [("fork", 1, 10), ("long", 1, 30), ("join", 1, 5)]);
}

#[test]
fn a_path_is_followed_through_many_batches() {
    let count = 3 * BATCH_RECORDS as u64;
    let script = (1..=count).rev().fold(Script::new(&[]), |script, id| {
        let (name, length) = if id % 2 == 0 { ("on", 9) } else { ("off", 1) };
        script.ran(name, 0, id * 5..id * 5 + length, kernel(id, id % 2))
    });
    assert_eq!(path(&script.end(0)), [("on", count / 2, count / 2 * 9)]);
}

#[test]
fn a_wait_costs_the_gap_less_the_host_work_that_no_kernel_could_hide() {
    let run = |host_ns: u64| {
        let script = (0..3).fold(Script::new(&[]), |script, turn| {
            let at = turn * (130 + host_ns);
            script
                .call("clEnqueueNDRangeKernel", at..at + 5, Some(turn + 1))
                .call("clFinish", at + 5..at + 130, None)
                .ran("k", at, at + 20..at + 120, kernel(turn + 1, 0))
        });
        let waits = &script.end(0).paces[0].lone_waits;
        (waits.count, waits.cost_ns)
    };
    assert_eq!([run(0), run(50), run(1000)], [(2, 2 * 30), (2, 2 * 80), (2, 2 * 125)]);
}

#[test]
fn a_small_transfer_costs_its_call_whichever_comes_first_less_the_wait_for_other_work() {
    let read =
        |id| Command { class: Class::Transfer, bytes: Some(4), blocking: true, ..kernel(id, 0) };
    let script = Script::new(&[])
        .ran("read_buffer", 1, 10..11, read(1))
        .call("clEnqueueReadBuffer", 0..20, Some(1))
        .ran("k", 20, 20..100, kernel(2, 0))
        .call("clEnqueueReadBuffer", 30..115, Some(3))
        .ran("read_buffer", 31, 105..106, read(3));
    let transfers = &script.end(0).paces[0].small_transfers;
    assert_eq!((transfers.count, transfers.cost_ns, transfers.guessed), (2, 20 + 15, false));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(5), ..<_>::default() })]

    #[test]
    fn the_split_equals_a_count_of_every_nanosecond(
        commands in prop::collection::vec((0..200u64, 0..30u64, 0..3u64, any::<bool>()), 1..30),
    ) {
        let mut script = Script::new(&[]);
        for (id, &(start, length, queue, is_kernel)) in (1..).zip(&commands) {
            let class = if is_kernel { Class::Kernel } else { Class::Transfer };
            let command = Command { class, ..kernel(id, queue) };
            script = script.ran("c", start / 2, start..start + length, command);
        }
        let mut counted = [0; 5];
        for now in 0..250 {
            let running = commands.iter().filter(|c| (c.0..c.0 + c.1).contains(&now));
            counted[running.map(|c| usize::from(!c.3)).min().unwrap_or(2)] += 1;
        }
        prop_assert_eq!(split(&script.end(250).devices[0]), counted);
    }
}
