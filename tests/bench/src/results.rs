//! Samples, their medians, and how those stand to the targets.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::contestant::Contestant;

/// What Pintle's figure should be.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    Times(f64, Contestant),
    /// No more than the lowest figure of another contestant.
    BetterPeer,
}

pub struct Row {
    pub title: String,
    pub unit: &'static str,
    pub charted: bool,
    targets: Vec<Target>,
    samples: BTreeMap<Contestant, Vec<f64>>,
}

impl Row {
    pub fn target(&mut self, target: Target) -> &mut Self {
        if !self.targets.contains(&target) {
            self.targets.push(target);
        }
        self
    }

    pub fn charted(&mut self) -> &mut Self {
        self.charted = true;
        self
    }

    pub fn add(&mut self, who: Contestant, sample: f64) {
        eprintln!("{:>18}  {}: {}", who.name(), self.title, self.show(sample));
        self.samples.entry(who).or_default().push(sample);
    }

    pub fn median(&self, who: Contestant) -> Option<f64> {
        self.samples.get(&who).map(|samples| percentile(samples, 50))
    }

    pub fn show(&self, value: f64) -> String {
        let decimals = [100.0, 10.0].into_iter().take_while(|&least| value.abs() < least).count();
        let decimals = if self.unit.is_empty() && value.fract() == 0.0 { 0 } else { decimals };
        // An empty sum is a negative zero, which adding zero mends.
        format!("{:.decimals$} {}", value + 0.0, self.unit).trim_end().to_owned()
    }

    /// The median, and the range of the samples if they differ.
    fn show_with_range(&self, who: Contestant) -> Option<String> {
        let samples = self.samples.get(&who)?;
        let [least, median, most] = [1, 50, 100].map(|percent| self.show(percentile(samples, percent)));
        let number = |shown: &str| shown.trim_end_matches(self.unit).trim_end().to_owned();
        Some(if least == most { median } else { format!("{median} ({}–{})", number(&least), number(&most)) })
    }

    /// The targets in words, and whether all are met if all that they compare has run.
    fn verdict(&self) -> Option<(String, Option<bool>)> {
        let (words, met): (Vec<_>, Vec<_>) = self.targets.iter().filter_map(|target| self.judge(*target)).unzip();
        let met: Option<Vec<bool>> = met.into_iter().collect();
        (!words.is_empty()).then(|| (words.join("; "), met.map(|met| !met.contains(&false))))
    }

    fn judge(&self, target: Target) -> Option<(String, Option<bool>)> {
        let ours = self.median(Contestant::Pintle);
        Some(match target {
            Target::BetterPeer => {
                let peers = self.samples.iter().filter(|(who, _)| **who != Contestant::Pintle);
                let (best, _) = peers.min_by(|(_, a), (_, b)| percentile(a, 50).total_cmp(&percentile(b, 50)))?;
                return self.judge(Target::Times(1.0, *best));
            }
            Target::AtMost(most) => {
                (format!("≤ {most} {}", self.unit).trim_end().to_owned(), ours.map(|ours| ours <= most))
            }
            Target::AtLeast(least) => {
                (format!("≥ {least} {}", self.unit).trim_end().to_owned(), ours.map(|ours| ours >= least))
            }
            Target::Times(most, peer) => {
                let ratio = ours.zip(self.median(peer)).map(|(ours, theirs)| ours / theirs);
                let reached = ratio.map(|ratio| format!(": {ratio:.2}")).unwrap_or_default();
                (format!("≤ {most} × {}{reached}", peer.name()), ratio.map(|ratio| ratio <= most))
            }
        })
    }
}

#[derive(Default)]
pub struct Results {
    pub rows: Vec<Row>,
}

impl Results {
    /// The row of that title, which is added if it is new.
    pub fn row(&mut self, title: &str, unit: &'static str) -> &mut Row {
        let index = self.rows.iter().position(|row| row.title == title).unwrap_or_else(|| {
            self.rows.push(Row {
                title: title.into(),
                unit,
                charted: false,
                targets: Vec::new(),
                samples: BTreeMap::new(),
            });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }

    pub fn median(&self, title: &str, who: Contestant) -> Option<f64> {
        self.rows.iter().find(|row| row.title == title)?.median(who)
    }

    pub fn to_json(&self) -> Value {
        let rows = self.rows.iter().map(|row| {
            let figures = row.samples.iter().map(|(&who, samples)| {
                (who.name().to_lowercase(), json!({"median": row.median(who), "samples": samples}))
            });
            let (target, met) = row.verdict().unzip();
            let figures: Map<_, _> = figures.collect();
            json!({"title": row.title, "unit": row.unit, "figures": figures, "target": target, "met": met.flatten()})
        });
        rows.collect()
    }

    pub fn to_markdown(&self) -> String {
        let names = Contestant::ALL.map(Contestant::name).join(" | ");
        let mut table = format!("| | {names} | Target | Met |\n|---|--:|--:|--:|--:|--:|---|---|\n");
        for row in &self.rows {
            let figures = Contestant::ALL.map(|who| row.show_with_range(who).unwrap_or_default());
            let (target, met) = row.verdict().unwrap_or_default();
            let met = met.map_or("", |met| if met { "yes" } else { "**no**" });
            table += &format!("| {} | {} | {target} | {met} |\n", row.title, figures.join(" | "));
        }
        table
    }
}

/// By nearest rank.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

/// With commas between the thousands.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
