//! A counter for a web page, with a property, a computed value and an effect.

use ephemeron::{prelude::*, reactive::prelude::*};
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    fn show(text: &str);
}

#[derive(Trace)]
struct Model<'gc> {
    count: Property<'gc, u32>,
}

#[wasm_bindgen]
pub struct Counter {
    model: Root<Model<'static>>,
    _heap: Heap,
}

#[wasm_bindgen]
impl Counter {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        let heap = Heap::new();
        let model = heap.mutate(|mc| {
            let count = Property::new(mc, 0);
            let model = mc.alloc(Model { count });
            let label = computed!(mc, [count], format!("Count: {}", count.get(mc)));
            effect!(mc, model, [label], show(&label.get(mc)));
            mc.root(model)
        });
        Self { model, _heap: heap }
    }

    pub fn click(&self) {
        self.model.with(|mc, model| model.count.set(mc, model.count.get(mc) + 1));
    }
}
