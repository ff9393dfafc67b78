//! Runs a whole scenario, and traces a failure to its line.

use std::time::{Duration, Instant};

use pintle_engine::Hooks;
use pintle_model::input::{Error, FieldPath};

use crate::{
    Cause, Failure, Loaded, ReadText, Runner, Server, Step, Subject, explore, reference,
    snapshot::{self, Mode},
    world,
};

/// How many lines of the plugin's log follow a failure.
const LOG_LINES: usize = 10;

#[derive(Clone, Copy)]
pub struct PlayOptions<'a> {
    pub server: Option<&'a Server>,
    pub update_snapshots: bool,
    pub read: ReadText<'a>,
}

pub struct Outcome {
    pub file: String,
    pub name: String,
    pub time: Duration,
    pub snapshots_written: usize,
    pub failure: Option<Located>,
}

pub struct Located {
    pub cause: Cause,
    /// The file, the line and the message.
    pub error: Error,
    pub diff: String,
    /// What may explain it: the step that named the file, the parents that are failing, and the plugin's log.
    pub notes: Vec<String>,
}

pub async fn play<G: Hooks>(subject: &Subject<G>, loaded: &Loaded, options: PlayOptions<'_>) -> Outcome {
    let began = Instant::now();
    let mut runner = Runner::new(subject, &loaded.scenario, options.server);
    let mut snapshots_written = 0;
    let mut result = take_steps(&mut runner, loaded, options, &mut snapshots_written).await;
    if result.is_ok() && !loaded.scenario.checks.is_empty() {
        result = explore::verify(subject, &loaded.scenario).await.map_err(|failure| failure.in_key("checks"));
    }
    if let Some(server) = options.server {
        let cleared = server.clear(runner.cluster()).await.map_err(world::refused);
        result = result.and(cleared.map_err(|failure| Failure { cause: Cause::Unavailable, ..failure }));
    }
    Outcome {
        file: loaded.file.display().to_string(),
        name: loaded.scenario.name.clone(),
        time: began.elapsed(),
        snapshots_written,
        failure: result.err().map(|failure| locate(failure, loaded, &runner)),
    }
}

async fn take_steps<G: Hooks>(
    runner: &mut Runner<'_, G>,
    loaded: &Loaded,
    options: PlayOptions<'_>,
    snapshots_written: &mut usize,
) -> Result<(), Failure> {
    let mode = match options.server {
        Some(_) => Mode::ComparePartly,
        None if options.update_snapshots => Mode::Update,
        None => Mode::Compare,
    };
    runner.set_up(&loaded.scenario).await?;
    for (index, step) in loaded.scenario.steps.iter().enumerate() {
        let result = match step {
            Step::Snapshot(name) => snapshot::check(runner.cluster(), loaded.folder(), name, mode, options.read)
                .map(|is_written| *snapshots_written += usize::from(is_written)),
            step => runner.step(step).await,
        };
        result.map_err(|failure| failure.in_item(index).in_key("steps"))?;
    }
    Ok(())
}

fn locate<G: Hooks>(failure: Failure, loaded: &Loaded, runner: &Runner<G>) -> Located {
    let Failure { cause, path, message, diff } = failure;
    let message = if cause == Cause::Denied { format!("denied: {message}") } else { message };
    let error = loaded.error(&path, message);
    let mut notes = Vec::new();
    if error.source != loaded.file.display().to_string() {
        let step = FieldPath(path.0.into_iter().take(2).collect());
        notes.push(format!("the file is named at {}:{}", loaded.file.display(), loaded.line(&step)));
    }
    if !cause.is_error() {
        let activity = runner.activity();
        let mut parents = Vec::new();
        for pass in activity.passes.iter().rev() {
            let parent = reference(&pass.parent);
            if let Some(problem) = pass.problem().filter(|_| !parents.contains(&parent) && cause != Cause::Trapped) {
                notes.push(format!("the last pass over {parent} failed: {}: {problem}", problem.reason));
            }
            parents.push(parent);
        }
        let logs = &activity.logs[activity.logs.len().saturating_sub(LOG_LINES)..];
        notes.extend(logs.iter().map(|(_, line)| format!("the plugin logged: {line}")));
    }
    Located { cause, error, diff, notes }
}
