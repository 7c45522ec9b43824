//! A run owns what it makes for its own owner, and nothing else.

use std::cell::Cell;

use ephemeron::reactive::flush;
use ephemeron::reactive::prelude::*;
use ephemeron::{adopt, close, is_closed};

use super::sources::{Source, for_each_source};

#[derive(Trace)]
struct World<'gc> {
    pulse: Property<'gc, u32>,
    event: Event<'gc, ()>,
    answers: Cell<u32>,
}

impl<'gc> World<'gc> {
    fn answer(&self) {
        self.answers.update(|answers| answers + 1);
    }

    /// How many things answer a change and a raise.
    fn count_answers(&self, mc: &Mutation<'gc>) -> u32 {
        flush(mc);
        self.answers.set(0);
        self.pulse.update(mc, |pulse| *pulse += 1);
        self.event.raise(mc, &());
        flush(mc);
        self.answers.get()
    }

    /// A property that answers when it is set.
    fn counter(this: Gc<'gc, Self>, mc: &Mutation<'gc>) -> Property<'gc, u32> {
        let set = closure!(mc, [this], |_, _: &u32| this.answer());
        Property::computed(mc, *Property::new(mc, u32::MAX), set)
    }
}

/// Makes something for the owner that answers once to [`World::count_answers`].
type Thing = for<'gc> fn(&Mutation<'gc>, AnyGc<'gc>, Gc<'gc, World<'gc>>);

const THINGS: [(&str, Thing); 7] = [
    ("an effect", |mc, owner, world| {
        effect!(mc, owner, [world], (world.pulse.get(mc), world.answer()));
    }),
    ("a deferred effect", |mc, owner, world| {
        let run = closure!(mc, [world], |mc, ()| _ = (world.pulse.get(mc), world.answer()));
        Effect::deferred(mc, owner, run);
    }),
    ("an effect's effect", |mc, owner, world| {
        effect!(mc, owner, [owner, world], THINGS[0].1(mc, owner, world));
    }),
    ("a binding", |mc, owner, world| _ = bind(mc, owner, world.pulse, World::counter(world, mc))),
    ("a two-way binding", |mc, owner, world| {
        let (view, answers) = (Property::new(mc, 0), mc.weak_root(world));
        let show = move |&n: &u32| answers.with(|_, world| world.answer()).map_or(0, |()| n);
        bind_converted(mc, owner, world.pulse, view, show, |&n| Ok::<_, String>(n));
    }),
    ("a subscription", |mc, owner, world| {
        world.event.add_while(mc, owner, closure!(mc, [world], |_, _| world.answer()));
    }),
    ("a value's listener", |mc, owner, world| {
        let answer = closure!(mc, [world], |_, _| world.answer());
        world.pulse.map(mc, |&n| n).changed().add_while(mc, owner, answer);
    }),
];

/// The answers once an effect has made each thing in four runs, and once it has then been stopped.
fn answers_for(owner_of_things: for<'gc> fn(&Mutation<'gc>, AnyGc<'gc>) -> AnyGc<'gc>) -> [u32; 2] {
    let answers = THINGS.map(|(_, make)| {
        Heap::new().mutate(|mc| {
            let (pulse, event, answers) = (Property::new(mc, 0), Event::new(), Cell::new(0));
            let (world, page) = (mc.alloc(World { pulse, event, answers }), Property::new(mc, 0));
            let owner = Gc::erase(mc.alloc("view"));
            let outer = effect!(mc, owner, [owner, world, page], {
                page.get(mc);
                make(mc, owner_of_things(mc, owner), world)
            });
            (1..=3).for_each(|n| _ = page.set(mc, n));
            let while_running = world.count_answers(mc);
            outer.stop(mc);
            [while_running, world.count_answers(mc)]
        })
    });
    let names = THINGS.map(|(name, _)| name);
    assert!(answers.iter().all(|&it| it == answers[0]), "{names:?} differ: {answers:?}");
    answers[0]
}

#[test]
fn what_a_run_makes_for_its_own_owner_ends_with_it() {
    assert_eq!(answers_for(|_, owner| owner), [1, 0]);
}

#[test]
fn what_belongs_to_this_run_ends_with_it() {
    assert_eq!(answers_for(|mc, _| Gc::erase(this_run(mc))), [1, 0]);
    let adopted = answers_for(|mc, _| {
        let child = mc.alloc("child");
        adopt(mc, this_run(mc), child);
        Gc::erase(child)
    });
    assert_eq!(adopted, [1, 0]);
}

#[test]
fn what_a_run_makes_for_another_owner_outlasts_it() {
    assert_eq!(answers_for(|mc, _| Gc::erase(mc.alloc("cached page"))), [4, 4]);
}

#[test]
fn a_runs_listeners_to_every_kind_of_source_end_with_it() {
    for_each_source(|make| {
        Heap::new().mutate(|mc| {
            let Source { grow, listen, .. } = make(mc);
            let (heard, page) = (mc.alloc(Cell::new(0)), Property::new(mc, 0));
            let hear = closure!(mc, [heard], |_, (): &()| heard.update(|heard| heard + 1));
            effect!(mc, heard, [heard, page, listen, hear], {
                page.get(mc);
                untracked(mc, || listen.invoke(mc, &(Gc::erase(heard), hear)))
            });
            (1..=3).for_each(|n| _ = page.set(mc, n));
            grow.invoke(mc, &());
            assert_eq!(heard.get(), 1);
        });
    });
}

#[test]
fn a_run_has_one_owner_which_closes_with_the_effects_own() {
    Heap::new().mutate(|mc| {
        let (view, latest) = (mc.alloc("view"), mc.alloc(GcCell::new(None)));
        effect!(mc, view, [latest], {
            assert!(Gc::ptr_eq(this_run(mc), this_run(mc)));
            latest.set(mc, Some(this_run(mc)))
        });
        assert!(!is_closed(mc, latest.get().unwrap()));
        close(mc, view);
        assert!(is_closed(mc, latest.get().unwrap()));
    });
}

#[test]
fn what_a_stopped_run_makes_ends_even_if_the_run_panics() {
    for (name, make) in THINGS {
        Heap::new().mutate(|mc| {
            let (pulse, event, answers) = (Property::new(mc, 0), Event::new(), Cell::new(0));
            let world = mc.alloc(World { pulse, event, answers });
            let (owner, itself) = (
                Gc::erase(mc.alloc("view")),
                Property::<Option<Gc<'_, Effect<'_>>>>::by_identity(mc, None),
            );
            let outer = effect!(mc, owner, [owner, world, itself], {
                if let Some(itself) = itself.get(mc) {
                    Effect::stop(*itself, mc);
                    make(mc, owner, world);
                    panic!("too late");
                }
            });
            let set = std::panic::AssertUnwindSafe(|| itself.set(mc, Some(mc.alloc(outer))));
            assert!(std::panic::catch_unwind(set).is_err());
            assert_eq!(world.count_answers(mc), 0, "{name}");
        });
    }
}
