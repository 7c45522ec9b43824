//! What goes with a [`Delegate`](crate::Delegate): its aliases, the methods that it can call, and calls
//! to and from C.

pub use ephemeron_gc::{
    Action, AnyDelegate, CallbackFn, EventHandler, Func, HandlerPanic, MAX_DELIVERY_DEPTH,
    MAX_INVOCATION_LIST, Method, MethodKind, NativeCallback, NativeFn, OptionalDelegate, Predicate,
    UserDataFirst, UserDataLast,
};
