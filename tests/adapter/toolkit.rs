use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::rc::Rc;

use ephemeron::adapter::{self, EventLoop, When, Widget};
use ephemeron::{Heap, HeapBuilder, Pacing};
use futures::executor::{LocalPool, LocalSpawner};
use futures::task::LocalSpawnExt;

pub type Queue = Rc<RefCell<VecDeque<(When, Box<dyn FnOnce()>)>>>;

struct Handle(Queue, LocalSpawner);

impl EventLoop for Handle {
    fn schedule(&self, when: When, work: Box<dyn FnOnce()>) {
        self.0.borrow_mut().push_back((when, work));
    }

    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()>>>) {
        self.1.spawn_local(future).unwrap();
    }
}

pub struct Loop {
    pub queue: Queue,
    pub pool: LocalPool,
    pub failures: Rc<RefCell<Vec<String>>>,
}

impl Loop {
    pub fn new() -> (Self, Heap) {
        let this =
            Self { queue: Queue::default(), pool: LocalPool::new(), failures: Rc::default() };
        let handle = Handle(Rc::clone(&this.queue), this.pool.spawner());
        let heap = adapter::attach(HeapBuilder::new().pacing(Pacing::Stress), handle);
        let failures = Rc::clone(&this.failures);
        adapter::on_failure(&heap, move |it| failures.borrow_mut().push(it.message().to_owned()));
        (this, heap)
    }

    /// Runs the next piece of work, and says when that was wanted.
    pub fn turn(&mut self) -> Option<When> {
        self.pool.run_until_stalled();
        let (when, work) = self.queue.borrow_mut().pop_front()?;
        if let When::After(wait) = when {
            std::thread::sleep(wait);
        }
        work();
        Some(when)
    }

    /// Runs until the loop would sleep for good.
    pub fn run(&mut self) {
        assert!((0..1000).any(|_| self.turn().is_none()), "the loop never sleeps");
    }
}

#[derive(Clone, Default)]
pub struct Node(Rc<State>);

#[derive(Default)]
struct State {
    parent: RefCell<Option<Node>>,
    is_window: Cell<bool>,
    is_forgotten: Cell<bool>,
}

impl Node {
    pub fn set_parent(&self, parent: Option<&Self>) {
        self.0.parent.replace(parent.cloned());
    }

    pub fn set_is_window(&self, is_window: bool) {
        self.0.is_window.set(is_window);
    }

    /// Has the node say that nothing but its view holds it.
    pub fn forget(&self) {
        self.0.is_forgotten.set(true);
    }

    pub fn holders(&self) -> usize {
        Rc::strong_count(&self.0)
    }
}

impl Widget for Node {
    fn parent(&self) -> Option<Self> {
        self.0.parent.borrow().clone()
    }

    fn is_in_window(&self) -> bool {
        self.0.is_window.get() || self.parent().is_some_and(|parent| parent.is_in_window())
    }

    fn is_held(&self) -> bool {
        !self.0.is_forgotten.get()
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}
