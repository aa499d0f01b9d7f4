//! A named pipe that children write to and we drain. Unlike a file, it cannot be edited afterwards.

use std::ffi::CString;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Fifo {
    reader: File,
    /// Held so that the pipe does not end between one child and the next.
    _writer: File,
}

impl Fifo {
    pub fn make(path: &Path) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: `name` is a C string that outlives the call.
        if unsafe { libc::mkfifo(name.as_ptr(), 0o666) } == -1 {
            return Err(io::Error::last_os_error());
        }
        let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let _writer = File::options().write(true).open(path)?;
        // A second reader would take what was meant for us.
        let write_only = reader.metadata()?.permissions().mode() & 0o222;
        std::fs::set_permissions(path, Permissions::from_mode(write_only))?;
        Ok(Self { reader, _writer })
    }

    /// Calls `run`, and returns all that was written meanwhile. More than `limit` bytes is an error.
    pub fn during<T>(&self, limit: usize, run: impl FnOnce() -> T) -> (T, io::Result<Vec<u8>>) {
        let (ended, running) = match io::pipe() {
            Ok(ends) => ends,
            Err(cause) => return (run(), Err(cause)),
        };
        std::thread::scope(|scope| {
            let drain = scope.spawn(move || self.drain(limit, &ended));
            let result = run();
            drop(running);
            (result, drain.join().unwrap_or_else(|_| Err(io::Error::other("the reader failed"))))
        })
    }

    fn drain(&self, limit: usize, ended: &PipeReader) -> io::Result<Vec<u8>> {
        let (mut bytes, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
        // A process that escaped by killing its warden can write for ever.
        let mut reads_left_after_end = 256;
        while reads_left_after_end > 0 {
            let mut ready =
                [PollFd::new(&self.reader, PollFlags::IN), PollFd::new(ended, PollFlags::IN)];
            // Timed, since macOS does not always wake a `poll` on a named pipe.
            match poll(&mut ready, Some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 })) {
                Err(rustix::io::Errno::INTR) => continue,
                other => other?,
            };
            let has_ended = !ready[1].revents().is_empty();
            reads_left_after_end -= u32::from(has_ended);
            match (&self.reader).read(&mut buffer) {
                // Past the limit it is still read, or the writer would hang.
                Ok(_) if bytes.len() > limit => {}
                Ok(length) => bytes.extend(&buffer[..length]),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock && has_ended => break,
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
                Err(cause) => return Err(cause),
            }
        }
        if bytes.len() > limit {
            return Err(io::Error::other(format!("more than the limit of {limit} bytes was sent")));
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_never_hangs_and_one_that_stays_is_not_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pipe");
        let fifo = Fifo::make(&path).unwrap();
        for (length, expected) in [(1 << 20, Some(1 << 20)), (4 << 20, None), (0, Some(0))] {
            let (_still_open, read) = fifo.during(1 << 20, || {
                std::fs::write(&path, vec![b'x'; length]).unwrap();
                File::options().write(true).open(&path).unwrap()
            });
            assert_eq!(read.ok().map(|bytes| bytes.len()), expected);
        }
    }
}
