//! `pintle new`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use pintle_devtools::{
    new::{self, ExistingCrd, Naming},
    report,
    toolchain::{self, helm},
};
use pintle_model::text::one_line;

use crate::cli::files::Files;

/// Make a small working plugin: types, a reconciler, a test, a sample object and the SDK
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle new greeting
  pintle new shop --group shop.example.com --version v1alpha1 --kind Storefront --lang python
  pintle new podinfo --helm oci://registry.example.com/charts/podinfo
  kubectl get crd widgets.example.com -o yaml | pintle new widgets --from-crd -
  pintle new memcached --from-kubebuilder ../memcached-operator")]
pub struct Args {
    /// The plugin's name, and the folder to make; of a path, the last part is the name
    #[arg(value_hint = clap::ValueHint::DirPath)]
    name: PathBuf,
    /// The kind's API group [default: example.com]
    #[arg(long)]
    group: Option<String>,
    /// The kind's API version [default: v1, or the one that the CRD stores]
    #[arg(long)]
    version: Option<String>,
    /// The kind [default: the name in CamelCase]
    #[arg(long)]
    kind: Option<String>,
    /// The language to write it in
    #[arg(long, default_value = toolchain::ALL[0].name(), ignore_case = true)]
    #[arg(default_value_if("from_kubebuilder", clap::builder::ArgPredicate::IsPresent, "go"))]
    #[arg(value_parser = PossibleValuesParser::new(toolchain::ALL.iter().map(|toolchain| toolchain.name())))]
    lang: String,
    /// Make the types from this CRD ("-" for standard input); --kind and --group choose among several
    #[arg(long, value_name = "FILE")]
    from_crd: Option<PathBuf>,
    /// Start in Go from this Kubebuilder project's types, samples and RBAC markers
    #[arg(long, value_name = "DIR", conflicts_with = "from_crd", value_hint = clap::ValueHint::DirPath)]
    from_kubebuilder: Option<PathBuf>,
    /// Run this Helm chart: a folder, a .tgz, an oci:// reference, REPO/CHART, or an Operator SDK project
    #[arg(long, value_name = "CHART", conflicts_with_all = ["lang", "from_crd", "from_kubebuilder"], help_heading = "Helm")]
    helm: Option<String>,
    /// The URL of the repository that has the chart
    #[arg(long, value_name = "URL", requires = "helm", help_heading = "Helm")]
    helm_repo: Option<String>,
    /// The chart's version, or a range [default: the latest]
    #[arg(long, value_name = "VERSION", requires = "helm", help_heading = "Helm")]
    helm_version: Option<String>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let toolchain = toolchain::named(&self.lang).expect("clap has checked the language");
        let naming = Naming { group: self.group, version: self.version, kind: self.kind };
        if let Some(chart) = self.helm {
            let source = helm::Source { chart, repository: self.helm_repo, version: self.helm_version };
            return helm::create(&self.name, &source, &naming).await;
        }
        if let Some(project) = &self.from_kubebuilder {
            anyhow::ensure!(toolchain.name() == "go", "--from-kubebuilder makes a plugin in Go; leave out --lang");
            return from_kubebuilder(&self.name, project, &naming);
        }
        let crd = self.from_crd.as_deref().map(|file| read_crd(file, &naming)).transpose()?;
        let plugin = new::create(&self.name, toolchain, &naming, crd)?;
        report::step("Created", format_args!("{}, the operator of {}", self.name.display(), plugin.kind()));
        for note in plugin.notes() {
            report::note(one_line(&note, 500));
        }
        report::step("Next", "run `pintle dev` in that folder; its README.md has the other commands");
        Ok(())
    }
}

fn from_kubebuilder(folder: &Path, project: &Path, naming: &Naming) -> anyhow::Result<()> {
    let mut read = |file: &Path| Files::default().text("--from-kubebuilder", file);
    let created = toolchain::kubebuilder::create(folder, project, naming, &mut read)?;
    let kinds: Vec<_> = created.kinds.iter().map(ToString::to_string).collect();
    report::step("Created", format_args!("{}, the operator of {}", folder.display(), kinds.join(", ")));
    for note in created.notes {
        report::note(one_line(&note, 500));
    }
    report::step("Next", "write the reconcile function in each *_controller.go; README.md has the commands");
    Ok(())
}

fn read_crd(file: &Path, naming: &Naming) -> anyhow::Result<ExistingCrd> {
    let (text, source) = Files::default().text("--from-crd", file)?;
    ExistingCrd::read(&text, &source, naming)
}
