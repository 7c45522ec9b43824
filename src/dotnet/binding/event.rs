//! Events by name.

use std::fmt;

use ephemeron_gc::internal::Callee;

use super::member::{Signature, Type};
use super::{BindError, Member, MethodTable};
use crate::{AnyDelegate, AnyGc, CastError, Delegate, EventView, Fits, Gc, Local, Mode, Mutation};
use crate::{Rootable, Subscribe, SubscriptionId};

/// Carries out a request on one event of a source, unless the source is of another type.
pub(super) type Operate<'gc, M> =
    Callee<'gc, (AnyGc<'gc>, Request<'gc>), Option<Result<Reply, CastError>>, M>;

#[derive(Clone, Copy)]
pub(super) enum Request<'gc> {
    Exists,
    Add(AnyDelegate<'gc>),
    AddWeak(AnyDelegate<'gc>),
    AddWhile(AnyGc<'gc>, AnyDelegate<'gc>),
    Unsubscribe(SubscriptionId),
}

/// The subscription that was made or removed, if one was.
type Reply = Option<SubscriptionId>;

/// One object's event, from [`MethodTable::event`]. It can subscribe and not raise.
///
/// Handlers are [erased](Delegate::erase). One of the wrong signature is refused with a
/// [`CastError`] that names both types.
#[derive(Clone, Copy)]
pub struct BoundEvent<'a, 'gc, M: Mode = Local> {
    member: &'a Member,
    source: AnyGc<'gc>,
    operate: Operate<'gc, M>,
}

impl<'gc, M: Mode> MethodTable<'gc, M> {
    /// Registers the event that `select` finds in an `S`.
    ///
    /// # Errors
    ///
    /// If `S` has an event of this name, which stays.
    pub fn register_event<S: Rootable<'gc>, A: ?Sized + 'gc>(
        &mut self,
        mc: &Mutation<'gc, M>,
        name: &str,
        select: impl Fn(&'gc S) -> &'gc EventView<'gc, A, M> + Fits<M> + 'static,
    ) -> Result<(), BindError>
    where
        Delegate<'gc, A, (), M>: Rootable<'gc>,
    {
        let operate: Operate<'gc, M> =
            Callee::with_value(mc, select, |select, mc, args: &(AnyGc<'gc>, Request<'gc>)| {
                let source = args.0.downcast::<S>(mc).ok()?;
                Some(carry_out(mc, select(Gc::get_ref(source)), args.1))
            });
        let (signature, receiver) = (Signature::of::<A, (), M>(), Some(Type::of::<S>()));
        let member = Member { name: name.into(), kind: None, signature, receiver };
        self.events.insert(member, operate, "an event", |old, new| old.receiver == new.receiver)
    }

    /// The event `name` of `source`, which may be an [`AnyGc`].
    ///
    /// # Errors
    ///
    /// If the source's type has no such event. The error lists what there is.
    pub fn event(
        &self,
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, impl Rootable<'gc> + ?Sized>,
        name: &str,
    ) -> Result<BoundEvent<'_, 'gc, M>, BindError> {
        let source = Gc::erase(source);
        self.events.find(name, format_args!("an event of {}", source.type_name()), |entry| {
            let event = BoundEvent { member: &entry.member, source, operate: entry.value };
            entry.value.call(mc, &(source, Request::Exists)).map(|_| event)
        })
    }

    /// Subscribes the `method` of `target` weakly to the `event` of `source`, as markup does.
    ///
    /// # Errors
    ///
    /// If there is no such event, or no such method with its signature.
    pub fn connect(
        &self,
        mc: &Mutation<'gc, M>,
        source: Gc<'gc, impl Rootable<'gc> + ?Sized>,
        event: &str,
        target: Gc<'gc, impl Rootable<'gc> + ?Sized>,
        method: &str,
    ) -> Result<SubscriptionId, BindError> {
        let event = self.event(mc, source, event)?;
        let handler = self.bind_erased(mc, Gc::erase(target), method, event.member.signature)?;
        Ok(event.add_weak_delegate(mc, handler).expect("it was found by the event's signature"))
    }
}

fn carry_out<'gc, A: ?Sized, M: Mode>(
    mc: &Mutation<'gc, M>,
    event: &EventView<'gc, A, M>,
    request: Request<'gc>,
) -> Result<Reply, CastError>
where
    Delegate<'gc, A, (), M>: Rootable<'gc>,
{
    Ok(match request {
        Request::Exists => None,
        Request::Add(handler) => Some(event.add(mc, handler.downcast(mc)?)),
        Request::AddWeak(handler) => Some(event.add_weak_delegate(mc, handler.downcast(mc)?)),
        Request::AddWhile(owner, handler) => {
            Some(event.add_while(mc, owner, handler.downcast(mc)?))
        }
        Request::Unsubscribe(id) => event.unsubscribe(mc, id).then_some(id),
    })
}

impl<'a, 'gc, M: Mode> BoundEvent<'a, 'gc, M> {
    /// The event's name and signature.
    pub fn member(&self) -> &'a Member {
        self.member
    }

    /// As [`EventView::add`]: a strong subscription.
    pub fn add(
        &self,
        mc: &Mutation<'gc, M>,
        handler: AnyDelegate<'gc>,
    ) -> Result<SubscriptionId, CastError> {
        self.subscribe(mc, Request::Add(handler))
    }

    /// As [`Subscribe::add_weak_delegate`].
    pub fn add_weak_delegate(
        &self,
        mc: &Mutation<'gc, M>,
        handler: AnyDelegate<'gc>,
    ) -> Result<SubscriptionId, CastError> {
        self.subscribe(mc, Request::AddWeak(handler))
    }

    /// As [`Subscribe::add_while`].
    pub fn add_while(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, impl Rootable<'gc> + ?Sized>,
        handler: AnyDelegate<'gc>,
    ) -> Result<SubscriptionId, CastError> {
        self.subscribe(mc, Request::AddWhile(Gc::erase(owner), handler))
    }

    /// As [`Subscribe::unsubscribe`].
    pub fn unsubscribe(&self, mc: &Mutation<'gc, M>, id: SubscriptionId) -> bool {
        matches!(self.request(mc, Request::Unsubscribe(id)), Ok(Some(_)))
    }

    fn subscribe(
        &self,
        mc: &Mutation<'gc, M>,
        request: Request<'gc>,
    ) -> Result<SubscriptionId, CastError> {
        Ok(self.request(mc, request)?.expect("adding gives an id"))
    }

    fn request(&self, mc: &Mutation<'gc, M>, request: Request<'gc>) -> Result<Reply, CastError> {
        self.operate.call(mc, &(self.source, request)).expect("it was found by the source's type")
    }
}

impl<M: Mode> fmt::Debug for BoundEvent<'_, '_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BoundEvent").field(&self.member.name).field(&self.source).finish()
    }
}
