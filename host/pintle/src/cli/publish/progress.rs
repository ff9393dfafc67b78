//! Shows a transfer or a wait on standard error, when that is a terminal.

use std::{sync::Arc, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use pintle_artifact::Progress;

const TICK: Duration = Duration::from_millis(100);

/// A spinner that becomes a bar once bytes move. Dropping it clears it.
pub struct Activity(ProgressBar);

impl Activity {
    pub fn start(message: String) -> Self {
        let bar = ProgressBar::new_spinner().with_message(message);
        bar.enable_steady_tick(TICK);
        Self(bar)
    }

    pub fn reporter(&self) -> Progress {
        let bar = self.0.clone();
        Arc::new(move |done, total| {
            if bar.length().is_none() {
                let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}");
                bar.set_style(style.expect("the template is valid"));
                bar.set_length(total);
            }
            bar.set_position(done);
        })
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
