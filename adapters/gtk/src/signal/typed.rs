//! Handlers that the compiler checks, made by wrapping the closure that gtk-rs is given.
//!
//! A signal's arguments are borrowed, so they cannot pass through a delegate. The closure therefore
//! stays with GTK, and only the heap pointers that it names are kept in the heap, under its owner.

use std::panic::Location;

use ephemeron::{Gc, Mutation, Rebrand, Storable, WeakRoot, adapter, closure};
use gtk::prelude::*;
use gtk::{gdk, glib};

use super::connection::{Call, Kind, Unconnected};

/// Connects a handler with one of gtk-rs's `connect_..` methods, so that the compiler checks the signal
/// and the handler's types.
///
/// `connect!(mc, owner, [handles], object, method, |object, arguments| body)` returns a
/// [`Connection`](crate::Connection). In the body, `mc` is a new scope, and `owner` and the optional
/// `handles` can be used, as in [`effect!`](ephemeron::reactive::effect). Anything else that the body
/// names is moved into it. The first parameter is the object that emits, so the body need not capture
/// it, which would leak it.
///
/// The handler does not keep `owner` alive, and is never called once that is closed or collected. If
/// it panics, that is [reported](crate::on_failure), and the signal gets a default result.
///
/// ```no_run
/// use ephemeron_gtk::prelude::*;
///
/// fn counter(mc: &Mutation<'_>, button: &gtk::Button, keys: &gtk::EventControllerKey) {
///     let (this, step) = (view(mc, button, Property::new(mc, 0_u32)), Property::new(mc, 2_u32));
///     connect!(mc, this, [step], button, connect_clicked, |button| {
///         this.update(mc, |count| *count += step.get(mc));
///         button.set_label(&this.get(mc).to_string());
///     });
///     connect!(mc, this, keys, connect_key_pressed, |_, key, _, _| {
///         (key == gdk::Key::Escape && this.set(mc, 0)).into()
///     });
///     // Arguments of the method itself go in brackets.
///     connect!(mc, this, button, connect_notify_local(Some("label")), |_, _| println!("changed"));
/// }
/// ```
///
/// A signal that the object does not have is a compile error:
///
/// ```compile_fail,E0599
/// # use ephemeron_gtk::prelude::*;
/// fn counter(mc: &Mutation<'_>, label: &gtk::Label) {
///     let this = view(mc, label, ());
///     connect!(mc, this, label, connect_clicked, |_| {});
/// }
/// ```
#[macro_export]
macro_rules! connect {
    (@call $object:ident, connect_destroy, [], $handler:expr) => {
        $crate::__private::connect_destroy($object, $handler)
    };
    (@call $object:ident, $method:ident, [$($argument:expr),*], $handler:expr) => {
        $object.$method($($argument,)* $handler)
    };
    (
        $mc:ident, $owner:ident, [$($handle:ident),* $(,)?], $object:expr,
        $method:ident $(($($argument:expr),*))?,
        $(move)? |$($parameter:tt $(: $type:ty)?),*| $body:expr $(,)?
    ) => {{
        #[allow(unused_imports)]
        use $crate::__private::Emitter as _;
        let object = &$object;
        let object = object.emitter();
        let (unconnected, caller) =
            $crate::__private::prepare($mc, $owner, ($owner, $crate::connect!(@list $($handle)*)), object);
        unconnected.connected($crate::connect!(@call object, $method, [$($($argument),*)?],
            move |$($parameter $(: $type)?),*| caller.call(|$mc, handles| {
                #[allow(unused_variables)]
                let ($mc, ($owner, $crate::connect!(@list $($handle)*))) = ($mc, *handles);
                $body
            })
        ))
    }};
    (@list) => { () };
    (@list $first:ident $($rest:ident)*) => { ($first, $crate::connect!(@list $($rest)*)) };
    ($mc:ident, $owner:ident, $object:expr, $method:ident $($rest:tt)*) => {
        $crate::connect!($mc, $owner, [], $object, $method $($rest)*)
    };
}

/// Lets [`connect!`] take an object or a reference to one.
pub trait Emitter: IsA<glib::Object> {
    /// The object itself.
    fn emitter(&self) -> &Self {
        self
    }
}

impl<T: IsA<glib::Object>> Emitter for T {}

/// What the closure of a typed handler holds. `H` is the type of its handles.
#[allow(missing_debug_implementations)]
pub struct Caller<H: 'static> {
    handles: WeakRoot<H>,
    /// Keeps the handles alive, and answers, for as long as the owner is open.
    is_open: Call<(), ()>,
    site: &'static Location<'static>,
}

/// Puts `handles` in the heap, for a handler of `object` that belongs to `owner`.
#[track_caller]
pub fn prepare<'gc, O: ?Sized, H: Storable<'gc>>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    handles: H,
    object: &impl IsA<glib::Object>,
) -> (Unconnected, Caller<H::Static>) {
    let (handles, site) = (mc.alloc(handles), Location::caller());
    let keep = closure!(mc, [handles], |_, ()| {});
    let (unconnected, is_open) =
        Unconnected::new(mc, owner, object.upcast_ref(), Kind::Handler, keep);
    (unconnected, Caller { handles: mc.weak_root(handles), is_open, site })
}

impl<H: for<'gc> Rebrand<'gc>> Caller<H> {
    /// Runs the handler's body in a scope.
    pub fn call<R, Fallback>(
        &self,
        body: impl for<'gc> FnOnce(&Mutation<'gc>, Gc<'gc, <H as Rebrand<'gc>>::At>) -> R,
    ) -> R
    where
        R: NoAnswer<Fallback>,
    {
        let answer = self.handles.with(|mc, handles| {
            (self.is_open)(&())?;
            adapter::isolate(mc, "a handler", self.site, || body(mc, handles))
        });
        answer.flatten().unwrap_or_else(R::no_answer)
    }
}

/// What a signal gets from a handler that has panicked. The compiler infers `Fallback`.
pub trait NoAnswer<Fallback> {
    fn no_answer() -> Self;
}

#[derive(Debug)]
pub enum ByDefault {}
#[derive(Debug)]
pub enum ByChoice {}

impl<R: Default> NoAnswer<ByDefault> for R {
    fn no_answer() -> Self {
        Self::default()
    }
}

macro_rules! no_answers {
    ($($type:ty => $value:expr,)*) => {$(
        impl NoAnswer<ByChoice> for $type {
            fn no_answer() -> Self {
                $value
            }
        }
    )*};
}

no_answers! {
    glib::Propagation => Self::Proceed,
    glib::ExitCode => Self::FAILURE,
    gdk::DragAction => Self::empty(),
    std::ops::ControlFlow<glib::ExitCode> => Self::Continue(()),
}
