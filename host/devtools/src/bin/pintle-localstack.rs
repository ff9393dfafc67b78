//! The stack for shell scripts: prints a kubeconfig's path and the registry's address, a line each, and keeps them
//! up until its standard input ends.

use std::{env, io, path::PathBuf, process::ExitCode};

use pintle_devtools::localstack::{ControlPlane, Options, Programs, Registry, Result};

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let Ok([etcd, api_server, controller_manager, crane]) = <[PathBuf; 4]>::try_from(paths) else {
        eprintln!("usage: pintle-localstack ETCD KUBE-APISERVER KUBE-CONTROLLER-MANAGER CRANE");
        return ExitCode::from(2);
    };
    match serve(&Programs { etcd, api_server, controller_manager }, crane) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn serve(programs: &Programs, crane: PathBuf) -> Result<()> {
    let registry = Registry::start(&crane)?;
    let plane = ControlPlane::start(programs, &Options::default().with_workloads())?;
    println!("{}\n{}", plane.kubeconfig().display(), registry.address());
    // A failed read ends the wait just as the end of input does.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    Ok(())
}
