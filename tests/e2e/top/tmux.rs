//! A shell in a terminal of 80 by 24, in a tmux server of its own.

use crate::harness::*;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

pub struct Terminal {
    /// The shell's working folder.
    pub folder: PathBuf,
    /// The server, which takes the shell and its jobs with it when it ends.
    _server: Running,
}

impl Terminal {
    /// The shell sees the mock, and has `$clprof` and `$watched` as the paths of those programs.
    pub fn open() -> Self {
        let (tmux, folder) = (need_tool("tmux"), scratch());
        fs::write(folder.join("tmux.conf"), "set -g status off\nset -g history-limit 9999\n")
            .unwrap();
        // The socket's path is relative, because an absolute one may be too long for a socket.
        let server = Run::command(tmux).args(["-u", "-S", "socket", "-f", "tmux.conf", "-D"]);
        let server = server.on(Driver::Mock).within(&folder).env("LC_ALL", "C.UTF-8");
        let server = server.env("clprof", clprof_path()).env("watched", program_path("watched"));
        let mut server = server.start(Mode::Bare);
        server.until("tmux listened", |it| it.folder.join("socket").exists().then_some(()));
        let terminal = Self { folder, _server: server };
        // This shell sets no modes of its own, which would hide those that a job leaves behind.
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "env",
            "PS1=$ ",
            "dash",
            "-i",
        ]);
        terminal.run("stty -g > modes");
        terminal
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let client = Run::command(need_tool("tmux")).args(["-u", "-N", "-S", "socket"]);
        client.args(arguments).within(&self.folder).bare().stdout
    }

    /// Types a line.
    pub fn run(&self, line: &str) {
        self.tmux(&["send-keys", "-l", &format!("{line}\r")]);
    }

    /// Presses keys, by their names in tmux.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// The history and the screen.
    pub fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"]).trim_end().to_owned()
    }

    #[track_caller]
    pub fn until(&self, what: &str, is_ready: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            let text = self.text();
            if is_ready(&text) {
                return text;
            }
            assert!(Instant::now() < deadline, "timed out before {what}:\n{text}");
            thread::sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        self.until(wanted, |text| text.contains(wanted))
    }

    /// Waits for the shell, checks that the terminal is as it was found, and returns the last status.
    #[track_caller]
    pub fn status_and_check(&self) -> i32 {
        let earlier =
            self.until("the prompt", |text| text.ends_with('$')).matches("status=").count();
        self.run("s=$?; stty -g | cmp - modes; printf 'status%s\\n' =$s");
        let text = self.until("the status", |text| text.matches("status=").count() > earlier);
        assert!(!text.contains("differ"), "{text}");
        assert!(
            !text.contains("clprof top:") && !text.contains("q quit"),
            "the view stayed:\n{text}"
        );
        let modes = "#{cursor_flag} #{wrap_flag} #{alternate_on} #{scroll_region_lower}";
        assert_eq!(self.tmux(&["display", "-p", modes]), "1 1 0 23\n");
        text.rsplit("status=").next().unwrap().lines().next().unwrap().parse().unwrap()
    }
}
