//! The owner's keys, as OpenSSL writes them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey};
use ed25519_dalek::{SigningKey, VerifyingKey};

/// Without the spaces that pasting a key adds.
fn pem(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"))
}

pub fn private(path: &Path) -> Result<SigningKey> {
    SigningKey::from_pkcs8_pem(&pem(path)?).ok().with_context(|| {
        format!(
            "{} is not an unencrypted Ed25519 private key in PEM; `openssl genpkey -algorithm ed25519` makes one",
            path.display()
        )
    })
}

pub fn public(path: &Path) -> Result<[u8; 32]> {
    let key = VerifyingKey::from_public_key_pem(&pem(path)?).ok().filter(|key| !key.is_weak());
    key.map(|key| key.to_bytes()).with_context(|| {
        format!(
            "{} is not an Ed25519 public key in PEM; `openssl pkey -pubout` makes one from your private key",
            path.display()
        )
    })
}
