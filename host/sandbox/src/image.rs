//! Compiled code on disk and in memory.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek},
    os::fd::AsRawFd,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use pintle_model::reply::Problem;
use sha2::{Digest, Sha256};
use wasmtime::{Engine, component::Component};

use crate::{engine, limits::KIB};

type Checksum = [u8; CHECKSUM_BYTES];

const CHECKSUM_BYTES: usize = 32;
/// wasmtime maps a component only by path, and this folder gives one to an open file.
const OPEN_FILES: &str = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };

/// Appends a checksum, since wasmtime would run damaged machine code without noticing.
pub fn append_checksum(mut code: Vec<u8>) -> Vec<u8> {
    let checksum = Sha256::digest(&code);
    code.extend_from_slice(&checksum);
    code
}

/// The images that several plugins may use, by checksum.
#[derive(Default)]
pub struct SharedImages(Mutex<HashMap<Checksum, Weak<Image>>>);

impl SharedImages {
    pub fn map(&self, engine: &Engine, file: &File) -> Result<Arc<Image>, Problem> {
        let checksum = verify(file).map_err(corrupt)?;
        let mut images = self.0.lock();
        images.retain(|_, image| image.strong_count() > 0);
        if let Some(image) = images.get(&checksum).and_then(Weak::upgrade) {
            return Ok(image);
        }
        let image = Arc::new(Image::map(engine, file)?);
        images.insert(checksum, Arc::downgrade(&image));
        Ok(image)
    }
}

fn corrupt(cause: impl std::fmt::Display) -> Problem {
    Problem::new("CorruptCache", format!("the compiled plugin is unusable and must be compiled again: {cause}"))
}

pub struct Image {
    pub component: Component,
    /// Whether the pages can be read back from the file.
    file_backed: bool,
}

impl Image {
    pub fn map(engine: &Engine, file: &File) -> Result<Self, Problem> {
        verify(file).map_err(corrupt)?;
        Self::open(engine, file).map_err(|error| {
            // If the component loads without the pool, the file is sound and the component exceeds the pool's limits.
            if engine::without_pool().and_then(|engine| Self::open(&engine, file)).is_ok() {
                Problem::new("LimitExceeded", format!("the component does not fit the sandbox: {error:#}"))
            } else {
                corrupt(format!("{error:#}"))
            }
        })
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check machine code, so loading any is unsafe")]
    fn open(engine: &Engine, mut file: &File) -> wasmtime::Result<Self> {
        // SAFETY: `Sandbox::load` demands a file that `precompile` wrote and that stays as it is, and the checksum
        // has ruled out damage.
        let mapped = unsafe { Component::deserialize_file(engine, format!("{OPEN_FILES}/{}", file.as_raw_fd())) };
        if let Ok(component) = mapped {
            return Ok(Self { component, file_backed: true });
        }
        // A `noexec` mount forbids the mapping, but not a copy.
        let mut code = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut code)?;
        // SAFETY: these are the same bytes as above.
        Ok(Self { component: unsafe { Component::deserialize(engine, code) }?, file_backed: false })
    }

    /// Takes the code out of this process's resident set. Pages come back from the page cache as they are used.
    #[allow(unsafe_code, reason = "wasmtime gives the image's address range, but no way to page it out")]
    pub fn release(&self) {
        if self.file_backed {
            #[cfg(target_os = "linux")]
            {
                let range = self.component.image_range();
                let (start, length) = (range.start.cast_mut().cast(), range.end.addr() - range.start.addr());
                // SAFETY: the range is a live private mapping of the file, read-only and never written, so every
                // dropped page reads the same afterwards, also to a call that is running now.
                let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxDontNeed) };
            }
        }
    }
}

/// Reads the file instead of mapping it, so that the check adds nothing to the process's resident memory.
fn verify(mut file: &File) -> io::Result<Checksum> {
    let length = file.metadata()?.len().checked_sub(CHECKSUM_BYTES as u64);
    let length = length.ok_or_else(|| io::Error::other("the file is cut short"))?;
    file.rewind()?;
    let mut code = file.take(length);
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 * KIB];
    while let count @ 1.. = code.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let mut checksum = [0; CHECKSUM_BYTES];
    file.read_exact(&mut checksum)?;
    if hasher.finalize()[..] == checksum { Ok(checksum) } else { Err(io::Error::other("its checksum does not match")) }
}
