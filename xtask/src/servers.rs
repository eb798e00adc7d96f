//! Real servers: nginx for HTTP, SeaweedFS for S3, and distcc's for compiles. Each listens on 127.0.0.1 only, and ends when dropped.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

const START_PATIENCE: Duration = Duration::from_secs(45);

/// Ports that were free a moment ago. They are below those that the system hands out, so no client takes one meanwhile.
fn free_ports<const N: usize>() -> [u16; N] {
    let bind = || TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))).ok();
    let listeners: [TcpListener; N] = std::array::from_fn(|_| {
        let bound = std::iter::repeat_with(bind).take(1000).flatten().next();
        bound.expect("a free port on 127.0.0.1")
    });
    listeners.map(|listener| listener.local_addr().expect("it is bound").port())
}

/// Sends one request, and returns the answer's status and a reader of its body.
///
/// Do not read the body until the connection closes. On a busy machine SeaweedFS often sends a
/// whole answer and then leaves the connection open, even for HTTP/1.0.
fn ask(port: u16, request: &str, body: &str) -> Result<(u16, impl BufRead + use<>)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    let headers = format!(
        "Host: 127.0.0.1\r\nAccept: application/json\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let (mut answer, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(answer.read_line(&mut head)? > 0, "no answer");
    }
    Ok((head.get(9..12).context("no status")?.parse()?, answer))
}

struct Server {
    child: Child,
    folder: TempDir,
}

impl Server {
    fn start(mut command: Command, folder: TempDir, is_ready: impl Fn() -> bool) -> Result<Self> {
        let (name, log) = (command.get_program().to_owned(), folder.path().join("log"));
        let file = File::create(&log)?;
        command
            .env_clear()
            .env("HOME", folder.path())
            .current_dir(&folder);
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn();
        let child = child.with_context(|| format!("cannot start {}", name.display()))?;
        let (mut server, started) = (Self { child, folder }, Instant::now());
        while !is_ready() {
            if started.elapsed() > START_PATIENCE || server.child.try_wait()?.is_some() {
                bail!(
                    "{} did not start:\n{}",
                    name.display(),
                    fs::read_to_string(log)?
                );
            }
            sleep(Duration::from_millis(20));
        }
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Finds a server on the PATH, or where `cargo xtask setup` puts it.
pub fn program(name: &str) -> Result<PathBuf> {
    let places = [
        name.into(),
        Path::new("/usr/sbin").join(name),
        crate::guests::tools_folder()?.join(format!("programs/{name}/bin/{name}")),
    ];
    let found = places
        .into_iter()
        .find_map(|place: PathBuf| which::which(place).ok());
    found.with_context(|| format!("{name} is missing; run `cargo xtask setup`"))
}

pub struct Nginx {
    server: Server,
    pub port: u16,
}

impl Nginx {
    pub const WRITE_TOKEN: &str = "token-to-write";
    pub const READ_TOKEN: &str = "token-to-read";

    /// With `tls`, it speaks HTTPS with the `cert.pem` and `key.pem` of that folder.
    pub fn start(tls: Option<&Path>) -> Result<Self> {
        let (folder, [port]) = (TempDir::with_prefix("autocache-nginx-")?, free_ports());
        fs::create_dir(folder.path().join("objects"))?;
        let tls = tls.map(Path::display).map(|tls| {
            format!(" ssl; ssl_certificate {tls}/cert.pem; ssl_certificate_key {tls}/key.pem")
        });
        let temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let (write, read) = (Self::WRITE_TOKEN, Self::READ_TOKEN);
        let configuration = format!(
            r#"daemon off; master_process off; pid pid; error_log stderr; events {{}}
            http {{
                {}
                log_format short '$request_method $uri $status'; access_log requests short;
                map "$request_method $http_authorization" $refused {{
                    default 1; "~^\w+ Bearer {write}$" 0; "~^(GET|HEAD) Bearer {read}$" 0;
                }}
                server {{
                    listen 127.0.0.1:{port}{};
                    root objects; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
                    if ($refused) {{ return 403; }}
                }}
            }}"#,
            temporaries.concat(),
            tls.unwrap_or_default(),
        );
        fs::write(folder.path().join("nginx.conf"), configuration)?;
        let mut nginx = Command::new(program("nginx")?);
        nginx
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path());
        let server = Server::start(nginx, folder, || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        })?;
        Ok(Self { server, port })
    }

    /// The folder that it serves.
    pub fn objects(&self) -> PathBuf {
        self.server.folder.path().join("objects")
    }

    /// A line for each request so far: its method, its path and the status.
    pub fn requests(&self) -> String {
        fs::read_to_string(self.server.folder.path().join("requests")).unwrap_or_default()
    }
}

pub struct Seaweed {
    _server: Server,
    pub port: u16,
    filer: u16,
}

impl Seaweed {
    pub const BUCKET: &str = "team";
    pub const KEY_ID: &str = "TESTKEYID";
    pub const SECRET: &str = "test-secret-of-the-bucket";

    pub fn start() -> Result<Self> {
        let folder = TempDir::with_prefix("autocache-weed-")?;
        let credentials = json!([{ "accessKey": Self::KEY_ID, "secretKey": Self::SECRET }]);
        let identity = json!({ "name": "ci", "credentials": credentials, "actions": ["Read", "Write", "List"] });
        fs::write(
            folder.path().join("s3.json"),
            json!({ "identities": [identity] }).to_string(),
        )?;
        let mut weed = Command::new(program("weed")?);
        weed.args([
            "-logtostderr",
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ])
        .args([
            "-master.peers=none",
            "-master.volumeSizeLimitMB=2000",
            "-volume.max=30",
            "-volume.minFreeSpace=0",
        ])
        .args([
            "-filer",
            "-filer.localSocket=filer.socket",
            "-s3.localSocket=s3.socket",
        ])
        .args([
            "-s3",
            "-s3.config=s3.json",
            "-s3.ip.bind=127.0.0.1",
            "-s3.port.iceberg=0",
        ]);
        let ports: [u16; 8] = free_ports();
        for (part, ports) in ["master", "volume", "filer", "s3"]
            .iter()
            .zip(ports.chunks(2))
        {
            weed.args([
                format!("-{part}.port={}", ports[0]),
                format!("-{part}.port.grpc={}", ports[1]),
            ]);
        }
        let (filer, port) = (ports[4], ports[6]);
        // A file in the bucket's folder makes the bucket, and shows that there is a volume to write to.
        let make_bucket = format!("PUT /buckets/{}/ready", Self::BUCKET);
        let is_ready = || {
            ask(port, "GET /", "").is_ok()
                && matches!(ask(filer, &make_bucket, "yes"), Ok((201, _)))
        };
        Ok(Self {
            _server: Server::start(weed, folder, is_ready)?,
            port,
            filer,
        })
    }

    /// The variables that lead a client to `port`, which is this server's or a relay's.
    pub fn variables(port: u16) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", Self::KEY_ID.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    /// The size of all the objects under a prefix of the bucket.
    pub fn bytes(&self, prefix: &str) -> Result<u64> {
        const FOLDER: u64 = 1 << 31;
        let (_, listing) = ask(
            self.filer,
            &format!("GET /buckets/{}/{prefix}/?limit=10000", Self::BUCKET),
            "",
        )?;
        let mut values = serde_json::Deserializer::from_reader(listing).into_iter();
        let listing: Value = values.next().context("the listing is empty")??;
        let size = |entry: &Value| match entry["Mode"].as_u64().unwrap_or(0) & FOLDER {
            0 => entry["FileSize"].as_u64().context("an object has no size"),
            _ => {
                let name = entry["FullPath"]
                    .as_str()
                    .and_then(|path| path.rsplit('/').next());
                self.bytes(&format!(
                    "{prefix}/{}",
                    name.context("a folder has no name")?
                ))
            }
        };
        listing["Entries"]
            .as_array()
            .into_iter()
            .flatten()
            .map(size)
            .sum()
    }
}

pub struct Distcc {
    server: Server,
    pub port: u16,
}

impl Distcc {
    pub fn start() -> Result<Self> {
        let (folder, [port]) = (TempDir::with_prefix("autocache-distcc-")?, free_ports());
        let mut server = Command::new("env");
        server.arg("PATH=/usr/bin:/bin").arg(program("distccd")?);
        // With no workers waiting, nothing outlives the server. The list of compilers that it allows is one that installing it makes.
        server
            .args([
                "--daemon",
                "--no-detach",
                "--no-fork",
                "--log-stderr",
                "--enable-tcp-insecure",
            ])
            .args([
                "--listen=127.0.0.1",
                "--allow=127.0.0.1",
                &format!("--port={port}"),
            ]);
        let is_ready = || TcpStream::connect(("127.0.0.1", port)).is_ok();
        let server = Server::start(server, folder, is_ready)?;
        Ok(Self { server, port })
    }

    /// Fails unless it has compiled exactly this often. It logs a compile just after it has answered.
    pub fn await_compiles(&self, count: usize) -> Result<()> {
        let started = Instant::now();
        loop {
            let log = fs::read_to_string(self.server.folder.path().join("log"))?;
            let found = log.matches("COMPILE_OK").count();
            if found == count {
                return Ok(());
            }
            ensure!(
                found < count && started.elapsed() < START_PATIENCE,
                "it compiled {found} times:\n{log}"
            );
            sleep(Duration::from_millis(20));
        }
    }
}
