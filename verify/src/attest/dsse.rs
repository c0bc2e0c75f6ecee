//! The DSSE envelope, and Ed25519 keys as openssl writes them.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sb_shared::digest::Digest;
use sb_shared::units::Size;
use sb_shared::{Error, Result, input};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rejected, Rejection};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const MAX_KEY: Size = Size(64 << 10);

sb_shared::schema_tag!(AttestationTag = "sb.verify.attestation/1");

/// A DSSE envelope around an in-toto statement. Other readers of DSSE ignore its `schema`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope {
    #[serde(default)]
    schema: AttestationTag,
    payload_type: String,
    /// The statement, in base64.
    payload: String,
    signatures: Vec<KeyedSignature>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct KeyedSignature {
    /// The key's id, as TUF and in-toto derive it.
    #[serde(default)]
    keyid: String,
    /// The Ed25519 signature, in base64.
    sig: String,
}

impl Envelope {
    pub(super) fn seal(payload: &[u8], key: &SigningKey) -> Self {
        let sig = STANDARD.encode(key.sign(&signed_bytes(payload)).to_bytes());
        Self {
            schema: AttestationTag,
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![KeyedSignature { keyid: key_id(&key.verifying_key()), sig }],
        }
    }

    /// The payload, if `key` signed it.
    pub(super) fn open(&self, key: &VerifyingKey) -> Result<Vec<u8>, Rejected> {
        let payload = decode(&self.payload).filter(|_| self.payload_type == PAYLOAD_TYPE);
        let payload = payload
            .ok_or((Rejection::Malformed, "the envelope holds no in-toto statement".to_owned()))?;
        let message = signed_bytes(&payload);
        let mut signatures = (self.signatures.iter())
            .filter_map(|signature| Signature::from_slice(&decode(&signature.sig)?).ok());
        if signatures.any(|signature| key.verify_strict(&message, &signature).is_ok()) {
            Ok(payload)
        } else {
            Err((Rejection::BadSignature, "this key did not sign this statement".to_owned()))
        }
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

/// DSSE allows both alphabets.
fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).or_else(|_| URL_SAFE.decode(text)).ok()
}

fn key_id(key: &VerifyingKey) -> String {
    let public: String = key.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    let described =
        format!(r#"{{"keytype":"ed25519","keyval":{{"public":"{public}"}},"scheme":"ed25519"}}"#);
    Digest::of(described).hex()
}

pub(super) fn signing_key(file: &Path) -> Result<SigningKey> {
    let bytes = input::read(file, MAX_KEY)?;
    let key = SigningKey::from_pkcs8_der(&bytes).ok();
    key.or_else(|| SigningKey::from_pkcs8_pem(&pem(bytes)?).ok()).ok_or_else(|| {
        let name = input::name(file);
        Error::invalid(format!("{name} is not an unencrypted Ed25519 private key in PKCS#8"))
            .with_hint("make one with `openssl genpkey -algorithm ed25519 -out key.pem`")
    })
}

pub(super) fn verifying_key(file: &Path) -> Result<VerifyingKey> {
    let text = pem(input::read(file, MAX_KEY)?);
    text.and_then(|text| VerifyingKey::from_public_key_pem(&text).ok()).ok_or_else(|| {
        Error::invalid(format!("{} is not an Ed25519 public key in PEM", input::name(file)))
            .with_hint("make it with `openssl pkey -in key.pem -pubout -out key.pub`")
    })
}

/// The first PEM block, without what editors and `openssl -text` put around it.
fn pem(bytes: Vec<u8>) -> Option<String> {
    let text = input::decode("the key", bytes).ok()?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines: Vec<_> = lines.skip_while(|line| !line.starts_with("-----BEGIN ")).collect();
    let end = lines.iter().position(|line| line.starts_with("-----END "))?;
    Some(lines[..=end].join("\n"))
}
