//! Arithmetic on floats, which Sprig does in exact decimals, so that `addf 0.1 0.2` is 0.3.

use num_bigint::{BigInt, Sign};

use super::numbers::to_float;
use crate::Type::Any;
use crate::{Error, Function, Result, Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("add1f", &[Any], |_, args| fold(&[args[0].clone(), Value::Int(1)], Decimal::add)),
    Function::new("addf", &[Any], |_, args| fold(args, Decimal::add)).variadic(),
    Function::new("subf", &[Any, Any], |_, args| fold(args, |a, b| a.add(Decimal { digits: -b.digits, ..b })))
        .variadic(),
    Function::new("mulf", &[Any, Any], |_, args| fold(args, Decimal::multiply)).variadic(),
    Function::new("divf", &[Any, Any], |_, args| fold(args, Decimal::divide)).variadic(),
];

/// The decimal places of a quotient.
const DIVISION_PLACES: i32 = 16;

/// `digits` times ten to the power of `exponent`.
struct Decimal {
    digits: BigInt,
    exponent: i32,
}

fn fold(args: &[Value], operation: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<Value> {
    let mut numbers = args.iter().map(|arg| Decimal::new(to_float(arg)));
    let first = numbers.next().unwrap_or_else(|| Decimal::new(0.0))?;
    let Decimal { digits, exponent } = numbers.try_fold(first, |result, number| operation(result, number?))?;
    format!("{digits}e{exponent}").parse().map(Value::Float).map_err(|error| Error::new(error.to_string()))
}

impl Decimal {
    /// The shortest decimal that identifies the float.
    fn new(number: f64) -> Result<Self> {
        let parse = |text: String| {
            let (mantissa, exponent) = text.split_once('e')?;
            let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
            Some(Self {
                digits: mantissa.replace('.', "").parse().ok()?,
                exponent: exponent.parse::<i32>().ok()? - places,
            })
        };
        parse(format!("{number:e}"))
            .ok_or_else(|| format!("Cannot create a Decimal from {}", format::float(number)).into())
    }

    /// The digits for an exponent that is no larger than this one's.
    fn digits_at(&self, exponent: i32) -> BigInt {
        &self.digits * BigInt::from(10).pow(self.exponent.abs_diff(exponent))
    }

    fn add(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent })
    }

    fn multiply(self, other: Self) -> Result<Self> {
        Ok(Self { digits: self.digits * other.digits, exponent: self.exponent.saturating_add(other.exponent) })
    }

    /// Rounds half away from zero.
    fn divide(mut self, divisor: Self) -> Result<Self> {
        if divisor.digits.sign() == Sign::NoSign {
            return Err("decimal division by 0".into());
        }
        self.exponent += DIVISION_PLACES;
        let exponent = self.exponent.min(divisor.exponent);
        let (dividend, divisor) = (self.digits_at(exponent), divisor.digits_at(exponent));
        let size = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        Ok(Self { digits: BigInt::from_biguint(dividend.sign() * divisor.sign(), size), exponent: -DIVISION_PLACES })
    }
}
