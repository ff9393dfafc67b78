//! Finds a component's functions. Each interface is looked up alone, since a plugin exports only the hooks that it
//! has, and so that a later interface or version can be added beside these.

use pintle_model::{
    manifest::{Hook, Manifest},
    reply::Problem,
};
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower, types::ComponentItem,
};

use crate::{
    contract::{Admitted, Observed, Progress, types},
    state::State,
};

/// wasmtime also finds an export of any semver-compatible version under these names.
const PACKAGE: &str = "pintle:operator";
const VERSION: &str = "1.0.0";

pub type PassArguments = (String, Vec<Observed>);
pub type Reconciled = Result<types::Desired, types::Failure>;
pub type Finalized = Result<Progress, types::Failure>;
pub type Admission = Result<Admitted, types::Problem>;
pub type Converted = Result<String, types::Problem>;

pub fn link(linker: &Linker<State>, component: &Component) -> Result<InstancePre<State>, Problem> {
    linker.instantiate_pre(component).map_err(|error| {
        wrong_world(format!(
            "the component needs an import that this host does not have ({error:#}); a plugin may import only \
             {PACKAGE}@{VERSION}, WASI 0.2 and wasi:http, so remove the import or upgrade the host"
        ))
    })
}

/// What every plugin exports.
pub struct Reconciler {
    pub describe: ComponentExportIndex,
    pub reconcile: ComponentExportIndex,
}

impl Reconciler {
    pub fn find(linked: &InstancePre<State>) -> Result<Self, Problem> {
        let fix = "build it for the world `operator` of this host's contract, as `pintle build` does";
        Ok(Self {
            describe: find::<(), String>(linked, "reconciler", "describe", fix)?,
            reconcile: find::<PassArguments, Reconciled>(linked, "reconciler", "reconcile", fix)?,
        })
    }
}

/// The hooks that the manifest names.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub finalize: Option<ComponentExportIndex>,
    pub admit: Option<ComponentExportIndex>,
    pub convert: Option<ComponentExportIndex>,
}

impl Hooks {
    pub fn find(linked: &InstancePre<State>, manifest: &Manifest) -> Result<Self, Problem> {
        let fix = "its manifest names that hook, so build it for the world `full-operator` or take the hook out";
        let finalize = || find::<PassArguments, Finalized>(linked, "finalizer", "finalize", fix);
        let admit = || find::<(&str, Option<&str>), Admission>(linked, "admission", "admit", fix);
        let convert = || find::<(&str, &str), Converted>(linked, "conversion", "convert", fix);
        Ok(Self {
            finalize: manifest.has(Hook::Finalize).then(finalize).transpose()?,
            admit: manifest.has(Hook::Admit).then(admit).transpose()?,
            convert: manifest.has(Hook::Convert).then(convert).transpose()?,
        })
    }
}

fn find<Arguments: ComponentNamedList + Lower, Reply: Lift>(
    linked: &InstancePre<State>,
    interface: &str,
    function: &str,
    fix: &str,
) -> Result<ComponentExportIndex, Problem> {
    let component = linked.component();
    let name = format!("{PACKAGE}/{interface}@{VERSION}");
    let Some(instance) = component.get_export_index(None, &name) else {
        return Err(wrong_world(format!(
            "the component does not export {name} ({}); {fix}",
            describe_exports(component)
        )));
    };
    let Some((ComponentItem::ComponentFunc(found), index)) = component.get_export(Some(&instance), function) else {
        return Err(wrong_world(format!("the component's {name} has no function `{function}`; {fix}")));
    };
    found.typecheck::<Arguments, (Reply,)>(&linked.instance_type()).map_err(|error| {
        wrong_world(format!("`{function}` in the component's {name} has the wrong type ({error:#}); {fix}"))
    })?;
    Ok(index)
}

/// What the component does export, which usually shows what it was built as.
fn describe_exports(component: &Component) -> String {
    let component_type = component.component_type();
    let names: Vec<_> =
        component_type.exports(component.engine()).take(5).map(|(name, _)| format!("{name:.100}")).collect();
    if names.is_empty() { "it exports nothing".into() } else { format!("it exports {}", names.join(", ")) }
}

fn wrong_world(message: String) -> Problem {
    Problem::new("WrongWorld", message)
}
