//! The parts together, written as a user would write them.

use std::cell::RefCell;

use ephemeron::reactive::prelude::*;
use ephemeron::{ObservableList, ObservableProperty, close};

use crate::support::{Log, watch};

#[derive(Trace, PartialEq)]
struct Mail(&'static str);

impl Mail {
    fn matches(&self, query: &str) -> bool {
        self.0.contains(query)
    }
}

#[derive(Trace)]
struct Inbox<'gc> {
    mails: ObservableList<'gc, Gc<'gc, Mail>>,
    selected: Property<'gc, Option<Gc<'gc, Mail>>>,
}

impl<'gc> Inbox<'gc> {
    fn delete(&self, mc: &Mutation<'gc>) {
        self.mails.remove_identical(mc, self.selected.update(mc, Option::take).unwrap());
    }
}

#[derive(Trace, Default)]
struct Label(RefCell<Vec<String>>);

impl Label {
    fn set_text(&self, text: &str) {
        self.0.borrow_mut().push(text.to_owned());
    }
}

#[derive(Trace)]
struct Tab<'gc> {
    label: Label,
    title: Computed<'gc, String>,
}

#[test]
#[rustfmt::skip]
fn a_mail_client_takes_a_line_for_each_idea() {
    Heap::new().mutate(|mc| {
        let mails = ObservableList::from_iter(["rust", "rust", "trust", "go"].map(|it| mc.alloc(Mail(it))));
        let selected = Property::by_identity(mc, mails.get(3));
        let inbox = mc.alloc(Inbox { mails, selected });
        let mails = &inbox.mails;

        let query = Property::new(mc, String::new());
        let shown = mails.filter(mc, closure!(mc, [query], |mc, mail: &Gc<Mail>| mail.matches(&query.get(mc))));
        let title = computed!(mc, [shown], format!("{} messages", shown.len(mc)));
        let delete = Command::new(mc, inbox, Inbox::delete).enabled_when(mc, computed!(mc, [selected], selected.get(mc).is_some()));
        let tab = mc.alloc(Tab { label: Label::default(), title });
        effect(mc, tab, |tab, mc| tab.label.set_text(&tab.title.get(mc)));
        batch(mc, || { query.set(mc, "rust".into()); selected.set(mc, None); });

        assert!(!delete.execute(mc, &()));
        let (first, second) = (shown.get(mc, 0), shown.get(mc, 1));
        selected.set(mc, second);
        assert!(delete.execute(mc, &()));
        assert!(shown.get(mc, 0).is_identical(&first));
        assert_eq!(tab.label.0.take(), ["4 messages", "3 messages", "2 messages"]);
    });
}

#[test]
fn observables_are_dependencies_beside_properties_without_a_glitch() {
    Heap::new().mutate(|mc| {
        let (rate, fee) = (mc.alloc(ObservableProperty::new(2)), Property::new(mc, 0));
        let hours = mc.alloc(ObservableList::from_iter([1, 2]));
        let sum = computed!(mc, [hours], hours.read(mc).iter().sum::<i32>());
        let total = computed!(mc, [rate, sum, fee], rate.read(mc) * sum.get(mc) + fee.get(mc));
        let seen = watch(mc, total);
        rate.set(mc, 10);
        hours.reverse(mc);
        batch(mc, || {
            hours.push(mc, 4);
            rate.set(mc, 100);
            fee.set(mc, 5);
        });
        assert_eq!(seen.take(), [6, 30, 705]);
    });
}

#[test]
fn a_view_is_not_evaluated_for_a_listener_that_was_closed() {
    Heap::new().mutate(|mc| {
        let (list, owner, log) = (ObservableList::from_iter([1]), mc.alloc(()), Log::new());
        let tested = log.clone();
        let keep = closure!(mc, [], |_, &n: &i32| {
            tested.push(n);
            true
        });
        let view = list.filter(mc, keep);
        view.changed().listen(mc, owner, |_, _, _| {});
        list.push(mc, 2);
        close(mc, owner);
        list.push(mc, 3);
        assert_eq!(log.take(), [1, 2]);
        assert_eq!(view.to_vec(mc), [1, 2, 3]);
    });
}
