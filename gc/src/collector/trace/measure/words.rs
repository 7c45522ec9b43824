//! Reading the words of a value of unknown type, as a conservative collector does.
//!
//! Rust cannot: the bytes may be padding, or be written by another thread under a lock of the
//! value's own. To the processor they are only memory, so the load is one instruction of assembly.
//! On other processors nothing is read, and reports do not learn who holds a captured root.

/// Shows `visit` each aligned word of `value`. A word may be stale or meaningless.
#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
pub(super) fn for_each<T: ?Sized>(value: &T, visit: &mut dyn FnMut(u64)) {
    #[cfg(target_arch = "x86_64")]
    macro_rules! load {
        () => {
            "mov {word}, [{address}]"
        };
    }
    #[cfg(target_arch = "aarch64")]
    macro_rules! load {
        () => {
            "ldr {word}, [{address}]"
        };
    }

    if align_of_val(value) < align_of::<u64>() {
        return;
    }
    let start = std::ptr::from_ref(value).cast::<u64>();
    for index in 0..size_of_val(value) / size_of::<u64>() {
        let word;
        // SAFETY: I3. The word is aligned and lies inside a live value. The load acts as a relaxed
        // atomic one that yields some integer whatever the bytes are, and it writes nothing.
        unsafe {
            std::arch::asm!(
                load!(),
                word = lateout(reg) word,
                address = in(reg) start.wrapping_add(index),
                options(nostack, readonly, preserves_flags),
            );
        }
        visit(word);
    }
}

#[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri))))]
pub(super) fn for_each<T: ?Sized>(_: &T, _: &mut dyn FnMut(u64)) {}
