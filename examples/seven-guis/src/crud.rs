//! CRUD: a filtered list of people, and a form that creates, updates and deletes them.

use ephemeron::reactive::prelude::*;

#[derive(Default, ViewModel)]
pub struct Person {
    pub name: String,
    pub surname: String,
}

#[derive(Trace)]
pub struct Crud<'gc> {
    pub people: ObservableList<'gc, Gc<'gc, PersonModel<'gc>>>,
    pub prefix: Property<'gc, String>,
    /// The people whose surnames start with the prefix.
    pub shown: ListView<'gc, Gc<'gc, PersonModel<'gc>>>,
    pub selected: Property<'gc, Option<Gc<'gc, PersonModel<'gc>>>>,
    pub form: Gc<'gc, PersonModel<'gc>>,
    pub create: Command<'gc>,
    pub update: Command<'gc>,
    pub delete: Command<'gc>,
}

impl<'gc> Crud<'gc> {
    pub fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let (people, form) = (ObservableList::new(), Person::default().into_model(mc));
        let (prefix, selected) =
            (Property::new(mc, String::new()), Property::by_identity(mc, None));
        let shown = people.filter_with(mc, prefix, |prefix, mc, person: &Gc<PersonModel>| {
            person.surname.get(mc).starts_with(&prefix.get(mc))
        });
        let has_selection = selected.map(mc, |selected| selected.is_some());
        with_commands(mc, |this| {
            let create = this.command(Self::create);
            let update = this.command(Self::update).enabled_when(mc, has_selection);
            let delete = this.command(Self::delete).enabled_when(mc, has_selection);
            Self { people, prefix, shown, selected, form, create, update, delete }
        })
    }

    fn create(&self, mc: &Mutation<'gc>) {
        self.people.push(mc, self.form.to_value(mc).into_model(mc));
    }

    fn update(&self, mc: &Mutation<'gc>) {
        if let Some(person) = self.selected.get(mc) {
            person.assign(mc, self.form.to_value(mc));
        }
    }

    fn delete(&self, mc: &Mutation<'gc>) {
        if let Some(person) = self.selected.update(mc, Option::take) {
            self.people.remove_identical(mc, person);
        }
    }
}

#[cfg(test)]
mod tests {
    use ephemeron::testing::assert_collected;

    use super::*;

    fn with_surnames<'gc>(mc: &Mutation<'gc>, surnames: &[&str]) -> Gc<'gc, Crud<'gc>> {
        let crud = Crud::new(mc);
        for &surname in surnames {
            crud.form.surname.set(mc, surname.into());
            crud.create.execute(mc, &());
        }
        crud
    }

    fn shown<'gc>(mc: &Mutation<'gc>, crud: &Crud<'gc>) -> Vec<String> {
        crud.shown.to_vec(mc).iter().map(|person| person.surname.get(mc)).collect()
    }

    #[test]
    fn the_filter_follows_the_prefix_and_the_surnames() {
        Heap::new().mutate(|mc| {
            let crud = with_surnames(mc, &["Emil", "Mustermann", "Meier"]);
            crud.prefix.set(mc, "M".into());
            assert_eq!(shown(mc, &crud), ["Mustermann", "Meier"]);

            crud.selected.set(mc, crud.shown.get(mc, 0));
            crud.form.surname.set(mc, "Tisch".into());
            assert_eq!(shown(mc, &crud), ["Mustermann", "Meier"]);
            crud.update.execute(mc, &());
            assert_eq!(shown(mc, &crud), ["Meier"]);
            crud.prefix.set(mc, String::new());
            assert_eq!(shown(mc, &crud), ["Emil", "Tisch", "Meier"]);
        });
    }

    #[test]
    fn update_and_delete_need_a_selection() {
        Heap::new().mutate(|mc| {
            let crud = with_surnames(mc, &["Emil"]);
            let enabled = || [crud.update, crud.delete].map(|it| it.enabled(mc).get(mc));
            assert_eq!(enabled(), [false; 2]);
            crud.selected.set(mc, crud.shown.get(mc, 0));
            assert_eq!(enabled(), [true; 2]);
            crud.delete.execute(mc, &());
            assert_eq!(enabled(), [false; 2]);
        });
    }

    #[test]
    fn delete_frees_the_selected_person_and_not_a_namesake() {
        let heap = Heap::new();
        let (crud, deleted) = heap.mutate(|mc| {
            let crud = with_surnames(mc, &["Emil", "Tisch", "Emil"]);
            let last = crud.shown.get(mc, 2).unwrap();
            crud.selected.set(mc, Some(last));
            crud.delete.execute(mc, &());
            (mc.root(crud), mc.weak_root(last))
        });
        assert_collected(&deleted);
        assert_eq!(crud.with(|mc, crud| shown(mc, &crud)), ["Emil", "Tisch"]);
    }
}
