//! What a guest reports during a call, kept within the limits.

use pintle_model::call::{Effects, Event, Fault, Level, Limits};

use crate::limits::{KIB, Limit, size};

/// A line or an Event is charged at least this much, so that a guest cannot emit empty ones without end.
const ENTRY_BYTES: usize = 32;
/// How much of the guest's last error is quoted in a trap's message, which must fit in a condition.
const QUOTED_BYTES: usize = 2 * KIB;

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Journal {
    effects: Effects,
    limits: Limits,
    bytes_used: usize,
    /// The unfinished line of each [`Stream`].
    partial: [Vec<u8>; 2],
    last_error: LastError,
    /// A limit that was exceeded at a point where the guest could not be trapped.
    fault: Option<Fault>,
}

/// The latest `error` log line or run of standard error, which is where a panic leaves its message.
enum LastError {
    None,
    Logged(usize),
    Stderr(Vec<u8>),
}

impl Journal {
    pub fn new(limits: Limits) -> Self {
        Self {
            effects: Effects::default(),
            limits,
            bytes_used: 0,
            partial: Default::default(),
            last_error: LastError::None,
            fault: None,
        }
    }

    pub fn log(&mut self, level: Level, message: String) -> Result<(), Fault> {
        self.charge(message.len().max(ENTRY_BYTES))?;
        if level == Level::Error {
            self.last_error = LastError::Logged(self.effects.logs.len());
        }
        self.effects.logs.push((level, message));
        Ok(())
    }

    /// Adds a line from the host, which does not count against the guest's limit.
    pub fn warn(&mut self, message: String) {
        self.effects.logs.push((Level::Warn, message));
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Fault> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.charge(piece.len())?;
            self.partial[stream as usize].extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.charge(ENTRY_BYTES.saturating_sub(self.partial[stream as usize].len()))?;
                self.end_line(stream);
            }
        }
        match (stream, &mut self.last_error) {
            (Stream::Stdout, _) => {}
            (Stream::Stderr, LastError::Stderr(text)) => text.extend_from_slice(bytes),
            (Stream::Stderr, other) => *other = LastError::Stderr(bytes.to_vec()),
        }
        Ok(())
    }

    pub fn event(&mut self, event: Event) -> Result<(), Fault> {
        if self.effects.events.len() < self.limits.events {
            self.charge((event.reason.len() + event.message.len()).max(ENTRY_BYTES))?;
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

    /// Quotes the start of a log line but the end of standard error, because a traceback has its cause last.
    pub fn last_error(&self) -> Option<String> {
        let quoted = match &self.last_error {
            LastError::None => return None,
            LastError::Logged(index) => {
                let line = &self.effects.logs[*index].1;
                line[..line.floor_char_boundary(QUOTED_BYTES)].into()
            }
            LastError::Stderr(text) => String::from_utf8_lossy(&text[text.len().saturating_sub(QUOTED_BYTES)..]),
        };
        let message = quoted.trim();
        if message.is_empty() { None } else { Some(message.to_owned()) }
    }

    pub fn close(&mut self) -> (Effects, Option<Fault>) {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        self.last_error = LastError::None;
        (std::mem::take(&mut self.effects), self.fault.take())
    }

    fn end_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.partial[stream as usize]);
        let level = match stream {
            Stream::Stdout => Level::Info,
            Stream::Stderr => Level::Warn,
        };
        let text = line.trim_ascii_end();
        if !text.is_empty() {
            self.effects.logs.push((level, String::from_utf8_lossy(text).into_owned()));
        }
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes_used = self.bytes_used.saturating_add(bytes);
        if self.bytes_used > self.limits.log_bytes {
            return Err(Limit::Log.exceeded(format!("it logged more than {}", size(self.limits.log_bytes))));
        }
        Ok(())
    }
}
