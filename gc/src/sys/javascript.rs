//! Catching on the web, where a panic is a JavaScript exception and unwinds nothing.
//!
//! The code is called through JavaScript, which returns what it threw. That proves that the code's
//! frames are gone, which nothing inside WebAssembly could.

use std::any::Any;
use std::cell::RefCell;

use wasm_bindgen::prelude::{JsValue, wasm_bindgen};

use super::panics::Thrown;

/// How many caught values are kept. An older one is thrown again as an `Error` with its text.
const MOST_KEPT: usize = 16;

/// How V8, JavaScriptCore and SpiderMonkey report an overflow of their own stack, and of Rust's.
const STACK_OVERFLOWS: [&str; 5] = [
    "RangeError: Maximum call stack size exceeded",
    "InternalError: too much recursion",
    "RuntimeError: memory access out of bounds",
    "RuntimeError: Out of bounds memory access",
    "RuntimeError: index out of bounds",
];

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = Reflect)]
    fn apply(code: &mut dyn FnMut(), this: &JsValue, args: &[u8]) -> Result<(), JsValue>;

    #[wasm_bindgen(catch, js_name = String)]
    fn to_text(value: &JsValue) -> Result<String, JsValue>;
}

thread_local! {
    /// The latest values that were caught, by their ids. The oldest that is kept is first.
    static CAUGHT: RefCell<Vec<(u64, JsValue)>> = const { RefCell::new(Vec::new()) };
    /// A payload of Rust's that is on its way up, and the exception that stands for it.
    static PASSING: RefCell<Option<(JsValue, Box<dyn Any + Send>)>> = const { RefCell::new(None) };
}

/// Runs `code`, and catches its panic or exception. No destructor runs in the frames that it leaves.
///
/// # Errors
///
/// A [`Thrown`], or the payload that was given to [`resume`].
#[inline]
pub fn catch<R>(code: impl FnOnce() -> R) -> std::thread::Result<R> {
    let (mut code, mut result) = (Some(code), None);
    call(&mut || result = code.take().map(|code| code()))?;
    Ok(result.expect("the code has returned"))
}

fn call(mut code: &mut dyn FnMut()) -> std::thread::Result<()> {
    apply(&mut code, &JsValue::NULL, &[]).map_err(|value| {
        let text = to_text(&value).unwrap_or_else(|_| "a JavaScript exception".into());
        if STACK_OVERFLOWS.iter().any(|start| text.starts_with(start)) {
            // It can strike in the middle of any code, ours too. The scope stays open, which only leaks.
            wasm_bindgen::throw_val(value);
        }
        let passing = PASSING.with_borrow_mut(|passing| passing.take_if(|it| it.0 == value));
        let thrown = CAUGHT.with_borrow_mut(|caught| {
            let id = caught.last().map_or(0, |(id, _)| id + 1);
            caught.drain(..caught.len().saturating_sub(MOST_KEPT - 1));
            caught.push((id, value));
            Thrown { text, id }
        });
        passing.map_or_else(|| Box::new(thrown) as _, |(_, payload)| payload)
    })
}

/// Passes on what [`catch`] caught.
pub fn resume(payload: Box<dyn Any + Send>) -> ! {
    let value = match payload.downcast::<Thrown>() {
        Ok(thrown) => CAUGHT.with_borrow(|caught| {
            let kept = caught.iter().find(|(id, _)| *id == thrown.id);
            kept.map_or_else(|| wasm_bindgen::JsError::new(&thrown.text).into(), |it| it.1.clone())
        }),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map_or("a panic", String::as_str);
            let value = JsValue::from(wasm_bindgen::JsError::new(text));
            PASSING.replace(Some((value.clone(), payload)));
            value
        }
    };
    wasm_bindgen::throw_val(value)
}

/// Whether this thread has caught a panic or an exception that ran no destructors.
pub(crate) fn has_skipped_destructors() -> bool {
    CAUGHT.with_borrow(|caught| !caught.is_empty())
}
