//! Carries out each argument, and prints one line for each that has a result.

#![cfg(target_arch = "wasm32")]

use std::io::Write;

use bindings::autocache::cache::parts;
use wasip2::clocks::monotonic_clock;
use wasip2::sockets::network::IpAddressFamily::Ipv4;
use wasip2::sockets::{tcp_create_socket, udp_create_socket};

#[allow(unsafe_code, reason = "the generated bindings")]
mod bindings {
    wit_bindgen::generate!({ path: "../../../../../wit", world: "plugin" });

    use super::Keeper;
    wasip2::cli::command::export!(Keeper);
}

struct Keeper;

impl wasip2::exports::cli::run::Guest for Keeper {
    fn run() -> Result<(), ()> {
        let mut stdout = wasip2::cli::stdout::get_stdout();
        for order in &wasip2::cli::environment::get_arguments()[1..] {
            let line = match order.split(' ').collect::<Vec<_>>()[..] {
                ["put", key, value] => {
                    parts::put(key.as_bytes(), value.as_bytes());
                    continue;
                }
                ["get", key] => parts::get(key.as_bytes())
                    .map_or("none".into(), |value| String::from_utf8(value).unwrap()),
                ["key", ref fields @ ..] => {
                    let fields: Vec<_> = fields
                        .iter()
                        .map(|field| field.as_bytes().to_vec())
                        .collect();
                    format!("{:02x?}", parts::key(&fields))
                }
                ["sockets"] => {
                    let tcp = tcp_create_socket::create_tcp_socket(Ipv4).is_ok();
                    let udp = udp_create_socket::create_udp_socket(Ipv4).is_ok();
                    format!("tcp {tcp}, udp {udp}")
                }
                ["race", ref hours @ ..] => {
                    let timer = |hours: &&str| {
                        monotonic_clock::subscribe_duration(
                            hours.parse::<u64>().unwrap() * 3_600_000_000_000,
                        )
                    };
                    let timers: Vec<_> = hours.iter().map(timer).collect();
                    format!(
                        "{:?}",
                        wasip2::io::poll::poll(&timers.iter().collect::<Vec<_>>())
                    )
                }
                ["fail"] => return Err(()),
                _ => core::arch::wasm32::unreachable(),
            };
            writeln!(stdout, "{line}").unwrap();
        }
        Ok(())
    }
}
