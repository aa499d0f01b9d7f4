//! What the relay adds to a request and to a start, and its memory on a long stream.
//!
//! Each is a whole `run` under `network = "model"`, beside the same run with the network open, where
//! the agent calls the server itself. This program is also that agent, and the server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const SEAL: &str = env!("CARGO_BIN_EXE_spike-seal");
const ROUNDS: usize = 101;
const STREAM_BYTES: u64 = 1 << 30;

fn median(mut all: Vec<f64>) -> f64 {
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

/// Reads one request or reply, and returns its first line and the length of its body.
fn read_message(from: &mut impl BufRead) -> Option<(String, u64)> {
    let head: Vec<_> = from.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    Some((head[0].clone(), io::copy(&mut from.take(length), &mut io::sink()).ok()?))
}

fn serve(mut client: TcpStream) {
    client.set_nodelay(true).unwrap();
    let (mut reader, piece) = (BufReader::new(client.try_clone().unwrap()), [b'x'; 1 << 16]);
    while let Some((line, _)) = read_message(&mut reader) {
        let length = if line.contains("beta") { STREAM_BYTES } else { 0 };
        client
            .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n").as_bytes())
            .unwrap();
        (0..length / piece.len() as u64).for_each(|_| client.write_all(&piece).unwrap());
    }
}

/// Prints the median time of a request with this many turns of 1 kB, or else of one long stream.
fn agent(turns: usize) {
    let url = std::env::var("ANTHROPIC_BASE_URL").unwrap();
    let mut server = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    server.set_nodelay(true).unwrap();
    let mut reader = BufReader::with_capacity(1 << 16, server.try_clone().unwrap());
    let turn = serde_json::json!({"role": "user", "content": [{"type": "text", "text": "a line\n".repeat(120)}]});
    let body = serde_json::json!({"model": "m", "messages": vec![turn; turns]}).to_string();
    let (query, rounds, expected) =
        if turns == 0 { ("?beta=true", 1, STREAM_BYTES) } else { ("", 1001, 0) };
    let request = format!(
        "POST /v1/messages{query} HTTP/1.1\r\nhost: model\r\nx-api-key: {}\r\ncontent-length: {}\r\n\r\n{body}",
        std::env::var("ANTHROPIC_API_KEY").unwrap(),
        body.len()
    );
    let mut ask = || {
        server.write_all(request.as_bytes()).unwrap();
        assert_eq!(read_message(&mut reader), Some(("HTTP/1.1 200 OK".into(), expected)));
    };
    println!("took {}", median((0..rounds).map(|_| milliseconds(&mut ask)).collect()));
}

/// One of a process's figures for memory.
fn mib(pid: u32, label: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(label)).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

fn main() {
    if let Ok(turns) = std::env::var("TURNS") {
        agent(turns.parse().unwrap());
        // So that `run` is still there to be measured.
        return std::thread::sleep(std::time::Duration::from_millis(500));
    }
    let (top, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (repo, url) =
        (top.path().join("repo"), format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| _ = std::thread::spawn(|| serve(it)))
    });
    std::fs::create_dir(&repo).unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&repo).env_clear().env("PATH", std::env::var("PATH").unwrap());
        command.env("HOME", top.path().join("home")).env("SEAL", SEAL);
        command.env("ANTHROPIC_BASE_URL", &url).env("ANTHROPIC_API_KEY", "the-bench-key");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let lock = "git init -q; git config user.name Bench; git config user.email bench@localhost
        touch code; git add .; git commit -qm start; $SEAL init --proof 'test -s code' --allow code; $SEAL lock";
    assert!(command("sh").args(["-ec", lock]).status().unwrap().success());
    let run = |network: &str, agent: &Path| {
        let mut run = command(SEAL);
        run.args(["run", "--network", network, "--"]).arg(agent);
        run
    };

    let start = |network| {
        let began = Instant::now();
        let mut child =
            run(network, "echo".as_ref()).arg("started").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line == "started"));
        let started = began.elapsed();
        lines.for_each(drop);
        assert_eq!(child.wait().unwrap().code(), Some(3));
        let times = [started, began.elapsed()].map(|time| time.as_secs_f64() * 1e3);
        assert!(command(SEAL).args(["kill", "--purge"]).status().unwrap().success());
        times
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| ["true", "model"].map(start)).collect();
    for (until, what) in ["until the agent prints", "until `run` ends"].iter().enumerate() {
        let [open, relayed] =
            [0, 1].map(|side| median(rounds.iter().map(|it| it[side][until]).collect()));
        println!(
            "{what}: {open:.1} ms open, {relayed:.1} ms relayed; it adds {:.1} ms",
            relayed - open
        );
    }

    for (turns, what) in
        [(1, "a request of 1 kB"), (100, "100 kB"), (1000, "1 MB"), (0, "a stream of 1 GiB")]
    {
        let [(open, open_memory), (relayed, memory)] = ["true", "model"].map(|network| {
            let mut run = run(network, &std::env::current_exe().unwrap());
            let mut child =
                run.env("TURNS", turns.to_string()).stderr(Stdio::piped()).spawn().unwrap();
            let mut lines =
                BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
            let took: f64 =
                lines.find_map(|line| line.strip_prefix("took ")?.parse().ok()).unwrap();
            let memory = ["VmHWM:", "RssAnon:"].map(|label| mib(child.id(), label));
            lines.for_each(drop);
            child.wait().unwrap();
            (took, memory)
        });
        println!(
            "{what}: {open:.2} ms open, {relayed:.2} ms relayed; MiB at the peak, and of heap at the end: {open_memory:.1?} open, {memory:.1?} relayed"
        );
    }
}
