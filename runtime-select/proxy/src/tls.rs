//! Verified TLS to a brokered host.

use std::env;
use std::io;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::host::Host;

const SYSTEM_ROOTS: &str = "/etc/ssl/certs";

pub(crate) struct Tls(Arc<ClientConfig>);

impl Tls {
    /// Trusts the system's roots, and `SSL_CERT_FILE`. `SSL_CERT_DIR` takes the place of the system's.
    pub(crate) fn new() -> io::Result<Self> {
        let mut found = load_native_certs();
        if env::var_os("SSL_CERT_FILE").is_some() && env::var_os("SSL_CERT_DIR").is_none() {
            if let (true, Some(cause)) = (found.certs.is_empty(), found.errors.first()) {
                return Err(io::Error::other(format!("SSL_CERT_FILE: {cause}")));
            }
            found.certs.extend(load_certs_from_paths(None, Some(Path::new(SYSTEM_ROOTS))).certs);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let why = "no root certificate was found: install ca-certificates or set SSL_CERT_FILE";
            return Err(io::Error::other(why));
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is small and quick to build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(config)))
    }

    /// Returns once the server has proved that it is `host`.
    pub(crate) fn secure(
        &self,
        host: &Host,
        mut socket: TcpStream,
    ) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let name = match host {
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Host::Address(address) => ServerName::from(*address),
        };
        let mut session = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        Ok(StreamOwned::new(session, socket))
    }
}
