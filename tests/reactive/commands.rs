//! Commands, plain and async.

use std::future::pending;

use ephemeron::reactive::prelude::*;
use ephemeron::testing::assert_collected;
use ephemeron::{WeakRoot, close, task};
use futures::channel::oneshot;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::support::{Log, panic_message, stressed, watch, watch_for};

#[derive(Trace)]
struct Inbox<'gc> {
    count: Property<'gc, u32>,
}

impl<'gc> Inbox<'gc> {
    fn new(mc: &Mutation<'gc>, count: u32) -> Gc<'gc, Self> {
        mc.alloc(Self { count: Property::new(mc, count) })
    }

    fn delete(&self, mc: &Mutation<'gc>) {
        self.count.set(mc, self.count.get(mc) - 1);
    }

    fn delete_two(this: Gc<'gc, Self>, mc: &Mutation<'gc>) {
        this.delete(mc);
        this.delete(mc);
    }

    fn empty(&self, mc: &Mutation<'gc>, (): &()) {
        self.count.set(mc, 0);
    }

    fn receive(this: Gc<'gc, Self>, mc: &Mutation<'gc>, mails: &[&'static str]) {
        this.count.update(mc, |count| *count += mails.len() as u32);
    }
}

#[test]
fn a_command_takes_a_method_of_any_shape_and_runs_it_as_one_batch() {
    Heap::new().mutate(|mc| {
        let inbox = Inbox::new(mc, 5);
        let counts = watch(mc, inbox.count);
        Command::new(mc, inbox, Inbox::delete).execute(mc, &());
        Command::new(mc, inbox, Inbox::delete_two).execute(mc, &());
        Command::new(mc, inbox, Inbox::empty).execute(mc, &());
        Command::new(mc, inbox, Inbox::receive).execute(mc, &["a", "b", "c"]);
        assert_eq!(counts.take(), [5, 4, 2, 0, 3]);
    });
}

#[test]
fn a_command_executes_only_while_it_is_enabled() {
    Heap::new().mutate(|mc| {
        let inbox = Inbox::new(mc, 2);
        let delete = Command::new(mc, inbox, Inbox::delete);
        let enabled = watch(mc, delete.enabled(mc));
        delete.enabled_when(mc, inbox.count.map(mc, |&count| count > 0));
        assert_eq!([(); 3].map(|()| delete.execute(mc, &())), [true, true, false]);
        inbox.count.set(mc, 1);
        close(mc, inbox);
        assert_eq!(enabled.take(), [true, false, true, false]);
        assert!(!delete.execute(mc, &()) && !delete.running(mc).get(mc) && !delete.cancel(mc));
        assert!(!Command::new(mc, inbox, Inbox::delete).execute(mc, &()));
    });
}

#[test]
fn an_effect_does_not_depend_on_a_command_that_it_executes() {
    Heap::new().mutate(|mc| {
        let inbox = Inbox::new(mc, 5);
        let delete = Command::new(mc, inbox, Inbox::delete);
        effect!(mc, inbox, [delete], delete.execute(mc, &()));
        assert_eq!((inbox.count.get(mc), delete.enabled(mc).reader_count(mc)), (4, 0));
    });
}

#[test]
fn a_button_does_not_keep_the_commands_owner_alive_and_is_told_when_it_has_gone() {
    let heap = stressed();
    let (inbox, button, enabled) = heap.mutate(|mc| {
        let inbox = Inbox::new(mc, 5);
        let any = inbox.count.map(mc, |&count| count > 0);
        let button = mc.alloc(Command::new(mc, inbox, Inbox::delete).enabled_when(mc, any));
        (mc.root(inbox), mc.root(button), watch_for(mc, button, button.enabled(mc)))
    });
    heap.collect();
    assert!(button.with(|mc, button| button.execute(mc, &())));
    let watched = inbox.downgrade();
    drop(inbox);
    assert_collected(&watched);
    assert_eq!(enabled.take(), [true, false]);
    assert!(!button.with(|mc, button| button.execute(mc, &())));
}

#[test]
fn a_command_without_an_owner_keeps_its_action() {
    let heap = stressed();
    let parts = heap.mutate(|mc| {
        let inbox = Inbox::new(mc, 5);
        let delete = Command::from_delegate(mc, closure!(mc, [inbox], |mc, ()| inbox.delete(mc)));
        mc.root(mc.alloc((delete, inbox.count)))
    });
    heap.collect();
    assert_eq!(parts.with(|mc, it| (it.0.execute(mc, &()), it.1.get(mc))), (true, 4));
}

/// An inbox, an async command on it, and the values that its `running` has had.
struct Async<A: 'static> {
    heap: Heap,
    pool: LocalPool,
    inbox: Root<Inbox<'static>>,
    command: Root<Command<'static, ephemeron::Leaf<A>>>,
    running: Log<bool>,
    failures: Log<String>,
}

impl<A: Clone> Async<A> {
    fn new<F: Future<Output: task::HandlerOutput> + 'static>(
        start: impl Fn(WeakRoot<Inbox<'static>>, A) -> F + 'static,
    ) -> Self {
        let (heap, pool, failures) = (stressed(), LocalPool::new(), Log::new());
        let (spawner, failed) = (pool.spawner(), failures.clone());
        task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
        task::on_failure(&heap, move |error, site| failed.push(format!("{error} at {site}")));
        let (inbox, command, running) = heap.mutate(|mc| {
            let inbox = Inbox::new(mc, 0);
            let start = move |inbox, ephemeron::Leaf(args)| start(inbox, args);
            let command = mc.alloc(Command::new_async(mc, inbox, start));
            (mc.root(inbox), mc.root(command), watch_for(mc, command, command.running(mc)))
        });
        Self { heap, pool, inbox, command, running, failures }
    }

    fn execute(&mut self, args: A) -> bool {
        let started = self.command.with(|mc, command| command.execute(mc, &ephemeron::Leaf(args)));
        self.pool.run_until_stalled();
        started
    }
}

#[test]
fn an_async_command_is_running_and_disabled_until_its_future_ends() {
    let (reply, answer) = oneshot::channel();
    let answer = futures::FutureExt::shared(answer);
    let mut test = Async::new(move |inbox, extra: u32| {
        let answer = answer.clone();
        async move {
            let count: u32 = answer.await.unwrap();
            inbox.with(|mc, inbox| _ = inbox.count.set(mc, count + extra))
        }
    });
    assert_eq!([test.execute(1), test.execute(2)], [true, false]);
    assert_eq!(test.running.take(), [false, true]);
    reply.send(10).unwrap();
    test.pool.run();
    assert_eq!(test.running.take(), [false]);
    assert_eq!(test.inbox.with(|mc, inbox| inbox.count.get(mc)), 11);
    assert!(test.execute(3));
}

#[test]
fn cancelling_drops_the_future_at_once_and_frees_the_command() {
    let mut test = Async::new(|_, held: std::rc::Rc<()>| async move {
        let _held = held;
        pending::<()>().await;
    });
    let held = std::rc::Rc::new(());
    for _ in 0..2 {
        assert!(test.execute(held.clone()));
        assert_eq!(test.command.with(|mc, it| [it.cancel(mc), it.cancel(mc)]), [true, false]);
        assert_eq!(std::rc::Rc::strong_count(&held), 1);
    }
    assert_eq!(test.running.take(), [false, true, false, true, false]);
    assert_eq!(test.failures.take(), [""; 0]);
}

#[test]
fn a_running_command_ends_with_its_owner_and_does_not_keep_it() {
    for is_closed in [false, true] {
        let mut test = Async::new(|_, ()| pending::<()>());
        test.execute(());
        if is_closed {
            test.inbox.with(|mc, inbox| close(mc, inbox));
        } else {
            let watched = test.inbox.downgrade();
            drop(test.inbox);
            assert_collected(&watched);
        }
        assert_eq!(test.running.take(), [false, true, false]);
        assert!(!test.command.with(|mc, command| command.enabled(mc).get(mc)));
    }
}

#[test]
fn the_heap_can_be_dropped_under_a_running_command() {
    let mut test = Async::new(|_, ()| pending::<()>());
    test.execute(());
    drop(test.heap);
    test.pool.run();
    assert_eq!((test.running.take(), test.failures.take()), (vec![false, true], vec![]));
}

#[test]
fn an_error_or_a_panic_is_reported_and_the_command_can_run_again() {
    let mut test = Async::new(|_, panics: bool| async move {
        assert!(!panics, "no socket");
        Err::<(), _>("offline")
    });
    assert_eq!([test.execute(false), test.execute(true), test.execute(false)], [true; 3]);
    let failures = test.failures.take();
    assert_eq!(failures.len(), 3);
    assert!(failures[0].starts_with("offline at tests"), "{failures:?}");
    assert!(
        failures[1].contains("no socket") && !failures[1].contains("ephemeron"),
        "{failures:?}"
    );
}

#[test]
fn an_error_is_reported_though_an_effect_on_running_panics() {
    let mut test = Async::new(|_, ()| async { Err::<(), _>("offline") });
    test.command.with(|mc, command| {
        command.execute(mc, &ephemeron::Leaf(()));
        effect(mc, command, |command, mc| assert!(command.running(mc).get(mc), "no spinner"));
    });
    test.pool.run_until_stalled();
    let failures = test.failures.take().join(", ");
    assert!(failures.contains("offline") && failures.contains("no spinner"), "{failures}");
}

#[test]
fn a_command_of_a_removed_row_is_disabled() {
    Heap::new().mutate(|mc| {
        let list = mc.alloc(ObservableList::from(vec![5]));
        let rows = list.map_with(mc, (), |_, mc, &count| {
            let inbox = Inbox::new(mc, count);
            (inbox, Command::new(mc, inbox, Inbox::delete))
        });
        let (_, delete) = rows.get(mc, 0).unwrap();
        assert!(delete.execute(mc, &()));
        list.clear(mc);
        assert!(!delete.execute(mc, &()));
    });
}

#[test]
fn an_async_command_without_an_executor_says_so_and_is_not_left_running() {
    Heap::new().mutate(|mc| {
        let command = Command::new_async(mc, mc.alloc(()), |_, ()| async {});
        assert!(panic_message(|| command.execute(mc, &())).contains("set_executor"));
        assert!(command.enabled(mc).get(mc));
    });
}

#[test]
fn a_command_that_nothing_holds_leaves_nothing_with_its_owner() {
    let heap = Heap::new();
    let inbox = heap.mutate(|mc| mc.root(Inbox::new(mc, 0)));
    let objects_after = |count| {
        inbox.with(|mc, inbox| {
            for _ in 0..count {
                Command::new(mc, inbox, Inbox::delete);
                Command::new_async(mc, inbox, |_, ()| async {});
            }
        });
        (0..3).for_each(|_| _ = heap.collect());
        heap.stats().objects
    };
    assert_eq!(objects_after(1), objects_after(100));
}

#[derive(Trace)]
struct Pager<'gc> {
    page: Property<'gc, u32>,
    go_to: Command<'gc, u32>,
}

impl<'gc> Pager<'gc> {
    fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let page = Property::new(mc, 1);
        with_commands(mc, |this| {
            let go_to = this.command(Self::go_to).enabled_when(mc, page.map(mc, |&page| page < 9));
            assert!(!go_to.execute(mc, &2), "it has no object to call yet");
            Self { page, go_to: go_to.enabled_if(mc, page, |page, mc, &to| to != page.get(mc)) }
        })
    }

    fn go_to(&self, mc: &Mutation<'gc>, page: &u32) {
        self.page.set(mc, *page);
    }

    fn offers(&self, mc: &Mutation<'gc>, page: u32) -> Computed<'gc, bool> {
        computed!(mc, [self.go_to], go_to.can_execute(mc, &page))
    }
}

#[test]
fn a_command_that_is_a_field_calls_its_holder_and_does_not_keep_it() {
    let heap = Heap::new();
    let (command, pager) = heap.mutate(|mc| {
        let pager = Pager::new(mc);
        assert!(pager.go_to.execute(mc, &2));
        assert_eq!(pager.page.get(mc), 2);
        (mc.root(mc.alloc(pager.go_to)), mc.weak_root(pager))
    });
    ephemeron::testing::assert_collected(&pager);
    assert!(!command.with(|mc, command| command.execute(mc, &3)));
}

#[test]
fn whether_a_command_accepts_an_argument_can_be_followed() {
    Heap::new().mutate(|mc| {
        let pager = Pager::new(mc);
        let offered = crate::support::watch(mc, pager.offers(mc, 2));
        assert_eq!(
            [2, 2, 3, 9, 1].map(|page| pager.go_to.execute(mc, &page)),
            [true, false, true, true, false]
        );
        pager.page.set(mc, 1);
        ephemeron::close(mc, pager);
        assert_eq!(offered.take(), [true, false, true, false, true, false]);
    });
}

#[test]
fn every_condition_of_a_command_has_to_hold() {
    Heap::new().mutate(|mc| {
        let (first, second) = (Property::new(mc, false), Property::new(mc, true));
        let command = Command::from_delegate(mc, closure!(mc, [], |_, _: &u32| {}))
            .enabled_when(mc, first)
            .enabled_when(mc, second)
            .enabled_if(mc, (), |(), _, &n| n > 1)
            .enabled_if(mc, (), |(), _, &n| n < 3);
        let enabled = watch(mc, command.enabled(mc));
        first.set(mc, true);
        assert_eq!([1, 2, 3].map(|n| command.execute(mc, &n)), [false, true, false]);
        second.set(mc, false);
        assert_eq!(enabled.take(), [false, true, false]);
    });
}

#[test]
fn an_async_command_can_be_a_field_of_its_owner() {
    #[derive(Trace)]
    struct Editor<'gc> {
        saved: Property<'gc, u32>,
        save: Command<'gc, u32>,
    }

    let (heap, mut pool) = (Heap::new(), LocalPool::new());
    let spawner = pool.spawner();
    task::set_executor(&heap, move |task| _ = spawner.spawn_local(task));
    let editor = heap.mutate(|mc| {
        let save = |editor: WeakRoot<Editor<'static>>, version| async move {
            editor.with(|mc, editor| _ = editor.saved.set(mc, version));
        };
        mc.root(with_commands(mc, |this| Editor {
            saved: Property::new(mc, 0),
            save: this.async_command(save),
        }))
    });
    assert!(editor.with(|mc, editor| editor.save.execute(mc, &7)));
    pool.run();
    assert_eq!(editor.with(|mc, editor| editor.saved.get(mc)), 7);
}
