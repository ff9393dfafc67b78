//! Finds a component's attachments, and reads them from its file on demand, so that the host holds none in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read, Seek},
    ops::Range,
    os::unix::fs::FileExt,
};

use pintle_model::{
    attachment::{MAX_BYTES, MAX_COUNT, SECTION_PREFIX},
    reply::Problem,
};

use crate::limits::size;

/// The magic number, the version and the layer.
const HEADER_BYTES: u64 = 8;
const CUSTOM_SECTION: u8 = 0;
const MAX_NAME_BYTES: u64 = 512;

pub struct Attachments {
    component: File,
    code_length: u64,
    places: BTreeMap<String, Range<u64>>,
}

/// A top-level section of a component.
struct Section {
    end: u64,
    /// Its name and where its data begins, if it is an attachment.
    attachment: Option<(String, u64)>,
}

impl Attachments {
    /// `None` if the component has none. The file must not change while the result lives.
    pub fn find(component: File) -> Result<Option<Self>, Problem> {
        let refuse = |cause: String| Problem::new("NotAComponent", format!("the component is unusable: {cause}"));
        let length = component.metadata().map_err(|error| refuse(error.to_string()))?.len();
        let mut reader = BufReader::new(&component);
        reader.seek(io::SeekFrom::Start(HEADER_BYTES)).map_err(|error| refuse(error.to_string()))?;
        let (mut position, mut code_length, mut places) = (HEADER_BYTES, HEADER_BYTES, BTreeMap::new());
        while position < length {
            // The compiler says better what is wrong with a malformed file.
            let Some(section) = read_section(&mut reader, position).ok().filter(|it| it.end <= length) else {
                return Ok(None);
            };
            match section.attachment {
                Some((name, start)) if section.end - start > MAX_BYTES => {
                    let limit = size(MAX_BYTES as usize);
                    return Err(refuse(format!("its attachment {name:?} is larger than {limit}")));
                }
                Some(_) if places.len() == MAX_COUNT => {
                    return Err(refuse(format!("it has more than {MAX_COUNT} attachments")));
                }
                Some((name, start)) => drop(places.insert(name, start..section.end)),
                None if places.is_empty() => code_length = section.end,
                None => return Err(refuse("another section follows its attachments, which must come last".into())),
            }
            position = section.end;
        }
        Ok((!places.is_empty()).then_some(Self { component, code_length, places }))
    }

    /// The file's first bytes, up to this length, are the component without its attachments.
    pub fn code_length(&self) -> u64 {
        self.code_length
    }

    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let Some(place) = self.places.get(name) else { return Ok(None) };
        let mut data = vec![0; (place.end - place.start) as usize];
        self.component.read_exact_at(&mut data, place.start)?;
        Ok(Some(data))
    }
}

/// Reads the section that begins at `position`, where the reader stands, and leaves the reader at its end.
fn read_section(reader: &mut BufReader<&File>, mut position: u64) -> io::Result<Section> {
    let id = read_byte(reader, &mut position)?;
    let length = read_leb128(reader, &mut position)?;
    let mut section = Section { end: position + length, attachment: None };
    if id == CUSTOM_SECTION {
        let name_length = read_leb128(reader, &mut position)?;
        if position + name_length > section.end {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if name_length <= MAX_NAME_BYTES {
            let mut name = vec![0; name_length as usize];
            reader.read_exact(&mut name)?;
            position += name_length;
            let name = String::from_utf8_lossy(&name);
            section.attachment = name.strip_prefix(SECTION_PREFIX).map(|name| (name.to_owned(), position));
        }
    }
    reader.seek_relative((section.end - position) as i64)?;
    Ok(section)
}

fn read_byte(reader: &mut impl Read, position: &mut u64) -> io::Result<u8> {
    let mut byte = [0];
    reader.read_exact(&mut byte)?;
    *position += 1;
    Ok(byte[0])
}

/// A length has 32 bits, and so at most five bytes.
fn read_leb128(reader: &mut impl Read, position: &mut u64) -> io::Result<u64> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = read_byte(reader, position)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}
