//! Counting the values that cannot be measured.
//!
//! A closure, a foreign type or a type with a `Drop` of its own may hold a megabyte or a file, and the
//! heap cannot tell. It can count them, though, and the pacer lets only a few dozen pile up.

#![forbid(unsafe_code)]

use std::any::TypeId;
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::mem::needs_drop;
use std::net::{TcpListener, TcpStream, UdpSocket};

use super::Meter;
use crate::collector::trace::drop_ban::{DropProbe, HasDrop};

/// A process may have as few as 256 descriptors, so each counts as this many opaque values.
pub(crate) const DESCRIPTOR_WEIGHT: usize = 8;

impl Meter {
    /// Counts a value whose insides are unknown, if it has a destructor.
    #[inline]
    pub(crate) fn note_opaque<T: ?Sized>(&mut self, value: &T) {
        if needs_drop::<T>() {
            let is_descriptor = is_descriptor(typeid::of::<T>());
            self.opaque =
                self.opaque.saturating_add(if is_descriptor { DESCRIPTOR_WEIGHT } else { 1 });
            self.descriptors = self.descriptors.saturating_add(usize::from(is_descriptor));
            self.search(value);
        }
    }

    /// Counts a derived type as opaque, if `_probe` finds that it implements `Drop`.
    #[doc(hidden)]
    #[inline]
    pub fn __own_drop<T: ?Sized, Verdict: 'static>(
        &mut self,
        _: &T,
        _probe: fn(DropProbe<T>) -> Verdict,
    ) {
        let has_drop = TypeId::of::<Verdict>() == TypeId::of::<HasDrop>();
        self.opaque = self.opaque.saturating_add(usize::from(has_drop));
    }

    #[inline]
    pub(crate) fn opaque(&self) -> usize {
        self.opaque
    }

    #[inline]
    pub(crate) fn descriptors(&self) -> usize {
        self.descriptors
    }
}

/// Whether the type is one of std's files and sockets. With a constant `id`, it compiles to a constant.
#[inline]
fn is_descriptor(id: TypeId) -> bool {
    macro_rules! is_any_of {
        ($($ty:ty),+) => { $(id == TypeId::of::<$ty>())||+ };
    }
    #[cfg(unix)]
    {
        use std::os::fd::OwnedFd;
        use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
        if is_any_of!(OwnedFd, UnixStream, UnixListener, UnixDatagram) {
            return true;
        }
    }
    is_any_of!(File, BufReader<File>, BufWriter<File>, TcpStream, TcpListener, UdpSocket)
}
