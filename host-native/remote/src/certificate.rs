//! What is wrong with a secure connection, in words that say what to do about it.

use rustls::{CertificateError, Error};

pub fn describe(error: &Error) -> String {
    let problem = match error {
        Error::InvalidCertificate(problem) => problem,
        Error::InvalidMessage(_) => {
            return "it does not answer in TLS; if it is a plain server, write http://".into();
        }
        other => return format!("the secure connection failed: {other}"),
    };
    use CertificateError::*;
    match problem {
        UnknownIssuer => {
            "its certificate is self-signed, or comes from an authority that this machine does not trust; \
             name the authority's certificate in SSL_CERT_FILE, or for S3 in AWS_CA_BUNDLE"
        }
        Expired | ExpiredContext { .. } => {
            "its certificate has expired; renew it, or check this machine's clock"
        }
        NotValidYet | NotValidYetContext { .. } => {
            "its certificate is not valid yet; check this machine's clock"
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "its certificate is for another name; the host in the remote's address has to be in its subjectAltName"
        }
        // rustls has no variant of its own for this.
        Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            "its certificate is an authority's, as a self-signed one from `openssl req -x509` is; \
             make the server's with `-addext basicConstraints=CA:FALSE`"
        }
        other => return format!("its certificate was refused: {other}"),
    }
    .into()
}
