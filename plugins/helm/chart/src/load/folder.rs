//! Reads a chart's folder. Symbolic links are followed, as Helm follows them.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::ignore::Rules;
use super::{Files, Totals};

pub(super) fn read(top: &Path, totals: &mut Totals) -> Result<Files, String> {
    // Without this, a wrong folder would be read whole before it is refused.
    if !top.join("Chart.yaml").exists() {
        return Ok(Files::new());
    }
    let rules = match fs::read(top.join(".helmignore")) {
        Ok(text) => Rules::parse(&text),
        Err(error) if error.kind() == ErrorKind::NotFound => Rules::parse(b""),
        Err(error) => Err(error.to_string()),
    };
    let rules = rules.map_err(|error| format!(".helmignore: {error}"))?;

    let mut files = Files::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(top.join(&folder)).map_err(|error| format!("{folder}: {error}"))? {
            let entry = entry.map_err(|error| format!("{folder}: {error}"))?;
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            if rules.ignore(&name, entry.path().is_dir()) {
                continue;
            }
            let failed = |error| format!("{name}: {error}");
            let metadata = fs::metadata(entry.path()).map_err(failed)?;
            if metadata.is_dir() {
                totals.add(&name, 0)?;
                folders.push(name + "/");
            } else if metadata.is_file() {
                totals.add(&name, metadata.len())?;
                let data = fs::read(entry.path()).map_err(failed)?;
                files.insert(name, data);
            } else {
                return Err(format!("{name} is no regular file; remove it, or name it in .helmignore"));
            }
        }
    }
    Ok(files)
}
