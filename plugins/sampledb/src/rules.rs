//! What a spec may say, and how it may change. Admission and reconciliation both ask here.

use pintle_sdk::prelude::*;

use crate::{
    api::{Phase, SampleDb, Spec},
    names::MAX_NAME_LENGTH,
    record::MAX_MEMBERS,
};

/// An empty database with its write-ahead log takes about this much.
const MIN_STORAGE: &str = "256Mi";
const MAX_VALUE_LENGTH: usize = 1000;
/// A standby runs with its primary's number, so one that is too low would fail only after the switchover.
const MIN_CONNECTIONS: u32 = 20;

/// Settings that replication, durability or the layout of the Pod depend on.
const RESERVED: &[&str] = &[
    "data_directory",
    "fsync",
    "full_page_writes",
    "hot_standby",
    "listen_addresses",
    "max_wal_senders",
    "password_encryption",
    "port",
];
const RESERVED_PREFIXES: &[&str] = &["include", "primary_", "recovery_", "sampledb.", "synchronous_", "unix_socket_"];
/// These name files in the Pod, or are run by a shell.
const RESERVED_SUFFIXES: &[&str] = &["_command", "_file"];

/// What is in place, and so limits what a spec may ask for.
#[derive(Default)]
pub struct Established {
    pub storage: Option<Quantity>,
    pub image: Option<String>,
}

pub fn admit(db: &SampleDb, old: Option<&SampleDb>, _: &Context) -> Result<Admitted> {
    let Some(old) = old else {
        // With generateName, the name comes later.
        if !db.name().is_empty() {
            check_name(db.name())?;
        }
        return check(&db.spec, &Established::default()).map(|()| Admitted::new());
    };
    // Whatever is wrong with the stored object, its finalizers and labels can change, and its last backup be waived.
    if db.spec == old.spec || db.metadata.deletion_timestamp.is_some() {
        return Ok(Admitted::new());
    }
    // The status comes first, so that a change that never took effect can be taken back.
    let status = old.status.clone().unwrap_or_default();
    let established = Established {
        storage: status.storage.or_else(|| old.spec.storage.parse().ok().filter(|_| status.phase != Phase::Failed)),
        image: status.image.or_else(|| (status.phase != Phase::Failed).then(|| old.spec.image.clone())),
    };
    check(&db.spec, &established)?;
    if status.phase == Phase::Running && db.spec.restore.is_some() && db.spec.restore != old.spec.restore {
        return Ok(Admitted::new().warn("spec.restore has no effect on a database in use; restore into a new SampleDB"));
    }
    Ok(Admitted::new())
}

pub fn check_name(name: &str) -> Result<()> {
    if is_database_name(name) {
        return Ok(());
    }
    let rule = format!("at most {MAX_NAME_LENGTH} lower-case letters, digits and dashes, starting with a letter");
    Err(Error::invalid(
        "InvalidName",
        format_args!("metadata.name: it must be {rule}, since Services are named after it"),
    ))
}

pub fn check(spec: &Spec, established: &Established) -> Result<()> {
    if !(1..=MAX_MEMBERS).contains(&spec.size) {
        return Err(Error::invalid_field("spec.size", format_args!("it must be from 1 to {MAX_MEMBERS}")));
    }
    check_storage(&storage("spec.storage", &spec.storage)?, established)?;
    check_image(&spec.image, established)?;
    spec.parameters.iter().try_for_each(|(name, value)| check_parameter(name, value))?;
    if let Some(backup) = &spec.backup {
        backup.storage.as_deref().map(|text| storage("spec.backup.storage", text)).transpose()?;
        if let Some(name) = &backup.on_demand {
            check_backup_name("spec.backup.onDemand", name)?;
            if name.starts_with("scheduled-") {
                let cause = "names that start with scheduled- are for backups that expire; choose another";
                return Err(Error::invalid_field("spec.backup.onDemand", cause));
            }
        }
    }
    if let Some(restore) = &spec.restore {
        if !is_database_name(&restore.from) {
            let cause = format!("{:?} cannot be the name of a SampleDB", restore.from);
            return Err(Error::invalid_field("spec.restore.from", cause));
        }
        check_backup_name("spec.restore.backup", &restore.backup)?;
    }
    Ok(())
}

fn storage(field: &str, text: &str) -> Result<Quantity> {
    let size: Quantity = text
        .parse()
        .map_err(|_| Error::invalid_field(field, format_args!("{text:?} is not a quantity such as 10Gi or 500M")))?;
    if size < MIN_STORAGE.parse()? {
        return Err(Error::invalid_field(field, format_args!("{size} is too little; ask for at least {MIN_STORAGE}")));
    }
    Ok(size)
}

fn check_storage(wanted: &Quantity, established: &Established) -> Result<()> {
    match &established.storage {
        Some(size) if wanted < size => Err(Error::invalid(
            "StorageCannotShrink",
            format_args!(
                "spec.storage: volumes cannot shrink from {size} to {wanted}; \
                 ask for at least {size}, or restore a backup into a smaller SampleDB"
            ),
        )),
        _ => Ok(()),
    }
}

fn check_image(image: &str, established: &Established) -> Result<()> {
    if image.is_empty() || !image.bytes().all(|c| c.is_ascii_graphic()) {
        return Err(Error::invalid_field("spec.image", format_args!("{image:?} is not an image such as postgres:15")));
    }
    match (established.image.as_deref().and_then(major_version), major_version(image)) {
        (Some(from), Some(to)) if from != to => Err(Error::invalid(
            "MajorVersionCannotChange",
            format_args!(
                "spec.image: PostgreSQL {to} cannot read the data of major version {from}; \
                 stay with {from}, or restore a backup into a new SampleDB"
            ),
        )),
        _ => Ok(()),
    }
}

/// As far as the tag tells. Where it does not, the first member to start on the image checks.
fn major_version(image: &str) -> Option<u8> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    tag.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|major| (10..100).contains(major))
}

fn check_parameter(name: &str, value: &str) -> Result<()> {
    let refuse = |cause: &str| Err(Error::invalid_field(&format!("spec.parameters[{name:?}]"), cause));
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
    };
    let lower = name.to_ascii_lowercase();
    if name.len() > 127 || !name.split('.').all(is_word) {
        refuse("a setting's name is made of letters, digits and underscores, such as work_mem")
    } else if RESERVED.contains(&lower.as_str())
        || RESERVED_PREFIXES.iter().any(|prefix| lower.starts_with(prefix))
        || RESERVED_SUFFIXES.iter().any(|suffix| lower.ends_with(suffix))
    {
        refuse("the operator manages this setting; leave it out")
    } else if value.len() > MAX_VALUE_LENGTH || value.chars().any(char::is_control) {
        refuse(&format!("a value is one line of at most {MAX_VALUE_LENGTH} bytes"))
    } else if lower == "max_connections" && !value.parse().is_ok_and(|count: u32| count >= MIN_CONNECTIONS) {
        refuse(&format!("it must be a number from {MIN_CONNECTIONS} up, since the members need connections too"))
    } else if lower == "wal_level" && value.trim().eq_ignore_ascii_case("minimal") {
        refuse("PostgreSQL does not start with it, since members replicate; use replica or logical")
    } else {
        Ok(())
    }
}

fn check_backup_name(field: &str, name: &str) -> Result<()> {
    if is_label(name, 63) {
        return Ok(());
    }
    Err(Error::invalid_field(field, "a backup's name is 1 to 63 lower-case letters, digits and inner dashes"))
}

fn is_database_name(name: &str) -> bool {
    is_label(name, MAX_NAME_LENGTH) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_label(text: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&text.len())
        && text.trim_matches('-') == text
        && text.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_read_only_from_tags_that_give_one() {
        for (image, major) in [
            ("postgres:15", Some(15)),
            ("postgres:16.4-bookworm", Some(16)),
            ("postgres:18beta1@sha256:17ab", Some(18)),
            ("registry.example.com:50/postgres", None),
            ("postgres@sha256:17ab", None),
            ("postgres:latest", None),
            ("team/database:2.1", None),
            ("team/database:20240101", None),
        ] {
            assert_eq!(major_version(image), major, "{image}");
        }
    }

    #[test]
    fn no_parameter_can_weaken_replication_or_add_a_line() {
        for name in ["Synchronous_Commit", "fsync", "include_dir", "archive_command", "hba_file", "a = 1\nfsync", ""] {
            assert!(check_parameter(name, "off").is_err(), "{name}");
        }
        assert!(check_parameter("max_connections", "2").is_err());
        assert!(check_parameter("wal_level", "Minimal").is_err());
        assert!(check_parameter("wal_level", "logical").is_ok());
        assert!(check_parameter("work_mem", "1MB'\nfsync = 'off").is_err());
        assert!(check_parameter("auto_explain.log_format", "it's $(text) \\").is_ok());
    }
}
