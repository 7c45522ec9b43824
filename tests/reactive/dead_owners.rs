//! The effects of a dead owner are stopped in pieces, and the program may run between any two.

use std::time::Duration;

use ephemeron::reactive::prelude::*;
use ephemeron::{HeapBuilder, Pacing, adopt, is_closed, on_close};

use crate::support::*;

const EFFECTS: usize = 1000;

/// A live application that has adopted a dead page, whose effects read the application's property.
struct Scene {
    heap: Heap,
    application: Root<Property<'static, u32>>,
    page: WeakRoot<Property<'static, u32>>,
    /// The numbers of the effects that have been cleaned up, and 0 for the page's own clean-up.
    cleaned: Log<usize>,
}

type Page<'gc> = Gc<'gc, Property<'gc, u32>>;

/// `clean_up` is given the effect's number and the application.
fn scene(clean_up: for<'gc> fn(usize, Page<'gc>, &Mutation<'gc>)) -> Scene {
    let (heap, cleaned) = (HeapBuilder::new().verify(true).build(), Log::new());
    let (application, page, _held) = heap.mutate(|mc| {
        let theme = Property::new(mc, 0);
        let [application, page] = [(); 2].map(|()| mc.alloc(theme));
        adopt(mc, application, page);
        let log = cleaned.clone();
        on_close(mc, page, move |_, _| log.push(0));
        for number in 1..=EFFECTS {
            let log = cleaned.clone();
            effect!(mc, page, [application, page], {
                assert_eq!(page.get(mc), 0, "an effect of a closed owner ran");
                let log = log.clone();
                on_cleanup_with(mc, application, move |application, mc| {
                    log.push(number);
                    clean_up(number, application, mc);
                });
            });
        }
        (mc.root(application), mc.weak_root_long(page), mc.root(page))
    });
    Scene { heap, application, page, cleaned }
}

impl Scene {
    /// Collects until the page is half closed, and for `more` calls after that.
    fn begin_closing(self, more: usize) -> Self {
        while self.heap.stats().pending_finalizers == 0 {
            self.heap.collect_for(Duration::ZERO);
        }
        (0..=more).for_each(|_| _ = self.heap.collect_for(Duration::ZERO));
        self
    }
}

fn newest_first() -> Vec<usize> {
    (0..=EFFECTS).rev().collect()
}

#[test]
fn a_call_with_no_time_stops_or_cleans_up_a_few() {
    let (scene, mut all, mut quiet_calls) = (scene(|_, _, _| {}).begin_closing(0), Vec::new(), 0);
    while all.last() != Some(&0) {
        let cleaned = scene.cleaned.take();
        assert!(cleaned.len() < 10, "{cleaned:?}");
        all.extend(cleaned);
        quiet_calls += usize::from(all.is_empty());
        scene.heap.collect_for(Duration::ZERO);
    }
    assert!(quiet_calls > EFFECTS / 50, "{quiet_calls}");
    assert_eq!(all, newest_first());
}

#[test]
fn whatever_overtakes_it_keeps_the_order() {
    let overtakers: [fn(Scene); 4] = [
        |scene| scene.application.with(|mc, application| close(mc, application)),
        |scene| _ = scene.heap.collect(),
        |scene| {
            scene.page.with(|mc, page| close(mc, page));
            scene.application.with(|mc, application| close(mc, application));
        },
        drop,
    ];
    for more in [0, 10, 160] {
        for overtake in overtakers {
            let scene = scene(|_, _, _| {}).begin_closing(more);
            let cleaned = scene.cleaned.clone();
            overtake(scene);
            assert_eq!(cleaned.take(), newest_first());
        }
    }
}

#[test]
fn a_clean_up_that_panics_does_not_stop_the_later_pieces() {
    let scene = scene(|number, _, _| assert_ne!(number, EFFECTS / 2, "planted"));
    assert!(panic_message(|| scene.heap.collect()).contains("planted"));
    scene.heap.collect();
    assert_eq!(scene.cleaned.take(), newest_first());
}

#[test]
fn a_clean_up_that_closes_the_parent_keeps_the_order() {
    let scene = scene(|_, application, mc| close(mc, application));
    scene.heap.collect();
    assert_eq!(scene.cleaned.take(), newest_first());
}

#[test]
fn an_effect_that_is_woken_meanwhile_is_cleaned_up_once_and_does_not_run() {
    for more in [0, 10, 160] {
        let scene = scene(|_, _, _| {}).begin_closing(more);
        scene.application.with(|mc, theme| theme.set(mc, 1));
        scene.heap.collect();
        let mut cleaned = scene.cleaned.take();
        assert_eq!(cleaned.last(), Some(&0));
        cleaned.sort_by(|a, b| b.cmp(a));
        assert_eq!(cleaned, newest_first());
    }
}

/// Gives `owner` an effect that, while the property is 0, has an inner effect for its run alone.
fn show_while_zero<'gc>(mc: &Mutation<'gc>, owner: Page<'gc>) -> Effect<'gc> {
    effect(mc, owner, |owner, mc| {
        if owner.get(mc) == 0 {
            effect!(mc, this_run(mc), [owner], assert_eq!(owner.get(mc), 0, "the inner one ran"));
        }
    })
}

#[test]
fn an_inner_effect_does_not_see_a_change_between_pieces() {
    for more in [0, 10, 160] {
        let heap = HeapBuilder::new().verify(true).pacing(Pacing::Manual).build();
        let (theme, page, outer) = heap.mutate(|mc| {
            let theme = Property::new(mc, 0);
            let page = mc.alloc(theme);
            on_close(mc, page, |_, _| {});
            let outer = show_while_zero(mc, page);
            (1..EFFECTS).for_each(|_| _ = show_while_zero(mc, page));
            (mc.root(mc.alloc(theme)), mc.root(page), mc.root(mc.alloc(outer)))
        });
        let page = theme.with(move |mc, _| mc.weak_root_long(page.get(mc)));
        while page.with(|mc, page| !is_closed(mc, page)) == Some(true) {
            heap.collect_for(Duration::ZERO);
        }
        (0..more).for_each(|_| _ = heap.collect_for(Duration::ZERO));
        assert!(heap.stats().pending_finalizers > 0);
        assert!(!outer.with(|mc, outer| outer.is_active(mc)));
        theme.with(|mc, theme| theme.set(mc, 1));
    }
}

#[test]
fn an_inner_effect_does_not_see_a_change_that_a_child_makes_as_it_closes() {
    Heap::new().mutate(|mc| {
        let theme = Property::new(mc, 0);
        let [window, tab] = [(); 2].map(|()| mc.alloc(theme));
        adopt(mc, window, tab);
        show_while_zero(mc, window);
        effect(mc, tab, |tab, mc| on_cleanup_with(mc, tab, |theme, mc| _ = theme.set(mc, 1)));
        close(mc, window);
        assert_eq!(theme.get(mc), 1);
    });
}
