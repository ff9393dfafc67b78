//! `toToml` and `fromToml`. The layout is that of Go's BurntSushi/toml to the byte, since it feeds checksums.

use go_template::{Error, List, Map, Str, Value, format};
use toml::de::{DeTable, DeValue};

use crate::functions::map_or_error;
use crate::yaml::check_limits;

pub(crate) fn read(text: &str) -> Result<Value, Error> {
    match DeTable::parse(text) {
        Ok(table) => read_table(table.get_ref()),
        Err(error) => Ok(map_or_error(Err(format!("toml: {}", error.message())))),
    }
}

fn read_table(table: &DeTable<'_>) -> Result<Value, Error> {
    let map = Map::new();
    for (key, value) in table {
        map.insert(&**key.get_ref(), read_value(value.get_ref())?);
    }
    Ok(map.into())
}

fn read_value(value: &DeValue<'_>) -> Result<Value, Error> {
    let out_of_range = "fromToml: a number is out of range";
    Ok(match value {
        DeValue::String(text) => Value::from(&**text),
        DeValue::Boolean(value) => Value::Bool(*value),
        DeValue::Integer(n) => Value::Int64(i64::from_str_radix(n.as_str(), n.radix()).map_err(|_| out_of_range)?),
        DeValue::Float(n) => Value::Float(n.as_str().parse().map_err(|_| out_of_range)?),
        DeValue::Datetime(time) => return Err(format!("fromToml does not support dates; put {time} in quotes").into()),
        DeValue::Array(items) => {
            items.iter().map(|item| read_value(item.get_ref())).collect::<Result<List, _>>()?.into()
        }
        DeValue::Table(table) => read_table(table)?,
    })
}

pub(crate) fn write(value: &Value) -> Result<String, Error> {
    let mut writer = Writer { out: String::new(), depth: 0 };
    match plain(value) {
        Value::Nil => return Err(Error::limit("nil cannot be written as TOML")),
        Value::Map(table) => writer.table(&[], &table)?,
        value if is_table(&value)? => return Err("toml: top-level values must be Go maps or structs".into()),
        value => writer.inline(&value)?,
    }
    Ok(writer.out)
}

struct Writer {
    out: String,
    depth: usize,
}

impl Writer {
    fn table(&mut self, path: &[String], table: &Map) -> Result<(), Error> {
        check_limits(path.len(), &self.out)?;
        let indent = "  ".repeat(path.len());
        for (key, value) in tables_last(table)? {
            let path = [path, &[quote_key(&key)]].concat();
            match &value {
                value if is_nil(value) => {}
                Value::Map(inner) => {
                    if path.len() == 1 {
                        self.blank_line();
                    }
                    self.out += &format!("{indent}[{}]\n", path.join("."));
                    self.table(&path, inner)?;
                }
                Value::List(items) if is_table(&value)? => {
                    for item in items.iter() {
                        self.blank_line();
                        self.out += &format!("{indent}[[{}]]\n", path.join("."));
                        self.table(&path, &plain(item).map())?;
                    }
                }
                _ => {
                    self.out += &format!("{indent}{} = ", quote_key(&key));
                    self.inline(&value)?;
                    self.out.push('\n');
                }
            }
        }
        Ok(())
    }

    fn blank_line(&mut self) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    fn inline(&mut self, value: &Value) -> Result<(), Error> {
        self.depth += 1;
        check_limits(self.depth, &self.out)?;
        match plain(value) {
            Value::Nil => return Err(NIL_IN_ARRAY.into()),
            Value::String(text) => self.out += &quote(&text),
            Value::Float(number) => self.out += &float(number),
            Value::List(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.out += ", ";
                    }
                    self.inline(item)?;
                }
                self.out.push(']');
            }
            Value::Map(table) => {
                self.out.push('{');
                let entries = tables_last(&table)?;
                for (index, (key, value)) in entries.iter().enumerate().filter(|(_, (_, value))| !is_nil(value)) {
                    self.out += &format!("{} = ", quote_key(key));
                    self.inline(value)?;
                    if index + 1 < entries.len() {
                        self.out += ", ";
                    }
                }
                self.out.push('}');
            }
            scalar => self.out += &scalar.to_text()?.text(),
        }
        self.depth -= 1;
        Ok(())
    }
}

const NIL_IN_ARRAY: &str = "toml: cannot encode array with nil element";

/// Turns what TOML has no type for into what it has.
fn plain(value: &Value) -> Value {
    match value {
        Value::Bytes(bytes) => bytes.iter().map(|byte| Value::Uint8(*byte)).collect::<List>().into(),
        Value::Object(object) => plain(&object.to_json()),
        other => other.clone(),
    }
}

fn tables_last(table: &Map) -> Result<Vec<(Str, Value)>, Error> {
    let (mut entries, mut tables) = (Vec::new(), Vec::new());
    for (key, value) in table.entries() {
        let value = plain(&value);
        if is_table(&value)? { tables.push((key, value)) } else { entries.push((key, value)) }
    }
    entries.append(&mut tables);
    Ok(entries)
}

/// Whether the value is a table or an array of them.
fn is_table(value: &Value) -> Result<bool, Error> {
    match value {
        Value::Map(table) => Ok(!table.is_nil()),
        Value::List(items) if items.iter().any(is_nil) => Err(NIL_IN_ARRAY.into()),
        Value::List(items) => Ok(!items.is_empty() && items.iter().all(|item| plain(item).as_map().is_some())),
        _ => Ok(false),
    }
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::Map(table) => table.is_nil(),
        Value::List(items) => items.is_nil(),
        other => other.is_nil(),
    }
}

fn float(number: f64) -> String {
    let text = format::float(number);
    if !number.is_finite() {
        return text.trim_start_matches('+').to_lowercase();
    }
    if text.contains(['.', 'e']) { text } else { text + ".0" }
}

fn quote_key(key: &Str) -> String {
    let is_bare = !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    if is_bare { key.to_string() } else { quote(key) }
}

fn quote(text: &Str) -> String {
    let mut quoted = String::from('"');
    for char in text.text().chars() {
        match char {
            '"' | '\\' => quoted.extend(['\\', char]),
            '\u{8}' => quoted += "\\b",
            '\t' => quoted += "\\t",
            '\n' => quoted += "\\n",
            '\u{c}' => quoted += "\\f",
            '\r' => quoted += "\\r",
            _ if char.is_ascii_control() => quoted += &format!("\\u{:04x}", char as u32),
            _ => quoted.push(char),
        }
    }
    quoted + "\""
}
