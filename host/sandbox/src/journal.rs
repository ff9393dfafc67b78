//! What a guest reports during a call, kept within the limits.

use pintle_model::call::{Effects, Event, Fault, Level, Limits};

use crate::limits::{KIB, Limit, size};

/// The least that a line or an Event counts for, so that empty ones run out too.
const ENTRY_BYTES: usize = 32;
/// How much of a guest's last words a trap's message quotes. It ends up in a condition.
const QUOTED_BYTES: usize = 2 * KIB;

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Journal {
    effects: Effects,
    limits: Limits,
    spent: usize,
    /// The unfinished line of each [`Stream`].
    partial: [Vec<u8>; 2],
    last_words: LastWords,
    /// A cap that was passed where the guest could not be trapped.
    fault: Option<Fault>,
}

/// The latest `error` log line or run of standard error, which is where a panic leaves its message.
enum LastWords {
    None,
    Logged(usize),
    Stderr(Vec<u8>),
}

impl Journal {
    pub fn new(limits: Limits) -> Self {
        let (effects, partial) = Default::default();
        Self { effects, limits, spent: 0, partial, last_words: LastWords::None, fault: None }
    }

    pub fn log(&mut self, level: Level, message: String) -> Result<(), Fault> {
        self.spend(message.len().max(ENTRY_BYTES))?;
        if level == Level::Error {
            self.last_words = LastWords::Logged(self.effects.logs.len());
        }
        self.effects.logs.push((level, message));
        Ok(())
    }

    /// A line from the host, which the guest does not pay for.
    pub fn warn(&mut self, message: String) {
        self.effects.logs.push((Level::Warn, message));
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Fault> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.spend(piece.len())?;
            self.partial[stream as usize].extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.spend(ENTRY_BYTES.saturating_sub(self.partial[stream as usize].len()))?;
                self.end_line(stream);
            }
        }
        match (stream, &mut self.last_words) {
            (Stream::Stdout, _) => {}
            (Stream::Stderr, LastWords::Stderr(text)) => text.extend_from_slice(bytes),
            (Stream::Stderr, other) => *other = LastWords::Stderr(bytes.to_vec()),
        }
        Ok(())
    }

    pub fn event(&mut self, event: Event) -> Result<(), Fault> {
        if self.effects.events.len() < self.limits.events {
            self.spend((event.reason.len() + event.message.len()).max(ENTRY_BYTES))?;
            self.effects.events.push(event);
        }
        Ok(())
    }

    pub fn gauge(&mut self, name: String, value: f64) {
        match self.effects.gauges.iter_mut().find(|(known, _)| *known == name) {
            Some((_, last)) => *last = value,
            None => self.effects.gauges.push((name, value)),
        }
    }

    /// Makes the call fail, whatever the guest goes on to return.
    pub fn fail(&mut self, fault: Fault) {
        self.fault.get_or_insert(fault);
    }

    /// A log line starts with what matters, and a traceback ends with it.
    pub fn last_words(&self) -> Option<String> {
        let quoted = match &self.last_words {
            LastWords::None => return None,
            LastWords::Logged(index) => {
                let line = &self.effects.logs[*index].1;
                line[..line.floor_char_boundary(QUOTED_BYTES)].into()
            }
            LastWords::Stderr(text) => String::from_utf8_lossy(&text[text.len().saturating_sub(QUOTED_BYTES)..]),
        };
        Some(quoted.trim().to_owned()).filter(|words| !words.is_empty())
    }

    pub fn close(&mut self) -> (Effects, Option<Fault>) {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        self.last_words = LastWords::None;
        (std::mem::take(&mut self.effects), self.fault.take())
    }

    fn end_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.partial[stream as usize]);
        let level = match stream {
            Stream::Stdout => Level::Info,
            Stream::Stderr => Level::Warn,
        };
        if let text @ [_, ..] = line.trim_ascii_end() {
            self.effects.logs.push((level, String::from_utf8_lossy(text).into_owned()));
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.limits.log_bytes {
            return Err(Limit::Log.exceeded(format!("it logged more than {}", size(self.limits.log_bytes))));
        }
        Ok(())
    }
}
