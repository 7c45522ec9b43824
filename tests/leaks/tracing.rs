//! The span of each collection pause, and the event of each watched leak.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use ephemeron::sync::{HeapRef, prelude::Heap};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

type Fields = BTreeMap<&'static str, String>;

/// Uses the heap from its callback, which would deadlock inside a pause.
struct Recorder {
    heap: HeapRef,
    spans: Arc<Mutex<Vec<Fields>>>,
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "ephemeron" && (metadata.is_event() || metadata.name() == "collection")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let objects = self.heap.try_mutate(|_| self.heap.stats().objects).unwrap();
        let mut fields = Fields::from([("objects", objects.to_string())]);
        span.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        self.spans.lock().unwrap().push(fields);
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::from([("level", event.metadata().level().to_string())]);
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        self.spans.lock().unwrap().push(fields);
    }
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn each_pause_has_a_span_whose_subscriber_may_use_the_heap() {
    let (heap, spans) = (Heap::shared(), Arc::new(Mutex::new(Vec::new())));
    let _kept = heap.mutate(|mc| {
        (0..1000_u64).for_each(|number| _ = mc.alloc(number));
        mc.root(mc.alloc(0_u64))
    });
    let before = heap.stats();
    let recorder = Recorder { heap: heap.downgrade(), spans: Arc::clone(&spans) };
    tracing::subscriber::with_default(recorder, || {
        heap.collect_generation(1);
        heap.collect_slice(2, 1);
    });

    let (after, spans) = (heap.stats(), spans.lock().unwrap());
    let [whole, slice] = &spans[..] else { panic!("{spans:?}") };
    let expected = [
        ("generation", "1".into()),
        ("pause_ns", after.pauses[1].last.as_nanos().to_string()),
        ("bytes_before", before.total_memory.to_string()),
        ("bytes_after", after.total_memory.to_string()),
        ("finished", "true".into()),
        ("objects", "1".into()),
    ];
    assert_eq!(*whole, Fields::from(expected));
    assert_eq!((&*slice["generation"], &*slice["finished"]), ("2", "false"));
}

#[test]
fn a_watched_leak_is_a_warning() {
    let (heap, spans) = (Heap::shared(), Arc::new(Mutex::new(Vec::new())));
    let _watcher = ephemeron::testing::LeakWatcher::tracing(&heap);
    let tab = heap.mutate(|mc| mc.root(mc.alloc(7_u64)));
    tab.with(|mc, tab| ephemeron::close(mc, tab));
    let recorder = Recorder { heap: heap.downgrade(), spans: Arc::clone(&spans) };
    tracing::subscriber::with_default(recorder, || heap.collect());

    let spans = spans.lock().unwrap();
    let event = spans.iter().find(|fields| fields.contains_key("level")).unwrap();
    assert_eq!(
        (&*event["level"], &*event["type_name"], &*event["instances"]),
        ("WARN", "\"u64\"", "1")
    );
    assert!(
        event["closed_at"].contains("tracing.rs") && event["message"].contains("held by a Root")
    );
}
