//! Signals, by name, with their types checked when they are connected.

use ephemeron::{Delegate, Gc, Local, Method, Mutation, Rootable, closure};
use gtk::glib::subclass::SignalId;
use gtk::glib::value::FromValue;
use gtk::glib::{self, Type, Value};
use gtk::prelude::*;

use super::connection::{self, Connection};
use sealed::{Bare, ByPointer, ByReference, Own, WithArgs};

/// Connects any GObject's signals by name to an owner, which the handlers do not keep alive.
/// [`connect!`](crate::connect) is the form that the compiler checks.
///
/// A handler is never called once its owner is closed or collected. It takes the signal's arguments,
/// without the object itself, as [a tuple](SignalArgs). If it panics, that is
/// [reported](crate::on_failure), and the signal gets `false`, zero or null.
///
/// # Panics
///
/// Each method panics if the object has no such signal, or if the handler's types are not the signal's.
pub trait Signals: IsA<glib::Object> {
    /// Has `signal` call `method` on `owner`.
    #[track_caller]
    fn on<'gc, O, A, R, Shape, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        signal: &str,
        method: impl SignalMethod<'gc, O, A, R, Shape>,
    ) -> Connection
    where
        O: Rootable<'gc> + ?Sized,
        A: SignalArgs,
        R: SignalReturn<Kind>,
    {
        self.on_delegate(mc, owner, signal, method.delegate(mc, owner))
    }

    /// Has `signal` call `lambda` with `owner`. The closure cannot capture a `Gc`: for that, pass a
    /// [`closure!`] to [`on_delegate`](Self::on_delegate).
    #[track_caller]
    fn listen<'gc, O, A, R, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        signal: &str,
        lambda: impl Fn(Gc<'gc, O>, &Mutation<'gc>, &A) -> R + 'static,
    ) -> Connection
    where
        O: Rootable<'gc> + ?Sized,
        A: SignalArgs,
        R: SignalReturn<Kind>,
    {
        self.on_delegate(mc, owner, signal, Delegate::bound(mc, owner, lambda))
    }

    /// Has `signal` invoke `handler`, which may capture `owner`.
    #[track_caller]
    fn on_delegate<'gc, O: ?Sized, A: SignalArgs, R: SignalReturn<Kind>, Kind>(
        &self,
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        signal: &str,
        handler: Delegate<'gc, A, R>,
    ) -> Connection {
        check(self.upcast_ref(), signal, &A::types(), R::value_type());
        let (read, write) = (A::read as fn(&[Value]) -> A, R::into_value as fn(R) -> Option<Value>);
        let call = closure!(mc, [handler], |mc, values: &[Value]| {
            write(handler.invoke(mc, &read(&values[1..])))
        });
        connection::connect(mc, owner, self.upcast_ref(), signal, call)
    }
}

impl<T: IsA<glib::Object>> Signals for T {}

#[track_caller]
fn check(object: &glib::Object, signal: &str, takes: &[Type], returns: Type) {
    let class = object.type_();
    let Some((id, _)) = SignalId::parse_name(signal, class, true) else {
        panic!("`{class}` has no signal `{}`", signal.escape_debug())
    };
    if let Some(name) = signal.strip_prefix("notify::") {
        let spec = crate::property::find(object, name);
        assert!(
            spec.name() == name,
            "`{signal}` is never emitted: write `notify::{}`",
            spec.name()
        );
    }
    let query = id.query();
    let passes: Vec<_> = query.param_types().iter().map(|it| it.type_()).collect();
    // A signal may pass an object of a narrower class than it declares, as a list's factory does.
    let fits = |(&passed, &taken): (&Type, &Type)| {
        passed.is_a(taken) || passed.is_a(Type::OBJECT) && taken.is_a(passed)
    };
    let names = |types: &[Type]| types.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ");
    assert!(
        takes.len() <= passes.len() && passes.iter().zip(takes).all(fits),
        "the signal `{signal}` of `{class}` passes ({}), but the handler takes ({})",
        names(&passes),
        names(takes),
    );
    let wants = query.return_type().type_();
    assert!(
        returns.is_a(wants),
        "the signal `{signal}` of `{class}` needs a result of `{wants}`, but the handler returns \
         `{returns}`",
    );
}

/// A signal's arguments as a tuple, such as `(i32, f64, f64)`. Trailing ones may be left out, and `()`
/// ignores them all. One that can be null is an `Option`.
pub trait SignalArgs: sealed::Args {}

impl<A: sealed::Args> SignalArgs for A {}

/// What a handler can return: `()`, [`glib::Propagation`], or anything that a [`Value`] holds. The
/// compiler infers `Kind`.
pub trait SignalReturn<Kind>: sealed::Return<Kind> {}

impl<R: sealed::Return<Kind>, Kind> SignalReturn<Kind> for R {}

/// A named function that can handle a signal: `fn(&self, mc)` or `fn(this: Gc<Self>, mc)`, with a last
/// `args: &A` if it needs them. The compiler infers `Shape`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a method of `{O}` that a signal can call",
    note = "a method looks like `fn(&self, mc: &Mutation<'gc>)`, with a last `args: &(u32,)` if it needs any",
    note = "for a closure, use `listen`"
)]
pub trait SignalMethod<'gc, O: ?Sized + 'gc, A: 'gc, R: 'gc, Shape>:
    sealed::Bind<'gc, O, A, R, Shape>
{
}

impl<'gc, O: ?Sized + 'gc, A: 'gc, R: 'gc, Shape, F> SignalMethod<'gc, O, A, R, Shape> for F where
    F: sealed::Bind<'gc, O, A, R, Shape>
{
}

mod sealed {
    use super::{Delegate, Gc, Mutation, Type, Value};

    pub trait Args: 'static {
        fn types() -> Vec<Type>;
        fn read(values: &[Value]) -> Self;
    }

    pub trait Return<Kind>: 'static {
        fn value_type() -> Type;
        fn into_value(self) -> Option<Value>;
    }

    pub trait Bind<'gc, O: ?Sized + 'gc, A: 'gc, R: 'gc, Shape> {
        fn delegate(self, mc: &Mutation<'gc>, owner: Gc<'gc, O>) -> Delegate<'gc, A, R>;
    }

    #[derive(Debug)]
    pub enum Bare {}
    #[derive(Debug)]
    pub enum Own {}
    #[derive(Debug)]
    pub struct WithArgs<Receiver>(Receiver);
    #[derive(Debug)]
    pub enum ByReference {}
    #[derive(Debug)]
    pub enum ByPointer {}
}

fn argument<T: for<'a> FromValue<'a>>(values: &[Value], index: usize) -> T {
    values[index].get().unwrap_or_else(|error| {
        let name = std::any::type_name::<T>();
        panic!("argument {index} is not a `{name}` ({error}): if it can be null, take an `Option`")
    })
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: StaticType + for<'a> FromValue<'a> + 'static),*> sealed::Args for ($($name,)*) {
            fn types() -> Vec<Type> {
                vec![$($name::static_type()),*]
            }

            #[allow(clippy::unused_unit)]
            fn read(_values: &[Value]) -> Self {
                ($(argument(_values, $index),)*)
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl sealed::Return<Own> for () {
    fn value_type() -> Type {
        Type::UNIT
    }

    fn into_value(self) -> Option<Value> {
        None
    }
}

impl sealed::Return<Own> for glib::Propagation {
    fn value_type() -> Type {
        Type::BOOL
    }

    fn into_value(self) -> Option<Value> {
        Some(self.to_value())
    }
}

impl<R: StaticType + ToValue + 'static> sealed::Return<Bare> for R {
    fn value_type() -> Type {
        R::static_type()
    }

    fn into_value(self) -> Option<Value> {
        Some(self.to_value())
    }
}

impl<'gc, O: Rootable<'gc> + ?Sized, A: 'gc, R: 'gc, Receiver, F>
    sealed::Bind<'gc, O, A, R, WithArgs<Receiver>> for F
where
    F: Method<'gc, O, A, R, Local, Receiver>,
{
    #[track_caller]
    fn delegate(self, mc: &Mutation<'gc>, owner: Gc<'gc, O>) -> Delegate<'gc, A, R> {
        Delegate::new(mc, owner, self)
    }
}

impl<'gc, O: Rootable<'gc> + ?Sized, R: 'gc, F> sealed::Bind<'gc, O, (), R, ByReference> for F
where
    F: Fn(&O, &Mutation<'gc>) -> R + Copy + 'gc,
{
    #[track_caller]
    fn delegate(self, mc: &Mutation<'gc>, owner: Gc<'gc, O>) -> Delegate<'gc, (), R> {
        Delegate::new(mc, owner, move |this: &O, mc: &Mutation<'gc>, (): &()| self(this, mc))
    }
}

impl<'gc, O: Rootable<'gc> + ?Sized, R: 'gc, F> sealed::Bind<'gc, O, (), R, ByPointer> for F
where
    F: Fn(Gc<'gc, O>, &Mutation<'gc>) -> R + Copy + 'gc,
{
    #[track_caller]
    fn delegate(self, mc: &Mutation<'gc>, owner: Gc<'gc, O>) -> Delegate<'gc, (), R> {
        Delegate::new(mc, owner, move |this: Gc<'gc, O>, mc: &Mutation<'gc>, (): &()| {
            self(this, mc)
        })
    }
}
