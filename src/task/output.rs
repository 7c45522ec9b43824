//! What a task may return, so that its errors are seen.

use std::convert::Infallible;

use super::error::BoxError;

/// What an async handler may return.
///
/// | Type | It has failed if |
/// |---|---|
/// | `()` | never |
/// | `Option<()>`, so that `owner.with(..)?` can end it | never |
/// | `Result<(), E>`, for an error type, a string or a boxed `Send + Sync` error | it is `Err` |
#[diagnostic::on_unimplemented(
    message = "an async handler cannot return `{Self}`",
    note = "return `()`, `Option<()>`, or `Result<(), E>` with an error that is `Send + Sync`"
)]
pub trait HandlerOutput: TaskOutput {}

impl HandlerOutput for () {}
impl HandlerOutput for Never {}
impl HandlerOutput for Option<()> {}
impl<E: Into<BoxError> + 'static> HandlerOutput for Result<(), E> {}

/// What a task from [`spawn`](super::spawn) may return: a type in which an error cannot hide.
///
/// | Type | It has failed if |
/// |---|---|
/// | `()`, `!`, a number, `bool`, `char` or a string | never |
/// | `Result<T, E>`, for an error type, a string or a boxed `Send + Sync` error | it is `Err` |
/// | an `Option` of one of these, as `owner.with(..)` returns | its content has |
#[diagnostic::on_unimplemented(
    message = "`task::spawn` cannot tell whether `{Self}` is an error",
    note = "return `()`, or `Result<T, E>` with an error that is `Send + Sync`",
    note = "for any other output, use `task::spawn_value` and await the task"
)]
pub trait TaskOutput: sealed::Sealed + 'static {}

pub(super) mod sealed {
    pub trait Sealed: Sized {
        fn into_error(self) -> Option<super::BoxError> {
            None
        }
    }

    pub trait Returns {
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }
}

/// The output of an endless loop, which stable Rust can name only as a function's return type.
type Never = <fn() -> ! as sealed::Returns>::Output;

macro_rules! never_errors {
    ($($type:ty),+) => {$(
        impl TaskOutput for $type {}
        impl sealed::Sealed for $type {}
    )+};
}
never_errors!((), Never, Infallible, bool, char, &'static str, String, f32, f64);
never_errors!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl<T: TaskOutput> TaskOutput for Option<T> {}
impl<T: TaskOutput> sealed::Sealed for Option<T> {
    fn into_error(self) -> Option<BoxError> {
        self?.into_error()
    }
}

impl<T: 'static, E: Into<BoxError> + 'static> TaskOutput for Result<T, E> {}
impl<T, E: Into<BoxError>> sealed::Sealed for Result<T, E> {
    fn into_error(self) -> Option<BoxError> {
        self.err().map(E::into)
    }
}
