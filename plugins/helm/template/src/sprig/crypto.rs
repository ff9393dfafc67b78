//! Digests, password hashes and AES.

use aes::Aes256;
use aes::cipher::block_padding::{NoPadding, Pkcs7};
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::engine::{GeneralPurpose, general_purpose};
use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20::ChaCha20Rng;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::encoding::decode_base64;
use super::random::{self, once};
use super::string;
use crate::Type::{String as Text, Uint32};
use crate::{Context, Error, Function, Result, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("sha1sum", &[Text], |_, args| string(hex::encode(Sha1::digest(args[0].bytes())))),
    Function::new("sha256sum", &[Text], |_, args| string(hex::encode(Sha256::digest(args[0].bytes())))),
    Function::new("sha512sum", &[Text], |_, args| string(hex::encode(Sha512::digest(args[0].bytes())))),
    Function::new("adler32sum", &[Text], |_, args| string(adler2::adler32_slice(args[0].bytes()).to_string())),
    Function::new("bcrypt", &[Text], |context, args| once(context, args, |rng| Ok(bcrypt(args[0].bytes(), rng)))),
    Function::new("htpasswd", &[Text, Text], htpasswd),
    Function::new("encryptAES", &[Text, Text], encrypt),
    Function::new("decryptAES", &[Text, Text], decrypt),
    Function::new("derivePassword", &[Uint32, Text, Text, Text, Text], derive_password),
];

/// The `bcrypt` crate formats a hash only with a feature that brings in `getrandom`.
fn bcrypt(password: &[u8], generator: &mut ChaCha20Rng) -> String {
    const COST: u32 = 10;
    const MAX_BYTES: usize = 72;
    const BASE64: GeneralPurpose = GeneralPurpose::new(&base64::alphabet::BCRYPT, general_purpose::NO_PAD);
    if password.len() > MAX_BYTES {
        return format!("failed to encrypt string with bcrypt: bcrypt: password length exceeds {MAX_BYTES} bytes");
    }
    let mut terminated = [password, b"\0"].concat();
    terminated.truncate(MAX_BYTES);
    let salt = random::bytes(generator);
    let hash = bcrypt::bcrypt(COST, salt, &terminated);
    format!("$2a${COST}${}{}", BASE64.encode(salt), BASE64.encode(&hash[..23]))
}

fn htpasswd(context: &mut Context, args: &[Value]) -> Result<Value> {
    let user = args[0].text();
    if user.contains(':') {
        return string(format!("invalid username: {user}"));
    }
    once(context, args, |generator| Ok(format!("{user}:{}", bcrypt(args[1].bytes(), generator))))
}

const BLOCK: usize = 16;

/// Sprig uses the password itself as the key, cut or padded with zeros.
fn aes_key(password: &Value) -> [u8; 32] {
    std::array::from_fn(|at| password.bytes().get(at).copied().unwrap_or(0))
}

fn encrypt(context: &mut Context, args: &[Value]) -> Result<Value> {
    if args[1].bytes().is_empty() {
        return string("");
    }
    once(context, args, |generator| {
        let iv: [u8; BLOCK] = random::bytes(generator);
        let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(&args[0]).into(), &iv.into());
        Ok(BASE64_STANDARD.encode([&iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(args[1].bytes())].concat()))
    })
}

/// Sprig trusts the last byte for the length of the padding, so a wrong key may give nonsense and no error.
fn decrypt(_: &mut Context, args: &[Value]) -> Result<Value> {
    if args[1].bytes().is_empty() {
        return string("");
    }
    let bytes = decode_base64(args[1].bytes())?;
    let (iv, blocks) = bytes.split_first_chunk::<BLOCK>().ok_or("runtime error: slice bounds out of range")?;
    let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(&args[0]).into(), &(*iv).into());
    let plain = cipher.decrypt_padded_vec::<NoPadding>(blocks).map_err(|_| "crypto/cipher: input not full blocks")?;
    let length = plain.len() as isize - isize::from(*plain.last().ok_or("runtime error: index out of range [-1]")?);
    let length =
        usize::try_from(length).map_err(|_| format!("runtime error: slice bounds out of range [:{length}]"))?;
    string(&plain[..length])
}

/// The patterns of the Master Password algorithm, in which each letter stands for a class of characters.
fn password_patterns(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan aannaaan aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn character_class(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'v' => b"aeiou",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// The result is always the same, but it takes 32 MiB and much time, so the caller gets to remember it too.
fn derive_password(context: &mut Context, args: &[Value]) -> Result<Value> {
    let (counter, password, user, site) = (args[0].int() as u32, args[2].bytes(), args[3].bytes(), args[4].bytes());
    let Some(patterns) = password_patterns(args[1].bytes()) else {
        return string(format!("cannot find password template {}", args[1].text()));
    };
    let scoped = |name: &[u8]| [b"com.lyndir.masterpassword", &(name.len() as u32).to_be_bytes()[..], name].concat();
    let failed = |error: &dyn std::fmt::Display| Error::new(format!("failed to derive password: {error}"));
    once(context, args, |_| {
        let mut key = [0; 64];
        let cost = scrypt::Params::new(15, 8, 2).map_err(|error| failed(&error))?;
        scrypt::scrypt(password, &scoped(user), &cost, &mut key).map_err(|error| failed(&error))?;
        let mac = Hmac::<Sha256>::new(&key.into()).chain_update(scoped(site)).chain_update(counter.to_be_bytes());
        let seed = mac.finalize().into_bytes();

        let patterns: Vec<_> = patterns.split(' ').collect();
        let classes = patterns[usize::from(seed[0]) % patterns.len()].bytes().map(character_class);
        Ok(classes.zip(&seed[1..]).map(|(class, byte)| char::from(class[usize::from(*byte) % class.len()])).collect())
    })
}
