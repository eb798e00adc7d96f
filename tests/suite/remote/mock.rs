//! An HTTP server on loopback that keeps objects in memory, and misbehaves when told to.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Clone)]
pub enum Answer {
    Status(u16),
    /// These bytes, and then the connection closes.
    Raw(Vec<u8>),
    /// These bytes, and then nothing until the client leaves.
    Stall(Vec<u8>),
    /// A header that never ends, a byte at a time.
    Trickle,
    /// The right answer, after this long.
    Late(Duration),
}

impl Answer {
    pub fn ok(length: usize, body: &[u8]) -> Vec<u8> {
        [
            format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
                .as_bytes(),
            body,
        ]
        .concat()
    }

    pub fn body(body: &[u8]) -> Self {
        Self::Raw(Self::ok(body.len(), body))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub rejects_expect: bool,
    /// It answers 429 to a write that comes within a second of the last to that object.
    pub limits_writes: bool,
    pub ignores_conditions: bool,
    /// Each connection moves 16 KiB of a body in this long.
    pub pace: Duration,
}

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, Vec<u8>>,
    /// The first line of each request.
    pub requests: Vec<String>,
    /// The other lines of the last request's head.
    pub headers: Vec<String>,
    /// What it does that a plain server would not.
    pub habits: Habits,
    /// When each object was last written.
    written: BTreeMap<String, Instant>,
    /// For requests that start so: the answer, and how many more times to give it. The first that fits applies.
    rules: Vec<(String, Answer, usize)>,
}

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn answer(&self, start: &str, answer: Answer) {
        self.answer_times(start, answer, usize::MAX);
    }

    pub fn answer_times(&self, start: &str, answer: Answer, times: usize) {
        self.state().rules = vec![(start.into(), answer, times)];
    }

    pub fn also_answer(&self, start: &str, answer: Answer) {
        self.state().rules.push((start.into(), answer, usize::MAX));
    }

    pub fn behave(&self) {
        self.state().rules.clear();
    }

    /// How many requests have started so.
    pub fn count(&self, start: &str) -> usize {
        self.state()
            .requests
            .iter()
            .filter(|line| line.starts_with(start))
            .count()
    }

    /// The name and the bytes of the one object of a kind.
    #[track_caller]
    pub fn only(&self, kind: &str) -> (String, Vec<u8>) {
        let mut found = self.state().objects.clone();
        found.retain(|name, _| name.starts_with(&format!("/v1-{kind}-")));
        assert_eq!(found.len(), 1);
        found.pop_first().unwrap()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> = (&mut reader)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let Some(line) = head.first() else {
        return Ok(());
    };
    let header = |name: &str| {
        head.iter()
            .find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.to_owned()))
    };
    let status = |code: u16| {
        format!("HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").into_bytes()
    };
    let habits = state.lock().unwrap().habits;
    if header("expect: ").is_some() {
        if habits.rejects_expect {
            return stream.write_all(&status(417));
        }
        stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    for piece in body.chunks_mut(16 << 10) {
        reader.read_exact(piece)?;
        thread::sleep(habits.pace);
    }
    let answer = {
        let mut state = state.lock().unwrap();
        state.requests.push(line.clone());
        state.headers = head[1..].to_vec();
        let rule = state
            .rules
            .iter_mut()
            .find(|(start, _, times)| line.starts_with(start) && *times > 0);
        rule.map(|(_, answer, times)| {
            *times -= 1;
            answer.clone()
        })
    };
    match answer {
        Some(Answer::Status(code)) => return stream.write_all(&status(code)),
        Some(Answer::Raw(bytes)) => return stream.write_all(&bytes),
        Some(Answer::Stall(bytes)) => {
            return stream
                .write_all(&bytes)
                .and_then(|()| reader.read(&mut [0]).map(drop));
        }
        Some(Answer::Trickle) => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nX: ")?;
            loop {
                stream.write_all(b"x")?;
                thread::sleep(Duration::from_millis(100));
            }
        }
        Some(Answer::Late(delay)) => thread::sleep(delay),
        None => {}
    }
    let words: Vec<&str> = line.split(' ').collect();
    let name = words[1].split('?').next().unwrap();
    let mut state = state.lock().unwrap();
    let found = state.objects.get(name).cloned();
    let tag = found
        .as_ref()
        .map(|object| format!("\"{}\"", blake3::hash(object)));
    let is_unmet = (header("if-none-match: ").is_some() && found.is_some())
        || header("if-match: ").is_some_and(|asked| Some(asked) != tag);
    let is_too_soon = (state.written.get(name)).is_some_and(|last| last.elapsed().as_secs() == 0);
    let answer = match (words[0], found) {
        ("PUT", _) if is_unmet && !habits.ignores_conditions => status(412),
        ("PUT", _) if is_too_soon && habits.limits_writes => {
            b"HTTP/1.1 429 X\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                .into()
        }
        ("PUT", _) => {
            state.objects.insert(name.into(), body);
            state.written.insert(name.into(), Instant::now());
            status(201)
        }
        (_, None) => status(404),
        (method, Some(object)) => {
            let mut answer = Answer::ok(object.len(), if method == "HEAD" { b"" } else { &object });
            let after_first_line = "HTTP/1.1 200 OK\r\n".len();
            let line = format!("ETag: {}\r\n", tag.unwrap());
            answer.splice(after_first_line..after_first_line, line.bytes());
            answer
        }
    };
    drop(state);
    answer.chunks(16 << 10).try_for_each(|piece| {
        thread::sleep(habits.pace);
        stream.write_all(piece)
    })
}
