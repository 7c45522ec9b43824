//! One entry of a delegate or listener list: two words, which need no object of their own.
//!
//! Code without state is zero-sized, so the entry is a static [`Code`] record and its target.
//! Anything more (state in the body, a wide pointer to the target) goes into a closure object.

use std::any::{TypeId, type_name};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::mem::forget;

use super::Method;
use super::closure::Closure;
use super::code::{Calls, Code, Receiver, ToldApartBy, conjure, is_stateless};
use super::method::sealed::{ByPointer, ByReference, Call};
use crate::collector::trace::Role;
use crate::collector::trace::visit::Note;
use crate::space::ObjectPtr;
use crate::{AnyGc, Fits, Gc, Invariant, Mode, Mutation, Rebrand, Rootable, Trace, Tracer};

/// What a delegate's method is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MethodKind {
    /// A function with no target.
    Static,
    /// A method or closure that is called on a target.
    Instance,
    /// A closure whose target is the closure object that holds its captures.
    Closure,
    /// An `extern "C"` function, which has no target.
    Native,
}

/// A method and what it is called on.
pub struct Callee<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    pub(super) code: &'gc Code<'gc, A, R, M>,
    pub(super) receiver: Receiver,
    signature: Invariant<(R, A)>,
}

// SAFETY: I10. Without a `Mutation` it shows only addresses and static data.
unsafe impl<A: ?Sized, R, M: Mode> Send for Callee<'_, A, R, M> {}
// SAFETY: I10. As for `Send`.
unsafe impl<A: ?Sized, R, M: Mode> Sync for Callee<'_, A, R, M> {}

/// # Safety
///
/// `object` is a live `T` in the heap of `'gc`, and a pointer to `T` is one word.
#[inline(always)]
unsafe fn thin<'gc, T: ?Sized>(object: ObjectPtr) -> Gc<'gc, T> {
    // SAFETY: I12. Passed on from the caller.
    unsafe { Gc::from_pointer(std::mem::transmute_copy(&object.payload::<u8>())) }
}

impl<'gc, A: ?Sized, R, M: Mode> Callee<'gc, A, R, M> {
    /// `method`, called on `target`.
    #[inline]
    #[track_caller]
    pub fn method<T, F, Style>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, method: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Method<'gc, T, A, R, M, Style>,
    {
        const {
            let message = "a method must be a function item: for a function pointer or a closure \
                           with captures, use `listen` or `Delegate::bound`";
            assert!(size_of::<F>() == 0, "{}", message);
        }
        // SAFETY: I2, I10. Being zero-sized and `Copy`, it has no pointer or destructor. It fits.
        unsafe { Self::on::<T, F, Style, F>(mc, target, method) }
    }

    /// A closure, called on `target`.
    #[inline]
    #[track_caller]
    pub fn bound<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
    {
        // SAFETY: I2, I10. Being `'static`, it holds no pointer. It fits the mode.
        unsafe { Self::on::<T, F, ByPointer, F>(mc, target, body) }
    }

    /// As [`bound`](Self::bound), for a `body` that stands for the user's `Named` and takes its name.
    #[track_caller]
    pub fn wrapping<Named, T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
    {
        // SAFETY: I2, I10. Being `'static`, it holds no pointer. It fits the mode.
        unsafe { Self::on::<T, F, ByPointer, Named>(mc, target, body) }
    }

    /// A function or closure with no target.
    #[inline]
    #[track_caller]
    pub fn function<F>(mc: &Mutation<'gc, M>, body: F) -> Self
    where
        F: Fn(&Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
    {
        if !is_stateless::<F>() {
            // SAFETY: I2, I10. The closure holds only `body`, which is `'static` and fits the mode.
            return unsafe { Self::closure::<_, _, F>(mc, (), move |(), mc, args| body(mc, args)) };
        }
        // SAFETY: I10, I12. It is stateless and fits the mode.
        unsafe { Self::stateless(body) }
    }

    /// As [`method`](Self::method), for a function item, in code that is generic over the mode.
    #[track_caller]
    pub fn thread_safe_method<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, method: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Fn(&T, &Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'gc,
    {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: I2, I10. Being zero-sized and `Copy`, it has no pointer or destructor. It fits.
        unsafe { Self::on::<T, F, ByReference, F>(mc, target, method) }
    }

    /// As [`function`](Self::function), for a function item, in code that is generic over the mode.
    pub fn thread_safe_function<F>(body: F) -> Self
    where
        F: Fn(&Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'static,
    {
        const { assert!(size_of::<F>() == 0) };
        // SAFETY: I10, I12. It is zero-sized, `Copy` and thread-safe.
        unsafe { Self::stateless(body) }
    }

    /// As [`bound`](Self::bound), in code that is generic over the mode.
    #[inline]
    #[track_caller]
    pub fn thread_safe_bound<T, F>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Send + Sync + 'static,
    {
        // SAFETY: I2, I10. Being `'static`, it holds no pointer. It fits every mode.
        unsafe { Self::on::<T, F, ByPointer, F>(mc, target, body) }
    }

    /// # Safety
    ///
    /// `F` is stateless and fits the mode.
    #[inline]
    pub(super) unsafe fn stateless<F: Fn(&Mutation<'gc, M>, &A) -> R + 'static>(body: F) -> Self {
        forget(body);
        let code = const {
            &Code {
                // SAFETY: I12. `body` was given up above.
                calls: Calls::of(|_, mc, args| (unsafe { conjure::<F>() })(mc, args)),
                target: |_| unreachable!("a static method has no receiver"),
                id: TypeId::of::<F>,
                name: type_name::<F>,
                kind: MethodKind::Static,
                told_apart_by: ToldApartBy::Receiver,
            }
        };
        // SAFETY: I12. The code takes no receiver.
        unsafe { Self::from_parts(code, None) }
    }

    /// A function of two things, called with them as a pair.
    #[track_caller]
    pub fn paired<X: Copy, Y: Copy, F>(mc: &Mutation<'gc, M>, body: F) -> Self
    where
        A: std::borrow::Borrow<(X, Y)>,
        F: Fn(X, &Mutation<'gc, M>, Y) -> R + Fits<M> + 'static,
        (X, Y): 'gc,
    {
        let body = move |(), mc: &Mutation<'gc, M>, args: &A| {
            let &(first, second) = args.borrow();
            body(first, mc, second)
        };
        // SAFETY: I2, I10. The closure holds only `body`, which is `'static` and fits the mode.
        unsafe { Self::closure::<_, _, F>(mc, (), body) }
    }

    /// A method on one of the library's own objects, which shows as `Shown` and cannot be cast.
    pub fn opaque<Shown: 'static, T, F>(target: Gc<'gc, T>, body: F) -> Self
    where
        F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'gc,
    {
        Self::opaque_wrapping::<F, Shown, T, F>(target, body)
    }

    /// As [`opaque`](Self::opaque), with the name of the user's `Named`, for which it stands.
    pub fn opaque_wrapping<Named, Shown: 'static, T, F>(target: Gc<'gc, T>, _: F) -> Self
    where
        F: Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Copy + Send + Sync + 'gc,
    {
        struct Opaque<T>(T);
        const { assert!(size_of::<F>() == 0) };
        let code = const {
            &Code {
                // SAFETY: I12. The receiver is the target, and an `F` was given up.
                calls: Calls::of(|receiver, mc, args| unsafe {
                    conjure::<F>()(thin(receiver.unwrap_unchecked()), mc, args)
                }),
                // SAFETY: I7. The receiver is alive, and `Opaque` has no rebrand.
                target: |receiver| unsafe { AnyGc::tagged::<Opaque<Shown>>(receiver) },
                id: typeid::of::<F>,
                name: type_name::<Named>,
                kind: MethodKind::Instance,
                told_apart_by: ToldApartBy::Receiver,
            }
        };
        // SAFETY: I12. The code takes a `T`.
        unsafe { Self::from_parts(code, Some(target.object())) }
    }

    /// An entry with the name of the type `Named`.
    ///
    /// # Safety
    ///
    /// `F` holds no heap pointer, follows none when dropped, and fits the mode.
    #[inline]
    #[track_caller]
    unsafe fn on<T, F, Style, Named>(mc: &Mutation<'gc, M>, target: Gc<'gc, T>, body: F) -> Self
    where
        T: Rootable<'gc> + ?Sized,
        F: Call<'gc, T, A, R, M, Style> + 'gc,
    {
        if is_stateless::<F>() && size_of::<&T>() == size_of::<&u8>() {
            forget(body);
            let code = const {
                &Code {
                    // SAFETY: I12. The receiver is the target, and `body` was given up above.
                    calls: Calls::of(|receiver, mc, args| unsafe {
                        conjure::<F>().call_on(thin(receiver.unwrap_unchecked()), mc, args)
                    }),
                    // SAFETY: I12. The receiver is the target.
                    target: |receiver| Gc::erase(unsafe { thin::<T>(receiver) }),
                    id: typeid::of::<F>,
                    name: type_name::<Named>,
                    kind: MethodKind::Instance,
                    told_apart_by: ToldApartBy::Receiver,
                }
            };
            // SAFETY: I12. The code takes a `T`.
            return unsafe { Self::from_parts(code, Some(target.object())) };
        }
        let code = const {
            &Code {
                calls: Calls::of(|receiver, mc, args| {
                    // SAFETY: I12. The receiver is the closure object made below.
                    let bound =
                        unsafe { Closure::<Gc<'gc, T>, F>::at(receiver.unwrap_unchecked()) };
                    bound.body.call_on(bound.captures, mc, args)
                }),
                target: |receiver| {
                    // SAFETY: I12. As above.
                    Gc::erase(unsafe { Closure::<Gc<'gc, T>, F>::at(receiver) }.captures)
                },
                id: typeid::of::<F>,
                name: type_name::<Named>,
                kind: MethodKind::Instance,
                told_apart_by: if is_stateless::<F>() {
                    ToldApartBy::Target
                } else {
                    ToldApartBy::Receiver
                },
            }
        };
        // SAFETY: I10, I12. The target is already in this heap, and the caller vouches for `body`.
        unsafe { Self::from_parts(code, Some(Closure { captures: target, body }.place(mc))) }
    }

    /// # Safety
    ///
    /// `receiver` is alive in the heap of `'gc`, and is what the functions of `code` expect.
    #[inline]
    pub(super) unsafe fn from_parts(code: &'gc Code<'gc, A, R, M>, receiver: Receiver) -> Self {
        Self { code, receiver, signature: PhantomData }
    }

    /// Calls the method. The caller is inside [`deliver`](super::deliver).
    #[inline]
    pub fn call(&self, mc: &Mutation<'gc, M>, args: &A) -> R {
        // SAFETY: I12. The code and the receiver were made for each other.
        unsafe { (self.code.calls.one)(self.receiver, mc, args) }
    }

    /// The object that the method is called on.
    #[inline]
    pub fn target(&self) -> Option<AnyGc<'gc>> {
        let receiver = self.receiver.filter(|_| self.code.kind != MethodKind::Native);
        // SAFETY: I12. The code and the receiver were made for each other.
        receiver.map(|receiver| unsafe { (self.code.target)(receiver) })
    }

    /// The path of the method, for messages.
    pub fn method_name(&self) -> &'static str {
        (self.code.name)()
    }

    /// What the method is.
    pub fn kind(&self) -> MethodKind {
        self.code.kind
    }

    /// Whether both run the same function or closure, whatever their targets and captures.
    pub fn has_method_of(&self, other: &Self) -> bool {
        (self.code.id)() == (other.code.id)()
    }

    /// With the method's type, this decides equality.
    #[inline]
    fn identity(&self) -> Option<usize> {
        let receiver = self.receiver?;
        match self.code.told_apart_by {
            ToldApartBy::Receiver => Some(receiver.addr()),
            ToldApartBy::Target => self.target().map(|target| target.object().addr()),
            // SAFETY: I12. A native entry's receiver holds its function pointer and nothing else.
            ToldApartBy::Function => Some(unsafe { receiver.payload::<*const ()>().read() }.addr()),
        }
    }
}

// SAFETY: I2. It reports its one pointer.
unsafe impl<'gc, A: ?Sized, R, M: Mode> Trace<'gc> for Callee<'gc, A, R, M> {
    const __ROLE: Role = Role::Delegate;
    const __IS_BUILT_IN: bool = true;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.note(Note::Method(self.code.name));
        if let Some(receiver) = self.receiver {
            tracer.pointer(receiver);
        }
    }
}

impl<'g, A: Rebrand<'g> + ?Sized, R: Rebrand<'g, At: Sized>, M: Mode> Rebrand<'g>
    for Callee<'_, A, R, M>
{
    type At = Callee<'g, A::At, R::At, M>;
}

impl<A: ?Sized, R, M: Mode> Clone for Callee<'_, A, R, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, R, M: Mode> Copy for Callee<'_, A, R, M> {}

impl<A: ?Sized, R, M: Mode> PartialEq for Callee<'_, A, R, M> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // The linker may duplicate a record, but one record never stands for two methods.
        let is_identical = std::ptr::eq(self.code, other.code) && self.receiver == other.receiver;
        is_identical || (self.identity() == other.identity() && self.has_method_of(other))
    }
}

impl<A: ?Sized, R, M: Mode> Eq for Callee<'_, A, R, M> {}

impl<A: ?Sized, R, M: Mode> Hash for Callee<'_, A, R, M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.identity(), (self.code.id)()).hash(state);
    }
}

impl<A: ?Sized, R, M: Mode> fmt::Debug for Callee<'_, A, R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.method_name())?;
        self.target().map_or(Ok(()), |target| write!(f, " on {target:?}"))
    }
}
