//! A foreign value with its byte count.

#![forbid(unsafe_code)]

use std::ops::{Deref, DerefMut};

/// A `'static` value together with the bytes that it owns, where the heap cannot see them: a
/// texture, a decoded image, a C library's handle.
///
/// The heap counts `String`, `Vec` and the other containers by itself. These bytes count in the same
/// way: they bring collection forward, and appear in [`Stats`](crate::Stats) and in leak reports.
/// As with [`Leaf`](crate::Leaf), the value need not implement `Trace`.
///
/// ```
/// use ephemeron::{Measured, prelude::*};
///
/// struct Texture { width: usize, height: usize }
///
/// #[derive(Trace)]
/// struct Sprite { texture: Measured<Texture> }
///
/// Heap::new().mutate(|mc| {
///     let texture = Texture { width: 512, height: 512 };
///     let bytes = 4 * texture.width * texture.height;
///     let sprite = mc.alloc(Sprite { texture: Measured::new(texture, bytes) });
///     assert_eq!((sprite.texture.width, Measured::bytes(&sprite.texture)), (512, 1 << 20));
/// });
/// ```
#[derive(Clone, Debug, Default)]
pub struct Measured<T> {
    value: T,
    bytes: Bytes,
}

/// Only types with drop glue are measured, and a handle to a texture may be a plain number.
#[derive(Clone, Debug, Default)]
struct Bytes(usize);

impl Drop for Bytes {
    #[inline]
    fn drop(&mut self) {}
}

// These take `this`, as `Rc`'s do, so that they hide no method of `T`.
impl<T> Measured<T> {
    /// Declares that `value` owns `bytes`, beyond its own `size_of`.
    pub const fn new(value: T, bytes: usize) -> Self {
        Self { value, bytes: Bytes(bytes) }
    }

    /// The bytes that were declared.
    pub const fn bytes(this: &Self) -> usize {
        this.bytes.0
    }

    /// Declares another size. The heap sees it when it next measures the object.
    pub const fn set_bytes(this: &mut Self, bytes: usize) {
        this.bytes.0 = bytes;
    }

    /// The value alone.
    pub fn into_inner(this: Self) -> T {
        this.value
    }
}

impl<T> Deref for Measured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Measured<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> AsRef<T> for Measured<T> {
    fn as_ref(&self) -> &T {
        &self.value
    }
}

impl<T> AsMut<T> for Measured<T> {
    fn as_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
