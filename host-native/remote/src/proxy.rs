//! Chooses a proxy from the variables, as curl does.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::keys::Variables;

/// The variable that names the proxy for `url`, and its value. This machine is always reached directly.
pub fn for_url(url: &Url, variable: Variables) -> Option<(&'static str, String)> {
    let first = |names: &[&'static str]| {
        let mut names = names.iter();
        names.find_map(|&name| Some((name, variable(name)?)))
    };
    // A CGI program gets `HTTP_PROXY` from a header of its request, so that spelling does not count.
    let own: &[&str] = match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY"],
        _ => &["http_proxy"],
    };
    let (_, exempt) = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let mut entries = exempt.split([',', ' ', '\t']);
    let mut has_address = |address: IpAddr| {
        address.is_loopback()
            || entries.any(|entry| {
                entry.parse() == Ok(address)
                    || (entry.parse::<IpNet>()).is_ok_and(|net| net.contains(&address))
            })
    };
    let is_direct = match url.host()? {
        _ if exempt == "*" => true,
        Host::Ipv4(address) => has_address(address.into()),
        Host::Ipv6(address) => has_address(address.into()),
        Host::Domain(host) => host == "localhost" || entries.any(|entry| is_within(host, entry)),
    };
    let proxy = first(own).or_else(|| first(&["all_proxy", "ALL_PROXY"]));
    proxy.filter(|_| !is_direct)
}

fn is_within(host: &str, domain: &str) -> bool {
    let [host, domain] =
        [host, domain].map(|name| format!(".{}", name.trim_matches('.').to_lowercase()));
    host.ends_with(&domain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `variables` has `;` between its assignments.
    fn chosen(url: &str, variables: &str) -> Option<String> {
        let variable = |name: &str| {
            let mut all = variables.split(';').filter_map(|one| one.split_once('='));
            all.find(|one| one.0 == name).map(|one| one.1.to_owned())
        };
        for_url(&Url::parse(url).unwrap(), &variable).map(|(_, proxy)| proxy)
    }

    #[test]
    fn each_scheme_has_its_own_variables() {
        for (url, variables, expected) in [
            ("http://a.test", "https_proxy=p", None),
            ("http://a.test", "HTTP_PROXY=p", None),
            ("https://a.test", "http_proxy=p", None),
            ("http://a.test", "ALL_PROXY=q;http_proxy=p", Some("p")),
            ("https://a.test", "HTTPS_PROXY=q;https_proxy=p", Some("p")),
            ("https://a.test", "HTTPS_PROXY=p", Some("p")),
            ("https://a.test", "all_proxy=p", Some("p")),
        ] {
            assert_eq!(chosen(url, variables).as_deref(), expected, "{variables}");
        }
    }

    #[test]
    fn no_proxy_names_domains_and_networks() {
        for (host, list, is_direct) in [
            ("cache.corp.test", "corp.test", true),
            ("corp.test", ".CORP.test", true),
            ("corp.test.", "a, corp.test", true),
            ("corp.test", "a corp.test.", true),
            ("corp.test", "*", true),
            ("10.1.2.3", "a,10.0.0.0/8", true),
            ("10.1.2.3", "10.1.2.3", true),
            ("[fd00::1]", "fd00::/8", true),
            ("127.0.0.1", "", true),
            ("notcorp.test", "corp.test", false),
            ("corp.test", "a,*", false),
            ("a.corp.test", "*.corp.test", false),
            ("corp.test", ",", false),
            ("10.1.2.3", "2.3", false),
        ] {
            let variables = format!("http_proxy=p;no_proxy={list};NO_PROXY=*");
            let proxy = chosen(&format!("http://{host}:81"), &variables);
            assert_eq!(proxy.is_none(), is_direct, "{host} with {list}");
        }
    }
}
