//! Layouts, which show how to write `Mon Jan 2 15:04:05 MST 2006`.

use super::Time;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Longer ones come before those that they start with.
const FIELDS: [&str; 33] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "002",
    "15",
    "1",
    "2006",
    "2",
    "_2",
    "__2",
    "3",
    "4",
    "5",
    "PM",
    "pm",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
    "Z07",
];

/// Splits a layout into the text before its first field, that field, and the rest. The field is empty at the end.
pub(super) fn next_field(layout: &[u8]) -> (&[u8], &str, &[u8]) {
    let found = (0..layout.len()).find_map(|start| Some((start, field_at(&layout[start..])?)));
    let (start, field) = found.unwrap_or((layout.len(), ""));
    (&layout[..start], field, &layout[start + field.len()..])
}

fn field_at(text: &[u8]) -> Option<&str> {
    if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = text {
        let (fraction, after) = text.split_at(1 + text[1..].iter().take_while(|byte| *byte == digit).count());
        return str::from_utf8(fraction).ok().filter(|_| !after.first().is_some_and(u8::is_ascii_digit));
    }
    match FIELDS.into_iter().find(|field| text.starts_with(field.as_bytes()))? {
        "Jan" | "Mon" if text.get(3).is_some_and(u8::is_ascii_lowercase) => None,
        "_2" if text.starts_with(b"_2006") => None,
        field => Some(field),
    }
}

impl Time {
    pub fn format(&self, mut layout: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        while !layout.is_empty() {
            let (text, field, rest) = next_field(layout);
            out.extend_from_slice(text);
            out.extend(self.format_field(field).bytes());
            layout = rest;
        }
        out
    }

    fn format_field(&self, field: &str) -> String {
        let time = self.civil();
        let month = MONTHS[time.month() as usize - 1];
        let weekday = WEEKDAYS[time.weekday().to_sunday_zero_offset() as usize];
        let padded = |number: i8| format!("{number:0width$}", width = field.len());
        match field {
            "" => String::new(),
            "January" => month.into(),
            "Jan" => month[..3].into(),
            "Monday" => weekday.into(),
            "Mon" => weekday[..3].into(),
            "2006" => format!("{}{:04}", if time.year() < 0 { "-" } else { "" }, time.year().abs()),
            "06" => padded((time.year().max(0) % 100) as i8),
            "1" | "01" => padded(time.month()),
            "2" | "02" => padded(time.day()),
            "_2" => format!("{:2}", time.day()),
            "002" => format!("{:03}", time.day_of_year()),
            "__2" => format!("{:3}", time.day_of_year()),
            "15" => padded(time.hour()),
            "3" | "03" => padded((time.hour() + 11) % 12 + 1),
            "4" | "04" => padded(time.minute()),
            "5" | "05" => padded(time.second()),
            "PM" => if time.hour() < 12 { "AM" } else { "PM" }.into(),
            "pm" => if time.hour() < 12 { "am" } else { "pm" }.into(),
            "MST" if self.zone.is_empty() => self.format_offset("-0700"),
            "MST" => self.zone.clone(),
            _ if field.starts_with(['-', 'Z']) => self.format_offset(field),
            _ => {
                let digits = format!("{}{:09}", &field[..1], time.subsec_nanosecond());
                let digits = &digits[..field.len().min(digits.len())];
                if field.ends_with('9') { digits.trim_end_matches('0').trim_end_matches(['.', ',']) } else { digits }
                    .into()
            }
        }
    }

    fn format_offset(&self, field: &str) -> String {
        let seconds = self.offset.seconds();
        if seconds == 0 && field.starts_with('Z') {
            return "Z".into();
        }
        let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
        let colon = if field.contains(':') { ":" } else { "" };
        let whole = format!("{sign}{:02}{colon}{:02}{colon}{:02}", size / 3600, size / 60 % 60, size % 60);
        whole[..field.len()].into()
    }
}
