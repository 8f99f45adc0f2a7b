//! The names in a certificate.

use std::net::IpAddr;

use x509_cert::{
    Certificate,
    der::Decode,
    ext::pkix::{SubjectAltName, name::GeneralName},
};

/// Which of a client certificate's names is the user that EXTERNAL logs in as.
#[derive(Clone, Copy, Debug, Default)]
pub enum LoginName {
    /// The whole subject, as RFC 4514 writes it.
    #[default]
    Distinguished,
    Common,
    /// The alternative name with this index among those of its kind.
    Alternative(AltName, usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub enum AltName {
    #[default]
    Dns,
    Ip,
    Email,
    Uri,
}

impl LoginName {
    pub fn find_in(self, certificate: &[u8]) -> Option<String> {
        let certificate = Certificate::from_der(certificate).ok()?;
        let fields = certificate.tbs_certificate();
        match self {
            Self::Distinguished => Some(fields.subject().to_string()),
            Self::Common => Some(fields.subject().common_name().ok()??.value().into_owned()),
            Self::Alternative(kind, index) => {
                let (_is_critical, names) = fields.get_extension::<SubjectAltName>().ok()??;
                names.0.iter().filter_map(|name| kind.text_of(name)).nth(index)
            }
        }
    }
}

impl AltName {
    fn text_of(self, name: &GeneralName) -> Option<String> {
        match (self, name) {
            (Self::Dns, GeneralName::DnsName(text))
            | (Self::Email, GeneralName::Rfc822Name(text))
            | (Self::Uri, GeneralName::UniformResourceIdentifier(text)) => Some(text.to_string()),
            (Self::Ip, GeneralName::IpAddress(octets)) => {
                let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
                let v6 = <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from);
                Some(v4.or(v6).ok()?.to_string())
            }
            _ => None,
        }
    }
}

pub fn issuer_of(certificate: &[u8]) -> Option<String> {
    Some(Certificate::from_der(certificate).ok()?.tbs_certificate().issuer().to_string())
}

/// Goes by the names alone, and proves nothing.
pub(super) fn names_as_issuer(certificate: &[u8], issuer: &[u8]) -> bool {
    matches!((Certificate::from_der(certificate), Certificate::from_der(issuer)),
        (Ok(it), Ok(issuer)) if it.tbs_certificate().issuer() == issuer.tbs_certificate().subject())
}

pub(super) fn is_root(certificate: &[u8]) -> bool {
    names_as_issuer(certificate, certificate)
}
