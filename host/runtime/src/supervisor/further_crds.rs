//! The manifest's `crds`, which are created if they are absent. Several plugins may bring the same one, so none is
//! ever changed or deleted.

use pintle_cluster::{Api, crd};
use pintle_model::{id::Kind, keys, reply::Problem};

use crate::program::Program;

/// Asks whether the API server would accept each write that [`install`] makes.
pub async fn dry_run(api: &Api, program: &Program) -> Result<(), Problem> {
    let manager = keys::manager(&program.manifest().name);
    for kind in absent(api, program).await? {
        crd::dry_run(api, &kind, &manager, None, &program.plugin.further_crd(&kind.resource())?).await?;
    }
    Ok(())
}

pub async fn install(api: &Api, program: &Program) -> Result<(), Problem> {
    let manager = keys::manager(&program.manifest().name);
    for kind in absent(api, program).await? {
        crd::install(api, &kind, &manager, None, &program.plugin.further_crd(&kind.resource())?).await?;
    }
    Ok(())
}

/// Of each kind, only the group and the plural are known, which are all that a CRD's name holds.
async fn absent(api: &Api, program: &Program) -> Result<Vec<Kind>, Problem> {
    let mut absent = Vec::new();
    if !program.registration.install_crd {
        return Ok(absent);
    }
    for (plural, group) in program.manifest().crds.iter().filter_map(|name| name.split_once('.')) {
        let kind = Kind::new(&format!("{group}/v1"), "", plural, false);
        if crd::get(api, &kind).await?.is_none() {
            absent.push(kind);
        }
    }
    Ok(absent)
}
