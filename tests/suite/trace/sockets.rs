//! A step that only talks to itself is stored, and one that exchanges data with anything else is not.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixListener;

use super::Watched;
use crate::harness::{Folder, World, assert_holds, wait_until};

fn python<'w>(app: &Folder<'w>, code: &str) -> Watched<'w> {
    Watched::run(app, "", "python3 -Ic").arg(format!("from socket import *\nimport os\n{code}"))
}

#[test]
fn a_socket_that_reaches_nobody_or_the_step_itself_is_stored() {
    let world = World::new();
    let app = world.checkout("app");
    let talk = "s.listen(); c = socket(s.family)\n\
        if not os.fork(): c.connect(s.getsockname()); c.send(b'hello'); os._exit(0)\n\
        print(s.accept()[0].recv(9)); os.wait()";
    for code in [
        "socket().bind(('127.0.0.1', 0))".into(),
        "print(len(if_nameindex()) > 0)".into(),
        format!("s = socket(); s.bind(('127.0.0.1', 0)); {talk}"),
        format!("s = socket(AF_UNIX); s.bind('own'); {talk}; os.remove('own')"),
        "s = socket(type=SOCK_DGRAM); s.bind(('127.0.0.1', 0)); s.sendto(b'a', s.getsockname()); print(s.recv(9))".into(),
    ] {
        python(&app, &code).is_cached("");
    }
    let server = "const server = http.createServer((_, reply) => reply.end('hello')).listen(0, '127.0.0.1', async () => {
        console.log(await (await fetch(`http://127.0.0.1:${server.address().port}`)).text()); process.exit() })";
    Watched::run(&app, "", "node -e").arg(server).is_cached("");
}

#[test]
fn a_step_that_talks_to_a_server_is_not_stored() {
    let world = World::new();
    let app = world.checkout("app");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let port = address.port();
    let answers = std::thread::spawn(move || {
        for answer in ["one", "two", "one", "two"] {
            server
                .accept()
                .unwrap()
                .0
                .write_all(answer.as_bytes())
                .unwrap();
        }
    });
    for step in [
        python(
            &app,
            &format!("os.write(1, create_connection(('127.0.0.1', {port})).recv(9))"),
        ),
        Watched::run(&app, "", "node -e").arg(format!(
            "net.connect({port}, '127.0.0.1').pipe(process.stdout)"
        )),
    ] {
        for answer in ["one", "two"] {
            assert_eq!(
                step.without_oracle()
                    .bypass_because(&address.to_string())
                    .out(),
                answer
            );
        }
    }
    answers.join().unwrap();

    let listener = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for send in ["sendto(b'a', to)", "sendmsg([b'a'], [], 0, to)"] {
        python(
            &app,
            &format!("to = ('127.0.0.1', {port}); socket(type=SOCK_DGRAM).{send}"),
        )
        .bypass_because("network socket");
    }
}

#[test]
fn the_absence_of_a_server_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    let path = world.path("service");
    let local = python(
        &app,
        &format!("print(socket(AF_UNIX).connect_ex({path:?}))"),
    );
    local.is_cached("");
    let _service = UnixListener::bind(&path).unwrap();
    assert_eq!(local.bypass_because("service").out(), "0\n");

    // No other test uses this address, so the port stays free.
    let address = TcpListener::bind("127.0.13.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let networked = python(
        &app,
        &format!(
            "print(socket().connect_ex(('127.0.13.1', {})))",
            address.port()
        ),
    );
    networked.is_cached("");
    let _server = TcpListener::bind(address).unwrap();
    assert_eq!(networked.bypass_because("network socket").out(), "0\n");
}

#[test]
fn a_step_that_serves_another_process_is_not_stored() {
    let world = World::new();
    let app = world.checkout("app");
    let serve = "s = create_server(('127.0.0.1', 0)); open('new', 'w').write(str(s.getsockname()[1])); os.rename('new', 'port')\n\
        s.accept()[0].send(b'hello')";
    let step = python(&app, serve).call().spawn();
    wait_until("the port", || app.has("port"));
    let mut answer = String::new();
    let mut client = TcpStream::connect(format!("127.0.0.1:{}", app.read("port"))).unwrap();
    client.read_to_string(&mut answer).unwrap();
    step.wait().exited(0);
    assert_eq!((&answer[..], world.stat("entries")), ("hello", 0));
    assert_holds(&app.reasons(), "a process that it did not start");
}
