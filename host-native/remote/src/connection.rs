//! Connects to a server: the proxy, the authorities that are trusted, and the timeouts.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};
use url::Url;

use crate::keys::variable;
use crate::{Fault, Result, proxy};

const CONNECTIONS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Through the proxy that the variables name, if they name one.
    ByVariables,
    Direct,
}

/// An agent for the server at `base`. It trusts the certificates in `authorities`, or else the system's.
pub fn agent(
    base: &Url,
    route: Route,
    timeout: Duration,
    authorities: Option<&Path>,
) -> Result<Agent> {
    let proxy = proxy::for_url(base, &variable).filter(|_| route == Route::ByVariables);
    let proxy = proxy.map(|(name, address)| {
        Proxy::new(&address).map_err(|_| Fault(format!("{name} is not the address of a proxy")))
    });
    let (proxy, timeout) = (proxy.transpose()?, Some(timeout));
    let uses_tls = base.scheme() == "https"
        || (proxy.as_ref()).is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        // Redirects are not followed, so credentials never reach another address.
        .max_redirects(0)
        .proxy(proxy)
        .user_agent(concat!("autocache/", env!("CARGO_PKG_VERSION")))
        .max_idle_connections(CONNECTIONS)
        .max_idle_connections_per_host(CONNECTIONS)
        .timeout_resolve(timeout)
        .timeout_connect(timeout)
        .timeout_per_read(timeout)
        .timeout_per_write(timeout);
    // Reading the system's certificates takes milliseconds.
    if uses_tls {
        config = config.tls_config(tls(authorities));
    }
    Ok(config.build().new_agent())
}

// rustls prefers aws-lc for its post-quantum key exchange, but that takes minutes to build.
#[allow(deprecated)]
fn tls(authorities: Option<&Path>) -> TlsConfig {
    let found = match authorities {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None),
        None => rustls_native_certs::load_native_certs(),
    };
    let roots = (found.certs.iter()).map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .build()
}
