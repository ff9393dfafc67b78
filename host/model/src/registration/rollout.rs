//! The `rollout` key.

use std::time::Duration;

use serde_json::Value;

use super::values;
use crate::{
    input::{self, did_you_mean},
    selector::Selector,
};

const KEYS: [&str; 3] = ["steps", "deadline", "dwell"];
const MAX_STEPS: usize = 20;
const MAX_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// The settings of a rollout that moves parents to a new digest in steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Staged {
    /// The last step is always 100%.
    pub steps: Vec<Step>,
    /// How long a step's parents may take to be ready.
    pub deadline: Duration,
    /// How long they must then stay ready before the next step.
    pub dwell: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Selector(Selector),
    Percent(u8),
}

impl Default for Staged {
    fn default() -> Self {
        let steps = [10, 50, 100].map(Step::Percent).into();
        Self { steps, deadline: Duration::from_secs(600), dwell: Duration::from_secs(30) }
    }
}

/// Returns `None` for an immediate rollout.
pub(super) fn parse(text: &str) -> Result<Option<Staged>, String> {
    let settings = match input::value(text, "rollout").map_err(|error| error.to_string())? {
        None => return Ok(None),
        Some(Value::String(word)) if word.eq_ignore_ascii_case("immediate") => return Ok(None),
        Some(Value::String(word)) if word.eq_ignore_ascii_case("staged") => return Ok(Some(Staged::default())),
        Some(Value::Object(settings)) => settings,
        Some(other) => {
            let advice = did_you_mean(other.as_str().unwrap_or_default(), ["immediate", "staged"]);
            return Err(format!("rollout: {other} is not immediate, staged, or a map of {}{advice}", KEYS.join(", ")));
        }
    };
    let mut staged = Staged::default();
    for (key, value) in &settings {
        set(&mut staged, key, value).map_err(|cause| format!("rollout.{key}: {cause}"))?;
    }
    Ok(Some(staged))
}

fn set(staged: &mut Staged, key: &str, value: &Value) -> Result<(), String> {
    let text = scalar(value);
    match key {
        "steps" => staged.steps = steps(value)?,
        "deadline" => staged.deadline = values::duration(&text, Duration::from_secs(1)..=MAX_TIME)?,
        "dwell" if text == "0" || text == "0s" => staged.dwell = Duration::ZERO,
        "dwell" => staged.dwell = values::duration(&text, Duration::ZERO..=MAX_TIME)?,
        _ => return Err(format!("it is not one of {}{}", KEYS.join(", "), did_you_mean(key, KEYS))),
    }
    Ok(())
}

fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn steps(value: &Value) -> Result<Vec<Step>, String> {
    let texts: Vec<String> = match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        other => vec![scalar(other)],
    };
    if !(1..=MAX_STEPS).contains(&texts.len()) {
        return Err(format!("give 1 to {MAX_STEPS} steps, such as [tier=canary, 10%, 50%]"));
    }
    let mut steps = Vec::new();
    let mut reached = 0;
    for text in &texts {
        let text = text.trim();
        if let Some(number) = text.strip_suffix('%') {
            let percent = number.trim().parse().ok().filter(|percent| (reached + 1..=100).contains(percent));
            reached = percent
                .ok_or_else(|| format!("{text:?} must be a whole percentage above {reached}% and at most 100%"))?;
            steps.push(Step::Percent(reached));
        } else if text.is_empty() || text.parse::<f64>().is_ok() {
            return Err(format!("{text:?} is neither a percentage, such as 10%, nor a label selector"));
        } else if reached > 0 {
            return Err(format!("the selector {text:?} must come before the percentages"));
        } else {
            steps.push(Step::Selector(Selector::parse(text)?));
        }
    }
    if reached < 100 {
        steps.push(Step::Percent(100));
    }
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_always_end_with_everything() {
        let staged = parse("steps: [tier=canary, 5 %]\r\ndeadline: 2m\r\ndwell: 0\r\n").unwrap().unwrap();
        let steps = vec![Step::Selector(Selector::parse("tier=canary").unwrap()), Step::Percent(5), Step::Percent(100)];
        assert_eq!(staged, Staged { steps, deadline: Duration::from_secs(120), dwell: Duration::ZERO });
        assert_eq!(
            [parse("Staged\n"), parse("immediate"), parse("")],
            [Ok(Some(Staged::default())), Ok(None), Ok(None)]
        );
    }

    #[test]
    fn a_bad_value_is_named_with_its_fix() {
        for (text, expected) in [
            ("stagd", "staged"),
            ("step: [10%]", "steps"),
            ("steps: [10]", "such as 10%"),
            ("steps: [50%, 10%]", "above 50%"),
            ("steps: [101%]", "at most 100%"),
            ("steps: [10%, a=b]", "before the percentages"),
            ("steps: []", "1 to 20"),
            ("deadline: soon", "rollout.deadline"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
