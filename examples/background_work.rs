//! Work on other threads: `begin_invoke` with a callback, and a worker that reports progress to a
//! panel which closes halfway.

#[cfg(not(loom))]
fn main() {
    asynchronous_delegate::run();
    closing_panel::run();
}

/// loom has no thread pool.
#[cfg(loom)]
fn main() {}

#[cfg(not(loom))]
mod asynchronous_delegate {
    use std::sync::mpsc;

    use ephemeron::sync::prelude::*;
    use ephemeron::threads::BeginInvoke;

    #[derive(Trace)]
    struct Document {
        text: String,
    }

    impl Document {
        fn count(&self, _: &Mutation<'_>, word: &String) -> usize {
            self.text.split_whitespace().filter(|found| found == word).count()
        }
    }

    pub fn run() {
        let heap = Heap::shared();
        let (report, reported) = mpsc::channel();
        heap.mutate(|mc| {
            // Nothing roots the document: the call keeps it alive.
            let document = mc.alloc(Document { text: "to be or not to be".into() });
            Delegate::new(mc, document, Document::count).begin_invoke(
                mc,
                "be".into(),
                move |_, call| {
                    let count = call.end_invoke().expect("counting cannot fail");
                    report.send(format!("{}: {count} matches", call.state())).unwrap();
                },
                "search 1",
            );
        });
        println!("{}", reported.recv().unwrap());
    }
}

#[cfg(not(loom))]
mod closing_panel {
    use std::cell::Cell;
    use std::rc::Rc;
    use std::sync::mpsc;

    use ephemeron::prelude::*;
    use ephemeron::threads::Dispatcher;

    #[derive(Trace, Default)]
    struct Panel {
        percent: Cell<u32>,
    }

    pub fn run() {
        let heap = Heap::new();
        // With room for one report, the worker never runs far ahead of the panel.
        let dispatcher = Dispatcher::bounded(&heap, 1);
        let (wake, event_loop) = mpsc::channel();
        dispatcher.on_wake(move || _ = wake.send(()));

        let (mut panel, progress) = heap.mutate(|mc| {
            let panel = mc.alloc(Panel::default());
            let progress = dispatcher.port(mc, panel, |panel, _, percent: &u32| {
                panel.percent.set(*percent);
                println!("panel: {percent}%");
            });
            (Some(mc.root(panel)), progress)
        });

        let is_working = Rc::new(Cell::new(true));
        let working = is_working.clone();
        dispatcher.begin_work(
            move || (10..=100).step_by(10).try_for_each(|percent| progress.post(percent)),
            move |_, call| {
                match call.end_invoke().expect("the worker cannot panic") {
                    Ok(()) => println!("worker: finished"),
                    Err(_) => println!("worker: stopped early, because nobody listens"),
                }
                working.set(false);
            },
            (),
        );

        while is_working.get() {
            event_loop.recv().unwrap();
            dispatcher.drain();
            if panel.take_if(|panel| panel.with(|_, panel| panel.percent.get() >= 50)).is_some() {
                // Neither the port nor a queued report keeps the panel alive.
                heap.collect();
                println!("panel: closed");
            }
        }
    }
}
