//! The relay, between curl as the agent and providers that are stubs.

use std::net::TcpStream;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use crate::namespace::{WITHOUT_NAMESPACES, with_private_network};
use crate::server::{Server, certificate, reply};
use crate::support::Rows;

const KEY: &str = "sk-the-callers-own-key";
/// `post URL BODY ARGS…` prints the reply and its status; `ask` calls Anthropic's API.
const CLIENT: &str = r#"post() { curl -sSN -w ' status %{http_code}\n' "$1" -d "$2" "${@:3}"; }
ask() { post "$ANTHROPIC_BASE_URL/v1/messages?beta=true" "$1" -H "x-api-key: $ANTHROPIC_API_KEY" "${@:2}"; }"#;

/// A sealed project whose three providers are all at `url`, behind a gateway's path.
fn behind_relay(url: &str, policy: &str) -> Rows {
    let mut rows =
        Rows::shell().policy(&format!("[sandbox]\nnetwork = 'model'\n{policy}")).locked();
    let unwanted = ["ANTHROPIC", "CLAUDE", "OPENAI", "CODEX", "GEMINI", "GOOGLE", "PROXY"];
    rows.env.retain(|name, _| {
        !unwanted.iter().any(|it| name.to_string_lossy().to_uppercase().contains(it))
    });
    for (base_url, path, key) in [
        ("ANTHROPIC_BASE_URL", "anthropic/", "ANTHROPIC_API_KEY"),
        ("OPENAI_BASE_URL", "openai/v1", "OPENAI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL", "gemini", "GEMINI_API_KEY"),
    ] {
        rows.set(base_url, format!("{url}/{path}")).set(key, format!("{KEY}-{}", &path[..1]));
    }
    rows
}

/// Runs an agent that then fixes the bug. Returns what it printed, and the verdict's `network`.
#[track_caller]
fn run(rows: &Rows, agent: &str) -> (String, Value) {
    let verdict = rows.run(&[], &format!("{CLIENT}\n{agent}\nfix")).exits(0).json();
    assert_no_key_is_stored(rows);
    (
        rows.read(format!("{}/agent.log", verdict["evidence_dir"].as_str().unwrap())),
        verdict["network"].clone(),
    )
}

#[track_caller]
fn assert_no_key_is_stored(rows: &Rows) {
    rows.try_sh(&rows.root, &format!("grep -r {KEY} state tmp")).exits(1);
}

fn statuses(log: &str) -> String {
    log.split(" status ").skip(1).map(|rest| &rest[..3]).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_provider_gets_its_own_key_and_the_agent_gets_none() {
    with_private_network(|| {
        let model = Server::saying(None, "an answer");
        let mut rows = behind_relay(&model.url, "");
        rows.set("MY_COPY", format!("{KEY}-a"));
        let (log, network) = run(
            &rows,
            r#"ask '{"model":"m"}' -H 'x-portkey-custom-host: elsewhere' -H 'anthropic-beta: b'
            post $OPENAI_BASE_URL/responses '{}' -H "authorization: Bearer $OPENAI_API_KEY"
            post "$GOOGLE_GEMINI_BASE_URL/v1beta/models/g:streamGenerateContent?alt=sse&key=$GEMINI_API_KEY" '{}'
            ask '{}' --noproxy '' --proxytunnel
            env; cat /proc/[0-9]*/environ 2> /dev/null | tr '\0' '\n' | grep _KEY"#,
        );
        assert_eq!((&*statuses(&log), log.matches("an answer").count()), ("200 200 200 200", 4));
        let expected = [
            ("/anthropic/v1/messages?beta=true ", format!("x-api-key: {KEY}-a")),
            ("/openai/v1/responses ", format!("authorization: Bearer {KEY}-o")),
            (
                "/gemini/v1beta/models/g:streamGenerateContent?alt=sse ",
                format!("x-goog-api-key: {KEY}-g"),
            ),
        ];
        for (request, (path, key)) in model.requests().iter().zip(expected) {
            let head = &request.head;
            assert!(head.contains(path) && head.contains(&key), "{head}");
            assert_eq!(head.matches("sk-").count(), 1, "{head}");
        }
        let first = &model.requests()[0].head;
        assert!(first.contains("anthropic-beta: b") && !first.contains("elsewhere"), "{first}");
        assert_eq!(network["passed"], json!({&model.address: 4}));

        rows.sh("ssh-keygen -q -t ed25519 -N '' -f ../signer; spike-seal verify --sign ../signer");
        rows.sh("spike-seal bundle -o ../bundle; spike-seal ship; spike-seal replay HEAD");
        let replayed = rows.seal(&["replay", "../bundle", "--json"]).exits(0).json();
        assert_eq!(replayed["recorded"]["network"], network);
        let signed = rows.sh("grep -ho '\"payload\": *\"[^\"]*' ../state/repos/*/evidence/*/attest* | cut -d'\"' -f4 | base64 -d");
        assert_eq!(
            serde_json::from_str::<Value>(&signed).unwrap()["predicate"]["verdict"]["network"],
            network
        );

        rows.write("../home/.netrc", format!("password {KEY}-o"));
        let home = rows.root.join("home");
        rows.set("HOME", home);
        rows.run(&["--home", ".netrc"], "fix").exits(2).says("~/.netrc holds your API key");
        assert_no_key_is_stored(&rows);
    });
}

#[test]
fn only_calls_to_the_model_reach_the_provider() {
    with_private_network(|| {
        let model = Server::saying(None, "an answer");
        let (log, network) = run(
            &behind_relay(&model.url, ""),
            r#"ask '{"tools":[{"name":"Read"},{"type":"web_search_20250305"}],"mcp_servers":[{}]}'
            ask '{"tools":[{"type":"new_tool_2099"}]}'
            ask '{"messages":[{"content":[{"source":{"type":"url","url":"http://private.test"}}]}]}'
            ask 'not JSON'
            post $ANTHROPIC_BASE_URL/v1/files '{}' -H 'x-api-key: x'
            head -c 33M /dev/zero > $TMPDIR/big
            post $OPENAI_BASE_URL/responses '' --data-binary @$TMPDIR/big -H 'expect:'
            post $OPENAI_BASE_URL/responses '' --data-binary @$TMPDIR/big -H 'transfer-encoding: chunked'"#,
        );
        assert_eq!(statuses(&log), "200 400 400 400 403 413 413");
        assert!(log.contains("network setting") && !log.contains("spike"), "{log}");
        let bodies: Vec<Value> = model.requests().into_iter().map(|it| it.body).collect();
        assert_eq!(bodies, [json!({"tools": [{"name": "Read"}]})]);
        assert_eq!(network["refused"], json!({&model.address: 6}));
        assert_eq!(network["removed"], json!({"mcp_servers": 1, "web_search_20250305": 1}));
        assert!(!network.to_string().contains("private.test"));
    });
}

#[test]
fn replies_stream_and_errors_pass_through_less_the_key() {
    with_private_network(|| {
        let (heard, has_heard) = mpsc::channel();
        let has_heard = Mutex::new(has_heard);
        let model =
            Server::start(None, move |request, client| match request.body["model"].as_str() {
                Some("slow") => {
                    write!(client, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nfirst\n")?;
                    has_heard.lock().unwrap().recv().unwrap();
                    writeln!(client, "second {KEY}-a")
                }
                Some("heard") => reply(client, "200 OK", "").map(|()| heard.send(()).unwrap()),
                _ => reply(
                    client,
                    &format!("429 Too Many\r\nretry-after: 7\r\nx-echo: {KEY}-a"),
                    &request.head,
                ),
            });
        let (log, _) = run(
            &behind_relay(&model.url, ""),
            r#"ask '{"model":"slow"}' -m 60 | { read -r first; ask '{"model":"heard"}'; echo "$first $(cat)"; }
            ask '{}' -i"#,
        );
        assert_eq!(statuses(&log), "200 200 429");
        for text in ["first second", "retry-after: 7", "x-api-key: ****"] {
            assert!(log.contains(text), "{text}: {log}");
        }
    });
}

#[test]
fn a_listed_host_is_tunnelled_and_any_other_is_refused() {
    with_private_network(|| {
        let scene = Rows::shell();
        let [secure, plain, other] =
            [certificate(&scene), None, None].map(|tls| Server::saying(tls, "a package"));
        let rows = behind_relay(
            &other.url,
            &format!("hosts = ['{}', '{}']", secure.address, plain.address),
        );
        let get = |url: &str| format!("post {url}/pkg '' -k || true\n");
        let tunnel_to_other = other.url.replace("http", "https");
        let agent =
            [&secure.url, &plain.url, &other.url, &tunnel_to_other].map(|url| get(url)).concat();
        let (log, network) = run(&rows, &(agent + "ask '{}'"));
        assert_eq!(statuses(&log), "200 200 403 000 200");
        assert_eq!([&secure, &plain, &other].map(|it| it.requests().len()), [1, 1, 1]);
        assert!(
            !secure.requests()[0].head.contains(KEY) && !plain.requests()[0].head.contains(KEY)
        );
        assert_eq!(network["refused"], json!({&other.address: 2}));
        let listed = format!("{}, {}", secure.address, plain.address);
        rows.seal(&["show"]).says(&format!("way out   {listed}"));
        rows.seal(&["show", "--markdown"]).says(&listed);
    });
}

#[test]
fn the_callers_proxy_and_certificates_are_used() {
    with_private_network(|| {
        let scene = Rows::shell();
        let model = Server::saying(certificate(&scene), "an answer");
        let address = model.address.clone();
        let proxy = Server::start(None, move |request, client| {
            if !request.head.starts_with("CONNECT") {
                return reply(client, "200 OK", "by the proxy");
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let (mut far, mut near) = (TcpStream::connect(&address)?, client.socket().try_clone()?);
            let mut back = far.try_clone()?;
            std::thread::spawn(move || std::io::copy(&mut back, &mut near));
            std::io::copy(client, &mut far).map(drop)
        });
        let mut rows = behind_relay(&model.url, "");
        let (log, _) = run(&rows, "ask '{}'");
        assert!(log.contains("certificate") && statuses(&log) == "502", "{log}");

        let with_login = format!("http://user:proxy-password@{}", proxy.address);
        rows.set("HTTPS_PROXY", &with_login).set("http_proxy", &with_login);
        rows.set("NODE_EXTRA_CA_CERTS", scene.root.join("cert.pem"))
            .set("OPENAI_BASE_URL", "http://gateway.test/v1");
        let (log, _) = run(&rows, "ask '{}'; post $OPENAI_BASE_URL/responses '{}'; env");
        assert!(
            log.contains("an answer")
                && log.contains("by the proxy")
                && !log.contains("proxy-password"),
            "{log}"
        );
        let [tunnel, plain] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
        assert_eq!(
            [tunnel.path(), plain.path()],
            [&model.address, "http://gateway.test/v1/responses"]
        );
        assert!(
            [tunnel, plain]
                .iter()
                .all(|it| it.head.to_lowercase().contains("proxy-authorization: basic"))
        );
    });
}

#[test]
fn without_namespaces_only_the_stand_in_gets_the_key() {
    with_private_network(|| {
        let model = Server::saying(None, "an answer");
        let rows = behind_relay(&model.url, "");
        let agent = format!("{CLIENT}\nask '{{}}'; ANTHROPIC_API_KEY=guess ask '{{}}'; fix");
        rows.write("../agent.sh", rows.script(&agent));
        let run = format!("{WITHOUT_NAMESPACES} spike-seal run -- bash ../agent.sh");
        let ran = rows.try_sh(&rows.repo, &run).exits(0).says("not shut");
        assert_eq!((&*statuses(&ran.stderr), model.requests().len()), ("200 401", 1));
    });
}

#[test]
fn a_model_that_fails_and_a_kill_leave_nothing_behind() {
    with_private_network(|| {
        let (hung_up, has_hung_up) = mpsc::channel();
        let model =
            Server::start(None, move |request, client| match request.body["model"].as_str() {
                Some("drops") => write!(
                    client,
                    "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n"
                ),
                _ => client.read(&mut [0]).map(|_| hung_up.send(()).unwrap()),
            });
        let mut rows = behind_relay(&model.url, "[clock]\nagent = '5s'");
        rows.set("OPENAI_BASE_URL", "http://127.0.0.1:9/v1");
        let (log, _) = run(
            &rows,
            r#"ask '{"model":"drops"}' || echo cut; post $OPENAI_BASE_URL/responses '{}'"#,
        );
        assert!(log.contains("cut\n") && log.contains("no answer from 127.0.0.1:9"), "{log}");

        let hang = format!("{CLIENT}\necho $ANTHROPIC_BASE_URL; ask '{{}}'");
        rows.write("../agent.sh", rows.script(&hang));
        for launch in ["", WITHOUT_NAMESPACES] {
            for is_killed in [false, true] {
                let (asked, run) = (
                    model.requests().len(),
                    format!("exec {launch} spike-seal run -- bash ../agent.sh"),
                );
                let mut child =
                    rows.command("bash", &rows.repo).args(["-c", &run]).spawn().unwrap();
                while is_killed && model.requests().len() == asked {
                    assert!(child.try_wait().unwrap().is_none());
                    std::thread::sleep(Duration::from_millis(20));
                }
                if is_killed {
                    child.kill().unwrap();
                }
                assert_eq!(child.wait().unwrap().code(), (!is_killed).then_some(3));
                has_hung_up.recv_timeout(Duration::from_secs(60)).unwrap();
                assert_eq!(rows.sh("ss -Hltn | awk '{print $4}'"), model.address);
                assert_no_key_is_stored(&rows);
            }
        }
    });
}

#[test]
fn a_series_goes_through_the_relay() {
    with_private_network(|| {
        let (model, outside) = (Server::saying(None, "an answer"), Server::saying(None, "the fix"));
        let rows = behind_relay(&model.url, "").with("git reset -q --hard HEAD~");
        rows.write("../plan/spec.sh", rows.read("tests/rows.sh"));
        rows.sh("echo : > tests/rows.sh; git commit -qam empty");
        rows.write(
            "../plan/series.toml",
            "proof = 'for it in tests/*; do sh $it || exit; done'\nallow = ['src']\nvisible_as = 'tests/main.sh'\n\
            [[checkpoint]]\ntask = 'quotes'\ntest = 'spec.sh'\n",
        );
        let agent =
            rows.script(&format!("{CLIENT}\nask '{{}}'; post {} '' || true; fix", outside.url));
        let flags = ["series", "../plan/series.toml", "--network", "model", "--", "bash", "-c"];
        rows.seal(&[&flags[..], &[&agent]].concat()).exits(0).says("an answer");
        assert_eq!((model.requests().len(), outside.requests().len()), (1, 0));
        assert_eq!(
            rows.seal(&["show", "--json"]).json()["network"]["passed"],
            json!({&model.address: 1})
        );
    });
}
