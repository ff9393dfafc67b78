//! Random values.

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};

use super::string;
use crate::Type::{Int, String as Text};
use crate::{Context, Entropy, Function, Result, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Int], |context, args| characters(context, args, u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Int], |context, args| characters(context, args, u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Int], |context, args| characters(context, args, u8::is_ascii_digit)),
    Function::new("randAscii", &[Int], |context, args| characters(context, args, |byte| !byte.is_ascii_control())),
    Function::new("randBytes", &[Int], base64_bytes),
    Function::new("randInt", &[Int, Int], integer),
    Function::new("shuffle", &[Text], shuffle),
    Function::new("uuidv4", &[], uuid),
];

pub(super) fn generator(entropy: &Entropy) -> ChaCha20Rng {
    ChaCha20Rng::from_seed(entropy.seed)
}

pub(super) fn bytes<const N: usize>(generator: &mut ChaCha20Rng) -> [u8; N] {
    let mut bytes = [0; N];
    generator.fill_bytes(&mut bytes);
    bytes
}

/// The string that `make` gives, or gave in an earlier run.
pub(super) fn once(
    context: &Context,
    args: &[Value],
    make: impl Fn(&mut ChaCha20Rng) -> Result<String>,
) -> Result<Value> {
    string(context.unrepeatable(args, &|entropy| make(&mut generator(entropy)))?)
}

/// A number below `limit`, each as likely as the others.
fn below(generator: &mut ChaCha20Rng, limit: u64) -> u64 {
    loop {
        let number = generator.next_u64();
        if number < u64::MAX - u64::MAX % limit {
            return number % limit;
        }
    }
}

fn length(context: &Context, count: i64) -> Result<usize> {
    let length = usize::try_from(count).unwrap_or(usize::MAX);
    context.limits().check_bytes(length).map(|()| length)
}

fn characters(context: &Context, args: &[Value], is_allowed: fn(&u8) -> bool) -> Result<Value> {
    if args[0].int() <= 0 {
        return string("");
    }
    let length = length(context, args[0].int())?;
    once(context, args, |generator| {
        let allowed: Vec<u8> = (0..128).filter(is_allowed).collect();
        Ok((0..length).map(|_| char::from(allowed[below(generator, allowed.len() as u64) as usize])).collect())
    })
}

fn base64_bytes(context: &mut Context, args: &[Value]) -> Result<Value> {
    if args[0].int() < 0 {
        return Err("runtime error: makeslice: len out of range".into());
    }
    let length = length(context, args[0].int())?;
    once(context, args, |generator| {
        let mut bytes = vec![0; length];
        generator.fill_bytes(&mut bytes);
        Ok(BASE64_STANDARD.encode(bytes))
    })
}

fn integer(context: &mut Context, args: &[Value]) -> Result<Value> {
    let (least, count) = (args[0].int(), args[1].int().wrapping_sub(args[0].int()));
    if count <= 0 {
        return Err("invalid argument to Intn".into());
    }
    let text =
        once(context, args, |generator| Ok(least.wrapping_add_unsigned(below(generator, count as u64)).to_string()))?;
    text.text().parse().map(Value::Int).map_err(|_| "the remembered result is not a number".into())
}

fn shuffle(context: &mut Context, args: &[Value]) -> Result<Value> {
    once(context, args, |generator| {
        let mut runes: Vec<char> = args[0].text().chars().collect();
        for last in (1..runes.len()).rev() {
            runes.swap(last, below(generator, last as u64 + 1) as usize);
        }
        Ok(runes.into_iter().collect())
    })
}

fn uuid(context: &mut Context, args: &[Value]) -> Result<Value> {
    once(context, args, |generator| {
        let mut bytes: [u8; 16] = bytes(generator);
        // These bits say that the UUID is of version 4 and of the standard variant.
        bytes[6] = (bytes[6] & 0x0f) | 0x40;
        bytes[8] = (bytes[8] & 0x3f) | 0x80;
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-"))
    })
}
