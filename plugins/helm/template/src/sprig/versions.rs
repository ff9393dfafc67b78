//! `semver`, `semverCompare`, and the methods of a version.

use std::cmp::Ordering;

use super::{NIL_DEREFERENCE, string};
use crate::Type::{Named, String as Text};
use crate::semver::{self, Version};
use crate::{Function, Object, Result, Str, Type, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("semver", &[Text], |_, args| {
        Ok(Value::object(VersionObject { version: Version::parse(&args[0].text())?, type_name: POINTER }))
    }),
    Function::new("semverCompare", &[Text, Text], |_, args| {
        Ok(semver::satisfies(&args[0].text(), &args[1].text())?.into())
    }),
];

const POINTER: &str = "*semver.Version";
const OTHER: &[Type] = &[Named(POINTER)];

/// Those that a copy has come first. The last `POINTER_METHODS` need a pointer.
const METHODS: &[Function] = &[
    Function::new("Major", &[], |_, args| Ok(Value::Uint64(version(&args[0])?.major()))),
    Function::new("Minor", &[], |_, args| Ok(Value::Uint64(version(&args[0])?.minor()))),
    Function::new("Patch", &[], |_, args| Ok(Value::Uint64(version(&args[0])?.patch()))),
    Function::new("Prerelease", &[], |_, args| string(&version(&args[0])?.prerelease)),
    Function::new("Metadata", &[], |_, args| string(&version(&args[0])?.metadata)),
    Function::new("String", &[], |_, args| string(version(&args[0])?.to_string())),
    Function::new("IncMajor", &[], |_, args| increment(&args[0], 0)),
    Function::new("IncMinor", &[], |_, args| increment(&args[0], 1)),
    Function::new("IncPatch", &[], |_, args| increment(&args[0], 2)),
    Function::new("SetPrerelease", &[Text], |_, args| {
        semver::check_prerelease(&args[1].text())?;
        Ok(copy(Version { prerelease: args[1].text().into(), ..version(&args[0])?.clone() }))
    }),
    Function::new("SetMetadata", &[Text], |_, args| {
        semver::check_identifiers(&args[1].text(), "metadata")?;
        Ok(copy(Version { metadata: args[1].text().into(), ..version(&args[0])?.clone() }))
    }),
    Function::new("Original", &[], |_, args| string(&version(&args[0])?.original)),
    Function::new("Compare", OTHER, |_, args| Ok(Value::Int(compare(args)? as i64))),
    Function::new("Equal", OTHER, |_, args| Ok((!args[1].is_nil() && compare(args)?.is_eq()).into())),
    Function::new("LessThan", OTHER, |_, args| Ok(compare(args)?.is_lt().into())),
    Function::new("LessThanEqual", OTHER, |_, args| Ok(compare(args)?.is_le().into())),
    Function::new("GreaterThan", OTHER, |_, args| Ok(compare(args)?.is_gt().into())),
    Function::new("GreaterThanEqual", OTHER, |_, args| Ok(compare(args)?.is_ge().into())),
];
const POINTER_METHODS: usize = 7;

struct VersionObject {
    version: Version,
    type_name: &'static str,
}

impl Object for VersionObject {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn methods(&self) -> &'static [Function] {
        if self.type_name == POINTER { METHODS } else { &METHODS[..METHODS.len() - POINTER_METHODS] }
    }

    fn string(&self) -> Option<Str> {
        Some(self.version.to_string().into())
    }

    fn to_json(&self) -> Value {
        self.version.to_string().into()
    }
}

fn version(value: &Value) -> Result<&Version> {
    Ok(&value.downcast::<VersionObject>().ok_or(NIL_DEREFERENCE)?.version)
}

fn copy(version: Version) -> Value {
    Value::object(VersionObject { version, type_name: "semver.Version" })
}

fn compare(args: &[Value]) -> Result<Ordering> {
    Ok(version(&args[0])?.compare(version(&args[1])?))
}

/// The patch after a prerelease is its own release.
fn increment(value: &Value, position: usize) -> Result<Value> {
    let old = version(value)?;
    let mut numbers = old.numbers;
    if position < 2 || old.prerelease.is_empty() {
        let overflow = || format!("{} version increment would overflow uint64", ["major", "minor", "patch"][position]);
        numbers[position] = numbers[position].checked_add(1).ok_or_else(overflow)?;
    }
    numbers[position + 1..].fill(0);
    Ok(copy(Version { numbers, prerelease: String::new(), metadata: String::new(), original: String::new() }))
}
