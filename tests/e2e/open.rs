//! `clprof open`. These tests talk only to the server that they start, on a free loopback port.

use crate::harness::*;
use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

const UI: &str = "https://ui.perfetto.dev";

pub fn tests(suite: &mut Suite) {
    suite.test(serves_the_trace_once_and_only_to_the_ui);
    suite.test(says_why_it_cannot_start);
}

/// The head and the body of the answer.
fn ask(port: u16, request: &str, headers: &str) -> (String, Vec<u8>) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(stream, "{request} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap(), body)
}

fn serves_the_trace_once_and_only_to_the_ui() {
    let folder = scratch();
    let (trace, browser) = (folder.join("my run#1.pftrace"), folder.join("browser"));
    fs::copy(Run::program("launches", Driver::Mock).layer().trace_path(), &trace).unwrap();
    fs::write(&browser, "echo \"$1\" > opened\n").unwrap();
    let command = Run::clprof_command(["open", "--port", "0"]).arg(&trace).within(&folder);
    let mut server = command.env("BROWSER", "sh browser").start(Mode::Bare);
    let printed = server.wait_for("ssh");
    let address = server.until("the browser starts", |_| {
        fs::read_to_string(folder.join("opened")).ok().filter(|line| line.ends_with('\n'))
    });
    assert!(printed.contains(&address), "{printed}");
    let path = address.trim().strip_prefix(&format!("{UI}/#!/?url=http://127.0.0.1:9001")).unwrap();
    let forward = printed.split_once("-L 9001:127.0.0.1:").unwrap().1;
    let port: u16 = forward.split(' ').next().unwrap().parse().unwrap();
    let listening = fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(
        listening.contains(&format!("0100007F:{port:04X} 00000000:0000 0A")),
        "not on loopback"
    );

    let _silent = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (get, from_ui) = (format!("GET {path}"), format!("Host: 127.0.0.1:9001\r\nOrigin: {UI}"));
    for (request, headers, status) in [
        (get.as_str(), "Host: 127.0.0.1:9001\r\nOrigin: https://example.com", "403"),
        (&get, "Host: 127.0.0.1:9001\r\nOrigin: https://ui.perfetto.dev.example.com", "403"),
        (&get, "Host: example.com:9001", "403"),
        ("GET /browser", &from_ui, "404"),
        ("POST /status", &from_ui, "404"),
        (&format!("OPTIONS {path}"), &from_ui, "200"),
    ] {
        let (head, body) = ask(port, request, headers);
        assert!(
            head.starts_with(&format!("HTTP/1.1 {status}")) && body.is_empty(),
            "{request}: {head}"
        );
    }
    let (head, body) = ask(port, &get, &from_ui);
    assert!(head.contains(&format!("Access-Control-Allow-Origin: {UI}\r\n")), "{head}");
    assert!(body == fs::read(&trace).unwrap());
    server.finish().success();
}

fn says_why_it_cannot_start() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port().to_string();
    let notes = scratch().join("notes.txt");
    fs::write(&notes, "not a trace").unwrap();
    let trace = Run::program("launches", Driver::Mock).layer().trace_path();
    for (file, cause) in [(trace, "cannot listen on"), (notes, "notes.txt: not a trace")] {
        let command = Run::clprof_command(["open", "--no-browser", "--port", &port]).arg(file);
        let outcome = command.attempt(Mode::Bare);
        assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(cause), "{outcome:?}");
    }
}
