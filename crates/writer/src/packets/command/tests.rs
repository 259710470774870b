//! A command reads back as it was written, whether or not a template wrote it.

use super::*;
use crate::packets::TrackKind;
use crate::sink::FileSink;
use clprof_format::read::{Kind, Reader};
use clprof_format::schema::{Direction, Process, State};
use clprof_options::Options;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::Arc;

/// More than the fields of a command.
const CHOICES: usize = 32;
const TAG: u32 = 7;

/// Makes a command by taking each field from a few values.
fn command(id: u64, choices: &[u8; CHOICES]) -> Command<'static> {
    let mut choices = choices.iter();
    macro_rules! pick {
        ($($value:expr),*) => {{
            let values = [$($value),*];
            values[usize::from(*choices.next().unwrap()) % values.len()]
        }};
    }
    macro_rules! number {
        () => {
            pick![None, Some(0), Some(300), Some(u64::MAX)]
        };
    }
    macro_rules! triple {
        () => {
            pick![None, Some([1, 2, 3]), Some([1, 2, 4]), Some([u64::MAX; 3])]
        };
    }
    macro_rules! name {
        () => {
            pick![None, Some("a"), Some("barrier"), Some("a name that takes three words")]
        };
    }
    macro_rules! list {
        () => {
            Ids::Given(pick![&[][..], &[1], &[1, 2], &[9; 20], &[u64::MAX; 40]])
        };
    }
    let r#type = pick![
        CommandType::Kernel,
        CommandType::ReadBuffer,
        CommandType::WriteBuffer,
        CommandType::Barrier
    ];
    let kernel_name = name!().or(Some("")).filter(|_| r#type == CommandType::Kernel);
    Command {
        id,
        device: 0,
        queue: 0,
        r#type,
        class: r#type.class(),
        state: pick![State::Timed, State::Untimed, State::Failed],
        kernel_name,
        program: number!().map(ProgramId),
        variant: number!(),
        dimensions: number!(),
        global: triple!(),
        local: triple!(),
        offset: triple!(),
        weight: pick![1, 2, 256],
        kernels: name!(),
        bytes: number!(),
        direction: pick![None, Some(Direction::HostToDevice), Some(Direction::DeviceToHost)],
        blocking: pick![false, true],
        error: name!(),
        reason: name!(),
        site: name!(),
        buffer_positions: list!(),
        range_names: Names::Given(pick![&[][..], &["a"], &["a", "b"], &["ab"]]),
        dispatch: number!(),
        wait_ns: number!(),
        buffers: list!(),
        buffer_offsets: list!(),
        ranges: list!(),
        waits_for: list!(),
        user_events: list!(),
        batch: pick![1, 10],
        has_children: pick![false, true],
    }
}

fn event<'a>(command: &'a Command) -> CommandEvent<'a> {
    let start = 1000 * command.id;
    let (category, end) = match command.state {
        State::Timed => (command.r#type.category(), Some(start + command.id)),
        State::Untimed => (Category::Untimed, None),
        _ => (Category::Failed, None),
    };
    CommandEvent {
        command,
        category,
        start,
        end,
        kernel_arguments: None,
        arriving_flows: &[],
        leaving_flows: &[],
    }
}

/// The trace of these commands.
fn write(commands: &[Command], options: &Options, uses_templates: bool) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sink = Arc::new(FileSink::open(file.path(), options, &[]).unwrap());
    let process = Process::default();
    Packets::new(sink.clone(), options, &process, TAG).introduce(0, &process);
    let mut packets = Packets::new(sink, options, &process, TAG);
    let parent = packets.process.clone();
    let mut lane =
        Lane::new(packets.track(&parent, TrackKind::Slices { name: "queue", rank: Some(0) }));
    let mut cache = CommandTemplates::default();
    for command in commands {
        match uses_templates {
            true => _ = packets.command(&mut cache, &mut lane, &event(command)),
            false => packets.command_in_full(&mut lane, false, &event(command), None),
        }
        if command.id % 50 == 0 {
            packets.flush();
        }
    }
    packets.flush();
    std::fs::read(file.path()).unwrap()
}

fn assert_reads_back(trace: &[u8], commands: &[Command]) {
    let mut expected = commands.iter();
    let visit = |read: &clprof_format::read::Event| {
        if let Kind::Command(command) = read.kind {
            let written = event(expected.next().unwrap());
            assert_eq!(&command, written.command);
            assert_eq!(
                (read.start_ns, read.end_ns()),
                (written.start, written.end.unwrap_or(written.start))
            );
            assert_eq!(read.name, command.kernel_name.unwrap_or(command.r#type.name()));
        }
    };
    Reader::default().read(trace, visit).unwrap();
    assert_eq!(expected.len(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Each command differs from the first in at most one field, which is what a key could miss.
    #[test]
    fn the_template_path_and_the_plain_path_decode_to_the_same_events(
        first in prop::array::uniform32(0u8..3),
        changes in prop::collection::vec((0..CHOICES, 0u8..60), 150),
        names in prop::sample::select(clprof_options::Names::ALL),
        max_size in prop::sample::select(&[None, Some(1 << 30)][..]),
    ) {
        let changed = |(id, (field, choice)): (u64, (usize, u8))| {
            let mut choices = first;
            choices[field] = choice;
            command(id, &choices)
        };
        let commands: Vec<_> = (1..).zip(changes).map(changed).collect();
        let options = Options { names, max_size, ..Options::default() };
        for uses_templates in [true, false] {
            assert_reads_back(&write(&commands, &options, uses_templates), &commands);
        }
    }
}
