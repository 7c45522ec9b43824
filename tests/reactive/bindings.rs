//! One-way and two-way bindings, and paths.

use ephemeron::close;
use ephemeron::reactive::Binding;
use ephemeron::reactive::prelude::*;
use ephemeron::testing::assert_collected;

use crate::support::{stressed, watch};

#[derive(Trace)]
struct Customer<'gc> {
    name: Property<'gc, String>,
    age: Property<'gc, u8>,
    initial: Computed<'gc, Option<char>>,
}

type Selection<'gc> = Property<'gc, Option<Gc<'gc, Customer<'gc>>>>;

#[derive(Trace)]
struct Order<'gc> {
    customer: Selection<'gc>,
}

fn customer<'gc>(mc: &Mutation<'gc>, name: &str, age: u8) -> Gc<'gc, Customer<'gc>> {
    let name = Property::new(mc, name.to_owned());
    let initial = name.map(mc, |name| name.chars().next());
    mc.alloc(Customer { name, age: Property::new(mc, age), initial })
}

/// A text field that is bound to `age`.
fn field<'gc>(mc: &Mutation<'gc>, age: Property<'gc, u8>) -> (Property<'gc, String>, Binding<'gc>) {
    let text = Property::new(mc, String::new());
    (text, bind_converted(mc, mc.alloc(()), age, text, u8::to_string, |text| text.parse()))
}

#[test]
fn a_one_way_binding_follows_only_its_source_until_its_owner_is_closed() {
    Heap::new().mutate(|mc| {
        let (source, target, owner) = (Property::new(mc, 1), Property::new(mc, 0), mc.alloc(()));
        bind(mc, owner, source.map(mc, |n| 10 * n), target);
        let seen = watch(mc, target);
        target.set(mc, 7);
        source.set(mc, 2);
        close(mc, owner);
        source.set(mc, 3);
        assert_eq!(seen.take(), [10, 7, 20]);
    });
}

#[test]
fn a_two_way_binding_starts_from_the_model_and_does_not_echo() {
    Heap::new().mutate(|mc| {
        let [model, view] = [1, 0].map(|value| Property::with_equality(mc, value, |_, _| false));
        bind_two_way(mc, mc.alloc(()), model, view);
        let (models, views) = (watch(mc, model), watch(mc, view));
        view.set(mc, 2);
        model.set(mc, 3);
        assert_eq!((models.take(), views.take()), (vec![1, 2, 3], vec![1, 2, 3]));
    });
}

#[test]
fn the_later_of_two_changes_in_a_batch_wins() {
    Heap::new().mutate(|mc| {
        let [model, view] = [0, 0].map(|value| Property::new(mc, value));
        bind_two_way(mc, mc.alloc(()), model, view);
        batch(mc, || (model.set(mc, 1), view.set(mc, 2)));
        assert_eq!((model.get(mc), view.get(mc)), (2, 2));
        batch(mc, || (view.set(mc, 3), model.set(mc, 4)));
        assert_eq!((model.get(mc), view.get(mc)), (4, 4));
    });
}

#[test]
fn two_views_of_one_model_agree_and_show_its_corrections() {
    Heap::new().mutate(|mc| {
        let age = Property::new(mc, 30);
        let [(first, _), (second, _)] = [field(mc, age), field(mc, age)];
        effect!(mc, mc.alloc(()), [age], age.set(mc, age.get(mc).min(120)));
        first.set(mc, "+40".into());
        assert_eq!([first.get(mc), second.get(mc)], ["+40", "40"]);
        second.set(mc, "200".into());
        assert_eq!([first.get(mc), second.get(mc)], ["120", "120"]);
    });
}

#[test]
fn a_refused_value_stays_in_the_view_with_an_error_that_can_be_observed() {
    Heap::new().mutate(|mc| {
        let age = Property::new(mc, 30);
        let (text, binding) = field(mc, age);
        let is_valid = watch(mc, binding.error().map(mc, Option::is_none));
        text.set(mc, "300".into());
        assert_eq!(binding.error().get(mc).unwrap(), "number too large to fit in target type");
        assert_eq!((age.get(mc), text.get(mc).as_str()), (30, "300"));
        text.set(mc, "30".into());
        text.set(mc, String::new());
        age.set(mc, 31);
        assert_eq!(
            (text.get(mc).as_str(), is_valid.take()),
            ("31", vec![true, false, true, false, true])
        );

        binding.effect().stop(mc);
        text.set(mc, "32".into());
        assert_eq!(age.get(mc), 31);
    });
}

#[test]
fn a_path_follows_replaced_and_absent_objects_and_lets_the_old_ones_go() {
    #[derive(Trace)]
    struct Form<'gc> {
        order: Property<'gc, Gc<'gc, Order<'gc>>>,
        text: Property<'gc, String>,
    }

    let heap = stressed();
    let (form, ada) = heap.mutate(|mc| {
        let ada = customer(mc, "Ada", 36);
        let order = mc.alloc(Order { customer: Property::by_identity(mc, Some(ada)) });
        let (order, text) = (Property::by_identity(mc, order), Property::new(mc, String::new()));
        let form = mc.alloc(Form { order, text });
        let name = order.then(mc, |order| order.customer).then(mc, |customer| customer.name);
        bind_two_way(mc, form, name.or(mc, "nobody".into()), text);
        (mc.root(form), mc.root(ada))
    });
    let text = || form.with(|mc, form| form.text.get(mc));
    ada.with(|mc, ada| ada.name.set(mc, "Ada King".into()));
    assert_eq!(text(), "Ada King");

    form.with(|mc, form| {
        let grace = customer(mc, "Grace", 85);
        form.order.get(mc).customer.set(mc, Some(grace));
        ada.get(mc).name.set(mc, "ignored".into());
        assert_eq!(form.text.get(mc), "Grace");
        form.text.set(mc, "Grace Hopper".into());
        assert_eq!([grace.name.get(mc), ada.get(mc).name.get(mc)], ["Grace Hopper", "ignored"]);
    });
    let watched = ada.downgrade();
    drop(ada);
    assert_collected(&watched);

    form.with(|mc, form| {
        form.order.set(mc, mc.alloc(Order { customer: Property::by_identity(mc, None) }))
    });
    assert_eq!(text(), "nobody");
    form.with(|mc, form| form.text.set(mc, "lost".into()));
    form.with(|mc, form| form.order.get(mc).customer.set(mc, Some(customer(mc, "Edsger", 72))));
    assert_eq!(text(), "Edsger");
}

#[test]
fn a_path_changes_only_when_the_value_at_its_end_does() {
    Heap::new().mutate(|mc| {
        let selected: Selection = Property::by_identity(mc, None);
        let initials = watch(mc, selected.then(mc, |it| it.initial).or(mc, None));
        let age = selected.then(mc, |it| it.age).or(mc, 0);
        assert!(!age.set(mc, 5));
        assert_eq!(age.update(mc, |age| std::mem::replace(age, 5)), 0);
        for name in ["Ada", "Alan", "Grace"] {
            selected.set(mc, Some(customer(mc, name, 1)));
        }
        age.update(mc, |age| *age += 1);
        assert_eq!(selected.get(mc).unwrap().age.get(mc), 2);
        selected.set(mc, None);
        assert_eq!((initials.take(), age.get(mc)), (vec![None, Some('A'), Some('G'), None], 0));
    });
}

#[test]
fn an_edit_never_lands_in_another_object_than_the_one_shown() {
    Heap::new().mutate(|mc| {
        let (ada, twin) = (customer(mc, "Ada", 36), customer(mc, "Twin", 36));
        let selected: Selection = Property::by_identity(mc, Some(ada));
        let (text, binding) = field(mc, selected.then(mc, |it| it.age).or(mc, 0));

        text.set(mc, "old".into());
        selected.set(mc, Some(twin));
        assert_eq!((text.get(mc).as_str(), binding.error().get(mc)), ("36", None));

        batch(mc, || (selected.set(mc, Some(ada)), text.set(mc, "1".into())));
        assert_eq!((ada.age.get(mc), twin.age.get(mc), text.get(mc).as_str()), (36, 1, "36"));
    });
}

#[test]
fn an_edit_that_makes_the_path_lead_elsewhere_shows_the_new_end() {
    Heap::new().mutate(|mc| {
        let all = [customer(mc, "Ada", 36), customer(mc, "Alan", 41)];
        let youngest = computed!(
            mc,
            [all],
            all.into_iter().min_by_key(|it| it.age.get(mc)),
            equal = Identical::is_identical,
        );
        let (text, _) = field(mc, youngest.then(mc, |it| it.age).or(mc, 0));
        text.set(mc, "50".into());
        assert_eq!((all.map(|it| it.age.get(mc)), text.get(mc).as_str()), ([50, 41], "41"));
    });
}

#[test]
fn a_path_has_the_very_value_of_its_end_whatever_that_counts_as_equal() {
    Heap::new().mutate(|mc| {
        let record = |text| mc.alloc(Property::with_equality(mc, (1, text), |a, b| a.0 == b.0));
        let selected = Property::by_identity(mc, record("first"));
        let shown = selected.then(mc, |record| *record).or(mc, (0, "none"));
        let seen = watch(mc, shown);

        selected.set(mc, record("second"));
        assert_eq!((shown.get(mc), seen.take()), ((1, "second"), vec![(1, "first")]));
        shown.update(mc, |record| record.1 = "edited");
        assert_eq!((shown.get(mc), seen.take()), ((1, "edited"), vec![(1, "edited")]));
        batch(mc, || (shown.set(mc, (2, "")), shown.get(mc), shown.set(mc, (1, "edited"))));
        batch(mc, || (shown.set(mc, (2, "")), shown.set(mc, (1, "edited"))));
        assert_eq!(seen.take(), []);
    });
}
