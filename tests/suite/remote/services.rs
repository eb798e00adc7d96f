//! What real HTTP servers, proxies and links may do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::mock::{Answer, Mock};
use super::{copy, machine, pull, push};
use crate::harness::{World, assert_holds, noise};

/// A machine that has built from each of `inputs`, and has sent nothing yet.
fn with_results(remote: &Mock, inputs: &[Vec<u8>]) -> World {
    let world = machine(&remote.url);
    for input in inputs {
        copy(&world, input).env("AUTO_CACHE_REMOTE", "").miss();
    }
    world
}

#[test]
fn transfers_that_share_a_slow_link_finish() {
    let remote = Mock::start();
    remote.state().habits.pace = Duration::from_millis(100);
    let hurried = |world: World| world.with_env("AUTO_CACHE_REMOTE_TIMEOUT", "3");
    let first = hurried(with_results(
        &remote,
        &["a", "b"].map(|seed| noise(seed, 800_000)),
    ));
    assert_eq!(push(&first)["entries"], 2);
    assert_eq!(pull(&hurried(machine(&remote.url)))["entries"], 2);
}

#[test]
fn a_push_waits_for_a_server_that_limits_writes_and_does_without_expect() {
    let remote = Mock::start();
    remote.state().habits.rejects_expect = true;
    remote.state().habits.limits_writes = true;
    let bytes = noise("large", 100_000);
    let first = with_results(&remote, std::slice::from_ref(&bytes));
    remote.answer_times("PUT /v1-key", Answer::Status(429), 4);
    push(&first);
    copy(&first, &bytes).hit();
    push(&first);
    remote.answer("HEAD", Answer::Status(405));
    copy(&first, &bytes).hit();
    assert_eq!(push(&first)["present"], 1);
    copy(&machine(&remote.url), &bytes).hit();

    let for_a_day = "HTTP/1.1 429 X\r\nRetry-After: 86400\r\nContent-Length: 0\r\n\r\n";
    remote.answer("", Answer::Raw(for_a_day.into()));
    assert_holds(&first.autocache("push").exits(1).err(), "429");
}

#[test]
fn a_server_that_keeps_nothing_is_an_error() {
    let remote = Mock::start();
    let world = with_results(&remote, &["text".into()]);
    let app = world.checkout("app");
    remote.answer("", Answer::body(b"<html>Sign in</html>"));
    for command in ["push", "pull"] {
        assert_holds(
            &app.autocache(command).exits(1).err(),
            "objects that do not exist",
        );
    }
    assert_eq!(remote.count("PUT"), 0);
    remote.answer("PUT", Answer::body(b"<html>Thanks</html>"));
    assert_holds(&app.autocache("push").exits(1).err(), "does not keep them");
}

#[test]
fn a_login_is_sent_as_basic_authentication() {
    let remote = Mock::start();
    let world = machine(&remote.url);
    world
        .top()
        .write("home/.config/autocache/login", "ci:open sesame\n");
    (world.top()).write(
        "home/.config/autocache/autocache.toml",
        "remote_login_file = 'login'",
    );
    pull(&world);
    assert_holds(
        &remote.state().headers.join("\n"),
        "Basic Y2k6b3BlbiBzZXNhbWU=",
    );
    for (name, value, cause) in [
        ("AUTO_CACHE_REMOTE_LOGIN", "hunter2", "USER:PASSWORD"),
        ("AUTO_CACHE_REMOTE_TOKEN", "hunter2", "both"),
    ] {
        let said = world.autocache("pull").env(name, value).exits(1).err();
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn the_proxy_is_asked_for_a_host_that_no_proxy_does_not_list() {
    let proxy = Mock::start();
    let world = machine("http://cache.corp.invalid")
        .with_env("http_proxy", &proxy.url)
        .with_env("no_proxy", "other.invalid, rp.invalid");
    assert_holds(&world.autocache("pull").exits(1).err(), "the proxy failed");
    assert_eq!(proxy.count("CONNECT cache.corp.invalid:80"), 1);
}

#[test]
fn a_throttled_head_is_waited_out() {
    let remote = Mock::start();
    let world = with_results(&remote, &[noise("large", 100_000)]);
    remote.answer_times("HEAD /v1-blob", Answer::Status(503), 4);
    assert_eq!(push(&world)["entries"], 1);
}

#[test]
fn a_cut_download_is_tried_again_whether_or_not_its_length_was_stated() {
    let remote = Mock::start();
    let bytes = noise("large", 200_000);
    push(&with_results(&remote, std::slice::from_ref(&bytes)));
    let (_, blob) = remote.only("blob");
    let half = &blob[..blob.len() / 2];
    let unstated = [b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", half].concat();
    for cut in [Answer::ok(blob.len(), half), unstated] {
        remote.answer_times("GET /v1-blob", Answer::Raw(cut), 1);
        copy(&machine(&remote.url), &bytes).hit();
    }
    remote.answer("GET /v1-blob", Answer::Raw(Answer::ok(blob.len(), half)));
    let said = machine(&remote.url)
        .checkout("app")
        .autocache("pull")
        .exits(1)
        .err();
    assert!(
        said.contains("broke off") && !said.contains("damaged"),
        "{said}"
    );
}

#[test]
fn a_failed_read_does_not_cost_a_key_its_other_records() {
    let remote = Mock::start();
    let build = |world: &World, header: &str| {
        let app = world.checkout("app");
        app.write("a.h", header);
        app.write("a.c", "#include \"a.h\"\n");
        app.autocache("gcc -c a.c")
            .env("AUTO_CACHE_REMOTE", "")
            .succeeds();
    };
    let [first, second] = [(); 2].map(|()| machine(&remote.url));
    build(&first, "int first;");
    push(&first);
    build(&second, "int second;");
    let (name, key) = remote.only("key");
    remote.answer(
        "GET /v1-key",
        Answer::Raw(Answer::ok(key.len(), &key[..key.len() / 2])),
    );
    second.checkout("app").autocache("push").exits(1);
    assert_eq!(remote.state().objects[&name], key);

    // The first read is only to see whether the record is there.
    remote.answer_times("GET /v1-key", Answer::body(b"<html>One moment</html>"), 3);
    push(&second);
    let third = machine(&remote.url);
    let app = third.checkout("app");
    app.write("a.h", "int first;");
    app.write("a.c", "#include \"a.h\"\n");
    let compile = app.autocache("gcc -c a.c").env("AUTO_CACHE_DEBUG", "1");
    assert_holds(&compile.succeeds().err(), "hit a.o");
}

#[test]
fn a_socks_proxy_carries_the_requests_and_finds_the_host() {
    let (remote, listener) = (Mock::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let target = remote.url.replace("http://", "");
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let take = |length: usize| {
                let mut bytes = vec![0; length];
                (&client).read_exact(&mut bytes).unwrap();
                bytes
            };
            let methods = take(2)[1];
            take(methods.into());
            (&client).write_all(&[5, 0]).unwrap();
            let length = take(5)[4];
            assert_eq!(take(usize::from(length) + 2), b"cache.invalid\0\x50");
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let server = TcpStream::connect(&target).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut from, &mut to);
                    to.shutdown(std::net::Shutdown::Write)
                });
            }
        }
    });
    let behind = || machine("http://cache.invalid").with_env("all_proxy", &proxy);
    let first = behind();
    copy(&first, "text").miss();
    push(&first);
    copy(&behind(), "text").hit();
}

/// Starts a Python server that prints its port, and ends with its input. Returns it with the port.
fn python(arguments: &[&str]) -> (impl Sized + use<>, String) {
    let mut server = Command::new("python3");
    let server = server
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = server.stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let input = server.stdin.take();
    std::thread::spawn(move || server.wait());
    (input, port.unwrap().unwrap())
}

#[test]
fn a_server_that_speaks_as_bazel_remote_does_is_recognised() {
    let (_server, port) = python(&["-c", include_str!("bazel.py")]);
    let url = format!("http://127.0.0.1:{port}/team");
    let (first, bytes) = (machine(&url), noise("large", 200_000));
    copy(&first, &bytes).miss();
    push(&first);
    copy(&machine(&url), &bytes).hit();
    assert_eq!(pull(&machine(&url))["entries"], 1);
}

#[test]
fn what_is_wrong_with_a_certificate_is_said_in_words() {
    const SERVER: &str = "import http.server as h, ssl, sys, threading\n\
        s = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler); c = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)\n\
        c.load_cert_chain(sys.argv[1]); s.socket = c.wrap_socket(s.socket, server_side=True)\n\
        threading.Thread(target=s.serve_forever, daemon=True).start(); print(s.server_port, flush=True); sys.stdin.read()";
    let leaf = "-addext basicConstraints=CA:FALSE";
    for (options, address, is_trusted, words) in [
        ("", "127.0.0.1", true, "CA:FALSE"),
        (leaf, "127.0.0.1", false, "SSL_CERT_FILE"),
        (leaf, "127.0.0.2", true, "for another name"),
    ] {
        let world = World::new();
        world.top().sh(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test {options} \
             -addext subjectAltName=IP:{address} -keyout key -out certificate 2>log; cat key certificate >both"
        ));
        let (_server, port) = python(&["-c", SERVER, world.path("both").to_str().unwrap()]);
        let mut pull =
            (world.autocache("pull")).env("AUTO_CACHE_REMOTE", format!("https://127.0.0.1:{port}"));
        if is_trusted {
            pull = pull.env("SSL_CERT_FILE", world.path("certificate"));
        }
        assert_holds(&pull.exits(1).err(), words);
    }
}
