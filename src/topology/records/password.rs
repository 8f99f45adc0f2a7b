//! Password hashes in RabbitMQ's form, so that they move between the two: a salt of four bytes,
//! followed by the digest of the salt and the password.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::Md5;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

use crate::wire::{ReplyCode, Result};

const SALT_LEN: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    #[default]
    #[serde(rename = "rabbit_password_hashing_sha256", alias = "SHA256", alias = "sha256")]
    Sha256,
    #[serde(rename = "rabbit_password_hashing_sha512", alias = "SHA512", alias = "sha512")]
    Sha512,
    #[serde(rename = "rabbit_password_hashing_md5", alias = "MD5", alias = "md5")]
    Md5,
}

impl Algorithm {
    fn digest(self, salt: &[u8], password: &[u8]) -> Vec<u8> {
        let salted = [salt, password].concat();
        match self {
            Self::Sha256 => Sha256::digest(salted).to_vec(),
            Self::Sha512 => Sha512::digest(salted).to_vec(),
            Self::Md5 => Md5::digest(salted).to_vec(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PasswordHash {
    pub algorithm: Algorithm,
    bytes: Vec<u8>,
}

impl PasswordHash {
    pub fn new(password: &[u8]) -> Self {
        Self::with(Algorithm::default(), password)
    }

    pub fn with(algorithm: Algorithm, password: &[u8]) -> Self {
        let salt: [u8; SALT_LEN] = rand::random();
        Self { algorithm, bytes: [&salt[..], &algorithm.digest(&salt, password)].concat() }
    }

    pub fn from_base64(algorithm: Algorithm, text: &str) -> Result<Self> {
        let len = SALT_LEN + algorithm.digest(&[], &[]).len();
        match BASE64_STANDARD.decode(text) {
            Ok(bytes) if bytes.len() == len => Ok(Self { algorithm, bytes }),
            _ => Err(ReplyCode::PreconditionFailed.because(format_args!(
                "password_hash is not the base64 of a salted {algorithm:?} hash of {len} bytes"
            ))),
        }
    }

    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    /// Does the same work without a `hash`, so that its time does not tell which users exist.
    pub fn verify(hash: Option<&Self>, password: &[u8]) -> bool {
        let none = (Algorithm::default(), &[0; SALT_LEN][..]);
        let (algorithm, bytes) = hash.map_or(none, |it| (it.algorithm, &it.bytes));
        let (salt, digest) = bytes.split_at(SALT_LEN);
        bool::from(algorithm.digest(salt, password).ct_eq(digest)) && !password.is_empty()
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {:?} hash", self.algorithm)
    }
}
