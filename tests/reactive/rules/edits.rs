//! An edit is never lost or misplaced, through any kind of two-way binding.

use ephemeron::close;
use ephemeron::reactive::prelude::*;

use crate::support::on_a_small_stack;

/// Two records, and a field that is bound to whichever is selected.
#[derive(Clone, Copy, Trace)]
struct Form<'gc> {
    owner: Gc<'gc, ()>,
    records: [Gc<'gc, Property<'gc, u32>>; 2],
    selected: Property<'gc, Option<Gc<'gc, Property<'gc, u32>>>>,
    field: Property<'gc, u32>,
}

impl<'gc> Form<'gc> {
    fn select(self, mc: &Mutation<'gc>, index: Option<usize>) {
        self.selected.set(mc, index.map(|index| self.records[index]));
    }

    /// The two records and the field.
    fn values(self, mc: &Mutation<'gc>) -> [u32; 3] {
        [*self.records[0], *self.records[1], self.field].map(|it| it.get(mc))
    }
}

type Bind = for<'gc> fn(&Mutation<'gc>, Gc<'gc, ()>, Property<'gc, u32>, Property<'gc, u32>);

/// A writable computed value that stands for `inner`.
fn wrapped<'gc>(mc: &Mutation<'gc>, inner: Property<'gc, u32>) -> Property<'gc, u32> {
    let set = closure!(mc, [inner], |mc, n: &u32| _ = inner.set(mc, *n));
    Property::computed(mc, inner.map(mc, |n| *n), set)
}

const BINDINGS: [(&str, Bind); 6] = [
    ("a model that is computed", |mc, owner, model, view| {
        bind_two_way(mc, owner, wrapped(mc, model), view);
    }),
    ("one that is computed twice", |mc, owner, model, view| {
        bind_two_way(mc, owner, wrapped(mc, wrapped(mc, model)), view);
    }),
    ("a plain binding", |mc, owner, model, view| _ = bind_two_way(mc, owner, model, view)),
    ("a converted one", |mc, owner, model, view| {
        bind_converted(mc, owner, model, view, |&n| n, |&n| Ok::<_, String>(n));
    }),
    ("two in a row", |mc, owner, model, view| {
        let between = Property::new(mc, 0);
        bind_two_way(mc, owner, model, between);
        bind_two_way(mc, owner, between, view);
    }),
    ("a view that is a path", |mc, owner, model, view| {
        let view = Property::by_identity(mc, mc.alloc(view)).then(mc, |it| *it).or(mc, 0);
        bind_two_way(mc, owner, model, view);
    }),
];

/// Runs `test` on a form of each kind, with records 10 and 20, after `prepare` has made older effects.
fn for_each_form(
    prepare: for<'gc> fn(&Mutation<'gc>, Form<'gc>),
    test: for<'gc> fn(&Mutation<'gc>, Form<'gc>),
) {
    for (name, bind) in BINDINGS {
        println!("with {name}");
        Heap::new().mutate(|mc| {
            let records = [10, 20].map(|value| mc.alloc(Property::new(mc, value)));
            let (selected, field) = (Property::new(mc, Some(records[0])), Property::new(mc, 0));
            let form = Form { owner: mc.alloc(()), records, selected, field };
            prepare(mc, form);
            bind(mc, form.owner, selected.then(mc, |it| *it).or(mc, 0), field);
            test(mc, form);
        });
    }
}

fn nothing<'gc>(_: &Mutation<'gc>, _: Form<'gc>) {}

#[test]
fn an_edit_reaches_the_model_though_its_batch_closes_the_binding() {
    for_each_form(nothing, |mc, form| {
        let field = form.field;
        effect!(mc, form.owner, [field], assert_ne!(field.get(mc), 11, "closing runs no effect"));
        batch(mc, || {
            field.set(mc, 11);
            close(mc, form.owner);
            field.set(mc, 12);
        });
        assert_eq!(form.values(mc), [11, 20, 12]);
    });
}

#[test]
fn an_edit_reaches_the_record_that_was_shown_whenever_the_selection_moves() {
    for_each_form(nothing, |mc, form| {
        batch(mc, || (form.field.set(mc, 11), form.select(mc, Some(1))));
        assert_eq!(form.values(mc), [11, 20, 20]);
        batch(mc, || (form.select(mc, Some(0)), form.field.update(mc, |n| *n += 1)));
        assert_eq!(form.values(mc), [11, 21, 11]);
    });
}

#[test]
fn an_edit_with_no_record_to_go_to_is_taken_back() {
    for_each_form(nothing, |mc, form| {
        form.select(mc, None);
        form.field.set(mc, 5);
        assert_eq!(form.values(mc), [10, 20, 0]);
    });
}

#[test]
fn the_field_shows_each_correction_whichever_effect_is_older() {
    fn clamp<'gc>(mc: &Mutation<'gc>, form: Form<'gc>) {
        effect(mc, form.records[0], |it, mc| _ = it.set(mc, it.get(mc).min(50)));
    }
    fn type_too_much<'gc>(mc: &Mutation<'gc>, form: Form<'gc>) {
        for typed in [70, 80] {
            form.field.set(mc, typed);
            assert_eq!(form.values(mc), [50, 20, 50]);
        }
    }
    for_each_form(clamp, type_too_much);
    for_each_form(nothing, |mc, form| {
        clamp(mc, form);
        type_too_much(mc, form);
    });
}

#[test]
fn the_model_wins_over_an_effect_that_answers_its_change_whichever_is_older() {
    fn clear_on_selection<'gc>(mc: &Mutation<'gc>, form: Form<'gc>) {
        let Form { selected, field, .. } = form;
        effect!(mc, form.owner, [selected, field], {
            if selected.get(mc).is_some_and(|record| record.peek(mc) == 20) {
                field.set(mc, 0);
            }
        });
    }
    fn edit_and_move_on<'gc>(mc: &Mutation<'gc>, form: Form<'gc>) {
        batch(mc, || (form.field.set(mc, 11), form.select(mc, Some(1))));
        assert_eq!(form.values(mc), [11, 20, 20]);
    }
    for_each_form(clear_on_selection, edit_and_move_on);
    for_each_form(nothing, |mc, form| {
        clear_on_selection(mc, form);
        edit_and_move_on(mc, form);
    });
}

#[test]
fn an_effects_edit_is_stored_if_the_model_has_not_changed() {
    for_each_form(nothing, |mc, form| {
        let (slider, field) = (Property::new(mc, 10), form.field);
        bind(mc, form.owner, slider, field);
        slider.set(mc, 11);
        assert_eq!(form.values(mc), [11, 20, 11]);
    });
}

#[test]
fn the_later_of_two_views_edits_wins() {
    for_each_form(nothing, |mc, form| {
        let slider = Property::new(mc, 0);
        bind_two_way(mc, form.owner, *form.records[0], slider);
        for (first, second, value) in [(slider, form.field, 2), (form.field, slider, 4)] {
            batch(mc, || (first.set(mc, value - 1), second.set(mc, value)));
            assert_eq!((form.values(mc), slider.get(mc)), ([value, 20, value], value));
        }
    });
}

#[test]
fn the_field_shows_what_a_setter_made_of_its_edit() {
    Heap::new().mutate(|mc| {
        let (level, field) = (Property::new(mc, 0), Property::new(mc, 0));
        let clamp = closure!(mc, [level], |mc, &to: &u32| _ = level.set(mc, to.min(50)));
        bind_two_way(mc, mc.alloc(()), Property::computed(mc, *level, clamp), field);
        for (typed, shown) in [(20, 20), (70, 50), (80, 50)] {
            field.set(mc, typed);
            assert_eq!([level.get(mc), field.get(mc)], [shown; 2]);
        }
    });
}

#[test]
fn an_edit_passes_along_a_long_line_of_bindings_on_a_small_stack() {
    on_a_small_stack(|| {
        Heap::new().mutate(|mc| {
            let line = mc.alloc_slice((0..5_000).map(|_| Property::new(mc, 0)));
            line.windows(2).for_each(|pair| _ = bind_two_way(mc, line, pair[0], pair[1]));
            line[4_999].set(mc, 1);
            assert_eq!(line[0].get(mc), 1);
        });
    });
}

#[test]
fn a_one_way_binding_sets_each_object_that_its_target_comes_to_stand_for() {
    Heap::new().mutate(|mc| {
        let [first, second] = [1, 2].map(|value| mc.alloc(Property::new(mc, value)));
        let selected = Property::new(mc, None);
        let target = selected.then(mc, |it: Gc<Property<u32>>| *it).or(mc, 0);
        bind(mc, mc.alloc(()), Property::new(mc, 7), target);
        [first, second].into_iter().for_each(|record| _ = selected.set(mc, Some(record)));
        assert_eq!([first.get(mc), second.get(mc)], [7, 7]);
    });
}

#[test]
fn an_edit_of_a_computed_view_is_stored_at_once() {
    Heap::new().mutate(|mc| {
        let (owner, model) = (mc.alloc(()), Property::new(mc, 1));
        let view = wrapped(mc, Property::new(mc, 0));
        bind_two_way(mc, owner, model, view);
        batch(mc, || {
            view.set(mc, 7);
            close(mc, owner);
        });
        assert_eq!(model.get(mc), 7);
    });
}

#[test]
fn refused_text_goes_when_a_computed_model_moves_to_an_equal_value() {
    Heap::new().mutate(|mc| {
        let records = [1, 1].map(|value| mc.alloc(Property::new(mc, value)));
        let (selected, field) = (Property::new(mc, records[0]), Property::new(mc, String::new()));
        let model = wrapped(mc, selected.then(mc, |it| *it).or(mc, 0));
        let binding = bind_converted(mc, records[0], model, field, u32::to_string, |it| it.parse());
        field.set(mc, "x".into());
        selected.set(mc, records[1]);
        assert_eq!((field.get(mc), binding.error().get(mc)), ("1".into(), None));
    });
}

#[test]
fn the_last_change_of_a_batch_wins_in_any_tree_of_bindings() {
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        Heap::new().mutate(|mc| {
            let (owner, count) = (mc.alloc(()), random.usize(2..7));
            let values = Vec::from_iter((0..count).map(|_| Property::new(mc, 0)));
            for view in 1..count {
                bind_two_way(mc, owner, values[random.usize(..view)], values[view]);
            }
            let mut last = 0;
            for _ in 0..3 {
                batch(mc, || {
                    for _ in 0..random.usize(1..7) {
                        let value = random.u32(..3);
                        last =
                            if values[random.usize(..count)].set(mc, value) { value } else { last };
                    }
                });
                assert!(values.iter().all(|it| it.get(mc) == last), "seed {seed}");
            }
        });
    }
}

#[test]
fn an_edit_is_stored_though_the_views_setter_moves_a_path_under_it() {
    Heap::new().mutate(|mc| {
        let choices = mc.alloc([0, 1].map(|value| mc.alloc(Property::new(mc, value))));
        let (chosen, model) = (Property::new(mc, choices[0]), Property::new(mc, 0));
        let choose =
            closure!(mc, [choices, chosen], |mc, n: &usize| _ = chosen.set(mc, choices[*n]));
        let view = Property::computed(mc, chosen.then(mc, |it| *it).or(mc, 0).into(), choose);
        bind_two_way(mc, choices, model, view);
        view.set(mc, 1);
        assert_eq!((model.get(mc), view.get(mc)), (1, 1));
    });
}

#[test]
fn a_setter_that_edits_another_field_still_reaches_the_object_that_was_shown() {
    Heap::new().mutate(|mc| {
        let records = [10, 20].map(|value| mc.alloc(Property::new(mc, value)));
        let selected = Property::new(mc, records[0]);
        let (path, [field, other]) =
            (selected.then(mc, |it| *it).or(mc, 0), [0; 2].map(|n| Property::new(mc, n)));
        let set = closure!(mc, [path, other], |mc, n: &u32| {
            other.set(mc, 0);
            path.set(mc, *n);
        });
        bind_two_way(mc, records[0], Property::computed(mc, path.into(), set), field);
        bind_two_way(mc, records[0], wrapped(mc, path), other);
        batch(mc, || (selected.set(mc, records[1]), field.set(mc, 11)));
        assert_eq!(records.map(|it| it.get(mc)), [11, 20]);
    });
}
