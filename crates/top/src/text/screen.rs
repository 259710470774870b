//! A snapshot as the lines of a screen.

use super::{Sort, phrases};
use clprof_analysis::live::{LiveDevice, LiveMemory, Snapshot};
use clprof_terminal::{Style, Table, shorten};
use clprof_text::{duration, printable};
use unicode_width::UnicodeWidthStr;

/// The width of the labels at the left, such as `Transfers`.
const LABEL: usize = 10;

/// A wider view is harder to read.
const WIDEST: usize = 132;

/// The state of the keys.
#[derive(Clone, Copy)]
pub struct Controls {
    pub sort: Sort,
    pub is_paused: bool,
    /// The snapshot's age in seconds, if newer ones are overdue.
    pub stale_seconds: Option<u64>,
    /// Whether keys go to the program, and whether they can.
    pub is_typing: bool,
    pub can_type: bool,
}

/// How many rows each part of the screen shows.
#[derive(Clone, Copy, Default, PartialEq)]
struct Rows {
    devices: usize,
    kernels: usize,
    threads: usize,
    queues: usize,
    /// Whether every cause of idle time is named, and each direction of transfers has a line.
    has_details: bool,
    /// Whether blank lines set the parts apart.
    has_gaps: bool,
}

/// At most `height` lines. Without a snapshot, they say that there is nothing to show yet.
pub fn screen(
    snapshot: Option<&Snapshot>,
    controls: Controls,
    style: Style,
    height: usize,
) -> Vec<String> {
    let style = style.with_width(style.width().min(WIDEST));
    let mut lines = match snapshot {
        None => vec![title_bar("waiting for the first OpenCL call", "", style)],
        Some(snapshot) => {
            let page = Page { snapshot, controls, style };
            page.lines(page.fit(height.saturating_sub(1)))
        }
    };
    lines.truncate(height.saturating_sub(1));
    lines.extend((height > 0).then(|| keys(controls, style)));
    lines
}

struct Page<'a> {
    snapshot: &'a Snapshot,
    controls: Controls,
    style: Style,
}

impl Page<'_> {
    /// Adds to the parts in turn, the most needed first, for as long as there is room.
    fn fit(&self, height: usize) -> Rows {
        let Snapshot { devices, kernels, threads, queues, .. } = self.snapshot;
        let mut rows = Rows::default();
        for round in 0..height {
            let more = |shown: usize, all: usize| all.min(shown + 1);
            let additions: [&dyn Fn(Rows) -> Rows; 7] = [
                &|rows| Rows { devices: more(rows.devices, devices.len()), ..rows },
                &|rows| Rows { kernels: more(rows.kernels, kernels.len()), ..rows },
                &|rows| Rows { threads: more(rows.threads, threads.len()), ..rows },
                &|rows| Rows { queues: more(rows.queues, queues.len()), ..rows },
                &|rows| Rows { kernels: more(rows.kernels, kernels.len()), ..rows },
                &|rows| Rows { has_details: rows.has_details || round == 2, ..rows },
                &|rows| Rows { has_gaps: rows.has_gaps || round == 3, ..rows },
            ];
            for add in additions {
                if add(rows) != rows && self.lines(add(rows)).len() <= height {
                    rows = add(rows);
                }
            }
        }
        rows
    }

    fn lines(&self, rows: Rows) -> Vec<String> {
        let (snapshot, style) = (self.snapshot, self.style);
        let gap = || rows.has_gaps.then(String::new);
        let mut lines = vec![self.title(rows)];
        let warnings = phrases::warnings(snapshot);
        lines.extend(
            warnings.iter().map(|text| style.yellow(self.cut(&format!("warning: {text}")))),
        );
        lines.extend(
            snapshot
                .devices
                .iter()
                .take(rows.devices)
                .flat_map(|it| self.device(it, rows.has_details)),
        );
        lines.extend(self.transfers(rows.has_details));
        lines.push(self.memory(&snapshot.memory));
        lines.extend(gap());
        lines.extend(self.kernels(rows.kernels));
        lines.extend(gap());
        lines.extend(self.threads(rows.threads));
        lines.extend(snapshot.queues.iter().take(rows.queues).map(|queue| {
            let label =
                format!("Queue {}{}", queue.queue, phrases::of_process(snapshot, queue.pid));
            let name = shorten(&printable(&queue.oldest), style.width() / 3);
            self.labelled(&label, &phrases::oldest_command(queue, &name))
        }));
        lines
    }

    fn title(&self, rows: Rows) -> String {
        let snapshot = self.snapshot;
        let paused = match self.controls {
            Controls { is_paused: true, .. } => "PAUSED  ".into(),
            Controls { stale_seconds: Some(seconds), .. } => format!("{seconds} s OLD  "),
            _ => String::new(),
        };
        let devices = match snapshot.devices.len() {
            all if all > rows.devices => format!("{} of {all} devices, ", rows.devices),
            _ => String::new(),
        };
        let (window, time) = (duration(snapshot.window_ns), phrases::clock(snapshot.elapsed_ns));
        let right = format!("{paused}{devices}the last {window} at {time}");
        title_bar(&phrases::processes(snapshot), &right, self.style)
    }

    fn device(&self, device: &LiveDevice, has_details: bool) -> Vec<String> {
        let label = format!("Device {}", device.device);
        let busy = format!("{:<13}", phrases::busy(device));
        let cells = (self.style.width() / 4).min(30);
        let process = phrases::of_process(self.snapshot, device.pid);
        let room =
            self.style.width().saturating_sub(LABEL + busy.width() + cells + process.len() + 3);
        let name = shorten(&printable(&device.name), room);
        let (label, bar) = (self.style.bold(format!("{label:LABEL$}")), self.bar(device, cells));
        let parts = self.wrap(&phrases::device_parts(device), "; ");
        let parts = parts.iter().take(if has_details { usize::MAX } else { 1 });
        let first = format!("{label}{busy} {bar}  {name}{process}");
        [first].into_iter().chain(parts.map(|line| self.labelled("", line))).collect()
    }

    /// The device's time from left to right: kernels, transfers, what is not known, and idle time.
    fn bar(&self, device: &LiveDevice, cells: usize) -> String {
        let (mut sum_ns, mut drawn) = (0, 0);
        let mut part = |ns: u64, cell: &str| {
            sum_ns += ns;
            let until =
                ((phrases::share(device, sum_ns) * cells as f64).round() as usize).min(cells);
            cell.repeat(until - std::mem::replace(&mut drawn, until))
        };
        let busy = part(device.kernels_ns, "█") + &part(device.transfers_ns, "▓");
        let unknown = part(phrases::unknown_ns(device), "▒");
        self.style.green(busy)
            + &self.style.yellow(unknown)
            + &self.style.dim(part(device.wall_ns, "·"))
    }

    fn transfers(&self, has_details: bool) -> Vec<String> {
        let (snapshot, all) = (self.snapshot, &self.snapshot.transfers);
        let texts: Vec<_> = match all.len() {
            0 => vec!["none".into()],
            count if has_details || count == 1 && self.style.width() >= 80 => {
                all.iter().map(|row| phrases::transfers(snapshot, row)).collect()
            }
            _ => {
                let rates = all.iter().map(|row| phrases::transfer_rate(snapshot, row));
                vec![self.join(&rates.collect::<Vec<_>>(), ", ")]
            }
        };
        let labels = std::iter::once("Transfers").chain(std::iter::repeat(""));
        labels.zip(texts).map(|(label, text)| self.labelled(label, &text)).collect()
    }

    fn memory(&self, memory: &LiveMemory) -> String {
        let text = self.join(&phrases::memory_parts(memory), ", ");
        let room = self.style.width().saturating_sub(LABEL + text.width() + 2);
        self.labelled("Memory", format!("{text}  {}", sparkline(memory, room.min(30))).trim_end())
    }

    fn kernels(&self, rows: usize) -> Vec<String> {
        let (snapshot, sort) = (self.snapshot, self.controls.sort);
        if snapshot.kernels.is_empty() {
            return vec![self.labelled("Kernels", "none ended")];
        }
        // The headings are as wide as their figures can be, so the columns stay where they are.
        let mark = |column: Sort| if column == sort { "▼" } else { "" };
        let heading = |column, name: &str, width: usize| {
            format!("{:>width$}", format!("{}{name}", mark(column)))
        };
        let mut headings = vec![
            format!(
                "{}{}",
                counted_heading("Kernel", rows, snapshot.kernels.len()),
                mark(Sort::Name)
            ),
            heading(Sort::Busy, "Busy", 7),
            heading(Sort::Launches, "Launches/s", 11),
            heading(Sort::Mean, "Mean", 8),
            heading(Sort::Max, "Max", 7),
        ];
        let figures: usize = headings[1..].iter().map(|heading| heading.width() + 2).sum();
        let width = self.style.width().min(80).saturating_sub(figures);
        headings[0] = format!("{:width$}", headings[0]);
        let mut table = Table::new(headings);
        for kernel in sort.kernels(snapshot).into_iter().take(rows) {
            let [busy, mean, max] = phrases::kernel_times(snapshot, kernel);
            table.row([
                kernel.label.clone(),
                busy,
                phrases::frequency(snapshot, kernel.launches),
                mean,
                max,
            ]);
        }
        self.table(&table)
    }

    fn threads(&self, rows: usize) -> Vec<String> {
        let (snapshot, threads) = (self.snapshot, &self.snapshot.threads);
        if rows == 0 {
            return Vec::new();
        }
        let heading = counted_heading("Thread", rows, threads.len());
        let names =
            threads[..rows].iter().map(|it| printable(&format!("{} {}", it.thread, it.name)));
        let names: Vec<_> = names.map(|name| shorten(&name, self.style.width() / 4)).collect();
        let width = names.iter().chain([&heading]).map(|name| name.width()).max().unwrap_or(0);
        let line = |name: &str, calls: &str, share: &str, doing: &str| {
            let padding = " ".repeat(width - name.width());
            self.cut(&format!("{name}{padding} {calls:>9} {share:>8}  {doing}"))
        };
        let rows = threads.iter().zip(&names).map(|(thread, name)| {
            let calls = phrases::frequency(snapshot, thread.calls);
            line(
                name,
                &calls,
                &phrases::of_window(snapshot, thread.in_calls_ns),
                &phrases::doing(thread),
            )
        });
        [self.style.bold(line(&heading, "Calls/s", "In calls", "Now"))]
            .into_iter()
            .chain(rows)
            .collect()
    }

    fn table(&self, table: &Table) -> Vec<String> {
        let mut text = Vec::new();
        // Writing to memory cannot fail.
        let _ = table.write(&mut text, self.style);
        String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()
    }

    fn labelled(&self, label: &str, text: &str) -> String {
        let label = format!("{label:0$} ", LABEL - 1);
        let text = shorten(&printable(text), self.style.width().saturating_sub(label.width()));
        self.style.bold(label) + &text
    }

    /// Joins the parts into lines that fit beside a label.
    fn wrap(&self, parts: &[String], separator: &str) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for part in parts {
            let room = self.style.width().saturating_sub(LABEL + separator.len() + part.width());
            match lines.last_mut().filter(|line| line.width() <= room) {
                Some(line) => line.extend([separator, part]),
                None => lines.push(part.clone()),
            }
        }
        lines
    }

    /// As many of the parts as fit beside a label, and at least one.
    fn join(&self, parts: &[String], separator: &str) -> String {
        self.wrap(parts, separator).into_iter().next().unwrap_or_default()
    }

    fn cut(&self, text: &str) -> String {
        shorten(&printable(text), self.style.width())
    }
}

/// Such as `Kernel`, or `Kernel (6 of 23)` if some are left out.
fn counted_heading(noun: &str, shown: usize, all: usize) -> String {
    if shown < all { format!("{noun} ({shown} of {all})") } else { noun.to_owned() }
}

fn title_bar(left: &str, right: &str, style: Style) -> String {
    let room = style.width().saturating_sub(right.width() + 2);
    let left = shorten(&printable(&format!("clprof top: {left}")), room);
    let padding = " ".repeat(style.width().saturating_sub(left.width() + right.width()));
    style.inverse(format!("{left}{padding}{right}"))
}

/// The memory's history in at most `cells` cells, between its lowest and its highest value. Each cell is
/// the highest of its samples.
fn sparkline(memory: &LiveMemory, cells: usize) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let sizes: Vec<_> = memory.history.iter().map(|sample| sample.bytes).collect();
    let (Some(&low), Some(&high)) = (sizes.iter().min(), sizes.iter().max()) else {
        return String::new();
    };
    if low == high || cells < 4 {
        return String::new();
    }
    let level =
        |&size: &u64| LEVELS[((size - low) as f64 / (high - low) as f64 * 7.0).round() as usize];
    sizes
        .chunks(sizes.len().div_ceil(cells))
        .filter_map(|part| part.iter().max())
        .map(level)
        .collect()
}

/// The line that names the keys. It is narrower than the screen.
fn keys(controls: Controls, style: Style) -> String {
    let pause = if controls.is_paused { "p resume" } else { "p pause" };
    let mut parts = match controls.is_typing {
        true => vec!["Keys go to the program", "Tab back to the view"],
        false => vec!["q quit", pause, "s save trace", "b l m x n sort"],
    };
    parts.extend((controls.can_type && !controls.is_typing).then_some("Tab type to the program"));
    while parts.join("   ").len() >= style.width() && parts.pop().is_some() {}
    if controls.is_typing { style.yellow(parts.join("   ")) } else { style.dim(parts.join("   ")) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_analysis::live::*;
    use clprof_format::schema::Direction;

    /// More of everything than fits, with names that are long, wide and full of escape codes.
    fn crowded() -> Snapshot {
        let name = |number: u64| format!("\x1b[2J核\n{}{number}", "x".repeat(150));
        let kernel = |n| LiveKernel { label: name(n), launches: 1 << 20, ..<_>::default() };
        let device = |n| LiveDevice { device: n, name: name(n), wall_ns: 9, ..<_>::default() };
        let thread = |n| LiveThread { name: name(n), call: Some(name(n)), ..<_>::default() };
        let transfers = |direction| LiveTransfers { direction, bytes: 1 << 40, ..<_>::default() };
        Snapshot {
            window_ns: 5_000_000_000,
            processes: vec![LiveProcess { name: name(0), ..<_>::default() }],
            devices: (0..4).map(device).collect(),
            kernels: (0..40).map(kernel).collect(),
            transfers: [Some(Direction::HostToDevice), None].map(transfers).into(),
            threads: (0..9).map(thread).collect(),
            queues: vec![LiveQueue { oldest: name(0), ..<_>::default() }],
            lost_records: 3,
            ..Snapshot::default()
        }
    }

    fn shown(columns: usize, height: usize) -> Vec<String> {
        let (is_paused, is_typing, can_type) = (true, false, true);
        let controls =
            Controls { sort: Sort::Busy, is_paused, stale_seconds: None, is_typing, can_type };
        screen(Some(&crowded()), controls, Style::default().with_width(columns), height)
    }

    #[test]
    fn every_size_is_kept_to_and_no_name_holds_a_code() {
        for (columns, height) in [(1, 0), (5, 1), (20, 3), (40, 9), (72, 12), (80, 18), (200, 30)] {
            let lines = shown(columns, height);
            assert!(lines.len() <= height, "{lines:#?}");
            assert!(lines.iter().all(|line| !line.contains(char::is_control)), "{lines:#?}");
            // A narrower terminal cuts the lines itself.
            assert!(columns < 72 || lines.iter().all(|line| line.width() <= columns), "{lines:#?}");
        }
    }

    #[test]
    fn a_small_screen_has_each_part_and_says_what_it_leaves_out() {
        let text = shown(80, 18).join("\n");
        for part in
            ["of 4 devices", "records lost", "Transfers", "Memory", "of 40)", "of 9)", "Queue 0"]
        {
            assert!(text.contains(part), "{part} is not in\n{text}");
        }
    }
}
