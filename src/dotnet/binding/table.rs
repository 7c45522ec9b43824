//! The table, and its methods.

use std::collections::BTreeMap;
use std::fmt;

use ephemeron_gc::internal::Callee;

use super::event::Operate;
use super::member::{Signature, Type};
use super::{BindError, BindErrorKind, Member};
use crate::{AnyDelegate, AnyGc, Delegate, Gc, Local, Method, MethodKind, Mode, Mutation};
use crate::{Rootable, Trace};

/// Methods and events, found by name and signature.
///
/// A name may be overloaded by signature and by receiver. The table keeps its delegates alive; to
/// keep the table, allocate it, in a [`GcRefCell`](crate::GcRefCell) if it will grow later.
///
/// ```
/// use ephemeron::{binding::MethodTable, prelude::*};
/// use std::cell::Cell;
///
/// #[derive(Trace, Default)]
/// struct Button<'gc> { clicked: Event<'gc, u32> }
///
/// #[derive(Trace, Default)]
/// struct Page { clicks: Cell<u32> }
///
/// impl Page {
///     fn on_click(&self, _: &Mutation<'_>, count: &u32) { self.clicks.set(*count); }
/// }
///
/// Heap::new().mutate(|mc| {
///     let mut table = MethodTable::new();
///     table.register_method(mc, "OnClick", Page::on_click)?;
///     table.register_event(mc, "Click", |button: &Button| button.clicked.view())?;
///
///     // <Button Click="OnClick"/>
///     let (button, page) = (mc.alloc(Button::default()), mc.alloc(Page::default()));
///     table.connect(mc, button, "Click", page, "OnClick")?;
///     button.clicked.raise(mc, &2);
///     assert_eq!(page.clicks.get(), 2);
///     Ok::<_, ephemeron::binding::BindError>(())
/// }).unwrap();
/// ```
#[derive(Trace)]
pub struct MethodTable<'gc, M: Mode = Local> {
    methods: Members<Implementation<'gc, M>>,
    pub(super) events: Members<Operate<'gc, M>>,
}

#[derive(Trace)]
enum Implementation<'gc, M: Mode> {
    Complete(AnyDelegate<'gc>),
    /// Makes the delegate for a target, unless the target is of another type.
    Unbound(Callee<'gc, AnyGc<'gc>, Option<AnyDelegate<'gc>>, M>),
}

/// Overloads by name.
#[derive(Trace)]
pub(super) struct Members<T>(BTreeMap<String, Vec<Entry<T>>>);

#[derive(Trace)]
pub(super) struct Entry<T> {
    #[trace(skip)]
    pub(super) member: Member,
    pub(super) value: T,
}

impl<T> Members<T> {
    /// Adds `member`, unless one of its name `clashes` with it.
    pub(super) fn insert(
        &mut self,
        member: Member,
        value: T,
        wanted: &str,
        clashes: impl Fn(&Member, &Member) -> bool,
    ) -> Result<(), BindError> {
        let overloads = self.0.entry(member.name.clone()).or_default();
        if let Some(entry) = overloads.iter().find(|entry| clashes(&entry.member, &member)) {
            let (kind, candidates) = (BindErrorKind::Duplicate, vec![entry.member.clone()]);
            return Err(BindError { kind, name: member.name, wanted: wanted.into(), candidates });
        }
        overloads.push(Entry { member, value });
        Ok(())
    }

    /// What `select` makes of the first overload of `name` that it takes.
    pub(super) fn find<'a, R>(
        &'a self,
        name: &str,
        wanted: fmt::Arguments<'_>,
        select: impl FnMut(&'a Entry<T>) -> Option<R>,
    ) -> Result<R, BindError> {
        let (kind, candidates) = match self.0.get(name) {
            None => (BindErrorKind::UnknownName, self.members().cloned().collect()),
            Some(overloads) => match overloads.iter().find_map(select) {
                Some(found) => return Ok(found),
                None => {
                    (BindErrorKind::Mismatch, overloads.iter().map(|e| e.member.clone()).collect())
                }
            },
        };
        Err(BindError { kind, name: name.into(), wanted: wanted.to_string(), candidates })
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        self.0.values().flatten().map(|entry| &entry.member)
    }
}

impl<'gc, M: Mode> MethodTable<'gc, M> {
    /// An empty table.
    pub fn new() -> Self {
        Self { methods: Members(BTreeMap::new()), events: Members(BTreeMap::new()) }
    }

    /// Registers a delegate that needs no further target: static, native, a closure or bound.
    ///
    /// # Errors
    ///
    /// If `name` has such a method of this signature, which stays.
    pub fn register<A: ?Sized, R>(
        &mut self,
        mc: &Mutation<'gc, M>,
        name: &str,
        delegate: Delegate<'gc, A, R, M>,
    ) -> Result<(), BindError>
    where
        Delegate<'gc, A, R, M>: Rootable<'gc>,
    {
        let (kind, signature) = (Some(delegate.method_kind()), Signature::of::<A, R, M>());
        let member = Member { name: name.into(), kind, signature, receiver: None };
        self.insert(member, Implementation::Complete(delegate.erase(mc)))
    }

    /// Registers a method of `T`, such as `Page::on_click`, for [`bind`](Self::bind).
    ///
    /// # Errors
    ///
    /// If `name` has a method of `T` of this signature, which stays.
    pub fn register_method<T: Rootable<'gc>, A: ?Sized + 'gc, R: 'gc, Receiver>(
        &mut self,
        mc: &Mutation<'gc, M>,
        name: &str,
        method: impl Method<'gc, T, A, R, M, Receiver>,
    ) -> Result<(), BindError>
    where
        Delegate<'gc, A, R, M>: Rootable<'gc>,
    {
        let bind = Callee::with_item(mc, method, |method, mc, target: &AnyGc<'gc>| {
            Some(Delegate::new(mc, target.downcast::<T>(mc).ok()?, method).erase(mc))
        });
        let (kind, signature) = (Some(MethodKind::Instance), Signature::of::<A, R, M>());
        let member = Member { name: name.into(), kind, signature, receiver: Some(Type::of::<T>()) };
        self.insert(member, Implementation::Unbound(bind))
    }

    /// The delegate that was [registered](Self::register) under `name` with this signature.
    ///
    /// # Errors
    ///
    /// If there is none. The error lists what there is.
    pub fn delegate<A: ?Sized, R>(
        &self,
        mc: &Mutation<'gc, M>,
        name: &str,
    ) -> Result<Delegate<'gc, A, R, M>, BindError>
    where
        Delegate<'gc, A, R, M>: Rootable<'gc>,
    {
        let signature = Signature::of::<A, R, M>();
        self.methods.find(
            name,
            format_args!("a method {signature} that needs no target"),
            |entry| match entry.value {
                Implementation::Complete(delegate) => delegate.downcast(mc).ok(),
                Implementation::Unbound(_) => None,
            },
        )
    }

    /// A delegate that calls the method `name` on `target`, which may be an [`AnyGc`]. It equals
    /// the one that [`Delegate::new`] would make.
    ///
    /// # Errors
    ///
    /// If the target's type has no such method with this signature. The error lists what there is.
    pub fn bind<A: ?Sized, R>(
        &self,
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, impl Rootable<'gc> + ?Sized>,
        name: &str,
    ) -> Result<Delegate<'gc, A, R, M>, BindError>
    where
        Delegate<'gc, A, R, M>: Rootable<'gc>,
    {
        let bound = self.bind_erased(mc, Gc::erase(target), name, Signature::of::<A, R, M>())?;
        Ok(bound.downcast(mc).expect("it was found by this signature"))
    }

    /// The methods, in order of name.
    pub fn methods(&self) -> impl Iterator<Item = &Member> {
        self.methods.members()
    }

    /// The events, in order of name.
    pub fn events(&self) -> impl Iterator<Item = &Member> {
        self.events.members()
    }

    pub(super) fn bind_erased(
        &self,
        mc: &Mutation<'gc, M>,
        target: AnyGc<'gc>,
        name: &str,
        signature: Signature,
    ) -> Result<AnyDelegate<'gc>, BindError> {
        let type_name = target.type_name();
        self.methods.find(name, format_args!("a method {signature} on {type_name}"), |entry| {
            match &entry.value {
                Implementation::Unbound(bind) if entry.member.signature.id == signature.id => {
                    bind.call(mc, &target)
                }
                _ => None,
            }
        })
    }

    fn insert(&mut self, member: Member, value: Implementation<'gc, M>) -> Result<(), BindError> {
        self.methods.insert(member, value, "such a method", |old, new| {
            old.signature.id == new.signature.id && old.receiver == new.receiver
        })
    }
}

impl<M: Mode> Default for MethodTable<'_, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Mode> fmt::Debug for MethodTable<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.methods().chain(self.events())).finish()
    }
}
